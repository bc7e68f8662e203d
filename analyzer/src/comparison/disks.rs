//! The storage of one recording. The data may have moved, so disks are matched by holding it and not by their names.

use std::collections::BTreeMap;

use anyhow::Result;
use schema::host::Role;

use super::{Measure, Owner, Profile, profile::rank_owner, spread::Batches};
use crate::{
    analysis::Analysis,
    model::storage::{DiskSeries, DiskTimeline},
};

impl Profile {
    pub(super) fn add_disks(&mut self, Analysis { model, evidence, storage, .. }: &Analysis) -> Result<()> {
        let (io_waits, window) = (&evidence.io_waits, model.window);
        let middle_us = |column| io_waits.columns.middle_us(column);
        let mut all = BTreeMap::<_, Batches>::new();
        for (rank_waits, rank) in
            io_waits.by_rank.iter().zip(&model.jobs.ranks).filter(|(_, rank)| model.is_selected(rank.process))
        {
            let group = (rank_owner(model, rank), Role::Loader);
            if rank_waits.loader_blocked_us.is_empty() && !self.group_by_thread.values().any(|known| *known == group) {
                continue;
            }
            let batches = all.entry((group.0, Some(group.1), Measure::Blocked)).or_default();
            for (column, &length_us) in
                io_waits.measured_us.iter().enumerate().filter(|(_, length_us)| **length_us > 0.0)
            {
                let blocked_us = rank_waits.loader_blocked_us.get(column).unwrap_or(&0.0);
                batches.add(window, middle_us(column), 100.0 * blocked_us / length_us, length_us);
            }
        }

        let (stores, timeline) = (storage.read_by(model), DiskTimeline::gather(model)?);

        let disks: BTreeMap<_, _> =
            stores.iter().flat_map(|store| &store.backing.disks).map(|disk| (&disk.name, disk)).collect();
        let all_series: Vec<DiskSeries> = disks.into_values().filter_map(|disk| timeline.series_of(disk)).collect();
        for (column, stats) in
            DiskSeries::side_by_side(&all_series).iter().flat_map(|series| series.stats.iter().enumerate())
        {
            let Some(rates) = stats.rates() else { continue };
            let values = [
                (Measure::ReadAwait, rates.read_await_ms.unwrap_or(0.0), stats.reads),
                (Measure::ReadThroughput, rates.read_bytes_per_s / 1e6, stats.length_ms),
                (Measure::Reads, rates.reads_per_s, stats.length_ms),
            ];
            for (measure, value, weight) in values {
                all.entry((Owner::Data, None, measure)).or_default().add(window, middle_us(column), value, weight);
            }
        }
        self.estimates.extend(all.into_iter().filter_map(|(key, batches)| Some((key, batches.estimate()?))));
        Ok(())
    }
}

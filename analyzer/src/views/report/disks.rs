//! The report's disk panel: its tables, and the series that `script/disks.js` draws under the devices' utilisation.

use anyhow::Result;
use schema::host::DeviceId;
use serde::Serialize;

use super::Report;
use crate::{
    format::rounded,
    model::evidence::io_waits::RankIoWaits,
    views::{
        disks::{DiskRow, Disks},
        table::Listing,
    },
};

const MOST_DISKS: usize = 12;
const MOST_RANKS: usize = 32;

/// Each series has a value for each of the page's steps, or `None` where there is no data.
#[derive(Default, Serialize)]
pub struct DiskChart {
    loaders: Vec<LoaderSeries>,
    /// The least blocked ones, which have no series.
    loaders_left_out: usize,
    disks: Vec<DiskChartRow>,
}

#[derive(Serialize)]
struct LoaderSeries {
    label: String,
    device: Option<DeviceId>,
    /// The mean number that was blocked.
    blocked: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct DiskChartRow {
    label: String,
    /// The peak await in ms, or 0 if no request ended; requests and MB a second; queue size; utilisation.
    steps: Vec<Option<[f64; 5]>>,
}

impl Report<'_> {
    pub(super) fn disk_panel(&self) -> Result<(Vec<Listing>, DiskChart)> {
        let disks = Disks::new(self.analysis)?;
        let loaders =
            self.analysis.evidence.io_waits.by_rank.iter().filter_map(|rank_waits| self.loader_series(rank_waits));
        let (loaders, loaders_left_out) = most_blocked(loaders.collect());
        let chart = DiskChart {
            loaders,
            loaders_left_out,
            disks: disks.most_telling(MOST_DISKS).into_iter().map(disk_chart_row).collect(),
        };
        Ok((disks.sections(), chart))
    }

    fn loader_series(&self, rank_waits: &RankIoWaits) -> Option<LoaderSeries> {
        let (model, rank) = (self.model, rank_waits.rank.map(|rank| &self.model.jobs.ranks[rank]));
        let is_shown = match rank {
            Some(rank) => model.is_selected(rank.process),
            None => !rank_waits.loader_blocked_us.is_empty(),
        };
        let device = rank.and_then(|rank| rank.devices.first().copied());
        let label = device.and_then(|id| model.hardware.devices.with_id(id)).map(|device| device.label());
        let process = rank.map(|rank| &model.processes.list[rank.process]);
        let label = label.or(process.map(|process| format!("{} {}", process.name, process.pid)));
        let mean = |(column, &length_us): (usize, &f64)| {
            (length_us > 0.0).then(|| rounded(rank_waits.loader_blocked_us.get(column).unwrap_or(&0.0) / length_us))
        };
        is_shown.then(|| LoaderSeries {
            label: label.unwrap_or_else(|| t!("the job's other processes")),
            device,
            blocked: self.analysis.evidence.io_waits.measured_us.iter().enumerate().map(mean).collect(),
        })
    }
}

/// In the order given, and how many were left out.
fn most_blocked(all: Vec<LoaderSeries>) -> (Vec<LoaderSeries>, usize) {
    let total = |series: &LoaderSeries| series.blocked.iter().flatten().sum::<f64>();
    let mut numbered: Vec<_> = all.into_iter().enumerate().collect();
    numbered.sort_by(|(_, a), (_, b)| total(b).total_cmp(&total(a)));
    let left_out = numbered.drain(numbered.len().min(MOST_RANKS)..).count();
    numbered.sort_by_key(|&(position, _)| position);
    (numbered.into_iter().map(|(_, series)| series).collect(), left_out)
}

fn disk_chart_row(row: &DiskRow) -> DiskChartRow {
    let peaks_ms = row.history.iter().flat_map(|series| &series.peak_await_ms);
    let steps = row.series.iter().zip(peaks_ms).map(|(rates, peak_ms)| {
        let rates = rates.as_ref()?;
        let (requests, bytes) =
            (rates.reads_per_s + rates.writes_per_s, rates.read_bytes_per_s + rates.write_bytes_per_s);
        Some([peak_ms.unwrap_or(0.0), requests, bytes / 1e6, rates.queue_size, rates.util_pct].map(rounded))
    });
    let label = if row.used_by_job { t!("{name}, used by the job", name = row.name()) } else { row.name() };
    DiskChartRow { label, steps: steps.collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_too_many_ranks_the_most_blocked_are_drawn() {
        let series = |id| LoaderSeries {
            label: String::new(),
            device: Some(DeviceId(id)),
            blocked: vec![None, Some((id / 39).into())],
        };
        let (all, left_out) = most_blocked((0..40).map(series).collect());
        assert!(left_out == 8 && all.iter().filter_map(|series| series.device).eq((0..31).chain([39]).map(DeviceId)));
    }
}

//! Each block device's work through the window, in a bounded number of columns.

use std::collections::BTreeMap;

use schema::{
    bundle::{CounterSample, CounterStream, Error, keys},
    host::disks::Disk,
};

use super::DiskStats;
use crate::{
    model::{
        Model,
        columns::{Columns, columns_of},
    },
    replay::counters::{for_each_pair, moved},
};

/// A storage server has hundreds of devices; a damaged bundle could have any number.
const MAX_DISKS: usize = 2048;

pub struct DiskTimeline {
    pub columns: Columns,
    /// By the device's name in /proc/diskstats.
    pub disks: BTreeMap<String, DiskSeries>,
    /// The share of the time in which some task of the host waited for I/O.
    pub pressure_share: Option<f64>,
}

#[derive(Clone)]
pub struct DiskSeries {
    pub stats: Vec<DiskStats>,
    /// The await of each column's slowest interval.
    pub peak_await_ms: Vec<Option<f64>>,
}

impl DiskTimeline {
    pub fn gather(model: &Model) -> Result<Self, Error> {
        let columns = columns_of(model);
        let mut timeline = Self { columns, disks: BTreeMap::new(), pressure_share: None };
        let (pressure_key, mut stalled_us, mut watched_us) = (format!("{}io/some", keys::host::PRESSURE), 0.0, 0.0);
        for_each_pair(&model.recording.reader, CounterStream::Host, model.window, |before, after| {
            timeline.add(before, after);
            if let Some(more_us) = moved(before, after, &pressure_key) {
                stalled_us += more_us as f64;
                watched_us += (after.at_us - before.at_us) as f64;
            }
            Ok::<_, Error>(())
        })?;
        timeline.pressure_share = (watched_us > 0.0).then(|| (stalled_us / watched_us).min(1.0));
        Ok(timeline)
    }

    fn add(&mut self, before: &CounterSample, after: &CounterSample) {
        let (column, count) = (self.columns.at(before.at_us.midpoint(after.at_us)), self.columns.count);
        for (name, stats, _) in DiskStats::all_between(before, after) {
            if !self.disks.contains_key(name) && self.disks.len() < MAX_DISKS {
                self.disks.insert(name.to_owned(), DiskSeries::unknown(count));
            }
            if let Some(series) = self.disks.get_mut(name) {
                series.stats[column].add(&stats);
                series.keep_peak(column, stats.await_ms());
            }
        }
    }

    /// Before Linux 6.3, a multipath NVMe disk's requests are counted only on its paths.
    pub fn series_of(&self, disk: &Disk) -> Option<DiskSeries> {
        let own = self.disks.get(&disk.name);
        match own.filter(|series| series.total().requests() > 0.0) {
            Some(series) => Some(series.clone()),
            None => DiskSeries::side_by_side(
                own.into_iter().chain(disk.paths.iter().filter_map(|path| self.disks.get(path))),
            ),
        }
    }
}

impl DiskSeries {
    fn unknown(count: usize) -> Self {
        Self { stats: vec![DiskStats::default(); count], peak_await_ms: vec![None; count] }
    }

    fn keep_peak(&mut self, column: usize, await_ms: Option<f64>) {
        self.peak_await_ms[column] = self.peak_await_ms[column].into_iter().chain(await_ms).reduce(f64::max);
    }

    /// Several devices as one.
    pub fn side_by_side<'a>(disks: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut disks = disks.into_iter();
        let mut all = disks.next()?.clone();
        for series in disks {
            for (column, (stats, &await_ms)) in series.stats.iter().zip(&series.peak_await_ms).enumerate() {
                all.stats[column].add_beside(stats);
                all.keep_peak(column, await_ms);
            }
        }
        Some(all)
    }

    pub fn total(&self) -> DiskStats {
        DiskStats::sum(&self.stats)
    }
}

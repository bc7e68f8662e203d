//! Each block device's work through the window, in a bounded number of columns.

use std::collections::BTreeMap;

use schema::{
    bundle::{CounterSample, CounterStream, Error, keys},
    host::disks::Disk,
};

use super::Tally;
use crate::{
    model::{
        Model,
        columns::{Columns, columns_of},
    },
    replay::{
        counters::{for_each_pair, moved},
        recording::Recording,
    },
};

/// A storage server has hundreds of devices; a damaged bundle could have any number.
const MAX_LANES: usize = 2048;

pub struct DiskTimeline {
    pub columns: Columns,
    /// By the device's name in /proc/diskstats.
    pub lanes: BTreeMap<String, Lane>,
    /// The share of the time in which some task of the host waited for I/O.
    pub pressure_share: Option<f64>,
}

#[derive(Clone)]
pub struct Lane {
    pub tallies: Vec<Tally>,
    /// The await of each column's slowest interval.
    pub peak_await_ms: Vec<Option<f64>>,
}

impl DiskTimeline {
    pub fn gather(recording: &Recording, model: &Model) -> Result<Self, Error> {
        let columns = columns_of(recording, model);
        let mut timeline = Self { columns, lanes: BTreeMap::new(), pressure_share: None };
        let (pressure_key, mut stalled_us, mut watched_us) = (format!("{}io/some", keys::host::PRESSURE), 0.0, 0.0);
        for_each_pair(&recording.reader, CounterStream::Host, model.window, |before, after| {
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
        for (name, tally, _) in Tally::all_between(before, after) {
            if !self.lanes.contains_key(name) && self.lanes.len() < MAX_LANES {
                self.lanes.insert(name.to_owned(), Lane::unknown(count));
            }
            if let Some(lane) = self.lanes.get_mut(name) {
                lane.tallies[column].add(&tally);
                lane.keep_peak(column, tally.await_ms());
            }
        }
    }

    /// Before Linux 6.3, a multipath NVMe disk's requests are counted only on its paths.
    pub fn lane_of(&self, disk: &Disk) -> Option<Lane> {
        let own = self.lanes.get(&disk.name);
        match own.filter(|lane| lane.total().requests() > 0.0) {
            Some(lane) => Some(lane.clone()),
            None => {
                Lane::side_by_side(own.into_iter().chain(disk.paths.iter().filter_map(|path| self.lanes.get(path))))
            }
        }
    }
}

impl Lane {
    fn unknown(count: usize) -> Self {
        Self { tallies: vec![Tally::default(); count], peak_await_ms: vec![None; count] }
    }

    fn keep_peak(&mut self, column: usize, await_ms: Option<f64>) {
        self.peak_await_ms[column] = self.peak_await_ms[column].into_iter().chain(await_ms).reduce(f64::max);
    }

    /// Several devices as one.
    pub fn side_by_side<'a>(lanes: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut lanes = lanes.into_iter();
        let mut all = lanes.next()?.clone();
        for lane in lanes {
            for (column, (tally, &await_ms)) in lane.tallies.iter().zip(&lane.peak_await_ms).enumerate() {
                all.tallies[column].add_beside(tally);
                all.keep_peak(column, await_ms);
            }
        }
        Some(all)
    }

    pub fn total(&self) -> Tally {
        Tally::sum(&self.tallies)
    }
}

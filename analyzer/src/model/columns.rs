//! The time axis of the charts.

use std::ops::Range;

use schema::host::CpuSet;
use serde::Serialize;

use super::Model;
use crate::replay::window::Window;

const MAX_COLUMNS: usize = 360;
/// A host with more than 640 CPUs gets fewer columns.
const MAX_CPU_CELLS: usize = 640 * MAX_COLUMNS;

/// The online CPUs, and those that have gone offline.
pub fn cpu_ids(model: &Model) -> CpuSet {
    model.hardware.machine.online.union(&model.cpu_timeline.rows.keys().copied().collect())
}

/// The one time axis of all that is drawn of this window.
pub fn columns_of(model: &Model) -> Columns {
    let most_columns = (MAX_CPU_CELLS / cpu_ids(model).len().max(1)).clamp(1, MAX_COLUMNS);
    Columns::new(model.window, model.recording.whole.from_us, model.recording.header().interval_us, most_columns)
}

/// Each is a whole number of intervals long. The last one ends with the window.
#[derive(Clone, Debug, Serialize)]
pub struct Columns {
    /// Offsets into the recording.
    pub from_s: f64,
    pub to_s: f64,
    pub column_s: f64,
    pub count: usize,
    pub intervals_per_column: u64,
    #[serde(skip)]
    window: Window,
    #[serde(skip)]
    column_us: u64,
}

impl Columns {
    pub fn new(window: Window, start_us: u64, interval_us: u64, most: usize) -> Self {
        let interval_us = interval_us.max(1);
        // The moment between the last tick and a stop gets no column of its own.
        let interval_count = window.length_us().saturating_sub(interval_us / 2).div_ceil(interval_us).max(1);
        let intervals_per_column = interval_count.div_ceil(most as u64);
        let column_us = intervals_per_column.saturating_mul(interval_us);
        let offset_s = |at_us: u64| at_us.saturating_sub(start_us) as f64 / 1e6;
        Self {
            from_s: offset_s(window.from_us),
            to_s: offset_s(window.to_us),
            column_s: column_us as f64 / 1e6,
            count: interval_count.div_ceil(intervals_per_column) as usize,
            intervals_per_column,
            window,
            column_us,
        }
    }

    pub fn at(&self, at_us: u64) -> usize {
        (at_us.saturating_sub(self.window.from_us) / self.column_us).min(self.count as u64 - 1) as usize
    }

    /// The columns whose middle the stretch covers, or else the one that holds the stretch's middle.
    pub fn of(&self, from_us: u64, to_us: u64) -> Range<usize> {
        let middles_before = |at_us: u64| {
            let into_us = at_us.saturating_sub(self.window.from_us).saturating_add(self.column_us / 2);
            (into_us / self.column_us).min(self.count as u64) as usize
        };
        let (covered, middle) = (middles_before(from_us)..middles_before(to_us), self.at(from_us.midpoint(to_us)));
        if covered.is_empty() { middle..middle + 1 } else { covered }
    }

    pub fn middle_us(&self, column: usize) -> u64 {
        let into_us = self.column_us.saturating_mul(column as u64).saturating_add(self.column_us / 2);
        self.window.from_us.saturating_add(into_us).min(self.window.to_us)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND_US: u64 = 1_000_000;

    fn columns(length_us: u64) -> Columns {
        Columns::new(Window { from_us: 0, to_us: length_us }, 0, SECOND_US, 360)
    }

    #[test]
    fn a_short_recording_has_a_column_for_each_interval_despite_jitter() {
        let columns = columns(10_200_000);
        assert_eq!((columns.count, columns.intervals_per_column), (10, 1));
        assert_eq!(columns.of(2_990_000, 4_020_000), 3..4);
        assert_eq!(columns.of(5 * SECOND_US, 8 * SECOND_US), 5..8);
        assert_eq!(columns.of(10 * SECOND_US, 10_200_000), 9..10);
    }
}

//! One thread through the window.

use std::{collections::BTreeMap, ops::Range};

use schema::{
    bundle::{Field, Thread},
    host::CpuSet,
};
use serde::Serialize;

use super::{
    CpuSeries, Reason,
    series::{Bytes, pct_byte},
};
use crate::{
    ids::ThreadIndex,
    model::activity::{ThreadTotals, share_pct},
    replay::threads::Interval,
};

/// Past either limit a mask is given as unknown.
const MAX_MASK_CHANGES: usize = 32;
const MAX_MASKS: usize = 2000;

#[derive(Serialize)]
pub struct ThreadSeries {
    #[serde(skip)]
    pub thread: ThreadIndex,
    pub reason: Reason,
    /// Percent.
    pub run: Bytes,
    pub wait: Bytes,
    /// The letter of `/proc`. It and `cpu` are of the column's interval of most wait, or else of most run.
    pub state: Bytes,
    /// Two bytes a column, the low one first.
    pub cpu: Bytes,
    /// From each column on, a position among the masks, or `None` for unknown.
    pub masks: Vec<(usize, Option<usize>)>,
    /// For each CPU, the percent of its run time that was there; at least 1 if any was.
    #[serde(skip)]
    pub run_by_cpu: Bytes,
    #[serde(skip)]
    latest_mask: Option<CpuSet>,
    /// The latest column, with the wait and run of the interval that speaks for it.
    #[serde(skip)]
    worst: (usize, u8, u8),
}

/// Each mask once, with its position.
#[derive(Default)]
pub struct MaskTable(BTreeMap<CpuSet, usize>);

impl MaskTable {
    fn position(&mut self, mask: &CpuSet) -> Option<usize> {
        let next = self.0.len();
        if next < MAX_MASKS && !mask.is_empty() {
            self.0.entry(mask.clone()).or_insert(next);
        }
        self.0.get(mask).copied()
    }

    pub fn into_list(self) -> Vec<CpuSet> {
        let by_position: BTreeMap<usize, CpuSet> =
            self.0.into_iter().map(|(mask, position)| (position, mask)).collect();
        by_position.into_values().collect()
    }
}

impl ThreadSeries {
    pub(super) fn new(
        thread: ThreadIndex,
        reason: Reason,
        totals: &ThreadTotals,
        cpus: &[CpuSeries],
        count: usize,
    ) -> Self {
        let all_us = totals.run_us_by_cpu.values().fold(0u64, |sum_us, &run_us| sum_us.saturating_add(run_us));
        let share = |cpu: &CpuSeries| {
            let run_pct = totals.run_us_by_cpu.get(&cpu.id).and_then(|&run_us| share_pct(run_us, all_us));
            run_pct.map_or(0, |run_pct| pct_byte(run_pct).max(1))
        };
        Self {
            thread,
            reason,
            run: Bytes::unknown(count),
            wait: Bytes::unknown(count),
            state: Bytes::unknown(count),
            cpu: Bytes::unknown(2 * count),
            masks: Vec::new(),
            run_by_cpu: Bytes(cpus.iter().map(share).collect()),
            latest_mask: None,
            worst: (0, 0, 0),
        }
    }

    /// `now` is the thread at the interval's end.
    pub(super) fn add(&mut self, interval: &Interval, now: &Thread, columns: Range<usize>, masks: &mut MaskTable) {
        // A thread without a change did nothing, as far as its counters could be read.
        let idle_us = |field| now.get(field).map(|_| 0);
        let (run_us, wait_us) = match interval.change_of(now.id) {
            Some(change) => (change.run_us, change.wait_us),
            None => (idle_us(Field::RunUs).or(idle_us(Field::UserTicks)), idle_us(Field::WaitUs)),
        };
        let byte = |time_us: Option<u64>| share_pct(time_us?, interval.length_us()).map(pct_byte);
        let (run, wait) = (byte(run_us), byte(wait_us));
        for (series, value) in [(&mut self.run, run), (&mut self.wait, wait)] {
            if let Some(value) = value {
                series.keep_peak(columns.clone(), value);
            }
        }
        let weight = (columns.end - 1, wait.unwrap_or(0), run.unwrap_or(0));
        if weight >= self.worst {
            self.worst = weight;
            let cpu = now.get(Field::LastCpu).and_then(|cpu| u16::try_from(cpu).ok()).unwrap_or(u16::MAX);
            for column in columns.clone() {
                self.state.0[column] = now.state().filter(char::is_ascii).map_or(super::NO_DATA, |state| state as u8);
                self.cpu.0[2 * column..][..2].copy_from_slice(&cpu.to_le_bytes());
            }
        }
        if self.latest_mask.as_ref() != Some(&now.allowed) && self.masks.len() <= MAX_MASK_CHANGES {
            self.latest_mask = Some(now.allowed.clone());
            // A mask that came and went within one column is shown there, and its successor from the next.
            let column = self.masks.last().map_or(columns.start, |&(last, _)| columns.start.max(last + 1));
            if column > columns.start + 1 {
                self.masks.pop();
            }
            let position = (self.masks.len() < MAX_MASK_CHANGES).then(|| masks.position(&now.allowed)).flatten();
            self.masks.push((column.min(columns.start + 1), position));
        }
    }
}

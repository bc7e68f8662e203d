//! Moves wait that the kernel credited in a lump back to the intervals in which it was spent.
//!
//! A thread cannot run and wait for more than the time that passes. So its *lead*, the time credited to it less the
//! time passed, can only fall; where it rises, credit has come late. The least correction that removes every rise
//! lifts the lead at each sample to the highest value that it reaches later. A first pass finds those peaks.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use schema::bundle::{TaskId, Thread};

use super::thread_changes::{Interval, ThreadChange};

/// The time credited to each live thread since the replay began.
#[derive(Default)]
struct Credits(HashMap<TaskId, i128>);

impl Credits {
    /// Adds an interval, and calls `on_rise` with the new lead of each thread that got more than the interval holds.
    fn add(&mut self, interval: &Interval, mut on_rise: impl FnMut(TaskId, i128)) {
        let length_us = i128::from(interval.length_us());
        for thread in &interval.exited {
            self.0.remove(&thread.id);
        }
        for change in &interval.changes {
            let credit_us = credit_us(change, interval);
            if credit_us > 0 {
                let total_us = self.0.entry(change.now.id).or_default();
                *total_us += credit_us;
                if credit_us > length_us {
                    on_rise(change.now.id, *total_us - i128::from(interval.end_us));
                }
            }
        }
    }
}

/// Run time can exceed an interval a little, since threads are read one after another. That is no wait.
fn credit_us(change: &ThreadChange, interval: &Interval) -> i128 {
    i128::from(change.run_us.unwrap_or(0).min(interval.length_us())) + i128::from(change.wait_us.unwrap_or(0))
}

struct Peak {
    at_us: u64,
    lead_us: i128,
}

/// The first pass.
#[derive(Default)]
pub struct PeakFinder {
    credits: Credits,
    peaks: Peaks,
}

/// For each thread in time order, each lower than the one before.
#[derive(Default)]
pub struct Peaks(BTreeMap<TaskId, Vec<Peak>>);

impl Peaks {
    pub fn tids(&self) -> BTreeSet<u32> {
        self.0.keys().map(|thread| thread.tid).collect()
    }
}

impl PeakFinder {
    pub fn add(&mut self, interval: &Interval) {
        self.credits.add(interval, |thread, lead_us| {
            let peaks = self.peaks.0.entry(thread).or_default();
            while peaks.pop_if(|peak| peak.lead_us <= lead_us).is_some() {}
            peaks.push(Peak { at_us: interval.end_us, lead_us });
        });
    }

    pub fn finish(self) -> Peaks {
        self.peaks
    }
}

/// A later pass. It must be given the same intervals as the first, from the same start.
pub struct Spreader<'a> {
    peaks: &'a Peaks,
    /// The live threads that have peaks to come.
    debts: BTreeMap<TaskId, Debt<'a>>,
}

struct Debt<'a> {
    peaks: &'a [Peak],
    credited_us: i128,
    /// The wait that has been moved to before the last sample.
    moved_us: i128,
}

impl<'a> Spreader<'a> {
    pub fn new(peaks: &'a Peaks) -> Self {
        Self { peaks, debts: BTreeMap::new() }
    }

    pub fn correct(&mut self, interval: &mut Interval, live: &BTreeMap<u32, Thread>) {
        for change in interval.changes.iter().filter(|change| change.before.is_none()) {
            if let Some(peaks) = self.peaks.0.get(&change.now.id) {
                self.debts.insert(change.now.id, Debt { peaks, credited_us: 0, moved_us: 0 });
            }
        }
        self.debts.retain(|id, debt| {
            let Some(thread) = live.get(&id.tid).filter(|thread| thread.id == *id) else { return false };
            let place = interval.changes.binary_search_by_key(&id.tid, |change| change.now.id.tid);
            debt.credited_us += place.map_or(0, |position| credit_us(&interval.changes[position], interval));
            while debt.peaks.first().is_some_and(|peak| peak.at_us <= interval.end_us) {
                debt.peaks = &debt.peaks[1..];
            }
            let lead_us = debt.credited_us - i128::from(interval.end_us);
            let now_moved_us = debt.peaks.first().map_or(0, |peak| (peak.lead_us - lead_us).max(0));
            let change_us = now_moved_us - std::mem::replace(&mut debt.moved_us, now_moved_us);
            if change_us != 0 && interval.is_measured {
                let length_us = interval.length_us();
                let position = place.unwrap_or_else(|position| {
                    interval.changes.insert(position, ThreadChange::idle(thread));
                    position
                });
                let wait_us = &mut interval.changes[position].wait_us;
                *wait_us = wait_us.map(|wait_us| (i128::from(wait_us) + change_us).clamp(0, length_us.into()) as u64);
            }
            !debt.peaks.is_empty()
        });
    }
}

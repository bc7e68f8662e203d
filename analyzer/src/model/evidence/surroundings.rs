//! What else ran and which disks worked, in the costliest slow stretches and in the usual steps.

use std::collections::BTreeMap;

use super::tick::Tick;
use crate::{ids::ProcessIndex, model::storage::DiskStats};

/// Beyond this many processes, those that ran least are forgotten.
const MAX_PROCESSES: usize = 1024;

#[derive(Default)]
pub struct Surroundings {
    pub usual: Load,
    /// By the position among the pace's slow stretches.
    pub by_stretch: BTreeMap<usize, Load>,
}

#[derive(Default)]
pub struct Load {
    pub length_us: f64,
    /// Of those that are no part of the job. A short-lived one counts for its parent.
    pub run_us: BTreeMap<ProcessIndex, f64>,
    pub disk_bytes: BTreeMap<String, f64>,
}

impl Surroundings {
    pub fn add(&mut self, tick: &Tick) {
        if tick.pace.slow_stretches.is_empty() {
            return;
        }
        if tick.is_usual() {
            self.usual.add(tick);
        }
        // A burst is all in the stretch, even if that is only a part of the interval.
        for &(stretch, _) in tick.stretches() {
            self.by_stretch.entry(stretch).or_default().add(tick);
        }
    }
}

impl Load {
    fn add(&mut self, tick: &Tick) {
        let model = tick.model;
        self.length_us += tick.length_us();
        for change in tick.interval.changes.iter().filter(|change| change.run_us > Some(0)) {
            let Some(thread) = tick.thread_of(change) else { continue };
            let process = model.owner_if_short_lived(thread).unwrap_or(model.process_of(thread));
            if !model.jobs.members[process].is_in_job {
                *self.run_us.entry(process).or_default() += change.run_us.unwrap_or(0) as f64;
            }
        }
        if self.run_us.len() > 2 * MAX_PROCESSES {
            let mut times_us: Vec<f64> = self.run_us.values().copied().collect();
            let least_us = *times_us.select_nth_unstable_by(MAX_PROCESSES, |one, other| other.total_cmp(one)).1;
            self.run_us.retain(|_, run_us| *run_us > least_us);
        }
        for (name, stats, _) in tick.host.into_iter().flat_map(|(before, after)| DiskStats::all_between(before, after))
        {
            if stats.requests() > 0.0 && (self.disk_bytes.len() < MAX_PROCESSES || self.disk_bytes.contains_key(name)) {
                *self.disk_bytes.entry(name.to_owned()).or_default() += stats.read_bytes + stats.write_bytes;
            }
        }
    }

    /// Each whose amount a microsecond is higher than `usual`'s, with both rates, the greatest rise first.
    pub fn rises<'a, Key: Ord>(
        &'a self,
        usual: &Self,
        amounts: impl Fn(&Self) -> &BTreeMap<Key, f64>,
    ) -> Vec<(&'a Key, f64, f64)> {
        let was = |key: &Key| amounts(usual).get(key).map_or(0.0, |amount| amount / usual.length_us);
        let mut rises: Vec<_> =
            amounts(self).iter().map(|(key, amount)| (key, amount / self.length_us, was(key))).collect();
        rises.retain(|&(_, now, was)| now > 2.0 * was);
        rises.sort_by(|one, other| (other.1 - other.2).total_cmp(&(one.1 - one.2)));
        rises
    }
}

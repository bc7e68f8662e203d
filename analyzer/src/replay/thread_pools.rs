//! Replays a process's short-lived threads as one thread that lives as long as the process.
//!
//! A sample sees only those that live at that moment. The run time of all is the process's less that of its other
//! threads. Their wait is an estimate: that run time, times the ratio of wait to run among those lately seen or among
//! busy threads on their CPUs. The process's own threads bound that ratio, since the kernel may favour it.

use std::collections::{BTreeMap, BTreeSet};

use schema::bundle::{Field, TaskId, Thread};

use super::thread_changes::{Interval, ThreadChange};
use crate::thresholds::BUSY_SHARE;

/// What each interval leaves of the weight of the threads that were seen before it.
const DECAY: f64 = 0.8;

pub struct ThreadPool {
    pub process: TaskId,
    /// The member whose id and name the pool takes.
    pub first: Thread,
    pub members: BTreeSet<TaskId>,
    /// Of the members, as far as they were seen.
    pub mean_run_us: f64,
    pub mean_wait_us: f64,
    /// The whole process's CPU time, each after the start and the end of its stretch.
    pub process_cpu_us: Vec<(u64, u64, u64)>,
}

impl ThreadPool {
    /// In the stretch that holds this time, or the nearest.
    fn process_share_at(&self, at_us: u64) -> f64 {
        let next = self.process_cpu_us.partition_point(|&(_, to_us, _)| to_us < at_us);
        let stretch = self.process_cpu_us.get(next).or(self.process_cpu_us.last());
        stretch.map_or(0.0, |&(from_us, to_us, cpu_us)| cpu_us as f64 / (to_us - from_us) as f64)
    }
}

pub struct Pooler<'a> {
    /// Each pool, with the weighted run and wait of its members that were seen.
    pools: Vec<(&'a ThreadPool, f64, f64)>,
    interval: Interval,
    live: BTreeMap<u32, Thread>,
}

impl<'a> Pooler<'a> {
    pub fn new(pools: &'a [ThreadPool]) -> Self {
        // The first intervals lean on the mean, so that one odd thread does not decide them.
        let start = |pool: &'a ThreadPool| (pool, pool.mean_run_us / (1.0 - DECAY), pool.mean_wait_us / (1.0 - DECAY));
        Self { pools: pools.iter().map(start).collect(), interval: Interval::default(), live: BTreeMap::new() }
    }

    /// The interval and the live threads, with each pool in place of its members.
    pub fn apply(&mut self, raw: &Interval, raw_live: &BTreeMap<u32, Thread>) -> (&Interval, &BTreeMap<u32, Thread>) {
        let is_own = |thread: &Thread| !self.pools.iter().any(|(pool, ..)| pool.members.contains(&thread.id));
        let mut changes: Vec<ThreadChange> = raw.changes.iter().filter(|one| is_own(&one.now)).cloned().collect();
        let mut exited: Vec<Thread> = raw.exited.iter().filter(|thread| is_own(thread)).cloned().collect();
        for (pool, seen_run_us, seen_wait_us) in &mut self.pools {
            let before = self.live.get(&pool.first.id.tid).filter(|thread| thread.id == pool.first.id).cloned();
            if raw_live.get(&pool.process.tid).is_none_or(|main| main.id != pool.process) {
                exited.extend(before);
                continue;
            }
            let of_process = raw.changes.iter().filter(|change| change.now.pid == pool.process.tid);
            let (seen, others): (Vec<&ThreadChange>, _) =
                of_process.partition(|one| pool.members.contains(&one.now.id));
            let run_of = |all: &[&ThreadChange]| all.iter().map(|one| one.run_us.unwrap_or(0) as f64).sum::<f64>();
            if !seen.is_empty() {
                *seen_run_us = *seen_run_us * DECAY + run_of(&seen);
                *seen_wait_us =
                    *seen_wait_us * DECAY + seen.iter().map(|one| one.wait_us.unwrap_or(0) as f64).sum::<f64>();
            }
            let length_us = raw.length_us() as f64;
            let process_us = pool.process_share_at(raw.start_us.midpoint(raw.end_us)) * length_us;
            let run_us = (process_us - run_of(&others)).max(run_of(&seen));
            let is_rival = |one: &&ThreadChange| {
                one.now.pid != pool.process.tid
                    && one.run_us.unwrap_or(0).saturating_add(one.wait_us.unwrap_or(0)) as f64 >= BUSY_SHARE * length_us
                    && !one.now.allowed.intersection(&pool.first.allowed).is_empty()
            };
            let seen_ratio = *seen_wait_us / seen_run_us.max(1.0);
            let ratio = match wait_ratio(seen.iter().chain(&others).copied()) {
                Some(own) => own.min(seen_ratio.max(wait_ratio(raw.changes.iter().filter(is_rival)).unwrap_or(0.0))),
                None => seen_ratio,
            };
            let wait_us = run_us * ratio;
            // Where several ran at once, the pool is an average one.
            let scale = (length_us / (run_us + wait_us).max(1.0)).min(1.0);

            let mut now = before.clone().unwrap_or_else(|| pool.first.clone());
            if let Some(latest) = seen.last() {
                now.allowed.clone_from(&latest.now.allowed);
                now.set(Field::LastCpu, latest.now.get(Field::LastCpu));
            }
            now.set(Field::State, Some(b'S'.into()));
            let measured = |time_us: f64| raw.is_measured.then_some((time_us * scale) as u64);
            let wait_us = now.get(Field::WaitUs).and(measured(wait_us));
            let is_born = before.is_none() && raw.is_measured;
            let before = before.or_else(|| is_born.then(|| now.clone()));
            changes.push(ThreadChange { before, now, is_born, run_us: measured(run_us), wait_us });
        }
        changes.sort_by_key(|change| change.now.id.tid);
        exited.iter().for_each(|thread| _ = self.live.remove(&thread.id.tid));
        self.live.extend(changes.iter().map(|change| (change.now.id.tid, change.now.clone())));
        self.interval = Interval { changes, exited, ..*raw };
        (&self.interval, &self.live)
    }
}

/// Of wait to run. `None` if none of them ran.
fn wait_ratio<'a>(changes: impl Iterator<Item = &'a ThreadChange>) -> Option<f64> {
    let times = changes.map(|one| (one.run_us.unwrap_or(0) as f64, one.wait_us.unwrap_or(0) as f64));
    let (run_us, wait_us) = times.fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    (run_us > 0.0).then(|| wait_us / run_us)
}

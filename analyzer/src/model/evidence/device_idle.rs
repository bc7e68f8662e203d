//! What each rank's threads did while its device had too little to do.

use std::{collections::BTreeMap, sync::Arc};

use schema::host::{DeviceId, Role};

use super::{incidents::Incidents, tick::Tick};
use crate::{
    ids::{RankIndex, ThreadIndex},
    model::Model,
    thresholds::*,
};

/// A thread shows a handful of these; a damaged bundle could show any number.
const MAX_SLEEPS: usize = 64;

/// One for each rank whose device's load is known.
pub struct DeviceIdle(pub Vec<RankIdle>);

#[derive(Default)]
pub struct RankIdle {
    pub rank: RankIndex,
    pub threads: Vec<ThreadIndex>,
    /// Whether its threads or its device were ever busy.
    pub has_worked: bool,
    /// By the thread that ran flat out. The loss is the device's idle time, as it is of `stalls`.
    pub saturated: BTreeMap<ThreadIndex, Incidents>,
    pub stalls: Incidents,
    /// For how long in those stalls each thread was seen sleeping in each place.
    pub sleeps: BTreeMap<Sleep, u64>,
    /// The time in them at which a loader of the rank was blocked.
    pub loader_blocked_us: u64,
    loaders: Vec<ThreadIndex>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sleep {
    pub thread: ThreadIndex,
    pub state: char,
    pub wchan: Arc<[u8]>,
}

impl DeviceIdle {
    pub fn new(model: &Model) -> Self {
        let is_read = |&device: &DeviceId| !model.device_timeline.utilisation(device).is_empty();
        let ranks = model.jobs.ranks.iter_enumerated().filter(|(_, rank)| rank.devices.iter().any(is_read));
        let by_rank = ranks.map(|(position, rank)| {
            let is_loader = |&thread: &ThreadIndex| {
                model.jobs.roles[thread] == Some(Role::Loader)
                    && model.jobs.members[model.process_of(thread)].rank == Some(position)
            };
            let mut readings = rank.devices.iter().flat_map(|&device| model.device_timeline.utilisation(device));
            RankIdle {
                rank: position,
                threads: model
                    .key_threads
                    .dispatchers()
                    .filter(|&thread| model.process_of(thread) == rank.process)
                    .collect(),
                loaders: model.key_threads.all.iter().copied().filter(is_loader).collect(),
                has_worked: readings.any(|&(_, pct)| pct >= WORKING_DEVICE_PCT),
                ..RankIdle::default()
            }
        });
        Self(by_rank.collect())
    }

    pub fn add(&mut self, tick: &Tick) {
        self.0.iter_mut().for_each(|idle| idle.add(tick));
    }
}

impl RankIdle {
    fn add(&mut self, tick: &Tick) {
        let changes = || self.threads.iter().filter_map(|&thread| Some((thread, tick.change(thread)?)));
        let demand: f64 = changes().map(|(_, change)| tick.share(change.run_us) + tick.share(change.wait_us)).sum();
        self.has_worked |= demand >= BUSY_SHARE;
        let (start_us, end_us) = (tick.interval.start_us, tick.interval.end_us);
        let Some(busy_pct) = tick.device_pct(self.rank, start_us.midpoint(end_us)) else { return };
        let idle_span = |busy_pct: f32| tick.incident(tick.length_us() * f64::from(1.0 - busy_pct / 100.0));
        for (thread, change) in changes().filter(|_| busy_pct <= UNDERFED_PCT) {
            if tick.share(change.run_us) >= SATURATED_SHARE && tick.share(change.wait_us) < WARNING_SHARE {
                self.saturated.entry(thread).or_default().add(idle_span(busy_pct));
            }
        }

        // Readings are sparser than ticks, so the threads date a stall and a reading at either end confirms it.
        let least_pct = [start_us, end_us]
            .into_iter()
            .filter_map(|at_us| tick.device_pct(self.rank, at_us))
            .fold(busy_pct, f32::min);
        let is_blocked = |thread: ThreadIndex| tick.now(thread).is_some_and(|now| now.state() == Some('D'));
        let is_stuck = |&thread: &ThreadIndex| {
            is_blocked(thread) && tick.change(thread).is_none_or(|change| tick.share(change.run_us) < BUSY_SHARE)
        };
        let lives = self.threads.iter().any(|&thread| tick.now(thread).is_some());
        if lives && least_pct <= IDLE_DEVICE_PCT && (demand <= QUIET_SHARE || self.threads.iter().any(is_stuck)) {
            self.stalls.add(idle_span(least_pct));
            for (thread, now) in self.threads.iter().filter_map(|&thread| Some((thread, tick.now(thread)?))) {
                let sleep = Sleep { thread, state: now.state().unwrap_or('?'), wchan: now.wchan.clone() };
                if sleep.state != 'R' && (self.sleeps.len() < MAX_SLEEPS || self.sleeps.contains_key(&sleep)) {
                    *self.sleeps.entry(sleep).or_default() += tick.interval.length_us();
                }
            }
            if self.loaders.iter().any(|&loader| is_blocked(loader)) {
                self.loader_blocked_us += tick.interval.length_us();
            }
        }
    }
}

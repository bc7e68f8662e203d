//! How each key thread spent its time, and how often it was switched and moved.

use std::collections::BTreeMap;

use schema::bundle::Field;

use super::{live_threads::LiveThreads, tick::Tick};
use crate::{
    ids::ThreadIndex,
    model::{Model, activity::ThreadTotals},
};

pub struct KeyTimes {
    pub by_thread: BTreeMap<ThreadIndex, KeyTime>,
    threads: LiveThreads,
}

#[derive(Default)]
pub struct KeyTime {
    pub blocked_samples: u64,
    pub preemptions: Option<u64>,
    pub migrations: Option<u64>,
    /// The intervals that ended with it in state D: right on average, but coarse.
    sampled_blocked_us: u64,
    /// Exact, but only for disks, and zero unless the kernel's delay accounting is on.
    disk_delay_us: u64,
    /// By the hypervisor and by interrupts.
    stolen_us: f64,
}

/// Shares that add up to 1 with the share that it ran. Without schedstat, `queued` is unknown and part of `asleep`.
pub struct TimeSplit {
    pub queued: Option<f64>,
    pub stolen: f64,
    pub blocked: f64,
    pub asleep: f64,
}

impl KeyTimes {
    pub fn new(model: &Model) -> Self {
        Self { by_thread: BTreeMap::new(), threads: LiveThreads::new(model, model.key_threads.all.iter().copied()) }
    }

    pub fn add(&mut self, tick: &Tick) {
        for &thread in self.threads.at(tick) {
            let Some(now) = tick.now(thread) else { continue };
            let time = self.by_thread.entry(thread).or_default();
            if now.state() == Some('D') {
                time.blocked_samples += 1;
                time.sampled_blocked_us += tick.interval.length_us();
            }
            let change = tick.change(thread);
            let delta = |field| change.map_or(now.get(field).map(|_| 0), |change| change.delta(field));
            let add = |total: &mut Option<u64>, field| {
                *total = delta(field).map(|more| more.saturating_add(total.unwrap_or(0))).or(*total)
            };
            add(&mut time.preemptions, Field::InvoluntarySwitches);
            add(&mut time.migrations, Field::Migrations);
            // Some kernels credit a new thread with the whole uptime.
            let delay_us = delta(Field::BlockIoTicks).unwrap_or(0) as f64 * tick.clock_tick_us;
            time.stolen_us +=
                tick.taken_from(thread).map_or(0.0, |(steal, interrupts)| (steal + interrupts) * tick.length_us());
            time.disk_delay_us += tick.incident(delay_us).lost_us;
        }
    }
}

impl KeyTime {
    pub fn split(&self, totals: &ThreadTotals) -> Option<TimeSplit> {
        let running = totals.run_pct()? / 100.0;
        let queued = totals.wait_pct().map(|wait_pct| (wait_pct / 100.0).min(1.0 - running));
        let rest = (1.0 - running - queued.unwrap_or(0.0)).max(0.0);
        let blocked = (self.sampled_blocked_us.max(self.disk_delay_us) as f64 / totals.observed_us as f64).min(rest);
        let stolen = (self.stolen_us / totals.observed_us as f64).min(rest - blocked);
        Some(TimeSplit { queued, stolen, blocked, asleep: rest - blocked - stolen })
    }
}

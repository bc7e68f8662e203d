//! Processes that spend their CPU time on being switched in and out.

use std::collections::BTreeMap;

use schema::{bundle::Field, host::Role};

use super::tick::Tick;
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::incidents::Incidents,
    replay::threads::ThreadChange,
    thresholds::*,
};

/// By process.
#[derive(Default)]
pub struct Storms(pub BTreeMap<ProcessIndex, Storm>);

#[derive(Default)]
pub struct Storm {
    /// The loss is the threads' system time, up to one CPU's worth.
    pub incidents: Incidents,
    pub by_thread: BTreeMap<ThreadIndex, SwitchCounts>,
}

#[derive(Clone, Copy, Default)]
pub struct SwitchCounts {
    pub switches: f64,
    pub preemptions: f64,
    pub run_us: f64,
    pub system_us: f64,
}

impl std::ops::Add for SwitchCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            switches: self.switches + other.switches,
            preemptions: self.preemptions + other.preemptions,
            run_us: self.run_us + other.run_us,
            system_us: self.system_us + other.system_us,
        }
    }
}

impl SwitchCounts {
    /// `None` unless the thread's turns are many and short.
    fn of(tick: &Tick, change: &ThreadChange) -> Option<Self> {
        let preemptions = change.delta(Field::InvoluntarySwitches)?;
        let switches = change.delta(Field::VoluntarySwitches)?.saturating_add(preemptions);
        let run_us = change.run_us? as f64;
        if tick.per_s(switches) < STORM_THREAD_SWITCHES_PER_S || run_us > STORM_TURN_US * switches as f64 {
            return None;
        }
        let system_us = (change.delta(Field::SystemTicks)? as f64 * tick.clock_tick_us).min(run_us);
        Some(Self { switches: switches as f64, preemptions: preemptions as f64, run_us, system_us })
    }
}

impl Storms {
    pub fn add(&mut self, tick: &Tick) {
        let mut by_process = BTreeMap::<ProcessIndex, Vec<(ThreadIndex, SwitchCounts)>>::new();
        for change in &tick.interval.changes {
            // These two poll by design.
            if let Some(counts) = SwitchCounts::of(tick, change)
                && let Some(thread) = tick.thread_of(change)
                && !matches!(tick.model.jobs.roles[thread], Some(Role::Release | Role::DriverQueue))
            {
                by_process.entry(tick.model.process_of(thread)).or_default().push((thread, counts));
            }
        }
        for (process, threads) in by_process {
            let all = threads.iter().fold(SwitchCounts::default(), |sum, &(_, counts)| sum + counts);
            if tick.per_s(all.switches as u64) >= STORM_SWITCHES_PER_S
                && all.run_us >= STORM_CPU_SHARE * tick.length_us()
                && all.system_us >= STORM_SYSTEM_SHARE * all.run_us
            {
                let storm = self.0.entry(process).or_default();
                storm.incidents.add(tick.incident(all.system_us));
                for (thread, counts) in threads {
                    let total = storm.by_thread.entry(thread).or_default();
                    *total = *total + counts;
                }
            }
        }
    }
}

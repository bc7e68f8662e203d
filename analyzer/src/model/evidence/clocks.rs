//! Busy CPUs that run far below their rated clock, or that heat has slowed.

use std::collections::{BTreeMap, VecDeque};

use schema::{
    bundle::{CounterStream, Error, keys::gauges as key},
    host::{CpuId, CpuSet},
};

use super::tick::{Tick, cpus_of};
use crate::{
    ids::ThreadIndex,
    model::{Model, incidents::Incidents},
    replay::counters::rows,
    thresholds::{BUSY_CPU_SHARE, SLOW_CLOCK_SHARE, SLOW_TURBO_CLOCK_SHARE},
};

/// The recorder reads the clocks every 10 s, and repeats them in between where it reads other gauges more often.
const READING_PERIOD_US: u64 = 9_500_000;
const READING_REACH_US: u64 = 15_000_000;

#[derive(Default)]
pub struct Clocks {
    pub has_readings: bool,
    pub by_thread: BTreeMap<ThreadIndex, SlowClock>,
    /// Only those with a slow or hot CPU have any.
    pending: VecDeque<(u64, BTreeMap<CpuId, Reading>)>,
    /// Of those, the CPUs that were busy when they were read: an idle one is meant to be slow.
    current: (u64, BTreeMap<CpuId, Reading>),
}

#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub khz: u64,
    pub rated_khz: u64,
    /// Since the reading before.
    pub heat_events: u64,
}

#[derive(Default)]
pub struct SlowClock {
    /// The loss is what the same work would have saved at the rated clock.
    pub incidents: Incidents,
    pub cpus: CpuSet,
    pub slowest: Reading,
    pub is_hot: bool,
}

impl Clocks {
    pub fn new(model: &Model) -> Result<Self, Error> {
        let (mut clocks, mut heat_counts, mut due_us) = (Self::default(), BTreeMap::new(), 0);
        let rated: BTreeMap<CpuId, _> =
            model.hardware.machine.online.iter().filter_map(|cpu| Some((cpu, rating(model, cpu)?))).collect();
        for decoded in model.recording.reader.counter_samples(CounterStream::Gauges, model.window.from_us) {
            let sample = decoded?.sample;
            if sample.at_us > model.window.to_us {
                break;
            } else if sample.at_us < due_us {
                continue;
            }
            due_us = sample.at_us.saturating_add(READING_PERIOD_US);
            let mut slow = BTreeMap::new();
            for (name, values) in rows(&sample.counters, key::FREQUENCY_KHZ) {
                let (Ok(cpu), Some(&khz @ 1..)) = (name.parse::<CpuId>(), values.first()) else { continue };
                let Some(&(rated_khz, slow_share)) = rated.get(&cpu) else { continue };
                clocks.has_readings = true;
                let count =
                    sample.counters.get(&[key::HEAT_EVENTS, name].concat()).and_then(|row| row.first().copied());
                let heat_events = count.and_then(|now| now.checked_sub(heat_counts.insert(cpu, now)?)).unwrap_or(0);
                if khz as f64 <= slow_share * rated_khz as f64 || heat_events > 0 {
                    slow.insert(cpu, Reading { khz, rated_khz, heat_events });
                }
            }
            clocks.pending.push_back((sample.at_us, slow));
        }
        Ok(clocks)
    }

    pub fn add(&mut self, tick: &Tick) {
        while let Some((at_us, mut slow)) = self.pending.pop_front_if(|(at_us, _)| *at_us <= tick.interval.end_us) {
            slow.retain(|&cpu, _| {
                tick.idle_cpus(&[cpu].into_iter().collect()).is_some_and(|idle| 1.0 - idle >= BUSY_CPU_SHARE)
            });
            self.current = (at_us, slow);
        }
        let (at_us, slow) = &self.current;
        if slow.is_empty() || tick.interval.start_us > at_us.saturating_add(READING_REACH_US) {
            return;
        }
        for thread in tick.model.key_threads.dispatchers() {
            let Some((change, [_, cpu])) = tick.change(thread).and_then(|change| Some((change, cpus_of(change)?)))
            else {
                continue;
            };
            let Some(&reading) = slow.get(&cpu) else { continue };
            let found = self.by_thread.entry(thread).or_default();
            let lost_share = (1.0 - reading.khz as f64 / reading.rated_khz as f64).max(0.0);
            found.incidents.add(tick.incident(lost_share * change.run_us.unwrap_or(0) as f64));
            found.cpus = found.cpus.union(&[cpu].into_iter().collect());
            found.is_hot |= reading.heat_events > 0;
            if found.slowest.khz == 0 || reading.khz < found.slowest.khz {
                found.slowest = reading;
            }
        }
    }
}

pub fn cpufreq_file(cpu: CpuId, name: &str) -> String {
    format!("sys/devices/system/cpu/cpu{cpu}/cpufreq/{name}")
}

/// The rated clock, and the share of it that is slow. On x86 the highest clock is a turbo that few cores can hold.
fn rating(model: &Model, cpu: CpuId) -> Option<(u64, f64)> {
    let khz = |name| model.hardware.facts.parsed::<u64>(&cpufreq_file(cpu, name)).filter(|&khz| khz > 0);
    let has_turbo = model.hardware.machine.system.arch.as_deref() != Some("aarch64");
    let highest =
        khz("cpuinfo_max_freq").map(|khz| (khz, if has_turbo { SLOW_TURBO_CLOCK_SHARE } else { SLOW_CLOCK_SHARE }));
    khz("base_frequency").map(|khz| (khz, SLOW_CLOCK_SHARE)).or(highest)
}

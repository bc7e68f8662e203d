//! One measured interval: its threads, its host counters, and where each thread's time was spent.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
};

use schema::{
    bundle::{CounterSample, Field, Thread},
    host::{CpuId, CpuSet},
};

use crate::{
    ids::{RankIndex, ThreadIndex},
    model::{Model, incidents::Incident, pace::Pace},
    replay::{
        counters::{CpuTicks, moved},
        threads::{Interval, ThreadChange},
        window::Window,
    },
};

pub struct Tick<'a> {
    pub model: &'a Model,
    pub pace: &'a Pace,
    pub interval: &'a Interval,
    pub live: &'a BTreeMap<u32, Thread>,
    /// The host's counters at both ends.
    pub host: Option<(&'a CounterSample, &'a CounterSample)>,
    /// The unit of the kernel's CPU times.
    pub clock_tick_us: f64,
    cpus: OnceCell<Vec<(CpuId, CpuTicks)>>,
    placed: OnceCell<HashMap<CpuId, Vec<Placed>>>,
    stretches: Vec<(usize, f64)>,
    is_usual: bool,
}

/// The part of a change's run time that is taken to lie on one CPU.
#[derive(Clone, Copy)]
pub struct Placed {
    /// A position in the interval's changes.
    pub change: usize,
    pub run_us: f64,
}

#[derive(Clone, Copy, Default)]
pub struct CpuTime {
    pub busy_us: f64,
    pub interrupt_us: f64,
    pub stolen_us: f64,
}

impl<'a> Tick<'a> {
    pub fn new(
        model: &'a Model,
        pace: &'a Pace,
        (interval, live): (&'a Interval, &'a BTreeMap<u32, Thread>),
        host: Option<(&'a CounterSample, &'a CounterSample)>,
        clock_tick_us: f64,
    ) -> Self {
        let overlaps = || pace.stretches_in(interval.start_us, interval.end_us);
        let stretches = overlaps().filter(|(stretch, _)| pace.costliest.contains(stretch)).collect();
        let is_usual = overlaps().next().is_none();
        Self {
            model,
            pace,
            interval,
            live,
            host,
            clock_tick_us,
            cpus: OnceCell::new(),
            placed: OnceCell::new(),
            stretches,
            is_usual,
        }
    }

    /// Those of the costliest slow stretches that reach into it, each with how far, in microseconds.
    pub fn stretches(&self) -> &[(usize, f64)] {
        &self.stretches
    }

    /// Whether no slow stretch does.
    pub fn is_usual(&self) -> bool {
        self.is_usual
    }

    /// Whether the job's steps were slow for most of it.
    pub fn is_slow(&self) -> bool {
        self.pace.is_slow_at(self.middle_us())
    }

    pub fn is_within(&self, window: Window) -> bool {
        window.from_us <= self.interval.start_us && self.interval.end_us <= window.to_us
    }

    pub fn time(&self) -> Window {
        Window { from_us: self.interval.start_us, to_us: self.interval.end_us }
    }

    pub fn middle_us(&self) -> u64 {
        self.interval.start_us.midpoint(self.interval.end_us)
    }

    pub fn length_us(&self) -> f64 {
        self.interval.length_us() as f64
    }

    pub fn share(&self, time_us: Option<u64>) -> f64 {
        time_us.unwrap_or(0) as f64 / self.length_us()
    }

    pub fn per_s(&self, count: u64) -> f64 {
        count as f64 * 1e6 / self.length_us()
    }

    pub fn incident(&self, lost_us: f64) -> Incident {
        let lost_us = lost_us.min(self.length_us()) as u64;
        Incident { from_us: self.interval.start_us, to_us: self.interval.end_us, lost_us }
    }

    /// `None` if the thread did nothing, or does not live.
    pub fn change(&self, thread: ThreadIndex) -> Option<&'a ThreadChange> {
        self.interval.change_of(self.model.activity.threads[thread].thread.id)
    }

    /// The thread at the interval's end.
    pub fn now(&self, thread: ThreadIndex) -> Option<&'a Thread> {
        let totals = &self.model.activity.threads[thread];
        let lives = (totals.first_us..=totals.last_us).contains(&self.interval.end_us);
        lives.then(|| self.live.get(&totals.thread.id.tid))?.filter(|now| now.id == totals.thread.id)
    }

    pub fn thread_of(&self, change: &ThreadChange) -> Option<ThreadIndex> {
        self.model.activity.position(change.now.id)
    }

    /// How far a host counter moved. `None` if it is missing at either end, or was reset.
    pub fn moved(&self, key: &str) -> Option<u64> {
        let (before, after) = self.host?;
        moved(before, after, key)
    }

    pub fn value(&self, key: &str) -> Option<&'a [u64]> {
        self.host?.1.counters.get(key).map(Vec::as_slice)
    }

    /// The mean utilisation of the rank's devices.
    pub fn device_pct(&self, rank: RankIndex, at_us: u64) -> Option<f32> {
        let devices = self.model.jobs.ranks[rank].devices.iter();
        let readings: Vec<f32> =
            devices.filter_map(|&device| self.model.device_timeline.utilisation_near(device, at_us)).collect();
        (!readings.is_empty()).then(|| readings.iter().sum::<f32>() / readings.len() as f32)
    }

    /// The sum over `cpus`. `None` if any of them is unknown.
    pub fn cpu_time(&self, cpus: &CpuSet) -> Option<CpuTime> {
        let (before, after) = self.host?;
        let all = self.cpus.get_or_init(|| self.model.cpu_ticks(before, after));
        cpus.iter().try_fold(CpuTime::default(), |sum, cpu| {
            let ticks = all[all.binary_search_by_key(&cpu, |&(id, _)| id).ok()?].1;
            let counted_us = ticks.total() * self.clock_tick_us;
            if counted_us == 0.0 {
                return None;
            }
            // A tickless kernel times idleness exactly and only samples the rest, so busy is what idle leaves.
            let is_timely = (0.5..1.5).contains(&(counted_us / self.length_us()));
            let tick_us = if is_timely { self.clock_tick_us } else { self.length_us() / ticks.total() };
            let free_us = (ticks.idle + ticks.iowait + ticks.steal) * tick_us;
            Some(CpuTime {
                busy_us: sum.busy_us + (self.length_us() - free_us).max(0.0),
                interrupt_us: sum.interrupt_us + (ticks.irq + ticks.softirq) * tick_us,
                stolen_us: sum.stolen_us + ticks.steal * tick_us,
            })
        })
    }

    /// The shares of the interval that the hypervisor and interrupts took from a thread.
    pub fn taken_from(&self, thread: ThreadIndex) -> Option<(f64, f64)> {
        let change = self.change(thread)?;
        let (cpus, run_us): (CpuSet, _) = (cpus_of(change)?.into_iter().collect(), change.run_us? as f64);
        let time = self.cpu_time(&cpus)?;
        // Time is stolen only from a CPU that has work, but an interrupt comes whoever runs.
        let stolen_us = time.stolen_us * (run_us / time.busy_us.max(1.0)).min(1.0);
        let uninterrupted_us = (cpus.len() as f64 * self.length_us() - time.interrupt_us).max(1.0);
        let interrupt_us = time.interrupt_us * (run_us / uninterrupted_us).min(1.0);
        Some((stolen_us / self.length_us(), interrupt_us / self.length_us()))
    }

    /// How many CPUs' worth of time `cpus` were idle.
    pub fn idle_cpus(&self, cpus: &CpuSet) -> Option<f64> {
        self.cpu_time(cpus).map(|time| cpus.len() as f64 - (time.busy_us + time.stolen_us) / self.length_us())
    }

    /// The threads that ran on `cpu`, or are queued on it.
    pub fn placed_on(&self, cpu: CpuId) -> &[Placed] {
        let place_all = || {
            let mut by_cpu = HashMap::<CpuId, Vec<Placed>>::new();
            for (position, change) in self.interval.changes.iter().enumerate() {
                let Some([first, last]) = cpus_of(change) else { continue };
                let run_us = change.run_us.unwrap_or(0) as f64;
                // One that was moved by its mask may have spent all of its time on either side.
                let left = change.before.as_ref().filter(|before| before.allowed != change.now.allowed);
                let left = left.and_then(|before| before.get(Field::LastCpu)).filter(|&cpu| cpu != u64::from(last.0));
                let parts = match left {
                    Some(left) => [Some((CpuId(left as u32), run_us)), Some((last, run_us))],
                    None if first == last => [Some((last, run_us)), None],
                    None => [Some((first, run_us / 2.0)), Some((last, run_us / 2.0))],
                };
                for (cpu, run_us) in parts.into_iter().flatten().filter(|_| run_us > 0.0 || change.is_born) {
                    by_cpu.entry(cpu).or_default().push(Placed { change: position, run_us });
                }
            }
            by_cpu
        };
        self.placed.get_or_init(place_all).get(&cpu).map_or(&[], Vec::as_slice)
    }
}

/// Where a thread was at both ends of the interval. A CPU that it has since lost from its mask does not count.
pub fn cpus_of(change: &ThreadChange) -> Option<[CpuId; 2]> {
    let (mask, last_cpu) =
        (&change.now.allowed, |thread: &Thread| thread.get(Field::LastCpu).map(|cpu| CpuId(cpu as u32)));
    let last = last_cpu(&change.now)?;
    let first = change.before.as_ref().and_then(last_cpu).filter(|&cpu| mask.is_empty() || mask.contains(cpu));
    Some([first.unwrap_or(last), last])
}

//! CPU quotas of the job's cgroups, and the waiting that they cause.

use std::collections::BTreeMap;

use schema::bundle::{CounterSample, CounterStream, Error};

use super::{cgroups::Cgroup, tick::Tick};
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::{Model, incidents::Incidents},
    replay::{
        counters::{for_each_pair, moved},
        window::Window,
    },
    thresholds::QUOTA_BOUND_SHARE,
};

/// The recorder samples a group's files once it has met a process in it, which takes up to this long.
const DISCOVERY_US: u64 = 5_000_000;

pub struct Quota {
    pub cgroup: Cgroup,
    /// The job's processes in it, or below it.
    pub processes: Vec<ProcessIndex>,
    pub is_sampled: bool,
    pub quota_cpus: Option<f64>,
    /// Of the intervals with any throttling.
    pub periods: u64,
    pub throttled_periods: u64,
    /// The time in which the group was held back.
    pub throttled: Incidents,
    /// The part of each critical thread's wait that is the quota's doing.
    pub waits: BTreeMap<ThreadIndex, Incidents>,
    /// It stands in until the group's rows begin, so that those waits are not blamed on neighbours.
    first: Option<Throttling>,
    now: Throttling,
}

#[derive(Clone, Copy, Default)]
struct Throttling {
    periods: u64,
    throttled_periods: u64,
    /// The kernel adds up all CPUs, so this can exceed 1.
    time_share: f64,
}

impl Throttling {
    fn between(before: &CounterSample, after: &CounterSample, cgroup: &Cgroup) -> Option<Self> {
        let moved = |name: &str| moved(before, after, &cgroup.key(&format!("cpu.stat/{name}")));
        // Where the controller is off there is only the usage, and no quota.
        let Some(periods) = moved("nr_periods") else { return moved("usage_usec").map(|_| Self::default()) };
        let throttled_us = moved("throttled_usec").or_else(|| Some(moved("throttled_time")? / 1000)).unwrap_or(0);
        let time_share = throttled_us as f64 / after.at_us.saturating_sub(before.at_us).max(1) as f64;
        Some(Self { periods, throttled_periods: moved("nr_throttled")?, time_share })
    }

    fn period_share(self) -> f64 {
        (self.throttled_periods as f64 / self.periods.max(1) as f64).min(1.0)
    }
}

pub struct Quotas {
    pub list: Vec<Quota>,
    /// Positions in `list` by process.
    by_process: BTreeMap<ProcessIndex, Vec<usize>>,
}

impl Quotas {
    pub fn new(model: &Model) -> Result<Self, Error> {
        let mut members = BTreeMap::<Cgroup, Vec<ProcessIndex>>::new();
        for (position, process) in model.processes.list.iter_enumerated() {
            if model.jobs.members[position].is_in_job {
                Cgroup::lineage(process, "cpu")
                    .into_iter()
                    .for_each(|cgroup| members.entry(cgroup).or_default().push(position));
            }
        }
        let mut by_process = BTreeMap::<ProcessIndex, Vec<usize>>::new();
        let mut by_first_us = BTreeMap::<u64, Vec<usize>>::new();
        for (index, processes) in members.values().enumerate() {
            processes.iter().for_each(|&process| by_process.entry(process).or_default().push(index));
            let first_us = processes.iter().map(|&process| model.processes.list[process].first_us).min();
            by_first_us.entry(first_us.unwrap_or(0)).or_default().push(index);
        }
        let mut list: Vec<Quota> =
            members.into_iter().map(|(cgroup, processes)| Quota::new(cgroup, processes)).collect();
        for (from_us, indices) in by_first_us {
            let to_us = from_us
                .saturating_add(DISCOVERY_US)
                .saturating_add(model.recording.header().interval_us.saturating_mul(3));
            for_each_pair(&model.recording.reader, CounterStream::Host, Window { from_us, to_us }, |before, after| {
                for &index in &indices {
                    let quota = &mut list[index];
                    quota.first = quota.first.or_else(|| Throttling::between(before, after, &quota.cgroup));
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(Self { list, by_process })
    }

    pub fn add(&mut self, tick: &Tick) {
        for quota in &mut self.list {
            let sampled = tick.host.and_then(|(before, after)| Throttling::between(before, after, &quota.cgroup));
            quota.is_sampled |= sampled.is_some();
            let has_begun = || {
                quota
                    .processes
                    .iter()
                    .any(|&process| tick.model.processes.list[process].first_us <= tick.interval.end_us)
            };
            quota.now = sampled.or(quota.first.filter(|_| !quota.is_sampled && has_begun())).unwrap_or_default();
            if quota.now.throttled_periods > 0 {
                quota.periods = quota.periods.saturating_add(quota.now.periods);
                quota.throttled_periods = quota.throttled_periods.saturating_add(quota.now.throttled_periods);
                quota
                    .throttled
                    .add(tick.incident(tick.length_us() * quota.now.time_share.min(quota.now.period_share())));
            }
            // The quota that throttled it says more than one that has since been raised.
            if quota.now.throttled_periods > 0 || quota.quota_cpus.is_none() {
                quota.quota_cpus = quota_cpus(tick, &quota.cgroup).or(quota.quota_cpus);
            }
        }
    }

    /// The position of the group that throttles the process most in this interval.
    pub fn tightest(&self, process: ProcessIndex) -> Option<usize> {
        let share = |index: usize| self.list[index].now.period_share();
        self.by_process
            .get(&process)?
            .iter()
            .copied()
            .filter(|&index| share(index) > 0.0)
            .max_by(|&a, &b| share(a).total_cmp(&share(b)))
    }

    pub fn is_quota_bound(&self, process: ProcessIndex) -> bool {
        self.tightest(process).is_some_and(|index| self.list[index].now.period_share() >= QUOTA_BOUND_SHARE)
    }

    /// The part of a thread's wait in this interval that a quota explains.
    pub fn throttled_part(&self, tick: &Tick, thread: ThreadIndex, wait_us: f64) -> f64 {
        let Some(index) = self.tightest(tick.model.process_of(thread)) else { return 0.0 };
        let now = self.list[index].now;
        match now.period_share() {
            share if share >= QUOTA_BOUND_SHARE => wait_us,
            share => (wait_us * share).max(wait_us.min(now.time_share * tick.length_us())),
        }
    }

    /// Books that part, and gives the rest.
    pub fn take_throttled_part(&mut self, tick: &Tick, thread: ThreadIndex, wait_us: f64) -> f64 {
        let Some(index) = self.tightest(tick.model.process_of(thread)) else { return wait_us };
        let throttled_us = self.throttled_part(tick, thread, wait_us);
        self.list[index].waits.entry(thread).or_default().add(tick.incident(throttled_us));
        wait_us - throttled_us
    }

    /// Whether each rank's own group was sampled, and every ancestor up to the highest that was. A container sees none
    /// above its own.
    pub fn are_all_read(&self, model: &Model) -> bool {
        let is_read = |process: ProcessIndex| {
            let mut groups: Vec<&Quota> =
                self.by_process.get(&process).into_iter().flatten().map(|&index| &self.list[index]).collect();
            groups.sort_by_key(|quota| std::cmp::Reverse(quota.cgroup.path().len()));
            groups.first().is_some_and(|own| own.is_sampled) && groups.is_sorted_by_key(|quota| !quota.is_sampled)
        };
        self.list.iter().any(|quota| quota.is_sampled) && model.selected_ranks().all(|rank| is_read(rank.process))
    }
}

impl Quota {
    fn new(cgroup: Cgroup, processes: Vec<ProcessIndex>) -> Self {
        let (is_sampled, quota_cpus, periods, throttled_periods, throttled, waits, first, now) = Default::default();
        Self { cgroup, processes, is_sampled, quota_cpus, periods, throttled_periods, throttled, waits, first, now }
    }
}

fn quota_cpus(tick: &Tick, cgroup: &Cgroup) -> Option<f64> {
    let first = |file| tick.value(&cgroup.key(file))?.first().copied();
    let (quota_us, period_us) = match tick.value(&cgroup.key("cpu.max")) {
        Some(&[quota_us, period_us]) => (quota_us, period_us),
        _ => (first("cpu.cfs_quota_us")?, first("cpu.cfs_period_us")?),
    };
    (quota_us != u64::MAX && period_us > 0).then(|| quota_us as f64 / period_us as f64)
}

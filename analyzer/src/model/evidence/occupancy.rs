//! Who held some CPUs in one interval.
//!
//! Only a thread's last CPU is sampled, so its share is exact only if it can run nowhere else. The others are held to
//! what the CPUs' busy time leaves, and what nobody explains stays unattributed.

use std::collections::BTreeMap;

use schema::{
    bundle::{Field, Thread},
    host::CpuSet,
};

use super::{
    scheduling_groups::priorities_count,
    tick::{Placed, Tick},
};
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::{Model, pid_namespace::PidNamespace},
    thresholds::YIELDING_NICE_STEPS,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Thread(ThreadIndex),
    /// The children or threads of this process that came and went.
    ShortLived(ProcessIndex),
    Interrupts,
    Hypervisor,
    /// Busy time that no visible thread explains.
    Unseen,
    /// The CPUs were idle.
    Nobody,
}

#[derive(Clone)]
pub struct Occupant {
    pub holder: Holder,
    pub run_us: f64,
    pub is_exact: bool,
    /// Empty for what is no thread.
    pub mask: CpuSet,
    precedence: Precedence,
}

/// How readily the scheduler takes the CPU away from a thread. Lower goes first.
#[derive(Clone, Copy, PartialEq)]
enum Precedence {
    RealTime,
    Nice(u64),
}

impl Precedence {
    const USUAL: Self = Self::Nice(20);

    fn of(thread: &Thread) -> Self {
        match thread.get(Field::Policy) {
            Some(1 | 2 | 6) => Self::RealTime,
            // SCHED_IDLE weighs a fifth of nice 19.
            Some(5) => Self::Nice(46),
            _ => thread.get(Field::NicePlus20).map_or(Self::USUAL, Self::Nice),
        }
    }
}

impl Occupant {
    fn new(holder: Holder, run_us: f64, precedence: Precedence) -> Self {
        Self { holder, run_us, is_exact: true, mask: CpuSet::default(), precedence }
    }

    /// Its run time, weighted by how much of that it can have kept `victim` waiting.
    pub fn weight(&self, model: &Model, victim: ThreadIndex, now: &Thread) -> f64 {
        let is_in_same_group = || {
            let Holder::Thread(other) = self.holder else { return true };
            let [own, other] = [victim, other].map(|thread| &model.processes.list[model.process_of(thread)]);
            priorities_count(model, own, other)
        };
        let factor = match (Precedence::of(now), self.precedence) {
            (Precedence::RealTime, Precedence::Nice(_)) => 0.01,
            (Precedence::Nice(own), Precedence::Nice(other))
                if other >= own.saturating_add(YIELDING_NICE_STEPS) && is_in_same_group() =>
            {
                0.1
            }
            _ => 1.0,
        };
        factor * self.run_us
    }
}

/// Together they make up the time in which `cpus` were not idle.
pub fn occupants(tick: &Tick, cpus: &CpuSet) -> Vec<Occupant> {
    let mut occupants = Vec::new();
    let mut seen_parents = Vec::new();
    for Run { change: position, run_us, is_pool } in runs(tick, cpus) {
        let change = &tick.interval.changes[position];
        let Some(thread) = tick.thread_of(change) else { continue };
        let parent = tick.model.owner_if_short_lived(thread);
        seen_parents.extend(parent.filter(|_| change.now.state() == Some('R')));
        let mask = change.now.allowed.clone();
        let was_inside = change.before.as_ref().is_none_or(|before| before.allowed.is_subset(cpus));
        let is_exact = !mask.is_empty() && mask.is_subset(cpus) && was_inside;
        let run_us = if is_pool { run_us } else { run_us.min(change.run_us.unwrap_or(0) as f64) };
        let named = if is_pool { tick.model.processes.list[tick.model.process_of(thread)].threads[0] } else { thread };
        let holder = parent.map_or(Holder::Thread(named), Holder::ShortLived);
        occupants.push(Occupant { holder, run_us, is_exact, mask, precedence: Precedence::of(&change.now) });
    }
    // A thread that was born or moved in the interval may bring more time than these CPUs had.
    let excess = occupants.iter().filter(|one| one.is_exact).map(|one| one.run_us).sum::<f64>()
        / (cpus.len() as f64 * tick.length_us());
    occupants.iter_mut().filter(|one| one.is_exact && excess > 1.0).for_each(|one| one.run_us /= excess);
    let Some(time) = tick.cpu_time(cpus) else { return occupants };

    let sum_us = |is_exact| occupants.iter().filter(|one| one.is_exact == is_exact).map(|one| one.run_us).sum::<f64>();
    let (exact_us, inferred_us) = (sum_us(true), sum_us(false));
    let interrupt_us = time.interrupt_us.min(time.busy_us - exact_us).max(0.0);
    let room_us = (time.busy_us - exact_us - interrupt_us).max(0.0);
    if inferred_us > room_us {
        occupants.iter_mut().filter(|one| !one.is_exact).for_each(|one| one.run_us *= room_us / inferred_us);
    }
    // Each CPU's time is rounded to clock ticks.
    let mut unseen_us = room_us - inferred_us - tick.clock_tick_us * cpus.len() as f64;
    if unseen_us > 0.0 {
        let leavers = last_runs(tick, cpus, unseen_us);
        unseen_us -= leavers.iter().map(|one| one.run_us).sum::<f64>();
        let children = short_lived(tick, cpus, seen_parents, unseen_us);
        unseen_us -= children.iter().map(|one| one.run_us).sum::<f64>();
        occupants.extend(leavers.into_iter().chain(children));
    }
    occupants.extend([
        Occupant::new(Holder::Interrupts, interrupt_us, Precedence::RealTime),
        Occupant::new(Holder::Hypervisor, time.stolen_us, Precedence::RealTime),
        Occupant::new(Holder::Unseen, unseen_us, Precedence::USUAL),
    ]);
    occupants.retain(|one| one.run_us > 0.0);
    occupants
}

/// Time on some CPUs, of one change or of a pool: all the threads of its process that only woke for a moment.
struct Run {
    change: usize,
    run_us: f64,
    is_pool: bool,
}

/// Pools form only where very many threads ran, since blaming each of them at every tick costs too much.
fn runs(tick: &Tick, cpus: &CpuSet) -> impl Iterator<Item = Run> {
    const MOST_BRIEF_RUNS: usize = 64;
    const BRIEF_SHARE: f64 = 0.001;
    let placed = || cpus.iter().flat_map(|cpu| tick.placed_on(cpu));
    let is_brief =
        |one: &&Placed| one.run_us < BRIEF_SHARE * tick.length_us() && !tick.interval.changes[one.change].is_born;
    let has_pools = placed().filter(is_brief).nth(MOST_BRIEF_RUNS).is_some();
    let mut runs = BTreeMap::new();
    for one in placed() {
        let (thread, is_pool) = (&tick.interval.changes[one.change].now, has_pools && is_brief(&one));
        let owner = (is_pool, if is_pool { thread.pid } else { thread.id.tid });
        runs.entry(owner).or_insert(Run { change: one.change, run_us: 0.0, is_pool }).run_us += one.run_us;
    }
    runs.into_values()
}

/// A thread takes its last interval's counters with it. Those that were runnable on `cpus` before they went share the
/// unseen time.
fn last_runs(tick: &Tick, cpus: &CpuSet, unseen_us: f64) -> Vec<Occupant> {
    let was_here = |gone: &&Thread| {
        gone.state() == Some('R') && gone.get(Field::LastCpu).is_some_and(|cpu| cpus.contains(cpu as u32))
    };
    let leavers = tick.interval.exited.iter().filter(was_here).filter_map(|gone| {
        let thread = tick.model.activity.position(gone.id)?;
        let has_run = tick.model.activity.threads[thread].run_us > Some(0);
        (has_run && tick.model.owner_if_short_lived(thread).is_none()).then_some((thread, gone))
    });
    let leavers: Vec<(ThreadIndex, &Thread)> = leavers.collect();
    let run_us = (unseen_us / leavers.len() as f64).min(tick.length_us());
    let occupant = |(thread, gone): (ThreadIndex, &Thread)| Occupant {
        is_exact: !gone.allowed.is_empty() && gone.allowed.is_subset(cpus),
        mask: gone.allowed.clone(),
        ..Occupant::new(Holder::Thread(thread), run_us, Precedence::of(gone))
    };
    leavers.into_iter().map(occupant).collect()
}

/// Shares unseen time among the processes whose short-lived tasks are known to run on `cpus`: one was caught there,
/// or they inherit a mask that lies within.
fn short_lived(tick: &Tick, cpus: &CpuSet, seen_parents: Vec<ProcessIndex>, unseen_us: f64) -> Vec<Occupant> {
    let mut children_us = BTreeMap::new();
    for change in &tick.interval.changes {
        if let Some(ticks @ 1..) = change.delta(Field::ChildrenTicks)
            && let Some(thread) = tick.thread_of(change)
        {
            let process = tick.model.owner_if_short_lived(thread).unwrap_or(tick.model.process_of(thread));
            if seen_parents.contains(&process) || !change.now.allowed.is_empty() && change.now.allowed.is_subset(cpus) {
                *children_us.entry(process).or_default() += ticks as f64 * tick.clock_tick_us;
            }
        }
    }
    // Threads, and children that nobody reaps, leave no total. In a container the rest may as well be another container's.
    let remaining_us = unseen_us - children_us.values().sum::<f64>();
    if tick.model.pid_namespace != PidNamespace::Container && remaining_us > 0.0 {
        let unreaped: Vec<ProcessIndex> =
            seen_parents.into_iter().filter(|parent| !children_us.contains_key(parent)).collect();
        unreaped
            .iter()
            .for_each(|&parent| *children_us.entry(parent).or_default() += remaining_us / unreaped.len() as f64);
    }
    let scale = (unseen_us / children_us.values().sum::<f64>()).clamp(0.0, 1.0);
    let occupant = |(process, child_us): (ProcessIndex, f64)| Occupant {
        is_exact: false,
        ..Occupant::new(Holder::ShortLived(process), child_us * scale, Precedence::USUAL)
    };
    children_us.into_iter().map(occupant).collect()
}

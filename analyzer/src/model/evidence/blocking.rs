//! When each rank's threads were blocked on storage, and which disks were slow just then.
//!
//! Which of those disks the rank uses is settled afterwards, so a job that is never blocked costs next to nothing.

use std::{cell::LazyCell, collections::BTreeMap};

use schema::{
    bundle::{Field, Thread, keys},
    host::Role,
};

use super::{
    cast::Cast,
    cgroups::Cgroup,
    holdup::{Blocked, Holdup, Moment, is_waiting},
    tick::Tick,
};
use crate::{
    model::{
        Model,
        columns::{Columns, columns_of},
        storage::Tally,
    },
    replay::{counters::rows, recording::Recording},
    thresholds::*,
};

/// A damaged bundle could show any number.
const MAX_DISKS: usize = 256;

pub struct Blocking {
    /// One for each rank, in their order, then one for the jobs' other processes.
    pub crews: Vec<Crew>,
    pub has_disks: bool,
    /// How much of each column was measured.
    pub measured_us: Vec<f64>,
    pub columns: Columns,
    /// The threads that the last sample found waiting. One that goes on waiting takes no step.
    waiting: Vec<usize>,
    last_us: Option<u64>,
}

#[derive(Default)]
pub struct Crew {
    /// A position in the model's ranks.
    pub rank: Option<usize>,
    /// Threads without a known name count as loaders: older frameworks name none.
    pub loaders: Waits,
    pub critical: Waits,
    /// The loaders' blocked time in each column, added up. Empty if there was none.
    pub loader_blocked_us: Vec<f64>,
    critical_threads: Vec<usize>,
    /// The row of its cgroup's I/O pressure, if nothing but the job is in that group.
    pressure_key: Option<String>,
}

#[derive(Default)]
pub struct Waits {
    pub all: Holdup,
    /// While they were seen to wait for a file server.
    pub remote: Holdup,
    /// While the block device of this name was both slow and busy.
    pub by_disk: BTreeMap<String, Holdup>,
}

impl Blocking {
    pub fn new(recording: &Recording, model: &Model, cast: &Cast) -> Self {
        let ranks = (0..model.jobs.ranks.len()).map(Some).chain([None]);
        let mut crews: Vec<Crew> = ranks.map(|rank| Crew { rank, ..Crew::default() }).collect();
        for thread in cast.dispatchers(model) {
            if let Some(crew) = crew_of(model, cast, thread) {
                crews[crew].critical_threads.push(thread);
            }
        }
        let group_of = |process: usize| Cgroup::lineage(&model.processes.list[process], "io").into_iter().next();
        let strangers = (0..model.processes.list.len()).filter(|&process| !model.jobs.members[process].is_in_job);
        let strangers: Vec<_> = strangers.filter_map(|process| Some((process, group_of(process)?))).collect();
        for (crew, rank) in crews.iter_mut().zip(&model.jobs.ranks) {
            let is_shared = |own: &Cgroup| {
                let is_launcher = |process: usize| model.processes.lineage(rank.process).any(|one| one == process);
                strangers.iter().any(|(process, group)| group == own && !is_launcher(*process))
            };
            let own = group_of(rank.process).filter(|own| own.is_unified() && !own.is_root() && !is_shared(own));
            crew.pressure_key = own.map(|own| own.key("io.pressure/some"));
        }
        let columns = columns_of(recording, model);
        let measured_us = vec![0.0; columns.count];
        Self { crews, has_disks: false, measured_us, columns, waiting: Vec::new(), last_us: None }
    }

    pub fn add(&mut self, tick: &Tick) {
        let (model, cast) = (tick.model, tick.cast);
        let middle_us = tick.interval.start_us.midpoint(tick.interval.end_us);
        let column = self.columns.at(middle_us);
        self.measured_us[column] += tick.length_us();
        self.has_disks = self.has_disks
            || tick.host.is_some_and(|(_, after)| rows(&after.counters, keys::host::DISK).next().is_some());

        let mut blocked = BTreeMap::<usize, Vec<Blocked>>::new();
        for one in self.blocked_in(tick) {
            if let Some(crew) = crew_of(model, cast, one.thread) {
                blocked.entry(crew).or_default().push(one);
            }
        }
        let disks = LazyCell::new(|| {
            tick.host.map_or(Vec::new(), |(before, after)| Tally::all_between(before, after).collect())
        });
        let working = LazyCell::new(|| working_shares(tick));
        let is_anyone_seen = !blocked.is_empty();
        for (position, crew) in self.crews.iter_mut().enumerate() {
            let is_critical = |one: &Blocked| crew.critical_threads.contains(&one.thread);
            let (critical, loaders): (Vec<_>, Vec<_>) =
                blocked.remove(&position).into_iter().flatten().partition(is_critical);
            let device_pct = || tick.device_pct(crew.rank?, middle_us);
            if let Some(share) =
                critical.iter().map(|one| one.share).reduce(f64::max).filter(|&share| share >= NOTE_SHARE)
            {
                let moment = Moment { blocked: &critical, share, is_hungry: true, device_pct: device_pct() };
                crew.critical.add(tick, &moment, &disks, holds_up_any_request);
            }

            let seen_share: f64 = loaders.iter().map(|one| one.share).sum();
            if seen_share > 0.0 {
                crew.loader_blocked_us.resize(self.columns.count, 0.0);
                crew.loader_blocked_us[column] += seen_share * tick.length_us();
            }
            // Pressure also counts the readers that no sample meets. It is the whole group's, so a thread that was seen
            // explains it.
            let pressure_us = crew.pressure_key.as_ref().filter(|_| !is_anyone_seen).and_then(|key| tick.moved(key));
            let pressure_share = tick.share(pressure_us);
            let share = if pressure_share >= STARVING_DISK_SHARE { pressure_share } else { seen_share };
            if share >= INCIDENT_SHARE && share >= READ_BOUND_SHARE * (share + working.get(&position).unwrap_or(&0.0)) {
                let is_saturated =
                    |&thread: &usize| tick.step(thread).is_some_and(|step| tick.share(step.run_us) >= SATURATED_SHARE);
                let is_hungry = !crew.critical_threads.iter().any(is_saturated);
                let moment = Moment { blocked: &loaders, share: share.min(1.0), is_hungry, device_pct: device_pct() };
                crew.loaders.add(tick, &moment, &disks, holds_up_reads);
            }
        }
    }

    /// The critical threads and loaders of all jobs that waited for storage.
    fn blocked_in(&mut self, tick: &Tick) -> Vec<Blocked> {
        let position = |thread: &Thread| tick.model.activity.position(thread.id);
        let mut threads = std::mem::take(&mut self.waiting);
        if self.last_us.replace(tick.interval.end_us) != Some(tick.interval.start_us) {
            threads.extend(tick.live.values().filter(|thread| is_waiting(thread)).filter_map(position));
        }
        let steps = tick.interval.steps.iter();
        let delayed = steps.filter(|step| is_waiting(&step.now) || step.delta(Field::BlockIoTicks) > Some(0));
        threads.extend(delayed.filter_map(|step| position(&step.now)));
        threads.retain(|&thread| is_loader(tick, thread) || tick.cast.is_critical(thread));
        threads.sort_unstable();
        threads.dedup();
        let live = || threads.iter().filter_map(|&thread| Some((thread, tick.now(thread)?)));
        self.waiting = live().filter(|(_, now)| is_waiting(now)).map(|(thread, _)| thread).collect();
        live().filter_map(|(thread, now)| Blocked::of(tick, thread, now)).collect()
    }

    /// Whether any rank lost enough for a rule to ask where its data lies.
    pub fn is_notable(&self, model: &Model) -> bool {
        let mut all = self.crews.iter().flat_map(|crew| [&crew.loaders, &crew.critical]);
        all.any(|waits| waits.all.is_beyond_chance(model.activity.measured_us))
    }
}

impl Waits {
    fn add(&mut self, tick: &Tick, moment: &Moment, disks: &[(&str, Tally, u64)], holds_up: fn(&Tally) -> bool) {
        self.all.add(tick, moment);
        if 2 * moment.blocked.iter().filter(|one| one.is_remote).count() > moment.blocked.len() {
            return self.remote.add(tick, moment);
        }
        for (name, tally, in_flight) in disks {
            // Time is credited when a request ends, so a disk that hangs shows none.
            let hangs =
                tally.requests() == 0.0 && *in_flight > 0 && tally.busy_ms >= STARVING_DISK_SHARE * tally.length_ms;
            if (hangs || holds_up(tally)) && (self.by_disk.len() < MAX_DISKS || self.by_disk.contains_key(*name)) {
                let holdup = self.by_disk.entry((*name).to_owned()).or_default();
                holdup.add(tick, moment);
                holdup.work.add(tally);
            }
        }
    }
}

fn holds_up_reads(disk: &Tally) -> bool {
    disk.read_await_ms() >= Some(SLOW_AWAIT_MS) && disk.read_ms >= STARVING_DISK_SHARE * disk.length_ms
}

fn holds_up_any_request(disk: &Tally) -> bool {
    disk.await_ms() >= Some(SLOW_AWAIT_MS) && disk.read_ms + disk.write_ms >= INCIDENT_SHARE * disk.length_ms
}

fn crew_of(model: &Model, cast: &Cast, thread: usize) -> Option<usize> {
    let member = &model.jobs.members[cast.process_of[thread]];
    member.is_in_job.then(|| member.rank.unwrap_or(model.jobs.ranks.len()))
}

fn is_loader(tick: &Tick, thread: usize) -> bool {
    matches!(tick.model.jobs.roles[thread], None | Some(Role::Loader)) && !tick.cast.is_critical(thread)
}

/// How many CPUs each crew's loaders wanted. A rank's own unnamed threads compute, and are left out.
fn working_shares(tick: &Tick) -> BTreeMap<usize, f64> {
    let (model, mut shares) = (tick.model, BTreeMap::new());
    for step in &tick.interval.steps {
        let Some(thread) = tick.thread_of(step).filter(|&thread| is_loader(tick, thread)) else { continue };
        let process = tick.cast.process_of[thread];
        let is_ranks_own = model.jobs.rank_of(process).is_some_and(|rank| rank.process == process);
        if let Some(crew) =
            crew_of(model, tick.cast, thread).filter(|_| model.jobs.roles[thread].is_some() || !is_ranks_own)
        {
            *shares.entry(crew).or_default() += tick.share(step.run_us) + tick.share(step.wait_us);
        }
    }
    shares
}

//! When each rank's threads were blocked on storage, and which disks were slow just then.
//!
//! Which of those disks the rank uses is settled afterwards, so a job that is never blocked costs next to nothing.

use std::{cell::LazyCell, collections::BTreeMap};

use schema::{
    bundle::{Field, Thread, keys},
    host::Role,
};

use super::{
    cgroups::Cgroup,
    io_stall::{Blocked, IoStall, IoWaitSample, is_waiting},
    tick::Tick,
};
use crate::{
    ids::{ProcessIndex, RankIndex, ThreadIndex},
    model::{
        Model,
        columns::{Columns, columns_of},
        storage::DiskStats,
    },
    replay::counters::rows,
    thresholds::*,
};

/// A damaged bundle could show any number.
const MAX_DISKS: usize = 256;

pub struct IoWaits {
    /// One for each rank, in their order, then one for the jobs' other processes.
    pub by_rank: Vec<RankIoWaits>,
    pub has_disks: bool,
    /// How much of each column was measured.
    pub measured_us: Vec<f64>,
    pub columns: Columns,
    /// The threads that the last sample found waiting. One that goes on waiting takes no change.
    waiting: Vec<ThreadIndex>,
    last_us: Option<u64>,
}

#[derive(Default)]
pub struct RankIoWaits {
    pub rank: Option<RankIndex>,
    /// Threads without a known name count as loaders: older frameworks name none.
    pub loaders: StorageStalls,
    pub critical: StorageStalls,
    /// The loaders' blocked time in each column, added up. Empty if there was none.
    pub loader_blocked_us: Vec<f64>,
    critical_threads: Vec<ThreadIndex>,
    /// The row of its cgroup's I/O pressure, if nothing but the job is in that group.
    pressure_key: Option<String>,
}

#[derive(Default)]
pub struct StorageStalls {
    pub all: IoStall,
    /// While they were seen to wait for a file server.
    pub remote: IoStall,
    /// While the block device of this name was both slow and busy.
    pub by_disk: BTreeMap<String, IoStall>,
}

impl IoWaits {
    pub fn new(model: &Model) -> Self {
        let ranks = model.jobs.ranks.keys().map(Some).chain([None]);
        let mut by_rank: Vec<RankIoWaits> = ranks.map(|rank| RankIoWaits { rank, ..RankIoWaits::default() }).collect();
        for thread in model.key_threads.dispatchers() {
            if let Some(rank_waits) = rank_slot(model, thread) {
                by_rank[rank_waits].critical_threads.push(thread);
            }
        }
        let group_of = |process: ProcessIndex| Cgroup::lineage(&model.processes.list[process], "io").into_iter().next();
        let outside = model.processes.list.keys().filter(|&process| !model.jobs.members[process].is_in_job);
        let outside: Vec<_> = outside.filter_map(|process| Some((process, group_of(process)?))).collect();
        for (rank_waits, rank) in by_rank.iter_mut().zip(&model.jobs.ranks) {
            let is_shared = |own: &Cgroup| {
                let is_launcher =
                    |process: ProcessIndex| model.processes.lineage(rank.process).any(|one| one == process);
                outside.iter().any(|(process, group)| group == own && !is_launcher(*process))
            };
            let own = group_of(rank.process).filter(|own| own.is_unified() && !own.is_root() && !is_shared(own));
            rank_waits.pressure_key = own.map(|own| own.key("io.pressure/some"));
        }
        let columns = columns_of(model);
        let measured_us = vec![0.0; columns.count];
        Self { by_rank, has_disks: false, measured_us, columns, waiting: Vec::new(), last_us: None }
    }

    pub fn add(&mut self, tick: &Tick) {
        let model = tick.model;
        let middle_us = tick.middle_us();
        let column = self.columns.at(middle_us);
        self.measured_us[column] += tick.length_us();
        self.has_disks = self.has_disks
            || tick.host.is_some_and(|(_, after)| rows(&after.counters, keys::host::DISK).next().is_some());

        let mut blocked = BTreeMap::<usize, Vec<Blocked>>::new();
        for one in self.blocked_in(tick) {
            if let Some(rank_waits) = rank_slot(model, one.thread) {
                blocked.entry(rank_waits).or_default().push(one);
            }
        }
        let disks = LazyCell::new(|| {
            tick.host.map_or(Vec::new(), |(before, after)| DiskStats::all_between(before, after).collect())
        });
        let working = LazyCell::new(|| working_shares(tick));
        let is_anyone_seen = !blocked.is_empty();
        for (position, rank_waits) in self.by_rank.iter_mut().enumerate() {
            let is_critical = |one: &Blocked| rank_waits.critical_threads.contains(&one.thread);
            let (critical, loaders): (Vec<_>, Vec<_>) =
                blocked.remove(&position).into_iter().flatten().partition(is_critical);
            let device_pct = || tick.device_pct(rank_waits.rank?, middle_us);
            if let Some(share) =
                critical.iter().map(|one| one.share).reduce(f64::max).filter(|&share| share >= NOTE_SHARE)
            {
                let sample = IoWaitSample { blocked: &critical, share, may_be_starved: true, device_pct: device_pct() };
                rank_waits.critical.add(tick, &sample, &disks, holds_up_any_request);
            }

            let seen_share: f64 = loaders.iter().map(|one| one.share).sum();
            if seen_share > 0.0 {
                rank_waits.loader_blocked_us.resize(self.columns.count, 0.0);
                rank_waits.loader_blocked_us[column] += seen_share * tick.length_us();
            }
            // Pressure also counts the readers that no sample meets. It is the whole group's, so a thread that was seen
            // explains it.
            let pressure_us =
                rank_waits.pressure_key.as_ref().filter(|_| !is_anyone_seen).and_then(|key| tick.moved(key));
            let pressure_share = tick.share(pressure_us);
            let share = if pressure_share >= STARVING_DISK_SHARE { pressure_share } else { seen_share };
            if share >= INCIDENT_SHARE && share >= READ_BOUND_SHARE * (share + working.get(&position).unwrap_or(&0.0)) {
                let is_saturated = |&thread: &ThreadIndex| {
                    tick.change(thread).is_some_and(|change| tick.share(change.run_us) >= SATURATED_SHARE)
                };
                let may_be_starved = !rank_waits.critical_threads.iter().any(is_saturated);
                let sample =
                    IoWaitSample { blocked: &loaders, share: share.min(1.0), may_be_starved, device_pct: device_pct() };
                rank_waits.loaders.add(tick, &sample, &disks, holds_up_reads);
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
        let changes = tick.interval.changes.iter();
        let delayed = changes.filter(|change| is_waiting(&change.now) || change.delta(Field::BlockIoTicks) > Some(0));
        threads.extend(delayed.filter_map(|change| position(&change.now)));
        threads.retain(|&thread| is_loader(tick, thread) || tick.model.key_threads.is_critical(thread));
        threads.sort_unstable();
        threads.dedup();
        let live = || threads.iter().filter_map(|&thread| Some((thread, tick.now(thread)?)));
        self.waiting = live().filter(|(_, now)| is_waiting(now)).map(|(thread, _)| thread).collect();
        live().filter_map(|(thread, now)| Blocked::of(tick, thread, now)).collect()
    }
}

impl StorageStalls {
    fn add(
        &mut self,
        tick: &Tick,
        sample: &IoWaitSample,
        disks: &[(&str, DiskStats, u64)],
        holds_up: fn(&DiskStats) -> bool,
    ) {
        self.all.add(tick, sample);
        if 2 * sample.blocked.iter().filter(|one| one.is_remote).count() > sample.blocked.len() {
            return self.remote.add(tick, sample);
        }
        for (name, stats, in_flight) in disks {
            // Time is credited when a request ends, so a disk that hangs shows none.
            let hangs =
                stats.requests() == 0.0 && *in_flight > 0 && stats.busy_ms >= STARVING_DISK_SHARE * stats.length_ms;
            if (hangs || holds_up(stats)) && (self.by_disk.len() < MAX_DISKS || self.by_disk.contains_key(*name)) {
                let stall = self.by_disk.entry((*name).to_owned()).or_default();
                stall.add(tick, sample);
                stall.work.add(stats);
            }
        }
    }
}

fn holds_up_reads(disk: &DiskStats) -> bool {
    disk.read_await_ms() >= Some(SLOW_AWAIT_MS) && disk.read_ms >= STARVING_DISK_SHARE * disk.length_ms
}

fn holds_up_any_request(disk: &DiskStats) -> bool {
    disk.await_ms() >= Some(SLOW_AWAIT_MS) && disk.read_ms + disk.write_ms >= INCIDENT_SHARE * disk.length_ms
}

/// A position in [`IoWaits::by_rank`].
fn rank_slot(model: &Model, thread: ThreadIndex) -> Option<usize> {
    let member = &model.jobs.members[model.process_of(thread)];
    member.is_in_job.then(|| member.rank.map_or(model.jobs.ranks.len(), usize::from))
}

fn is_loader(tick: &Tick, thread: ThreadIndex) -> bool {
    matches!(tick.model.jobs.roles[thread], None | Some(Role::Loader)) && !tick.model.key_threads.is_critical(thread)
}

/// How many CPUs each rank's loaders wanted. A rank's own unnamed threads compute, and are left out.
fn working_shares(tick: &Tick) -> BTreeMap<usize, f64> {
    let (model, mut shares) = (tick.model, BTreeMap::new());
    for change in &tick.interval.changes {
        let Some(thread) = tick.thread_of(change).filter(|&thread| is_loader(tick, thread)) else { continue };
        let process = tick.model.process_of(thread);
        let is_ranks_own = model.jobs.rank_of(process).is_some_and(|rank| rank.process == process);
        if let Some(rank_waits) =
            rank_slot(model, thread).filter(|_| model.jobs.roles[thread].is_some() || !is_ranks_own)
        {
            *shares.entry(rank_waits).or_default() += tick.share(change.run_us) + tick.share(change.wait_us);
        }
    }
    shares
}

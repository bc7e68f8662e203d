//! One recording's measures, by names that hold across a restart.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schema::{
    bundle::Field,
    host::{DeviceId, Role},
};

use super::{
    Measure,
    spread::{Batches, Estimate},
};
use crate::{
    analysis::Analysis,
    ids::ThreadIndex,
    model::{Model, evidence::memory::MemoryByNode, jobs::Rank, roles::driver_queue_device},
    replay::threads::{Interval, ThreadChange},
};

/// Whose threads these are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Device {
        noun: &'static str,
        id: DeviceId,
    },
    Rank(u32),
    /// The name of a process, and its place among the ranks of that name.
    Process(String, usize),
    /// The disks that the job reads from, whichever they are in each recording.
    Data,
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Device { noun, id } => write!(f, "{noun} {id}"),
            Self::Rank(number) => write!(f, "rank {number}"),
            Self::Process(name, 0) => f.write_str(name),
            Self::Process(name, place) => write!(f, "{name} #{}", place + 1),
            Self::Data => f.write_str("data disk"),
        }
    }
}

pub type Group = (Owner, Role);

pub struct Profile {
    /// A measure of a device or of a whole rank has no role.
    pub estimates: BTreeMap<(Owner, Option<Role>, Measure), Estimate>,
    pub group_by_thread: BTreeMap<ThreadIndex, Group>,
}

/// The threads of one group, added up. A group counts only while one of them lives.
struct Series {
    from_us: u64,
    to_us: u64,
    batches: [Batches; THREAD_MEASURES.len()],
    is_known: [bool; THREAD_MEASURES.len()],
}

const THREAD_MEASURES: [Measure; 4] =
    [Measure::Wait, Measure::Preemptions, Measure::VoluntarySwitches, Measure::Migrations];

impl Profile {
    pub fn gather(analysis: &Analysis) -> Result<Self> {
        let Analysis { model, evidence, .. } = analysis;
        let threads = model.activity.threads.keys().filter(|&thread| model.is_selected(model.process_of(thread)));
        let group_by_thread = threads.filter_map(|thread| Some((thread, group_of(model, thread)?))).collect();
        let mut profile = Self { estimates: BTreeMap::new(), group_by_thread };
        profile.add_threads(model)?;
        profile.add_disks(analysis)?;
        for rank in model.selected_ranks() {
            let remote = evidence.memory.get(&rank.process).and_then(|memory| remote_pct(model, rank, memory));
            // Memory moves slowly, and is read seldom: its one reading is taken as it stands.
            let estimate = remote.map(|mean| Estimate { mean, margin: Some(0.0) });
            profile
                .estimates
                .extend(estimate.map(|estimate| ((rank_owner(model, rank), None, Measure::RemoteMemory), estimate)));
            for &device in &rank.devices {
                let readings = model.device_timeline.utilisation(device).iter();
                let mut batches = Batches::default();
                for &(at_us, pct) in
                    readings.filter(|(at_us, _)| (model.window.from_us..=model.window.to_us).contains(at_us))
                {
                    batches.add(model.window, at_us, pct.into(), 1.0);
                }
                let entry = device_owner(model, device).zip(batches.estimate());
                profile
                    .estimates
                    .extend(entry.map(|(owner, estimate)| ((owner, None, Measure::Utilisation), estimate)));
            }
        }
        Ok(profile)
    }

    fn add_threads(&mut self, model: &Model) -> Result<()> {
        let mut all = BTreeMap::<&Group, Series>::new();
        for (&thread, group) in &self.group_by_thread {
            let (totals, (batches, is_known)) = (&model.activity.threads[thread], Default::default());
            let series = all.entry(group).or_insert(Series { from_us: u64::MAX, to_us: 0, batches, is_known });
            (series.from_us, series.to_us) = (series.from_us.min(totals.first_us), series.to_us.max(totals.last_us));
            let idle = ThreadChange::idle(&totals.thread);
            series.is_known.iter_mut().zip(amounts(&idle)).for_each(|(is_known, amount)| *is_known |= amount.is_some());
        }
        model.thread_replay.play(&model.recording.reader, |interval: &Interval, _| {
            let mut sums = BTreeMap::<&Group, [f64; THREAD_MEASURES.len()]>::new();
            for change in &interval.changes {
                if let Some(group) =
                    model.activity.position(change.now.id).and_then(|thread| self.group_by_thread.get(&thread))
                {
                    let sums = sums.entry(group).or_default().iter_mut();
                    sums.zip(amounts(change)).for_each(|(sum, amount)| *sum += amount.unwrap_or(0.0));
                }
            }
            let (length_s, middle_us) =
                (interval.length_us() as f64 / 1e6, interval.start_us.midpoint(interval.end_us));
            let live = all.iter_mut().filter(|(_, series)| (series.from_us..=series.to_us).contains(&interval.end_us));
            for (group, series) in live.filter(|_| interval.is_measured) {
                for (batches, sum) in series.batches.iter_mut().zip(sums.get(group).copied().unwrap_or_default()) {
                    batches.add(model.window, middle_us, sum / length_s, length_s);
                }
            }
            anyhow::Ok(())
        })?;
        for ((owner, role), series) in all {
            for ((measure, batches), is_known) in THREAD_MEASURES.into_iter().zip(series.batches).zip(series.is_known) {
                let estimate = batches.estimate().filter(|_| is_known);
                self.estimates.extend(estimate.map(|estimate| ((owner.clone(), Some(*role), measure), estimate)));
            }
        }
        Ok(())
    }

    /// Those that have threads of a job.
    pub fn owners(&self) -> BTreeSet<&Owner> {
        self.group_by_thread.values().filter(|(_, role)| *role != Role::DriverQueue).map(|(owner, _)| owner).collect()
    }
}

/// In the order of [`THREAD_MEASURES`], and such that a second's worth is in the measure's unit.
fn amounts(change: &ThreadChange) -> [Option<f64>; THREAD_MEASURES.len()] {
    let count = |field| change.delta(field).map(|count| count as f64);
    let wait = change.wait_us.map(|wait_us| wait_us as f64 / 1e4);
    [wait, count(Field::InvoluntarySwitches), count(Field::VoluntarySwitches), count(Field::Migrations)]
}

fn group_of(model: &Model, thread: ThreadIndex) -> Option<Group> {
    let (process, is_critical) = (model.process_of(thread), model.key_threads.is_critical(thread));
    match model.jobs.roles[thread].or(is_critical.then_some(Role::Main))? {
        Role::System => None,
        Role::DriverQueue => {
            let id = driver_queue_device(&model.activity.threads[thread].thread.name).filter(|_| is_critical)?;
            Some((device_owner(model, id).unwrap_or(Owner::Device { noun: "NPU", id }), Role::DriverQueue))
        }
        role => {
            let by_name = || Owner::Process(model.processes.list[process].name.clone(), 0);
            Some((model.jobs.rank_of(process).map_or_else(by_name, |rank| rank_owner(model, rank)), role))
        }
    }
}

fn device_owner(model: &Model, id: DeviceId) -> Option<Owner> {
    let device = model.hardware.devices.with_id(id)?;
    Some(Owner::Device { noun: device.vendor.device_noun(), id })
}

pub(super) fn rank_owner(model: &Model, rank: &Rank) -> Owner {
    let numbered = |rank: &Rank| {
        rank.devices.first().and_then(|&id| device_owner(model, id)).or(rank.global_rank.map(Owner::Rank))
    };
    numbered(rank).unwrap_or_else(|| {
        // Launchers start their ranks in the same order each time.
        let (list, name) = (&model.processes.list, &model.processes.list[rank.process].name);
        let is_earlier = |other: &&Rank| {
            other.process < rank.process && list[other.process].name == *name && numbered(other).is_none()
        };
        Owner::Process(name.clone(), model.jobs.ranks.iter().filter(is_earlier).count())
    })
}

/// The share of the rank's memory that lay on another node than the one on which its critical threads ran.
fn remote_pct(model: &Model, rank: &Rank, memory: &MemoryByNode) -> Option<f64> {
    let threads = model.key_threads.dispatchers().filter(|&thread| model.process_of(thread) == rank.process);
    let (mut remote, mut all) = (0.0, 0.0);
    for (&cpu, &run_us) in threads.flat_map(|thread| &model.activity.threads[thread].run_us_by_cpu) {
        let home = model.hardware.machine.cpu(cpu)?.node?;
        remote += run_us as f64 * memory.kib_on(|node| node != home) as f64;
        all += run_us as f64 * memory.kib_on(|_| true) as f64;
    }
    (all > 0.0 && model.hardware.machine.nodes.len() > 1).then(|| 100.0 * remote / all)
}

//! Jobs, their ranks, and the role of each thread.

use std::collections::{BTreeMap, BTreeSet};

use schema::{
    bundle::{Detail, keys::process as key},
    host::{DeviceId, KnownName, Role, known_name, printable},
};
use typed_index_collections::{TiVec, ti_vec};

use super::{
    Hardware,
    activity::Activity,
    device_users::DevicesByProcess,
    devices::Device,
    processes::{Process, Processes},
    roles::{RoleNames, driver_queue_device},
    selection::{ProcessFlags, ProcessPattern},
};
use crate::ids::{ProcessIndex, RankIndex, ThreadIndex};

/// Where launchers put a process's rank in the whole job, the most specific first.
const RANK_VARIABLES: [&str; 6] = ["RANK", "RANK_ID", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];
const LOCAL_RANK_VARIABLES: [&str; 3] = ["LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"];
const VISIBLE_DEVICE_VARIABLES: [&str; 4] =
    ["ASCEND_RT_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"];

/// A process that feeds a device, or does a rank's work on a host without one.
pub struct Rank {
    pub process: ProcessIndex,
    /// The topmost process of its job.
    pub job: ProcessIndex,
    pub global_rank: Option<u32>,
    pub local_rank: Option<u32>,
    /// Empty where none is known.
    pub devices: Vec<DeviceId>,
    /// Its list of visible devices, and the index under which it knows its device.
    pub visible_devices: Option<String>,
    pub visible_id: Option<u32>,
}

/// A process's place in a job.
#[derive(Clone, Default)]
pub struct Membership {
    pub is_in_job: bool,
    /// The rank that it is, or works for.
    pub rank: Option<RankIndex>,
    /// The device that it serves: its rank's first, or a driver thread's own.
    pub device: Option<DeviceId>,
}

pub struct Jobs {
    pub ranks: TiVec<RankIndex, Rank>,
    pub members: TiVec<ProcessIndex, Membership>,
    pub roles: TiVec<ThreadIndex, Option<Role>>,
    pub has_job: bool,
}

impl Jobs {
    pub fn find(
        processes: &Processes,
        activity: &Activity,
        hardware: &Hardware,
        mut devices: DevicesByProcess,
        flags: &ProcessFlags,
    ) -> Self {
        let named_roles: TiVec<ThreadIndex, Option<Role>> =
            activity.threads.iter().map(|totals| RoleNames(&flags.roles).role_of(&totals.thread)).collect();
        let finder = Finder { processes, activity, named_roles: &named_roles, named: flags.named() };
        let rank_processes = finder.rank_processes(&devices);
        let mut ranks: Vec<Rank> = (rank_processes.iter())
            .map(|&process| {
                let devices = devices.remove(&process).unwrap_or_default().into_iter().collect();
                finder.describe(process, finder.job_root(process, &rank_processes), devices, &hardware.devices.list)
            })
            .collect();
        forget_shared_numbers(&mut ranks);
        ranks.sort_by_key(|rank| (rank.job, rank.global_rank, rank.devices.first().copied()));

        let ranks = TiVec::from(ranks);
        let mut members: TiVec<ProcessIndex, _> = ti_vec![Membership::default(); processes.list.len()];
        let roots =
            processes.list.keys().filter(|&process| finder.heads_job(process)).chain(ranks.iter().map(|rank| rank.job));
        for member in roots.collect::<BTreeSet<_>>().into_iter().flat_map(|root| processes.subtree(root)) {
            members[member].is_in_job = true;
        }
        let rank_at: BTreeMap<ProcessIndex, RankIndex> =
            ranks.iter().map(|rank| rank.process).zip(ranks.keys()).collect();
        let mut roles: TiVec<ThreadIndex, _> = ti_vec![None; named_roles.len()];
        for ((position, process), member) in processes.list.iter_enumerated().zip(&mut members) {
            let main = process.threads[0];
            member.rank = processes.lineage(position).find_map(|ancestor| rank_at.get(&ancestor).copied());
            member.device = match named_roles[main] {
                Some(Role::DriverQueue) => driver_queue_device(&activity.threads[main].thread.name),
                _ => member.rank.and_then(|rank| ranks[rank].devices.first().copied()),
            };
            // A loader's other threads do its work, and a housekeeping name means nothing outside a job.
            let inherited = named_roles[main].filter(|&role| role == Role::Loader);
            for &thread in &process.threads {
                roles[thread] =
                    named_roles[thread].or(inherited).filter(|&role| role != Role::System || member.is_in_job);
            }
            if rank_at.contains_key(&position) {
                roles[main] = Some(Role::Main);
            }
        }
        Self { has_job: members.iter().any(|member| member.is_in_job), ranks, members, roles }
    }

    pub fn rank_of(&self, process: ProcessIndex) -> Option<&Rank> {
        self.members[process].rank.map(|rank| &self.ranks[rank])
    }
}

struct Finder<'a> {
    processes: &'a Processes,
    activity: &'a Activity,
    named_roles: &'a TiVec<ThreadIndex, Option<Role>>,
    named: Vec<ProcessPattern>,
}

impl Finder<'_> {
    fn rank_processes(&self, devices: &DevicesByProcess) -> BTreeSet<ProcessIndex> {
        let list = &self.processes.list;
        let main_role = |position: ProcessIndex| self.named_roles[list[position].threads[0]];
        let can_be_rank = |position: &ProcessIndex| {
            !list[*position].is_kernel && !matches!(main_role(*position), Some(Role::Loader | Role::DriverQueue))
        };
        let dispatches = |position: &ProcessIndex| {
            list[*position].threads.iter().any(|&thread| self.named_roles[thread] == Some(Role::Dispatch))
        };
        let mut ranks: BTreeSet<ProcessIndex> =
            list.keys().filter(dispatches).chain(devices.keys().copied()).filter(can_be_rank).collect();

        // A title, loaders or the user's word make a rank only of a process that is not the parent or the helper of one.
        let is_titled = |position: ProcessIndex| main_role(position) == Some(Role::Main);
        // A forked loader runs its parent's program. One that has outlived its parent belongs to init, which does not.
        let has_loaders = |position: ProcessIndex| {
            let is_own_loader = |&child: &ProcessIndex| {
                main_role(child) == Some(Role::Loader)
                    && list[position].command().is_some_and(|command| list[child].command() == Some(command))
            };
            list[position].children.iter().any(is_own_loader)
        };
        for is_candidate in
            [&is_titled as &dyn Fn(ProcessIndex) -> bool, &has_loaders, &|position| self.is_named(position)]
        {
            let helps_rank =
                |position: ProcessIndex| self.processes.lineage(position).any(|ancestor| ranks.contains(&ancestor));
            let candidates: Vec<ProcessIndex> = list
                .keys()
                .filter(|&position| is_candidate(position) && !helps_rank(position))
                .filter(can_be_rank)
                .collect();
            let parents: BTreeSet<ProcessIndex> =
                ranks.iter().chain(&candidates).flat_map(|&rank| self.processes.lineage(rank).skip(1)).collect();
            ranks.extend(candidates.into_iter().filter(|candidate| !parents.contains(candidate)));
        }
        ranks
    }

    fn was_recorded_as(&self, position: ProcessIndex, detail: Detail) -> bool {
        self.processes.list[position].facts.text(key::DETAIL) == Some(detail.name())
    }

    fn is_named(&self, position: ProcessIndex) -> bool {
        self.was_recorded_as(position, Detail::Named)
            || self.named.iter().any(|pattern| pattern.matches(&self.processes.list[position]))
    }

    /// Whether the user or its name says that the process and all below it belong to a job.
    fn heads_job(&self, position: ProcessIndex) -> bool {
        let process = &self.processes.list[position];
        let known = known_name(&self.activity.threads[process.threads[0]].thread.name, true);
        let has_title = known.is_some_and(|known| known.is_title && KnownName::marks_job(known));
        has_title || self.is_named(position) || self.was_recorded_as(position, Detail::Command)
    }

    /// The topmost ancestor that heads a job; or else a parent that runs the same program and has several ranks.
    fn job_root(&self, rank: ProcessIndex, ranks: &BTreeSet<ProcessIndex>) -> ProcessIndex {
        let list = &self.processes.list;
        let is_launcher = |&parent: &ProcessIndex| {
            list[parent].name == list[rank].name
                && list[parent].children.iter().filter(|child| ranks.contains(child)).count() > 1
        };
        let head = self
            .processes
            .lineage(rank)
            .skip(1)
            .filter(|&ancestor| self.heads_job(ancestor) || ranks.contains(&ancestor))
            .last();
        head.or(list[rank].parent.filter(is_launcher)).unwrap_or(rank)
    }

    fn describe(
        &self,
        position: ProcessIndex,
        job: ProcessIndex,
        devices: Vec<DeviceId>,
        all_devices: &[Device],
    ) -> Rank {
        let process = &self.processes.list[position];
        // A process that sets its title overwrites its environment, which its ancestors still show.
        let variable = |names: &[&str]| {
            let mut lineage = self.processes.lineage(position).map(|ancestor| &self.processes.list[ancestor]);
            lineage.find_map(|process| names.iter().find_map(|name| process.variable(name)))
        };
        let visible_devices = variable(&VISIBLE_DEVICE_VARIABLES);
        let device = all_devices.iter().find(|device| devices == [device.id]);
        Rank {
            process: position,
            job,
            global_rank: rank_in_title(process).or_else(|| variable(&RANK_VARIABLES)?.parse().ok()),
            local_rank: variable(&LOCAL_RANK_VARIABLES).and_then(|number| number.parse().ok()),
            visible_id: visible_devices
                .zip(device)
                .and_then(|(list, device)| visible_id(list, device, process.inner_pid().is_some())),
            visible_devices: visible_devices.map(printable),
            devices,
        }
    }
}

/// vLLM sets no variable. With tensor parallelism alone, the number in `VLLM::Worker_TP3` is the rank.
fn rank_in_title(process: &Process) -> Option<u32> {
    let title = str::from_utf8(process.arguments()?.next()?).ok()?.trim();
    title.strip_prefix("VLLM::Worker_TP")?.split("_EP").next()?.parse().ok()
}

/// The device's place in a list of visible devices. A container seen from outside numbers its devices in its own way.
fn visible_id(list: &str, device: &Device, has_own_numbering: bool) -> Option<u32> {
    let entries: Vec<&str> = list.split(',').map(str::trim).collect();
    let means_device = |entry: &&str| match entry.parse::<u32>() {
        Ok(number) => entries.len() == 1 || !has_own_numbering && device.logical_id == Some(number),
        Err(_) => !entry.is_empty() && device.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(entry)),
    };
    entries.iter().position(means_device).map(|index| index as u32)
}

/// A number that several ranks of one job show was inherited from their launcher, and is not theirs.
fn forget_shared_numbers(ranks: &mut [Rank]) {
    let numbers: [fn(&mut Rank) -> &mut Option<u32>; 2] = [|rank| &mut rank.global_rank, |rank| &mut rank.local_rank];
    for number in numbers {
        let mut counts = BTreeMap::<_, usize>::new();
        ranks.iter_mut().for_each(|rank| *counts.entry((rank.job, *number(rank))).or_default() += 1);
        for rank in ranks.iter_mut() {
            let job = rank.job;
            number(rank).take_if(|number| counts[&(job, Some(*number))] > 1);
        }
    }
}

//! From the roles' CPUs to masks: one for each thread, interrupt and workqueue.

use schema::host::{CpuSet, DeviceId, Role};
use serde::Serialize;

use super::{
    Plan, RankPlan,
    input::{DriverQueue, PlanInput, RankInput, Task},
    request::PlanRequest,
    surroundings::FallbackCpus,
};
use crate::ids::PlanRankIndex;

/// Why a thread gets its mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    Main,
    Dispatch,
    Release,
    Driver,
    Loader,
    Pool,
    /// A process of the job that is no rank's.
    JobServer,
    OutsideJob,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub task: Task,
    pub cpus: CpuSet,
    pub place: Place,

    pub rank: Option<PlanRankIndex>,
    pub device: Option<DeviceId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Interrupt { number: u32, name: String },
    Workqueue(String),
}

/// A mask that is set through a file.
#[derive(Clone, Debug)]
pub struct Setting {
    pub target: Target,
    pub rank: Option<PlanRankIndex>,
    pub device: Option<DeviceId>,
    pub now: CpuSet,
    pub cpus: CpuSet,
}

/// A busy process outside the job that may run where it should not.
#[derive(Clone, Debug)]
pub struct OutsideProcess {
    /// A position in the input's other processes.
    pub other_process: usize,
    pub cpus: CpuSet,
}

impl Plan {
    /// A thread whose cpuset has none of the CPUs is left alone.
    fn assign(
        &mut self,
        task: &Task,
        cpus: &CpuSet,
        place: Place,
        rank: Option<PlanRankIndex>,
        device: Option<DeviceId>,
    ) {
        let cpus = cpus.intersection(&task.cpuset);
        if !cpus.is_empty() {
            self.assignments.push(Assignment { task: task.clone(), cpus, place, rank, device });
        }
    }

    pub(super) fn assign_rank(&mut self, position: PlanRankIndex, rank: &RankInput) {
        let masks = self.ranks[position].masks.clone();
        let mut assign =
            |task, cpus, place| self.assign(task, cpus, place, Some(position), rank.devices.first().copied());
        assign(&rank.main, &masks.main, Place::Main);
        rank.dispatchers.iter().zip(&masks.dispatch).for_each(|(task, cpus)| assign(task, cpus, Place::Dispatch));
        for task in &rank.helpers {
            match task.role {
                Some(Role::Release) => assign(task, &masks.release, Place::Release),
                _ => assign(task, &masks.others, Place::Pool),
            }
        }
        rank.loaders.iter().for_each(|task| assign(task, &masks.loaders, Place::Loader));
    }

    pub(super) fn assign_queue(&mut self, queue: &DriverQueue, cpus: &CpuSet, rank: Option<PlanRankIndex>) {
        let device = Some(queue.device);
        queue.tasks.iter().for_each(|task| self.assign(task, cpus, Place::Driver, rank, device));
        self.workqueues.extend(queue.workqueues.iter().map(|(name, now)| Setting {
            target: Target::Workqueue(name.clone()),
            rank,
            device,
            now: now.clone(),
            cpus: cpus.clone(),
        }));
    }

    pub(super) fn assign_other_processes(&mut self, input: &PlanInput, request: &PlanRequest, system: &FallbackCpus) {
        for (position, other_process) in input.other_processes.iter().enumerate().filter(|(_, one)| one.is_busy()) {
            let Some(cpuset) = other_process.tasks.first().map(|task| &task.cpuset) else { continue };
            let of_job = self.ranks.iter().zip(&input.ranks).filter(|(_, rank)| Some(rank.job) == other_process.job);
            let (place, cpus) = match other_process.job {
                Some(_) => {
                    let fallback = FallbackCpus::for_job(of_job.map(|(plan, _)| plan));
                    let is_apart = system.instead_of(&other_process.allowed(), cpuset).is_none();
                    let cpus =
                        fallback.best(cpuset).filter(|best| !is_apart && !other_process.allowed().is_subset(best));
                    (Place::JobServer, cpus)
                }
                None if request.moves_others => {
                    (Place::OutsideJob, system.instead_of(&other_process.allowed(), cpuset))
                }
                // The plan has made way for it, and would not have to if it were moved.
                None => (Place::OutsideJob, system.better_than(&other_process.allowed(), cpuset)),
            };
            let Some(cpus) = cpus else { continue };
            if other_process.may_move(request) {
                other_process.tasks.iter().for_each(|task| self.assign(task, &cpus, place, None, None));
            }
            if place == Place::OutsideJob {
                self.outside_processes.push(OutsideProcess { other_process: position, cpus });
            }
        }
    }

    /// Without the opt-in, a rank has no place for its interrupts, and those that stray are only pointed out.
    pub(super) fn assign_interrupts(&mut self, input: &PlanInput, system: &FallbackCpus) {
        for line in input.interrupts.iter().filter(|line| line.is_worth_moving(input)) {
            let rank = line.owner(input);
            let own_place = |rank: &RankPlan| {
                let strays = !line.allowed.is_subset(&rank.masks.background);
                let suggested =
                    || rank.masks.background.iter().last().filter(|_| strays).map(|cpu| CpuSet::from_iter([cpu]));
                rank.masks.interrupts.clone().or_else(suggested)
            };
            let cpus = match rank {
                Some(rank) => own_place(&self.ranks[rank]),
                None => system.instead_of(&line.allowed, &input.machine.online),
            };
            let target = Target::Interrupt { number: line.number, name: line.name.clone() };
            let setting = |cpus| Setting { target, rank, device: line.device, now: line.allowed.clone(), cpus };
            self.interrupts.extend(cpus.map(setting));
        }
    }
}

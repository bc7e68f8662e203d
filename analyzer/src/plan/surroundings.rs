//! What is around the ranks: other processes and interrupts, and the CPUs that are left for them.

use schema::host::CpuSet;

use super::{
    RankPlan,
    foreign_load::ForeignLoad,
    input::{Interrupt, OtherProcess, PlanInput, demand_pct},
    layout::{Layout, first_filled, overlap, union_of},
    request::PlanRequest,
};
use crate::ids::PlanRankIndex;

/// A process or an interrupt below these is not worth moving.
const BUSY_PCT: f64 = 5.0;
const BUSY_INTERRUPTS_PER_S: f64 = 200.0;

/// The least load that a process counts for once `check` blames it.
const BLAMED_PCT: f64 = 100.0;

impl OtherProcess {
    pub fn is_busy(&self) -> bool {
        self.matters || demand_pct(&self.tasks) >= BUSY_PCT
    }

    pub fn allowed(&self) -> CpuSet {
        union_of(self.tasks.iter().map(|task| &task.allowed))
    }

    pub fn may_move(&self, request: &PlanRequest) -> bool {
        self.is_busy() && (self.job.is_some() || request.moves_others)
    }
}

impl Interrupt {
    pub fn rate_per_s(&self) -> f64 {
        self.rate_by_cpu.values().sum()
    }

    /// The rank whose device raises it.
    pub fn owner(&self, input: &PlanInput) -> Option<PlanRankIndex> {
        let device = self.device?;
        input.ranks.position(|rank| rank.devices.contains(&device))
    }

    pub fn is_worth_moving(&self, input: &PlanInput) -> bool {
        self.is_movable && (self.owner(input).is_some() || self.rate_per_s() >= BUSY_INTERRUPTS_PER_S)
    }
}

/// The load that the plan does not move. `taken` is all that the ranks get.
pub fn lasting_load(input: &PlanInput, request: &PlanRequest, taken: &CpuSet) -> ForeignLoad {
    let mut load = ForeignLoad::default();
    let mut hidden_load_pct = input.hidden_load_pct.clone();
    for other_process in &input.other_processes {
        let can_leave = |cpuset: &CpuSet| taken.is_subset(cpuset) || !cpuset.is_subset(taken);
        let staying =
            other_process.tasks.iter().filter(|task| !(other_process.may_move(request) && can_leave(&task.cpuset)));
        // What may run anywhere tells no CPU from another.
        for task in staying.filter(|task| !taken.is_subset(&task.allowed)) {
            load.add_load(&task.allowed.intersection(&input.machine.online), task.demand_pct.unwrap_or(0.0));
        }
        // Its load is that of children which came and went, on the CPUs that they inherited.
        let mask = other_process.allowed().intersection(&input.machine.online);
        if other_process.matters && !other_process.may_move(request) && !taken.is_subset(&mask) {
            load.add_load(&mask, (BLAMED_PCT - demand_pct(&other_process.tasks)).max(0.0));
        }
        // The next children start where their parent has gone.
        let leaves = other_process.may_move(request) && other_process.tasks.iter().all(|task| can_leave(&task.cpuset));
        if other_process.has_brief_children && leaves && !taken.is_subset(&mask) {
            hidden_load_pct.retain(|&cpu, _| !mask.contains(cpu));
        }
    }
    let stays = |line: &&Interrupt| !(request.moves_interrupts && line.is_worth_moving(input));
    for line in input.interrupts.iter().filter(stays) {
        line.rate_by_cpu.iter().for_each(|(&cpu, &rate_per_s)| load.add_interrupts(cpu, rate_per_s));
    }
    hidden_load_pct.iter().for_each(|(&cpu, &load_pct)| load.add_load(&CpuSet::from_iter([cpu]), load_pct));
    load
}

/// The present masks of all that the plan may send into the ranks' background.
pub fn moved_masks(input: &PlanInput, request: &PlanRequest) -> Vec<CpuSet> {
    let processes =
        input.other_processes.iter().filter(|other_process| other_process.may_move(request)).map(OtherProcess::allowed);
    let is_moved = |line: &&Interrupt| request.moves_interrupts && line.is_worth_moving(input);
    processes.chain(input.interrupts.iter().filter(is_moved).map(|line| line.allowed.clone())).collect()
}

/// Places for work that is no rank's, the best first.
pub struct FallbackCpus {
    choices: Vec<CpuSet>,
    /// What such work should stay out of, if it can.
    taken: CpuSet,
}

impl FallbackCpus {
    /// Reserved CPUs, else free ones, else beside the loaders.
    pub fn for_system(layout: &Layout, reserved: &CpuSet, free: &CpuSet, ranks: &[RankPlan]) -> Self {
        let beside_loaders = Self::for_job(ranks.iter());
        let shares = layout.with_siblings(&beside_loaders.taken);
        let taken = ranks.iter().fold(shares.clone(), |all, rank| all.union(&rank.used_cpus()));
        let apart = [
            reserved.intersection(&layout.machine.online).difference(&shares),
            free.difference(&taken),
            free.difference(&shares),
        ];
        Self { choices: apart.into_iter().chain(beside_loaders.choices).collect(), taken }
    }

    /// A job's servers stay with its ranks, so they are in no other job's way.
    pub fn for_job<'a>(ranks: impl Iterator<Item = &'a RankPlan> + Clone) -> Self {
        let all = |cpus: fn(&RankPlan) -> &CpuSet| union_of(ranks.clone().map(cpus));
        let dispatch =
            ranks.clone().flat_map(|rank| rank.masks.dispatch.iter().filter(|cpus| **cpus != rank.masks.pool));
        let pools = all(|rank| &rank.masks.pool).difference(&union_of(dispatch));
        Self { choices: vec![all(|rank| &rank.masks.background), pools], taken: all(|rank| &rank.share.part.cpus) }
    }

    pub fn best(&self, cpuset: &CpuSet) -> Option<CpuSet> {
        first_filled(self.choices.iter().map(|cpus| cpus.intersection(cpuset)))
    }

    /// Like [`Self::instead_of`], but also for a mask that crowds into a corner of the ranks' background.
    pub fn better_than(&self, mask: &CpuSet, cpuset: &CpuSet) -> Option<CpuSet> {
        self.best(cpuset).filter(|best| mask != best && overlap(mask, &self.taken))
    }

    /// `None` for a mask that is out of the way already, or has nowhere to go.
    pub fn instead_of(&self, mask: &CpuSet, cpuset: &CpuSet) -> Option<CpuSet> {
        self.best(cpuset).filter(|best| overlap(mask, &self.taken.difference(best)))
    }
}

//! The plan's parts as JSON shows them. Recorded names are made printable here.

use std::collections::BTreeMap;

use schema::host::{CpuSet, DeviceId, NodeSet, Role, printable};
use serde::Serialize;

use crate::{
    format::rounded,
    plan::{
        Locality, Plan, RankPlan,
        assignments::{Assignment, OutsideProcess, Place, Setting, Target},
        input::{PlanInput, RankInput, demand_pct},
        layout::union_of,
        memory::StrayMemory,
        request::PlanRequest,
        trade_off::TradeOff,
    },
};

#[derive(Serialize)]
pub struct ShareRow {
    /// `None` for a rank of the next launch.
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub devices: Vec<DeviceId>,
    pub cpus: CpuSet,
    pub nodes: NodeSet,
    pub locality: Locality,
    pub main: CpuSet,
    pub dispatch: Vec<CpuSet>,
    pub release: Option<CpuSet>,
    pub driver: Option<CpuSet>,
    pub interrupts: Option<CpuSet>,
    pub loaders: CpuSet,
    /// Running plus waiting, in CPUs.
    pub loader_demand_cpus: Option<f64>,
    pub others: CpuSet,
    pub stray_memory: Option<StrayMemory>,
    #[serde(skip)]
    pub label: String,
}

impl ShareRow {
    pub fn all(input: &PlanInput, plan: &Plan) -> Vec<Self> {
        let row = |(rank, plan): (&RankInput, &RankPlan)| {
            let (masks, cpus) = (&plan.masks, &plan.share.part.cpus);
            let is_measured = rank.loaders.iter().any(|task| task.demand_pct.is_some());
            Self {
                pid: rank.is_running.then_some(rank.main.id.tid),
                rank: rank.number,
                devices: rank.devices.clone(),
                cpus: cpus.clone(),
                nodes: input.machine.nodes_of(cpus),
                locality: plan.locality,
                main: masks.main.clone(),
                dispatch: masks.dispatch.clone(),
                release: rank
                    .helpers
                    .iter()
                    .any(|task| task.role == Some(Role::Release))
                    .then(|| masks.release.clone()),
                driver: Some(union_of(&masks.drivers)).filter(|cpus| !cpus.is_empty()),
                interrupts: masks.interrupts.clone(),
                loaders: masks.loaders.clone(),
                loader_demand_cpus: is_measured.then(|| rounded(demand_pct(&rank.loaders) / 100.0)),
                others: masks.others.clone(),
                stray_memory: plan.stray_memory.clone(),
                label: label(rank),
            }
        };
        input.ranks.iter().zip(&plan.ranks).filter(|(_, plan)| plan.is_selected).map(row).collect()
    }
}

/// `rank 3`, or `PID 4242` where its number is unknown.
pub fn label(rank: &RankInput) -> String {
    match (rank.is_running, rank.number) {
        (true, Some(number)) => format!("rank {number}"),
        (true, None) => format!("PID {}", rank.main.id.tid),
        (false, _) => format!("rank {}", rank.local_rank.unwrap_or(0)),
    }
}

#[derive(Serialize)]
pub struct TradeOffRow {
    pub id: TradeOff,
    pub text: &'static str,
    pub ranks: Vec<String>,
}

impl TradeOffRow {
    pub fn all(input: &PlanInput, plan: &Plan) -> Vec<Self> {
        let mut ranks_by_kind = BTreeMap::<TradeOff, Vec<String>>::new();
        for (rank, plan) in input.ranks.iter().zip(&plan.ranks).filter(|(_, plan)| plan.is_selected) {
            plan.masks.trade_offs.iter().for_each(|&id| ranks_by_kind.entry(id).or_default().push(label(rank)));
        }
        ranks_by_kind.into_iter().map(|(id, ranks)| Self { id, text: id.text(), ranks }).collect()
    }
}

#[derive(Serialize)]
pub struct AssignmentRow {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub role: Option<&'static str>,
    pub device: Option<DeviceId>,
    pub rank: Option<u32>,
    pub place: Place,
    pub now: CpuSet,
    pub cpus: CpuSet,
    pub is_change: bool,
}

impl AssignmentRow {
    pub fn new(input: &PlanInput, assignment: &Assignment) -> Self {
        let task = &assignment.task;
        Self {
            pid: task.process.tid,
            tid: task.id.tid,
            name: printable(&task.name),
            role: task.role.map(Role::name),
            device: assignment.device,
            rank: assignment.rank.and_then(|rank| input.ranks[rank].number),
            place: assignment.place,
            now: task.allowed.clone(),
            cpus: assignment.cpus.clone(),
            is_change: task.allowed != assignment.cpus,
        }
    }
}

#[derive(Serialize)]
pub struct SettingRow {
    pub name: String,
    pub irq: Option<u32>,
    pub device: Option<DeviceId>,
    pub now: CpuSet,
    pub cpus: CpuSet,
    /// False for what is only advice, since the user has not opted in.
    pub is_applied: bool,
    #[serde(skip)]
    pub file: String,
}

impl SettingRow {
    pub fn new(setting: &Setting, is_applied: bool) -> Self {
        let (name, irq, file) = match &setting.target {
            Target::Interrupt { number, name } => (name, Some(*number), format!("/proc/irq/{number}/smp_affinity")),
            Target::Workqueue(name) => (name, None, format!("/sys/devices/virtual/workqueue/{name}/cpumask")),
        };
        let (now, cpus) = (setting.now.clone(), setting.cpus.clone());
        Self { name: printable(name), irq, device: setting.device, now, cpus, is_applied, file }
    }
}

#[derive(Serialize)]
pub struct OutsiderRow {
    pub pid: u32,
    pub name: String,
    pub demand_pct: f64,
    pub now: CpuSet,
    pub cpus: CpuSet,
    pub is_applied: bool,
}

impl OutsiderRow {
    pub fn new(input: &PlanInput, request: &PlanRequest, outside: &OutsideProcess) -> Self {
        let other_process = &input.other_processes[outside.other_process];
        Self {
            pid: other_process.tasks[0].process.tid,
            name: printable(&other_process.tasks[0].name),
            demand_pct: rounded(demand_pct(&other_process.tasks)),
            now: other_process.allowed(),
            cpus: outside.cpus.clone(),
            is_applied: request.moves_others,
        }
    }
}

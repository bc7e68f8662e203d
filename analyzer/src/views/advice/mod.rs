//! The binding plan as a guide, as JSON and as a script.

mod commands;
mod document;
mod guide;
mod launch_guide;
mod partition;
mod rows;
mod script;

use std::collections::BTreeMap;

use schema::host::{CpuSet, DeviceId, printable};
use serde::Serialize;

pub use self::document::Chapter;
use self::rows::{AssignmentRow, OutsiderRow, SettingRow, ShareRow, TradeOffRow};
use crate::{
    analysis::Analysis,
    model::Scope,
    plan::{advice::Advice, launch::Launch, request::PlanRequest},
    rules::{Finding, Severity},
};

/// A finding of `check` that no mask can cure.
#[derive(Serialize)]
struct Limit {
    rule: &'static str,
    summary: String,
    remedy: String,
}

impl Limit {
    fn new(finding: &Finding) -> Self {
        Self { rule: finding.rule.id(), summary: finding.summary.clone(), remedy: finding.remedy.clone() }
    }
}

#[derive(Serialize)]
pub struct AdviceView<'a> {
    host: String,
    simulated: bool,
    beyond_binding: Vec<Limit>,
    /// The masks that the script would change.
    changes: usize,
    shares: Vec<ShareRow>,
    /// The shares that idle devices keep.
    idle_devices: BTreeMap<DeviceId, CpuSet>,
    reserved_cpus: CpuSet,
    isolated_cpus: CpuSet,
    /// Where work outside the job belongs.
    system_cpus: CpuSet,
    #[serde(rename = "concessions")]
    trade_offs: Vec<TradeOffRow>,
    assignments: Vec<AssignmentRow>,
    workqueues: Vec<SettingRow>,
    interrupts: Vec<SettingRow>,
    outside_processes: Vec<OutsiderRow>,
    irqbalance_pid: Option<u32>,
    launch: &'a [Launch],
    warnings: Vec<String>,
    #[serde(skip)]
    request: &'a PlanRequest,
    #[serde(skip)]
    scope: &'a Scope,
    #[serde(skip)]
    device_noun: &'static str,
}

impl<'a> AdviceView<'a> {
    pub fn new(Advice { analysis, request, input, plan, launches }: &'a Advice) -> Self {
        let Analysis { model, verdict, .. } = analysis;
        let is_used = |device: &DeviceId| input.ranks.iter().any(|rank| rank.devices.contains(device));
        let is_free = |cpus: &CpuSet| plan.ranks.iter().all(|rank| rank.used_cpus().intersection(cpus).is_empty());
        let idle_devices = plan.device_shares.iter().filter(|(device, cpus)| !is_used(device) && is_free(cpus));
        let device = model.hardware.devices.list.iter().find(|device| plan.device_shares.contains_key(&device.id));
        let limits =
            verdict.findings.iter().filter(|one| one.rule.is_beyond_binding() && one.severity > Severity::Note);
        let mut advice = Self {
            host: printable(&model.recording.header().host),
            simulated: input.machine.system.is_simulated,
            beyond_binding: limits.map(Limit::new).collect(),
            changes: 0,
            shares: ShareRow::all(input, plan),
            idle_devices: idle_devices.map(|(&device, cpus)| (device, cpus.clone())).collect(),
            reserved_cpus: request.reserved.intersection(&input.machine.online),
            isolated_cpus: input.machine.isolated.clone(),
            system_cpus: plan.system.clone(),
            trade_offs: TradeOffRow::all(input, plan),
            assignments: plan.assignments.iter().map(|one| AssignmentRow::new(input, one)).collect(),
            workqueues: plan.workqueues.iter().map(|setting| SettingRow::new(setting, true)).collect(),
            interrupts: plan.interrupts.iter().map(|line| SettingRow::new(line, request.moves_interrupts)).collect(),
            outside_processes: plan.outside_processes.iter().map(|one| OutsiderRow::new(input, request, one)).collect(),
            irqbalance_pid: script::irqbalance(model).map(|process| process.tid),
            launch: launches,
            warnings: model.warnings.clone(),
            request,
            scope: &model.scope,
            device_noun: device.map_or(t_str!("device"), |device| device.vendor.device_noun()),
        };
        let settings = advice.workqueues.iter().chain(&advice.interrupts);
        advice.changes = advice.assignments.iter().filter(|row| row.is_change).count()
            + settings.filter(|row| row.is_applied && row.now != row.cpus).count();
        advice
    }

    /// What someone who takes only the script must still hear.
    pub fn cautions(&self) -> Vec<String> {
        let limits = self
            .beyond_binding
            .iter()
            .map(|limit| t!("binding will not help with this: {summary}", summary = limit.summary));
        let fights = self.launch.iter().flat_map(|launch| launch.warnings.clone());
        let idle = self.assignments.is_empty().then(|| t!("no rank runs, so the script has nothing to bind"));
        let opt_ins =
            self.missing_opt_ins().into_iter().map(|(flag, reason)| t!("consider {flag}: {reason}", flag, reason));
        limits.chain(fights).chain(idle).chain(opt_ins).collect()
    }
}

//! The plan for an analysis and a request, with the settings for the next launch.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use schema::host::{CpuSet, DeviceId};

use super::{
    Plan,
    expectation::{Expectation, Reason},
    input::PlanInput,
    launch::{Launch, launches},
    memory::StrayMemory,
    read_input::InputReader,
    request::PlanRequest,
};
use crate::{analysis::Analysis, ids::ProcessIndex};

pub struct Advice<'a> {
    pub analysis: &'a Analysis,
    pub request: &'a PlanRequest,
    pub input: PlanInput,
    pub plan: Plan,
    pub launches: Vec<Launch>,
    pub expectation: Expectation,
    /// Then the plan leaves every mask as it is.
    pub is_declined: bool,
}

impl<'a> Advice<'a> {
    pub fn new(analysis: &'a Analysis, request: &'a PlanRequest) -> Result<Self> {
        let (model, machine) = (&analysis.model, &analysis.model.hardware.machine);
        let unknown = request.reserved.difference(&machine.online.union(&machine.offline));
        ensure!(unknown.is_empty(), "--reserve: the host has no CPU {unknown}; it has {}", machine.online);
        let reader = InputReader::new(analysis, request);
        let mut input = reader.input()?;
        if input.ranks.is_empty() {
            let devices = if model.jobs.ranks.is_empty() { &model.scope.processes.devices[..] } else { &[] };
            input = relaunched(&input, request.rank_count, devices.to_vec(), &reader.own_cpuset())?;
        }
        let mut plan = Plan::of(&input, request)?;
        let first = &input.ranks.raw[0];
        let chosen = chosen_processes(analysis, &input, request);
        if let Some(processes) = chosen.as_ref().ok().and_then(Option::as_ref).filter(|_| first.is_running) {
            plan.keep_only(&input, &processes.iter().map(|&process| model.processes.list[process].pid).collect());
            ensure!(
                plan.ranks.iter().any(|rank| rank.is_selected),
                "no rank among the chosen processes runs at the end"
            );
        }
        let mut launches = match request.rank_count.filter(|&count| count as usize != input.ranks.len()) {
            Some(count) => {
                let next = relaunched(&input, Some(count), Vec::new(), &first.main.cpuset)?;
                launches(model, &next, &Plan::of(&next, request)?, request)
            }
            None => launches(model, &input, &plan, request),
        };
        let has_stray_memory = plan
            .ranks
            .iter()
            .any(|rank| rank.is_selected && rank.stray_memory.as_ref().is_some_and(StrayMemory::is_movable));
        let changes_anything = plan.change_count(request) > 0 || request.moves_memory && has_stray_memory;
        let expectation = match chosen {
            _ if model.has_false_cpu_numbers => {
                launches.clear();
                Expectation::LeaveIt(Reason::RenumberedCpus)
            }
            _ if !first.is_running => Expectation::NoJob,
            Err(reason) => Expectation::LeaveIt(reason),
            Ok(_) => Expectation::of(analysis, &input, &plan, changes_anything),
        };
        let is_declined =
            matches!(&expectation, Expectation::LeaveIt(reason) if !(request.is_forced && reason.yields_to_force()));
        if is_declined {
            plan.withdraw();
        }
        Ok(Self { analysis, request, input, plan, launches, expectation, is_declined })
    }
}

/// `None` is all. Of several jobs that nobody chose among, only one whose steps were recorded is known to be the user's.
fn chosen_processes(
    Analysis { model, pace, .. }: &Analysis,
    input: &PlanInput,
    request: &PlanRequest,
) -> Result<Option<BTreeSet<ProcessIndex>>, Reason> {
    let jobs: BTreeSet<ProcessIndex> = input.ranks.iter().map(|rank| rank.job).collect();
    if model.selection.is_some() || model.jobs.are_chosen || jobs.len() == 1 || request.moves_others {
        return Ok(model.selection.clone());
    }
    let pids = || jobs.iter().map(|&job| model.processes.list[job].pid).collect();
    let job = pace.job.filter(|job| jobs.contains(job)).ok_or_else(|| Reason::SeveralJobs(pids()))?;
    let is_jobs = |&process: &ProcessIndex| match model.jobs.rank_of(process) {
        Some(rank) => rank.job == job,
        None => model.processes.lineage(process).any(|ancestor| ancestor == job),
    };
    Ok(Some(model.processes.list.keys().filter(is_jobs).collect()))
}

/// By default there is a rank for each device that a new process would see.
fn relaunched(input: &PlanInput, count: Option<u32>, mut devices: Vec<DeviceId>, cpuset: &CpuSet) -> Result<PlanInput> {
    for id in &devices {
        ensure!(input.devices.iter().any(|device| device.id == *id), "--device: the recording shows no device {id}");
    }
    if devices.is_empty() {
        devices = input.devices.iter().filter(|device| device.is_visible).map(|device| device.id).collect();
        devices.sort_unstable();
    }
    Ok(input.relaunched(count.unwrap_or(devices.len().max(1) as u32), &devices, cpuset))
}

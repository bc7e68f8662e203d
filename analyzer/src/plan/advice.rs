//! The plan for an analysis and a request, with the settings for the next launch.

use anyhow::{Result, ensure};
use schema::host::{CpuSet, DeviceId};

use super::{
    Plan,
    input::PlanInput,
    launch::{Launch, launches},
    read_input::InputReader,
    request::PlanRequest,
};
use crate::analysis::Analysis;

pub struct Advice<'a> {
    pub analysis: &'a Analysis,
    pub request: &'a PlanRequest,
    pub input: PlanInput,
    pub plan: Plan,
    pub launches: Vec<Launch>,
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
        if let Some(selection) = model.selection.as_ref().filter(|_| first.is_running) {
            plan.keep_only(&input, &selection.iter().map(|&process| model.processes.list[process].pid).collect());
            ensure!(
                plan.ranks.iter().any(|rank| rank.is_selected),
                "no rank among the chosen processes runs at the end"
            );
        }
        let launches = match request.rank_count.filter(|&count| count as usize != input.ranks.len()) {
            Some(count) => {
                let next = relaunched(&input, Some(count), Vec::new(), &first.main.cpuset)?;
                launches(model, &next, &Plan::of(&next, request)?, request)
            }
            None => launches(model, &input, &plan, request),
        };
        Ok(Self { analysis, request, input, plan, launches })
    }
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

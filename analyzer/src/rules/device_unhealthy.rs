//! The vendor's tool reports a fault, or fails.

use language::sentences;
use schema::host::DeviceId;

use super::{Finding, Rule, Severity, context::Context, finding::Cause};
use crate::model::{
    devices::{DeviceFault, FaultKind, device_list},
    incidents::{Incident, Incidents},
};

pub fn judge(cx: &Context) -> Vec<Finding> {
    let timeline = &cx.model.device_timeline;
    let shown: Vec<&DeviceFault> =
        timeline.faults.iter().filter(|fault| fault.device.is_none_or(|id| cx.shows_device(id))).collect();
    shown.iter().map(|fault| finding(cx, fault, &shown)).collect()
}

fn finding(cx: &Context, fault: &DeviceFault, all: &[&DeviceFault]) -> Finding {
    let alike = |id: DeviceId| all.iter().any(|other| other.device == Some(id) && other.kind == fault.kind);
    let devices = || cx.model.hardware.devices.list.iter().filter(|device| alike(device.id));
    let what = fault.text.trim_end_matches('.');
    let what = match fault.device.and_then(|id| cx.device(id)) {
        Some(device) => t!("{subject}: {detail}", subject = device.label(), detail = what),
        None => what.to_owned(),
    };
    let when = match (cx.at(fault.first_us), cx.at(fault.last_us)) {
        (from, to) if from == to => t!("at {time}", time = from),
        (from, to) => t!("from {from} to {to}", from, to),
    };
    let mut summary =
        t!("{what}, {when} ({count} of {all} readings).", what, when, count = fault.count, all = fault.run_count);
    if devices().count() > 1 {
        summary = sentences([summary, t!("Faults of this kind are on {devices}.", devices = device_list(devices()))]);
    }
    let severity = match fault.kind {
        FaultKind::Alarm | FaultKind::MemoryErrors => Severity::Critical,
        // A tool is often installed where there is no device, and one failed call among many is a busy driver.
        FaultKind::ToolFailed => {
            Severity::warning_if(!cx.model.hardware.devices.list.is_empty() && (fault.count > 1 || fault.run_count < 4))
        }
        FaultKind::Warning | FaultKind::Throttled => Severity::Warning,
    };
    let mut incidents = Incidents::default();
    incidents.add(Incident { from_us: fault.first_us, to_us: fault.last_us, lost_us: 0 });
    let from_sysfs = (fault.kind == FaultKind::ToolFailed && fault.count == fault.run_count)
        .then(|| t!("What that command would have shown is unknown, or comes from sysfs."));
    let finding = Finding::measured(Rule::DeviceUnhealthy, severity, summary)
        .with_incidents(&incidents)
        .with_evidence(from_sysfs);
    Finding { devices: fault.device.into_iter().collect(), ..finding }
        .with_cause(Cause::DeviceFault(fault.kind))
        .with_remedy(t!("{statement}.", statement = fault.remedy.trim_end_matches('.')))
}

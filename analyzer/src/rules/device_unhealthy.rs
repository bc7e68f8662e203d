//! The vendor's tool reports a fault, or fails.

use language::sentences;

use super::{Finding, Judgement, Lack, Rule, Severity, case::Case};
use crate::model::{
    devices::{DeviceFault, FaultKind, device_list},
    evidence::spells::{Span, Spells},
};

pub fn judge(case: &Case) -> Judgement {
    let timeline = &case.model.device_timeline;
    if !timeline.has_health && timeline.faults.is_empty() {
        return Err(Lack {
            reason: t_str!("no vendor tool reported a device's health"),
            remedy: t_str!("Record with npu-smi or nvidia-smi on PATH"),
        });
    }
    let shown: Vec<&DeviceFault> =
        timeline.faults.iter().filter(|fault| fault.device.is_none_or(|id| case.shows_device(id))).collect();
    Ok(shown.iter().map(|fault| finding(case, fault, &shown)).collect())
}

fn finding(case: &Case, fault: &DeviceFault, all: &[&DeviceFault]) -> Finding {
    let alike = |id: u32| all.iter().any(|other| other.device == Some(id) && other.kind == fault.kind);
    let devices = || case.model.hardware.devices.list.iter().filter(|device| alike(device.id));
    let what = fault.text.trim_end_matches('.');
    let what = match fault.device.and_then(|id| case.device(id)) {
        Some(device) => t!("{subject}: {detail}", subject = device.label(), detail = what),
        None => what.to_owned(),
    };
    let when = match (case.at(fault.first_us), case.at(fault.last_us)) {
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
        FaultKind::ToolFailed => Severity::warning_if(
            !case.model.hardware.devices.list.is_empty() && (fault.count > 1 || fault.run_count < 4),
        ),
        FaultKind::Warning | FaultKind::Throttled => Severity::Warning,
    };
    let mut spells = Spells::default();
    spells.add(Span { from_us: fault.first_us, to_us: fault.last_us, lost_us: 0 });
    let from_sysfs = (fault.kind == FaultKind::ToolFailed && fault.count == fault.run_count)
        .then(|| t!("What that command would have shown is unknown, or comes from sysfs."));
    let finding = Finding::measured(Rule::DeviceUnhealthy, severity, summary).during(&spells).noting(from_sysfs);
    Finding { devices: fault.device.into_iter().collect(), ..finding }
        .cause(format!("{:?}", fault.kind))
        .remedy(t!("{statement}.", statement = fault.remedy.trim_end_matches('.')))
}

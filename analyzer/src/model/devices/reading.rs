//! What one run of a vendor tool says of the known devices: their load, their processes and their faults.

use language::enumerated;
use parsers::vendor::{Gpu, NpuDevice, Table};
use schema::{
    bundle::ToolRun,
    host::{DeviceId, printable},
};

use super::{Device, DeviceProcess, Devices, ascend, nvidia, tool_output};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// npu-smi's health is `Warning`.
    Warning,
    /// Its health is `Alarm` or `Critical`, or the device is lost.
    Alarm,
    MemoryErrors,
    /// By hardware, heat or the power brake. Idling and the software power cap are no faults.
    Throttled,
    /// It reported a failure, hung or crashed. An unsupported query is no fault.
    ToolFailed,
}

/// A fault as one run shows it.
pub(super) struct Symptom {
    pub device: Option<DeviceId>,
    pub kind: FaultKind,
    pub text: String,
    pub remedy: String,
}

#[derive(Default)]
pub struct ToolReading {
    pub start_us: u64,
    pub end_us: u64,
    /// The rows of its process table, each with the id of its device.
    pub processes: Vec<(DeviceId, DeviceProcess)>,
    pub(super) argv: Vec<String>,
    pub(super) utilisation_pct: Vec<(DeviceId, f32)>,
    pub(super) symptoms: Vec<Symptom>,
    pub(super) shows_health: bool,
    /// The ids in its table of devices, if it has one of which every line was understood.
    pub(super) listed: Option<Vec<DeviceId>>,
}

/// The bits of NVML's clock event reasons that mean a fault.
fn slowdowns() -> [(u64, &'static str); 4] {
    [
        (0x40, t_str!("hardware thermal slowdown")),
        (0x80, t_str!("power brake")),
        (0x20, t_str!("software thermal slowdown")),
        (0x08, t_str!("hardware slowdown")),
    ]
}

pub(super) fn lost_remedy() -> &'static str {
    t_str!("Look for the driver's messages in dmesg; the device usually needs a reset, or the host a reboot")
}

impl Devices {
    pub fn read_run(&self, run: &ToolRun) -> ToolReading {
        let output = tool_output::read(run);
        let mut reading = ToolReading {
            start_us: run.at_us,
            end_us: run.at_us.saturating_add(run.duration_us),
            argv: run.argv.clone(),
            ..ToolReading::default()
        };
        if let Some((cause, remedy)) = output.failure {
            reading.shows_health = true;
            let text = t!("{command} failed: {cause}", command = tool_output::command_name(run), cause);
            reading.add(None, FaultKind::ToolFailed, text, remedy);
        }
        let mut listed = Vec::new();
        match output.table {
            Some(Table::NpuInfo(info)) => {
                for row in &info.devices {
                    let Some(device) = ascend::device_of(&self.list, row) else { continue };
                    listed.push(device.id);
                    reading.add_npu(device, row);
                }
                reading.processes = ascend::processes(&self.list, info.processes);
            }
            Some(Table::GpuQuery(query)) => {
                for row in &query.devices {
                    let Some(device) = nvidia::device_of(&self.list, row) else { continue };
                    listed.push(device.id);
                    reading.add_gpu(device.id, row);
                }
            }
            Some(Table::GpuProcesses(query)) => reading.processes = nvidia::processes(&self.list, query),
            _ => {}
        }
        reading.listed = (!listed.is_empty() && output.problems.is_empty()).then_some(listed);
        reading
    }
}

impl ToolReading {
    fn add(&mut self, device: Option<DeviceId>, kind: FaultKind, text: String, remedy: impl Into<String>) {
        self.symptoms.push(Symptom { device, kind, text, remedy: remedy.into() });
    }

    fn add_npu(&mut self, device: &Device, row: &NpuDevice) {
        self.utilisation_pct.extend(row.util_pct.map(|pct| (device.id, pct as f32)));
        let Some(health) = &row.health else { return };
        self.shows_health = true;
        let kind = match health.to_ascii_lowercase().as_str() {
            "warning" => FaultKind::Warning,
            // npu-smi says UNKNOWN of a chip that is absent or has not started.
            "alarm" | "critical" | "unknown" => FaultKind::Alarm,
            _ => return,
        };
        let remedy =
            t!("Run npu-smi info -t health -i {card} -c {chip} for the error codes", card = row.card, chip = row.chip);
        self.add(Some(device.id), kind, t!("health is {health}", health = printable(health)), remedy);
    }

    fn add_gpu(&mut self, id: DeviceId, row: &Gpu) {
        self.utilisation_pct.extend(row.util_pct.map(|pct| (id, pct as f32)));
        self.shows_health |=
            row.fault.is_some() || row.throttle_reasons.is_some() || row.uncorrected_ecc_errors.is_some();
        if let Some(fault) = &row.fault {
            self.add(
                Some(id),
                FaultKind::Alarm,
                t!("nvidia-smi shows {fault}", fault = printable(fault)),
                lost_remedy(),
            );
        }
        if let Some(count) = row.uncorrected_ecc_errors.filter(|&count| count > 0) {
            let remedy = t_str!(
                "Move the job off it and reset it; nvidia-smi -q -d ECC,ROW_REMAPPER tells whether it needs \
                 replacing"
            );
            self.add(
                Some(id),
                FaultKind::MemoryErrors,
                tn!(count, "{count} uncorrected ECC error", "{count} uncorrected ECC errors"),
                remedy,
            );
        }
        let active = slowdowns().into_iter().filter(|(bit, _)| row.throttle_reasons.unwrap_or(0) & bit != 0);
        let reasons: Vec<&str> = active.map(|(_, name)| name).collect();
        if !reasons.is_empty() {
            let remedy =
                t_str!("Check its cooling and power supply; nvidia-smi -q -d PERFORMANCE,TEMPERATURE shows the limits");
            self.add(
                Some(id),
                FaultKind::Throttled,
                t!("clocks are cut by {reasons}", reasons = enumerated(reasons)),
                remedy,
            );
        }
    }
}

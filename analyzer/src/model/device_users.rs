//! Which process drives which device. A PID in a vendor tool's table is matched only where it cannot be another's.

use std::collections::{BTreeMap, BTreeSet};

use schema::host::DeviceId;

use super::{
    devices::{Device, DeviceProcess, Devices, ToolReading, Vendor},
    pid_namespace::PidNamespace,
    processes::{Process, Processes},
};
use crate::{ids::ProcessIndex, replay::window::Window};

/// Device ids by the process's position.
pub type DevicesByProcess = BTreeMap<ProcessIndex, BTreeSet<DeviceId>>;

pub struct DeviceUsers<'a> {
    devices: &'a Devices,
    processes: &'a Processes,
    pid_namespace: PidNamespace,
    window: Window,
    interval_us: u64,
    found: DevicesByProcess,
    /// Each PID that a tool printed, and whether it was ever matched.
    printed: BTreeMap<u32, bool>,
}

impl<'a> DeviceUsers<'a> {
    pub fn new(
        devices: &'a Devices,
        processes: &'a Processes,
        pid_namespace: PidNamespace,
        window: Window,
        interval_us: u64,
    ) -> Self {
        let (found, printed) = Default::default();
        Self { devices, processes, pid_namespace, window, interval_us, found, printed }
    }

    /// Gives the devices of each process, and a warning if some PIDs stay unmatched.
    pub fn finish(mut self) -> (DevicesByProcess, Option<String>) {
        self.add_sole_holders();
        let unmatched: Vec<String> =
            self.printed.iter().filter(|(_, is_matched)| !**is_matched).map(|(pid, _)| pid.to_string()).collect();
        let cause = match self.pid_namespace {
            PidNamespace::Container => {
                t_str!("The tool prints the host's PIDs, which a container cannot see; record on the host")
            }
            _ => t_str!("They have exited, are hidden from the recorder's user, or are PIDs of another namespace"),
        };
        let warning = (!unmatched.is_empty()).then(|| {
            let listed =
                unmatched[..unmatched.len().min(8)].join(", ") + if unmatched.len() > 8 { ", ..." } else { "" };
            t!(
                "No recorded process is known to be behind {pids} in the vendor tool's table ({listed}). {cause}.",
                pids = tn!(unmatched.len(), "{count} PID", "{count} PIDs"),
                listed,
                cause
            )
        });
        (self.found, warning)
    }

    pub fn add(&mut self, run: &ToolReading) {
        for &(id, ref row) in &run.processes {
            let Some(device) = self.devices.with_id(id) else { continue };
            let matched = self.process_behind(row, device, run);
            *self.printed.entry(row.pid).or_default() |= matched.is_some();
            if let Some(process) = matched {
                self.found.entry(process).or_default().insert(id);
            }
        }
    }

    fn process_behind(&self, row: &DeviceProcess, device: &Device, run: &ToolReading) -> Option<ProcessIndex> {
        let holds_this_device = |process: &Process| {
            process.device_files().unwrap_or_default().iter().any(|file| device.device_files.contains(file))
        };
        let holds_any_device = |process: &Process| process.device_files().is_some_and(|files| !files.is_empty());
        let living = |pid: u32, is_confirmed: &dyn Fn(&Process) -> bool| {
            self.living(pid, run).filter(|&found| is_confirmed(&self.processes.list[found]))
        };
        match (self.pid_namespace, row.pid_in_container) {
            (PidNamespace::Host, _) => self.living(row.pid, run),
            // npu-smi prints the host's PIDs wherever it runs; nvidia-smi may print those of its own namespace.
            (PidNamespace::HostThroughRoot, _) if device.vendor == Vendor::Ascend => self.living(row.pid, run),
            (PidNamespace::HostThroughRoot, _) => living(row.pid, &holds_any_device),
            // The name is no evidence here: the tool takes it from this very /proc, for whoever has that number.
            (PidNamespace::Container, Some(inner_pid)) => living(inner_pid, &holds_any_device),
            (PidNamespace::Container, None) => living(row.pid, &holds_this_device),
        }
    }

    /// The one user process that had `pid` while the tool ran.
    fn living(&self, pid: u32, run: &ToolReading) -> Option<ProcessIndex> {
        let inside = |at_us: u64| at_us.max(self.window.from_us).min(self.window.to_us);
        let (start_us, end_us) = (inside(run.start_us), inside(run.end_us));
        let mut candidates = self.processes.with_pid(pid).filter(|&position| {
            let process = &self.processes.list[position];
            !process.is_kernel
                && process.first_us.saturating_sub(self.interval_us) <= end_us
                && start_us <= process.last_us.saturating_add(self.interval_us)
        });
        candidates.next().filter(|_| candidates.next().is_none())
    }

    /// Where no table names a process, one that holds exactly one device open drives it, unless it only inherited the file.
    fn add_sole_holders(&mut self) {
        let held = |position: ProcessIndex| -> BTreeSet<DeviceId> {
            let files = self.processes.list[position].device_files().unwrap_or_default();
            self.devices
                .list
                .iter()
                .filter(|device| files.iter().any(|file| device.device_files.contains(file)))
                .map(|device| device.id)
                .collect()
        };
        let listed: BTreeSet<DeviceId> = self.found.values().flatten().copied().collect();
        for position in self.processes.list.keys() {
            let devices = held(position);
            let is_inherited =
                || self.processes.lineage(position).skip(1).any(|ancestor| held(ancestor).is_superset(&devices));
            if devices.len() == 1
                && computes(&self.processes.list[position])
                && devices.is_disjoint(&listed)
                && !is_inherited()
            {
                self.found.entry(position).or_insert(devices);
            }
        }
    }
}

/// A display server or nvidia-persistenced holds a GPU open too, but none of the files through which work is sent.
fn computes(process: &Process) -> bool {
    let compute_files = ["/dev/davinci", "/dev/vdavinci", "/dev/nvidia-uvm", "/dev/kfd", "/dev/accel/"];
    process
        .device_files()
        .unwrap_or_default()
        .iter()
        .any(|file| compute_files.iter().any(|prefix| file.starts_with(prefix)))
}

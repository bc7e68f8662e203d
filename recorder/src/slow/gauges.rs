//! Values that sysfs shows for the moment: CPU frequencies and throttling by heat, and amdgpu's utilisation and memory.

use std::time::Duration;

use schema::bundle::{CounterStream, Counters, keys::gauges as key};

use super::{Cadence, Source};
use crate::{counter_text::add_file, host_files::HostFiles, messages::Outbox};

const CPUS: &str = "sys/devices/system/cpu";
const PCI_DEVICES: &str = "sys/bus/pci/devices";

/// Asking for a frequency interrupts that CPU on some kernels, so it is done seldom.
const FREQUENCY_PERIOD: Duration = Duration::from_secs(10);

/// A counter row's name, and the file behind it.
type Gauge = (String, String);

pub struct Gauges {
    files: HostFiles,
    interval: Duration,
    /// Found in the first pass.
    devices: Option<Vec<Gauge>>,
    frequencies: Counters,
    frequencies_due_us: u64,
}

impl Gauges {
    pub fn new(files: HostFiles, interval: Duration) -> Self {
        Self { files, interval, devices: None, frequencies: Counters::new(), frequencies_due_us: 0 }
    }

    fn find_devices(&self) -> Vec<Gauge> {
        let of_device = |bus_id: String| {
            key::PCI_FILES
                .map(|name| (format!("{}{bus_id}/{name}", key::PCI), format!("{PCI_DEVICES}/{bus_id}/{name}")))
        };
        let candidates = self.files.list(PCI_DEVICES).unwrap_or_default().into_iter().flat_map(of_device);
        candidates.filter(|(_, path)| self.files.path(path).exists()).collect()
    }
}

impl Source for Gauges {
    fn cadence(&self) -> Cadence {
        let has_devices = self.devices.as_ref().is_some_and(|devices| !devices.is_empty());
        Cadence { name: "gauges", period: if has_devices { self.interval } else { FREQUENCY_PERIOD }, duty: 0.02 }
    }

    fn pass(&mut self, outbox: &Outbox) {
        let at_us = outbox.now_us();
        if at_us >= self.frequencies_due_us {
            self.frequencies_due_us = at_us + FREQUENCY_PERIOD.as_micros() as u64;
            self.frequencies.clear();
            for cpu in self.files.numbered(CPUS, "cpu") {
                let text = self.files.text(&format!("{CPUS}/cpu{cpu}/cpufreq/scaling_cur_freq"));
                add_file(&mut self.frequencies, &format!("{}{cpu}", key::FREQUENCY_KHZ), &text);
                let count = |part| {
                    self.files
                        .text(&format!("{CPUS}/cpu{cpu}/thermal_throttle/{part}_throttle_count"))
                        .trim()
                        .parse()
                        .ok()
                };
                if let Some(count) = ["core", "package"].into_iter().filter_map(count).reduce(u64::saturating_add) {
                    self.frequencies.insert(format!("{}{cpu}", key::HEAT_EVENTS), vec![count]);
                }
            }
        }
        let devices = self.devices.take().unwrap_or_else(|| self.find_devices());
        let mut counters = self.frequencies.clone();
        for (key, path) in self.devices.insert(devices) {
            add_file(&mut counters, key, &self.files.text(path));
        }
        outbox.send_counters(CounterStream::Gauges, at_us, counters);
    }
}

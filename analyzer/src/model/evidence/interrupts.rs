//! Device interrupts by CPU. Many kernels do not account their time, so only their rates are known.

use std::collections::BTreeMap;

use schema::{
    bundle::{CounterSample, CounterStream, Error, Reader, keys::interrupts::IRQ},
    host::{CpuId, DeviceId, printable},
};

use crate::{
    model::{
        Model,
        incidents::{Incident, Incidents},
    },
    replay::{
        counters::{for_each_pair, row_pairs, rows},
        window::Window,
    },
    thresholds::{INTERRUPTS_PER_S, NOTE_INTERRUPTS_PER_S},
};

/// The interrupts are read on their own clock, so the first and the last reading lie a little outside the ticks.
const SLACK_US: u64 = 500_000;

#[derive(Default)]
pub struct Interrupts {
    /// Those that fired, without timers and the CPUs' own signals.
    pub lines: Vec<InterruptLine>,
    /// For each CPU, when it took many. The loss is the count.
    pub heavy: BTreeMap<CpuId, Incidents>,
    /// Likewise, from a lower rate.
    pub frequent: BTreeMap<CpuId, Incidents>,
    /// Zero if there were no two readings.
    pub measured_us: u64,
}

pub struct InterruptLine {
    pub number: Option<u32>,
    pub name: String,
    /// The accelerator that raises it.
    pub device: Option<DeviceId>,
    /// A second, over the whole window.
    pub rate_by_cpu: BTreeMap<CpuId, f64>,
}

impl Interrupts {
    pub fn gather(reader: &Reader, model: &Model) -> Result<Self, Error> {
        let mut all = Self::default();
        let mut counts = BTreeMap::new();
        for_each_pair(reader, CounterStream::Interrupts, window_of(model), |before, after| {
            all.add(before, after, &mut counts);
            Ok::<_, Error>(())
        })?;
        let mut owners = BTreeMap::new();
        for device in &model.hardware.devices.list {
            let Some(pci) = device.bus_id.and_then(|bus_id| model.hardware.machine.pci_device(bus_id)) else {
                continue;
            };
            for number in model.hardware.facts.names_in(&format!("{}/msi_irqs", pci.folder)) {
                // The chips of one function cannot be told apart.
                owners.entry(number).and_modify(|owner| *owner = None).or_insert(Some(device.id));
            }
        }
        let line = |(row, counts): (String, BTreeMap<CpuId, f64>)| {
            let (number, description) = row.split_once(' ').unwrap_or((&row, ""));
            InterruptLine {
                number: number.parse().ok(),
                name: printable(description.rsplit(' ').next().unwrap_or_default()),
                device: owners.get(number).copied().flatten(),
                rate_by_cpu: counts
                    .into_iter()
                    .map(|(cpu, count)| (cpu, count * 1e6 / all.measured_us as f64))
                    .collect(),
            }
        };
        all.lines = counts.into_iter().map(line).collect();
        Ok(all)
    }

    fn add(
        &mut self,
        before: &CounterSample,
        after: &CounterSample,
        counts: &mut BTreeMap<String, BTreeMap<CpuId, f64>>,
    ) {
        let length_us = after.at_us - before.at_us;
        self.measured_us += length_us;
        let mut count_by_cpu = BTreeMap::<CpuId, u64>::new();
        for (row, cpu, count) in device_counts(before, after) {
            *counts.entry(row.to_owned()).or_default().entry(cpu).or_default() += count as f64;
            count_by_cpu.entry(cpu).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
        }
        for (cpu, count) in count_by_cpu {
            for (by_cpu, least_per_s) in
                [(&mut self.heavy, INTERRUPTS_PER_S), (&mut self.frequent, NOTE_INTERRUPTS_PER_S)]
            {
                if count as f64 * 1e6 >= least_per_s * length_us as f64 {
                    by_cpu.entry(cpu).or_default().add(Incident {
                        from_us: before.at_us,
                        to_us: after.at_us,
                        lost_us: count,
                    });
                }
            }
        }
    }
}

/// The model's window, long enough to hold the reading that follows its last tick.
pub fn window_of(model: &Model) -> Window {
    Window {
        from_us: model.window.from_us.saturating_sub(SLACK_US),
        to_us: model.window.to_us.saturating_add(SLACK_US),
    }
}

/// Each device's line that fired between two readings, with a CPU and how often it fired there.
pub fn device_counts<'a>(
    before: &'a CounterSample,
    after: &'a CounterSample,
) -> impl Iterator<Item = (&'a str, CpuId, u64)> {
    let moved = row_pairs(before, after, IRQ).filter(|(row, was, now)| was != now && is_of_device(row));
    moved.flat_map(move |(row, was, now)| {
        let was: BTreeMap<u64, u64> = was.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect();
        now.chunks_exact(2).filter_map(move |pair| {
            let (cpu, now) = (pair[0], pair[1]);
            // An offline CPU has no column, and comes back with its old counts. An online one has at least its timer's.
            let was_online = || rows(&before.counters, IRQ).any(|(_, row)| row.iter().step_by(2).any(|&id| id == cpu));
            let was = was.get(&cpu).copied().or_else(|| was_online().then_some(0))?;
            // Counts are 32 bits wide. One that fell by less than half of that is of a new line with the same number.
            let wrapped = || (was - now > 1 << 31).then(|| u64::from(now.wrapping_sub(was) as u32));
            let count = now.checked_sub(was).or_else(wrapped)?;
            (count > 0).then_some((row, CpuId(cpu as u32), count))
        })
    })
}

/// On Arm the timer has a number like any device's.
fn is_of_device(row: &str) -> bool {
    row.starts_with(|c: char| c.is_ascii_digit()) && !["timer", "IPI", "arm-pmu"].iter().any(|word| row.contains(word))
}

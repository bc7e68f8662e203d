//! The devices' load and faults through a window.

use std::collections::{BTreeMap, BTreeSet};

use schema::{
    bundle::{CounterStream, Error, Reader},
    host::DeviceId,
};

use super::{
    Devices, Vendor, amd,
    reading::{FaultKind, Symptom, ToolReading, lost_remedy},
};
use crate::replay::{tool_runs::Place, window::Window};

/// A reading is used for this many periods around it, so that one or two failed runs leave no hole.
const REACH_PERIODS: u64 = 3;
/// The recorder runs a tool every 2 s at most, and a slow one for a fifth of the time. Longer gaps are outages.
const PERIOD_RANGE_US: (u64, u64) = (2_000_000, 20_000_000);

/// One kind of fault of one device, as one query showed it.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceFault {
    /// `None` for the tool itself.
    pub device: Option<DeviceId>,
    pub kind: FaultKind,
    /// Printable, and as last seen.
    pub text: String,
    pub remedy: String,
    pub first_us: u64,
    pub last_us: u64,
    /// The runs that showed it, out of the query's `run_count`.
    pub count: usize,
    pub run_count: usize,
}

#[derive(Debug, Default)]
pub struct DeviceTimeline {
    /// For a query with no run in the window, its nearest run stands in.
    pub faults: Vec<DeviceFault>,
    /// Whether some run showed a device's health, or failed.
    pub has_health: bool,
    loads: BTreeMap<DeviceId, Load>,
}

#[derive(Debug, Default)]
struct Load {
    readings: Vec<(u64, f32)>,
    reach_us: u64,
}

impl DeviceTimeline {
    /// Times and percentages, in time order: the readings in the window and the nearest on each side.
    pub fn utilisation(&self, device: DeviceId) -> &[(u64, f32)] {
        self.loads.get(&device).map_or(&[], |load| &load.readings)
    }

    /// The mean of these devices' readings in these times. For a time too short to hold one, the nearest stands in.
    pub fn mean_pct(&self, devices: &[DeviceId], times: &[Window]) -> Option<f64> {
        let mut readings: Vec<f32> = Vec::new();
        for (&device, time) in devices.iter().flat_map(|device| times.iter().map(move |time| (device, time))) {
            let (inside, count) = (self.utilisation(device).iter(), readings.len());
            readings
                .extend(inside.filter(|(at_us, _)| (time.from_us..=time.to_us).contains(at_us)).map(|&(_, pct)| pct));
            if readings.len() == count {
                readings.extend(self.utilisation_near(device, time.from_us.midpoint(time.to_us)));
            }
        }
        (!readings.is_empty()).then(|| readings.iter().copied().map(f64::from).sum::<f64>() / readings.len() as f64)
    }

    /// The nearest reading, if it is within a few of the device's reading periods.
    pub fn utilisation_near(&self, device: DeviceId, at_us: u64) -> Option<f32> {
        let Load { readings, reach_us } = self.loads.get(&device)?;
        let next = readings.partition_point(|reading| reading.0 < at_us);
        let neighbours = readings[next.saturating_sub(1)..].iter().take(2);
        let &(read_us, pct) = neighbours.min_by_key(|reading| reading.0.abs_diff(at_us))?;
        (read_us.abs_diff(at_us) <= *reach_us).then_some(pct)
    }
}

#[derive(Default)]
struct Query {
    run_count: usize,
    ever_listed: BTreeSet<DeviceId>,
    faults: BTreeMap<(Option<DeviceId>, FaultKind), DeviceFault>,
}

pub struct DeviceTimelineBuilder {
    window: Window,
    timeline: DeviceTimeline,
    queries: BTreeMap<Vec<String>, Query>,
}

impl DeviceTimelineBuilder {
    pub fn new(window: Window) -> Self {
        Self { window, timeline: DeviceTimeline::default(), queries: BTreeMap::new() }
    }

    /// The runs inside the window come first.
    pub fn add_run(&mut self, reading: ToolReading, place: Place) {
        let read_us = reading.start_us.midpoint(reading.end_us);
        for &(device, pct) in &reading.utilisation_pct {
            self.add_load(device, read_us, pct);
        }
        let query = self.queries.entry(reading.argv).or_default();
        if place == Place::Next || place == Place::Nearest && query.run_count > 0 {
            return;
        }
        query.run_count += 1;
        self.timeline.has_health |= reading.shows_health;
        let mut symptoms = reading.symptoms;
        if let Some(listed) = reading.listed {
            symptoms.extend(query.ever_listed.iter().filter(|id| !listed.contains(id)).map(|&id| Symptom {
                device: Some(id),
                kind: FaultKind::Alarm,
                text: t!("the vendor tool no longer lists it"),
                remedy: lost_remedy().to_owned(),
            }));
            query.ever_listed.extend(listed);
        }
        let at_us = reading.start_us.max(self.window.from_us).min(self.window.to_us);
        for Symptom { device, kind, text, remedy } in symptoms {
            let (first_us, count) =
                query.faults.get(&(device, kind)).map_or((at_us, 1), |known| (known.first_us, known.count + 1));
            let fault = DeviceFault { device, kind, text, remedy, first_us, last_us: at_us, count, run_count: 0 };
            query.faults.insert((device, kind), fault);
        }
    }

    /// amdgpu shows its load in sysfs, so no tool is run for it.
    pub fn add_gauges(&mut self, reader: &Reader, devices: &Devices) -> Result<(), Error> {
        let gpus: Vec<_> = devices.list.iter().filter(|device| device.vendor == Vendor::Amd).collect();
        if gpus.is_empty() {
            return Ok(());
        }
        for decoded in reader.counter_samples(CounterStream::Gauges, self.window.from_us) {
            let sample = decoded?.sample;
            for gpu in &gpus {
                if let Some(pct) = amd::utilisation_pct(gpu, &sample.counters) {
                    if sample.at_us < self.window.from_us {
                        self.timeline.loads.remove(&gpu.id);
                    }
                    self.add_load(gpu.id, sample.at_us, pct as f32);
                }
            }
            if sample.at_us > self.window.to_us {
                break;
            }
        }
        Ok(())
    }

    fn add_load(&mut self, device: DeviceId, at_us: u64, pct: f32) {
        self.timeline.loads.entry(device).or_default().readings.push((at_us, pct));
    }

    pub fn finish(mut self, interval_us: u64) -> DeviceTimeline {
        for load in self.timeline.loads.values_mut() {
            load.readings.sort_by_key(|reading| reading.0);
            let mut gaps_us: Vec<u64> = load.readings.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
            gaps_us.sort_unstable();
            let usual_gap_us = gaps_us.get(gaps_us.len() / 2).copied().unwrap_or(0);
            let period_us = usual_gap_us.clamp(PERIOD_RANGE_US.0, PERIOD_RANGE_US.1).max(interval_us);
            load.reach_us = period_us.saturating_mul(REACH_PERIODS);
        }
        for Query { run_count, faults, .. } in self.queries.into_values() {
            self.timeline.faults.extend(faults.into_values().map(|fault| DeviceFault { run_count, ..fault }));
        }
        self.timeline
    }
}

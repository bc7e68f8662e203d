//! Progress from rates that come by the clock: a server's throughput, and the devices' utilisation.

use schema::host::DeviceId;

use super::{
    quantile::weighted_quantile,
    steps::{StepSeries, TimedSteps},
    stretches::Progress,
};
use crate::model::Model;

/// A server that is idle prints nothing, so a line after a longer silence does not speak for all of it.
const MAX_PERIODS_OF_A_LINE: f64 = 1.5;

/// One device's utilisation in the window.
#[derive(Clone, Copy)]
pub struct DeviceLoad {
    pub device: DeviceId,
    pub mean_pct: f64,
    pub lowest_pct: f64,
    pub highest_pct: f64,
    pub reading_count: usize,
}

/// The sum of the engines' rates, in the periods in which they had work.
pub fn throughput(engines: &[StepSeries]) -> Vec<Progress> {
    let Some(busiest) = engines.iter().max_by_key(|engine| engine.items.len()) else { return Vec::new() };
    let period_us = weighted_quantile(busiest.items.iter().map(|item| (item.step_us, 1.0)).collect(), 0.5);
    let is_one_period = |item: &&TimedSteps| period_us.is_some_and(|us| item.step_us <= MAX_PERIODS_OF_A_LINE * us);
    let progress = |period: &TimedSteps| {
        let middle_us = period.from_us.midpoint(period.to_us);
        let rate_then = |engine: &StepSeries| {
            let item = engine.items.get(engine.items.partition_point(|item| item.to_us < middle_us));
            item.filter(|item| item.from_us <= middle_us).filter(is_one_period)?.value
        };
        Progress::at_rate(period.from_us, period.to_us, engines.iter().filter_map(rate_then).sum())
    };
    busiest.items.iter().filter(is_one_period).map(progress).filter(|progress| progress.amount > 0.0).collect()
}

/// The selected ranks' devices. Where no rank's device is known, those that work and are no other job's.
pub fn device_loads(model: &Model) -> Vec<DeviceLoad> {
    let load = |device: DeviceId| {
        let readings: Vec<f64> = readings(model, device).map(|(_, pct)| pct.into()).collect();
        Some(DeviceLoad {
            device,
            lowest_pct: readings.iter().copied().reduce(f64::min)?,
            highest_pct: readings.iter().copied().reduce(f64::max)?,
            mean_pct: readings.iter().sum::<f64>() / readings.len() as f64,
            reading_count: readings.len(),
        })
    };
    let loads = model.hardware.devices.list.iter().filter_map(|device| load(device.id));
    if model.jobs.ranks.iter().any(|rank| !rank.devices.is_empty()) {
        loads.filter(|load| model.selected_ranks().any(|rank| rank.devices.contains(&load.device))).collect()
    } else {
        loads.filter(|load| load.highest_pct > 0.0 && !model.jobs.others_devices.contains(&load.device)).collect()
    }
}

/// Those inside the window, or else the one that stands for all of a short window.
fn readings(model: &Model, device: DeviceId) -> impl Iterator<Item = (u64, f32)> {
    let (timeline, window) = (&model.device_timeline, model.window);
    let is_inside = move |&(at_us, _): &(u64, f32)| (window.from_us..=window.to_us).contains(&at_us);
    let mut inside = timeline.utilisation(device).iter().copied().filter(is_inside).peekable();
    let nearest = timeline.utilisation_near(device, window.to_us).filter(|_| inside.peek().is_none());
    inside.chain(nearest.map(|pct| (window.to_us, pct)))
}

/// The devices' mean utilisation between their readings, in percent.
pub fn utilisation(model: &Model, loads: &[DeviceLoad]) -> Vec<Progress> {
    let Some(most_read) = loads.iter().max_by_key(|load| load.reading_count) else { return Vec::new() };
    let times_us: Vec<u64> = readings(model, most_read.device).map(|(at_us, _)| at_us).collect();
    let progress = |pair: &[u64]| {
        let near = |device, at_us| model.device_timeline.utilisation_near(device, at_us).map(f64::from);
        // Across an outage of the tool nothing is known.
        near(most_read.device, pair[0].midpoint(pair[1]))?;
        let known: Vec<f64> = loads.iter().filter_map(|load| near(load.device, pair[1])).collect();
        Some(Progress::at_rate(pair[0], pair[1], known.iter().sum::<f64>() / known.len().max(1) as f64))
    };
    times_us.windows(2).filter_map(progress).collect()
}

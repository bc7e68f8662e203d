//! When a rank is at its work, as against starting up or shutting down.

use crate::{
    model::{Model, jobs::Rank, pace::Pace},
    replay::window::Window,
    thresholds::WORKING_DEVICE_PCT,
};

/// From its first step to its last, or else its device's first work to its last, where it starts or ends in the window.
pub fn of(model: &Model, pace: &Pace, rank: &Rank) -> Window {
    let main = &model.activity.threads[model.processes.list[rank.process].threads[0]];
    let steps = pace.steps.as_ref().filter(|_| pace.is_of(rank.job));
    let by_steps = steps.and_then(|steps| Some((steps.items.first()?.to_us, steps.items.last()?.to_us)));
    let readings = rank.devices.iter().flat_map(|&device| model.device_timeline.utilisation(device));
    let times_us = readings.filter(|&&(_, pct)| pct >= WORKING_DEVICE_PCT).map(|&(at_us, _)| at_us);
    let by_device = times_us.clone().min().zip(times_us.max());
    let (first_us, last_us) = by_steps.or(by_device).unwrap_or((main.first_us, main.last_us));
    Window {
        from_us: if main.is_born { first_us } else { model.window.from_us },
        to_us: if main.exited_us.is_some() { last_us } else { model.window.to_us },
    }
}

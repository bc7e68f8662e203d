//! How fast the job went, from the best source there is: its marks, its log, or its devices' utilisation.

mod logged_steps;
mod marked_steps;
mod rates;
mod steps;
mod stretches;
mod summary;
mod writers;

use schema::bundle::Error;
use serde::Serialize;

use self::stretches::Sensitivity;
pub use self::{
    marked_steps::step_name_order,
    rates::DeviceLoad,
    steps::{StepSeries, TimedSteps},
    stretches::{Progress, SlowStretch},
    summary::{PaceSummary, StepTimes},
    writers::Writers,
};
use super::{
    Model,
    marks::{Marks, Series},
};
use crate::ids::ProcessIndex;

const OF_STEPS: Sensitivity = Sensitivity { block_us: 1_000_000, slow_share: 0.8 };
/// A vendor tool gives the load of a moment, which swings within a step.
const OF_READINGS: Sensitivity = Sensitivity { block_us: 6_000_000, slow_share: 0.6 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    Marks,
    Log,
    Device,
}

#[derive(Default)]
pub struct Pace {
    pub source: Option<Source>,
    /// That of the marks, or of the log's pattern.
    pub name: Option<String>,
    /// Whether the recorder followed a log, even if it showed no step.
    pub has_log: bool,
    /// Whether the log gives only a server's throughput, which rises and falls with its requests.
    pub is_throughput: bool,
    pub value_unit: Option<String>,
    /// One for each rank or other writer.
    pub series: Vec<StepSeries>,
    /// The topmost process of the job that the rest is about.
    pub job: Option<ProcessIndex>,
    /// Those of its slowest rank, for which the others wait.
    pub steps: Option<StepSeries>,
    /// In steps, in the unit of the throughput, or in percent of the devices times seconds.
    pub progress: Vec<Progress>,
    pub slow_stretches: Vec<SlowStretch>,
    pub devices: Vec<DeviceLoad>,
}

impl Pace {
    pub fn load(model: &Model, marks: &Marks) -> Result<Self, Error> {
        let writers = Writers::new(model);
        let log = logged_steps::load(model, &writers)?;
        let has_log = log.is_some();
        let devices = rates::device_loads(model);
        let of_marks = |series: Option<&Series>| Self::of_marks(model, series?, &writers);
        let pace = of_marks(marked_steps::named(marks))
            .or_else(|| Self::of_log(model, log?))
            .or_else(|| of_marks(marked_steps::unnamed(marks, model.window)))
            .or_else(|| Self::of_devices(model, &devices));
        Ok(Self { has_log, devices, ..pace.unwrap_or_default() })
    }

    fn of_marks(model: &Model, marks: &Series, writers: &Writers) -> Option<Self> {
        let pace = Self::of_steps(model, marked_steps::by_writer(marks, writers))?;
        Some(Self { source: Some(Source::Marks), name: Some(marks.name.clone()), ..pace })
    }

    fn of_log(model: &Model, logged_steps::Log { source, series }: logged_steps::Log) -> Option<Self> {
        let pace = if source.is_periodic {
            let progress = Some(rates::throughput(&series)).filter(|progress| !progress.is_empty())?;
            Self { is_throughput: true, series, ..Self::of_readings(model, progress) }
        } else {
            Self::of_steps(model, series)?
        };
        Some(Self { source: Some(Source::Log), name: source.pattern_name, value_unit: source.value_unit, ..pace })
    }

    fn of_devices(model: &Model, devices: &[DeviceLoad]) -> Option<Self> {
        let pace = Self::of_readings(model, rates::utilisation(model, devices));
        (model.jobs.has_job && !devices.is_empty()).then_some(Self { source: Some(Source::Device), ..pace })
    }

    fn of_readings(model: &Model, progress: Vec<Progress>) -> Self {
        let slow_stretches = stretches::find(&progress, OF_READINGS, None);
        Self { job: only_job(model), progress, slow_stretches, ..Self::default() }
    }

    fn of_steps(model: &Model, mut series: Vec<StepSeries>) -> Option<Self> {
        series.retain(|one| one.covered_us() > 0);
        if let ([only], 1) = (&mut series[..], model.jobs.ranks.len()) {
            only.rank = model.jobs.ranks.first_key();
        }
        let job_of = |one: &StepSeries| one.rank.map(|rank| model.jobs.ranks[rank].job);
        let job = job_of(steps::lasting(series.iter()).max_by_key(|one| (one.rank.is_some(), one.step_count()))?);
        let period_us = |one: &&StepSeries| one.covered_us() as f64 / one.step_count() as f64;
        let of_job = steps::lasting(series.iter().filter(|one| job_of(one) == job));
        let steps = of_job.max_by(|one, other| period_us(one).total_cmp(&period_us(other)))?.clone();

        let job = job.or(only_job(model));
        let is_alive = |process: ProcessIndex| model.processes.list[process].last_us >= model.window.to_us;
        let is_running = match steps.rank {
            Some(rank) => is_alive(model.jobs.ranks[rank].process),
            None => model.selected_ranks().any(|rank| is_alive(rank.process)),
        };
        let progress = steps.progress();
        let slow_stretches = stretches::find(&progress, OF_STEPS, is_running.then_some(model.window.to_us));
        Some(Self { series, job, steps: Some(steps), progress, slow_stretches, ..Self::default() })
    }
}

fn only_job(model: &Model) -> Option<ProcessIndex> {
    let job = model.selected_ranks().next()?.job;
    model.selected_ranks().all(|rank| rank.job == job).then_some(job)
}

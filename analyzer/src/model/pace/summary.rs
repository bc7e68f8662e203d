//! The pace in figures, as JSON gives it and as a fleet keeps it of each node. All text is safe to print.

use schema::host::{DeviceId, printable};
use serde::Serialize;

use super::{DeviceLoad, Pace, SlowStretch, Source, StepSeries, quantile::weighted_quantile};
use crate::{
    format::{in_pct, rounded, seconds},
    model::Model,
};

#[derive(Clone, Serialize)]
pub struct PaceSummary {
    pub source: Option<Source>,
    pub name: Option<String>,
    /// The PID of the job's topmost process.
    pub job: Option<u32>,
    #[serde(flatten)]
    pub times: StepTimes,
    pub averaged: bool,
    /// The median of the rates that the log's lines give.
    pub value: Option<f64>,
    pub value_unit: Option<String>,
    /// The mean of `devices`.
    pub utilisation_pct: Option<f64>,
    pub slow_stretch_count: usize,
    /// In all slow stretches.
    pub lost_s: Option<f64>,
    /// The costliest first.
    pub slow_stretches: Vec<StretchRow>,
    /// The slowest first.
    pub ranks: Vec<RankPace>,
    /// The idlest first.
    pub devices: Vec<DeviceRow>,
    #[serde(skip)]
    pub has_log: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct StepTimes {
    pub steps: Option<u64>,
    pub median_ms: Option<f64>,
    pub p95_ms: Option<f64>,
    pub steps_per_s: Option<f64>,
}

#[derive(Clone, Serialize)]
pub struct StretchRow {
    pub from_s: f64,
    pub to_s: f64,
    /// Of the usual rate.
    pub speed_pct: f64,
    pub lost_s: f64,
}

#[derive(Clone, Serialize)]
pub struct RankPace {
    pub pid: u32,
    pub rank: Option<u32>,
    #[serde(flatten)]
    pub times: StepTimes,
}

#[derive(Clone, Serialize)]
pub struct DeviceRow {
    device: DeviceId,
    #[serde(skip)]
    pub label: String,
    pub mean_pct: f64,
    pub lowest_pct: f64,
    pub highest_pct: f64,
    pub readings: usize,
}

impl StepTimes {
    fn of(series: &StepSeries) -> Self {
        let step_ms = |share| series.step_us_at(share).map(|step_us| step_us.round() / 1e3);
        Self {
            steps: Some(series.step_count()),
            median_ms: step_ms(0.5),
            p95_ms: step_ms(0.95),
            steps_per_s: series.steps_per_s().map(|per_s| (per_s * 1e5).round() / 1e5),
        }
    }
}

impl PaceSummary {
    pub fn new(model: &Model, pace: &Pace) -> Self {
        let mut devices: Vec<DeviceRow> = pace.devices.iter().map(|load| DeviceRow::new(model, load)).collect();
        devices.sort_by(|one, other| one.mean_pct.total_cmp(&other.mean_pct));
        let total_pct = devices.iter().map(|row| row.mean_pct).reduce(|sum, pct| sum + pct);
        let lost_us = pace.slow_stretches.iter().fold(0, |sum: u64, one| sum.saturating_add(one.lost_us()));
        Self {
            source: pace.source,
            name: pace.name.as_ref().map(printable),
            job: pace.job.map(|job| model.processes.list[job].pid),
            times: pace.steps.as_ref().map(StepTimes::of).unwrap_or_default(),
            averaged: pace.steps.as_ref().is_some_and(StepSeries::is_averaged),
            value: median_value(pace).map(rounded),
            value_unit: pace.value_unit.as_ref().map(printable),
            utilisation_pct: total_pct.map(|total_pct| rounded(total_pct / devices.len() as f64)),
            slow_stretch_count: pace.slow_stretches.len(),
            lost_s: pace.source.map(|_| seconds(lost_us)),
            slow_stretches: costliest(model, pace),
            ranks: if pace.is_throughput { Vec::new() } else { ranks(model, &pace.series) },
            devices,
            has_log: pace.has_log,
        }
    }
}

fn median_value(pace: &Pace) -> Option<f64> {
    let values = match &pace.steps {
        Some(steps) => steps.items.iter().filter_map(|item| Some((item.value?, item.count as f64))).collect(),
        None if pace.is_throughput => pace.progress.iter().map(|period| (period.per_s(), 1.0)).collect(),
        None => Vec::new(),
    };
    weighted_quantile(values, 0.5)
}

fn costliest(model: &Model, pace: &Pace) -> Vec<StretchRow> {
    let row = |one: &SlowStretch| StretchRow {
        from_s: model.offset_s(one.from_us),
        to_s: model.offset_s(one.to_us),
        speed_pct: in_pct(one.speed_share),
        lost_s: seconds(one.lost_us()),
    };
    pace.costliest.iter().map(|&stretch| row(&pace.slow_stretches[stretch])).collect()
}

fn ranks(model: &Model, series: &[StepSeries]) -> Vec<RankPace> {
    let row = |series: &StepSeries| {
        let rank = &model.jobs.ranks[series.rank?];
        let pid = model.processes.list[rank.process].pid;
        Some(RankPace { pid, rank: rank.global_rank, times: StepTimes::of(series) })
    };
    let mut rows: Vec<RankPace> = series.iter().filter_map(row).collect();
    rows.sort_by(|one, other| other.times.median_ms.unwrap_or(0.0).total_cmp(&one.times.median_ms.unwrap_or(0.0)));
    rows
}

impl DeviceRow {
    fn new(model: &Model, load: &DeviceLoad) -> Self {
        Self {
            device: load.device,
            label: model.hardware.devices.with_id(load.device).map(|device| device.label()).unwrap_or_default(),
            mean_pct: rounded(load.mean_pct),
            lowest_pct: rounded(load.lowest_pct),
            highest_pct: rounded(load.highest_pct),
            readings: load.reading_count,
        }
    }
}

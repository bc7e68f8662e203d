//! The step table.

use std::io::Write;

use anyhow::Result;

use super::{
    Export,
    batches::{
        Batches,
        Getter::{self, Real, Text, Whole},
    },
};
use crate::model::{
    marks::Marks,
    pace::{Pace, Source, TimedSteps},
};

struct Row {
    source: Option<Source>,
    pid: Option<u32>,
    rank: Option<u32>,
    steps: TimedSteps,
    /// A server's lines come by the clock, and end no step.
    is_throughput: bool,
}

const COLUMNS: &[Getter<Row>] = &[
    Text("source", |row| Some(<&str>::from(row.source?).to_owned())),
    Whole("pid", |row| row.pid.map(u64::from)),
    Whole("rank", |row| row.rank.map(u64::from)),
    Whole("steps", |row| (!row.is_throughput).then_some(row.steps.count)),
    Whole("step_us", |row| (!row.is_throughput).then(|| row.steps.step_us.round() as u64)),
    Real("value", |row| row.steps.value),
];

pub fn write(export: &Export, output: &mut dyn Write) -> Result<usize> {
    let model = export.model;
    let Pace { source, series, is_throughput, .. } = Pace::load(model, &Marks::load(&model.recording, model.window)?)?;
    let mut batches = Batches::new(export, COLUMNS, output)?;
    for series in series {
        let rank = series.rank.map(|rank| &model.jobs.ranks[rank]);
        let (pid, rank) =
            (rank.map(|rank| model.processes.list[rank.process].pid), rank.and_then(|rank| rank.global_rank));
        for steps in series.items {
            batches.push((steps.from_us, steps.to_us), Row { source, pid, rank, steps, is_throughput })?;
        }
    }
    batches.finish()
}

//! Steps and rates from the lines of a job's log.

use std::collections::BTreeMap;

use schema::bundle::{Error, Step, StepSource};

use super::{
    steps::{StepSeries, TimedSteps, lasting},
    writers::{Writer, Writers},
};
use crate::model::Model;

pub struct Log {
    /// The first, since all of a recording's have one pattern.
    pub source: StepSource,
    /// One for each log. Where lines come by the clock, one for each engine, and only the values count.
    pub series: Vec<StepSeries>,
    /// When any counter last moved, such as that of an evaluation between two epochs.
    pub last_us: u64,
}

/// `None` if the recorder followed no log.
pub fn load(model: &Model, writers: &Writers) -> Result<Option<Log>, Error> {
    let mut sources = BTreeMap::<u32, StepSource>::new();
    for source in model.recording.reader.records::<StepSource>() {
        let source = source?;
        // A job that has ended holds its log no longer.
        if !source.writer_pids.is_empty() || !sources.contains_key(&source.id) {
            sources.insert(source.id, source);
        }
    }
    let (mut counters, mut series) = (counters_by_source(model)?, Vec::new());
    let ends = counters.values().flat_map(BTreeMap::values).filter_map(|one| one.items.last());
    let last_us = ends.map(|item| item.to_us).max().unwrap_or(0);
    for source in sources.values() {
        let mut holders: Vec<Writer> = source.writer_pids.iter().map(|&pid| writers.of(pid.into())).collect();
        holders.retain(|holder| !matches!(holder, Writer::Other(_)));
        holders.sort_unstable();
        holders.dedup();
        let rank = match holders[..] {
            [Writer::Excluded] => continue,
            [only] => only.rank(),
            _ => None,
        };
        let own: Vec<StepSeries> = counters.remove(&source.id).unwrap_or_default().into_values().collect();
        // Of nested bars, the inner one counts the steps.
        let finest = lasting(own.iter()).max_by_key(|one| one.step_count()).cloned();
        let chosen = if source.is_periodic { own } else { Vec::from_iter(finest) };
        series.extend(chosen.into_iter().map(|one| StepSeries { rank, ..one }));
    }
    Ok(sources.into_values().next().map(|source| Log { source, series, last_us }))
}

fn counters_by_source(model: &Model) -> Result<BTreeMap<u32, BTreeMap<u32, StepSeries>>, Error> {
    let (reader, window) = (&model.recording.reader, model.window.open_ended(model.recording.whole));
    let are_intact = model.recording.notes_intact();
    let (mut last, mut counters) = (BTreeMap::new(), BTreeMap::<u32, BTreeMap<u32, StepSeries>>::new());
    for step in reader.records::<Step>() {
        let step = step?;
        let Some(before) = last.insert((step.source, step.series), step.clone()) else { continue };
        let count = match (before.counter, step.counter) {
            (Some(before), Some(now)) => now.saturating_sub(before),
            _ => step.line_count.into(),
        };
        let is_inside = window.from_us <= before.at_us && before.at_us <= step.at_us && step.at_us <= window.to_us;

        if is_inside && are_intact(before.at_us, step.at_us) && !step.starts_run && count > 0 {
            let value = step.value.filter(|value| value.is_finite());
            let item = TimedSteps { value, ..TimedSteps::between(before.at_us, step.at_us, count) };
            counters.entry(step.source).or_default().entry(step.series).or_default().items.push(item);
        }
    }
    Ok(counters)
}

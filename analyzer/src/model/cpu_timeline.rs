//! How busy each CPU was over the whole window. [`Timelines`](super::timelines::Timelines) has it column by column.

use std::collections::BTreeMap;

use schema::{
    bundle::{CounterStream, Error},
    host::{CpuId, CpuSet},
};

use super::Model;
use crate::replay::counters;

#[derive(Default)]
pub struct CpuTimeline {
    pub rows: BTreeMap<CpuId, CpuRow>,
}

#[derive(Default)]
pub struct CpuRow {
    busy_ticks: f64,
    total_ticks: f64,
}

impl CpuRow {
    pub fn mean_pct(&self) -> Option<f64> {
        (self.total_ticks > 0.0).then(|| 100.0 * self.busy_ticks / self.total_ticks)
    }
}

impl CpuTimeline {
    pub fn of(model: &Model) -> Result<Self, Error> {
        let mut rows = BTreeMap::<CpuId, CpuRow>::new();
        counters::for_each_pair(&model.recording.reader, CounterStream::Host, model.window, |before, after| {
            for (cpu, ticks) in model.cpu_ticks(before, after) {
                if cpu.0 < CpuSet::LIMIT && ticks.total() > 0.0 {
                    let row = rows.entry(cpu).or_default();
                    row.busy_ticks += ticks.busy();
                    row.total_ticks += ticks.total();
                }
            }
            Ok::<_, Error>(())
        })?;
        Ok(Self { rows })
    }

    /// The mean over those of `cpus` that have data.
    pub fn mean_pct(&self, cpus: &CpuSet) -> Option<f64> {
        let means: Vec<f64> = cpus.iter().filter_map(|cpu| self.rows.get(&cpu)?.mean_pct()).collect();
        (!means.is_empty()).then(|| means.iter().sum::<f64>() / means.len() as f64)
    }
}

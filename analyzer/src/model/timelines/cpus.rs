//! One CPU through the window.

use std::{collections::BTreeMap, ops::Range};

use schema::{
    bundle::{CounterSample, Field},
    host::{CpuId, CpuSet, NodeId},
};
use serde::Serialize;

use super::{
    occupants::Occupants,
    series::{Bytes, log_byte, pct_byte},
};
use crate::{
    model::{Model, evidence::interrupts::device_counts},
    replay::{counters::CpuTicks, threads::Interval},
};

#[derive(Serialize)]
pub struct CpuSeries {
    pub id: CpuId,
    pub node: Option<NodeId>,
    /// Percent.
    pub busy: Bytes,
    /// Logarithmic: the waits of the threads last seen here, summed, in percent of the time.
    pub wait: Bytes,
    /// Logarithmic: device interrupts a second.
    pub interrupts: Bytes,
    /// For each column three slots, the busiest first: a position among the tasks in two bytes, and the percent it ran.
    pub occupants: Bytes,
    pub allowed_threads: usize,
}

pub struct CpuSeriesBuilder {
    pub cpus: Vec<CpuSeries>,
    pub occupants: Occupants,
    /// By CPU id.
    position_of: Vec<Option<usize>>,
}

impl CpuSeriesBuilder {
    /// Grouped by node. A CPU that has gone offline keeps its series.
    pub fn new(model: &Model, ids: &CpuSet, column_count: usize) -> Self {
        let series = |id: CpuId| CpuSeries {
            id,
            node: model.hardware.machine.cpu(id).and_then(|cpu| cpu.node),
            busy: Bytes::unknown(column_count),
            wait: Bytes::unknown(column_count),
            interrupts: Bytes::unknown(column_count),
            occupants: Bytes::default(),
            allowed_threads: 0,
        };
        let mut cpus: Vec<CpuSeries> = ids.iter().map(series).collect();
        cpus.sort_by_key(|series| (series.node.is_none(), series.node, series.id));
        let mut position_of = vec![None; ids.iter().last().map_or(0, |id| id.0 as usize + 1)];
        cpus.iter().enumerate().for_each(|(position, series)| position_of[series.id.0 as usize] = Some(position));
        Self { occupants: Occupants::new(cpus.len(), column_count), cpus, position_of }
    }

    fn position(&self, cpu: u64) -> Option<usize> {
        *self.position_of.get(usize::try_from(cpu).ok()?)?
    }

    pub fn add_times(&mut self, ticks: Vec<(CpuId, CpuTicks)>, columns: Range<usize>) {
        for (cpu, ticks) in ticks {
            if let (Some(series), Some(busy_pct)) = (self.position(cpu.0.into()), ticks.pct(ticks.busy())) {
                self.cpus[series].busy.keep_peak(columns.clone(), pct_byte(busy_pct));
            }
        }
    }

    pub fn add_threads(&mut self, interval: &Interval, columns: Range<usize>, has_waits: bool) {
        let pct = |time_us: Option<u64>| 100.0 * time_us.unwrap_or(0) as f64 / interval.length_us() as f64;
        let (mut waits_pct, mut runs_pct) = (vec![0.0; self.cpus.len()], vec![0.0; self.cpus.len()]);
        for change in &interval.changes {
            if let Some(series) = change.now.get(Field::LastCpu).and_then(|cpu| self.position(cpu)) {
                runs_pct[series] += pct(change.run_us);
            }
        }
        for change in &interval.changes {
            let Some(series) = change.now.get(Field::LastCpu).and_then(|cpu| self.position(cpu)) else { continue };
            waits_pct[series] += pct(change.wait_us).min(100.0);
            // Threads that end on one CPU may have run on others, and it has only 100% to give.
            let run_pct = pct(change.run_us) / f64::max(runs_pct[series] / 100.0, 1.0);
            self.occupants.add(series, columns.clone(), change.now.id, pct_byte(run_pct));
        }
        for (series, wait_pct) in self.cpus.iter_mut().zip(waits_pct).filter(|_| has_waits) {
            series.wait.keep_peak(columns.clone(), log_byte(wait_pct));
        }
    }

    pub fn add_interrupts(&mut self, before: &CounterSample, after: &CounterSample, columns: Range<usize>) {
        let mut counts = vec![0.0; self.cpus.len()];
        for (_, cpu, count) in device_counts(before, after) {
            if let Some(series) = self.position(cpu.0.into()) {
                counts[series] += count as f64;
            }
        }
        let length_s = (after.at_us - before.at_us) as f64 / 1e6;
        for (series, count) in self.cpus.iter_mut().zip(counts) {
            series.interrupts.keep_peak(columns.clone(), log_byte(count / length_s));
        }
    }

    /// Gives how many of the masks were known.
    pub fn count_allowed<'a>(&mut self, masks: impl Iterator<Item = &'a CpuSet>) -> usize {
        let mut count_by_mask = BTreeMap::<&CpuSet, usize>::new();
        masks.filter(|mask| !mask.is_empty()).for_each(|mask| *count_by_mask.entry(mask).or_default() += 1);
        for (mask, count) in &count_by_mask {
            let allowed = self.cpus.iter_mut().filter(|series| mask.contains(series.id));
            allowed.for_each(|series| series.allowed_threads += count);
        }
        count_by_mask.values().sum()
    }
}

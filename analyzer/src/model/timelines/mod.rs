//! CPUs, threads and devices over time, for the heatmaps and the report's replay.
//!
//! The size depends on the caps here and not on the recording's length. Where intervals share a column, it holds
//! their peak.

mod choice;
mod cpus;
mod occupants;
mod series;
mod threads;

use std::cmp::Reverse;

use anyhow::Result;
use schema::{
    bundle::{CounterStream, Error, TaskId},
    host::{CpuSet, DeviceId},
};
use serde::Serialize;

pub use self::{
    choice::Reason,
    cpus::CpuSeries,
    series::{Bytes, NO_DATA, log_value},
    threads::ThreadSeries,
};
use self::{cpus::CpuSeriesBuilder, series::pct_byte, threads::MaskTable};
use super::{
    Model,
    columns::{Columns, columns_of, cpu_ids},
    evidence::interrupts,
    selection::key_processes,
};
use crate::{
    ids::ThreadIndex,
    replay::{counters::for_each_pair, ticks::HostPairs},
};

const MAX_THREADS: usize = 600;
const MAX_GAPS: usize = 200;

#[derive(Serialize)]
pub struct Timelines {
    pub columns: Columns,
    /// The longest stretches whose samples are lost, in time order.
    pub gaps_s: Vec<(f64, f64)>,
    pub cpus: Vec<CpuSeries>,
    /// How many threads [`CpuSeries::allowed_threads`] is out of: the selection's, the job's, or all but the kernel's.
    pub allowed_of: usize,
    /// The most important first.
    pub threads: Vec<ThreadSeries>,
    pub masks: Vec<CpuSet>,
    /// The threads that have a series, then the CPUs' other occupants.
    #[serde(skip)]
    pub tasks: Vec<ThreadIndex>,
    pub devices: Vec<DeviceSeries>,
    pub left_out: LeftOut,
}

#[derive(Serialize)]
pub struct DeviceSeries {
    pub id: DeviceId,
    /// Percent. For a device it is the dips that tell, so the lowest reading is kept too.
    pub peak: Bytes,
    pub low: Bytes,
}

#[derive(Serialize)]
pub struct LeftOut {
    /// Without a series. `key_threads` and `idle_threads` are among them.
    pub threads: usize,
    pub key_threads: usize,
    pub idle_threads: usize,
    /// Shown on a CPU without their names.
    pub occupants: usize,
}

impl Timelines {
    /// The `featured` threads get a series before any other. A selection narrows the threads, and never the CPUs.
    pub fn gather(model: &Model, featured: &[ThreadIndex]) -> Result<Self> {
        let (reader, activity, interval_us) =
            (&model.recording.reader, &model.activity, model.recording.header().interval_us);
        let (cpu_ids, columns) = (cpu_ids(model), columns_of(model));
        let mut cpus = CpuSeriesBuilder::new(model, &cpu_ids, columns.count);
        let (chosen, mut left_out) = choice::choose(model, featured);
        let series =
            |(thread, reason)| ThreadSeries::new(thread, reason, &activity.threads[thread], &cpus.cpus, columns.count);
        let mut threads: Vec<ThreadSeries> = chosen.into_iter().map(series).collect();
        let mut tasks: Vec<TaskId> = threads.iter().map(|series| activity.threads[series.thread].thread.id).collect();

        let has_waits = activity.threads.iter().any(|totals| totals.wait_us.is_some());
        // The moment between the last tick and a stop is too short to be anyone's peak.
        let least_us = (interval_us / 4).min(model.window.length_us() / 2);
        let (mut masks, mut host_pairs) = (MaskTable::default(), HostPairs::new(reader, model.window));
        model.thread_replay.play(reader, |interval, live| {
            if interval.is_measured && interval.length_us() >= least_us {
                let covered = columns.of(interval.start_us, interval.end_us);
                if let Some((before, after)) = host_pairs.around(interval)? {
                    cpus.add_times(model.cpu_ticks(before, after), covered.clone());
                }
                cpus.add_threads(interval, covered.clone(), has_waits);
                for (series, id) in threads.iter_mut().zip(&tasks) {
                    if let Some(now) = live.get(&id.tid).filter(|now| now.id == *id) {
                        series.add(interval, now, covered.clone(), &mut masks);
                    }
                }
            }
            Ok::<_, Error>(())
        })?;
        for_each_pair(reader, CounterStream::Interrupts, interrupts::window_of(model), |before, after| {
            if after.at_us - before.at_us >= least_us && !after.counters.is_empty() {
                cpus.add_interrupts(before, after, columns.of(before.at_us, after.at_us));
            }
            Ok::<_, Error>(())
        })?;

        let allowed_of = cpus.count_allowed(listed_masks(model));
        let CpuSeriesBuilder { mut cpus, occupants, .. } = cpus;
        left_out.occupants = occupants.finish(cpus.iter_mut().map(|cpu| &mut cpu.occupants), &mut tasks);
        let devices = model.hardware.devices.list.iter().map(|device| DeviceSeries::new(model, device.id, &columns));
        Ok(Self {
            gaps_s: longest_gaps_s(model),
            devices: devices.collect(),
            masks: masks.into_list(),
            tasks: tasks.into_iter().filter_map(|id| activity.position(id)).collect(),
            columns,
            cpus,
            allowed_of,
            threads,
            left_out,
        })
    }
}

impl DeviceSeries {
    fn new(model: &Model, id: DeviceId, columns: &Columns) -> Self {
        let (mut peak, mut low) = (Bytes::unknown(columns.count), Bytes::unknown(columns.count));
        let inside = model.window.from_us..=model.window.to_us;
        for &(at_us, pct) in model.device_timeline.utilisation(id).iter().filter(|(at_us, _)| inside.contains(at_us)) {
            let (column, value) = (columns.at(at_us), pct_byte(pct.into()));
            peak.keep_peak(column..column + 1, value);
            low.0[column] = low.0[column].min(value);
        }
        // Devices are read less often than threads.
        for column in 0..columns.count {
            if peak.0[column] == NO_DATA
                && let Some(pct) = model.device_timeline.utilisation_near(id, columns.middle_us(column))
            {
                (peak.0[column], low.0[column]) = (pct_byte(pct.into()), pct_byte(pct.into()));
            }
        }
        Self { id, peak, low }
    }
}

/// Of the threads that live at the window's end, or else of those that are gone.
fn listed_masks(model: &Model) -> impl Iterator<Item = &CpuSet> {
    let processes = &model.processes.list;
    let mut listed = model.selection.clone().unwrap_or_else(|| key_processes(model));
    if listed.is_empty() {
        listed = processes.keys().filter(|&process| !processes[process].is_kernel).collect();
    }
    let threads = listed.into_iter().flat_map(|process| &processes[process].threads);
    let (live, gone): (Vec<_>, Vec<_>) =
        threads.map(|&thread| &model.activity.threads[thread]).partition(|totals| totals.exited_us.is_none());
    if live.is_empty() { gone } else { live }.into_iter().map(|totals| &totals.thread.allowed)
}

fn longest_gaps_s(model: &Model) -> Vec<(f64, f64)> {
    let mut gaps_us = model.activity.gaps_us.clone();
    gaps_us.sort_by_key(|&(from_us, to_us)| Reverse(to_us - from_us));
    gaps_us.truncate(MAX_GAPS);
    gaps_us.sort_unstable();
    let offset_s = |at_us| model.offset_s(at_us);
    gaps_us.into_iter().map(|(from_us, to_us)| (offset_s(from_us), offset_s(to_us))).collect()
}

//! Lays a device's trace over a recording, and finds what the host's threads did while the device idled.

use std::collections::BTreeMap;

use anyhow::Result;
use schema::{
    bundle::{CounterStream, Field, keys},
    host::{Role, printable},
};

use super::{
    Model,
    jobs::Rank,
    trace::{DeviceTrace, Interval, Trace},
};
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    replay::{recording::Recording, threads, window::Window},
};

/// Where a trace's time 0 lies on the recording's clock. It may be before the start.
#[derive(Clone, Copy)]
pub struct Alignment {
    pub zero_us: i64,
}

impl Alignment {
    /// `None` if the trace has no wall clock.
    pub fn by_wall_clock(recording: &Recording, trace: &Trace) -> Result<Option<Self>> {
        let Some(origin_unix_us) = trace.origin_unix_ns.map(|origin_ns| origin_ns / 1000) else { return Ok(None) };
        let zero_us = origin_unix_us.saturating_sub(recording.header().start_unix_us);
        // The host's clock may have been stepped since the recording began.
        let near_us = (zero_us.max(0) as u64).clamp(recording.whole.from_us, recording.whole.to_us);
        let anchors = recording.reader.counter_samples(CounterStream::Host, near_us).next().transpose()?;
        let step_us = anchors.and_then(|decoded| {
            let unix_us = *decoded.sample.counters.get(keys::host::WALL_CLOCK_US)?.first()?;
            Some((unix_us as i64).saturating_sub(recording.unix_us(decoded.sample.at_us)))
        });
        Ok(Some(Self { zero_us: zero_us.saturating_sub(step_us.unwrap_or(0)) }))
    }

    pub fn recording_us(self, trace_ns: i64) -> i64 {
        self.zero_us.saturating_add(trace_ns / 1000)
    }

    pub fn in_trace(self, window: Window) -> Interval {
        let trace_ns = |at_us: u64| (at_us as i64).saturating_sub(self.zero_us).saturating_mul(1000);
        Interval { start_ns: trace_ns(window.from_us), end_ns: trace_ns(window.to_us) }
    }

    /// The part of `interval` that lies in `window`.
    pub fn overlap(self, interval: Interval, window: Window) -> Option<Window> {
        let [from_us, to_us] = [interval.start_ns, interval.end_ns]
            .map(|at_ns| (self.recording_us(at_ns).max(0) as u64).clamp(window.from_us, window.to_us));
        (from_us < to_us).then_some(Window { from_us, to_us })
    }
}

/// The threads that feed a traced device.
pub struct HostThreads {
    pub critical: Vec<ThreadIndex>,
    pub loaders: Vec<ThreadIndex>,
    /// How many ranks could have written the trace.
    pub rank_count: usize,
}

impl HostThreads {
    /// A trace numbers devices as its process does, so several ranks may fit.
    pub fn of(model: &Model, device: &DeviceTrace) -> Self {
        let fits = |rank: &&Rank| rank.visible_id.map_or(rank.devices.contains(&device.id), |id| id == device.id.0);

        let mut ranks: Vec<ProcessIndex> = model.selected_ranks().filter(fits).map(|rank| rank.process).collect();
        if ranks.is_empty() {
            ranks = model.selected_ranks().map(|rank| rank.process).collect();
        }
        let serves = |thread: &ThreadIndex| {
            let process = model.process_of(*thread);
            model
                .jobs
                .rank_of(process)
                .map_or(ranks.is_empty() && model.is_selected(process), |rank| ranks.contains(&rank.process))
        };
        let is_loader = |thread: &ThreadIndex| model.jobs.roles[*thread] == Some(Role::Loader);
        Self {
            critical: model.key_threads.critical.iter().copied().filter(serves).collect(),
            loaders: model.key_threads.all.iter().copied().filter(is_loader).filter(serves).collect(),
            rank_count: ranks.len(),
        }
    }
}

/// What the feeders did in the sampling intervals that touch one stretch of time.
pub struct HostActivity<'a> {
    stretch: Window,
    host_threads: &'a HostThreads,
    /// The length of those intervals. Zero where samples are lost.
    pub sampled_us: u64,
    pub by_thread: BTreeMap<ThreadIndex, ThreadActivity>,
}

#[derive(Default)]
pub struct ThreadActivity {
    pub run_us: u64,
    pub wait_us: Option<u64>,
    /// The length of the intervals that ended inside the stretch, with the thread in state D.
    pub blocked_us: u64,
    /// Likewise for all that touch it, to draw beside the run and wait of the same intervals.
    pub blocked_nearby_us: u64,
    /// Where it slept or blocked at the last sample inside the stretch.
    pub wchan: Option<String>,
    /// The run time of the others that were last seen on its CPU.
    pub rivals_us: BTreeMap<ThreadIndex, u64>,
}

impl<'a> HostActivity<'a> {
    pub fn new(stretch: Window, host_threads: &'a HostThreads) -> Self {
        Self { stretch, host_threads, sampled_us: 0, by_thread: BTreeMap::new() }
    }

    pub fn share(&self, time_us: u64) -> f64 {
        (time_us as f64 / self.sampled_us.max(1) as f64).min(1.0)
    }

    /// Fills them all in one replay.
    pub fn gather(model: &Model, all: &mut [Self]) -> Result<()> {
        model.thread_replay.play(&model.recording.reader, |interval, live| {
            let touches = |stretch: Window| interval.start_us < stretch.to_us && stretch.from_us < interval.end_us;
            for activity in all.iter_mut().filter(|activity| interval.is_measured && touches(activity.stretch)) {
                activity.add(model, interval, live);
            }
            anyhow::Ok(())
        })
    }

    fn add(&mut self, model: &Model, interval: &threads::Interval, live: &BTreeMap<u32, schema::bundle::Thread>) {
        self.sampled_us += interval.length_us();
        for &thread in self.host_threads.critical.iter().chain(&self.host_threads.loaders) {
            let id = model.activity.threads[thread].thread.id;
            let Some(now) = live.get(&id.tid).filter(|now| now.id == id) else { continue };
            let activity = self.by_thread.entry(thread).or_default();
            let change = interval.change_of(id).cloned().unwrap_or_else(|| threads::ThreadChange::idle(now));
            activity.run_us = activity.run_us.saturating_add(change.run_us.unwrap_or(0));
            activity.wait_us = change
                .wait_us
                .map(|more_us| more_us.saturating_add(activity.wait_us.unwrap_or(0)))
                .or(activity.wait_us);
            let blocked_us = if now.state() == Some('D') { interval.length_us() } else { 0 };
            activity.blocked_nearby_us += blocked_us;
            // A state is of one instant, and says nothing of a gap that lies between two samples.
            if interval.end_us <= self.stretch.to_us {
                activity.blocked_us += blocked_us;
                activity.wchan = Some(printable(&now.wchan)).filter(|wchan| !wchan.is_empty() && wchan != "0");
            }
            let cpu = now.get(Field::LastCpu).filter(|_| change.wait_us > Some(0));
            let is_rival = |other: &&threads::ThreadChange| other.now.id != id && other.now.get(Field::LastCpu) == cpu;
            for other in interval.changes.iter().filter(|_| cpu.is_some()).filter(is_rival) {
                if let Some((rival, run_us)) = model.activity.position(other.now.id).zip(other.run_us) {
                    let total_us = activity.rivals_us.entry(rival).or_default();
                    *total_us = total_us.saturating_add(run_us);
                }
            }
        }
    }
}

//! Says in a sentence what the threads that feed a device did during one of its gaps.

use language::sentences;
use schema::host::{format_duration_us, printable};
use serde::Serialize;

use crate::{
    analysis::Analysis,
    ids::ThreadIndex,
    model::device_gaps::{HostActivity, HostThreads, ThreadActivity},
    replay::window::Window,
};

/// A wait shorter than this part of the gap does not explain it.
const LEAST_WAIT_PART: f64 = 0.25;
/// Nor does one that a well-placed thread has anyway.
const LEAST_WAIT_SHARE: f64 = 0.05;
const BUSY_SHARE: f64 = 0.8;
const LEAST_RIVAL_SHARE: f64 = 0.1;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Waiting,
    Blocked,
    LoaderBlocked,
    Running,
    LoaderRunning,
    Asleep,
    /// The gap is too short for the samples to tell, or they are lost.
    Unknown,
}

#[derive(Serialize)]
pub struct Explanation {
    state: State,
    /// The thread that `host` is about, and the one that was seen on its CPU.
    tid: Option<u32>,
    culprit_tid: Option<u32>,
    pub host: String,
}

pub fn of(analysis: &Analysis, host_threads: &HostThreads, activity: &HostActivity, gap: Window) -> Explanation {
    let tid = |thread: ThreadIndex| analysis.model.activity.threads[thread].thread.id.tid;
    let said = |state, thread: Option<ThreadIndex>, text| Explanation {
        state,
        tid: thread.map(tid),
        culprit_tid: None,
        host: text,
    };
    let most = |threads: &[ThreadIndex], time_us: fn(&ThreadActivity) -> u64| {
        let known = threads.iter().filter_map(|thread| activity.by_thread.get_key_value(thread));
        known.map(|(&thread, one)| (thread, one, time_us(one))).max_by_key(|&(.., time_us)| time_us)
    };
    let Some((busiest, busiest_activity, run_us)) = most(&host_threads.critical, |one| one.run_us) else {
        let text = if activity.sampled_us == 0 {
            t!("The recording has no samples of this time.")
        } else {
            t!("No thread of the job was found.")
        };
        return said(State::Unknown, None, text);
    };
    let (name, length) = (|thread| label(analysis, thread), format_duration_us(activity.sampled_us));
    let share = |time_us: u64| format!("{:.0}%", 100.0 * activity.share(time_us));
    let is_busy = |&(.., run_us): &(ThreadIndex, _, u64)| activity.share(run_us) >= BUSY_SHARE;
    let is_blocked = |&(.., blocked_us): &(ThreadIndex, _, u64)| blocked_us > 0 && 2 * blocked_us >= gap.length_us();
    let explains = |&(.., wait_us): &(ThreadIndex, _, u64)| {
        wait_us as f64 >= LEAST_WAIT_PART * gap.length_us() as f64 && activity.share(wait_us) >= LEAST_WAIT_SHARE
    };
    let place = |one: &ThreadActivity| one.wchan.as_ref().map(|wchan| t!("It was last seen in {wchan}.", wchan));

    if let Some((thread, one, wait_us)) = most(&host_threads.critical, |one| one.wait_us.unwrap_or(0)).filter(explains)
    {
        let rival = one
            .rivals_us
            .iter()
            .max_by_key(|&(_, run_us)| run_us)
            .filter(|&(_, &run_us)| activity.share(run_us) >= LEAST_RIVAL_SHARE);
        let waited =
            t!("{thread} waited for a CPU {share} of {length}.", thread = name(thread), share = share(wait_us), length);
        let beside = rival.map(|(&rival, &run_us)| {
            t!("{thread}, seen on the same CPU, ran {share}.", thread = name(rival), share = share(run_us))
        });
        let text = sentences([waited].into_iter().chain(beside));
        return Explanation {
            culprit_tid: rival.map(|(&rival, _)| tid(rival)),
            ..said(State::Waiting, Some(thread), text)
        };
    }
    for (state, threads) in [(State::Blocked, &host_threads.critical), (State::LoaderBlocked, &host_threads.loaders)] {
        if let Some((thread, one, _)) = most(threads, |one| one.blocked_us).filter(is_blocked) {
            let blocked = t!("{thread} was blocked in the kernel.", thread = name(thread));
            return said(state, Some(thread), sentences([blocked].into_iter().chain(place(one))));
        }
    }
    let ran =
        |thread, run_us| t!("{thread} ran {share} of {length}.", thread = name(thread), share = share(run_us), length);
    if activity.share(run_us) >= BUSY_SHARE {
        return said(State::Running, Some(busiest), ran(busiest, run_us));
    }
    // Otherwise the threads may have run all through the gap, and slept outside it.
    if 2 * run_us >= gap.length_us() {
        return said(
            State::Unknown,
            Some(busiest),
            sentences([t!("The samples show no cause."), ran(busiest, run_us)]),
        );
    }
    let slept = t!("The dispatch threads mostly slept.");
    match most(&host_threads.loaders, |one| one.run_us).filter(is_busy) {
        Some((loader, _, run_us)) => said(State::LoaderRunning, Some(loader), sentences([slept, ran(loader, run_us)])),
        None => {
            let text = sentences([slept, ran(busiest, run_us)].into_iter().chain(place(busiest_activity)));
            said(State::Asleep, Some(busiest), text)
        }
    }
}

pub fn label(analysis: &Analysis, thread: ThreadIndex) -> String {
    let thread = &analysis.model.activity.threads[thread].thread;
    format!("{} ({})", printable(&thread.name), thread.id.tid)
}

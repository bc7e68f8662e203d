//! One recording of a scenario, with what the guest's kernel said meanwhile.

use std::{collections::BTreeMap, path::PathBuf};

use super::{GuestThreads, Shares, ThreadName};

pub struct Capture {
    /// On the host.
    pub bundle: PathBuf,
    pub guest_threads: GuestThreads,
    /// Of each critical thread, by the guest's id.
    pub shares: BTreeMap<u32, Shares>,
    /// How long the guest took to start two small programs, on average, over its machine's slowness.
    pub lag_s: f64,
    /// Of the counter that the scenario needs to rise, if any.
    pub pace_per_s: Option<f64>,
    /// For each action of the timeline: when it was due, and when it was done, by the recording's clock.
    pub(super) action_times_s: Vec<(f64, f64)>,
    /// Where the recorder was in a container: the ids that it saw, by the guest's.
    pub(super) inner_tids: Option<BTreeMap<u32, u32>>,
}

impl Capture {
    /// The id under which the recorder saw a thread, if it could.
    pub fn recorded_tid(&self, tid: u32) -> Option<u32> {
        self.inner_tids.as_ref().map_or(Some(tid), |inner| inner.get(&tid).copied())
    }

    pub fn recorded_tids(&self, who: ThreadName) -> Vec<u32> {
        self.guest_threads.named(who).filter_map(|thread| self.recorded_tid(thread.tid)).collect()
    }

    /// When the first action that was due at `due_s` really happened. Any other time stands as it is.
    pub fn real_time_s(&self, due_s: f64) -> f64 {
        self.action_times_s.iter().find(|times| times.0 == due_s).map_or(due_s, |times| times.1)
    }
}

//! Runs reads that can hang on a helper thread, and abandons one that does.
//!
//! `cmdline`, `environ` and the maps wait for the target's memory lock, and its files may lie on a dead NFS server.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::JoinHandle,
    time::Duration,
};

use crate::messages::Outbox;

/// A read gets 2 s. They are counted in slices, so that time in which the recorder was stopped uses up only one.
const SLICE: Duration = Duration::from_millis(500);
const SLICES: usize = 4;

/// With this many helpers stuck, the host has a problem that more threads would only add to.
const MAX_STUCK: usize = 8;

type Work = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Guard {
    helper: Option<(mpsc::Sender<Work>, JoinHandle<()>)>,
    /// Each with the PID that it is stuck on.
    stuck: Vec<(u32, JoinHandle<()>)>,
}

impl Guard {
    /// The result of `read`, unless it hangs or an earlier read of the same process still does.
    pub fn run<T: Send + 'static>(
        &mut self,
        pid: u32,
        outbox: &Outbox,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        self.stuck.retain(|(_, helper)| !helper.is_finished());
        if self.stuck.len() >= MAX_STUCK || self.stuck.iter().any(|&(stuck_pid, _)| stuck_pid == pid) {
            return None;
        }
        let (work_sender, helper) = self.helper.take().or_else(|| {
            let (sender, receiver) = mpsc::channel::<Work>();
            Some((sender, outbox.spawn("reader", |_| receiver.into_iter().for_each(|work| work())).ok()?))
        })?;
        let (result_sender, result) = mpsc::sync_channel(1);
        work_sender.send(Box::new(move || drop(result_sender.send(read())))).ok()?;
        let mut waits = (0..SLICES).map(|_| result.recv_timeout(SLICE));
        let result = waits.find(|result| !matches!(result, Err(RecvTimeoutError::Timeout)));
        if result.is_none() {
            outbox.notice("processes", format!("reading process {pid} hangs; its details are left out meanwhile"));
            self.stuck.push((pid, helper));
            if self.stuck.len() == MAX_STUCK {
                outbox.notice("processes", format!("{MAX_STUCK} reads hang; no details are read until one returns"));
            }
        } else {
            self.helper = Some((work_sender, helper));
        }
        result?.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hung_read_costs_only_its_own_process() {
        let (outbox, _inbox) = Outbox::new();
        let (_release, never) = mpsc::channel::<()>();
        let mut guard = Guard::default();
        assert_eq!(guard.run(7, &outbox, move || never.recv().is_ok()), None);
        assert_eq!(guard.run(7, &outbox, || "again"), None);
        assert_eq!(guard.run(8, &outbox, || "other"), Some("other"));
    }
}

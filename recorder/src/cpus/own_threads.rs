//! Moves all of the recorder's threads at once.
//!
//! They list themselves, because /proc may give the tids of another PID namespace, which would move other processes.

use std::{
    process::Child,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::mask::Mask;

struct OwnThreads {
    tids: Vec<i32>,
    /// `None` until the first move.
    mask: Option<Mask>,
}

fn own_threads() -> MutexGuard<'static, OwnThreads> {
    static OWN_THREADS: Mutex<OwnThreads> = Mutex::new(OwnThreads { tids: Vec::new(), mask: None });
    OWN_THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, the thread that made it goes where the others go. Drop it before that thread ends.
pub struct Movable {
    tid: i32,
}

impl Movable {
    pub fn register() -> Self {
        Self::of(rustix::thread::gettid().as_raw_nonzero().get())
    }

    /// Likewise for a child of one thread, which must not be reaped meanwhile.
    pub fn register_child(child: &Child) -> Self {
        Self::of(child.id() as i32)
    }

    fn of(tid: i32) -> Self {
        let mut threads = own_threads();
        threads.tids.push(tid);
        threads.mask.iter().for_each(|mask| drop(mask.give_to(tid)));
        Self { tid }
    }
}

impl Drop for Movable {
    fn drop(&mut self) {
        own_threads().tids.retain(|&tid| tid != self.tid);
    }
}

/// A thread that cannot be moved, as under a seccomp filter, records as well where it is.
pub fn move_all(mask: Mask) {
    let mut threads = own_threads();
    threads.tids.iter().for_each(|&tid| drop(mask.give_to(tid)));
    threads.mask = Some(mask);
}

/// From now on a new thread keeps the mask that it inherits.
pub fn forget_last_move() {
    own_threads().mask = None;
}

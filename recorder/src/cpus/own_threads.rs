//! Moves all of the recorder's threads at once.
//!
//! They list themselves, because /proc may give the tids of another PID namespace, which would move strangers.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::mask::{CALLING_THREAD, Mask};

struct Roll {
    tids: Vec<i32>,
    /// `None` until the first move.
    mask: Option<Mask>,
}

fn roll() -> MutexGuard<'static, Roll> {
    static ROLL: Mutex<Roll> = Mutex::new(Roll { tids: Vec::new(), mask: None });
    ROLL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, the thread that made it goes where the others go. Drop it before that thread ends.
pub struct Movable {
    tid: i32,
}

impl Movable {
    pub fn enlist() -> Self {
        let (tid, mut roll) = (rustix::thread::gettid().as_raw_nonzero().get(), roll());
        roll.tids.push(tid);
        roll.mask.iter().for_each(|mask| drop(mask.give_to(CALLING_THREAD)));
        Self { tid }
    }
}

impl Drop for Movable {
    fn drop(&mut self) {
        roll().tids.retain(|&tid| tid != self.tid);
    }
}

/// A thread that cannot be moved, as under a seccomp filter, records as well where it is.
pub fn move_all(mask: Mask) {
    let mut roll = roll();
    roll.tids.iter().for_each(|&tid| drop(mask.give_to(tid)));
    roll.mask = Some(mask);
}

/// From now on a new thread keeps the mask that it inherits.
pub fn forget_last_move() {
    roll().mask = None;
}

//! The lab: Debian's kernel on an emulated NUMA machine, where scenes plant faults for the real binaries to find.
//!
//! ```no_run
//! use tests::lab::{Guest, Stage, scenes};
//!
//! let scene = scenes::hog_on_dispatch_cpu();
//! let mut guest = Guest::boot(scene.machine)?;
//! let mut stage = Stage::set(&mut guest, &scene)?;
//! let before = stage.record("before")?;
//! stage.guest.run("taskset -p -c 6 $(pidof backupd)")?;
//! let after = stage.record("after")?;
//! stage.clear()?;
//! # anyhow::Ok(())
//! ```

mod census;
mod guest;
mod initramfs;
mod machine;
mod scene;
pub mod scenes;
mod stage;
mod take;
mod truth;
mod verdict;
mod witness;

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
pub use census::{Census, GuestThread, Who};
pub use guest::Guest;
pub use machine::Machine;
pub use scene::{Action, Actor, Scene};
pub use stage::Stage;
pub use take::Take;
pub use truth::{Planted, Truth};
pub use verdict::Verdict;
pub use witness::Shares;

pub use crate::programs::results_folder;

/// Lends this process's guest of that kind, booted on first use.
///
/// Callers take turns, since guests that work at once disturb each other's timing. After a failure, which may have
/// left a scene standing, the next caller gets a new guest.
pub fn with_guest<T>(machine: Machine, work: impl FnOnce(&mut Guest) -> Result<T>) -> Result<T> {
    static GUESTS: Mutex<Vec<Guest>> = Mutex::new(Vec::new());
    let mut guests = GUESTS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut guest = match guests.iter().position(|guest| guest.machine == machine) {
        Some(position) => guests.swap_remove(position),
        None => Guest::boot(machine)?,
    };
    let outcome = work(&mut guest)?;
    guests.push(guest);
    Ok(outcome)
}

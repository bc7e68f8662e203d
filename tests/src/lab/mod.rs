//! The lab: Debian's kernel on an emulated NUMA machine, where scenarios plant faults for the real binaries to find.
//!
//! ```no_run
//! use tests::lab::{Guest, RunningScenario, scenarios};
//!
//! let scenario = scenarios::hog_on_dispatch_cpu();
//! let mut guest = Guest::boot(scenario.machine)?;
//! let mut running = RunningScenario::start(&mut guest, &scenario)?;
//! let before = running.record("before")?;
//! running.guest.run("taskset -p -c 6 $(pidof backupd)")?;
//! let after = running.record("after")?;
//! running.stop()?;
//! # anyhow::Ok(())
//! ```

mod capture;
mod guest;
mod guest_threads;
mod initramfs;
mod machine;
mod running;
mod scenario;
pub mod scenarios;
mod schedstat_log;
mod truth;
mod verdict;

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
pub use capture::Capture;
pub use guest::Guest;
pub use guest_threads::{GuestThread, GuestThreads, ThreadName};
pub use machine::Machine;
pub use running::RunningScenario;
pub use scenario::{Action, ProcessSpec, Scenario};
pub use schedstat_log::Shares;
pub use truth::{Planted, Truth};
pub use verdict::Verdict;

pub use crate::programs::results_folder;

/// Lends this process's guest of that kind, booted on first use.
///
/// Callers take turns, since guests that work at once disturb each other's timing. After a failure, which may have
/// left a scenario standing, the next caller gets a new guest.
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

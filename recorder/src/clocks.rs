//! The kernel's clocks that the standard library does not give as numbers.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Unlike an `Instant`, it can be handed to another process.
pub fn monotonic_us() -> u64 {
    read(ClockId::Monotonic).as_micros() as u64
}

pub fn thread_cpu_time() -> Duration {
    read(ClockId::ThreadCPUTime)
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

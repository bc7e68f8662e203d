//! Notices steps of the host's clock. Recorded times are monotonic, so a step only parts them from the host's logs.

use schema::host::format_duration_us;

use crate::{header::unix_now_us, messages::Outbox};

/// NTP slews anything under 128 ms, and a slew moves both clocks alike.
const SMALLEST_STEP_US: u64 = 1_000_000;

pub struct WallClock {
    /// What the host's clock makes of the recording's time 0.
    start_unix_us: i64,
}

impl WallClock {
    pub fn new(start_unix_us: i64) -> Self {
        Self { start_unix_us }
    }

    pub fn look(&mut self, outbox: &Outbox) {
        let (before_us, unix_us, after_us) = (outbox.now_us(), unix_now_us(), outbox.now_us());
        let start_unix_us = unix_us - before_us as i64;
        let step_us = start_unix_us.abs_diff(self.start_unix_us);
        // The recorder may have been stopped between the two clocks.
        if step_us >= SMALLEST_STEP_US + (after_us - before_us) {
            let step = format_duration_us(step_us);
            let text = match start_unix_us > self.start_unix_us {
                true => format!("it stepped forward by {step}; times here count on from the start"),
                false => format!("it stepped back by {step}; times here count on from the start"),
            };
            outbox.notice("the clock", text);
            self.start_unix_us = start_unix_us;
        }
    }
}

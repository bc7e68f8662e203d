//! What a slow source is, and how often it is read.

use std::time::Duration;

use crate::messages::Outbox;

/// Something that is read over and over.
pub trait Source: Send + 'static {
    /// Whether the recording's end waits for `finish`, and not just for the first pass.
    const HAS_FINISH: bool = false;

    /// Whether its cost is the time that a pass takes, as for work done elsewhere. Otherwise it is CPU time, so that a
    /// contended host, which delays every pass, is not read less often for it.
    const COSTS_WALL_TIME: bool = false;

    fn cadence(&self) -> Cadence;

    fn pass(&mut self, outbox: &Outbox);

    fn finish(&mut self, _outbox: &Outbox) {}
}

pub struct Cadence {
    pub name: &'static str,
    pub period: Duration,
    /// The largest share of the time that passes may take. A source that is slow on this host is read less often.
    pub duty: f64,
}

impl Cadence {
    pub fn pause_after(&self, length: Duration, cost: Duration) -> Duration {
        self.period.max(cost.div_f64(self.duty)).saturating_sub(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_pass_stretches_the_period() {
        let cadence = Cadence { name: "", period: Duration::from_secs(2), duty: 0.25 };
        let pauses = [100, 1000].map(Duration::from_millis).map(|pass| cadence.pause_after(pass, pass).as_millis());
        assert_eq!(pauses, [1900, 3000]);
    }
}

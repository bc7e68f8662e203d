//! The part of a recording that is replayed.

/// From one sample to another, on the bundle's monotonic clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from_us: u64,
    pub to_us: u64,
}

impl Window {
    pub fn length_us(self) -> u64 {
        self.to_us.saturating_sub(self.from_us)
    }
}

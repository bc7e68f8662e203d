//! A block device's work, added up over intervals, and the rates that `iostat -x` makes of it.

use schema::bundle::{CounterSample, keys};
use serde::Serialize;

use crate::{
    format::rounded,
    replay::counters::{DiskWork, row_pairs},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DiskStats {
    /// Of the intervals in which the device was counted. Zero stands for no data.
    pub length_ms: f64,
    pub reads: f64,
    pub read_bytes: f64,
    pub read_ms: f64,
    pub writes: f64,
    pub write_bytes: f64,
    pub write_ms: f64,
    pub busy_ms: f64,
    pub queued_ms: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rates {
    pub reads_per_s: f64,
    pub read_bytes_per_s: f64,
    /// `None` where no request ended.
    pub read_await_ms: Option<f64>,
    pub writes_per_s: f64,
    pub write_bytes_per_s: f64,
    pub write_await_ms: Option<f64>,
    pub queue_size: f64,
    pub util_pct: f64,
}

impl DiskStats {
    /// Each device that both samples have, with the number of its requests that were under way at the end.
    pub fn all_between<'a>(
        before: &'a CounterSample,
        after: &'a CounterSample,
    ) -> impl Iterator<Item = (&'a str, Self, u64)> {
        let length_us = after.at_us.saturating_sub(before.at_us);
        row_pairs(before, after, keys::host::DISK).filter_map(move |(name, was, now)| {
            let (stats, in_flight) = Self::between(was, now, length_us)?;
            Some((name, stats, in_flight))
        })
    }

    /// `None` if the name has passed to another device, or the counters were reset.
    fn between(was: &[u64], now: &[u64], length_us: u64) -> Option<(Self, u64)> {
        let work = DiskWork::between(was, now).filter(|_| was.get(..2) == now.get(..2) && length_us > 0)?;
        // A time that steps back reads as nearly a whole turn of its 32 bits.
        let times_ms = [work.read_ms, work.write_ms, work.busy_ms, work.queued_ms];
        let stats = Self {
            length_ms: length_us as f64 / 1000.0,
            reads: work.reads as f64,
            read_bytes: work.read_bytes as f64,
            read_ms: work.read_ms as f64,
            writes: work.writes as f64,
            write_bytes: work.write_bytes as f64,
            write_ms: work.write_ms as f64,
            busy_ms: work.busy_ms as f64,
            queued_ms: work.queued_ms as f64,
        };
        times_ms.iter().all(|&time_ms| time_ms < 1 << 31).then_some((stats, work.in_flight))
    }

    /// Adds another stretch of time.
    pub fn add(&mut self, more: &Self) {
        self.length_ms += more.length_ms;
        self.reads += more.reads;
        self.read_bytes += more.read_bytes;
        self.read_ms += more.read_ms;
        self.writes += more.writes;
        self.write_bytes += more.write_bytes;
        self.write_ms += more.write_ms;
        self.busy_ms += more.busy_ms;
        self.queued_ms += more.queued_ms;
    }

    /// Adds another device's work in the same time.
    pub fn add_beside(&mut self, other: &Self) {
        let (length_ms, busy_ms) = (self.length_ms.max(other.length_ms), self.busy_ms.max(other.busy_ms));
        self.add(other);
        (self.length_ms, self.busy_ms) = (length_ms, busy_ms);
    }

    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|part| sum.add(part));
        sum
    }

    pub fn requests(&self) -> f64 {
        self.reads + self.writes
    }

    pub fn read_await_ms(&self) -> Option<f64> {
        (self.reads > 0.0).then(|| self.read_ms / self.reads)
    }

    /// Of reads and writes together.
    pub fn await_ms(&self) -> Option<f64> {
        (self.requests() > 0.0).then(|| (self.read_ms + self.write_ms) / self.requests())
    }

    pub fn rates(&self) -> Option<Rates> {
        let per_s = |amount: f64| rounded(1000.0 * amount / self.length_ms);
        // Flash answers in tens of microseconds.
        let mean_ms = |time_ms: f64, count: f64| (count > 0.0).then(|| (1e4 * time_ms / count).round() / 1e4);
        (self.length_ms > 0.0).then(|| Rates {
            reads_per_s: per_s(self.reads),
            read_bytes_per_s: per_s(self.read_bytes).round(),
            read_await_ms: mean_ms(self.read_ms, self.reads),
            writes_per_s: per_s(self.writes),
            write_bytes_per_s: per_s(self.write_bytes).round(),
            write_await_ms: mean_ms(self.write_ms, self.writes),
            queue_size: rounded(self.queued_ms / self.length_ms),
            util_pct: rounded((100.0 * self.busy_ms / self.length_ms).min(100.0)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAS: [u64; 13] = [8, 16, 100, 0, 800, u32::MAX as u64 - 99, 0, 0, 0, 0, 0, 5000, 9000];
    const NOW: [u64; 13] = [8, 16, 124, 0, 1184, 1868, 0, 0, 0, 0, 1, 6968, 10968];

    #[test]
    fn rates_are_those_of_iostat_across_a_wrap_of_the_read_time() {
        let rates = DiskStats::between(&WAS, &NOW, 2_000_000).unwrap().0.rates().unwrap();
        assert_eq!((rates.reads_per_s, rates.read_bytes_per_s, rates.read_await_ms), (12.0, 98_304.0, Some(82.0)));
        assert_eq!((rates.write_await_ms, rates.queue_size, rates.util_pct), (None, 0.98, 98.4));
    }

    #[test]
    fn a_reset_another_device_or_a_time_that_steps_back_is_a_gap() {
        let altered = |field: usize, value: u64| {
            let mut now = NOW;
            now[field] = value;
            DiskStats::between(&WAS, &now, 2_000_000)
        };
        assert_eq!([altered(2, 3), altered(1, 32), altered(11, 40)], [None; 3]);
        assert_eq!(DiskStats::default().rates(), None);
    }
}

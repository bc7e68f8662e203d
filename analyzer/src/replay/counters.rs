//! Counter streams, as pairs of neighbouring samples.

use schema::{
    bundle::{CounterSample, CounterStream, Counters, Error, Reader, keys},
    host::CpuId,
};

use super::{progress::Pass, window::Window};

/// Calls `visit` with each two neighbouring samples inside `window` that have no gap between them.
pub fn for_each_pair<E: From<Error>>(
    reader: &Reader,
    stream: CounterStream,
    window: Window,
    mut visit: impl FnMut(&CounterSample, &CounterSample) -> Result<(), E>,
) -> Result<(), E> {
    let mut before: Option<CounterSample> = None;
    let pass = Pass::begin(Some(stream), window);
    for decoded in reader.counter_samples(stream, window.from_us) {
        let decoded = decoded?;
        let after = decoded.sample;
        if after.at_us > window.to_us {
            break;
        }
        pass.reach(after.at_us);
        if let Some(before) =
            before.filter(|before| (window.from_us..after.at_us).contains(&before.at_us) && !decoded.follows_gap)
        {
            visit(&before, &after)?;
        }
        before = Some(after);
    }
    Ok(())
}

/// The last sample up to `at_us`, or else the first. Empty if the stream is.
pub fn sample_at(reader: &Reader, stream: CounterStream, at_us: u64) -> Result<Counters, Error> {
    let mut found = None;
    for decoded in reader.counter_samples(stream, at_us) {
        let sample = decoded?.sample;
        if sample.at_us > at_us && found.is_some() {
            break;
        }
        found = Some(sample.counters);
    }
    Ok(found.unwrap_or_default())
}

/// The rows whose names start with `prefix`, each under the rest of its name.
pub fn rows<'a>(counters: &'a Counters, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a [u64])> {
    counters.range(prefix.to_owned()..).map_while(move |(name, values)| Some((name.strip_prefix(prefix)?, &values[..])))
}

/// The rows with this prefix that both samples have: the rest of the name, the values before, and after.
pub fn row_pairs<'a>(
    before: &'a CounterSample,
    after: &'a CounterSample,
    prefix: &'a str,
) -> impl Iterator<Item = (&'a str, &'a [u64], &'a [u64])> {
    rows(&after.counters, prefix)
        .filter_map(move |(name, now)| Some((name, &before.counters.get(&[prefix, name].concat())?[..], now)))
}

/// How far a row's first value moved. `None` if it is missing at either end, or was reset.
pub fn moved(before: &CounterSample, after: &CounterSample, key: &str) -> Option<u64> {
    after.counters.get(key)?.first()?.checked_sub(*before.counters.get(key)?.first()?)
}

/// How one CPU spent an interval. Guest time is part of `user` and `nice`.
#[derive(Clone, Copy, Debug)]
pub struct CpuTicks {
    pub user: f64,
    pub nice: f64,
    pub system: f64,
    pub idle: f64,
    pub iowait: f64,
    pub irq: f64,
    pub softirq: f64,
    pub steal: f64,
}

impl CpuTicks {
    /// Each CPU that was online at both samples, in the order of their ids.
    pub fn between(before: &CounterSample, after: &CounterSample) -> Vec<(CpuId, Self)> {
        let of_cpu = |(name, was, now): (&str, &[u64], &[u64])| {
            // Counters that fell were reset, as some kernels do at hotplug. Time can pass between idle and iowait.
            let has_fallen = |kinds: &[usize]| {
                let sum = |row: &[u64]| -> u128 {
                    kinds.iter().filter_map(|&kind| row.get(kind)).map(|&ticks| u128::from(ticks)).sum()
                };
                sum(now) + 1 < sum(was)
            };
            if [&[0, 1][..], &[2], &[3, 4], &[5], &[6], &[7]].into_iter().any(has_fallen) {
                return None;
            }
            // The kernel's iowait can step back a little.
            let ticks =
                |kind: usize| now.get(kind).zip(was.get(kind)).map_or(0, |(now, was)| now.saturating_sub(*was)) as f64;
            let [user, nice, system, idle, iowait, irq, softirq, steal] = std::array::from_fn(ticks);
            Some((name.parse().ok()?, Self { user, nice, system, idle, iowait, irq, softirq, steal }))
        };
        let mut cpus: Vec<_> = row_pairs(before, after, keys::host::CPU).filter_map(of_cpu).collect();
        cpus.sort_by_key(|&(cpu, _)| cpu);
        cpus
    }

    pub fn total(self) -> f64 {
        self.busy() + self.idle + self.iowait + self.steal
    }

    pub fn busy(self) -> f64 {
        self.user + self.nice + self.system + self.irq + self.softirq
    }

    /// `None` if the interval was too short for one tick.
    pub fn pct(self, ticks: f64) -> Option<f64> {
        (self.total() > 0.0).then(|| 100.0 * ticks / self.total())
    }
}

/// What one block device did in an interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiskWork {
    pub reads: u64,
    pub read_bytes: u64,
    pub read_ms: u64,
    pub writes: u64,
    pub write_bytes: u64,
    pub write_ms: u64,
    /// Requests under way at the end.
    pub in_flight: u64,
    pub busy_ms: u64,
    /// The time of all requests together, queueing included.
    pub queued_ms: u64,
}

impl DiskWork {
    /// From two rows of a disk's counters. `None` if it was replaced or reset between them.
    pub fn between(was: &[u64], now: &[u64]) -> Option<Self> {
        const SECTOR_BYTES: u64 = 512;
        // Fields count from 1 after the device's name, as in the kernel's iostats.rst; a row starts with major and minor.
        let pair = |field: usize| was.get(field + 1).zip(now.get(field + 1));
        let count = |field| pair(field).and_then(|(was, now)| now.checked_sub(*was));
        // Times are 32 bits wide, and wrap within days on a busy disk.
        let time_ms = |field| pair(field).map(|(was, now)| u64::from(now.wrapping_sub(*was) as u32));
        Some(Self {
            reads: count(1)?,
            read_bytes: count(3)?.checked_mul(SECTOR_BYTES)?,
            read_ms: time_ms(4)?,
            writes: count(5)?,
            write_bytes: count(7)?.checked_mul(SECTOR_BYTES)?,
            write_ms: time_ms(8)?,
            in_flight: *pair(9)?.1,
            busy_ms: time_ms(10)?,
            queued_ms: time_ms(11)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_s_times_wrap_and_a_reset_gives_no_numbers() {
        let was = [8, 0, 10, 0, 80, u64::from(u32::MAX) - 1, 5, 0, 16, 7, 0, 100, 200];
        let now = [8, 0, 14, 0, 88, 3, 6, 0, 18, 9, 2, 150, 300];
        let work = DiskWork::between(&was, &now).unwrap();
        assert_eq!((work.reads, work.read_bytes, work.read_ms, work.write_bytes), (4, 4096, 5, 1024));
        assert_eq!((work.in_flight, work.busy_ms, work.queued_ms), (2, 50, 100));
        assert_eq!(DiskWork::between(&now, &was), None);
    }
}

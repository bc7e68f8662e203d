//! How much each process, each block device and each NFS mount read over the window.

use std::collections::BTreeMap;

use schema::{
    bundle::{CounterSample, CounterStream, Error, keys, keys::process_counters as key},
    host::disks::DeviceNumber,
};

use super::DiskStats;
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::Model,
    replay::{
        counters::{for_each_pair, rows, sample_at},
        window::Window,
    },
};

/// The recorder takes the processes' last totals a moment after its last tick.
const LAST_TOTALS_US: u64 = 1_000_000;

#[derive(Default)]
pub struct Traffic {
    /// One whose counters could not be read twice is absent.
    pub processes: BTreeMap<ProcessIndex, ProcessIo>,
    /// By mount point.
    pub nfs: BTreeMap<String, NfsWork>,
    /// Bytes a second, by name. A device that was not there throughout is absent.
    pub device_reads: BTreeMap<String, f64>,
    pub device_names: Vec<(DeviceNumber, String)>,
    /// The time that the processes' and the mounts' counts are of.
    length_s: f64,
}

#[derive(Clone, Copy, Default)]
pub struct ProcessIo {
    /// By `read` and its kin, of pipes and sockets too.
    pub asked_bytes: f64,
    /// From storage, for mapped files and read-ahead too.
    pub read_bytes: f64,
    pub written_bytes: f64,
}

#[derive(Clone, Copy, Default)]
pub struct NfsWork {
    pub read_bytes: f64,
    /// Reads, writes and look-ups, and their time from call to reply.
    pub requests: f64,
    pub request_ms: f64,
}

impl Traffic {
    pub fn gather(model: &Model) -> Result<Self, Error> {
        let (reader, mut traffic) = (&model.recording.reader, Self::default());
        let id_of = |main: ThreadIndex| model.activity.threads[main].thread.id.to_string();
        let positions: BTreeMap<String, ProcessIndex> = model
            .processes
            .list
            .iter()
            .map(|process| id_of(process.threads[0]))
            .zip(model.processes.list.keys())
            .collect();
        let window = Window { to_us: model.window.to_us.saturating_add(LAST_TOTALS_US), ..model.window };
        for_each_pair(reader, CounterStream::Processes, window, |before, after| {
            traffic.length_s += (after.at_us - before.at_us) as f64 / 1e6;
            traffic.add_processes(model, &positions, before, after);
            traffic.add_nfs(before, after);
            Ok::<_, Error>(())
        })?;

        let host_at =
            |at_us| sample_at(reader, CounterStream::Host, at_us).map(|counters| CounterSample { at_us, counters });
        let (first, last) = (host_at(model.window.from_us)?, host_at(model.window.to_us)?);
        let reads = DiskStats::all_between(&first, &last);
        traffic.device_reads =
            reads.map(|(name, stats, _)| (name.to_owned(), 1000.0 * stats.read_bytes / stats.length_ms)).collect();
        for (name, values) in rows(&last.counters, keys::host::DISK) {
            if let &[major, minor, ..] = values {
                traffic.device_names.push((DeviceNumber { major: major as u32, minor: minor as u32 }, name.to_owned()));
            }
        }
        Ok(traffic)
    }

    fn add_processes(
        &mut self,
        model: &Model,
        positions: &BTreeMap<String, ProcessIndex>,
        before: &CounterSample,
        after: &CounterSample,
    ) {
        let totals_in = |sample: &CounterSample| -> BTreeMap<ProcessIndex, [u64; 3]> {
            let totals = sample.counters.iter().filter_map(|(name, values)| {
                let id = name.strip_suffix(key::IO)?.strip_suffix('/')?;
                let &[asked, _, _, _, read, written, ..] = &values[..] else { return None };
                Some((*positions.get(id)?, [asked, read, written]))
            });
            totals.collect()
        };
        let (mut were, are) = (totals_in(before), totals_in(after));
        // A parent takes over the totals of the children that it reaps, which have been counted already.
        let gone: Vec<_> =
            were.iter().filter(|(process, _)| !are.contains_key(process)).map(|(&a, &b)| (a, b)).collect();
        for (child, totals) in gone {
            let heir = model.processes.lineage(child).find(|ancestor| are.contains_key(ancestor));
            if let Some(own) = heir.and_then(|heir| were.get_mut(&heir)) {
                own.iter_mut().zip(totals).for_each(|(own, more)| *own = own.saturating_add(more));
            }
        }
        for (process, now) in are {
            let main = &model.activity.threads[model.processes.list[process].threads[0]];
            let is_new = main.is_born && !self.processes.contains_key(&process);
            let Some(was) = were.get(&process).copied().or(is_new.then_some([0; 3])) else { continue };
            let [asked, read, written] = [0, 1, 2].map(|kind| now[kind].saturating_sub(was[kind]) as f64);
            let io = self.processes.entry(process).or_default();
            io.asked_bytes += asked;
            io.read_bytes += read;
            io.written_bytes += written;
        }
    }

    /// The counters are the mount's, so every process that sees it shows the same.
    fn add_nfs(&mut self, before: &CounterSample, after: &CounterSample) {
        let mut lines = BTreeMap::new();
        for (name, now) in &after.counters {
            if let Some(line) = name.split_once('/').and_then(|(_, rest)| rest.strip_prefix(key::NFS)?.rsplit_once('/'))
                && let Some(was) = before.counters.get(name)
            {
                lines.entry(line).or_insert((was, now));
            }
        }
        for ((point, line), (was, now)) in lines {
            let moved = |field: usize| Some(now.get(field)?.checked_sub(*was.get(field)?)? as f64);
            let work = self.nfs.entry(format!("/{point}").replace("\\040", " ")).or_default();
            // `bytes` has what was read from the server fifth. An operation has its count first and its time eighth.
            match (line, moved(0).zip(moved(7))) {
                ("bytes", _) => work.read_bytes += moved(4).unwrap_or(0.0),
                (_, Some((count, time_ms))) => {
                    work.requests += count;
                    work.request_ms += time_ms;
                }
                _ => {}
            }
        }
    }

    /// For an amount of a process or a mount.
    pub fn per_s(&self, amount: f64) -> f64 {
        if self.length_s > 0.0 { amount / self.length_s } else { 0.0 }
    }

    /// Bytes a second from storage. `None` if it is known of none of them.
    pub fn reads_of(&self, processes: impl IntoIterator<Item = ProcessIndex>) -> Option<f64> {
        let known = processes.into_iter().filter_map(|process| self.processes.get(&process));
        known.map(|io| self.per_s(io.read_bytes)).reduce(|one, other| one + other)
    }
}

impl ProcessIo {
    /// The part of its reading that the page cache did not have.
    pub fn miss_share(&self) -> Option<f64> {
        let all_bytes = self.asked_bytes.max(self.read_bytes);
        (all_bytes > 0.0).then(|| self.read_bytes / all_bytes)
    }
}

impl NfsWork {
    pub fn await_ms(&self) -> Option<f64> {
        (self.requests > 0.0).then(|| self.request_ms / self.requests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_that_two_processes_show_counts_once() {
        let sample = |count: u64| {
            let lines = [
                ("READ", vec![count, count, 0, 0, 0, 0, 0, 30 * count]),
                ("bytes", vec![0, 0, 0, 0, 512 * count, 0, 0, 0]),
            ];
            let rows = ["7@1", "9@1"].into_iter().flat_map(|id| {
                lines.iter().map(move |(line, values)| (format!("{id}/nfs/mnt/my\\040data/{line}"), values.clone()))
            });
            CounterSample { at_us: count, counters: rows.collect() }
        };
        let mut traffic = Traffic::default();
        traffic.add_nfs(&sample(100), &sample(110));
        let work = traffic.nfs["/mnt/my data"];
        assert_eq!((work.requests, work.await_ms(), work.read_bytes), (10.0, Some(30.0), 5120.0));
    }
}

//! All the processes of the host, from tick to tick.

use std::collections::{BTreeMap, BTreeSet};

use rustix::io::Errno;
use schema::{
    bundle::{Field, Header, ThreadSample},
    host::KnownName,
};

use super::{
    proc_dir::ProcDir,
    process::{Rotation, WatchedProcess},
    thread::Reads,
};
use crate::{cpus::ReservedCpus, shared_state::ProcessSummary};

/// How many sleeping threads have their `stat` read each second, in the job and again outside it.
const STAT_READS_PER_S: u64 = 200;

/// Likewise for asking their masks.
const MASK_READS_PER_S: u64 = 2500;

/// /proc is listed this often even if the fork count stands still, which it does under lxcfs.
const TICKS_BETWEEN_LISTINGS: u64 = 10;

/// Times are kept to this fraction of the interval, which is 0.01 percentage points of a thread's share.
const STEPS_PER_INTERVAL: u64 = 10_000;

/// And never more coarsely than this.
const COARSEST_RESOLUTION_US: u64 = 100;

pub struct Tasks {
    reads: Reads,
    processes: BTreeMap<u32, WatchedProcess>,
    listed_at_fork_count: Option<u64>,
    most_denied: usize,
    tick_number: u64,
    interval_ms: u64,
    page_bytes: u64,
    tick_us: u64,
}

impl Tasks {
    pub fn new(proc_dir: ProcDir, header: &Header) -> Self {
        let resolution_us = (header.interval_us / STEPS_PER_INTERVAL).clamp(1, COARSEST_RESOLUTION_US);
        Self {
            reads: Reads { proc_dir, has_schedstat: false, resolution_us },
            processes: BTreeMap::new(),
            listed_at_fork_count: None,
            most_denied: 0,
            tick_number: 0,
            interval_ms: header.interval_us / 1000,
            page_bytes: header.page_bytes,
            tick_us: 1_000_000 / header.ticks_per_s,
        }
    }

    /// Meets the threads that are there before the first sample.
    pub fn discover(&mut self) {
        self.meet_new_processes(false);
    }

    pub fn sample(
        &mut self,
        at_us: u64,
        fork_count: Option<u64>,
        job_pids: &BTreeSet<u32>,
        is_last: bool,
    ) -> ThreadSample {
        let mut sample = ThreadSample { at_us, ..ThreadSample::default() };
        let mut thread_counts = [0, 0];
        let process_count = self.processes.len();
        // Counters come first and in a fixed order, so that each thread is read at the same point of every tick.
        self.processes.retain(|pid, process| {
            let is_job = job_pids.contains(pid);
            process.read_counters(is_job, &mut self.reads, &mut sample.exited);
            thread_counts[usize::from(is_job)] += process.threads.len() as u64;
            !process.threads.is_empty()
        });
        let may_have_new =
            fork_count.is_none() || fork_count != self.listed_at_fork_count || self.processes.len() < process_count;
        if may_have_new || self.tick_number.is_multiple_of(TICKS_BETWEEN_LISTINGS) {
            self.listed_at_fork_count = fork_count;
            self.meet_new_processes(true);
        }
        let rotations = thread_counts.map(|thread_count| {
            let stride = |reads_per_s: u64| (thread_count * 1000).div_ceil(reads_per_s * self.interval_ms).max(1);
            let (stat_stride, mask_stride) = (stride(STAT_READS_PER_S), stride(MASK_READS_PER_S));
            Rotation { tick_number: self.tick_number, is_last, stat_stride, mask_stride }
        });
        self.processes.retain(|pid, process| {
            process.end_tick(rotations[usize::from(job_pids.contains(pid))], &mut self.reads, &mut sample);
            !process.threads.is_empty()
        });
        self.tick_number += 1;
        sample
    }

    fn meet_new_processes(&mut self, is_newborn: bool) {
        let mut denied_count = 0;
        for pid in self.reads.proc_dir.list_processes().unwrap_or_default() {
            if !self.processes.contains_key(&pid) {
                match WatchedProcess::meet(pid, is_newborn, &mut self.reads) {
                    Ok(process) => drop(self.processes.insert(pid, process)),
                    Err(error) => denied_count += usize::from(matches!(error, Errno::ACCESS | Errno::PERM)),
                }
            }
        }
        self.most_denied = self.most_denied.max(denied_count);
    }

    pub fn add_reserved_cpus(&self, job_pids: &BTreeSet<u32>, own_pid: Option<u32>, reserved: &mut ReservedCpus) {
        for (&pid, process) in self.processes.iter().filter(|&(&pid, _)| Some(pid) != own_pid) {
            let job_pid = job_pids.contains(&pid).then_some(pid);
            for thread in &process.threads {
                let is_key = thread.is_key(job_pid);
                if is_key || thread.is_active() || thread.needs_every_tick() {
                    reserved.add(&thread.record, is_key);
                }
            }
        }
    }

    pub fn thread_count(&self) -> usize {
        self.processes.values().map(|process| process.threads.len()).sum()
    }

    /// The most processes that one listing showed and we were not allowed to read.
    pub fn most_denied(&self) -> usize {
        self.most_denied
    }

    /// The live user processes, for the slow sources.
    pub fn summaries(&self) -> Vec<ProcessSummary> {
        self.processes.values().filter_map(|process| self.summary(process)).collect()
    }

    fn summary(&self, process: &WatchedProcess) -> Option<ProcessSummary> {
        let main = &process.main_thread()?.record;
        if main.get(Field::IsKernel) == Some(1) {
            return None;
        }
        let cpu_us = process.threads.iter().map(|thread| thread.cpu_us(self.tick_us));
        Some(ProcessSummary {
            id: main.id,
            parent_pid: main.get(Field::ParentPid).unwrap_or(0) as u32,
            name: main.name.clone(),
            cpu_us: cpu_us.fold(process.exited_us(), u64::saturating_add),
            resident_bytes: main.get(Field::ResidentPages).unwrap_or(0).saturating_mul(self.page_bytes),
            has_job_thread: process.threads.iter().any(|thread| thread.known.is_some_and(KnownName::marks_job)),
        })
    }
}

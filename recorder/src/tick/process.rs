//! One process under watch: finds the threads that ran while reading as few of the others as it can.
//!
//! A process's CPU clock is the sum of its threads' schedstat run times, plus that of its exited threads. So if the
//! clock has not moved, no thread ran; and once the threads read so far explain all of its movement, no other did.

use rustix::io::Errno;
use schema::bundle::{Field, Thread, ThreadSample};

use super::thread::{ProcessWide, Reads, WatchedThread};

/// Which sleeping threads get a turn in this tick. Others can rename, re-pin or wake them without their running.
#[derive(Clone, Copy)]
pub struct Rotation {
    pub tick_number: u64,
    /// The last tick gives every thread a turn, so that the recording ends with nothing stale.
    pub is_last: bool,
    /// One thread in this many has its `stat` read.
    pub stat_stride: u64,
    /// One thread in this many has its mask asked for, which is far cheaper.
    pub mask_stride: u64,
}

impl Rotation {
    fn is_turn(self, stride: u64, tid: u32) -> bool {
        self.is_last || (self.tick_number + u64::from(tid)).is_multiple_of(stride)
    }
}

pub struct WatchedProcess {
    pid: u32,
    /// In tid order.
    pub threads: Vec<WatchedThread>,
    /// The CPU clock as it stood before the last search.
    searched_clock_ns: Option<u64>,
    /// The clock's share that belongs to exited threads, or less. Too little only makes a search read every thread.
    exited_ns: Option<i64>,
}

impl WatchedProcess {
    pub fn meet(pid: u32, is_newborn: bool, reads: &mut Reads) -> Result<Self, Errno> {
        let mut process =
            Self { pid, threads: Vec::new(), searched_clock_ns: reads.proc_dir.process_cpu_ns(pid), exited_ns: None };
        let process_wide = process.meet_new_threads(is_newborn, reads)?;
        process.apply(process_wide);
        process.exited_ns = process.searched_clock_ns.map(|clock_ns| process.unexplained_ns(clock_ns));
        Ok(process)
    }

    pub fn main_thread(&self) -> Option<&WatchedThread> {
        self.position(self.pid).ok().map(|position| &self.threads[position])
    }

    /// The CPU time of its threads that have exited, as far as it is known.
    pub fn exited_us(&self) -> u64 {
        self.exited_ns.unwrap_or(0).max(0) as u64 / 1000
    }

    fn position(&self, tid: u32) -> Result<usize, usize> {
        self.threads.binary_search_by_key(&tid, |thread| thread.tid)
    }

    /// Brings the counters of every thread up to date, and notes the tids that are gone in `exited`.
    pub fn read_counters(&mut self, is_job: bool, reads: &mut Reads, exited: &mut Vec<u32>) {
        let clock_ns = reads.proc_dir.process_cpu_ns(self.pid);
        let is_explained = clock_ns.is_some() && clock_ns == self.searched_clock_ns || self.search(reads);
        // Time that no thread accounts for may be a new thread's. Without schedstat, a short run does not show at all.
        let may_hide_birth = !is_explained && (clock_ns.is_some() || !reads.has_schedstat);
        self.searched_clock_ns = clock_ns;

        let mut process_wide = None;
        for thread in &mut self.threads {
            let is_key = thread.is_key(is_job.then_some(self.pid));
            if !(thread.has_run || is_key || thread.needs_every_tick()) {
                continue;
            }
            process_wide = thread.refresh(reads).or(process_wide);
            if thread.has_run || thread.lacks_switches() || !reads.has_schedstat || !reads.proc_dir.is_ours() {
                thread.read_status(reads);
            }
            thread.read_affinity(reads);
            if is_key { thread.read_key_details(reads) } else { thread.forget_key_details() }
        }

        if may_hide_birth && process_wide.is_none() {
            process_wide = self.threads.first_mut().and_then(|thread| thread.refresh(reads));
        }
        let has_new_members = self.follow_membership(process_wide, reads, exited);
        // Every live thread has now been read, so the rest of the clock is exited threads' time.
        if has_new_members || !is_explained {
            let unexplained_ns = clock_ns.map(|clock_ns| self.unexplained_ns(clock_ns));
            self.exited_ns = if has_new_members { unexplained_ns } else { self.exited_ns.max(unexplained_ns) };
        }
    }

    /// Probes the active threads, then the others until the clock is explained. Tells whether it was.
    fn search(&mut self, reads: &mut Reads) -> bool {
        let mut idle_positions = Vec::with_capacity(self.threads.len());
        for (position, thread) in self.threads.iter_mut().enumerate() {
            if thread.is_active() { thread.probe(reads) } else { idle_positions.push(position) }
        }
        if idle_positions.is_empty() {
            return false;
        }
        let clock_ns = reads.proc_dir.process_cpu_ns(self.pid).filter(|_| reads.has_schedstat);
        let mut missing_ns =
            clock_ns.zip(self.exited_ns).map(|(clock_ns, exited_ns)| self.unexplained_ns(clock_ns) - exited_ns);
        for position in idle_positions {
            if missing_ns == Some(0) {
                return true;
            }
            let thread = &mut self.threads[position];
            let before_ns = thread.run_ns();
            thread.probe(reads);
            missing_ns = missing_ns.map(|missing_ns| missing_ns - thread.run_ns().wrapping_sub(before_ns) as i64);
        }
        false
    }

    fn unexplained_ns(&self, clock_ns: u64) -> i64 {
        self.threads.iter().fold(clock_ns, |left_ns, thread| left_ns.wrapping_sub(thread.run_ns())) as i64
    }

    /// Drops the threads that are gone and lists the folder if the count is off. Tells whether either happened.
    fn follow_membership(
        &mut self,
        process_wide: Option<ProcessWide>,
        reads: &mut Reads,
        exited: &mut Vec<u32>,
    ) -> bool {
        let exited_before = exited.len();
        exited.extend(self.threads.extract_if(.., |thread| thread.is_gone).map(|thread| thread.tid));
        let is_count_off = process_wide.is_some_and(|wide| wide.thread_count != Some(self.threads.len() as u64));
        let has_changed = exited.len() > exited_before || is_count_off;
        // With no thread left, the PID may be anyone's, even a tid. If it is a process, the list of processes has it.
        let needs_listing = has_changed && !self.threads.is_empty();
        let from_new_threads = needs_listing.then(|| self.meet_new_threads(true, reads).ok()).flatten().flatten();
        self.apply(from_new_threads.or(process_wide));
        has_changed
    }

    fn meet_new_threads(&mut self, is_newborn: bool, reads: &mut Reads) -> Result<Option<ProcessWide>, Errno> {
        let mut tids = reads.proc_dir.list_threads(self.pid)?;
        tids.retain(|&tid| self.position(tid).is_err());
        self.threads.reserve_exact(tids.len());
        let mut process_wide = None;
        for tid in tids {
            match WatchedThread::meet(self.pid, tid, is_newborn, reads) {
                Ok((thread, wide)) => {
                    self.threads.push(thread);
                    process_wide = Some(wide);
                }
                Err(error @ (Errno::ACCESS | Errno::PERM)) if self.threads.is_empty() => return Err(error),
                Err(_) => {}
            }
        }
        self.threads.sort_by_key(|thread| thread.tid);
        Ok(process_wide)
    }

    fn apply(&mut self, process_wide: Option<ProcessWide>) {
        if let (Some(wide), Ok(position)) = (process_wide, self.position(self.pid)) {
            self.threads[position].set(Field::ChildrenTicks, wide.children_ticks);
            self.threads[position].set(Field::ResidentPages, wide.resident_pages);
        }
    }

    /// Gives sleeping threads their turn, then adds what changed in this tick to `sample`.
    pub fn end_tick(&mut self, rotation: Rotation, reads: &mut Reads, sample: &mut ThreadSample) {
        let mut process_wide = None;
        for thread in self.threads.iter_mut().filter(|thread| !thread.has_run) {
            let tid = thread.tid;
            if rotation.is_turn(rotation.stat_stride, tid) {
                process_wide = thread.refresh(reads).or(process_wide);
                if !reads.proc_dir.is_ours() || thread.lacks_switches() && !rotation.is_last {
                    thread.read_status(reads);
                }
            }
            if rotation.is_turn(rotation.mask_stride, tid) {
                thread.read_affinity(reads);
            }
        }
        if self.follow_membership(process_wide, reads, &mut sample.exited) {
            (self.searched_clock_ns, self.exited_ns) = (None, None);
        }
        for thread in &mut self.threads {
            if std::mem::take(&mut thread.is_dirty) {
                sample.updated.push(Thread::clone(&thread.record));
            }
            thread.end_tick();
        }
    }
}

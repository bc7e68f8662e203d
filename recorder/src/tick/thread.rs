//! One thread under watch: its last known record, and the reads that bring it up to date.

use rustix::io::Errno;
use schema::{
    bundle::{Field, TaskId, Thread},
    host::{KnownName, known_name},
};

use super::{
    descriptors::{Kept, Use},
    proc_dir::ProcDir,
};
use crate::task_text::{Schedstat, Stat, keyed_value, number};

/// A thread counts as active for this many ticks after it last ran.
const ACTIVE_TICKS: u32 = 10;

/// A new thread is read whole for this many ticks: its creator often names and pins it while it sleeps.
const YOUNG_TICKS: u32 = 2;

const PF_KTHREAD: u64 = 0x0020_0000;

/// What reading any thread needs.
pub struct Reads {
    pub proc_dir: ProcDir,
    /// Some kernels lack schedstat, or fill it with zeros. One thread with other numbers proves it good.
    pub has_schedstat: bool,
    /// Run and wait times are rounded down to a multiple of this, which makes them compress far better.
    pub resolution_us: u64,
}

/// What any thread's `stat` says of its whole process.
#[derive(Clone, Copy)]
pub struct ProcessWide {
    pub thread_count: Option<u64>,
    pub children_ticks: Option<u64>,
    pub resident_pages: Option<u64>,
}

/// Every tick walks all of these, so what it needs of a sleeping thread is kept together, and the rest boxed.
pub struct WatchedThread {
    pub tid: u32,
    pub record: Box<Thread>,
    is_runnable_or_blocked: bool,
    /// Whether `record` has changed since it was last handed on.
    pub is_dirty: bool,
    /// Whether its counters moved in this tick.
    pub has_run: bool,
    pub is_gone: bool,
    pub known: Option<&'static KnownName>,
    schedstat: Schedstat,
    idle_ticks: u32,
    young_ticks: u32,
    schedstat_file: Option<Kept>,
    stat_file: Option<Kept>,
    status_file: Option<Kept>,
}

impl WatchedThread {
    /// Reads a thread for the first time. A newborn one is followed closely at first.
    pub fn meet(pid: u32, tid: u32, is_newborn: bool, reads: &mut Reads) -> Result<(Self, ProcessWide), Errno> {
        let text = reads.proc_dir.read(pid, tid, "stat", &mut None, Use::Rare)?;
        let stat = Stat::parse(text).ok_or(Errno::INVAL)?;
        let mut thread = Self {
            tid,
            record: Box::new(Thread::new(TaskId { tid, start_ticks: stat.get(Stat::START_TICKS).unwrap_or(0) }, pid)),
            is_runnable_or_blocked: false,
            is_dirty: true,
            has_run: false,
            is_gone: false,
            known: None,
            schedstat: Schedstat::default(),
            idle_ticks: ACTIVE_TICKS,
            young_ticks: if is_newborn { YOUNG_TICKS } else { 0 },
            schedstat_file: None,
            stat_file: None,
            status_file: None,
        };
        let process_wide = thread.apply_stat(&stat);
        thread.read_schedstat(reads, Use::Rare);
        // It is the dearest file, and most of the threads that are there at the start will never run.
        if is_newborn || thread.is_runnable_or_blocked || !reads.proc_dir.is_ours() {
            thread.read_status(reads);
        }
        thread.read_affinity(reads);
        (thread.has_run, thread.idle_ticks) = (false, ACTIVE_TICKS);
        Ok((thread, process_wide))
    }

    pub fn run_ns(&self) -> u64 {
        self.schedstat.run_ns
    }

    /// Its CPU time so far.
    pub fn cpu_us(&self, tick_us: u64) -> u64 {
        let ticks = |field| self.record.get(field).unwrap_or(0);
        match self.schedstat.run_ns {
            0 => ticks(Field::UserTicks).saturating_add(ticks(Field::SystemTicks)).saturating_mul(tick_us),
            run_ns => run_ns / 1000,
        }
    }

    pub fn lacks_switches(&self) -> bool {
        self.record.get(Field::VoluntarySwitches).is_none()
    }

    /// `job_pid` is its process's, if that is part of a job.
    pub fn is_key(&self, job_pid: Option<u32>) -> bool {
        self.known.is_some_and(KnownName::is_key) || job_pid == Some(self.tid)
    }

    pub fn is_active(&self) -> bool {
        self.idle_ticks < ACTIVE_TICKS
    }

    /// Whether it can change in ways that matter without running. A stored `R` or `D` is thus never stale.
    pub fn needs_every_tick(&self) -> bool {
        self.young_ticks > 0 || self.is_runnable_or_blocked
    }

    pub fn end_tick(&mut self) {
        self.has_run = false;
        self.young_ticks = self.young_ticks.saturating_sub(1);
        self.idle_ticks = self.idle_ticks.saturating_add(1);
        if self.idle_ticks == ACTIVE_TICKS {
            (self.schedstat_file, self.stat_file, self.status_file) = (None, None, None);
        }
    }

    /// The cheapest read that sets `has_run`.
    pub fn probe(&mut self, reads: &mut Reads) {
        if reads.has_schedstat {
            self.read_schedstat(reads, if self.is_active() { Use::EveryTick } else { Use::Occasional });
        } else {
            let ticks = |record: &Thread| (record.get(Field::UserTicks), record.get(Field::SystemTicks));
            let before = ticks(&self.record);
            self.read_stat(reads, Use::Occasional);
            self.note_run(ticks(&self.record) != before);
        }
    }

    fn note_run(&mut self, has_run: bool) {
        if has_run {
            (self.has_run, self.idle_ticks) = (true, 0);
        }
    }

    fn expected_use(&self) -> Use {
        if self.is_active() { Use::EveryTick } else { Use::Rare }
    }

    fn read_schedstat(&mut self, reads: &mut Reads, expected: Use) {
        let text =
            reads.proc_dir.read(self.record.pid, self.record.id.tid, "schedstat", &mut self.schedstat_file, expected);
        // On a failure `stat` is read next, and tells a thread that is gone from a file that is missing.
        let Some(schedstat) = text.ok().and_then(Schedstat::parse) else { return self.note_run(true) };
        reads.has_schedstat |= schedstat != Schedstat::default();
        self.note_run(schedstat != self.schedstat);
        self.schedstat = schedstat;
        if reads.has_schedstat {
            let rounded_us = |time_ns: u64| Some(time_ns / 1000 / reads.resolution_us * reads.resolution_us);
            self.set(Field::RunUs, rounded_us(schedstat.run_ns));
            self.set(Field::WaitUs, rounded_us(schedstat.wait_ns));
        }
    }

    /// Reads name, state, CPU and policy, and sets `is_gone` if the thread has exited or its tid is another's.
    pub fn refresh(&mut self, reads: &mut Reads) -> Option<ProcessWide> {
        self.read_stat(reads, self.expected_use())
    }

    fn read_stat(&mut self, reads: &mut Reads, expected: Use) -> Option<ProcessWide> {
        let TaskId { tid, start_ticks } = self.record.id;
        let text = reads.proc_dir.read(self.record.pid, tid, "stat", &mut self.stat_file, expected);
        self.is_gone |= matches!(text, Err(Errno::SRCH | Errno::NOENT));
        let stat = Stat::parse(text.ok()?)?;
        self.is_gone |= stat.get(Stat::START_TICKS).unwrap_or(0) != start_ticks;
        (!self.is_gone).then(|| self.apply_stat(&stat))
    }

    fn apply_stat(&mut self, stat: &Stat) -> ProcessWide {
        if *self.record.name != *stat.name {
            self.record.name = stat.name.into();
            self.known = known_name(stat.name, self.record.is_main());
            self.is_dirty = true;
        }
        self.set(Field::State, stat.state());
        self.is_runnable_or_blocked = matches!(self.record.state(), Some('R' | 'D'));
        self.set(Field::NicePlus20, stat.nice_plus_20());
        self.set(Field::IsKernel, stat.get(Stat::FLAGS).map(|flags| (flags & PF_KTHREAD != 0).into()));
        for (field, position) in [
            (Field::ParentPid, Stat::PARENT_PID),
            (Field::LastCpu, Stat::LAST_CPU),
            (Field::Policy, Stat::POLICY),
            (Field::RealtimePriority, Stat::REALTIME_PRIORITY),
            (Field::UserTicks, Stat::USER_TICKS),
            (Field::SystemTicks, Stat::SYSTEM_TICKS),
            (Field::MinorFaults, Stat::MINOR_FAULTS),
            (Field::MajorFaults, Stat::MAJOR_FAULTS),
            (Field::BlockIoTicks, Stat::BLOCK_IO_TICKS),
        ] {
            self.set(field, stat.get(position));
        }
        let children_ticks = stat.get(Stat::CHILDREN_USER_TICKS).zip(stat.get(Stat::CHILDREN_SYSTEM_TICKS));
        ProcessWide {
            thread_count: stat.get(Stat::THREAD_COUNT),
            children_ticks: children_ticks.map(|(user, system)| user.saturating_add(system)),
            resident_pages: stat.get(Stat::RESIDENT_PAGES),
        }
    }

    /// Reads the switches, and the mask where no system call can give it.
    pub fn read_status(&mut self, reads: &mut Reads) {
        let (has_mask, expected) = (!reads.proc_dir.is_ours(), self.expected_use());
        let text = reads.proc_dir.read(self.record.pid, self.record.id.tid, "status", &mut self.status_file, expected);
        let Ok(text) = text else { return };
        self.set(Field::VoluntarySwitches, keyed_value(text, "voluntary_ctxt_switches").and_then(number));
        self.set(Field::InvoluntarySwitches, keyed_value(text, "nonvoluntary_ctxt_switches").and_then(number));
        // Each turn on a CPU counts as a timeslice when it begins, and as a switch when it ends.
        let switches = self.record.get(Field::VoluntarySwitches).zip(self.record.get(Field::InvoluntarySwitches));
        let is_mid_turn = switches
            .is_some_and(|(given, taken)| self.schedstat.timeslices == given.wrapping_add(taken).wrapping_add(1));
        self.set(Field::IsOnCpu, Some((is_mid_turn && self.record.state() == Some('R')).into()));
        let list = has_mask.then(|| keyed_value(text, "Cpus_allowed_list")).flatten();
        if let Some(allowed) = list.and_then(|list| str::from_utf8(list).ok()?.parse().ok()) {
            self.is_dirty |= self.record.allowed != allowed;
            self.record.allowed = allowed;
        }
    }

    pub fn read_affinity(&mut self, reads: &Reads) {
        if reads.proc_dir.is_ours()
            && let Some(allowed) = reads.proc_dir.changed_affinity(self.tid, &self.record.allowed)
        {
            (self.record.allowed, self.is_dirty) = (allowed, true);
        }
    }

    /// Reads what only key threads get: where they sleep, and how often they move.
    pub fn read_key_details(&mut self, reads: &mut Reads) {
        let (pid, tid) = (self.record.pid, self.record.id.tid);
        // The kernel says "0" for a running thread, and to a reader that may not trace it.
        let wchan = reads.proc_dir.read(pid, tid, "wchan", &mut None, Use::Rare).ok().filter(|wchan| *wchan != b"0");
        if *self.record.wchan != *wchan.unwrap_or_default() {
            (self.record.wchan, self.is_dirty) = (wchan.unwrap_or_default().into(), true);
        }
        if self.has_run || self.record.get(Field::Migrations).is_none() {
            let sched = reads.proc_dir.read(pid, tid, "sched", &mut None, Use::Rare).unwrap_or_default();
            self.set(Field::Migrations, keyed_value(sched, "se.nr_migrations").and_then(number));
        }
    }

    /// For a thread that is no longer a key thread, since these would go stale.
    pub fn forget_key_details(&mut self) {
        self.set(Field::Migrations, None);
        if !self.record.wchan.is_empty() {
            (self.record.wchan, self.is_dirty) = (Default::default(), true);
        }
    }

    pub fn set(&mut self, field: Field, value: Option<u64>) {
        self.is_dirty |= self.record.set(field, value);
    }
}

//! The system calls of the tick thread, made without allocating.

use std::{io::Write, mem::MaybeUninit, os::fd::OwnedFd, sync::Arc};

use rustix::{
    fs::{Mode, OFlags, RawDir},
    io::{Errno, pread},
};
use schema::host::CpuSet;

use super::descriptors::{Budget, Kept, Use};
use crate::host_files::HostFiles;

/// Enough for `status` with the masks of 8,192 CPUs and thousands of groups; it grows if not.
const INITIAL_BUFFER_BYTES: usize = 16 << 10;

/// The recorded /proc.
pub struct ProcDir {
    /// `None` for a captured tree without one.
    folder: Option<OwnedFd>,
    /// Whether its PIDs mean the same to our system calls: not so under `--root`, nor for another namespace's /proc.
    is_ours: bool,
    /// In a tree of ordinary files, a kept descriptor would miss a file's replacement.
    is_procfs: bool,
    budget: Arc<Budget>,
    path: Vec<u8>,
    buffer: Vec<u8>,
}

impl ProcDir {
    pub fn open(files: &HostFiles, is_under_root: bool, budget: Arc<Budget>) -> Self {
        let folder = rustix::fs::open(files.path("proc"), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok();
        Self {
            folder,
            is_ours: !is_under_root && files.shares_our_pids(),
            is_procfs: files.is_live(),
            budget,
            path: Vec::new(),
            buffer: vec![0; INITIAL_BUFFER_BYTES],
        }
    }

    pub fn is_ours(&self) -> bool {
        self.is_ours
    }

    pub fn list_processes(&mut self) -> Result<Vec<u32>, Errno> {
        self.list(format_args!("."))
    }

    pub fn list_threads(&mut self, pid: u32) -> Result<Vec<u32>, Errno> {
        self.list(format_args!("{pid}/task"))
    }

    fn list(&mut self, path: std::fmt::Arguments) -> Result<Vec<u32>, Errno> {
        let mut buffer = [MaybeUninit::uninit(); 32 << 10];
        let mut entries = RawDir::new(self.open_at(path)?, &mut buffer);
        let mut ids = Vec::new();
        while let Some(entry) = entries.next() {
            ids.extend(entry?.file_name().to_str().ok().and_then(|name| name.parse::<u32>().ok()));
        }
        Ok(ids)
    }

    fn open_at(&mut self, path: std::fmt::Arguments) -> Result<OwnedFd, Errno> {
        self.path.clear();
        self.path.write_fmt(path).map_err(|_| Errno::INVAL)?;
        // Without blocking, in case a captured tree holds a FIFO.
        let flags = OFlags::CLOEXEC | OFlags::NONBLOCK;
        rustix::fs::openat(self.folder.as_ref().ok_or(Errno::NOENT)?, &self.path[..], flags, Mode::empty())
    }

    /// Reads a thread's file through `kept`, or opens it and keeps it there if the budget allows.
    pub fn read(
        &mut self,
        pid: u32,
        tid: u32,
        name: &str,
        kept: &mut Option<Kept>,
        expected: Use,
    ) -> Result<&[u8], Errno> {
        if let Some(kept) = kept {
            return read_whole(&kept.descriptor, &mut self.buffer);
        }
        let descriptor = self.open_at(format_args!("{pid}/task/{tid}/{name}"))?;
        let content = read_whole(&descriptor, &mut self.buffer)?;
        if self.is_procfs {
            *kept = self.budget.keep(descriptor, expected);
        }
        Ok(content)
    }

    /// The CPU time of a whole process, exited threads included: the sum of the very counters that schedstat shows.
    pub fn process_cpu_ns(&self, pid: u32) -> Option<u64> {
        // What clock_getcpuclockid(3) computes, without its extra system call.
        const SCHEDULER_CLOCK: libc::clockid_t = 2;
        let clock = !(pid as libc::clockid_t) << 3 | SCHEDULER_CLOCK;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live local.
        let is_read = self.is_ours && unsafe { libc::clock_gettime(clock, &mut time) } == 0;
        is_read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }

    /// A thread's mask, if it can be had and is no longer `known`. Only for a /proc that [is ours](Self::is_ours).
    pub fn changed_affinity(&self, tid: u32, known: &CpuSet) -> Option<CpuSet> {
        let mut words = [MaybeUninit::<u64>::uninit(); CpuSet::LIMIT as usize / 64];
        // SAFETY: the kernel writes at most the size given, and returns how many bytes it wrote. glibc's wrapper would
        // hide that number and clear the rest.
        let written = unsafe {
            let size = libc::syscall(libc::SYS_sched_getaffinity, tid, size_of_val(&words), words.as_mut_ptr());
            std::slice::from_raw_parts(words.as_ptr().cast::<u64>(), usize::try_from(size).ok()? / 8)
        };
        (!known.equals_words(written)).then(|| CpuSet::from_words(written))
    }
}

/// These files are made whole by one read, so a short read is the end.
fn read_whole<'a>(descriptor: &OwnedFd, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Errno> {
    const MAX_BUFFER_BYTES: usize = 1 << 20;
    loop {
        let length = pread(descriptor, &mut buffer[..], 0)?;
        if length < buffer.len() || length >= MAX_BUFFER_BYTES {
            return Ok(&buffer[..length]);
        }
        buffer.resize(length * 2, 0);
    }
}

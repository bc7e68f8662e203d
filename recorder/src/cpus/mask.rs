//! The masks of our own threads. The system calls are made directly, since libraries stop at 1,024 CPUs.

use std::io;

use schema::host::CpuSet;

/// In place of a tid.
pub const CALLING_THREAD: i32 = 0;

pub struct Mask([u64; CpuSet::LIMIT as usize / 64]);

impl Mask {
    pub fn of(cpus: &CpuSet) -> Self {
        let mut words = [0; _];
        cpus.numbers().for_each(|cpu| words[cpu as usize / 64] |= 1 << (cpu % 64));
        Self(words)
    }

    /// The calling thread's.
    pub fn current() -> io::Result<Self> {
        let mut mask = Self([0; _]);
        // SAFETY: the kernel writes at most the size given.
        let size = unsafe { libc::syscall(libc::SYS_sched_getaffinity, 0, size_of::<Self>(), mask.0.as_mut_ptr()) };
        if size > 0 { Ok(mask) } else { Err(io::Error::last_os_error()) }
    }

    pub fn cpus(&self) -> CpuSet {
        CpuSet::from_words(&self.0)
    }

    pub fn give_to(&self, tid: i32) -> io::Result<()> {
        // SAFETY: the kernel reads at most the size given.
        let result = unsafe { libc::syscall(libc::SYS_sched_setaffinity, tid, size_of::<Self>(), self.0.as_ptr()) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

//! The budget for descriptors that stay open between ticks.

use std::{
    os::fd::OwnedFd,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use rustix::process::{Resource, getrlimit};

/// Besides its page of buffer, a kept descriptor pins a file, and dentries and inodes for itself and its folder,
/// with their slabs' slack. The benchmark measures that; this leaves a margin over it.
const OVERHEAD_BYTES: u64 = 4608;

/// Left for the output, the slow sources and the pipes of vendor tools.
const RESERVED_DESCRIPTORS: u64 = 64;

/// How much a descriptor would be used.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Too seldom to keep.
    Rare,
    /// Whenever its process has to be searched for the thread that ran.
    Occasional,
    EveryTick,
}

pub struct Budget {
    limit: usize,
    kept: AtomicUsize,
    peak: AtomicUsize,
}

/// A descriptor that gives its place back when dropped.
pub struct Kept {
    pub descriptor: OwnedFd,
    budget: Arc<Budget>,
}

impl Budget {
    /// Also grows the descriptor table now: in a process with threads, each later growth would stall a tick.
    pub fn new(memory_bytes: u64, page_bytes: u64) -> Arc<Self> {
        let limit = Self::limit(memory_bytes, page_bytes, getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX));
        drop(rustix::io::fcntl_dupfd_cloexec(
            std::io::stderr(),
            (limit + RESERVED_DESCRIPTORS - 1).min(1 << 16) as i32,
        ));
        Arc::new(Self { limit: limit as usize, kept: AtomicUsize::new(0), peak: AtomicUsize::new(0) })
    }

    fn limit(memory_bytes: u64, page_bytes: u64, file_limit: u64) -> u64 {
        (memory_bytes / (page_bytes + OVERHEAD_BYTES)).min(file_limit.saturating_sub(RESERVED_DESCRIPTORS))
    }

    /// Keeps `descriptor` if there is room. A third of the room is only for those that are used at every tick.
    pub fn keep(self: &Arc<Self>, descriptor: OwnedFd, expected: Use) -> Option<Kept> {
        let room = match expected {
            Use::Rare => 0,
            Use::Occasional => self.limit * 2 / 3,
            Use::EveryTick => self.limit,
        };
        (self.kept.load(Relaxed) < room).then(|| {
            self.peak.fetch_max(self.kept.fetch_add(1, Relaxed) + 1, Relaxed);
            Kept { descriptor, budget: self.clone() }
        })
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.budget.kept.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_holds_whatever_the_page_size_and_file_limit() {
        assert_eq!(Budget::limit(64_000_000, 4096, 1 << 20), 7352);
        assert_eq!(Budget::limit(64_000_000, 65_536, 1 << 20), 912);
        assert_eq!(Budget::limit(64_000_000, 4096, 1024), 960);
        assert_eq!(Budget::limit(64_000_000, 4096, 20), 0);
    }

    #[test]
    fn busy_threads_get_the_last_places_and_places_come_back() {
        let budget = Budget::new(3 * (4096 + OVERHEAD_BYTES), 4096);
        let keep = |expected| budget.keep(tempfile::tempfile().unwrap().into(), expected);
        let kept =
            [Use::Rare, Use::Occasional, Use::Occasional, Use::Occasional, Use::EveryTick, Use::EveryTick].map(keep);
        assert_eq!(kept.each_ref().map(Option::is_some), [false, true, true, false, true, false]);
        drop(kept);
        assert!(keep(Use::Occasional).is_some());
        assert_eq!(budget.peak(), 3);
    }
}

//! Without `--cpus`, the recorder keeps off the CPUs that other threads are pinned to, since those cannot move away.

use std::collections::BTreeMap;

use schema::{
    bundle::{Field, Thread},
    host::CpuSet,
};

use super::{mask::Mask, own_threads};
use crate::host_files::HostFiles;

/// A core's worth. A thread with more has somewhere else to go.
const MOST_CPUS_OF_A_PIN: usize = 2;

/// The CPUs that other threads are bound to, as of one tick.
pub struct ReservedCpus {
    allowed: CpuSet,
    own: CpuSet,
    /// Those of the job's key threads, and those on which a real-time thread would starve us.
    critical: CpuSet,
    all: CpuSet,
}

impl ReservedCpus {
    fn new(allowed: CpuSet, own: CpuSet) -> Self {
        Self { allowed, own, critical: CpuSet::default(), all: CpuSet::default() }
    }

    /// For a key thread, or one that has run lately.
    pub fn add(&mut self, thread: &Thread, is_key: bool) {
        // Every CPU has kernel threads of its own, real-time ones among them.
        let is_user = thread.get(Field::IsKernel) != Some(1);
        let policy = thread.get(Field::Policy).unwrap_or(0) as libc::c_int;
        let is_real_time = matches!(policy, libc::SCHED_FIFO | libc::SCHED_RR | libc::SCHED_DEADLINE)
            && (is_user || thread.state() == Some('R'));
        // Our vendor tools have our mask, and so has another recorder. Avoiding those would move us at every tick.
        let is_pinned = (is_key || is_real_time || is_user && thread.allowed != self.own)
            && thread.allowed.len() <= MOST_CPUS_OF_A_PIN
            && !self.allowed.is_subset(&thread.allowed);
        let cpus = match thread.get(Field::LastCpu) {
            _ if is_pinned => thread.allowed.clone(),
            Some(cpu) if is_real_time && cpu < CpuSet::LIMIT.into() => [cpu as u32].into_iter().collect(),
            _ => return,
        };
        if is_key || is_real_time {
            self.critical = self.critical.union(&cpus);
        }
        self.all = self.all.union(&cpus);
    }

    /// Gives up as much as leaves a CPU to run on: whole cores, or else the reserved CPUs, or else the critical ones.
    fn leftover(&self, core_of: impl FnMut(u32) -> CpuSet) -> CpuSet {
        let cores = self.all.numbers().map(core_of).fold(self.all.clone(), |cores, core| cores.union(&core));
        let mut choices = [&cores, &self.all, &self.critical].into_iter().map(|taken| self.allowed.difference(taken));
        choices.find(|cpus| !cpus.is_empty()).unwrap_or_else(|| self.allowed.clone())
    }
}

pub struct AutoAffinity {
    files: HostFiles,
    /// The mask that we were given. We never leave it.
    allowed: CpuSet,
    /// The mask as we left it. Any other was set from outside, and is what we are given from then on.
    expected: CpuSet,
    cores: BTreeMap<u32, CpuSet>,
}

impl AutoAffinity {
    /// `None` for a captured tree, whose CPUs are another machine's.
    pub fn new(files: HostFiles) -> Option<Self> {
        let (allowed, expected) = Default::default();
        files.is_live().then(|| Self { files, allowed, expected, cores: BTreeMap::new() })
    }

    /// Call it from a registered thread, and always the same.
    pub fn follow(&mut self, gather: impl FnOnce(&mut ReservedCpus)) {
        let own_cpus = || Mask::current().ok().map(|mask| mask.cpus());
        let Some(current) = own_cpus() else { return };
        if current != self.expected {
            own_threads::forget_last_move();
            (self.allowed, self.expected) = (current.clone(), current.clone());
        }
        let mut reserved = ReservedCpus::new(self.allowed.clone(), current.clone());
        gather(&mut reserved);
        let wanted = reserved.leftover(|cpu| self.core_of(cpu));
        // Asked again, so as not to undo a taskset that came meanwhile.
        if wanted != current && own_cpus() == Some(current) {
            own_threads::move_all(Mask::of(&wanted));
            self.expected = own_cpus().unwrap_or(wanted);
        }
    }

    fn core_of(&mut self, cpu: u32) -> CpuSet {
        let path = || format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        self.cores.entry(cpu).or_insert_with(|| self.files.text(&path()).trim().parse().unwrap_or_default()).clone()
    }
}

#[cfg(test)]
mod tests {
    use schema::bundle::TaskId;

    use super::*;

    /// Each thread is a kind and a mask, on four cores whose siblings are four apart.
    fn leftover_from(own: &str, allowed: &str, threads: &[(&str, &str)]) -> String {
        let mut reserved = ReservedCpus::new(allowed.parse().unwrap(), own.parse().unwrap());
        for &(kind, mask) in threads {
            let mut thread = Thread::new(TaskId::default(), 1);
            thread.allowed = mask.parse().unwrap();
            thread.set(Field::State, Some(b'S'.into()));
            thread.set(Field::LastCpu, mask[..1].parse().ok());
            thread.set(Field::IsKernel, Some(kind.contains("kernel").into()));
            thread.set(Field::Policy, Some(kind.contains("real-time").into()));
            reserved.add(&thread, kind.contains("key"));
        }
        reserved.leftover(|cpu| [cpu % 4, cpu % 4 + 4].into_iter().collect()).to_string()
    }

    fn leftover(allowed: &str, threads: &[(&str, &str)]) -> String {
        leftover_from(allowed, allowed, threads)
    }

    #[test]
    fn it_does_not_flee_from_the_tools_that_it_runs() {
        assert_eq!(leftover_from("0", "0-1", &[("busy", "1"), ("tool", "0")]), "0");
        assert_eq!(leftover_from("0", "0-1", &[("key", "0")]), "1");
    }

    #[test]
    fn the_cores_of_pinned_threads_are_left_alone() {
        assert_eq!(leftover("0-7", &[("key", "1"), ("busy", "2,6"), ("key kernel", "7")]), "0,4");
        assert_eq!(leftover("0-7", &[("key", "1-3"), ("real-time kernel", "0")]), "0-7");
        assert_eq!(leftover("0-1", &[("key", "0-1"), ("key", "1")]), "0");
    }

    #[test]
    fn with_few_cpus_siblings_and_then_other_threads_cpus_are_shared() {
        assert_eq!(leftover("0,4", &[("key", "0")]), "4");
        assert_eq!(leftover("0-1", &[("key", "0"), ("busy", "1")]), "1");
        assert_eq!(leftover("0-1", &[("key", "0"), ("key", "1")]), "0-1");
    }

    #[test]
    fn it_never_confines_itself_to_the_cpu_of_a_real_time_thread() {
        assert_eq!(leftover("0-1", &[("real-time", "0-1"), ("key", "1")]), "0-1");
        assert_eq!(leftover("0-1", &[("real-time", "0"), ("busy", "1")]), "1");
    }
}

//! The CPUs that tests and benchmarks may use.

use rustix::thread::{CpuSet, sched_getaffinity};

/// In rising order.
pub fn allowed_cpus() -> Vec<usize> {
    let mask = sched_getaffinity(None).expect("a thread may ask for its own mask");
    (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect()
}

/// The first and the last that are allowed.
pub fn two_cpus() -> (usize, usize) {
    match allowed_cpus()[..] {
        [first, .., last] => (first, last),
        _ => panic!("this needs two CPUs"),
    }
}

pub fn mask_of(cpus: impl IntoIterator<Item = usize>) -> CpuSet {
    let mut mask = CpuSet::new();
    cpus.into_iter().for_each(|cpu| mask.set(cpu));
    mask
}

//! The parts of one interval that the kernel counts.

use schema::host::Role;

use super::parts::{Part, Parts};
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::evidence::{io_stall::Blocked, quotas::Quotas, reclaim::Reclaim, tick::Tick},
};

pub struct Measured {
    /// Its sleep is `Unexplained`.
    pub parts: Parts,
    /// The thread that ran most.
    pub busiest: ThreadIndex,
    /// The part of `Stolen` that the hypervisor took, and from which thread.
    pub steal: (f64, ThreadIndex),
}

/// `threads` are the rank's critical ones. They wait for each other, so of each loss the worst thread's counts.
pub fn measure(
    tick: &Tick,
    (process, threads): (ProcessIndex, &[ThreadIndex]),
    has_device: bool,
    (quotas, reclaim): (&Quotas, &Reclaim),
) -> Measured {
    let main = tick.model.processes.list[process].threads[0];
    let run_share = |thread: ThreadIndex| tick.share(tick.change(thread).and_then(|change| change.run_us));
    let (mut waits, mut steal, mut interrupts, mut storage) = ((0.0, 0.0), (0.0, main), 0.0, 0.0);
    for &thread in threads {
        let wait_us = tick.change(thread).and_then(|change| change.wait_us).unwrap_or(0) as f64;
        if wait_us > waits.0 {
            waits = (wait_us, quotas.throttled_part(tick, thread, wait_us));
        }
        let (stolen, interrupted) = tick.taken_from(thread).unwrap_or_default();
        steal = if stolen > steal.0 { (stolen, thread) } else { steal };
        interrupts = f64::max(interrupts, interrupted);
        let blocked = tick.now(thread).and_then(|now| Blocked::of(tick, thread, now));
        storage = f64::max(storage, blocked.map_or(0.0, |blocked| blocked.share));
    }
    let own = || threads.iter().copied().filter(|&thread| tick.model.process_of(thread) == process);
    let busiest = own().max_by(|&one, &other| run_share(one).total_cmp(&run_share(other))).unwrap_or(main);
    let running = if has_device {
        // The backward pass has threads of its own, which take turns with the main one.
        let takes_turns = |&thread: &ThreadIndex| {
            let name = &tick.model.activity.threads[thread].thread.name;
            thread == main || name.starts_with(b"pt_autograd") || name.starts_with(b"backward")
        };
        run_share(busiest).max(own().filter(takes_turns).map(run_share).sum())
    } else {
        let computes =
            |&thread: &ThreadIndex| !matches!(tick.model.jobs.roles[thread], Some(Role::Loader | Role::System));
        tick.model.processes.list[process].threads.iter().copied().filter(computes).map(run_share).sum()
    };

    let mut parts = Parts::default();
    parts[Part::Unexplained] = 1.0;
    parts.shift(Part::Unexplained, Part::Throttled, waits.1 / tick.length_us());
    parts.shift(Part::Unexplained, Part::Queued, (waits.0 - waits.1) / tick.length_us());
    parts.shift(Part::Unexplained, Part::Running, running);
    // Some kernels count stolen time as sleep and others as running, and reclaim is done by the thread that needs it.
    for (part, share) in [(Part::Stolen, steal.0 + interrupts), (Part::Memory, reclaim.stalled_share(process))] {
        let rest = share - parts.shift(Part::Unexplained, part, share);
        parts.shift(Part::Running, part, rest);
    }
    parts.shift(Part::Unexplained, Part::Storage, storage);
    Measured { parts, busiest, steal: (steal.0.min(parts[Part::Stolen]), steal.1) }
}

//! Which rank each driver queue works for, and places for the queues that work for none.

use schema::host::CpuSet;

use super::{
    input::{DriverQueue, PlanInput},
    layout::{Layout, first_filled, union_of},
    shares::Shares,
};
use crate::ids::PlanRankIndex;

pub enum QueueCpus {
    /// In this rank's share.
    WithRank(PlanRankIndex),
    Dedicated(CpuSet),
}

impl DriverQueue {
    pub fn allowed(&self) -> CpuSet {
        let workqueue = || self.workqueues.first().map(|(_, allowed)| allowed);
        self.tasks.first().map(|task| &task.allowed).or_else(workqueue).cloned().unwrap_or_default()
    }
}

/// One for each queue; none at all where there is no rank. A core that a queue gets to itself is no longer a rank's spare.
pub fn place_all(layout: &Layout, input: &PlanInput, shares: &mut Shares) -> Vec<QueueCpus> {
    if !input.ranks.iter().any(|rank| rank.is_running) {
        return Vec::new();
    }
    let taken = layout.with_siblings(&union_of(shares.by_rank.iter().map(|share| &share.part.cpus)));
    let mut free = shares.available.difference(&taken);
    let mut turns = input.ranks.keys().cycle();
    let mut queue_cpus = Vec::new();
    for queue in &input.driver_queues {
        let holder = || input.ranks.position(|rank| queue.tasks.iter().any(|task| task.process == rank.main.process));
        if let Some(rank) = input.ranks.position(|rank| rank.devices.contains(&queue.device)).or_else(holder) {
            queue_cpus.push(QueueCpus::WithRank(rank));
            continue;
        }
        // An idle device's queue waits in that device's share.
        let own = shares.by_device.get(&queue.device).map(|part| part.cpus.intersection(&free));
        let room = first_filled(own.into_iter().chain([free.clone()])).unwrap_or_default();
        let cores = layout.cores_in(&room);
        queue_cpus.push(match cores.iter().find(|core| **core == queue.allowed()).or(cores.last()) {
            Some(core) => {
                free = free.difference(core);
                shares.by_rank.iter_mut().for_each(|share| share.part.spare = share.part.spare.difference(core));
                QueueCpus::Dedicated(core.clone())
            }
            None => QueueCpus::WithRank(turns.next().unwrap_or_default()),
        });
    }
    queue_cpus
}

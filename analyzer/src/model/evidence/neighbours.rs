//! What ran beside each confined dispatch thread: on its core's other CPUs, and in its cache cluster.

use std::collections::BTreeMap;

use schema::host::{CpuSet, Role};

use super::{
    contention::Contention,
    occupancy::{Holder, Occupant, occupants},
    tick::{Tick, cpus_of},
};
use crate::{
    ids::ThreadIndex,
    thresholds::{BUSY_SHARE, CLUSTER_LOAD_SHARE, SIBLING_BUSY_SHARE},
};

#[derive(Default)]
pub struct Neighbours(pub BTreeMap<ThreadIndex, Neighbourhood>);

/// The loss in each is the neighbours' run time: exposure, and no harm that was measured.
#[derive(Default)]
pub struct Neighbourhood {
    pub on_siblings: Contention,
    pub loaders_on_core: Contention,
    pub loaders_in_cluster: Contention,
}

impl Neighbours {
    pub fn add(&mut self, tick: &Tick) {
        let machine = &tick.model.hardware.machine;
        for thread in tick.model.key_threads.dispatchers() {
            let Some(change) = tick.change(thread).filter(|change| tick.share(change.run_us) >= BUSY_SHARE / 2.0)
            else {
                continue;
            };
            let (mask, Some([first, cpu])) = (&change.now.allowed, cpus_of(change)) else { continue };
            let Some(core) = machine.cpu(cpu).and_then(|cpu| machine.cores.get(cpu.core? as usize)) else { continue };
            if first != cpu || !machine.is_confining(mask) {
                continue;
            }
            let near = self.0.entry(thread).or_default();
            let note = |contention: &mut Contention, cpus: &CpuSet, least_share: f64, only_loaders: bool| {
                let is_loader = |one: &Occupant| match one.holder {
                    Holder::Thread(other) => tick.model.jobs.roles[other] == Some(Role::Loader),
                    _ => false,
                };
                let mut others = occupants(tick, cpus);
                others.retain(|one| {
                    ![Holder::Thread(thread), Holder::Hypervisor].contains(&one.holder)
                        && (!only_loaders || is_loader(one))
                });
                let run_us: f64 = others.iter().map(|one| one.run_us).sum();
                if run_us >= least_share * tick.length_us() {
                    contention.note(tick.incident(run_us), mask, cpus);
                    others.iter().for_each(|other| contention.blame(other, other.run_us, other.run_us));
                }
            };
            if core.len() > 1 {
                note(
                    &mut near.on_siblings,
                    &core.iter().filter(|&other| other != cpu).collect(),
                    SIBLING_BUSY_SHARE,
                    false,
                );
            }
            // A thread with a pool of cores moves away from a loader.
            if mask.is_subset(core) {
                note(&mut near.loaders_on_core, core, BUSY_SHARE, true);
                if let Some(cluster) = machine.clusters.iter().find(|cluster| cluster.contains(cpu)) {
                    note(&mut near.loaders_in_cluster, &cluster.difference(core), CLUSTER_LOAD_SHARE, true);
                }
            }
        }
    }
}

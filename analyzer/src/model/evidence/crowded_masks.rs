//! Groups of busy threads that one narrow mask holds together while other CPUs idle.

use std::collections::BTreeMap;

use schema::host::CpuSet;

use super::{quotas::Quotas, tick::Tick};
use crate::{ids::ThreadIndex, model::incidents::Incidents, replay::threads::ThreadChange, thresholds::*};

#[derive(Default)]
pub struct CrowdedMasks(pub BTreeMap<CpuSet, CrowdedMask>);

#[derive(Default)]
pub struct CrowdedMask {
    /// The loss is the mean wait of its threads.
    pub incidents: Incidents,
    pub wait_us_by_thread: BTreeMap<ThreadIndex, u64>,
    pub most_threads: usize,
    /// Outside the mask, when it had the most threads.
    pub idle_cpus: Option<f64>,
}

impl CrowdedMasks {
    pub fn add(&mut self, tick: &Tick, quotas: &Quotas) {
        let online = &tick.model.hardware.machine.online;
        let most_cpus = online.len() / 2;
        let mut by_mask = BTreeMap::<&CpuSet, Vec<(ThreadIndex, &ThreadChange)>>::new();
        for change in &tick.interval.changes {
            if tick.share(change.run_us) + tick.share(change.wait_us) >= BUSY_SHARE
                && (1..=most_cpus).contains(&change.now.allowed.len())
                && let Some(thread) = tick.thread_of(change)
            {
                let process = tick.model.process_of(thread);
                let counts = match tick.model.jobs.has_job {
                    true => tick.model.jobs.members[process].is_in_job,
                    false => !tick.model.processes.list[process].is_kernel,
                };
                if counts && !quotas.is_quota_bound(process) {
                    by_mask.entry(&change.now.allowed).or_default().push((thread, change));
                }
            }
        }
        for (mask, members) in by_mask.into_iter().filter(|(mask, members)| is_crowded(tick, mask, members)) {
            let is_critical = |(thread, _): &(ThreadIndex, &ThreadChange)| tick.model.key_threads.is_critical(*thread);
            let reserved = if members.iter().any(is_critical) { CpuSet::default() } else { dispatch_cores(tick) };
            let idle_cpus = tick.idle_cpus(&online.difference(mask).difference(&reserved));
            if idle_cpus.is_some_and(|idle| idle < SPARE_CPUS) {
                continue;
            }
            let crowded = self.0.entry(mask.clone()).or_default();
            crowded.incidents.add(tick.incident(mean_wait_share(tick, &members) * tick.length_us()));
            for &(thread, change) in &members {
                let wait_us = crowded.wait_us_by_thread.entry(thread).or_default();
                *wait_us = wait_us.saturating_add(change.wait_us.unwrap_or(0));
            }
            if members.len() >= crowded.most_threads {
                (crowded.most_threads, crowded.idle_cpus) = (members.len(), idle_cpus);
            }
        }
    }
}

/// The cores to which critical threads are pinned. They idle on purpose, and are no room for loaders.
fn dispatch_cores(tick: &Tick) -> CpuSet {
    let masks: Vec<&CpuSet> =
        tick.model.key_threads.critical.iter().filter_map(|&thread| Some(&tick.now(thread)?.allowed)).collect();
    let cores = tick.model.hardware.machine.cores.iter();
    let held = cores.filter(|core| masks.iter().any(|mask| !mask.is_empty() && mask.is_subset(core)));
    held.fold(CpuSet::default(), |all, core| all.union(core))
}

fn mean_wait_share(tick: &Tick, members: &[(ThreadIndex, &ThreadChange)]) -> f64 {
    members.iter().map(|(_, change)| tick.share(change.wait_us)).sum::<f64>() / members.len() as f64
}

fn is_crowded(tick: &Tick, mask: &CpuSet, members: &[(ThreadIndex, &ThreadChange)]) -> bool {
    let is_whole_process = |(_, change): &(ThreadIndex, &ThreadChange)| {
        tick.live.get(&change.now.pid).is_some_and(|main| main.allowed == *mask)
    };
    let (least, least_wait_share) = match members.iter().all(is_whole_process) {
        true => (COLLAPSED_THREADS_OF_WHOLE_PROCESSES, INCIDENT_SHARE),
        false => (COLLAPSED_THREADS, COLLAPSED_WAIT_SHARE),
    };
    let filled_cpus: f64 = members.iter().map(|(_, change)| tick.share(change.run_us)).sum();
    members.len() >= least.max(COLLAPSED_THREADS_PER_CPU * mask.len())
        && mean_wait_share(tick, members) >= least_wait_share
        && filled_cpus >= COLLAPSED_FILL_SHARE * mask.len() as f64
}

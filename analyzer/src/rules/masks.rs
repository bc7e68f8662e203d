//! What several rules ask about a narrow mask: whether it has collapsed, and where it comes from.

use std::collections::BTreeSet;

use language::sentences;
use schema::{bundle::keys::process as key, host::CpuSet};

use super::context::Context;
use crate::{
    ids::ProcessIndex,
    model::{
        binders::binders_of,
        evidence::{
            contention::Contention,
            crowded_masks::CrowdedMask,
            pools::{CpuLimit, Oversubscribed},
        },
    },
    thresholds::COLLAPSED_THREADS,
};

/// The busy threads in this mask, unless they hardly wait, or are ranks that were each pinned to the same place.
pub fn collapsed_mask<'a>(cx: &Context<'a>, mask: &CpuSet) -> Option<&'a CrowdedMask> {
    let crowded = cx.evidence.crowded_masks.0.get(mask).filter(|crowded| cx.severity(&crowded.incidents).is_some())?;
    let critical = crowded.wait_us_by_thread.keys().filter(|&&thread| cx.model.key_threads.is_critical(thread));
    let processes: BTreeSet<ProcessIndex> = critical.map(|&thread| cx.process_of(thread)).collect();
    let is_inherited =
        |&process: &ProcessIndex| cx.process(process).parent.is_some_and(|parent| cx.main_mask(parent) == *mask);
    let are_wholly_on_one_core = is_one_core(cx, mask)
        && processes.len() >= COLLAPSED_THREADS
        && processes.iter().flat_map(|&process| &cx.process(process).threads).all(|&thread| cx.mask(thread) == *mask);
    (processes.len() < 2 || processes.iter().all(is_inherited) || are_wholly_on_one_core).then_some(crowded)
}

fn is_one_core(cx: &Context, mask: &CpuSet) -> bool {
    mask.len() == 1 || cx.machine.cores.contains(mask)
}

/// The pools that are too large for their CPUs. Where a mask has collapsed, that is the fault and not a pool's default size.
pub fn oversubscribed_pools<'a>(cx: &Context<'a>) -> impl Iterator<Item = (&'a CpuLimit, &'a Oversubscribed)> {
    cx.evidence.pools.0.iter().filter(|(limit, pools)| {
        let is_collapse =
            matches!(limit, CpuLimit::Mask(mask) if is_one_core(cx, mask) && collapsed_mask(cx, mask).is_some());
        !is_collapse && cx.severity(&pools.incidents).is_some() && cx.is_lasting(&pools.incidents)
    })
}

/// Whether the CPUs on which a thread waited are isolated ones, while others of its mask were free.
pub fn is_heaped_on_isolated(cx: &Context, contention: &Contention) -> bool {
    !contention.is_mask_full()
        && contention.mask.len() > contention.cpus.len()
        && contention.cpus.is_subset(&cx.machine.isolated)
}

/// Where a process's mask comes from.
pub fn origin(cx: &Context, process: ProcessIndex, mask: &CpuSet) -> Option<String> {
    if cpuset(cx, process).as_ref() == Some(mask) {
        return Some(t!("The mask is the cpuset of its cgroup."));
    }
    let Some(top) = topmost_holder(cx, process, mask) else {
        let cpus = tn!(cx.main_mask(process).len(), "{count} CPU", "{count} CPUs");
        return Some(t!(
            "The main thread of {name} has {cpus}, so the mask was set inside that process.",
            name = cx.process_name(process),
            cpus
        ));
    };
    let binders = cx.model.jobs.rank_of(process).map(|rank| binders_of(cx.model, rank)).unwrap_or_default();
    let binder = binders.first().map_or(String::new(), |binder| {
        t!("It may be the doing of {binder} ({setting}).", binder = binder.kind.name(), setting = binder.setting)
    });
    let name = cx.process_name(top);
    let source = if top == process {
        t!("The mask is that of {name}", name)
    } else {
        t!("The mask is inherited from {name}", name)
    };
    let source = match cx.process(top).parent {
        Some(parent) => t!(
            "{source}, while its parent {parent} has {cpus}.",
            source,
            parent = cx.process_name(parent),
            cpus = tn!(cx.main_mask(parent).len(), "{count} CPU", "{count} CPUs")
        ),
        None => t!("{statement}.", statement = source),
    };
    Some(sentences([source, binder]))
}

/// The highest of the process and its ancestors whose main thread has this mask, with no other mask in between.
pub fn topmost_holder(cx: &Context, process: ProcessIndex, mask: &CpuSet) -> Option<ProcessIndex> {
    cx.model.processes.lineage(process).take_while(|&ancestor| cx.main_mask(ancestor) == *mask).last()
}

pub fn cpuset(cx: &Context, process: ProcessIndex) -> Option<CpuSet> {
    cx.process(process).facts.text(key::CPUSET_CPUS)?.parse().ok()
}

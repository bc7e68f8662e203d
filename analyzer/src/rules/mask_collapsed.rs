//! Many busy threads are confined to a few CPUs while others idle, usually by a mask that they inherited.

use std::{cmp::Reverse, collections::BTreeSet};

use language::{listed, sentences};
use schema::{bundle::keys::process as key, host::CpuSet};

use super::{
    Finding, Judgement, Rule, Severity,
    case::Case,
    finding::{Loss, Victim},
    wording::{advised, cpu_list, percent},
};
use crate::{
    model::{binders::binders_of, evidence::crowds::Crowd},
    thresholds::COLLAPSED_THREADS,
};

pub fn judge(case: &Case) -> Judgement {
    case.need_waits()?;
    let masks = case.evidence.crowds.0.keys();
    Ok(masks.filter_map(|mask| finding(case, mask, collapse_of(case, mask)?)).collect())
}

/// The crowd in this mask, unless it is slight, or is ranks that were each pinned to the same place.
pub fn collapse_of<'a>(case: &Case<'a>, mask: &CpuSet) -> Option<&'a Crowd> {
    let crowd = case.evidence.crowds.0.get(mask).filter(|crowd| case.severity(&crowd.spells).is_some())?;
    let critical = crowd.wait_us_by_thread.keys().filter(|&&thread| case.evidence.cast.is_critical(thread));
    let processes: BTreeSet<usize> = critical.map(|&thread| case.process_of(thread)).collect();
    let is_inherited =
        |&process: &usize| case.process(process).parent.is_some_and(|parent| case.main_mask(parent) == *mask);
    let is_one_core = mask.len() == 1 || case.machine.cores.contains(mask);
    let are_wholly_on_one_core = is_one_core
        && processes.len() >= COLLAPSED_THREADS
        && processes
            .iter()
            .flat_map(|&process| &case.process(process).threads)
            .all(|&thread| case.mask(thread) == *mask);
    (processes.len() < 2 || processes.iter().all(is_inherited) || are_wholly_on_one_core).then_some(crowd)
}

fn finding(case: &Case, mask: &CpuSet, crowd: &Crowd) -> Option<Finding> {
    let mut waits: Vec<(usize, u64)> =
        crowd.wait_us_by_thread.iter().map(|(&thread, &wait_us)| (thread, wait_us)).collect();
    waits.retain(|&(thread, _)| case.shows(thread));
    waits.sort_by_key(|&(_, wait_us)| Reverse(wait_us));
    let process = case.process_of(waits.first()?.0);
    let mut names = Vec::new();
    for name in waits.iter().map(|&(thread, _)| case.name(thread)) {
        if names.len() < 3 && !names.contains(&name) {
            names.push(name);
        }
    }
    let confined = t!(
        "{count} busy threads ({names}) are confined to {cpus}",
        count = crowd.most_threads,
        names = listed(names),
        cpus = cpu_list(mask)
    );
    let confined = match crowd.idle_cpus.map(|idle| idle.round().max(1.0) as usize) {
        Some(idle) => tn!(
            idle,
            "{confined}, while {count} other CPU idled",
            "{confined}, while {count} other CPUs idled",
            confined
        ),
        None => confined,
    };
    let summary = t!(
        "{confined}. They waited for a CPU {share} of the time on average, {when}.",
        confined,
        share = percent(crowd.spells.share()),
        when = case.when(&crowd.spells)
    );
    // Outside a known job, the mask may be there to hold them back.
    let severity = if case.evidence.cast.has_job { case.severity(&crowd.spells)? } else { Severity::Note };
    let threads: Vec<usize> = waits.iter().map(|&(thread, _)| thread).collect();
    let shrinking = shrinking(case, &threads, mask);
    let has_openmp =
        case.process(process).facts.listing(key::LIBRARIES).unwrap_or_default().iter().any(|name| name.contains("omp"));
    let remedy = match cpuset(case, process) {
        Some(cpuset) if cpuset == *mask => {
            t!("Give the container or cgroup a larger cpuset, or start fewer threads.")
        }
        _ => advised(sentences([
            t_str!("Widen the mask where it is set; new threads and workers inherit it."),
            if has_openmp { t_str!("OpenMP runtimes narrow it at a fork unless KMP_AFFINITY=disabled.") } else { "" },
        ])),
    };
    let mut finding = Finding::measured(Rule::MaskCollapsed, severity, summary)
        .during(&crowd.spells)
        .blaming(
            shrinking
                .as_ref()
                .map(|(thread, _)| *thread)
                .or(topmost_holder(case, process, mask).map(|top| case.process(top).threads[0])),
        )
        .noting(shrinking.map(|(_, text)| text).or_else(|| origin(case, process, mask)))
        .remedy(remedy);
    let length_us = crowd.spells.length_us().max(1) as f64;
    let victim = |(thread, lost_us)| Victim {
        thread,
        loss: Some(Loss { lost_us, share: (lost_us as f64 / length_us).min(1.0) }),
        extent: crowd.spells.extent(),
    };
    finding.victims = waits.into_iter().map(victim).collect();
    Some(finding)
}

fn cpuset(case: &Case, process: usize) -> Option<CpuSet> {
    case.process(process).facts.text(key::CPUSET_CPUS)?.parse().ok()
}

/// The first thread of these processes or their ancestors whose mask was seen to shrink to this one, and what followed.
fn shrinking(case: &Case, threads: &[usize], mask: &CpuSet) -> Option<(usize, String)> {
    let lineages = threads.iter().flat_map(|&thread| case.model.processes.lineage(case.process_of(thread)));
    let candidates = lineages.collect::<BTreeSet<_>>().into_iter().flat_map(|process| &case.process(process).threads);
    let changes = candidates.filter(|&&thread| case.mask(thread) == *mask).filter_map(|&thread| {
        let (at_us, was) = case.totals(thread).former_masks.last().filter(|(_, was)| was.len() > mask.len())?;
        Some((*at_us, thread, was))
    });
    let (at_us, thread, was) = changes.min_by_key(|&(at_us, thread, _)| (at_us, thread))?;
    let family =
        case.model.processes.subtree(case.process_of(thread)).flat_map(|process| &case.process(process).threads);
    let heirs = family
        .filter(|&&heir| case.totals(heir).is_born && case.totals(heir).first_us >= at_us && case.mask(heir) == *mask);
    let (time, who) = (case.at(at_us), case.who(thread));
    let text = match heirs.count() {
        0 => t!("At {time} the mask of {who} shrank from {was} to {mask}.", time, who, was, mask),
        count => tn!(
            count,
            "At {time} the mask of {who} shrank from {was} to {mask}, and {count} new thread inherited it.",
            "At {time} the mask of {who} shrank from {was} to {mask}, and {count} new threads inherited it.",
            time,
            who,
            was,
            mask
        ),
    };
    Some((thread, text))
}

/// The highest of the process and its ancestors whose main thread has this mask, with no other mask in between.
fn topmost_holder(case: &Case, process: usize, mask: &CpuSet) -> Option<usize> {
    case.model.processes.lineage(process).take_while(|&ancestor| case.main_mask(ancestor) == *mask).last()
}

/// Where a process's mask comes from.
pub fn origin(case: &Case, process: usize, mask: &CpuSet) -> Option<String> {
    if cpuset(case, process).as_ref() == Some(mask) {
        return Some(t!("The mask is the cpuset of its cgroup."));
    }
    let Some(top) = topmost_holder(case, process, mask) else {
        let cpus = tn!(case.main_mask(process).len(), "{count} CPU", "{count} CPUs");
        return Some(t!(
            "The main thread of {name} has {cpus}, so the mask was set inside that process.",
            name = case.process_name(process),
            cpus
        ));
    };
    let binders = case.model.jobs.rank_of(process).map(|rank| binders_of(case.model, rank)).unwrap_or_default();
    let binder = binders.first().map_or(String::new(), |binder| {
        t!("It may be the doing of {binder} ({setting}).", binder = binder.kind.name(), setting = binder.setting)
    });
    let name = case.process_name(top);
    let source = if top == process {
        t!("The mask is that of {name}", name)
    } else {
        t!("The mask is inherited from {name}", name)
    };
    let source = match case.process(top).parent {
        Some(parent) => t!(
            "{source}, while its parent {parent} has {cpus}.",
            source,
            parent = case.process_name(parent),
            cpus = tn!(case.main_mask(parent).len(), "{count} CPU", "{count} CPUs")
        ),
        None => t!("{statement}.", statement = source),
    };
    Some(sentences([source, binder]))
}

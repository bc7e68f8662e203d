//! Many busy threads are confined to a few CPUs while others idle, usually by a mask that they inherited.

use std::{cmp::Reverse, collections::BTreeSet};

use language::{listed, sentences};
use schema::{bundle::keys::process as key, host::CpuSet};

use super::{
    Finding, Rule, Severity,
    context::Context,
    finding::{Loss, Victim},
    masks::{collapsed_mask, cpuset, origin, topmost_holder},
    wording::{advised, cpu_list, percent},
};
use crate::{ids::ThreadIndex, model::evidence::crowded_masks::CrowdedMask};

pub fn judge(cx: &Context) -> Vec<Finding> {
    let masks = cx.evidence.crowded_masks.0.keys();
    masks.filter_map(|mask| finding(cx, mask, collapsed_mask(cx, mask)?)).collect()
}

fn finding(cx: &Context, mask: &CpuSet, crowded: &CrowdedMask) -> Option<Finding> {
    let mut waits: Vec<(ThreadIndex, u64)> =
        crowded.wait_us_by_thread.iter().map(|(&thread, &wait_us)| (thread, wait_us)).collect();
    waits.retain(|&(thread, _)| cx.shows(thread));
    waits.sort_by_key(|&(_, wait_us)| Reverse(wait_us));
    let process = cx.process_of(waits.first()?.0);
    let mut names = Vec::new();
    for name in waits.iter().map(|&(thread, _)| cx.name(thread)) {
        if names.len() < 3 && !names.contains(&name) {
            names.push(name);
        }
    }
    let confined = t!(
        "{count} busy threads ({names}) are confined to {cpus}",
        count = crowded.most_threads,
        names = listed(names),
        cpus = cpu_list(mask)
    );
    let confined = match crowded.idle_cpus.map(|idle| idle.round().max(1.0) as usize) {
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
        share = percent(crowded.incidents.share()),
        when = cx.when(&crowded.incidents)
    );
    // Outside a known job, the mask may be there to hold them back.
    let severity = if cx.model.jobs.has_job { cx.severity(&crowded.incidents)? } else { Severity::Note };
    let threads: Vec<ThreadIndex> = waits.iter().map(|&(thread, _)| thread).collect();
    let shrinking = shrinking(cx, &threads, mask);
    let has_openmp =
        cx.process(process).facts.listing(key::LIBRARIES).unwrap_or_default().iter().any(|name| name.contains("omp"))
            && cx.process(process).variable("KMP_AFFINITY") != Some("disabled");
    let remedy = match cpuset(cx, process) {
        Some(cpuset) if cpuset == *mask => {
            t!("Give the container or cgroup a larger cpuset, or start fewer threads.")
        }
        _ => advised(sentences([
            t_str!("Widen the mask where it is set; new threads and workers inherit it."),
            if has_openmp { t_str!("OpenMP runtimes narrow it at a fork unless KMP_AFFINITY=disabled.") } else { "" },
        ])),
    };
    let mut finding = Finding::measured(Rule::MaskCollapsed, severity, summary)
        .with_incidents(&crowded.incidents)
        .with_culprits(
            shrinking
                .as_ref()
                .map(|(thread, _)| *thread)
                .or(topmost_holder(cx, process, mask).map(|top| cx.process(top).threads[0])),
        )
        .with_evidence(shrinking.map(|(_, text)| text).or_else(|| origin(cx, process, mask)))
        .with_remedy(remedy);
    let length_us = crowded.incidents.length_us().max(1) as f64;
    let victim = |(thread, lost_us)| Victim {
        thread,
        loss: Some(Loss { lost_us, share: (lost_us as f64 / length_us).min(1.0) }),
        extent: crowded.incidents.extent(),
    };
    finding.victims = waits.into_iter().map(victim).collect();
    Some(finding)
}

/// The first thread of these processes or their ancestors whose mask was seen to shrink to this one, and what followed.
fn shrinking(cx: &Context, threads: &[ThreadIndex], mask: &CpuSet) -> Option<(ThreadIndex, String)> {
    let lineages = threads.iter().flat_map(|&thread| cx.model.processes.lineage(cx.process_of(thread)));
    let candidates = lineages.collect::<BTreeSet<_>>().into_iter().flat_map(|process| &cx.process(process).threads);
    let changes = candidates.filter(|&&thread| cx.mask(thread) == *mask).filter_map(|&thread| {
        let (at_us, was) = cx.totals(thread).former_masks.last().filter(|(_, was)| was.len() > mask.len())?;
        Some((*at_us, thread, was))
    });
    let (at_us, thread, was) = changes.min_by_key(|&(at_us, thread, _)| (at_us, thread))?;
    let family = cx.model.processes.subtree(cx.process_of(thread)).flat_map(|process| &cx.process(process).threads);
    let heirs =
        family.filter(|&&heir| cx.totals(heir).is_born && cx.totals(heir).first_us >= at_us && cx.mask(heir) == *mask);
    let (time, who) = (cx.at(at_us), cx.who(thread));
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

//! The other CPU of a dispatch thread's core is busy, and takes part of the core from it.

use schema::host::Role;

use super::{
    Finding, Rule, Severity,
    context::Context,
    culprits::{clauses, culprit_groups},
    wording::{advised, cpu_list, sentence},
};
use crate::{
    ids::ThreadIndex,
    model::evidence::{contention::Contention, occupancy::Holder},
};

pub fn judge(cx: &Context) -> Vec<Finding> {
    let near = cx.evidence.neighbours.0.iter().filter(|&(&thread, _)| cx.shows(thread));
    near.filter_map(|(&thread, near)| finding(cx, thread, &near.on_siblings)).collect()
}

fn finding(cx: &Context, thread: ThreadIndex, contention: &Contention) -> Option<Finding> {
    let groups = culprit_groups(cx, contention, thread);
    let neighbour = groups.first().filter(|_| cx.is_lasting(&contention.incidents))?.thread(cx);
    let share = |is_meant: &dyn Fn(ThreadIndex) -> bool| {
        contention.share_of(|holder, _| matches!(holder, Holder::Thread(other) if is_meant(other)))
    };
    // Whoever is already blamed for this thread's troubles is one cause, not two.
    let is_blamed = |other: ThreadIndex| {
        let involves = |finding: &&Finding| {
            finding.has_victim(other) && finding.rule != Rule::CriticalThreadWaits
                || finding.culprits.iter().any(|culprit| cx.process_of(culprit.thread) == cx.process_of(other))
        };
        cx.problems().filter(involves).any(|finding| finding.has_victim(thread))
    };
    if share(&|other| cx.model.jobs.roles[other] == Some(Role::Loader) || is_blamed(other)) > 0.5 {
        return None;
    }
    // Binders put a rank's own threads on adjacent CPUs, which are siblings on some machines.
    let is_own = neighbour.is_some_and(|other| cx.rank_index(other) == cx.rank_index(thread) && cx.is_in_job(other))
        && share(&|other| {
            matches!(cx.model.jobs.roles[other], Some(Role::Main | Role::Dispatch | Role::Release))
                || contention.mask.len() > 2
        }) > 0.5;
    let summary = t!(
        "{who} had only part of its core, {when}. It {is_confined}, and on the SMT sibling, {cpus}, {others_ran}.",
        who = cx.who(thread),
        when = cx.when(&contention.incidents),
        is_confined = cx.confinement(&contention.mask),
        cpus = cpu_list(&contention.cpus),
        others_ran = clauses(cx, &groups, thread)
    );
    let finding = Finding::exposure(
        Rule::SmtSiblingBusy,
        Severity::warning_if(!is_own && !cx.has_ranks_pool(thread)),
        sentence(summary),
    );
    let finding = finding
        .with_victims([thread])
        .with_incidents(&contention.incidents)
        .with_culprit_groups(cx, contention, &groups);
    Some(finding.with_remedy(advised(t!("Leave the sibling idle, so that the thread has the whole core."))))
}

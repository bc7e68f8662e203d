//! Data loaders share a dispatch thread's CPU, core or cache cluster.

use super::{
    Finding, Rule, Severity,
    context::Context,
    culprits::{clauses, culprit_groups},
    waits::waits_of,
    wording::{advised, cpu_list, sentence},
};
use crate::{ids::ThreadIndex, model::evidence::neighbours::Neighbourhood};

const RULE: Rule = Rule::IoSharesCompute;

pub fn judge(cx: &Context) -> Vec<Finding> {
    let measured = waits_of(cx, RULE).map(|wait| wait.finding(cx));
    let near = cx.evidence.neighbours.0.iter();
    let near = near.filter(|&(&thread, _)| cx.shows(thread) && !cx.is_explained(thread));
    let exposed = near.filter_map(|(&thread, near)| exposure(cx, thread, near));
    let remedy = advised(t!("Give the loaders cores of their own, outside the dispatch thread's core and cluster."));
    measured.chain(exposed).map(|finding| finding.with_remedy(&remedy)).collect()
}

fn exposure(cx: &Context, thread: ThreadIndex, near: &Neighbourhood) -> Option<Finding> {
    let is_on_core = cx.is_lasting(&near.loaders_on_core.incidents);
    let (contention, place) = if is_on_core {
        (&near.loaders_on_core, t_str!("core"))
    } else {
        (&near.loaders_in_cluster, t_str!("cache cluster"))
    };
    if !cx.is_lasting(&contention.incidents) {
        return None;
    }
    let groups = culprit_groups(cx, contention, thread);
    let summary = t!(
        "{who} shares its {place} with data loaders, {when}. It {is_confined}, and on {cpus} {others_ran}.",
        who = cx.who(thread),
        place,
        when = cx.when(&contention.incidents),
        is_confined = cx.confinement(&contention.mask),
        cpus = cpu_list(&contention.cpus),
        others_ran = clauses(cx, &groups, thread)
    );
    // A loader with a pool of its own may pass through the cluster.
    let is_held_there = contention.share_of(|_, blame| !blame.is_inferred()) > 0.5;
    let severity = Severity::warning_if((is_on_core || is_held_there) && !cx.has_ranks_pool(thread));
    let finding = Finding::exposure(RULE, severity, sentence(summary))
        .with_victims([thread])
        .with_incidents(&contention.incidents);
    Some(finding.with_culprit_groups(cx, contention, &groups))
}

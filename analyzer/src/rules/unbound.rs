//! Dispatch threads are free to wander across nodes.

use schema::host::CpuSet;

use super::{
    Finding, Rule, Severity,
    context::Context,
    finding::Cause,
    remote_cpu::near_nodes,
    wording::{advised, node_list, percent, sentence},
};
use crate::{ids::ThreadIndex, thresholds::HOME_SHARE};

pub fn judge(cx: &Context) -> Vec<Finding> {
    // Two binders say nothing of why neither has bound the thread.
    let is_explained = |thread| cx.problems().any(|cause| cause.cause != Cause::TwoBinders && cause.has_victim(thread));
    let threads = cx.dispatchers().filter(|&thread| cx.shows(thread) && !is_explained(thread));
    threads.filter_map(|thread| finding(cx, thread)).collect()
}

fn finding(cx: &Context, thread: ThreadIndex) -> Option<Finding> {
    let (mask, rank) = (cx.mask(thread), cx.model.jobs.rank_of(cx.process_of(thread)));
    let (nodes, near) = (cx.machine.nodes_of(&mask), rank.and_then(|rank| near_nodes(cx, rank)));
    // A pool of a node and its neighbour is a binding.
    let is_pool =
        cx.machine.is_confining(&mask) && near.as_ref().map_or(nodes.len() <= 2, |near| nodes.is_subset(near));
    if nodes.len() < 2 || is_pool {
        return None;
    }
    let (visited, totals) = (cx.visited_nodes(thread), cx.totals(thread));
    let seen: CpuSet = totals.run_us_by_cpu.keys().copied().collect();
    let seen_nodes = cx.machine.nodes_of(&seen);
    let far_share =
        near.as_ref().map(|near| cx.run_share_on(thread, &cx.machine.online.difference(&cx.cpus_of_nodes(near))));
    let wanders = visited.len() > 1 || seen_nodes.len() > 2;
    // A scheduler process beside the ranks has no device to be near.
    let is_outside_ranks = rank.is_none() && !cx.model.jobs.ranks.is_empty();
    if is_outside_ranks && !wanders {
        return None;
    }
    let (cpu_count, nodes) = if wanders {
        (seen.len(), &seen_nodes)
    } else {
        (seen.intersection(&cx.cpus_of_nodes(&visited)).len(), &visited)
    };
    let (cpus, nodes) = (tn!(cpu_count, "{count} CPU", "{count} CPUs"), node_list(nodes));
    let ran_on = if wanders {
        t!("was seen on {cpus} of {nodes}", cpus, nodes)
    } else {
        t!("so far kept to {cpus} of {nodes}", cpus, nodes)
    };
    let summary = t!(
        "{who} is not bound to a node: it {is_confined}, and {ran_on}.",
        who = cx.who(thread),
        is_confined = cx.confinement(&mask),
        ran_on
    );
    let far = far_share
        .filter(|&share| share > 0.0)
        .map(|share| t!("About {share} of its run time was far from its device.", share = percent(share)));
    let migrations =
        cx.evidence.key_times.by_thread.get(&thread).and_then(|time| time.migrations).filter(|&count| count > 0);
    let migrations = migrations.map(|count| {
        t!(
            "It changed CPU {rate} times a second.",
            rate = format!("{:.1}", count as f64 * 1e6 / totals.observed_us.max(1) as f64)
        )
    });
    let is_harmful = !is_outside_ranks && (wanders || far_share >= Some(HOME_SHARE));
    let finding = Finding::exposure(Rule::Unbound, Severity::warning_if(is_harmful), sentence(summary));
    let remedy = advised(t!("Bind each rank to CPUs of one node, its device's if that is known."));
    Some(finding.with_victims([thread]).with_evidence(far.into_iter().chain(migrations)).with_remedy(remedy))
}

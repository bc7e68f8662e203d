//! Ranks, in whatever container, are pinned onto the same CPUs.

use std::collections::BTreeSet;

use language::sentences;
use schema::host::CpuSet;

use super::{
    Finding, Judgement, Rule, Severity,
    case::Case,
    contention::waits_of,
    mask_collapsed::collapse_of,
    wording::{advised, cpu_list, node_list, sentence},
};
use crate::{model::jobs::Rank, thresholds::ROOMY_CPUS_PER_RANK};

const RULE: Rule = Rule::RanksOverlap;

/// A rank's thread that is held to some CPUs.
struct Claim<'a> {
    rank: &'a Rank,
    thread: usize,
    mask: CpuSet,
}

pub fn judge(case: &Case) -> Judgement {
    case.need_job()?;
    let of_rank =
        |rank| case.threads_of(rank).into_iter().map(move |thread| Claim { rank, thread, mask: case.mask(thread) });
    let mut claims: Vec<Claim> = case.model.jobs.ranks.iter().flat_map(of_rank).collect();
    claims.retain(|claim| case.machine.is_confining(&claim.mask) && collapse_of(case, &claim.mask).is_none());
    // The narrowest first, so that a finding leads with its plainest clash.
    claims.sort_by_key(|claim| claim.mask.len());

    let measured = waits_of(case, RULE).map(|wait| {
        let finding = wait.finding(case);
        let other = finding.culprits.first().map(|culprit| culprit.thread);
        finding.noting(other.and_then(|other| containers(case, wait.thread, other)))
    });
    let exposed =
        claims.iter().filter(|claim| case.shows(claim.thread)).filter_map(|claim| clash(case, claim, &claims));
    let claimed = claims.iter().fold(CpuSet::default(), |all, claim| all.union(&claim.mask));
    let unclaimed: CpuSet = case
        .machine
        .nodes
        .iter()
        .filter(|node| !node.cpus.is_empty() && node.cpus.intersection(&claimed).is_empty())
        .map(|node| node.id)
        .collect();
    let unclaimed = (!unclaimed.is_empty()).then(|| t!("No rank is bound to {nodes}.", nodes = node_list(&unclaimed)));
    let remedy = advised(t!("Give each rank CPUs of its own, by its device's physical id and not by its index in a \
                             container."));
    Ok(measured.chain(exposed).map(|finding| finding.noting(unclaimed.clone()).remedy(&remedy)).collect())
}

fn clash(case: &Case, claim: &Claim, claims: &[Claim]) -> Option<Finding> {
    let is_launchers =
        |one: &Claim| case.process(one.rank.process).parent.is_some_and(|parent| case.main_mask(parent) == one.mask);
    // A thread that kept its launcher's roomy mask is not bound at all, and steps around a pinned one.
    let is_free =
        |one: &Claim| is_launchers(one) && one.mask.len() >= ROOMY_CPUS_PER_RANK * case.model.jobs.ranks.len();
    let is_rival = |other: &&Claim| {
        (other.mask == claim.mask || !is_free(other) && !is_free(claim))
            && other.rank.process != claim.rank.process
            && case.lived_together(claim.thread, other.thread)
            && !other.mask.intersection(&claim.mask).is_empty()
            && case.is_active(other.thread) >= case.is_active(claim.thread)
    };
    let rivals: Vec<&Claim> = claims.iter().filter(is_rival).collect();
    let first = rivals.first()?;
    let rank_count = 1 + rivals.iter().map(|other| other.rank.process).collect::<BTreeSet<_>>().len();
    let all = || rivals.iter().copied().chain([claim]);
    let is_roomy = all().all(|one| one.mask.len() >= ROOMY_CPUS_PER_RANK * rank_count);
    let launchers: BTreeSet<_> = all().map(|one| case.process(one.rank.process).parent).collect();
    if is_roomy && launchers.len() == 1 && all().all(is_launchers) {
        return None;
    }
    let is_usual = is_roomy && all().all(|one| shares_own_nodes(case, one, rank_count));
    let (who, other) = (case.who(claim.thread), case.who(first.thread));
    let cpus = cpu_list(&claim.mask.intersection(&first.mask));
    let mut summary = match rank_count - 2 {
        0 => t!("{who} is bound to {cpus}, and so is {other}.", who, cpus, other),
        more => tn!(
            more,
            "{who} is bound to {cpus}, and so are {other} and {count} more rank.",
            "{who} is bound to {cpus}, and so are {other} and {count} more ranks.",
            who,
            cpus,
            other
        ),
    };
    if is_usual {
        summary = sentences([summary, t!("Ranks often share a whole node like this, and there is room for all.")]);
    }
    let severity = Severity::warning_if(!is_usual && case.is_active(claim.thread));
    let finding = Finding::exposure(RULE, severity, sentence(summary)).touching([claim.thread]);
    let finding = finding.touching(Some(first.thread).filter(|&other| case.shows(other)));
    Some(finding.blaming(rivals.iter().map(|other| other.thread)).noting(containers(case, claim.thread, first.thread)))
}

/// Whether the mask is whole nodes that hold the rank's device; or, where that is unknown, no more than their share of ranks.
fn shares_own_nodes(case: &Case, claim: &Claim, rank_count: usize) -> bool {
    let nodes = case.machine.nodes_of(&claim.mask);
    let device_node = claim.rank.devices.first().and_then(|&id| case.device(id)?.node);
    let node_count = case.machine.nodes_of(&case.machine.online).len().max(1);
    let fair_count = case.model.jobs.ranks.len().max(case.model.hardware.devices.list.len()).div_ceil(node_count);
    case.cpus_of_nodes(&nodes) == claim.mask
        && device_node.map_or(rank_count <= fair_count * nodes.len(), |node| nodes.contains(node))
}

fn containers(case: &Case, one: usize, other: usize) -> Option<String> {
    let [one, other] = [one, other].map(|thread| case.process(case.process_of(thread)).container());
    let (one, other) = one.zip(other).filter(|(one, other)| one != other)?;
    Some(t!(
        "They are in different containers ({one} and {other}), so neither one's binder sees the other.",
        one,
        other
    ))
}

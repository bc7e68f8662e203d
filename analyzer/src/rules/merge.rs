//! Makes one finding of those that have one cause.

use std::collections::{BTreeMap, BTreeSet};

use language::{comma_separated, listed, sentences};

use super::{
    Finding, Rule, Severity,
    context::Context,
    finding::{Cause, Victim},
    wording::percent,
};
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::incidents::{Incident, Incidents},
    thresholds::INCIDENT_GAP_US,
};

/// Further culprits of a merged finding are named until its evidence is this long.
const MOST_EVIDENCE_LINES: usize = 4;

/// The worst finding of each cause keeps its text, and takes on the others' victims and culprits.
pub(super) fn merge_by_cause(cx: &Context, mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.weight()));
    let mut by_cause = BTreeMap::<Cause, (Finding, usize)>::new();
    for finding in findings {
        match by_cause.get_mut(&finding.cause) {
            // A note adds nothing to a warning with the same cause.
            Some((leader, _)) if finding.severity == Severity::Note && leader.severity > Severity::Note => {}
            Some((leader, _)) => {
                let others = finding.culprits.first().filter(|_| finding.rule == Rule::CriticalThreadWaits);
                let other = others.map(|culprit| cx.process_of(culprit.thread));
                let is_new = |&process: &ProcessIndex| {
                    leader.culprits.iter().all(|known| cx.process_of(known.thread) != process)
                };
                let is_outside = |&process: &ProcessIndex| !cx.model.jobs.members[process].is_in_job;
                if let Some(process) =
                    other.filter(is_new).filter(is_outside).filter(|_| leader.evidence.len() < MOST_EVIDENCE_LINES)
                {
                    let who = cx.who(finding.victims[0].thread);
                    leader.evidence.push(t!(
                        "For {who} the culprit is {process}.",
                        who,
                        process = cx.process_name(process)
                    ));
                }
                leader.victims.extend(finding.victims);
                leader.culprits.extend(finding.culprits);
                leader.devices.extend(finding.devices);
            }
            None => {
                let own_count = finding.victims.len();
                by_cause.insert(finding.cause.clone(), (finding, own_count));
            }
        }
    }
    let tidy = |(mut finding, own_count): (Finding, usize)| {
        let own_count = finding.victims[..own_count].iter().map(|victim| victim.thread).collect::<BTreeSet<_>>().len();
        let mut seen = BTreeSet::new();
        finding.victims.retain(|victim| seen.insert(victim.thread));
        let mut seen = BTreeSet::new();
        finding.culprits.retain(|culprit| seen.insert(culprit.thread));
        let (described, others) = finding.victims.split_at(own_count);
        if let Some(likewise) = likewise(cx, described, others) {
            finding.summary = sentences([&finding.summary, &likewise]);
        }
        finding
    };
    by_cause.into_values().map(tidy).collect()
}

/// The sentence for the victims that a merged finding does not describe. Without figures, their ranks will do.
fn likewise(cx: &Context, described: &[Victim], others: &[Victim]) -> Option<String> {
    const MOST_NAMED: usize = 3;
    let shares = || others.iter().filter_map(|victim| Some(victim.loss?.share));
    let mut range: Vec<String> =
        [shares().reduce(f64::min), shares().reduce(f64::max)].into_iter().flatten().map(percent).collect();
    range.dedup();
    let mut threads: Vec<ThreadIndex> = others.iter().map(|victim| victim.thread).collect();
    if range.is_empty() {
        threads.retain(|&thread| described.iter().all(|victim| cx.process_of(victim.thread) != cx.process_of(thread)));
    }
    let more = tn!(threads.len(), "{count} more thread", "{count} more threads");
    let named = match cx.owners(&threads) {
        _ if threads.is_empty() => return None,
        Some(owners) if range.is_empty() => owners,
        _ if threads.len() <= MOST_NAMED => listed(threads.iter().map(|&thread| cx.who(thread))),
        Some(owners) => t!("{more} of {owners}", more, owners),
        None => more,
    };
    let mut all = Incidents::default();
    others.iter().filter_map(|victim| victim.extent).for_each(|extent| all.add(extent));
    let dated = described.first().and_then(|victim| victim.extent).zip(all.extent());
    let is_apart = |&(own, all): &(Incident, Incident)| {
        own.from_us.abs_diff(all.from_us).max(own.to_us.abs_diff(all.to_us)) > INCIDENT_GAP_US
    };
    let dates = dated
        .filter(is_apart)
        .map(|(_, all)| t!("between {from} and {to}", from = cx.at(all.from_us), to = cx.at(all.to_us)));
    let range = (!range.is_empty()).then(|| match &range[..] {
        [least, most] => t!("{least} to {most} lost", least, most),
        _ => t!("{amount} lost", amount = range[0]),
    });
    Some(match comma_separated(range.into_iter().chain(dates)) {
        figures if figures.is_empty() => t!("The same goes for {named}.", named),
        figures => t!("The same goes for {named} ({figures}).", named, figures),
    })
}

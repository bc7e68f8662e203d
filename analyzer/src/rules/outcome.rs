//! Whether the findings are the whole story.

use serde::Serialize;

use super::{Basis, Finding, Rule, Severity, context::Context, needs::Need};
use crate::model::evidence::budget::Part;

/// A rank that sleeps for more of its time may be waiting for its device, or for anything else.
const MOSTLY_ASLEEP_SHARE: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Clean,
    Explained,
    Unexplained,
    Inconclusive,
}

/// With why there is too little to judge, and what to do about it.
pub fn of(cx: &Context, findings: &[Finding]) -> (Outcome, Option<String>) {
    let problems = || findings.iter().filter(|finding| finding.severity > Severity::Note);
    let lack = |need: Need| {
        need.check(cx).err().map(|lack| t!("{reason}. {remedy}", reason = lack.reason, remedy = lack.remedy))
    };
    let too_short =
        (cx.model.activity.sample_count == 2).then(|| t!("there is only one interval. Record for ten seconds or more"));
    if let Some(doubt) = lack(Need::Intervals).or(too_short) {
        return (Outcome::Inconclusive, Some(doubt));
    }
    match lack(Need::Job).or_else(|| lack(Need::Waits)).or_else(|| unseen_work(cx)) {
        _ if problems().any(|finding| finding.rule == Rule::UnexplainedSlowdown) => (Outcome::Unexplained, None),
        Some(doubt) if problems().all(|finding| finding.basis == Basis::Exposure) => {
            (Outcome::Inconclusive, Some(doubt))
        }
        _ if problems().next().is_some() => (Outcome::Explained, None),
        _ => (Outcome::Clean, None),
    }
}

/// A server may rightly sleep. Any other job that does is either waiting for its device, or slow.
fn unseen_work(cx: &Context) -> Option<String> {
    let ranks = cx.model.jobs.ranks.iter_enumerated().filter(|(_, rank)| cx.model.is_selected(rank.process));
    let asleep = ranks.map(|(position, rank)| {
        let budget = &cx.evidence.budgets.by_rank[position];
        let sleeps = !budget.is_server && budget.whole.share(Part::Unexplained) >= MOSTLY_ASLEEP_SHARE;
        sleeps.then_some((rank, budget.mean_device_pct.is_some(), cx.evidence.stalls.0[position].has_worked))
    });
    let asleep: Vec<_> = asleep.collect::<Option<_>>().filter(|all: &Vec<_>| !all.is_empty())?;
    let may_use_device =
        |rank| !cx.model.hardware.devices.list.is_empty() || cx.pace.steps.is_some() && cx.pace.is_of(rank);
    match () {
        _ if asleep.iter().all(|&(_, has_load, has_worked)| has_load && !has_worked) => {
            Some(t!("the job did no work. Record while it does; if it should have, it hangs"))
        }
        _ if asleep.iter().all(|&(rank, has_load, _)| !has_load && may_use_device(rank.job)) => Some(t!(
            "the ranks mostly slept, and no device's load shows whether they waited for that. Record with a working \
             npu-smi or nvidia-smi on PATH"
        )),
        _ => None,
    }
}

//! The job waits for slow storage, in a way that `input-starved` does not cover.

use language::sentences;

use super::{
    Finding, Rule, Severity,
    context::Context,
    storage_cause::{SlowStorage, Waiters},
    wording::{percent, sentence},
};
use crate::model::evidence::io_waits::RankIoWaits;

pub fn judge(cx: &Context) -> Vec<Finding> {
    let by_rank = cx.evidence.io_waits.by_rank.iter();
    let findings = by_rank.flat_map(|waits| [of_critical_thread(cx, waits), of_loaders(cx, waits)]).flatten();
    let is_explained = |one: &Finding| {
        cx.causes.iter().any(|other| {
            other.cause == one.cause && other.severity >= one.severity && other.incidents.overlaps(&one.incidents)
        })
    };
    findings.filter(|finding| !is_explained(finding)).collect()
}

/// It reads the data itself, loads weights, or writes a checkpoint.
fn of_critical_thread<'a>(cx: &Context<'a>, rank_waits: &'a RankIoWaits) -> Option<Finding> {
    let slow = SlowStorage::find(cx, rank_waits, Waiters::Critical)?;
    let (blocked, thread) = (&slow.stall.blocked, *slow.threads().first()?);
    if !cx.shows(thread) || cx.explains_io_wait(rank_waits, blocked) {
        return None;
    }
    let summary = t!(
        "{who} was blocked on {place} {share} of the time, {when}.",
        who = cx.who(thread),
        place = slow.name(),
        share = percent(blocked.share()),
        when = cx.when(blocked)
    );
    let finding = Finding::measured(Rule::SlowDisk, cx.severity(blocked)?, sentence(summary));
    Some(slow.explain(cx, finding.with_loss(thread, blocked), Waiters::Critical))
}

/// Loaders work ahead, so their waiting costs nothing until the device runs dry.
fn of_loaders<'a>(cx: &Context<'a>, rank_waits: &'a RankIoWaits) -> Option<Finding> {
    let slow = SlowStorage::find(cx, rank_waits, Waiters::Loaders)?;
    let (blocked, unknown_cost) = (&slow.stall.blocked, &slow.stall.unknown_cost);
    let rank = rank_waits.rank.map(|rank| &cx.model.jobs.ranks[rank]);
    let process = rank.map(|rank| rank.process).or_else(|| Some(cx.process_of(*slow.threads().first()?)))?;
    if !cx.model.is_selected(process) || !cx.is_lasting(blocked) || cx.explains_io_wait(rank_waits, blocked) {
        return None;
    }
    let waiting = t!(
        "The readers of {owner} were blocked on {place} {share} of the time, {when}.",
        owner = rank.map_or_else(|| cx.process_name(process), |rank| cx.rank_name(rank)),
        place = slow.name(),
        share = percent(blocked.share()),
        when = cx.when(blocked)
    );
    // What works beside the ranks, such as a launcher's download, feeds no device.
    let may_cost = cx.is_lasting(unknown_cost) && (rank.is_some() || cx.model.jobs.ranks.is_empty());
    let (severity, cost) = match may_cost {
        true => (cx.severity(unknown_cost)?, t!("Whether a device idled meanwhile is unknown.")),
        false => (Severity::Note, t!("No device was seen to run short of data.")),
    };
    let finding = Finding::exposure(Rule::SlowDisk, severity, sentences([waiting, cost]));
    Some(slow.explain(cx, finding.with_incidents(blocked), Waiters::Loaders))
}

//! The job waits for slow storage, in a way that `input-starved` has not told.

use language::sentences;

use super::{
    Finding, Judgement, Rule, Severity,
    case::Case,
    storage_cause::{Cause, Party},
    wording::{percent, sentence},
};
use crate::model::evidence::blocking::Crew;

pub fn judge(case: &Case) -> Judgement {
    case.need_job()?;
    case.need_intervals()?;
    let crews = case.evidence.blocking.crews.iter();
    let findings = crews.flat_map(|crew| [of_critical_thread(case, crew), of_loaders(case, crew)]).flatten();
    let findings: Vec<Finding> = findings.collect();
    let is_starved = |one: &Finding| {
        let mut starvations = case.findings.iter().filter(|other| other.rule == Rule::InputStarved);
        starvations.any(|other| {
            other.cause == one.cause && other.severity >= one.severity && other.spells.overlaps(&one.spells)
        })
    };
    if findings.is_empty() {
        case.need_known_storage(Party::Critical)?;
        case.need_known_storage(Party::Loaders)?;
    }
    Ok(findings.into_iter().filter(|finding| !is_starved(finding)).collect())
}

/// It reads the data itself, loads weights, or writes a checkpoint.
fn of_critical_thread<'a>(case: &Case<'a>, crew: &'a Crew) -> Option<Finding> {
    let cause = Cause::find(case, crew, Party::Critical)?;
    let (blocked, thread) = (&cause.holdup.blocked, *cause.threads().first()?);
    if !case.shows(thread) || case.is_told_of(crew, &[Rule::MemoryStall, Rule::InputStarved], blocked) {
        return None;
    }
    let summary = t!(
        "{who} was blocked on {place} {share} of the time, {when}.",
        who = case.who(thread),
        place = cause.name(),
        share = percent(blocked.share()),
        when = case.when(blocked)
    );
    let finding = Finding::measured(Rule::SlowDisk, case.severity(blocked)?, sentence(summary));
    Some(cause.explain(case, finding.costing(thread, blocked), Party::Critical))
}

/// Loaders work ahead, so their waiting costs nothing until the device runs dry.
fn of_loaders<'a>(case: &Case<'a>, crew: &'a Crew) -> Option<Finding> {
    let cause = Cause::find(case, crew, Party::Loaders)?;
    let (blocked, unwatched) = (&cause.holdup.blocked, &cause.holdup.unwatched);
    let rank = crew.rank.map(|rank| &case.model.jobs.ranks[rank]);
    let process = rank.map(|rank| rank.process).or_else(|| Some(case.process_of(*cause.threads().first()?)))?;
    if !case.shows_process(process) || !case.is_lasting(blocked) || case.is_told_of(crew, &[Rule::MemoryStall], blocked)
    {
        return None;
    }
    let waiting = t!(
        "The readers of {owner} were blocked on {place} {share} of the time, {when}.",
        owner = rank.map_or_else(|| case.process_name(process), |rank| case.rank_name(rank)),
        place = cause.name(),
        share = percent(blocked.share()),
        when = case.when(blocked)
    );
    // What works beside the ranks, such as a launcher's download, feeds no device.
    let may_cost = case.is_lasting(unwatched) && (rank.is_some() || case.model.jobs.ranks.is_empty());
    let (severity, cost) = match may_cost {
        true => (case.severity(unwatched)?, t!("Whether a device idled meanwhile is unknown.")),
        false => (Severity::Note, t!("No device was seen to run short of data.")),
    };
    let finding = Finding::exposure(Rule::SlowDisk, severity, sentences([waiting, cost]));
    Some(cause.explain(case, finding.during(blocked), Party::Loaders))
}

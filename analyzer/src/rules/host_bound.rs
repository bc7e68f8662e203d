//! One thread runs flat out and never waits, yet its device idles: more cores will not help.

use super::{
    Finding, Rule, Severity,
    context::Context,
    wording::{percent, sentence},
};
use crate::{ids::ThreadIndex, model::evidence::incidents::Incidents};

pub fn judge(cx: &Context) -> Vec<Finding> {
    let saturated = cx.evidence.device_idle.0.iter().flat_map(|idle| &idle.saturated);
    saturated.filter_map(|(&thread, incidents)| finding(cx, thread, incidents)).collect()
}

fn finding(cx: &Context, thread: ThreadIndex, incidents: &Incidents) -> Option<Finding> {
    let rank = cx.model.jobs.rank_of(cx.process_of(thread))?;
    if !cx.shows(thread) || !cx.is_lasting(incidents) || cx.is_idle_time_explained(rank, incidents) {
        return None;
    }
    let summary = t!(
        "{who} ran flat out and did not wait for a CPU, {when}, while the device was only {share} busy.",
        who = cx.who(thread),
        when = cx.when(incidents),
        share = percent(1.0 - incidents.share())
    );
    let remedy = t!(
        "More cores or binding will not help: this one thread is the limit. Profile it (`py-spy top --pid {pid}`), \
         and use larger batches or graph mode.",
        pid = cx.process(rank.process).pid
    );
    // The idle time is measured, but not that this thread is why.
    let finding = Finding::measured(Rule::HostBound, cx.severity(incidents)?.min(Severity::Warning), sentence(summary));
    let caveat = t!("A rank that spins while it waits for requests, or is still loading, looks the same.");
    Some(finding.with_loss(thread, incidents).with_evidence([caveat]).with_remedy(remedy))
}

//! A CPU quota holds the job back, so no binding will help.

use std::cmp::Reverse;

use language::sentences;
use schema::host::printable;

use super::{
    Finding, Rule,
    context::Context,
    wording::{percent, sentence},
};
use crate::{
    ids::ThreadIndex,
    model::{
        evidence::{pools::pool_setting, quotas::Quota},
        incidents::Incidents,
        key_threads::demand_share,
    },
    thresholds::ACTIVE_SHARE,
};

pub fn judge(cx: &Context) -> Vec<Finding> {
    cx.evidence.quotas.list.iter().filter_map(|quota| finding(cx, quota)).collect()
}

fn finding(cx: &Context, quota: &Quota) -> Option<Finding> {
    let mut waits: Vec<(ThreadIndex, &Incidents)> =
        quota.waits.iter().map(|(&thread, incidents)| (thread, incidents)).collect();
    waits.retain(|&(thread, incidents)| cx.shows(thread) && cx.severity(incidents).is_some());
    waits.sort_by_key(|(_, incidents)| Reverse(incidents.lost_us()));
    let shown = quota.processes.iter().filter(|&&process| cx.model.is_selected(process));
    let mut active: Vec<ThreadIndex> = shown.flat_map(|&process| &cx.process(process).threads).copied().collect();
    active.retain(|&thread| demand_share(cx.totals(thread)) >= ACTIVE_SHARE);
    active.sort_by_key(|&thread| Reverse(cx.totals(thread).demand_us()));
    // Where no critical thread shows the loss, the group's own counters do.
    let (victim, incidents) = waits.first().copied().or(active.first().map(|&thread| (thread, &quota.throttled)))?;

    let limit = quota
        .quota_cpus
        .map_or(t!("a CPU quota"), |cpus| t!("a quota of {cpus} CPUs", cpus = (cpus * 100.0).round() / 100.0));
    let periods = percent(quota.throttled_periods as f64 / quota.periods.max(1) as f64);
    let summary = t!(
        "{who} was held back {share} of the time, {when}. Its cgroup has {limit}, and was throttled in {periods} of \
         periods.",
        who = cx.who(victim),
        share = percent(incidents.share()),
        when = cx.when(incidents),
        limit,
        periods
    );
    let process = cx.process(cx.process_of(victim));
    let pool = process
        .variable("OMP_NUM_THREADS")
        .map_or(String::new(), |count| t!("OMP_NUM_THREADS is {count}.", count = printable(count)));
    let evidence = [
        t!("The cgroup is {path}.", path = printable(quota.cgroup.path())),
        sentences([
            t!(
                "It has {threads} on a host of {cpus}.",
                threads = tn!(active.len(), "{count} active thread", "{count} active threads"),
                cpus = tn!(cx.machine.online.len(), "{count} CPU", "{count} CPUs")
            ),
            pool,
        ]),
    ];
    let finding = Finding::measured(Rule::CgroupThrottled, cx.severity(incidents)?, sentence(summary))
        .with_loss(victim, incidents);
    let finding =
        waits.iter().skip(1).fold(finding, |finding, &(thread, incidents)| finding.with_loss(thread, incidents));
    let remedy = match pool_setting(process) {
        Some((_, ..=1)) => t_str!(
            "Binding will not help. Raise the quota (a pod's CPU limit, Docker's --cpus), or run fewer processes under it."
        ),
        _ => t_str!(
            "Binding will not help. Raise the quota (a pod's CPU limit, Docker's --cpus), or size the thread pools to it \
         (OMP_NUM_THREADS, loader workers)."
        ),
    };
    Some(finding.with_evidence(evidence).with_remedy(remedy))
}

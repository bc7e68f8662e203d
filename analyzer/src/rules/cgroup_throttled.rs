//! A CPU quota holds the job back, so no binding will help.

use std::cmp::Reverse;

use language::sentences;
use schema::host::printable;

use super::{
    Finding, Judgement, Lack, Rule,
    case::Case,
    wording::{percent, sentence},
};
use crate::{
    model::evidence::{cast::demand_share, quotas::Quota, spells::Spells},
    thresholds::ACTIVE_SHARE,
};

pub fn judge(case: &Case) -> Judgement {
    case.need_job()?;
    case.need_intervals()?;
    let quotas = &case.evidence.quotas.list;
    if !quotas.iter().any(|quota| quota.is_sampled) {
        return Err(Lack {
            reason: t_str!("the job's cgroups were not sampled"),
            remedy: t_str!(
                "Record for five seconds or more, with /sys/fs/cgroup mounted and, in a container, --cgroupns=host"
            ),
        });
    }
    Ok(quotas.iter().filter_map(|quota| finding(case, quota)).collect())
}

fn finding(case: &Case, quota: &Quota) -> Option<Finding> {
    let mut waits: Vec<(usize, &Spells)> = quota.waits.iter().map(|(&thread, spells)| (thread, spells)).collect();
    waits.retain(|&(thread, spells)| case.shows(thread) && case.severity(spells).is_some());
    waits.sort_by_key(|(_, spells)| Reverse(spells.lost_us()));
    let shown = quota.processes.iter().filter(|&&process| case.shows_process(process));
    let mut active: Vec<usize> = shown.flat_map(|&process| &case.process(process).threads).copied().collect();
    active.retain(|&thread| demand_share(case.totals(thread)) >= ACTIVE_SHARE);
    active.sort_by_key(|&thread| Reverse(case.totals(thread).demand_us()));
    // Where no critical thread shows the loss, the group's own counters do.
    let (victim, spells) = waits.first().copied().or(active.first().map(|&thread| (thread, &quota.throttled)))?;

    let limit = quota
        .quota_cpus
        .map_or(t!("a CPU quota"), |cpus| t!("a quota of {cpus} CPUs", cpus = (cpus * 100.0).round() / 100.0));
    let periods = percent(quota.throttled_periods as f64 / quota.periods.max(1) as f64);
    let summary = t!(
        "{who} was held back {share} of the time, {when}. Its cgroup has {limit}, and was throttled in {periods} of \
         periods.",
        who = case.who(victim),
        share = percent(spells.share()),
        when = case.when(spells),
        limit,
        periods
    );
    let process = case.process(case.process_of(victim));
    let pool = process
        .variable("OMP_NUM_THREADS")
        .map_or(String::new(), |count| t!("OMP_NUM_THREADS is {count}.", count = printable(count)));
    let evidence = [
        t!("The cgroup is {path}.", path = printable(quota.cgroup.path())),
        sentences([
            t!(
                "It has {threads} on a host of {cpus}.",
                threads = tn!(active.len(), "{count} active thread", "{count} active threads"),
                cpus = tn!(case.machine.online.len(), "{count} CPU", "{count} CPUs")
            ),
            pool,
        ]),
    ];
    let finding =
        Finding::measured(Rule::CgroupThrottled, case.severity(spells)?, sentence(summary)).costing(victim, spells);
    let finding = waits.iter().skip(1).fold(finding, |finding, &(thread, spells)| finding.costing(thread, spells));
    Some(finding.noting(evidence).remedy(t_str!(
        "Binding will not help. Raise the quota (a pod's CPU limit, Docker's --cpus), or size the thread pools to it \
         (OMP_NUM_THREADS, loader workers)."
    )))
}

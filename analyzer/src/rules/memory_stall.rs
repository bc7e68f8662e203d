//! Reclaim, compaction or a memory limit holds up the job.

use std::cmp::Reverse;

use language::listed;
use schema::host::{format_bytes, printable};

use super::{Finding, Rule, Severity, context::Context, wording::percent};
use crate::{
    ids::ThreadIndex,
    model::{
        evidence::reclaim::MemoryGroup,
        settings::{HUGE_PAGE_DEFRAG, settings},
    },
};

const RULE: Rule = Rule::MemoryStall;

pub fn judge(cx: &Context) -> Vec<Finding> {
    cx.evidence.reclaim.groups.iter().filter_map(|group| finding(cx, group)).collect()
}

fn finding(cx: &Context, group: &MemoryGroup) -> Option<Finding> {
    let is_here =
        |thread: &ThreadIndex| group.processes.binary_search(&cx.process_of(*thread)).is_ok() && cx.shows(*thread);
    let mut threads: Vec<ThreadIndex> = group.faults_by_thread.keys().copied().filter(is_here).collect();
    threads.sort_by_key(|thread| Reverse(group.faults_by_thread[thread]));
    let mains = group.processes.iter().map(|&process| cx.process(process).threads[0]);
    threads.extend(cx.dispatchers().chain(mains).filter(is_here));
    let &first = threads.first()?;
    let in_ranks: Vec<ThreadIndex> =
        threads.iter().copied().filter(|&thread| cx.rank_index(thread).is_some()).collect();
    let who =
        cx.owners(&in_ranks).filter(|_| !in_ranks.is_empty()).unwrap_or_else(|| cx.process_name(cx.process_of(first)));

    let MemoryGroup { stalled, exposed, killed, counts, .. } = group;
    let has_pressure = cx.evidence.reclaim.has_pressure;
    let finding = match (cx.severity(stalled), cx.severity(exposed)) {
        (Some(severity), _) if severity > Severity::Note || counts.kills == 0 => {
            let summary = t!(
                "The processes of {who} stalled for memory {share} of the time, {when}.",
                who,
                share = percent(stalled.share()),
                when = cx.when(stalled)
            );
            Finding::measured(RULE, severity, summary).with_loss(first, stalled)
        }
        _ if counts.kills > 0 => {
            let summary = t!("The cgroup of {who} ran out of memory, {when}.", who, when = cx.when(killed));
            Finding::measured(RULE, Severity::Warning, summary).with_incidents(killed)
        }
        (_, Some(severity)) if has_pressure => {
            let summary = t!(
                "Tasks on this host stalled for memory {share} of the time, {when}. Whether {who} was among them is \
                 unknown.",
                share = percent(exposed.share()),
                when = cx.when(exposed),
                who
            );
            Finding::exposure(RULE, severity, summary).with_incidents(exposed)
        }
        (_, Some(severity)) => {
            let summary = t!(
                "Memory was short for {who}, {when}. This kernel does not tell how long it stalled.",
                who,
                when = cx.when(exposed)
            );
            Finding::exposure(RULE, severity, summary).with_incidents(exposed)
        }
        _ => return None,
    };
    let limit = group.limit.as_ref().map(|(cgroup, bytes)| {
        t!(
            "The cgroup {path} hit its limit of {limit} {count} times.",
            path = printable(cgroup.path()),
            limit = format_bytes(*bytes),
            count = counts.limit_hits
        )
    });
    let events = [
        (counts.direct_reclaims, tn!(counts.direct_reclaims, "{count} direct reclaim", "{count} direct reclaims")),
        (counts.compactions, tn!(counts.compactions, "{count} compaction stall", "{count} compaction stalls")),
        (counts.major_faults, tn!(counts.major_faults, "{count} major fault", "{count} major faults")),
        (counts.kills, tn!(counts.kills, "{count} out-of-memory kill", "{count} out-of-memory kills")),
    ];
    let events = listed(events.into_iter().filter(|&(count, _)| count > 0).map(|(_, text)| text));
    let remedy = match () {
        _ if limit.is_some() => {
            t_str!(
                "Binding will not help. Raise the memory limit, or use fewer loader workers and smaller prefetch \
                 queues."
            )
        }
        _ if counts.compactions > counts.direct_reclaims
            && settings(cx.model)
                .get(HUGE_PAGE_DEFRAG)
                .is_some_and(|defrag| ["defer", "never"].contains(&&**defrag)) =>
        {
            t_str!(
                "Memory is fragmented, and something other than huge pages needs large blocks. Raise vm.min_free_kbytes, or compact before the job starts."
            )
        }
        _ if counts.compactions > counts.direct_reclaims => {
            t_str!(
                "Huge pages are being compacted on demand: write defer to \
                 /sys/kernel/mm/transparent_hugepage/defrag."
            )
        }
        _ => {
            t_str!(
                "Free memory on the job's nodes, or raise vm.watermark_scale_factor so that reclaim runs in the \
                 background."
            )
        }
    };
    let events = (!events.is_empty()).then(|| t!("The kernel counted {events}.", events));
    Some(finding.with_victims(threads).with_evidence(limit.into_iter().chain(events)).with_remedy(remedy))
}

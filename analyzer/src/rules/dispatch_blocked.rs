//! A device falls idle while the threads that feed it sleep or block.

use std::{cmp::Reverse, collections::BTreeSet};

use language::listed;
use schema::host::{format_duration_us, printable};

use super::{Finding, Rule, Severity, context::Context, wording::percent};
use crate::{
    model::evidence::{
        device_idle::{RankIdle, Sleep},
        incidents::Incident,
    },
    thresholds::STALL_US,
};

pub fn judge(cx: &Context) -> Vec<Finding> {
    cx.evidence.device_idle.0.iter().filter_map(|idle| finding(cx, idle)).collect()
}

fn finding(cx: &Context, idle: &RankIdle) -> Option<Finding> {
    let rank = &cx.model.jobs.ranks[idle.rank];
    let main = cx.totals(cx.process(rank.process).threads[0]);
    // A rank's start and end are quiet by nature.
    let is_edge = |incident: &Incident| {
        main.is_born && incident.from_us <= main.first_us || main.exited_us.is_some() && incident.to_us >= main.last_us
    };
    let stalls = idle.stalls.filtered(|incident| incident.length_us() >= STALL_US && !is_edge(incident));
    let is_explained = |finding: &Finding| {
        finding.rule.is_beyond_binding()
            && idle.threads.iter().any(|&thread| finding.has_victim(thread))
            && finding.incidents.overlaps(&stalls)
    };
    if stalls.list().is_empty() || !cx.model.is_selected(rank.process) || cx.problems().any(is_explained) {
        return None;
    }

    // What blocks comes first, then the thread that does most when it is awake, each with its commonest place.
    let mut sleeps: Vec<(&Sleep, u64)> = idle.sleeps.iter().map(|(sleep, &time_us)| (sleep, time_us)).collect();
    let is_stuck = |sleep: &Sleep, time_us: u64| sleep.state != 'S' && 2 * time_us >= stalls.length_us();
    sleeps.sort_by_key(|&(sleep, time_us)| {
        Reverse((is_stuck(sleep, time_us), cx.totals(sleep.thread).demand_us(), time_us))
    });
    let mut seen = BTreeSet::new();
    sleeps.retain(|(sleep, _)| seen.insert(sleep.thread));
    let &(first, first_us) = sleeps.first()?;
    if !is_stuck(first, first_us) && cx.is_idle_time_explained(rank, &stalls) {
        return None;
    }
    let alike = sleeps.chunk_by(|(one, _), (next, _)| (one.state, &one.wchan) == (next.state, &next.wchan));
    let places =
        alike.take(2).map(|sleeps| place(cx, sleeps)).reduce(|one, other| t!("{one}, and {other}", one, other))?;

    let name = cx.rank_name(rank);
    let finding = if idle.has_worked || is_stuck(first, first_us) {
        let summary = t!(
            "{name} was idle for {duration}, {when}, while {places}.",
            name,
            duration = format_duration_us(stalls.length_us()),
            when = cx.when(&stalls),
            places
        );
        // Sleep may be the job's own choice, as between requests; being blocked is not.
        let severity =
            cx.severity(&stalls)?.min(if is_stuck(first, first_us) { Severity::Critical } else { Severity::Warning });
        Finding::measured(Rule::DispatchBlocked, severity, summary).with_loss(first.thread, &stalls)
    } else {
        let summary =
            t!("{name} did no work in this recording, and {places}. That is right if it had none to do.", name, places);
        Finding::exposure(Rule::DispatchBlocked, Severity::Note, summary).with_incidents(&stalls)
    };
    let loader_share = (idle.loader_blocked_us as f64 / idle.stalls.length_us().max(1) as f64).min(1.0);
    let loaders = (loader_share >= 0.5)
        .then(|| t!("A loader was blocked for {share} of that time.", share = percent(loader_share)));
    let pid = cx.process(rank.process).pid;
    let remedy = match first.state {
        'T' | 't' => t!("A signal or a debugger has stopped the process."),
        'D' => t!(
            "It waits inside the kernel, for storage, a lock or the driver. `cat /proc/{tid}/stack` during a stall \
             shows which.",
            tid = cx.totals(first.thread).thread.id.tid
        ),
        _ if loaders.is_some() => t!("It waits for data. Look at the storage with `iostat -x` or `nfsiostat`."),
        _ => t!(
            "The host does not show what it waits for: data, a peer, a lock or the next request. `py-spy dump --pid \
             {pid}` during a stall does.",
            pid
        ),
    };
    Some(finding.with_victims(sleeps.iter().map(|(sleep, _)| sleep.thread)).with_evidence(loaders).with_remedy(remedy))
}

fn place(cx: &Context, sleeps: &[(&Sleep, u64)]) -> String {
    let sleep = sleeps[0].0;
    let threads = listed(sleeps.iter().take(3).map(|(sleep, _)| cx.own_name(sleep.thread)));
    let clause = match sleep.state {
        'D' => tn!(sleeps.len(), "its {threads} was blocked", "its {threads} were blocked", threads),
        'T' | 't' => t!("its {threads} stood stopped", threads),
        _ => t!("its {threads} slept", threads),
    };
    if sleep.wchan.is_empty() {
        clause
    } else {
        t!("{clause} in {function}", clause, function = printable(&sleep.wchan))
    }
}

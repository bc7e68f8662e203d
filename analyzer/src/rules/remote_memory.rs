//! A rank's memory lies mostly on other nodes than its threads.

use language::sentences;
use schema::host::{CpuSet, format_bytes, format_duration_us};

use super::{
    Finding, Judgement, Lack, Rule, Severity,
    case::Case,
    wording::{node_list, percent, sentence},
};
use crate::{
    model::{evidence::memory::MemoryByNode, jobs::Rank},
    thresholds::{LASTING_US, LEAST_MEMORY_KIB, NEAR_DISTANCE, REMOTE_MEMORY_SHARE},
};

pub fn judge(case: &Case) -> Judgement {
    case.need_job()?;
    let read: Vec<_> = case.ranks().filter_map(|rank| Some((rank, case.evidence.memory.get(&rank.process)?))).collect();
    let findings: Vec<Finding> = read.iter().filter_map(|(rank, memory)| finding(case, rank, memory)).collect();
    let is_partial = read.is_empty() || read.len() < case.ranks().count();
    if findings.is_empty() && is_partial && case.machine.nodes.len() > 1 {
        return Err(Lack {
            reason: t_str!("a rank's memory per node was not read"),
            remedy: t_str!(
                "Record as root or as the job's user, in the host's PID namespace, or raise --numa-maps-limit"
            ),
        });
    }
    Ok(findings)
}

fn finding(case: &Case, rank: &Rank, memory: &MemoryByNode) -> Option<Finding> {
    let threads = case.threads_of(rank);
    let is_bound = threads.iter().all(|&thread| case.machine.is_confining(&case.mask(thread)));
    let nodes_of =
        |&thread: &usize| if is_bound { case.machine.nodes_of(&case.mask(thread)) } else { case.visited_nodes(thread) };
    let nodes = threads.iter().map(nodes_of).fold(CpuSet::default(), |all, nodes| all.union(&nodes));
    let (all_kib, remote_kib) = (memory.kib_on(|_| true), memory.kib_on(|node| !nodes.contains(node)));
    let is_most = |kib: u64| kib as f64 > REMOTE_MEMORY_SHARE * all_kib as f64;
    if nodes.is_empty() || all_kib < LEAST_MEMORY_KIB || !is_most(remote_kib) {
        return None;
    }
    let fullest = case
        .machine
        .nodes
        .iter()
        .filter(|node| !nodes.contains(node.id))
        .max_by_key(|node| memory.kib_on(|id| id == node.id))?;
    let summary = t!(
        "{rank} has {share} of its {size} of memory on other nodes, most on node {fullest}, while its threads run on \
         {nodes}.",
        rank = case.rank_name(rank),
        share = percent(remote_kib as f64 / all_kib as f64),
        size = format_bytes(all_kib.saturating_mul(1024)),
        fullest = fullest.id,
        nodes = node_list(&nodes)
    );
    let is_near = |node: u32| {
        let distances = nodes.iter().filter_map(|home| case.machine.node(home)?.distances.get(&node).copied());
        nodes.contains(node) || distances.min().is_some_and(|distance| distance < NEAR_DISTANCE)
    };
    let is_far = memory.kib_on(|node| !is_near(node)) > remote_kib / 2;
    let is_consequence = threads.iter().any(|&thread| case.has_problem(thread, &[Rule::RemoteCpu]));
    let mover = case.model.processes.list.iter().position(|process| {
        let target_pid =
            process.arguments().and_then(|mut words| str::from_utf8(words.nth(1)?).ok()?.parse::<u32>().ok());
        let own = case.process(rank.process);
        let is_child = process.parent == Some(rank.process);
        process.name == "migratepages"
            && (is_child || target_pid.is_some_and(|pid| pid == own.pid || Some(pid) == own.inner_pid()))
    });
    let is_stuck = mover.is_some_and(|mover| case.process(mover).last_us - case.process(mover).first_us >= LASTING_US);
    let summary = match mover.filter(|_| is_stuck) {
        Some(mover) => sentences([
            t!(
                "{name} has been moving a rank's memory for {duration}, which holds the rank up.",
                name = case.process_name(mover),
                duration = format_duration_us(case.process(mover).last_us - case.process(mover).first_us)
            ),
            sentence(summary),
        ]),
        None => summary,
    };
    let evidence = [
        (!is_far).then(|| t!("Most of that is on a neighbouring node, which costs little.")),
        memory.is_mostly_shared().then(|| t!("Most of this memory is shared with other processes.")),
        mover.map(|mover| {
            t!(
                "{name} was still running at {time}.",
                name = case.process_name(mover),
                time = case.at(case.process(mover).last_us)
            )
        }),
    ];
    let remedy = match () {
        _ if memory.is_mostly_shared() => {
            t_str!(
                "Do not move it: shared memory cannot be near all its users, and moving it can stall them for \
                 minutes."
            )
        }
        _ if is_consequence => {
            t_str!("Move the threads to their device's node first; the memory may be there already.")
        }
        _ => {
            t_str!(
                "Bind the rank before it allocates, or start it under numactl --preferred. migratepages moves what it \
                 has, and pauses it meanwhile."
            )
        }
    };
    let severity = Severity::warning_if(
        is_stuck || is_bound && is_far && !is_consequence && threads.iter().any(|&thread| case.is_active(thread)),
    );
    let finding = Finding::exposure(Rule::RemoteMemory, severity, sentence(summary)).touching(threads);
    let finding =
        finding.blaming(mover.map(|mover| case.process(mover).threads[0])).noting(evidence.into_iter().flatten());
    Some(finding.cause(if memory.is_mostly_shared() { "shared" } else { "" }).remedy(remedy))
}

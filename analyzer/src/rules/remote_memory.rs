//! A rank's memory lies mostly on other nodes than its threads.

use language::sentences;
use schema::host::{NodeId, NodeSet, format_bytes, format_duration_us};

use super::{
    Finding, Rule, Severity,
    context::Context,
    finding::Cause,
    wording::{node_list, percent, sentence},
};
use crate::{
    ids::ThreadIndex,
    model::{evidence::memory::MemoryByNode, jobs::Rank},
    thresholds::{LASTING_US, LEAST_MEMORY_KIB, NEAR_DISTANCE, REMOTE_MEMORY_SHARE},
};

pub fn judge(cx: &Context) -> Vec<Finding> {
    cx.ranks().filter_map(|rank| finding(cx, rank, cx.evidence.memory.get(&rank.process)?)).collect()
}

fn finding(cx: &Context, rank: &Rank, memory: &MemoryByNode) -> Option<Finding> {
    let threads = cx.threads_of(rank);
    let is_bound = threads.iter().all(|&thread| cx.machine.is_confining(&cx.mask(thread)));
    let nodes_of =
        |&thread: &ThreadIndex| if is_bound { cx.machine.nodes_of(&cx.mask(thread)) } else { cx.visited_nodes(thread) };
    let nodes = threads.iter().map(nodes_of).fold(NodeSet::default(), |all, nodes| all.union(&nodes));
    let (all_kib, remote_kib) = (memory.kib_on(|_| true), memory.kib_on(|node| !nodes.contains(node)));
    let is_most = |kib: u64| kib as f64 > REMOTE_MEMORY_SHARE * all_kib as f64;
    if nodes.is_empty() || all_kib < LEAST_MEMORY_KIB || !is_most(remote_kib) {
        return None;
    }
    let fullest = cx
        .machine
        .nodes
        .iter()
        .filter(|node| !nodes.contains(node.id))
        .max_by_key(|node| memory.kib_on(|id| id == node.id))?;
    let summary = t!(
        "{rank} has {share} of its {size} of memory on other nodes, most on node {fullest}, while its threads run on \
         {nodes}.",
        rank = cx.rank_name(rank),
        share = percent(remote_kib as f64 / all_kib as f64),
        size = format_bytes(all_kib.saturating_mul(1024)),
        fullest = fullest.id,
        nodes = node_list(&nodes)
    );
    let is_near = |node: NodeId| {
        let distances = nodes.iter().filter_map(|home| cx.machine.node(home)?.distances.get(&node).copied());
        nodes.contains(node) || distances.min().is_some_and(|distance| distance < NEAR_DISTANCE)
    };
    let is_far = memory.kib_on(|node| !is_near(node)) > remote_kib / 2;
    let is_consequence = threads.iter().any(|&thread| cx.is_explained(thread));
    let mover = cx.model.processes.list.position(|process| {
        let target_pid =
            process.arguments().and_then(|mut words| str::from_utf8(words.nth(1)?).ok()?.parse::<u32>().ok());
        let own = cx.process(rank.process);
        let is_child = process.parent == Some(rank.process);
        process.name == "migratepages"
            && (is_child || target_pid.is_some_and(|pid| pid == own.pid || Some(pid) == own.inner_pid()))
    });
    let is_stuck = mover.is_some_and(|mover| cx.process(mover).last_us - cx.process(mover).first_us >= LASTING_US);
    let summary = match mover.filter(|_| is_stuck) {
        Some(mover) => sentences([
            t!(
                "{name} has been moving a rank's memory for {duration}, which holds the rank up.",
                name = cx.process_name(mover),
                duration = format_duration_us(cx.process(mover).last_us - cx.process(mover).first_us)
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
                name = cx.process_name(mover),
                time = cx.at(cx.process(mover).last_us)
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
        is_stuck || is_bound && is_far && !is_consequence && threads.iter().any(|&thread| cx.is_active(thread)),
    );
    let finding = Finding::exposure(Rule::RemoteMemory, severity, sentence(summary)).with_victims(threads);
    let finding = finding
        .with_culprits(mover.map(|mover| cx.process(mover).threads[0]))
        .with_evidence(evidence.into_iter().flatten());
    Some(
        finding
            .with_cause(if memory.is_mostly_shared() { Cause::SharedMemory } else { Cause::Any })
            .with_remedy(remedy),
    )
}

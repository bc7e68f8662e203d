//! The ranks of the host's jobs: which process drives which device.

use language::joined;
use schema::host::{CpuSet, DeviceId, NodeSet};
use serde::Serialize;

use super::table::{Listing, Table};
use crate::{
    format::or_dash,
    model::{Model, devices::device_list, jobs::RankEvidence, selection::ProcessSet},
};

#[derive(Serialize)]
pub struct RankRow {
    /// The PID of the job's topmost process.
    job: u32,
    rank: Option<u32>,
    local_rank: Option<u32>,
    pub pid: u32,
    container_pid: Option<u32>,
    name: String,
    container: Option<String>,
    pod: Option<String>,
    devices: Vec<DeviceId>,
    visible_devices: Option<String>,
    visible_id: Option<u32>,
    /// `None` unless the node of each of its devices is known.
    device_nodes: Option<NodeSet>,
    /// The CPUs that any of its threads may use, and their nodes.
    allowed: CpuSet,
    allowed_nodes: NodeSet,
    /// Why it counts as a rank, the strongest reason first.
    evidence: Vec<RankEvidence>,
    /// The PIDs of the processes that feed it.
    loaders: Vec<u32>,
    #[serde(skip)]
    wait_us: u64,
    #[serde(skip)]
    device_labels: String,
}

pub fn rows(model: &Model, selection: &ProcessSet) -> Vec<RankRow> {
    let ranks = model.jobs.ranks.iter().filter(|rank| selection.contains(&rank.process));
    ranks
        .map(|rank| {
            let process = &model.processes.list[rank.process];
            let devices = || model.hardware.devices.list.iter().filter(|device| rank.devices.contains(&device.id));
            let masks = process.threads.iter().map(|&thread| &model.activity.threads[thread].thread.allowed);
            let allowed = masks.fold(CpuSet::default(), |all, mask| all.union(mask));
            RankRow {
                job: model.processes.list[rank.job].pid,
                rank: rank.global_rank,
                local_rank: rank.local_rank,
                pid: process.pid,
                container_pid: process.inner_pid(),
                name: process.name.clone(),
                container: process.container(),
                pod: model.processes.lineage(rank.process).find_map(|ancestor| model.processes.list[ancestor].pod()),
                devices: rank.devices.clone(),
                visible_devices: rank.visible_devices.clone(),
                visible_id: rank.visible_id,
                device_nodes: devices()
                    .map(|device| device.node)
                    .collect::<Option<NodeSet>>()
                    .filter(|nodes| !nodes.is_empty()),
                allowed_nodes: model.hardware.machine.nodes_of(&allowed),
                allowed,
                evidence: rank.evidence.clone(),
                loaders: rank.loaders.iter().map(|&loader| model.processes.list[loader].pid).collect(),
                wait_us: process
                    .threads
                    .iter()
                    .filter_map(|&thread| model.activity.threads[thread].wait_us)
                    .fold(0, u64::saturating_add),
                device_labels: device_list(devices()),
            }
        })
        .collect()
}

/// A long list keeps those that waited longest for a CPU.
pub fn listing(rows: &[RankRow], most_rows: usize) -> Listing {
    let mut shown: Vec<&RankRow> = rows.iter().collect();
    let left_out_count = rows.len().saturating_sub(most_rows);
    if left_out_count > 0 {
        shown.sort_by_key(|row| std::cmp::Reverse(row.wait_us));
        shown.truncate(most_rows);
    }
    let note = t!("{count} more waited no longer for a CPU. `analyzer pstree` lists all.", count = left_out_count);
    Listing::new(t!("Ranks"), table(&shown), (left_out_count > 0).then_some(note))
        .about(shown.iter().map(|row| row.pid))
}

fn table(rows: &[&RankRow]) -> Table {
    let mut table = Table::new(&[
        t_str!(">JOB"),
        ">RANK",
        ">PID",
        t_str!("PROCESS"),
        t_str!("DEVICE"),
        t_str!("DEVICE'S NODE"),
        t_str!("CPUS"),
        t_str!("CPUS' NODES"),
        t_str!("CONTAINER"),
    ]);
    for row in rows {
        let unknown_node = (!row.devices.is_empty()).then(|| t!("unknown"));
        table.row([
            row.job.to_string(),
            or_dash(row.rank),
            row.pid.to_string(),
            row.name.clone(),
            row.device_labels.clone(),
            or_dash(row.device_nodes.as_ref().map(ToString::to_string).or(unknown_node)),
            row.allowed.to_string(),
            row.allowed_nodes.to_string(),
            joined(row.pod.iter().chain(&row.container), " "),
        ]);
    }
    table.without_empty_columns()
}

//! NUMA nodes. Their ids can be sparse, and a node can lack CPUs or memory.

use std::collections::BTreeMap;

use schema::host::{CpuSet, NodeId, NodeSet};
use serde::Serialize;

use super::{numbered_entries, read_cpu_set};
use crate::replay::facts::HostFacts;

const NODE_FOLDER: &str = "sys/devices/system/node";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    pub id: NodeId,
    pub cpus: CpuSet,
    /// By the other node's id; 10 means local. Empty where unknown.
    pub distances: BTreeMap<NodeId, u32>,
    pub memory_bytes: Option<u64>,
}

pub fn read(facts: &HostFacts, online_cpus: &CpuSet) -> Vec<Node> {
    let ids = numbered_entries(facts, NODE_FOLDER, "node");
    let listed_ids = |file| facts.parsed(&format!("{NODE_FOLDER}/{file}")).unwrap_or_default();
    let column_choices = [listed_ids("online"), ids.clone(), listed_ids("possible")];
    let node = |id| {
        let folder = format!("{NODE_FOLDER}/node{id}");
        let row = facts.text(&format!("{folder}/distance"));
        Node {
            id,
            cpus: read_cpu_set(facts, &folder, &["cpulist"], "cpumap").unwrap_or_default().intersection(online_cpus),
            distances: row.and_then(|row| distances(row, &column_choices)).unwrap_or_default(),
            memory_bytes: None,
        }
    };
    ids.iter().map(node).collect()
}

/// The row doesn't name its columns, so it counts only beside a list of nodes that is just as long.
fn distances(row: &str, column_choices: &[NodeSet]) -> Option<BTreeMap<NodeId, u32>> {
    let values: Vec<u32> = row.split_whitespace().map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let columns = column_choices.iter().find(|ids| ids.len() == values.len())?;
    Some(columns.iter().zip(values).collect())
}

//! The memory that a rank would leave behind on other nodes.

use std::collections::BTreeMap;

use schema::host::{CpuSet, NodeId, NodeSet};
use serde::Serialize;

use super::input::RankInput;
use crate::model::machine::Machine;

/// Less than this, or than a quarter of the rank's memory, is not worth moving.
const LEAST_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct StrayMemory {
    pub from_nodes: NodeSet,
    pub to_nodes: NodeSet,
    /// `None` where the recording lacks memory by node: `from_nodes` are then those that the rank may now run on.
    pub private_bytes: Option<u64>,
    /// Never moved: other processes, on other nodes, use it too.
    pub shared_bytes: Option<u64>,
}

impl StrayMemory {
    pub fn of(machine: &Machine, rank: &RankInput, share: &CpuSet) -> Option<Self> {
        let to_nodes = Some(machine.nodes_of(share)).filter(|nodes| !nodes.is_empty())?;
        if rank.private_bytes.is_empty() {
            let from_nodes = machine.nodes_of(rank.home_mask()).difference(&to_nodes);
            return (!from_nodes.is_empty()).then_some(Self {
                from_nodes,
                to_nodes,
                private_bytes: None,
                shared_bytes: None,
            });
        }
        let [all_bytes, stray_bytes] = [&NodeSet::default(), &to_nodes].map(|kept| {
            bytes_outside(&rank.private_bytes, kept).saturating_add(bytes_outside(&rank.shared_bytes, kept))
        });
        let holders = rank.private_bytes.iter().chain(&rank.shared_bytes).filter(|(_, bytes)| **bytes > 0);
        (stray_bytes >= LEAST_BYTES.max(all_bytes / 4)).then(|| Self {
            from_nodes: holders.map(|(&node, _)| node).collect::<NodeSet>().difference(&to_nodes),
            private_bytes: Some(bytes_outside(&rank.private_bytes, &to_nodes)),
            shared_bytes: Some(bytes_outside(&rank.shared_bytes, &to_nodes)),
            to_nodes,
        })
    }

    pub fn is_movable(&self) -> bool {
        self.private_bytes.is_none_or(|bytes| bytes >= LEAST_BYTES)
    }
}

fn bytes_outside(by_node: &BTreeMap<NodeId, u64>, nodes: &NodeSet) -> u64 {
    by_node.iter().filter(|(node, _)| !nodes.contains(**node)).fold(0, |sum, (_, bytes)| sum.saturating_add(*bytes))
}

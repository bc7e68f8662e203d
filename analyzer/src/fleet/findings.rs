//! One entry for each rule that fired, with the nodes on which it did.

use std::collections::BTreeMap;

use super::Node;
use crate::rules::{Rule, Severity};

pub struct SharedFinding {
    pub rule: Rule,
    pub severity: Severity,
    /// The first is the worst, and is shown for all with its finding at position `example`.
    pub nodes: Vec<usize>,
    pub example: usize,
}

/// The worst first. A node's note is kept apart from another's warning, which it would otherwise seem to share.
pub fn group(nodes: &[Node]) -> Vec<SharedFinding> {
    let mut groups = BTreeMap::<(Rule, Severity), SharedFinding>::new();
    for (node, findings) in nodes.iter().map(|node| &node.findings).enumerate() {
        for (example, finding) in findings.iter().enumerate() {
            let (rule, severity) = (finding.rule, finding.severity);
            let shared =
                groups.entry((rule, severity)).or_insert(SharedFinding { rule, severity, nodes: Vec::new(), example });
            if shared.nodes.last() != Some(&node) {
                shared.nodes.push(node);
            }
        }
    }
    let mut groups: Vec<SharedFinding> = groups.into_values().collect();
    groups.sort_by_key(|shared| (std::cmp::Reverse(shared.severity), shared.nodes[0]));
    groups
}

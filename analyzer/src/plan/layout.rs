//! The machine as a planner needs it: every online CPU in exactly one core and one zone.

use std::collections::{BTreeMap, BTreeSet};

use schema::host::{CpuId, CpuSet, NodeId};

use crate::{model::machine::Machine, thresholds::NEAR_DISTANCE};

/// The CPUs of a NUMA node, or those whose node is unknown.
pub struct Zone {
    pub node: Option<NodeId>,
    pub cpus: CpuSet,
}

pub struct Layout<'a> {
    pub machine: &'a Machine,
    cores: Vec<CpuSet>,
    core_by_cpu: BTreeMap<CpuId, usize>,
    pub zones: Vec<Zone>,
}

impl<'a> Layout<'a> {
    pub fn of(machine: &'a Machine) -> Self {
        let mut cores = machine.cores.clone();
        cores.extend(singles(&machine.online.difference(&union_of(&machine.cores))));
        cores.sort_by_cached_key(|core| core.iter().next());
        let mut left = machine.online.clone();
        let mut zones = Vec::new();
        for node in &machine.nodes {
            zones.push(Zone { node: Some(node.id), cpus: node.cpus.intersection(&left) });
            left = left.difference(&node.cpus);
        }
        zones.push(Zone { node: None, cpus: left });
        zones.retain(|zone| !zone.cpus.is_empty());
        let core_by_cpu =
            cores.iter().zip(0..).flat_map(|(core, position)| core.iter().map(move |cpu| (cpu, position))).collect();
        Self { machine, cores, core_by_cpu, zones }
    }

    fn cores_of(&self, cpus: &CpuSet) -> impl Iterator<Item = &CpuSet> {
        let positions: BTreeSet<usize> = cpus.iter().filter_map(|cpu| self.core_by_cpu.get(&cpu).copied()).collect();
        positions.into_iter().map(|position| &self.cores[position])
    }

    /// `cpus`, core by core.
    pub fn cores_in(&self, cpus: &CpuSet) -> Vec<CpuSet> {
        self.cores_of(cpus).map(|core| core.intersection(cpus)).collect()
    }

    pub fn with_siblings(&self, cpus: &CpuSet) -> CpuSet {
        union_of(self.cores_of(cpus))
    }

    pub fn with_clusters(&self, cpus: &CpuSet) -> CpuSet {
        union_of(self.machine.clusters.iter().filter(|cluster| overlap(cluster, cpus))).union(cpus)
    }

    /// Whether these are a hybrid chip's slow CPUs.
    pub fn is_little(&self, cpus: &CpuSet) -> bool {
        const BIG_CAPACITY: u32 = 900;
        cpus.iter().next().and_then(|cpu| self.machine.cpu(cpu)?.capacity).is_some_and(|rating| rating < BIG_CAPACITY)
    }

    /// Unknown counts as farthest.
    pub fn distance(&self, from: Option<NodeId>, to: Option<NodeId>) -> u32 {
        let recorded = || self.machine.node(from?)?.distances.get(&to?).copied();
        if from == to { 0 } else { recorded().unwrap_or(u32::MAX) }
    }

    /// The nodes of `cpus` and their neighbours.
    pub fn surroundings(&self, cpus: &CpuSet) -> CpuSet {
        let nodes = self.machine.nodes_of(cpus);
        let is_near =
            |zone: &&Zone| overlap(&zone.cpus, cpus) || nodes.iter().any(|node| self.is_neighbour(node, false, zone));
        union_of(self.zones.iter().filter(is_near).map(|zone| &zone.cpus))
    }

    /// Whether `other` is as good for a device as its own node. `check` draws the same line.
    pub fn is_neighbour(&self, node: NodeId, is_ascend: bool, other: &Zone) -> bool {
        let others = || self.zones.iter().filter(|zone| zone.node != Some(node));
        let distance = |zone: &Zone| self.distance(Some(node), zone.node);
        let cpus = self.machine.node(node).map(|node| node.cpus.clone()).unwrap_or_default();
        let packages = &self.machine.packages;
        let holds_both = |package: &CpuSet| overlap(package, &cpus) && other.cpus.is_subset(package);
        // Ascend's own tools count the next node as a device's too.
        let is_next = is_ascend && others().count() >= 3 && other.node == node.0.checked_add(1).map(NodeId);
        distance(other) < NEAR_DISTANCE
            || packages.len() > 1 && packages.iter().any(holds_both)
            || (is_next || cpus.is_empty()) && others().all(|zone| distance(zone) >= distance(other))
    }
}

pub fn overlap(one: &CpuSet, other: &CpuSet) -> bool {
    !one.intersection(other).is_empty()
}

pub fn union_of<'a>(sets: impl IntoIterator<Item = &'a CpuSet>) -> CpuSet {
    sets.into_iter().fold(CpuSet::default(), |all, set| all.union(set))
}

pub fn singles(cpus: &CpuSet) -> Vec<CpuSet> {
    cpus.iter().map(|cpu| CpuSet::from_iter([cpu])).collect()
}

/// The first of these that is not empty.
pub fn first_filled(choices: impl IntoIterator<Item = CpuSet>) -> Option<CpuSet> {
    choices.into_iter().find(|cpus| !cpus.is_empty())
}

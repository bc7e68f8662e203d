//! Divides CPUs among requests: first a node for each, then even parts of that node.

use schema::host::CpuSet;

use super::{
    layout::{Layout, overlap, singles, union_of},
    node_choice::{CpuRequest, NodeChoice},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    pub cpus: CpuSet,
    /// Its part of the CPUs that nobody uses, for work that does not fit into `cpus`.
    pub spare: CpuSet,
}

/// Parts overlap only where there are fewer CPUs than requests.
pub fn divide(layout: &Layout, requests: &[CpuRequest]) -> Vec<Part> {
    let zones = NodeChoice::find(layout, requests);
    let mut parts = vec![Part::default(); requests.len()];
    let mut unused = Vec::new();
    for (position, zone) in layout.zones.iter().enumerate() {
        let members: Vec<usize> = (0..requests.len()).filter(|&request| zones[request] == position).collect();
        let allowed: Vec<CpuSet> =
            members.iter().map(|&request| requests[request].allowed.intersection(&zone.cpus)).collect();
        if members.is_empty() {
            unused.push(zone);
        }
        members.into_iter().zip(split(layout, &allowed)).for_each(|(request, cpus)| parts[request].cpus = cpus);
    }
    for zone in unused {
        let distance = |request: usize| layout.distance(layout.zones[zones[request]].node, zone.node);
        let mut members: Vec<usize> =
            (0..requests.len()).filter(|&request| overlap(&requests[request].allowed, &zone.cpus)).collect();
        let nearest = members.iter().map(|&request| distance(request)).min();
        members.retain(|&request| Some(distance(request)) == nearest);
        let allowed: Vec<CpuSet> =
            members.iter().map(|&request| requests[request].allowed.intersection(&zone.cpus)).collect();
        for (request, cpus) in members.into_iter().zip(deal(layout.cores_in(&zone.cpus), &allowed)) {
            parts[request].spare = parts[request].spare.union(&cpus);
        }
    }
    parts
}

/// Whole cores if they go round, else CPUs, else shared CPUs.
fn split(layout: &Layout, allowed: &[CpuSet]) -> Vec<CpuSet> {
    let all = union_of(allowed);
    let mut parts = deal(layout.cores_in(&all), allowed);
    if parts.iter().any(CpuSet::is_empty) {
        parts = deal(layout.cores_in(&all).iter().flat_map(singles).collect(), allowed);
    }
    for (turn, (part, allowed)) in parts.iter_mut().zip(allowed).filter(|(part, _)| part.is_empty()).enumerate() {
        *part = allowed.iter().skip(turn % allowed.len()).take(1).collect();
    }
    parts
}

/// Even runs of `units`. The most confined choose first, so that the others don't take all that they could have.
pub fn deal(mut units: Vec<CpuSet>, allowed: &[CpuSet]) -> Vec<CpuSet> {
    let mut order: Vec<usize> = (0..allowed.len()).collect();
    order.retain(|&request| !allowed[request].is_empty());
    order.sort_by_key(|&request| allowed[request].len());
    let mut parts = vec![CpuSet::default(); allowed.len()];
    for (turn, &request) in order.iter().enumerate() {
        let (mine, waiting) = (&allowed[request], &order[turn..]);
        let rivals: Vec<&CpuSet> =
            waiting.iter().map(|&other| &allowed[other]).filter(|other| overlap(other, mine)).collect();
        let count_in = |cpus: &CpuSet| units.iter().filter(|unit| overlap(unit, cpus)).count();
        let equals = rivals.iter().filter(|other| other.is_subset(mine)).count();
        let fair = (count_in(mine) / equals).min(count_in(&union_of(rivals.iter().copied())) / rivals.len());
        let mut left = fair.max(1);
        let is_taken = |unit: &mut CpuSet| {
            let is_taken = left > 0 && overlap(unit, mine);
            left -= usize::from(is_taken);
            is_taken
        };
        parts[request] = union_of(&units.extract_if(.., is_taken).collect::<Vec<_>>()).intersection(mine);
    }
    parts
}

//! The cores, clusters and caches of a node in a few lines, however many there are.

use schema::host::CpuSet;

use super::{
    outline::Outline,
    wording::{self, binary_size, grouped, present_parts},
};
use crate::model::machine::{Cache, Machine};

/// The lines that hold for every node with CPUs, if there are several and they are alike.
pub fn common_lines(outline: &Outline, machine: &Machine) -> Option<Vec<String>> {
    let places = outline.sections.iter().flat_map(|section| &section.places).filter(|place| !place.cpus.is_empty());
    let all: Vec<Vec<String>> = places.map(|place| lines(&place.cpus, machine)).collect();
    let is_regular = all.len() > 1 && all.windows(2).all(|pair| pair[0] == pair[1]);
    all.into_iter().next().filter(|_| is_regular && !machine.nodes.is_empty())
}

pub fn lines(cpus: &CpuSet, machine: &Machine) -> Vec<String> {
    let cores = parts_within(&machine.cores, cpus);
    let mut lines = core_lines(&cores);
    let clusters = parts_within(&machine.clusters, cpus);
    let by_size = grouped(clusters, |cluster| parts_within(&cores, cluster).len());
    lines.push(present_parts(by_size.iter().map(|(size, alike)| {
        Some(tn!(
            alike.len(),
            "{count} cluster of {cores}",
            "{count} clusters of {cores}",
            cores = tn!(*size, "{count} core", "{count} cores")
        ))
    })));
    lines.push(cache_line(cpus, machine));
    lines.retain(|line| !line.is_empty());
    lines
}

/// What lies inside `cpus` of each of these groups.
pub fn parts_within(groups: &[CpuSet], cpus: &CpuSet) -> Vec<CpuSet> {
    groups.iter().map(|group| group.intersection(cpus)).filter(|part| !part.is_empty()).collect()
}

/// One line for each number of threads that a core can have.
fn core_lines(cores: &[CpuSet]) -> Vec<String> {
    let kinds = grouped(cores, |core| core.len());
    let line = |(threads, alike): &(usize, Vec<&CpuSet>)| {
        let cpus: CpuSet = alike.iter().flat_map(|core| core.iter()).collect();
        present_parts([
            Some(tn!(
                alike.len(),
                "{count} core of {threads}",
                "{count} cores of {threads}",
                threads = tn!(*threads, "{count} thread", "{count} threads")
            )),
            (kinds.len() > 1).then(|| wording::cpus(&cpus)),
            sibling_rule(alike),
        ])
    };
    kinds.iter().map(line).collect()
}

/// Such as `siblings n/n+48`, if one rule fits every core.
fn sibling_rule(cores: &[&CpuSet]) -> Option<String> {
    let offsets = |core: &CpuSet| -> Vec<u32> {
        let first = core.numbers().next().unwrap_or(0);
        core.numbers().skip(1).map(|cpu| cpu - first).collect()
    };
    let rule = offsets(cores.first()?);
    let terms: String = rule.iter().map(|offset| format!("/n+{offset}")).collect();
    (!rule.is_empty() && cores.iter().all(|core| offsets(core) == rule)).then(|| t!("siblings n{terms}", terms))
}

/// Such as `L3 24 MiB, L2 24 × 512 KiB`.
fn cache_line(cpus: &CpuSet, machine: &Machine) -> String {
    let caches = machine.caches.iter().filter(|cache| !cache.cpus.intersection(cpus).is_empty());
    let levels = grouped(caches, |cache| cache.name()).into_iter().map(|(name, caches)| {
        let reaches_out = |cache: &&Cache| !cache.cpus.is_subset(cpus);
        let sharing = if caches.iter().any(reaches_out) { t_str!(" (shared with other nodes)") } else { "" };
        let sizes = grouped(caches, |cache| cache.size_bytes).into_iter().map(|(size_bytes, alike)| {
            let size = size_bytes.map_or(t!("size unknown"), binary_size);
            if alike.len() == 1 { size } else { format!("{} × {size}", alike.len()) }
        });
        Some(format!("{name} {}{sharing}", sizes.collect::<Vec<_>>().join(" + ")))
    });
    present_parts(levels)
}

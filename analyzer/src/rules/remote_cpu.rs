//! A rank is bound to CPUs far from its device.

use schema::host::{NodeId, NodeSet};

use super::{
    Finding, Rule, Severity,
    context::Context,
    wording::{advised, cpu_list, node_list, sentence},
};
use crate::{
    model::{
        devices::{Device, Vendor, device_list},
        jobs::Rank,
    },
    thresholds::NEAR_DISTANCE,
};

pub fn judge(cx: &Context) -> Vec<Finding> {
    cx.ranks().filter_map(|rank| finding(cx, rank)).collect()
}

/// The nodes of the rank's devices, and those that are as good. `None` if any is unknown.
pub fn near_nodes(cx: &Context, rank: &Rank) -> Option<NodeSet> {
    let each = rank.devices.iter().map(|&id| nodes_near(cx, cx.device(id)?));
    each.collect::<Option<Vec<_>>>()?.into_iter().reduce(|all, nodes| all.union(&nodes))
}

fn nodes_near(cx: &Context, device: &Device) -> Option<NodeSet> {
    let machine = cx.machine;
    let Some(home) = device.node.and_then(|node| machine.node(node)) else {
        return device.local_cpus.as_ref().map(|cpus| machine.nodes_of(cpus));
    };
    let distance = |node: NodeId| home.distances.get(&node).copied();
    let others = || machine.nodes.iter().filter(|node| node.id != home.id && !node.cpus.is_empty());
    let least = others().filter_map(|node| distance(node.id)).min();
    let package = machine
        .packages
        .iter()
        .find(|package| machine.packages.len() > 1 && !home.cpus.is_empty() && home.cpus.is_subset(package));
    let near = others().filter(|node| {
        let is_nearest = distance(node.id) == least;
        // vllm-ascend gives every second rank the next node, which on an A2 has no NPU.
        let is_next = device.vendor == Vendor::Ascend
            && others().count() >= 3
            && Some(node.id.0) == home.id.0.checked_add(1)
            && cx.model.hardware.devices.list.iter().all(|other| other.node != Some(node.id));
        distance(node.id).is_some_and(|distance| distance < NEAR_DISTANCE)
            || package.is_some_and(|package| node.cpus.is_subset(package))
            || is_nearest && (is_next || home.cpus.is_empty())
    });
    Some(near.map(|node| node.id).chain([home.id]).collect())
}

fn finding(cx: &Context, rank: &Rank) -> Option<Finding> {
    let (near, device) = (near_nodes(cx, rank)?, cx.device(*rank.devices.first()?)?);
    let mut threads = cx.threads_of(rank);
    threads.retain(|&thread| {
        let nodes = cx.machine.nodes_of(&cx.mask(thread));
        !nodes.is_empty() && nodes.intersection(&near).is_empty()
    });
    let (&thread, local_cpus) =
        (threads.first()?, device.local_cpus.clone().unwrap_or_else(|| cx.cpus_of_nodes(&near)));
    let (mask, home) = (cx.mask(thread), cx.machine.nodes_of(&local_cpus));
    let nodes = cx.machine.nodes_of(&mask);
    let summary = t!(
        "{who} {is_confined} on {nodes}, but the device is on {home} ({cpus}).",
        who = cx.who(thread),
        is_confined = cx.confinement(&mask),
        nodes = node_list(&nodes),
        home = node_list(&home),
        cpus = cpu_list(&local_cpus)
    );
    let distance =
        device.node.and_then(|home| nodes.iter().filter_map(|node| cx.machine.node(home)?.distances.get(&node)).min());
    let distance = distance.map(|distance| t!("The NUMA distance is {distance}, where local is 10.", distance));
    let neighbours = device_list(
        cx.model.hardware.devices.list.iter().filter(|other| other.node.is_some_and(|node| nodes.contains(node))),
    );
    let neighbours = (!neighbours.is_empty()).then(|| t!("Those CPUs are beside {neighbours}.", neighbours));
    let visible = rank.visible_id.filter(|&index| index != device.id.0).map(|index| {
        t!(
            "The process knows {device} as visible device {index}; a binder may have taken that for its id.",
            device = device.label(),
            index
        )
    });
    let finding = Finding::exposure(Rule::RemoteCpu, Severity::warning_if(cx.is_active(thread)), sentence(summary));
    let finding = finding.with_victims(threads).with_evidence([distance, neighbours, visible].into_iter().flatten());
    Some(finding.with_remedy(advised(t!("Bind each rank to its device's node."))))
}

//! The host as the tree and the picture both show it: packages that hold nodes, which hold CPUs and devices.

use schema::host::{CpuSet, DeviceId, IdSet};

use super::{
    attachments::{self, Attachment},
    wording::{self, binary_size, grouped, numbered, present_parts},
};
use crate::model::{
    devices::{Devices, IdSource},
    machine::{Machine, Node},
};

pub struct Outline {
    /// A few lines about the whole host.
    pub summary: Vec<String>,
    pub sections: Vec<Section>,
    /// What belongs to no known node.
    pub unplaced: Vec<Attachment>,
}

/// A package; or all the packages that a node spans; or the nodes without CPUs.
pub struct Section {
    pub title: String,
    pub places: Vec<Place>,
}

/// A node, or a package's CPUs that are in no node.
pub struct Place {
    pub title: String,
    pub details: String,
    pub cpus: CpuSet,
    pub attachments: Vec<Attachment>,
}

pub fn unplaced_title() -> &'static str {
    t_str!("Node unknown")
}

impl Outline {
    pub fn new(machine: &Machine, devices: &Devices) -> Self {
        let nodes = machine.nodes.iter().map(|node| node_place(node, machine, devices));
        let (with_cpus, without_cpus): (Vec<Place>, Vec<Place>) = nodes.partition(|place| !place.cpus.is_empty());
        let mut sections = by_package(with_cpus.into_iter().chain(places_outside_nodes(machine)), machine);
        if !without_cpus.is_empty() {
            sections.push(Section { title: t!("Nodes without CPUs"), places: without_cpus });
        }
        Self { summary: summary(machine, devices), sections, unplaced: attachments::at(None, machine, devices) }
    }
}

fn node_place(node: &Node, machine: &Machine, devices: &Devices) -> Place {
    let memory = node.memory_bytes.map(|bytes| if bytes == 0 { t!("no memory") } else { binary_size(bytes) });
    Place {
        title: t!("Node {node}", node = node.id),
        details: present_parts([(!node.cpus.is_empty()).then(|| wording::cpus(&node.cpus)), memory]),
        cpus: node.cpus.clone(),
        attachments: attachments::at(Some(node.id), machine, devices),
    }
}

fn places_outside_nodes(machine: &Machine) -> impl Iterator<Item = Place> {
    grouped(machine.cpus.iter().filter(|cpu| cpu.node.is_none()), |cpu| cpu.package).into_iter().map(|(_, cpus)| {
        let cpus = cpus.iter().map(|cpu| cpu.id).collect();
        Place { title: t!("No node"), details: wording::cpus(&cpus), cpus, attachments: Vec::new() }
    })
}

/// Places that touch the same package end up in one section.
fn by_package(places: impl Iterator<Item = Place>, machine: &Machine) -> Vec<Section> {
    let mut groups: Vec<(CpuSet, Vec<Place>)> = Vec::new();
    for place in places {
        let own: CpuSet = place.cpus.iter().filter_map(|cpu| machine.cpu(cpu)?.package).collect();
        let touches = |(other, _): &mut (CpuSet, _)| *other == own || !other.intersection(&own).is_empty();
        let (touched, members): (Vec<CpuSet>, Vec<Vec<Place>>) = groups.extract_if(.., touches).unzip();
        let packages = touched.iter().fold(own, |all, other| all.union(other));
        groups.push((packages, members.into_iter().flatten().chain([place]).collect()));
    }
    groups.sort_by_key(|(packages, _)| packages.numbers().next().unwrap_or(u32::MAX));
    let title = |packages: &CpuSet| match packages.is_empty() {
        true => t!("Package unknown"),
        false => tn!(packages.len(), "Package {packages}", "Packages {packages}", packages),
    };
    groups.into_iter().map(|(packages, places)| Section { title: title(&packages), places }).collect()
}

fn summary(machine: &Machine, devices: &Devices) -> Vec<String> {
    let system = &machine.system;
    let product = match (&system.vendor, &system.product) {
        (Some(vendor), Some(product)) if !product.starts_with(vendor) => Some(format!("{vendor} {product}")),
        (vendor, product) => product.clone().or(vendor.clone()),
    };
    let kernel = system.kernel.as_ref().map(|release| t!("kernel {release}", release));
    let counts = [
        machine.package_count().map(|count| tn!(count, "{count} package", "{count} packages")),
        Some(if machine.nodes.is_empty() {
            t!("no NUMA information")
        } else {
            tn!(machine.nodes.len(), "{count} node", "{count} nodes")
        }),
        machine.core_count().map(|count| tn!(count, "{count} core", "{count} cores")),
        Some(if machine.cpus.is_empty() {
            t!("CPUs unknown")
        } else {
            tn!(machine.cpus.len(), "{count} CPU", "{count} CPUs")
        }),
    ];
    let set_apart = [
        (t_str!("Offline"), &machine.offline),
        (t_str!("Isolated"), &machine.isolated),
        (t_str!("Tickless (nohz_full)"), &machine.nohz_full),
    ];
    let set_apart = set_apart.iter().filter(|(_, cpus)| !cpus.is_empty());

    let mut lines = vec![
        present_parts([product, system.os.clone(), kernel]),
        present_parts([system.cpu_model.clone(), system.arch.clone(), Some(present_parts(counts))]),
    ];
    lines.extend(set_apart.map(|(what, cpus)| t!("{subject}: {detail}", subject = what, detail = wording::cpus(cpus))));
    lines.extend(device_summary(devices));
    if devices.list.is_empty() {
        lines.push(match machine.pci.is_empty() {
            true => t!("No NPU or GPU found, but the recording shows no PCI bus"),
            false => t!("No NPU or GPU found"),
        });
    }
    lines.retain(|line| !line.is_empty());
    lines
}

fn device_summary(devices: &Devices) -> Vec<String> {
    let lines = grouped(&devices.list, |device| device.vendor).into_iter().map(|(vendor, members)| {
        let in_bus_order: IdSet<DeviceId> =
            members.iter().filter(|device| device.id_source == IdSource::BusOrder).map(|device| device.id).collect();
        present_parts([
            Some(tn!(
                members.len(),
                "{count} {kind}",
                "{count} {kind}s",
                kind = format!("{} {}", vendor.name(), vendor.device_noun())
            )),
            devices.driver_versions.get(&vendor).map(|version| t!("driver {version}", version)),
            (!in_bus_order.is_empty()).then(|| {
                t!("{devices} numbered in bus order", devices = numbered(vendor.device_noun(), &in_bus_order))
            }),
        ])
    });
    lines.collect()
}

//! PCI functions, each with its place in the bridge tree and its NUMA node.

use parsers::BusId;
use schema::host::{CpuSet, NodeId};

use super::{Machine, parse_hex, read_cpu_set};
use crate::replay::facts::HostFacts;

const PCI_FOLDER: &str = "sys/bus/pci/devices";

#[derive(Clone, Debug, PartialEq)]
pub struct PciDevice {
    pub bus_id: BusId,
    /// Where its files are among the facts.
    pub folder: String,
    pub vendor_id: Option<u32>,
    pub device_id: Option<u32>,
    /// Class and subclass, such as 0x0302, without the programming interface.
    pub class: Option<u32>,
    pub is_virtual_function: bool,
    /// Such as `pci0000:3a`. Where it is unknown, so are the bridges.
    pub host_bridge: Option<String>,
    /// From the root port down.
    pub bridges: Vec<BusId>,
    pub node: Option<NodeId>,
    pub local_cpus: Option<CpuSet>,
}

pub fn read(facts: &HostFacts, machine: &Machine) -> Vec<PciDevice> {
    let device = |name: &str| {
        let bus_id = name.parse().ok()?;
        let folder = format!("{PCI_FOLDER}/{name}");
        let number = |file| parse_hex(facts.text(&format!("{folder}/{file}"))?);
        let path = facts.link(&folder).unwrap_or_default();
        let (local_cpus, node) = locality(facts, &folder, machine);
        Some(PciDevice {
            bus_id,
            vendor_id: number("vendor"),
            device_id: number("device"),
            class: number("class").map(|class| class >> 8),
            is_virtual_function: facts.link(&format!("{folder}/physfn")).is_some(),
            host_bridge: path.split('/').find(|part| part.starts_with("pci") && part.contains(':')).map(str::to_owned),
            bridges: bus_ids_in(path).filter(|&other| other != bus_id).collect(),
            node,
            local_cpus,
            folder,
        })
    };
    let mut devices: Vec<PciDevice> = facts.names_in(PCI_FOLDER).into_iter().filter_map(device).collect();
    devices.sort_by_key(|device| device.bus_id);
    devices
}

fn locality(facts: &HostFacts, folder: &str, machine: &Machine) -> (Option<CpuSet>, Option<NodeId>) {
    let affinity = read_cpu_set(facts, folder, &["local_cpulist"], "local_cpus").and_then(|cpus| machine.locate(&cpus));
    let (cpus, node_of_cpus) = affinity.unzip();
    let Some(number) = facts.parsed::<i64>(&format!("{folder}/numa_node")) else {
        return (cpus, node_of_cpus.flatten());
    };
    // With -1 the kernel's CPU list is only a default.
    let Ok(id) = u32::try_from(number) else { return (None, None) };
    let node = machine.node(NodeId(id));
    let node_cpus = node.map(|node| node.cpus.clone()).filter(|cpus| !cpus.is_empty());
    (cpus.or(node_cpus), node.map(|node| node.id))
}

fn bus_ids_in(sysfs_path: &str) -> impl Iterator<Item = BusId> {
    sysfs_path.split('/').filter_map(|part| part.parse().ok())
}

/// The PCI function that a NIC or disk hangs from, given its folder under /sys/class or /sys/block.
pub fn parent_of(facts: &HostFacts, folder: &str) -> Option<BusId> {
    [folder, &format!("{folder}/device")].into_iter().find_map(|link| bus_ids_in(facts.link(link)?).last())
}

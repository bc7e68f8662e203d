//! Physical network interfaces, and the RDMA devices (InfiniBand, RoCE) on the same PCI functions.

use parsers::BusId;
use schema::host::NodeId;
use serde::Serialize;

use super::{Machine, pci::parent_of, read_words};
use crate::replay::facts::HostFacts;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Nic {
    /// The interface's name, or the RDMA device's where no interface is visible.
    pub name: String,
    pub rdma_name: Option<String>,
    /// `InfiniBand` or `Ethernet`, for an RDMA device.
    pub link_layer: Option<String>,
    pub bus_id: Option<BusId>,
    pub node: Option<NodeId>,
    pub speed_mbit_per_s: Option<u32>,
    pub is_up: Option<bool>,
}

pub fn read(facts: &HostFacts, machine: &Machine) -> Vec<Nic> {
    let mut nics: Vec<Nic> = facts.names_in("sys/class/net").iter().filter_map(|name| interface(facts, name)).collect();
    for rdma in facts.names_in("sys/class/infiniband").iter().filter_map(|name| rdma_device(facts, name)) {
        match nics.iter_mut().find(|nic| nic.bus_id == rdma.bus_id && nic.rdma_name.is_none()) {
            Some(nic) => {
                nic.speed_mbit_per_s = nic.speed_mbit_per_s.or(rdma.speed_mbit_per_s);
                // RDMA works while its IP interface is down.
                nic.is_up = nic.is_up.max(rdma.is_up);
                (nic.rdma_name, nic.link_layer) = (rdma.rdma_name, rdma.link_layer);
            }
            None => nics.push(rdma),
        }
    }
    for nic in &mut nics {
        nic.node = nic.bus_id.and_then(|bus_id| machine.pci_device(bus_id)?.node);
    }
    nics.sort_by_key(|nic| nic.bus_id);
    nics
}

fn interface(facts: &HostFacts, name: &str) -> Option<Nic> {
    let folder = format!("sys/class/net/{name}");
    let is_physical = match facts.link(&folder) {
        Some(path) => !path.contains("/virtual/"),
        None => facts.link(&format!("{folder}/device")).is_some(),
    };
    // Without a link, drivers give -1, in 16 or 32 bits.
    let is_speed = |speed: &u32| ![0, u16::MAX.into(), u32::MAX].contains(speed);
    is_physical.then(|| Nic {
        name: name.to_owned(),
        bus_id: parent_of(facts, &folder),
        speed_mbit_per_s: facts.parsed(&format!("{folder}/speed")).filter(is_speed),
        is_up: match facts.text(&format!("{folder}/operstate")) {
            Some("up") => Some(true),
            Some("down" | "lowerlayerdown") => Some(false),
            _ => None,
        },
        ..Nic::default()
    })
}

/// Software devices, such as soft RoCE, hang from no PCI function and are left out.
fn rdma_device(facts: &HostFacts, name: &str) -> Option<Nic> {
    let folder = format!("sys/class/infiniband/{name}");
    let port_file = |file| read_words(facts, &format!("{folder}/ports/1/{file}"));
    let is_up = port_file("state").map(|state| state.ends_with("ACTIVE"));
    let gbit_per_s = port_file("rate").and_then(|rate| rate.split(' ').next()?.parse::<f32>().ok());
    Some(Nic {
        name: name.to_owned(),
        rdma_name: Some(name.to_owned()),
        link_layer: port_file("link_layer"),
        bus_id: Some(parent_of(facts, &folder)?),
        node: None,
        // A port that is down still shows a default rate.
        speed_mbit_per_s: gbit_per_s.filter(|&rate| rate > 0.0 && is_up != Some(false)).map(|rate| (rate * 1e3) as u32),
        is_up,
    })
}

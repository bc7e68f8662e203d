//! Whole physical disks in the topology, and a bundle's files as the shared disk facts read them.

use parsers::BusId;
use schema::host::{
    NodeId, disks,
    disks::{DiskMap, FileSource},
};
use serde::Serialize;

use super::Machine;
use crate::replay::facts::HostFacts;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Disk {
    pub name: String,
    pub size_bytes: Option<u64>,
    pub model: Option<String>,
    /// Of its controller.
    pub bus_id: Option<BusId>,
    pub node: Option<NodeId>,
}

pub fn read(facts: &HostFacts, machine: &Machine) -> Vec<Disk> {
    let place = |disk: disks::Disk| {
        let controllers: Vec<BusId> = disk.controllers.iter().filter_map(|bus_id| bus_id.parse().ok()).collect();
        let nodes: Vec<Option<NodeId>> = controllers.iter().map(|&bus_id| machine.pci_device(bus_id)?.node).collect();
        Disk {
            name: disk.name,
            size_bytes: disk.size_bytes,
            model: disk.model,
            bus_id: unanimous(&controllers),
            node: unanimous(&nodes).flatten(),
        }
    };
    DiskMap::read(facts).disks().into_iter().map(place).collect()
}

fn unanimous<T: Copy + PartialEq>(values: &[T]) -> Option<T> {
    values.first().copied().filter(|first| values.iter().all(|value| value == first))
}

impl FileSource for HostFacts {
    fn content(&self, path: &str) -> Option<Vec<u8>> {
        HostFacts::content(self, path).map(<[u8]>::to_vec)
    }

    fn link(&self, path: &str) -> Option<String> {
        HostFacts::link(self, path).map(str::to_owned)
    }

    fn names(&self, folder: &str) -> Vec<String> {
        self.names_in(folder).into_iter().map(str::to_owned).collect()
    }
}

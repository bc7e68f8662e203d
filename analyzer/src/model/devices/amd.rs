//! AMD GPUs, which need no tool: amdgpu's files, and the topology of the compute driver (kfd).

use parsers::BusId;
use schema::bundle::Counters;

use super::Device;
use crate::{model::machine::values_of, replay::facts::HostFacts};

const NODES_FOLDER: &str = "sys/class/kfd/kfd/topology/nodes";
const XGMI_LINK_TYPE: u32 = 11;

/// kfd's GPU nodes in its own order, which is the order that ROCm counts in. They are not NUMA nodes.
pub struct KfdTopology(Vec<KfdNode>);

struct KfdNode {
    id: u32,
    bus_id: BusId,
    render_minor: Option<u32>,
    xgmi_peers: Vec<u32>,
}

impl KfdTopology {
    pub fn read(facts: &HostFacts) -> Self {
        let ids = facts.names_in(NODES_FOLDER).into_iter().filter_map(|name| name.parse().ok());
        let mut nodes: Vec<KfdNode> = ids.filter_map(|id| KfdNode::read(facts, id)).collect();
        nodes.sort_by_key(|node| node.id);
        Self(nodes)
    }

    pub fn has_xgmi_between(&self, one: BusId, other: BusId) -> bool {
        let reaches = |from, to| self.nodes_of(from).any(|a| self.nodes_of(to).any(|b| a.xgmi_peers.contains(&b.id)));
        reaches(one, other) || reaches(other, one)
    }

    fn nodes_of(&self, bus_id: BusId) -> impl Iterator<Item = &KfdNode> {
        self.0.iter().filter(move |node| node.belongs_to(bus_id))
    }
}

impl KfdNode {
    fn read(facts: &HostFacts, id: u32) -> Option<Self> {
        let folder = format!("{NODES_FOLDER}/{id}");
        let property = |folder: &str, key| -> Option<u32> {
            values_of(facts.text(&format!("{folder}/properties"))?, key, ' ').next()?.parse().ok()
        };
        if facts.text(&format!("{folder}/gpu_id")) == Some("0") {
            return None;
        }
        let [.., bus, slot] = property(&folder, "location_id").filter(|&location| location != 0)?.to_be_bytes();
        let links =
            facts.names_in(&format!("{folder}/io_links")).into_iter().map(|name| format!("{folder}/io_links/{name}"));
        let xgmi_links = links.filter(|link| property(link, "type") == Some(XGMI_LINK_TYPE));
        Some(Self {
            id,
            bus_id: BusId {
                domain: property(&folder, "domain").unwrap_or(0),
                bus,
                device: slot >> 3,
                function: slot & 7,
            },
            render_minor: property(&folder, "drm_render_minor").filter(|&minor| minor != 0),
            xgmi_peers: xgmi_links.filter_map(|link| property(&link, "node_to")).collect(),
        })
    }

    /// The partitions of one GPU are nodes of their own, numbered in the function's bits.
    fn belongs_to(&self, bus_id: BusId) -> bool {
        self.bus_id == bus_id || BusId { function: 0, ..self.bus_id } == bus_id
    }
}

fn gauge(gauges: &Counters, bus_id: BusId, name: &str) -> Option<u64> {
    gauges.get(&format!("pci/{bus_id}/{name}"))?.first().copied()
}

pub fn utilisation_pct(device: &Device, gauges: &Counters) -> Option<f64> {
    gauge(gauges, device.bus_id?, "gpu_busy_percent").map(|percent| percent as f64)
}

pub fn describe(device: &mut Device, kfd: &KfdTopology, facts: &HostFacts, gauges: &Counters) {
    let Some(bus_id) = device.bus_id else { return };
    let total_bytes: Option<u64> = facts.parsed(&format!("sys/bus/pci/devices/{bus_id}/mem_info_vram_total"));
    device.util_pct = utilisation_pct(device, gauges);
    device.memory_used_mb = gauge(gauges, bus_id, "mem_info_vram_used").map(|bytes| bytes >> 20);
    device.memory_total_mb = total_bytes.map(|bytes| bytes >> 20);
    device.logical_id = kfd.0.iter().zip(0..).find(|(node, _)| node.belongs_to(bus_id)).map(|(_, place)| place);
    for file in
        kfd.nodes_of(bus_id).filter_map(|node| node.render_minor).map(|minor| format!("/dev/dri/renderD{minor}"))
    {
        if !device.device_files.contains(&file) {
            device.device_files.push(file);
        }
    }
}

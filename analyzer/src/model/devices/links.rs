//! How devices reach each other: from a tool's matrix, else from kfd, else from the PCI tree.

use std::fmt;

use schema::host::DeviceId;
use serde::{Serialize, Serializer};

use super::{Device, amd::KfdTopology, tool_matrix::ToolMatrix};
use crate::model::machine::Machine;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Link {
    /// The two devices' ids, the lower first.
    pub a: DeviceId,
    pub b: DeviceId,
    pub kind: LinkKind,
    pub source: LinkSource,
}

/// Nearest first. It prints and serialises as the tools spell it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LinkKind {
    Sio,
    /// Two chips behind one PCI function.
    SameCard,
    Hccs,
    HccsSwitch,
    Ub,
    /// With the number of bonded links.
    NvLink(u32),
    Xgmi,
    Pix,
    Pxb,
    Phb,
    Node,
    Sys,
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkSource {
    Tool,
    Kfd,
    /// Worked out from the PCI tree, which does not show a faster direct link.
    Derived,
}

const SPELLINGS: [(&str, LinkKind); 14] = [
    ("SIO", LinkKind::Sio),
    ("CARD", LinkKind::SameCard),
    ("HCCS", LinkKind::Hccs),
    ("HCCS_SW", LinkKind::HccsSwitch),
    ("UB", LinkKind::Ub),
    ("XGMI", LinkKind::Xgmi),
    ("PIX", LinkKind::Pix),
    ("PXB", LinkKind::Pxb),
    ("PHB", LinkKind::Phb),
    ("NODE", LinkKind::Node),
    ("SYS", LinkKind::Sys),
    // What some builds of the tools print instead.
    ("XLink", LinkKind::Hccs),
    ("XLink_SW", LinkKind::HccsSwitch),
    ("SOC", LinkKind::Sys),
];

impl LinkKind {
    fn from_cell(cell: &str) -> Option<Self> {
        let known = SPELLINGS.into_iter().find(|(spelling, _)| *spelling == cell).map(|(_, kind)| kind);
        let nvlink = || Some(Self::NvLink(cell.strip_prefix("NV")?.parse().ok()?));
        known.or_else(nvlink).or_else(|| (!["X", "NA", "N/A"].contains(&cell)).then(|| Self::Other(cell.to_owned())))
    }
}

impl fmt::Display for LinkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NvLink(count) => write!(f, "NV{count}"),
            Self::Other(cell) => f.write_str(cell),
            _ => f.write_str(SPELLINGS.iter().find(|(_, kind)| kind == self).map_or("", |(spelling, _)| spelling)),
        }
    }
}

impl Serialize for LinkKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// `devices` are in the order of their ids, and so are the links.
pub fn find(devices: &[Device], matrices: &[ToolMatrix], kfd: &KfdTopology, machine: &Machine) -> Vec<Link> {
    let link = |one: &Device, other: &Device| {
        let reported = matrices.iter().find_map(|matrix| matrix.cells(one, other).find_map(LinkKind::from_cell));
        let xgmi = || kfd.has_xgmi_between(one.bus_id?, other.bus_id?).then_some((LinkKind::Xgmi, LinkSource::Kfd));
        let derived = || Some((pci_path(one, other, machine)?, LinkSource::Derived));
        let (kind, source) = reported.map(|kind| (kind, LinkSource::Tool)).or_else(xgmi).or_else(derived)?;
        Some(Link { a: one.id, b: other.id, kind, source })
    };
    let pairs =
        devices.iter().enumerate().flat_map(|(index, one)| devices[index + 1..].iter().map(move |other| (one, other)));
    pairs.filter_map(|(one, other)| link(one, other)).collect()
}

/// The path over PCIe, in nvidia-smi's terms.
fn pci_path(one: &Device, other: &Device, machine: &Machine) -> Option<LinkKind> {
    if one.bus_id? == other.bus_id? {
        return Some(LinkKind::SameCard);
    }
    let by_node = one.node.zip(other.node).map(|(a, b)| if a == b { LinkKind::Node } else { LinkKind::Sys });
    let in_tree = |device: &Device| machine.pci_device(device.bus_id?).filter(|pci| pci.host_bridge.is_some());
    let Some((a, b)) = in_tree(one).zip(in_tree(other)) else {
        // Within a node, only the tree tells how near they are.
        return by_node.filter(|kind| *kind == LinkKind::Sys);
    };
    // A virtual machine can hang the devices of two nodes from one bridge.
    if a.host_bridge != b.host_bridge || by_node == Some(LinkKind::Sys) {
        return by_node;
    }
    let shared = a.bridges.iter().zip(&b.bridges).take_while(|(a, b)| a == b).count();
    // Below one switch, each device has just its own downstream port.
    let is_one_switch = a.bridges.len().max(b.bridges.len()) <= shared + 1;
    Some(match shared {
        0 => LinkKind::Phb,
        _ if is_one_switch => LinkKind::Pix,
        _ => LinkKind::Pxb,
    })
}

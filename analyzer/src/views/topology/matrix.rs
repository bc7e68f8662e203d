//! The two square tables, node distances and device links, as the tree and the picture both show them.

use std::collections::BTreeSet;

use plotters::style::RGBColor;
use schema::host::DeviceId;

use super::palette;
use crate::model::{
    devices::{Devices, LinkKind, LinkSource},
    machine::Machine,
};

pub struct Matrix {
    pub title: &'static str,
    pub row_labels: Vec<String>,
    pub column_labels: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// Each spelling in the cells that needs explaining, with its meaning.
    pub legend: Vec<(Cell, &'static str)>,
}

pub struct Cell {
    pub text: String,
    pub colour: RGBColor,
}

impl Cell {
    fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), colour: palette::PAPER }
    }

    fn of_link(kind: &LinkKind, mark: &str) -> Self {
        // Sixteen columns of HCCS_SW are wider than a terminal.
        let spelling = if *kind == LinkKind::HccsSwitch { "SW".to_owned() } else { kind.to_string() };
        Self { text: spelling + mark, colour: palette::link(kind) }
    }
}

const UNKNOWN: &str = "?";
const DERIVED_MARK: &str = "*";

impl Matrix {
    /// `None` where there is nothing to compare.
    pub fn distances(machine: &Machine) -> Option<Self> {
        let nodes = &machine.nodes;
        let values: BTreeSet<u32> = nodes.iter().flat_map(|node| node.distances.values().copied()).collect();
        let cell = |distance: Option<&u32>| match distance {
            Some(&distance) => Cell {
                text: distance.to_string(),
                colour: palette::distance(values.range(..distance).count(), values.len()),
            },
            None => Cell::plain(UNKNOWN),
        };
        (nodes.len() > 1 && !values.is_empty()).then(|| Self {
            title: t_str!("Node distances (10 is local)"),
            row_labels: nodes.iter().map(|node| t!("Node {node}", node = node.id)).collect(),
            column_labels: nodes.iter().map(|node| node.id.to_string()).collect(),
            rows: nodes.iter().map(|from| nodes.iter().map(|to| cell(from.distances.get(&to.id))).collect()).collect(),
            legend: Vec::new(),
        })
    }

    /// `None` where no link is known.
    pub fn links(devices: &Devices) -> Option<Self> {
        let list = &devices.list;
        let cell = |from: DeviceId, to: DeviceId| match devices.link(from, to) {
            Some(link) => Cell::of_link(&link.kind, if link.source == LinkSource::Derived { DERIVED_MARK } else { "" }),
            None => Cell::plain(if from == to { "·" } else { UNKNOWN }),
        };
        (!devices.links.is_empty()).then(|| Self {
            title: t_str!("Device links"),
            row_labels: list.iter().map(|device| device.label()).collect(),
            column_labels: list.iter().map(|device| device.id.to_string()).collect(),
            rows: list.iter().map(|from| list.iter().map(|to| cell(from.id, to.id)).collect()).collect(),
            legend: link_legend(devices),
        })
    }
}

fn link_legend(devices: &Devices) -> Vec<(Cell, &'static str)> {
    let kinds: BTreeSet<&LinkKind> = devices.links.iter().map(|link| &link.kind).collect();
    let mut legend: Vec<_> = kinds.into_iter().map(|kind| (Cell::of_link(kind, ""), meaning(kind))).collect();
    if devices.links.iter().any(|link| link.source == LinkSource::Derived) {
        legend.push((Cell::plain(DERIVED_MARK), t_str!("derived from the PCI tree, which does not show direct links")));
    }
    if devices.links.len() * 2 < devices.list.len() * devices.list.len().saturating_sub(1) {
        legend.push((Cell::plain(UNKNOWN), t_str!("unknown")));
    }
    legend
}

fn meaning(kind: &LinkKind) -> &'static str {
    match kind {
        LinkKind::Sio => t_str!("the bus between two dies of a card"),
        LinkKind::SameCard => t_str!("two chips of one card"),
        LinkKind::Hccs => t_str!("a direct HCCS link"),
        LinkKind::HccsSwitch => t_str!("HCCS_SW: HCCS through a switch"),
        LinkKind::Ub => t_str!("UnifiedBus"),
        LinkKind::NvLink(_) => t_str!("that many bonded NVLinks"),
        LinkKind::Xgmi => t_str!("a direct XGMI link"),
        LinkKind::Pix => t_str!("one PCIe switch"),
        LinkKind::Pxb => t_str!("several PCIe switches"),
        LinkKind::Phb => t_str!("a CPU's PCIe host bridge"),
        LinkKind::Node => t_str!("two host bridges of one node"),
        LinkKind::Sys => t_str!("PCIe and the link between nodes"),
        LinkKind::Other(_) => t_str!("as the vendor's tool prints it"),
    }
}

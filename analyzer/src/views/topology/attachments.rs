//! What hangs from a node: accelerators, NICs and disks, each as a title and a few facts.

use schema::host::{DeviceId, NodeId, format_bytes};

use super::wording::{self, binary_size, grouped, present_parts};
use crate::model::{
    devices::{Device, Devices, Listing},
    machine::{Disk, Machine, Nic},
};

#[derive(Clone, Copy, PartialEq)]
pub enum AttachmentKind {
    Accelerator,
    Nic,
    Disk,
}

pub struct Attachment {
    pub kind: AttachmentKind,
    /// An accelerator's id.
    pub device: Option<DeviceId>,
    pub title: String,
    pub details: String,
}

/// Beyond this many NICs or disks at one node, those that are alike share an entry.
const MOST_LISTED_SINGLY: usize = 4;

/// The attachments of `node`, or with `None` those whose node is unknown.
pub fn at(node: Option<NodeId>, machine: &Machine, devices: &Devices) -> Vec<Attachment> {
    let accelerators =
        devices.list.iter().filter(|device| device.node == node).map(|device| accelerator(device, devices));
    let nics = machine.nics.iter().filter(|nic| nic.node == node).map(nic_entry);
    let disks = machine.disks.iter().filter(|disk| disk.node == node).map(disk_entry);
    let nics = merge_alike(AttachmentKind::Nic, [t_str!("NIC"), t_str!("NICs")], nics.collect());
    accelerators
        .chain(nics)
        .chain(merge_alike(AttachmentKind::Disk, [t_str!("Disk"), t_str!("Disks")], disks.collect()))
        .collect()
}

fn accelerator(device: &Device, devices: &Devices) -> Attachment {
    let shares_card = devices.list.iter().any(|other| other.card == device.card && other.id != device.id);
    let card = device.card.zip(device.chip).and_then(|(card, chip)| match shares_card || chip > 0 {
        true => Some(t!("card {card} chip {chip}", card, chip)),
        false => (card != device.id.0).then(|| t!("card {card}", card)),
    });
    let missing_from = device.vendor.tool().filter(|_| device.listing == Listing::NotInTool);
    let details = [
        Some(device.name.clone().unwrap_or_else(|| device.vendor.name().to_owned())),
        device.memory_total_mb.filter(|&mb| mb > 0).map(|mb| binary_size(mb.saturating_mul(1 << 20))),
        card,
        device.logical_id.filter(|&id| id != device.id.0).map(|id| t!("logical id {id}", id)),
        device.bus_id.map(|bus_id| bus_id.to_string()),
        device
            .local_cpus
            .as_ref()
            .filter(|_| device.node.is_none())
            .map(|cpus| t!("near {cpus}", cpus = wording::cpus(cpus))),
        device.health.as_ref().filter(|health| *health != "OK").map(|health| t!("health {health}", health)),
        missing_from.map(|tool| t!("not listed by {tool}", tool)),
    ];
    Attachment {
        kind: AttachmentKind::Accelerator,
        device: Some(device.id),
        title: device.label(),
        details: present_parts(details),
    }
}

/// A NIC or a disk.
struct Entry {
    name: String,
    /// What it can have in common with others, and what it cannot.
    traits: String,
    identity: String,
}

fn nic_entry(nic: &Nic) -> Entry {
    let speed = nic.speed_mbit_per_s.map(|mbit| match mbit {
        0..1000 => format!("{mbit} Mb/s"),
        _ => format!("{} Gb/s", f64::from(mbit) / 1e3),
    });
    let transport = nic.link_layer.as_deref().map(|layer| if layer == "Ethernet" { "RoCE" } else { layer }.to_owned());
    Entry {
        name: nic.name.clone(),
        traits: present_parts([speed, transport, (nic.is_up == Some(false)).then(|| t!("down"))]),
        identity: present_parts([
            nic.rdma_name.clone().filter(|name| *name != nic.name),
            nic.bus_id.map(|id| id.to_string()),
        ]),
    }
}

fn disk_entry(disk: &Disk) -> Entry {
    let traits = present_parts([disk.size_bytes.map(format_bytes), disk.model.clone()]);
    Entry { name: disk.name.clone(), traits, identity: String::new() }
}

fn merge_alike(kind: AttachmentKind, [noun, plural]: [&str; 2], entries: Vec<Entry>) -> Vec<Attachment> {
    let is_few = entries.len() <= MOST_LISTED_SINGLY;
    let groups = grouped(entries, |entry| (entry.traits.clone(), is_few.then(|| entry.name.clone())));
    let attachment = |((traits, _), members): ((String, _), Vec<Entry>)| {
        let (title, rest) = match &members[..] {
            [only] => (format!("{noun} {}", only.name), only.identity.clone()),
            [first, .., last] if members.len() > MOST_LISTED_SINGLY => {
                (format!("{plural} ({})", members.len()), format!("{} … {}", first.name, last.name))
            }
            _ => (
                format!("{plural} ({})", members.len()),
                present_parts(members.into_iter().map(|entry| Some(entry.name))),
            ),
        };
        Attachment { kind, device: None, title, details: present_parts([Some(traits), Some(rest)]) }
    };
    groups.into_iter().map(attachment).collect()
}

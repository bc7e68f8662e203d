//! One accelerator chip, with each of its ids kept apart.

use std::collections::BTreeMap;

use language::joined;
use parsers::BusId;
use schema::host::{CpuSet, DeviceId, IdSet, NodeId};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Device {
    /// Unique on the host, and the number that users call it by wherever that is known.
    pub id: DeviceId,
    pub id_source: IdSource,
    pub vendor: Vendor,
    pub name: Option<String>,
    pub listing: Listing,
    /// npu-smi's `NPU ID`, and the chip on that card.
    pub card: Option<u32>,
    pub chip: Option<u32>,
    /// What lists of visible devices hold: Ascend's logic id, nvidia-smi's index, or the place in ROCm's order.
    /// A container counts these from 0.
    pub logical_id: Option<u32>,
    /// The N of /dev/davinciN, /dev/nvidiaN and `devN_sq_task`.
    pub physical_id: Option<u32>,
    pub uuid: Option<String>,
    /// The two chips of a 300I Duo share one.
    pub bus_id: Option<BusId>,
    pub node: Option<NodeId>,
    pub local_cpus: Option<CpuSet>,
    /// Where `node` and `local_cpus` come from.
    pub locality_source: Option<LocalitySource>,
    /// In the tool's words: `OK`, `Warning`, `Alarm`, `Critical`.
    pub health: Option<String>,
    pub util_pct: Option<f64>,
    pub memory_used_mb: Option<u64>,
    pub memory_total_mb: Option<u64>,
    /// The paths under /dev that mean this device and no other.
    pub device_files: Vec<String>,
    pub processes: Vec<DeviceProcess>,
}

/// A row of a vendor tool's process table. Which PID namespace `pid` belongs to is not known here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeviceProcess {
    pub pid: u32,
    pub pid_in_container: Option<u32>,
    pub name: Option<String>,
    pub memory_mb: Option<u64>,
}

/// In the order in which they get to keep an id that two devices claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Ascend,
    Nvidia,
    Amd,
    Intel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IdSource {
    Physical,
    Logical,
    Card,
    /// Nothing gave a number, or another device has it. Other programs may call the device something else.
    BusOrder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Listing {
    /// The vendor's tool lists it.
    Tool,
    /// The tool lists others but not this one, as in a container that was given only some.
    NotInTool,
    /// No tool answered for this vendor.
    Sysfs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LocalitySource {
    Sysfs,
    /// The affinity columns of the tool's link matrix.
    Tool,
}

impl Device {
    pub(super) fn new(vendor: Vendor, listing: Listing) -> Self {
        Self {
            id: DeviceId(0),
            id_source: IdSource::BusOrder,
            vendor,
            name: None,
            listing,
            card: None,
            chip: None,
            logical_id: None,
            physical_id: None,
            uuid: None,
            bus_id: None,
            node: None,
            local_cpus: None,
            locality_source: None,
            health: None,
            util_pct: None,
            memory_used_mb: None,
            memory_total_mb: None,
            device_files: Vec::new(),
            processes: Vec::new(),
        }
    }

    /// `NPU 3` or `GPU 0`.
    pub fn label(&self) -> String {
        format!("{} {}", self.vendor.device_noun(), self.id)
    }
}

impl Vendor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ascend => "Ascend",
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
            Self::Intel => "Intel",
        }
    }

    pub fn device_noun(self) -> &'static str {
        if self == Self::Ascend { "NPU" } else { "GPU" }
    }

    pub fn tool(self) -> Option<&'static str> {
        match self {
            Self::Ascend => Some("npu-smi"),
            Self::Nvidia => Some("nvidia-smi"),
            Self::Amd | Self::Intel => None,
        }
    }
}

/// `NPU 0-3,6`.
pub fn device_list<'a>(devices: impl Iterator<Item = &'a Device>) -> String {
    let mut ids_by_noun = BTreeMap::<&str, Vec<DeviceId>>::new();
    devices.for_each(|device| ids_by_noun.entry(device.vendor.device_noun()).or_default().push(device.id));
    let list = |ids: Vec<DeviceId>| match ids.iter().all(|&id| id.0 < CpuSet::LIMIT) {
        true => IdSet::<DeviceId>::from_iter(ids).to_string(),
        false => joined(ids, ","),
    };
    joined(ids_by_noun.into_iter().map(|(noun, ids)| format!("{noun} {}", list(ids))), ", ")
}

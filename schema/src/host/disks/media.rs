//! How a disk is connected, and so how far its own word on what it is can be believed.

use serde::Serialize;

use super::matches_any;

/// The beginnings of vendors and models that hypervisors and clouds give their disks.
const VIRTUAL_MAKES: &str = "QEMU*|VMware*|VBOX*|ORCL-VBOX*|Msft*|MSFT NVMe Accelerator*|Virtual *|Google|\
    nvme_card-pd*|Amazon Elastic Block*|Alibaba Cloud Elastic*";
/// Parts of a device's path in sysfs.
const VIRTUAL_BUSES: &str = "virtio#|vbd-#|VMBUS*|vmbus*|MSFT1000*|pseudo_#";

/// What holds the data, slowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "kebab-case")]
pub enum Media {
    /// A spinning disk.
    Hdd,
    /// Another machine.
    Network,
    /// It may be any of the others.
    Unknown,
    /// Flash, other than NVMe.
    Ssd,
    /// Flash on PCIe.
    Nvme,
    /// RAM.
    Memory,
}

impl Media {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// `reported_rotation` is the drive's own answer, and `rotational_flag` the kernel's, which is 1 by default.
    pub(super) fn of(transport: Transport, reported_rotation: Option<bool>, rotational_flag: Option<bool>) -> Self {
        let rotates = match transport {
            Transport::Iscsi | Transport::FibreChannel | Transport::Network => return Self::Network,
            Transport::Memory => return Self::Memory,
            Transport::Nvme if rotational_flag != Some(true) => return Self::Nvme,
            Transport::Nvme | Transport::Sata | Transport::Sas => reported_rotation.or(rotational_flag),
            Transport::Usb | Transport::Raid | Transport::Unknown => reported_rotation,
            // A hypervisor answers whatever it was set up to.
            Transport::Virtual => None,
        };
        rotates.map_or(Self::Unknown, |rotates| if rotates { Self::Hdd } else { Self::Ssd })
    }
}

/// How a disk is connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Transport {
    /// NVMe on PCIe.
    Nvme,
    /// SATA, or its parallel forebear.
    Sata,
    /// A SAS port, which may hold a SATA drive.
    Sas,
    /// A USB bridge.
    Usb,
    /// A RAID controller, which hides its drives.
    Raid,
    /// A hypervisor or a cloud, even where it poses as SATA or NVMe.
    Virtual,
    /// SCSI over IP.
    Iscsi,
    /// A storage network.
    FibreChannel,
    /// NVMe over fabrics, NBD or Ceph.
    Network,
    /// A RAM disk or persistent memory.
    Memory,
    /// None that sysfs shows.
    Unknown,
}

/// What sysfs shows of a disk's connection. What is missing is empty.
pub(super) struct Connection<'a> {
    pub name: &'a str,
    /// Below /sys/devices.
    pub path: &'a str,
    pub vendor: &'a str,
    pub model: &'a str,
    /// An NVMe controller's `transport`.
    pub fabric: &'a str,
    /// Of the PCI function above it, such as `0x010400`.
    pub controller_class: &'a str,
}

impl Transport {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub(super) fn of(connection: &Connection) -> Self {
        let Connection { name, path, vendor, model, fabric, controller_class } = *connection;
        let is_under = |patterns| path.split('/').any(|part| matches_any(patterns, part));
        let is_virtual_make = matches_any(VIRTUAL_MAKES, vendor) || matches_any(VIRTUAL_MAKES, model);
        // The first that holds: the early ones can pose as the later ones.
        let signs = [
            (matches_any("zram#|ram#|pmem*", name), Self::Memory),
            (matches_any("nbd#|rbd#", name) || matches_any("tcp|rdma|fc", fabric), Self::Network),
            (is_under("usb#"), Self::Usb),
            (is_under("session#"), Self::Iscsi),
            (is_under("rport-*"), Self::FibreChannel),
            (is_under(VIRTUAL_BUSES) || is_virtual_make || fabric == "loop", Self::Virtual),
            (is_under("nvme-fabrics"), Self::Network),
            (is_under("nvme") || fabric == "pcie", Self::Nvme),
            (matches_any("LOGICAL VOLUME*|Logical Volume*|LogicalDrv*|DELLBOSS*", model), Self::Raid),
            (is_under("end_device-*"), Self::Sas),
            (is_under("ata#") || vendor == "ATA", Self::Sata),
            (controller_class.starts_with("0x0104"), Self::Raid),
        ];
        signs.iter().find(|(holds, _)| *holds).map_or(Self::Unknown, |&(_, transport)| transport)
    }
}

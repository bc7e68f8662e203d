//! One step on the way from a filesystem to its disks.

use serde::Serialize;

use super::{
    DeviceNumber, Disk, Folder, Media, matches_any,
    sysfs::{Entry, Sysfs},
};

/// Flash and the files behind virtual disks work in pages, whatever sector size they report.
const PAGE_BYTES: u32 = 4096;

/// What a block device is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "kebab-case")]
pub enum DeviceKind {
    /// Nothing that the kernel shows.
    Disk,
    /// Part of another device.
    Partition,
    /// A logical volume.
    Lvm,
    /// A software array.
    Raid,
    /// An encrypted view of another device.
    Crypt,
    /// Several ways to one disk.
    Multipath,
    /// Another device-mapper target.
    Mapper,
    /// A file.
    Loop,
    /// Other devices in some other way, as with bcache.
    Stacked,
}

impl DeviceKind {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A partition, a volume or a disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BlockDevice {
    /// As in /proc/diskstats.
    pub name: String,
    /// Unknown only in a tree that was captured in part.
    pub number: Option<DeviceNumber>,
    /// What it is made of.
    pub kind: DeviceKind,
    /// A volume's name, an array's level or a loop device's file.
    pub alias: Option<String>,
    /// How many devices lie between it and the filesystem.
    pub depth: u32,
    /// Its capacity.
    pub size_bytes: Option<u64>,
    /// Where a partition begins.
    pub start_bytes: Option<u64>,
    /// Whether a partition or a volume begins on a boundary of the disk's own blocks.
    pub is_aligned: Option<bool>,
}

impl BlockDevice {
    pub(super) fn read(sysfs: &Sysfs, entry: &Entry, depth: u32) -> Self {
        let folder = sysfs.folder_of(entry);
        let (kind, alias) = match entry.whole {
            Some(_) => (DeviceKind::Partition, None),
            None => kind_and_alias(&entry.name, &folder),
        };
        let start_bytes = folder.sectors_as_bytes("start");
        let has_no_offset = folder.text("alignment_offset").map(|offset| offset == "0");
        let is_aligned = match &entry.whole {
            Some(whole) if has_no_offset != Some(false) => start_bytes.map(|start| is_boundary(sysfs, whole, start)),
            _ => has_no_offset.filter(|_| kind != DeviceKind::Disk),
        };
        Self {
            name: entry.name.replace('!', "/"),
            number: entry.number,
            kind,
            alias,
            depth,
            size_bytes: folder.sectors_as_bytes("size"),
            start_bytes,
            is_aligned,
        }
    }
}

fn kind_and_alias(name: &str, folder: &Folder) -> (DeviceKind, Option<String>) {
    if matches_any("dm-#", name) {
        let owner = folder.text("dm/uuid").unwrap_or_default();
        let kinds = [
            ("LVM-*", DeviceKind::Lvm),
            ("CRYPT-*", DeviceKind::Crypt),
            ("mpath-*", DeviceKind::Multipath),
            ("part#-*", DeviceKind::Partition),
        ];
        let kind = kinds.iter().find(|(pattern, _)| matches_any(pattern, &owner));
        (kind.map_or(DeviceKind::Mapper, |&(_, kind)| kind), folder.text("dm/name"))
    } else if matches_any("md#|md_*", name) {
        (DeviceKind::Raid, folder.text("md/level"))
    } else if matches_any("loop#", name) {
        (DeviceKind::Loop, folder.text("loop/backing_file"))
    } else if matches_any("nvme#n#", name) || folder.names("slaves").is_empty() {
        // Some kernels list an NVMe namespace's hidden paths as its slaves.
        (DeviceKind::Disk, None)
    } else {
        (DeviceKind::Stacked, None)
    }
}

fn is_boundary(sysfs: &Sysfs, whole: &str, start_bytes: u64) -> bool {
    let disk = Disk::read(sysfs, whole);
    let least_bytes = if disk.media == Media::Hdd { 1 } else { PAGE_BYTES };
    let block_bytes = disk.physical_sector_bytes.unwrap_or(0).max(least_bytes);
    // A few disks shift their blocks to suit partitions that begin at sector 63.
    let shift_bytes = sysfs.folder(whole).number("alignment_offset").unwrap_or(0);
    start_bytes % u64::from(block_bytes) == u64::from(shift_bytes % block_bytes)
}

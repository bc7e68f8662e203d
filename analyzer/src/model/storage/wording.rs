//! Disks and filesystems in words, for findings and comparisons.

use std::collections::BTreeSet;

use language::{comma_separated, enumerated, joined};
use schema::host::{
    disks::{Disk, Media, Transport},
    printable,
};

use super::{Storage, Store};
use crate::model::Model;

/// `82 ms`, `2.5 ms` or `0.12 ms`.
pub fn millis(time_ms: f64) -> String {
    format!("{time_ms:.*} ms", usize::from(time_ms < 10.0) + usize::from(time_ms < 1.0))
}

/// `USB, media unknown, queue depth 1`.
pub fn describe_disk(disk: &Disk) -> String {
    let transport = match disk.transport {
        Transport::Unknown | Transport::Nvme | Transport::Memory | Transport::Network => None,
        Transport::Virtual => Some(t!("virtual")),
        other => Some(other.name().to_uppercase()),
    };
    let media = match disk.media {
        Media::Hdd => t!("hard disk"),
        Media::Ssd => "SSD".to_owned(),
        Media::Nvme => "NVMe".to_owned(),
        Media::Network => t!("on the network"),
        Media::Memory => t!("in memory"),
        Media::Unknown => t!("media unknown"),
    };
    let speed = disk.rotation_rpm.filter(|_| disk.media == Media::Hdd).map(|rpm| format!("{rpm} rpm"));
    let depth = disk.queue_depth.map(|depth| t!("queue depth {depth}", depth));
    comma_separated(transport.into_iter().chain([media]).chain(speed).chain(depth))
}

impl Storage {
    /// All that the selected processes read from, if anything.
    pub fn describe(&self, model: &Model) -> Option<String> {
        let descriptions: BTreeSet<String> = self.read_by(model).into_iter().map(Store::describe).collect();
        (!descriptions.is_empty()).then(|| joined(descriptions, "; "))
    }
}

impl Store {
    /// `sdb (USB, media unknown, queue depth 1)` or `nas:/data (nfs4)`.
    pub fn describe(&self) -> String {
        let with = |name: &str, kind: &str| t!("{name} ({remark})", name = printable(name), remark = printable(kind));
        match self.remote().or(self.mount.as_ref().filter(|_| self.backing.disks.is_empty())) {
            Some(mount) => with(&mount.source, &mount.fs_type),
            None => enumerated(self.backing.disks.iter().map(|disk| with(&disk.name, &describe_disk(disk)))),
        }
    }
}

//! A host's block devices and mounts, and the questions that can be put to them.

use super::{
    DeviceNumber, Disk, FileSource, Gap, Mount, MountTable, Storage, descent::Descent, matches_any, sysfs::Sysfs,
};

/// Names that settle it even where the link into /sys/devices was not recorded.
const NOT_DISKS: &str = "loop#|ram#|zram#|dm-#|md*|nbd#|sr#|fd#|nvme#c#n#";

/// Leads from paths, mounts and device numbers to disks.
pub struct DiskMap<'a> {
    sysfs: Sysfs<'a>,
    mounts: MountTable,
}

impl<'a> DiskMap<'a> {
    /// With the mounts of the host's first process.
    pub fn read(files: &'a dyn FileSource) -> Self {
        Self::with_mounts(files, MountTable::of_host(files))
    }

    /// `mounts` are those in which `files` resolves a path.
    pub fn with_mounts(files: &'a dyn FileSource, mounts: MountTable) -> Self {
        Self { sysfs: Sysfs::read(files), mounts }
    }

    /// The table in which paths are looked up.
    pub fn host_mounts(&self) -> &MountTable {
        &self.mounts
    }

    /// Every whole disk: no partitions, no volumes built on other disks, no optical drives.
    pub fn disks(&self) -> Vec<Disk> {
        let is_disk = |name: &&str| {
            let folder = self.sysfs.folder(name);
            !matches_any(NOT_DISKS, name)
                && !self.sysfs.files.link(&folder.path).is_some_and(|path| path.contains("/virtual/block/"))
                && folder.number("hidden") != Some(1)
                // An empty slot of a card reader or a BMC.
                && folder.number("size") != Some(0)
        };
        // sdz comes before sdaa, and nvme9n1 before nvme10n1. A sort would cost the recorder kilobytes.
        let rank = |name: &str| (name.bytes().next(), name.as_bytes().get(1).copied(), name.len());
        let mut disks: Vec<Disk> = Vec::new();
        for name in self.sysfs.whole_names().filter(is_disk) {
            disks.insert(disks.partition_point(|disk| rank(&disk.name) <= rank(name)), self.disk(name));
        }
        disks
    }

    /// The facts of a whole device. One that sysfs lacks has none but its name.
    pub fn disk(&self, name: &str) -> Disk {
        Disk::read(&self.sysfs, name)
    }

    /// What lies under a block device.
    pub fn of_device(&self, number: DeviceNumber) -> Storage {
        Descent::run(&self.sysfs, &self.mounts, &|descent| descent.follow_number(number, &[], 0))
    }

    /// What lies under a mount of any table. Folders and files that it names are looked up in the host's.
    pub fn of_mount(&self, mount: &Mount) -> Storage {
        Descent::run(&self.sysfs, &self.mounts, &|descent| descent.follow_mount(mount, &[], 0))
    }

    /// What lies under an absolute path of the host.
    pub fn of_path(&self, path: &str) -> Storage {
        match self.real_path(path).and_then(|path| self.mounts.holding(&path)) {
            Some(mount) => self.of_mount(mount),
            None => Storage { gaps: vec![Gap::NoMount { path: path.to_owned() }], ..Storage::default() },
        }
    }

    /// What lies under the device that udev would call `path`, which need not exist.
    pub fn of_device_named(&self, path: &str) -> Option<Storage> {
        let entry = self.sysfs.at_dev_path(path)?;
        Some(Descent::run(&self.sysfs, &self.mounts, &|descent| descent.follow_device(entry, &[], 0)))
    }

    /// An absolute path without dots and symbolic links. `None` for a relative one, or where links form a loop.
    pub fn real_path(&self, path: &str) -> Option<String> {
        self.sysfs.real_path(path)
    }
}

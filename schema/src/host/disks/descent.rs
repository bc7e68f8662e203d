//! The walk from a mount or a device down to the disks.

use super::{
    BlockDevice, DeviceKind, DeviceNumber, Disk, FsKind, Gap, Mount, MountTable, Storage,
    sysfs::{Entry, Sysfs},
};

/// Far above any real stack. It ends the cycles that a damaged bundle can hold.
const MAX_DEPTH: u32 = 16;

/// In its methods, `above` holds the mounts that lead to the present step, and `depth` counts the devices.
pub(super) struct Descent<'a> {
    sysfs: &'a Sysfs<'a>,
    mounts: &'a MountTable,
    storage: Storage,
    /// The devices that lead to the present step.
    open_devices: Vec<String>,
}

impl<'a> Descent<'a> {
    pub fn run(sysfs: &'a Sysfs<'a>, mounts: &'a MountTable, start: &dyn Fn(&mut Descent)) -> Storage {
        let mut descent = Self { sysfs, mounts, storage: Storage::default(), open_devices: Vec::new() };
        start(&mut descent);
        descent.storage
    }

    pub fn follow_mount(&mut self, mount: &Mount, above: &[&Mount], depth: u32) {
        if above.len() > MAX_DEPTH as usize {
            return self.note(Gap::TooDeep);
        }
        if self.storage.mounts.contains(mount) {
            return;
        }
        self.storage.mounts.push(mount.clone());
        let above = &[above, &[mount]].concat();
        if mount.kind() == FsKind::Overlay {
            self.follow_layers(mount, above, depth);
        } else if mount.is_on_devices() {
            self.follow_members(mount, above, depth);
        }
    }

    pub fn follow_number(&mut self, number: DeviceNumber, above: &[&Mount], depth: u32) {
        match self.sysfs.numbered(number) {
            Some(entry) => self.follow_device(entry, above, depth),
            None => self.note(Gap::NoDevice { number }),
        }
    }

    pub fn follow_device(&mut self, entry: &Entry, above: &[&Mount], depth: u32) {
        if depth > MAX_DEPTH || self.open_devices.contains(&entry.name) {
            return self.note(Gap::TooDeep);
        }
        let device = BlockDevice::read(self.sysfs, entry, depth);
        if self.storage.devices.iter().any(|seen| seen.name == device.name) {
            return;
        }
        self.storage.devices.push(device.clone());
        let no_base = || Gap::NoBase { device: device.name.clone() };
        self.open_devices.push(entry.name.clone());
        match (device.kind, &device.alias) {
            (DeviceKind::Disk, _) => self.storage.disks.push(Disk::read(self.sysfs, &entry.name)),
            (DeviceKind::Loop, Some(file)) => self.follow_file(file, above, depth + 1),
            _ => {
                let bases = match &entry.whole {
                    Some(whole) => vec![whole.clone()],
                    None => self.sysfs.folder(&entry.name).names("slaves"),
                };
                if bases.is_empty() {
                    self.note(no_base());
                }
                for base in bases {
                    match self.sysfs.named(&base) {
                        Some(base) => self.follow_device(base, above, depth + 1),
                        None => self.note(no_base()),
                    }
                }
            }
        }
        self.open_devices.pop();
    }

    /// A number is the surest lead. btrfs has none, and bcachefs only that of its first device.
    fn follow_members(&mut self, mount: &Mount, above: &[&Mount], depth: u32) {
        let is_list = mount.source.contains(":/dev/");
        if let Some(number) = mount.number.filter(|number| number.major != 0 && !is_list) {
            return self.follow_number(number, above, depth);
        }
        let sysfs = self.sysfs;
        let members: Vec<Option<&Entry>> = if is_list {
            mount.source.split(':').map(|path| sysfs.at_dev_path(path)).collect()
        } else if mount.fs_type == "btrfs" {
            let first = sysfs.at_dev_path(&mount.source);
            let names = first.and_then(|first| self.btrfs_members(&first.name));
            names.map_or(vec![first, None], |names| names.iter().map(|name| sysfs.named(name)).collect())
        } else {
            vec![sysfs.at_dev_path(&mount.source)]
        };
        for member in members {
            match member {
                Some(entry) => self.follow_device(entry, above, depth),
                None => self.note(Gap::NoMembers { fs_type: mount.fs_type.clone(), source: mount.source.clone() }),
            }
        }
    }

    fn btrfs_members(&self, member: &String) -> Option<Vec<String>> {
        let files = self.sysfs.files;
        let members_of = |id: &String| files.names(&format!("sys/fs/btrfs/{id}/devices"));
        files.names("sys/fs/btrfs").iter().map(members_of).find(|names| names.contains(member))
    }

    fn follow_layers(&mut self, overlay: &Mount, above: &[&Mount], depth: u32) {
        if let Some(upper) = overlay.upper_layer() {
            match self.mount_of(&upper, above).or_else(|| self.sharing_space_with(overlay)) {
                Some(mount) => self.follow_mount(mount, above, depth),
                None => self.note(Gap::Outside { path: upper }),
            }
        }
        let lower_layers = overlay.lower_layers();
        if lower_layers.is_empty() {
            self.note(Gap::NoMembers { fs_type: overlay.fs_type.clone(), source: overlay.source.clone() });
        }
        for layer in lower_layers {
            self.follow_file(&layer, above, depth);
        }
    }

    fn follow_file(&mut self, path: &str, above: &[&Mount], depth: u32) {
        match self.mount_of(path, above) {
            Some(mount) => self.follow_mount(mount, above, depth),
            None => self.note(Gap::Outside { path: path.to_owned() }),
        }
    }

    /// The kernel shows a layer or a loop file by its path where it was set up, which may be another namespace.
    fn mount_of(&self, path: &str, above: &[&Mount]) -> Option<&'a Mount> {
        let mounts = self.mounts;
        let path = self.sysfs.real_path(path)?;
        let mount = mounts.holding_without(&path, above)?;
        let is_hidden = path.ends_with(" (deleted)") || mounts.holding(&path) != Some(mount);
        let is_in_container = mounts.holding("/").is_none_or(|root| root.kind() == FsKind::Overlay);
        let exists = self.sysfs.files.exists(&path[1..]).filter(|_| !is_hidden);
        exists.unwrap_or(!is_in_container).then_some(mount)
    }

    /// An overlay reports the space of its writable layer's filesystem, of which a container usually has some file
    /// mounted, such as /etc/hosts.
    fn sharing_space_with(&self, overlay: &Mount) -> Option<&'a Mount> {
        let is_same = |mount: &&Mount| {
            mount.kind() == FsKind::Block && self.sysfs.files.shares_space(&overlay.point[1..], &mount.point[1..])
        };
        let mut matches = self.mounts.iter().filter(is_same);
        let first = matches.next()?;
        matches.all(|other| other.number == first.number).then_some(first)
    }

    /// One gap of a kind is enough for the dozens of layers of an image.
    fn note(&mut self, gap: Gap) {
        let is_like =
            |other: &Gap| *other == gap || matches!((other, &gap), (Gap::Outside { .. }, Gap::Outside { .. }));
        if !self.storage.gaps.iter().any(is_like) {
            self.storage.gaps.push(gap);
        }
    }
}

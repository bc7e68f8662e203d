//! Mount tables, in the layout of `mountinfo` or of `/proc/mounts`.

use procfs_core::process::MountInfo;
use serde::Serialize;

use super::{DeviceNumber, FileSource, matches_any};

const NETWORK_TYPES: &str = "nfs|nfs4|cifs|smb3|smbfs|ceph|lustre|gpfs|beegfs|wekafs|panfs|pvfs2|afs|9p|dpc|\
    fuse.sshfs|fuse.glusterfs|fuse.ceph*|fuse.s3fs|fuse.gcsfuse|fuse.ossfs*|fuse.obsfs|fuse.juicefs|fuse.alluxio*";
const MEMORY_TYPES: &str = "tmpfs|ramfs|hugetlbfs|devtmpfs|rootfs";
const KERNEL_TYPES: &str = "proc|sysfs|cgroup|cgroup2|devpts|mqueue|debugfs|tracefs|securityfs|configfs|bpf|nsfs|\
    pstore|efivarfs|selinuxfs|fusectl|binfmt_misc|rpc_pipefs|nfsd|autofs";

/// What keeps a filesystem's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FsKind {
    /// Block devices, as far as is known.
    Block,
    /// Folders of other filesystems.
    Overlay,
    /// Other machines.
    Network,
    /// A program, which may keep it anywhere.
    Fuse,
    /// RAM.
    Memory,
    /// Nothing: /proc and its kin.
    Kernel,
}

/// One line of a mount table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mount {
    /// `/proc/mounts` has neither ids nor numbers.
    pub id: Option<u32>,
    /// The mount that it lies on.
    pub parent_id: Option<u32>,
    /// With major 0 it names no block device.
    pub number: Option<DeviceNumber>,
    /// The folder of the filesystem that is mounted. Other than `/`, it is a bind mount or a subvolume.
    pub root: String,
    /// Where it is mounted.
    pub point: String,
    /// Such as `ext4` or `fuse.sshfs`.
    pub fs_type: String,
    /// Such as `/dev/sda1` or `server:/export`.
    pub source: String,
    /// Still escaped, so that a comma in a path ends no option.
    #[serde(skip)]
    options: String,
}

impl Mount {
    /// Goes by the filesystem's type.
    pub fn kind(&self) -> FsKind {
        let kinds = [
            ("overlay|overlayfs", FsKind::Overlay),
            (NETWORK_TYPES, FsKind::Network),
            ("fuse|fuse.*|fuseblk*|virtiofs", FsKind::Fuse),
            (MEMORY_TYPES, FsKind::Memory),
            (KERNEL_TYPES, FsKind::Kernel),
        ];
        kinds.iter().find(|(types, _)| matches_any(types, &self.fs_type)).map_or(FsKind::Block, |&(_, kind)| kind)
    }

    /// `fuseblk`, as for NTFS, is FUSE and still sits on a device.
    pub(super) fn is_on_devices(&self) -> bool {
        self.kind() == FsKind::Block || self.fs_type.starts_with("fuseblk")
    }

    /// An overlay's writable folder.
    pub(super) fn upper_layer(&self) -> Option<String> {
        let folder = self.options.split(',').find_map(|option| option.strip_prefix("upperdir="))?;
        Some(split_layers(&unescape(folder), None).concat())
    }

    /// An overlay's read-only folders.
    pub(super) fn lower_layers(&self) -> Vec<String> {
        let mut layers = Vec::new();
        for option in self.options.split(',') {
            match option.split_once('=') {
                Some(("lowerdir", list)) => layers.extend(split_layers(&unescape(list), Some(':'))),
                Some(("lowerdir+" | "datadir+", folder)) => layers.push(unescape(folder)),
                _ => {}
            }
        }
        layers
    }

    fn parse(line: &str) -> Option<Self> {
        // A line of /proc/mounts goes through the same parser: procfs's own for it decodes only some escapes.
        if let [source, point, fs_type, options, _, _] = line.split(' ').collect::<Vec<_>>()[..] {
            let mount = Self::parse(&format!("0 0 0:0 / {point} rw - {fs_type} {source} {options}"))?;
            return Some(Self { id: None, parent_id: None, number: None, ..mount });
        }
        let info = MountInfo::from_line(line).ok()?;
        // procfs drops a source named `none`, and all but one of an overlay's repeated `lowerdir+` options.
        let mut after_type = line.split_once(" - ")?.1.split(' ').skip(1);
        Some(Self {
            id: Some(info.mnt_id.try_into().ok()?),
            parent_id: Some(info.pid.try_into().ok()?),
            number: Some(DeviceNumber::parse(&info.majmin)?),
            root: unescape(&info.root),
            point: unescape(info.mount_point.to_str().filter(|point| point.starts_with('/'))?),
            fs_type: unescape(&info.fs_type),
            source: unescape(after_type.next()?),
            options: after_type.next()?.to_owned(),
        })
    }

    fn covers(&self, path: &str) -> bool {
        path.strip_prefix(self.point.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// The mounts of one mount namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MountTable(Vec<Mount>);

impl MountTable {
    /// Lines that make no sense are left out.
    pub fn parse(content: &[u8]) -> Self {
        Self(String::from_utf8_lossy(content).split('\n').filter_map(Mount::parse).collect())
    }

    /// The first of the host's tables that can be read.
    pub(super) fn of_host(files: &dyn FileSource) -> Self {
        let paths = ["proc/1/mountinfo", "proc/self/mountinfo", "proc/mounts"];
        Self::parse(&paths.iter().find_map(|path| files.content(path)).unwrap_or_default())
    }

    /// In the table's order.
    pub fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.0.iter()
    }

    /// The mount that `fdinfo` calls `mnt_id`.
    pub fn by_id(&self, id: u32) -> Option<&Mount> {
        self.iter().find(|mount| mount.id == Some(id))
    }

    /// The path and the mount of an entry of [`FILES`](crate::bundle::keys::process::FILES).
    pub fn of_open_file<'a>(&self, entry: &'a str) -> (&'a str, Option<&Mount>) {
        let (id, path) = entry.split_once(' ').unwrap_or(("-", entry));
        (path, id.parse().map_or_else(|_| self.holding(path), |id| self.by_id(id)))
    }

    /// The mount in which an absolute path with no links or dots ends.
    pub fn holding(&self, path: &str) -> Option<&Mount> {
        self.holding_without(path, &[])
    }

    /// As if the filesystems of `absent` were not mounted: an overlay may hide its own layers.
    pub(super) fn holding_without(&self, path: &str, absent: &[&Mount]) -> Option<&Mount> {
        let on_the_way: Vec<&Mount> = self.iter().filter(|mount| mount.covers(path)).collect();
        let is_present = |mount: &&Mount| {
            !absent.iter().any(|other| other == mount || other.number.is_some() && other.number == mount.number)
        };
        // Every path begins at the root, even where it may not end there.
        let candidates = || on_the_way.iter().copied().filter(|mount| mount.point == "/" || is_present(mount));
        if on_the_way.first()?.id.is_none() {
            return candidates().max_by_key(|mount| mount.point.len()).filter(is_present);
        }
        let parent_of = |mount: &Mount| {
            mount.parent_id.filter(|&id| mount.id != Some(id) && on_the_way.iter().any(|other| other.id == Some(id)))
        };
        // Among the mounts on one parent, that nearest to the root hides the others. The count bounds a made-up cycle.
        let mut found: Option<&Mount> = None;
        for _ in 0..on_the_way.len() {
            let below = found.and_then(|found| found.id);
            // The cheap test first, since a leak can stack thousands of mounts on one path.
            let is_child = |mount: &&Mount| (below.is_none() || mount.parent_id == below) && parent_of(mount) == below;
            let children = candidates().rev().filter(is_child);
            let Some(child) = children.min_by_key(|mount| mount.point.len()) else { break };
            found = Some(child);
        }
        found.filter(is_present)
    }
}

/// The kernel writes a space as `\040`, and procfs leaves it so.
fn unescape(field: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = field.as_bytes();
    while let [first, tail @ ..] = rest {
        let (byte, tail) = match (first, tail) {
            (b'\\', [high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', tail @ ..]) => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), tail)
            }
            _ => (*first, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// overlayfs has escapes of its own: a backslash takes the next character as it is.
fn split_layers(list: &str, separator: Option<char>) -> Vec<String> {
    let (mut layers, mut layer) = (Vec::new(), String::new());
    let mut chars = list.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => layer.extend(chars.next()),
            _ if Some(c) == separator => layers.push(std::mem::take(&mut layer)),
            _ => layer.push(c),
        }
    }
    layers.push(layer);
    layers.retain(|layer| !layer.is_empty());
    layers
}

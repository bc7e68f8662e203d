//! The accelerators, data files and channels that a process holds. Only links are read, never the files behind them.

use std::{collections::BTreeSet, io};

use schema::{bundle::Channel, host::matches_pattern};

use super::channels::channel_behind;
use crate::host_files::HostFiles;

const DEVICE_FILES: &[&str] = &[
    "/dev/davinci*",
    "/dev/vdavinci#",
    "/dev/devmm_svm",
    "/dev/nvidia#",
    "/dev/nvidia-uvm",
    "/dev/kfd",
    "/dev/dri/renderD#",
    "/dev/accel/accel#",
];

/// A process opens its device early, so the first descriptors are enough even in one that has a million.
const MAX_DESCRIPTORS: usize = 4096;

/// Enough to tell which filesystems a job reads.
const MAX_DATA_FILES: usize = 64;

/// So that hundreds of open shards in one folder leave room for the files of other filesystems.
const MAX_FILES_OF_FOLDER: usize = 16;

#[derive(Default)]
pub struct OpenFiles {
    devices: BTreeSet<String>,
    /// Each with its descriptor.
    data: Vec<(String, String)>,
    pub channels: Vec<Channel>,
}

impl OpenFiles {
    pub fn read(files: &HostFiles, pid: u32) -> io::Result<Self> {
        Self::list(files, pid, true)
    }

    /// Cheaper, since it is asked of every process.
    pub fn read_devices(files: &HostFiles, pid: u32) -> io::Result<BTreeSet<String>> {
        Ok(Self::list(files, pid, false)?.devices)
    }

    fn list(files: &HostFiles, pid: u32, wants_all: bool) -> io::Result<Self> {
        let mut open = Self::default();
        for entry in files.path(&format!("proc/{pid}/fd")).read_dir()?.map_while(Result::ok).take(MAX_DESCRIPTORS) {
            let target = match entry.path().read_link() {
                Ok(target) => target.to_string_lossy().into_owned(),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
                Err(_) => continue,
            };
            if DEVICE_FILES.iter().any(|pattern| matches_pattern(pattern, target.as_bytes())) {
                open.devices.insert(target);
            } else if !wants_all {
                continue;
            } else if let Some(channel) = channel_behind(&entry, &target) {
                open.channels.push(channel);
            } else if is_data(&target) && open.has_room_for(&target) {
                open.data.push((target, entry.file_name().to_string_lossy().into_owned()));
            }
        }
        Ok(open)
    }

    fn has_room_for(&self, path: &str) -> bool {
        let neighbours = self.data.iter().filter(|(other, _)| folder_of(other) == folder_of(path));
        self.data.len() < MAX_DATA_FILES && neighbours.count() < MAX_FILES_OF_FOLDER
    }

    /// Each data file after the id of its mount, which names its filesystem without a call to that filesystem.
    pub fn data_files(&self, files: &HostFiles, pid: u32) -> Vec<String> {
        let described = self.data.iter().map(|(path, descriptor)| {
            let info = files.text(&format!("proc/{pid}/fdinfo/{descriptor}"));
            format!("{} {path}", info.lines().find_map(|line| line.strip_prefix("mnt_id:")).map_or("-", str::trim))
        });
        described.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn is_data(target: &str) -> bool {
    target.starts_with('/') && !["/dev/", "/proc/", "/sys/", "/memfd:"].iter().any(|prefix| target.starts_with(prefix))
}

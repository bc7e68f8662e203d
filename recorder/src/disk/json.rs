//! The result as JSON. Devices and disks have the keys that the analyzer gives them.

use schema::host::{
    disks::{BlockDevice, DeviceNumber, Disk, FsKind, Media, Mount},
    printable,
};
use serde::Serialize;

use super::{requirement::Requirement, subject::Subject};

#[derive(Serialize)]
struct Report<'a> {
    paths: Vec<PathEntry<'a>>,
}

#[derive(Serialize)]
struct PathEntry<'a> {
    path: &'a str,
    error: Option<&'a str>,
    media: Media,
    queue_depth: Option<u32>,
    mounts: Vec<MountEntry<'a>>,
    devices: &'a [BlockDevice],
    disks: &'a [Disk],
    gaps: Vec<String>,
    warnings: Vec<WarningEntry>,
    unmet: Vec<String>,
}

#[derive(Serialize)]
struct MountEntry<'a> {
    point: &'a str,
    kind: FsKind,
    fs_type: &'a str,
    source: &'a str,
    root: &'a str,
    number: Option<DeviceNumber>,
}

#[derive(Serialize)]
struct WarningEntry {
    id: &'static str,
    message: String,
}

pub fn render(subjects: &[Subject], requirements: &[Requirement]) -> serde_json::Result<String> {
    let paths = subjects.iter().map(|subject| path_entry(subject, requirements)).collect();
    // JSON allows some characters that could disturb a terminal.
    let escape = |c: char| match c.to_string() {
        plain if c == '\n' || printable(&plain) == plain => plain,
        _ => format!("\\u{:04x}", c as u32),
    };
    Ok(serde_json::to_string_pretty(&Report { paths })?.chars().chain(['\n']).map(escape).collect())
}

fn path_entry<'a>(subject: &'a Subject, requirements: &[Requirement]) -> PathEntry<'a> {
    let storage = &subject.storage;
    let mount_entry = |mount: &'a Mount| {
        let Mount { point, fs_type, source, root, .. } = mount;
        MountEntry { point, kind: mount.kind(), fs_type, source, root, number: mount.number }
    };
    let warnings = storage.warnings().into_iter();
    let unmet = requirements.iter().filter(|requirement| requirement.failure(storage).is_some());
    PathEntry {
        path: &subject.name,
        error: subject.error.as_deref(),
        media: storage.media(),
        queue_depth: storage.queue_depth(),
        mounts: storage.mounts.iter().map(mount_entry).collect(),
        devices: &storage.devices,
        disks: &storage.disks,
        gaps: storage.gaps.iter().map(ToString::to_string).collect(),
        warnings: warnings.map(|warning| WarningEntry { id: warning.id(), message: warning.to_string() }).collect(),
        unmet: unmet.map(|requirement| requirement.name()).collect(),
    }
}

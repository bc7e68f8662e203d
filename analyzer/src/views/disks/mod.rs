//! The disks, their work over time, and which of the job's processes use which.

pub mod tables;
mod users;

use std::collections::BTreeSet;

use anyhow::Result;
use schema::host::{
    disks::{DeviceKind, Disk, DiskMap},
    printable,
};
use serde::Serialize;

use self::users::{FilesystemRow, ProcessRow};
use super::info::host_name;
use crate::{
    format::{rounded, seconds},
    model::{
        Model,
        columns::Columns,
        selection::Selection,
        storage::{DiskTimeline, Lane, Rates, Storage, Store},
    },
    replay::recording::Recording,
};

#[derive(Serialize)]
pub struct Disks {
    host: String,
    simulated: bool,
    from_s: f64,
    to_s: f64,
    /// The length of each step of a disk's series. The last ends with the window.
    step_s: f64,
    io_pressure_pct: Option<f64>,
    /// The job's first.
    pub disks: Vec<DiskRow>,
    filesystems: Vec<FilesystemRow>,
    processes: Vec<ProcessRow>,
    other_readers: Vec<ProcessRow>,
    warnings: Vec<String>,
    #[serde(skip)]
    columns: Columns,
}

#[derive(Serialize)]
pub struct DiskRow {
    #[serde(flatten)]
    identity: Identity,
    kind: &'static str,
    pub used_by_job: bool,
    concerns: Vec<&'static str>,
    rates: Option<Rates>,
    /// `None` for a step in which the device was not counted.
    pub series: Vec<Option<Rates>>,
    #[serde(skip)]
    pub lane: Option<Lane>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Identity {
    Disk(Box<Disk>),
    /// A volume of the job, or a device that sysfs no longer showed at the window's end.
    Other {
        name: String,
    },
}

impl Disks {
    pub fn new(recording: &Recording, model: &Model, selection: Option<&Selection>) -> Result<Self> {
        let is_shown = |process: usize| selection.is_none_or(|selection| selection.contains(&process));
        let (storage, timeline) = (Storage::load(recording, model)?, DiskTimeline::gather(recording, model)?);
        let uses = storage.uses.iter().filter(|(process, _)| is_shown(**process)).flat_map(|(_, uses)| uses);
        let stores: BTreeSet<usize> = uses.map(|used| used.store).collect();
        let stores: Vec<&Store> = stores.into_iter().map(|store| &storage.stores[store]).collect();
        let offset_s = |at_us| seconds(recording.offset_us(at_us));
        Ok(Self {
            host: host_name(recording),
            simulated: model.hardware.machine.system.is_simulated,
            from_s: offset_s(model.window.from_us),
            to_s: offset_s(model.window.to_us),
            step_s: timeline.columns.column_s,
            io_pressure_pct: timeline.pressure_share.map(|share| rounded(100.0 * share)),
            disks: disk_rows(model, &storage, &timeline, &stores),
            filesystems: stores.iter().filter_map(|store| FilesystemRow::new(&storage, store)).collect(),
            processes: ProcessRow::of_job(model, &storage, &is_shown),
            other_readers: ProcessRow::of_other_readers(model, &storage),
            warnings: model.warnings.clone(),
            columns: timeline.columns,
        })
    }

    /// Those worth a chart: the job's, then the others that worked, the busiest first.
    pub fn most_telling(&self, most: usize) -> Vec<&DiskRow> {
        let queue_size = |row: &DiskRow| row.rates.map_or(0.0, |rates| rates.queue_size);
        let has_worked =
            |row: &DiskRow| row.lane.as_ref().is_some_and(|lane| row.used_by_job || lane.total().requests() > 0.0);
        let mut rows: Vec<&DiskRow> = self.disks.iter().filter(|row| has_worked(row)).collect();
        rows.sort_by(|one, other| {
            other.used_by_job.cmp(&one.used_by_job).then(queue_size(other).total_cmp(&queue_size(one)))
        });
        rows.truncate(most);
        rows
    }
}

fn disk_rows(model: &Model, storage: &Storage, timeline: &DiskTimeline, stores: &[&Store]) -> Vec<DiskRow> {
    let map = DiskMap::read(&model.hardware.facts);
    let row = |identity: Identity, kind, concerns, lane: Option<Lane>| DiskRow {
        used_by_job: stores.iter().any(|store| store.rows.iter().any(|row| row == identity.name())),
        rates: lane.as_ref().and_then(|lane| lane.total().rates()),
        series: lane.iter().flat_map(|lane| &lane.tallies).map(|tally| tally.rates()).collect(),
        identity,
        kind,
        concerns,
        lane,
    };
    let mut rows = Vec::new();
    for disk in map.disks() {
        let (concerns, lane) = (disk.warnings().iter().map(|warning| warning.id()).collect(), timeline.lane_of(&disk));
        rows.push(row(Identity::Disk(Box::new(disk)), DeviceKind::Disk.name(), concerns, lane));
    }
    for (name, lane) in &timeline.lanes {
        let on_the_way = stores.iter().flat_map(|store| &store.backing.devices).find(|device| device.name == *name);
        let is_in_sysfs = || {
            let number = storage.traffic.device_names.iter().find(|(_, known)| known == name);
            number.is_some_and(|&(number, _)| !map.of_device(number).devices.is_empty())
        };
        let is_listed = |row: &DiskRow| matches!(&row.identity, Identity::Disk(disk) if disk.name == *name || disk.paths.contains(name));
        let kind = match on_the_way.map(|device| &device.kind) {
            _ if rows.iter().any(is_listed) => continue,
            Some(DeviceKind::Disk | DeviceKind::Partition) => continue,
            Some(kind) => kind.name(),
            None if lane.total().requests() > 0.0 && !is_in_sysfs() => "unknown",
            None => continue,
        };
        rows.push(row(Identity::Other { name: name.clone() }, kind, Vec::new(), Some(lane.clone())));
    }
    rows.sort_by_key(|row| !row.used_by_job);
    rows
}

impl Identity {
    fn name(&self) -> &str {
        match self {
            Self::Disk(disk) => &disk.name,
            Self::Other { name } => name,
        }
    }
}

impl DiskRow {
    pub fn name(&self) -> String {
        printable(self.identity.name())
    }
}

//! The disks, their work over time, and which of the job's processes use which.

mod tables;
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
    analysis::Analysis,
    format::rounded,
    model::{
        Model,
        columns::Columns,
        storage::{DiskSeries, DiskTimeline, Rates, Storage, Store},
    },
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
    pub history: Option<DiskSeries>,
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
    pub fn new(Analysis { model, storage, .. }: &Analysis) -> Result<Self> {
        let timeline = DiskTimeline::gather(model)?;
        let uses = storage.uses.iter().filter(|(process, _)| model.is_selected(**process)).flat_map(|(_, uses)| uses);
        let stores: BTreeSet<usize> = uses.map(|used| used.store).collect();
        let stores: Vec<&Store> = stores.into_iter().map(|store| &storage.stores[store]).collect();
        let offset_s = |at_us| model.offset_s(at_us);
        Ok(Self {
            host: host_name(&model.recording),
            simulated: model.hardware.machine.system.is_simulated,
            from_s: offset_s(model.window.from_us),
            to_s: offset_s(model.window.to_us),
            step_s: timeline.columns.column_s,
            io_pressure_pct: timeline.pressure_share.map(|share| rounded(100.0 * share)),
            disks: disk_rows(model, storage, &timeline, &stores),
            filesystems: stores.iter().filter_map(|store| FilesystemRow::new(storage, store)).collect(),
            processes: ProcessRow::of_job(model, storage),
            other_readers: ProcessRow::of_other_readers(model, storage),
            warnings: model.warnings.clone(),
            columns: timeline.columns,
        })
    }

    /// Those worth a chart: the job's, then the others that worked, the busiest first.
    pub fn most_telling(&self, most: usize) -> Vec<&DiskRow> {
        let queue_size = |row: &DiskRow| row.rates.map_or(0.0, |rates| rates.queue_size);
        let has_worked = |row: &DiskRow| {
            row.history.as_ref().is_some_and(|history| row.used_by_job || history.total().requests() > 0.0)
        };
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
    let row = |identity: Identity, kind, concerns, history: Option<DiskSeries>| DiskRow {
        used_by_job: stores.iter().any(|store| store.rows.iter().any(|row| row == identity.name())),
        rates: history.as_ref().and_then(|history| history.total().rates()),
        series: history.iter().flat_map(|history| &history.stats).map(|stats| stats.rates()).collect(),
        identity,
        kind,
        concerns,
        history,
    };
    let mut rows = Vec::new();
    for disk in map.disks() {
        let (concerns, history) =
            (disk.warnings().iter().map(|warning| warning.id()).collect(), timeline.series_of(&disk));
        rows.push(row(Identity::Disk(Box::new(disk)), DeviceKind::Disk.name(), concerns, history));
    }
    for (name, history) in &timeline.disks {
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
            None if history.total().requests() > 0.0 && !is_in_sysfs() => "unknown",
            None => continue,
        };
        rows.push(row(Identity::Other { name: name.clone() }, kind, Vec::new(), Some(history.clone())));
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

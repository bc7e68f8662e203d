//! The job's filesystems, and how much each process read.

use schema::host::{
    DeviceId,
    disks::{Media, Warning},
    printable,
};
use serde::Serialize;

use crate::{
    format::rounded,
    ids::ProcessIndex,
    model::{
        Model,
        storage::{Storage, Store, UseBasis},
    },
    thresholds::LEAST_READ_BYTES_PER_S,
};

const MOST_OTHER_READERS: usize = 5;

#[derive(Serialize)]
pub struct FilesystemRow {
    pub mount_point: String,
    pub fs_type: String,
    pub source: String,
    pub media: Media,
    /// Top down, the disks included.
    pub devices: Vec<String>,
    pub misaligned: Vec<String>,
    /// Of an NFS mount.
    pub read_bytes_per_s: Option<f64>,
    pub await_ms: Option<f64>,
}

#[derive(Serialize)]
pub struct ProcessRow {
    pub pid: u32,
    pub name: String,
    pub device: Option<DeviceId>,
    rank: Option<u32>,
    pub read_bytes_per_s: Option<f64>,
    pub write_bytes_per_s: Option<f64>,
    pub cache_miss_pct: Option<f64>,
    pub uses: Vec<UseRow>,
}

#[derive(Serialize)]
pub struct UseRow {
    pub mount_point: Option<String>,
    pub disks: Vec<String>,
    pub basis: UseBasis,
    path: Option<String>,
}

impl FilesystemRow {
    pub fn new(storage: &Storage, store: &Store) -> Option<Self> {
        let (mount, nfs) = (store.mount.as_ref()?, storage.nfs_of(store));
        let misaligned = store.backing.warnings().into_iter().filter_map(|warning| match warning {
            Warning::Misaligned { device } => Some(printable(device)),
            _ => None,
        });
        Some(Self {
            mount_point: printable(&mount.point),
            fs_type: printable(&mount.fs_type),
            source: printable(&mount.source),
            media: store.backing.media(),
            devices: store.rows.iter().map(printable).collect(),
            misaligned: misaligned.collect(),
            read_bytes_per_s: nfs.map(|nfs| storage.traffic.per_s(nfs.read_bytes).round()),
            await_ms: nfs.and_then(|nfs| nfs.await_ms()).map(rounded),
        })
    }
}

impl ProcessRow {
    /// Those that read, wrote or had data open, the greatest reader first.
    pub fn of_job(model: &Model, storage: &Storage) -> Vec<Self> {
        let members = model.processes.list.keys().filter(|&process| model.jobs.members[process].is_in_job);
        let rows = Self::sorted(model, storage, members.filter(|&process| model.is_selected(process)));
        let has_io = |row: &Self| row.cache_miss_pct.is_some() || row.write_bytes_per_s > Some(0.0);
        rows.into_iter().filter(|row| has_io(row) || !row.uses.is_empty()).collect()
    }

    pub fn of_other_readers(model: &Model, storage: &Storage) -> Vec<Self> {
        let others =
            storage.traffic.processes.keys().copied().filter(|&process| !model.jobs.members[process].is_in_job);
        let readers = others.filter(|&process| storage.traffic.reads_of([process]) >= Some(LEAST_READ_BYTES_PER_S));
        Self::sorted(model, storage, readers).into_iter().take(MOST_OTHER_READERS).collect()
    }

    fn sorted(model: &Model, storage: &Storage, processes: impl Iterator<Item = ProcessIndex>) -> Vec<Self> {
        let mut rows: Vec<Self> = processes.map(|process| Self::new(model, storage, process)).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.read_bytes_per_s.map(|rate| rate as u64)));
        rows
    }

    fn new(model: &Model, storage: &Storage, process: ProcessIndex) -> Self {
        let io = storage.traffic.processes.get(&process);
        let uses = storage.uses.get(&process).into_iter().flatten().map(|used| {
            let store = &storage.stores[used.store];
            UseRow {
                mount_point: store.mount.as_ref().map(|mount| printable(&mount.point)),
                disks: store.backing.disks.iter().map(|disk| printable(&disk.name)).collect(),
                basis: used.basis,
                path: used.path.as_ref().map(printable),
            }
        });
        Self {
            pid: model.processes.list[process].pid,
            name: model.processes.list[process].name.clone(),
            device: model.jobs.members[process].device,
            rank: model.jobs.rank_of(process).and_then(|rank| rank.global_rank),
            read_bytes_per_s: io.map(|io| storage.traffic.per_s(io.read_bytes).round()),
            write_bytes_per_s: io.map(|io| storage.traffic.per_s(io.written_bytes).round()),
            cache_miss_pct: io.and_then(|io| io.miss_share()).map(|share| rounded(100.0 * share)),
            uses: uses.collect(),
        }
    }
}

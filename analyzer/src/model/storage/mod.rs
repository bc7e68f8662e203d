//! Where the job's data lies. The kernel does not say which disk a process reads from, so that is inferred from its
//! open files, and held against how much it and each disk read.

mod disk_stats;
mod files;
mod timeline;
mod traffic;
mod wording;

use std::collections::BTreeMap;

use schema::{
    bundle::Error,
    host::disks::{self, DiskMap, FsKind, Mount},
};
use serde::Serialize;

use self::files::Files;
pub use self::{
    disk_stats::{DiskStats, Rates},
    timeline::{DiskSeries, DiskTimeline},
    traffic::{NfsWork, Traffic},
    wording::{describe_disk, millis},
};
use super::Model;
use crate::{
    ids::ProcessIndex,
    thresholds::{LEAST_READ_BYTES_PER_S, READS_MATCH_FACTOR},
};

pub struct Storage {
    pub stores: Vec<Store>,
    /// For each process of a job that is known to use any.
    pub uses: BTreeMap<ProcessIndex, Vec<Use>>,
    pub traffic: Traffic,
    /// Bytes a second that all processes of all jobs read from storage.
    pub job_reads: Option<f64>,
}

/// A mounted filesystem and what lies under it, or else a disk alone.
pub struct Store {
    pub mount: Option<Mount>,
    pub backing: disks::Storage,
    /// The rows of /proc/diskstats on the way to its disks, top down.
    pub rows: Vec<String>,
}

pub struct Use {
    /// A position in [`Storage::stores`].
    pub store: usize,
    pub basis: UseBasis,
    pub path: Option<String>,
    /// Whether the process's reads may have come from here.
    pub is_read: bool,
}

/// The evidence that a process uses a store, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum UseBasis {
    OpenFile,
    CommandLine,
    /// No other disk read about as much as the job.
    Reads,
}

impl Storage {
    pub fn load(model: &Model) -> Result<Self, Error> {
        let map = DiskMap::read(&model.hardware.facts);
        let members = || model.processes.list.keys().filter(|&process| model.jobs.members[process].is_in_job);
        let traffic = Traffic::gather(model)?;
        let job_reads = traffic.reads_of(members());
        let mut storage = Self { stores: Vec::new(), uses: BTreeMap::new(), traffic, job_reads };
        let files = Files::gather(model, map.host_mounts())?;
        let matching_disk = storage.only_matching_disk(&map);
        for process in members() {
            let uses = storage.uses_of(process, &files, &map, matching_disk.as_ref());
            storage.uses.extend((!uses.is_empty()).then_some((process, uses)));
        }
        Ok(storage)
    }

    /// Weaker evidence is consulted only for reads that the stronger leaves unexplained.
    fn uses_of(
        &mut self,
        process: ProcessIndex,
        files: &Files,
        map: &DiskMap,
        matching: Option<&disks::Storage>,
    ) -> Vec<Use> {
        let reads = self.traffic.reads_of([process]);
        let mut uses = self.weighed(map, files.open_in(process), UseBasis::OpenFile, reads);
        let is_unexplained = |uses: &[Use]| !uses.iter().any(|used| used.is_read);
        if is_unexplained(&uses) && reads.is_none_or(|reads| reads >= LEAST_READ_BYTES_PER_S) {
            let named = self.weighed(map, files.named_by(process), UseBasis::CommandLine, reads);
            uses.extend(named.into_iter().filter(|used| used.is_read));
        }
        if let Some(backing) = matching.filter(|_| is_unexplained(&uses) && reads >= Some(LEAST_READ_BYTES_PER_S)) {
            let store = self.store_at(None, || backing.clone());
            uses.push(Use { store, basis: UseBasis::Reads, path: None, is_read: true });
        }
        uses
    }

    fn weighed(&mut self, map: &DiskMap, places: Vec<(&Mount, &str)>, basis: UseBasis, reads: Option<f64>) -> Vec<Use> {
        let mut uses = Vec::new();
        for (mount, path) in places {
            let store = self.store_at(Some(mount), || map.of_mount(mount));
            uses.push(Use { store, basis, path: Some(path.to_owned()), is_read: false });
        }
        // One that read as much as the job beats one that read enough for this process, and that one without counts.
        let fit = |used: &Use| match (self.reads_from(&self.stores[used.store]), reads) {
            _ if self.stores[used.store].mount.as_ref().is_some_and(|mount| mount.kind() == FsKind::Memory) => None,
            (Some(served), Some(reads)) if served * READS_MATCH_FACTOR < reads => None,
            (Some(served), _) if self.matches_job(served) => Some(2),
            (Some(served), _) => {
                Some(u8::from(served >= LEAST_READ_BYTES_PER_S && reads >= Some(LEAST_READ_BYTES_PER_S)))
            }
            (None, _) => Some(0),
        };
        let best = uses.iter().filter_map(fit).max();
        uses.iter_mut().for_each(|used| used.is_read = best.is_some() && fit(used) == best);
        uses
    }

    fn store_at(&mut self, mount: Option<&Mount>, backing: impl FnOnce() -> disks::Storage) -> usize {
        let identity = |mount: &Mount| (mount.number, mount.point.clone(), mount.source.clone());
        let wanted = mount.map(identity);
        self.stores.iter().position(|store| store.mount.as_ref().map(identity) == wanted).unwrap_or_else(|| {
            let backing = backing();
            let devices = backing.devices.iter().map(|device| &device.name);
            let mut rows: Vec<String> =
                devices.chain(backing.disks.iter().flat_map(|disk| &disk.paths)).cloned().collect();
            // Where sysfs was not visible, the device's number still finds its counters.
            if rows.is_empty() {
                let names = self.traffic.device_names.iter();
                let own = names.filter(|(number, _)| mount.is_some_and(|mount| mount.number == Some(*number)));
                rows.extend(own.map(|(_, name)| name.clone()));
            }
            self.stores.push(Store { mount: mount.cloned(), backing, rows });
            self.stores.len() - 1
        })
    }

    fn matches_job(&self, served: f64) -> bool {
        let reads = self.job_reads.filter(|&reads| reads >= LEAST_READ_BYTES_PER_S);
        reads.is_some_and(|reads| (reads / READS_MATCH_FACTOR..=reads * READS_MATCH_FACTOR).contains(&served))
    }

    fn only_matching_disk(&self, map: &DiskMap) -> Option<disks::Storage> {
        // Reads from a network filesystem count in the job's as well.
        let from_nfs = self.traffic.per_s(self.traffic.nfs.values().map(|work| work.read_bytes).sum());
        let disks = map.disks();
        let matches = |disk: &&disks::Disk| {
            self.traffic.device_reads.get(&disk.name).is_some_and(|&served| self.matches_job(served))
        };
        match disks.iter().filter(matches).collect::<Vec<_>>()[..] {
            [disk] if !self.matches_job(from_nfs) => Some(map.of_device(disk.number?)),
            _ => None,
        }
    }

    /// Bytes a second, for all of its users.
    pub fn reads_from(&self, store: &Store) -> Option<f64> {
        if let Some(nfs) = self.nfs_of(store) {
            return Some(self.traffic.per_s(nfs.read_bytes));
        }
        let served = |name: &String| self.traffic.device_reads.get(name).copied();
        // The top device is the filesystem's own, unless it has several, or keeps no counts.
        let is_stack = store.backing.devices.iter().filter(|device| device.depth == 0).count() == 1;
        let top = store
            .rows
            .first()
            .and_then(served)
            .filter(|&served| served > 0.0 && is_stack && store.backing.mounts.len() <= 1);
        let bottom = store.backing.disks.iter().flat_map(|disk| [&disk.name].into_iter().chain(&disk.paths));
        let bottom = bottom.filter_map(served).reduce(|one, other| one + other);
        top.or(bottom).or_else(|| store.rows.first().and_then(served)).filter(|_| store.remote().is_none())
    }

    pub fn nfs_of(&self, store: &Store) -> Option<&NfsWork> {
        self.traffic.nfs.get(&store.remote()?.point)
    }

    /// The stores that the selected processes read from, each once. Where some read a lot, those that hardly do are ignored.
    pub fn read_by(&self, model: &Model) -> Vec<&Store> {
        let users = || self.uses.iter().filter(|(process, _)| model.is_selected(**process));
        let reads = |process: ProcessIndex| self.traffic.reads_of([process]) >= Some(LEAST_READ_BYTES_PER_S);
        let has_reader = users().any(|(&process, _)| reads(process));
        let uses = users().filter(|(process, _)| reads(**process) || !has_reader).flat_map(|(_, uses)| uses);
        let mut stores: Vec<usize> = uses.filter(|used| used.is_read).map(|used| used.store).collect();
        stores.sort_unstable();
        stores.dedup();
        stores.into_iter().map(|store| &self.stores[store]).collect()
    }
}

impl Store {
    /// The network or FUSE mount that serves it, where no disk of this host does.
    pub fn remote(&self) -> Option<&Mount> {
        self.backing.diskless().find(|mount| mount.kind() != FsKind::Memory).filter(|_| self.backing.disks.is_empty())
    }
}

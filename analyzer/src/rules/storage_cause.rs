//! Which disk or file server a rank's threads waited for, and the words for it. Both storage rules ask this.

use std::cmp::Reverse;

use language::sentences;
use schema::host::{
    disks::{Media, Transport, Warning},
    format_bytes, printable,
};

use super::{Finding, context::Context, finding::Cause, wording::percent};
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::{
        evidence::{
            io_stall::IoStall,
            io_waits::{RankIoWaits, StorageStalls},
        },
        incidents::Incidents,
        storage::{Storage, Store, Use, UseBasis, describe_disk, millis},
    },
    thresholds::READS_MATCH_FACTOR,
};

/// Of each rank's blocked threads, a finding lists the worst.
const MOST_VICTIMS: usize = 32;

pub struct SlowStorage<'a> {
    pub stall: &'a IoStall,
    storage: &'a Storage,
    /// `None` for a file server that only the wchan shows.
    used: Option<&'a Use>,
    /// The block device. `None` for a file server.
    row: Option<&'a str>,
}

/// Whose waits are to be explained.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiters {
    Loaders,
    /// They also write, as for a checkpoint.
    Critical,
}

impl Waiters {
    fn waits(self, rank_waits: &RankIoWaits) -> &StorageStalls {
        if self == Self::Loaders { &rank_waits.loaders } else { &rank_waits.critical }
    }
}

impl<'a> SlowStorage<'a> {
    /// Among the places that the blocked processes use, the one that was slow for most of their waiting.
    pub fn find(cx: &Context<'a>, rank_waits: &'a RankIoWaits, waiters: Waiters) -> Option<Self> {
        let (storage, waits) = (cx.storage, waiters.waits(rank_waits));
        let measured_us = cx.model.activity.measured_us;
        let uses = uses_of(cx, rank_waits, waits);
        let store = |used: &Use| &storage.stores[used.store];
        let found = |stall, used, row| Self { stall, storage, used, row };

        let is_seen_remote = 2 * waits.remote.blocked.lost_us() > waits.all.blocked.lost_us();
        let local = uses.iter().filter(|used| !is_seen_remote && (used.is_read || waiters == Waiters::Critical));
        let rows = local.flat_map(|&used| store(used).rows.iter().map(move |row| (used, row)));
        let slow = rows.filter_map(|(used, row)| Some((used, row, waits.by_disk.get(row)?)));
        let worst = slow.filter(|(.., stall)| stall.is_beyond_chance(measured_us)).max_by_key(|&(used, row, stall)| {
            // A volume is as slow as the disk under it, and the disk is the better name unless it explains much less.
            let is_disk = store(used).backing.disks.iter().any(|disk| disk.name == *row);
            (stall.blocked.lost_us().saturating_mul(1 + u64::from(is_disk)), Reverse(used.basis))
        });
        if let Some((used, row, stall)) = worst {
            return Some(found(stall, Some(used), Some(row.as_str())));
        }

        let remote = uses.into_iter().filter(|used| store(used).remote().is_some() && (used.is_read || is_seen_remote));
        let remote = remote.max_by_key(|used| (used.is_read, Reverse(used.basis)));
        // With no mount to name, `dispatch-blocked` says as much of a critical thread.
        let is_shown = remote.is_some() || is_seen_remote && waiters == Waiters::Loaders;
        (is_shown && waits.all.is_beyond_chance(measured_us) && waits.all.is_dense(measured_us))
            .then(|| found(&waits.all, remote, None))
    }

    fn store(&self) -> Option<&'a Store> {
        self.used.map(|used| &self.storage.stores[used.store])
    }

    /// The same for all ranks, whatever their containers call the mount.
    fn identity(&self) -> String {
        printable(self.row.or_else(|| Some(&self.store()?.remote()?.source)).unwrap_or_default())
    }

    /// `sdb (/data)`, or `the nfs4 mount /data`.
    pub fn name(&self) -> String {
        let mount = self.store().and_then(|store| store.remote().or(store.mount.as_ref()));
        match (self.row, mount) {
            (Some(row), Some(mount)) => {
                t!("{name} ({remark})", name = printable(row), remark = printable(&mount.point))
            }
            (Some(row), None) => printable(row),
            (None, Some(mount)) => {
                t!("the {kind} mount {point}", kind = printable(&mount.fs_type), point = printable(&mount.point))
            }
            (None, None) => t!("a network filesystem"),
        }
    }

    /// Adds the blocked threads, the evidence and the remedy.
    pub fn explain(&self, cx: &Context, finding: Finding, waiters: Waiters) -> Finding {
        let wchan = self.stall.wchans.iter().max_by_key(|(_, time_us)| **time_us);
        let wchan =
            wchan.map(|(name, _)| t!("The blocked threads were mostly in {function}.", function = printable(name)));
        let lines = [self.throughput(), self.hardware(), self.other_readers(), self.basis(), wchan];
        let threads = self.threads().into_iter().filter(|&thread| cx.shows(thread)).take(MOST_VICTIMS);
        finding
            .with_victims(threads)
            .with_evidence(lines.into_iter().flatten())
            .with_remedy(self.with_remedy(waiters))
            .with_cause(Cause::Storage(self.identity()))
    }

    /// The longest blocked first.
    pub fn threads(&self) -> Vec<ThreadIndex> {
        let mut threads: Vec<ThreadIndex> = self.stall.threads.keys().copied().collect();
        threads.sort_by_key(|thread| Reverse(self.stall.threads[thread]));
        threads
    }

    fn throughput(&self) -> Option<String> {
        let name = self.identity();
        if self.row.is_none() {
            let nfs = self.storage.nfs_of(self.store()?)?;
            let bytes = format_bytes(self.storage.traffic.per_s(nfs.read_bytes) as u64);
            return Some(t!(
                "{name} took {time} a request, and sent {bytes} a second.",
                name,
                time = millis(nfs.await_ms()?),
                bytes
            ));
        }
        let (work, rates) = (&self.stall.work, self.stall.work.rates()?);
        let Some(await_ms) = work.await_ms() else {
            return Some(t!("{name} had requests under way, and finished none.", name));
        };
        Some(t!(
            "{name} took {time} a request, at {rate} requests and {bytes} a second, with a mean queue of {queue}.",
            name,
            time = millis(await_ms),
            rate = format!("{:.0}", rates.reads_per_s + rates.writes_per_s),
            bytes = format_bytes((rates.read_bytes_per_s + rates.write_bytes_per_s) as u64),
            queue = format!("{:.1}", rates.queue_size)
        ))
    }

    fn hardware(&self) -> Option<String> {
        let store = self.store()?;
        match store.backing.disks.iter().find(|disk| Some(disk.name.as_str()) == self.row) {
            Some(disk) => Some(t!("About {name}: {facts}.", name = printable(&disk.name), facts = describe_disk(disk))),
            None => Some(t!("It lies on {storage}.", storage = store.describe())),
        }
    }

    /// The job's part of the reads, where others had the most.
    fn job_share(&self) -> Option<f64> {
        let served = *self.storage.traffic.device_reads.get(self.row?)?;
        self.storage.job_reads.filter(|reads| reads * READS_MATCH_FACTOR < served).map(|reads| reads / served)
    }

    fn other_readers(&self) -> Option<String> {
        let share = percent(self.job_share()?);
        Some(t!("At most {share} of what {name} read was for the job.", share, name = self.identity()))
    }

    fn basis(&self) -> Option<String> {
        let used = self.used?;
        let path = format!("\"{}\"", printable(used.path.as_deref().unwrap_or_default()));
        Some(match used.basis {
            UseBasis::OpenFile => t!("The job had {path} open there.", path),
            UseBasis::CommandLine => {
                t!("No open file showed where the job reads, but its command refers to {path}.", path)
            }
            UseBasis::Reads => {
                t!("No open file showed where the job reads, but only this disk read as much as the job.")
            }
        })
    }

    fn with_remedy(&self, waiters: Waiters) -> String {
        let backing = self.store().map(|store| &store.backing);
        let is_unfit = backing.is_some_and(|backing| {
            backing.media() == Media::Hdd
                || backing.disks.iter().any(|disk| disk.transport == Transport::Usb)
                || backing.warnings().iter().any(|warning| matches!(warning, Warning::ShallowQueue { .. }))
        });
        let advice = match () {
            _ if self.row.is_none() => {
                t!("Copy the data to a local SSD, or pack small files into shards and read further ahead.")
            }
            _ if self.stall.work.write_ms > self.stall.work.read_ms => {
                t!(
                    "Writes took most of its time: send checkpoints and logs to another disk, or write them in the background."
                )
            }
            _ if self.job_share().is_some() => {
                t!(
                    "Stop or move the disk's other readers, which `analyzer disks` lists, or give the data a disk of its own."
                )
            }
            _ if is_unfit => {
                t!("Move the data to an SSD or NVMe disk. `recorder disk PATH` checks a place beforehand.")
            }
            _ => t!(
                "Look for a limit on the disk's throughput, as cloud volumes have, or spread the data over more disks."
            ),
        };
        let workers = (waiters == Waiters::Critical && self.stall.work.write_ms <= self.stall.work.read_ms)
            .then(|| t!("Loader workers would take the reading off this thread."));
        sentences([t!("Binding will not help."), advice].into_iter().chain(workers))
    }
}

/// Those of the processes that were seen blocked; or, where only pressure showed it, those of the whole rank.
fn uses_of<'a>(cx: &Context<'a>, rank_waits: &RankIoWaits, waits: &StorageStalls) -> Vec<&'a Use> {
    let is_meant = |process: ProcessIndex| match waits.all.threads.is_empty() {
        true => cx.model.jobs.members[process].rank == rank_waits.rank,
        false => waits.all.threads.keys().any(|&thread| cx.process_of(thread) == process),
    };
    cx.storage.uses.iter().filter(|(process, _)| is_meant(**process)).flat_map(|(_, uses)| uses).collect()
}

impl Context<'_> {
    /// Whether a problem with one of the rank's threads accounts for this loss already.
    pub(super) fn explains_io_wait(&self, rank_waits: &RankIoWaits, incidents: &Incidents) -> bool {
        self.problems().any(|finding| {
            finding.victims.iter().any(|victim| self.rank_index(victim.thread) == rank_waits.rank)
                && finding.incidents.overlaps(incidents)
                && finding.loss().is_some_and(|loss| loss.lost_us.saturating_mul(2) >= incidents.lost_us())
        })
    }
}

/// Whether threads were blocked while a disk was slow, and nothing shows which disk they use.
pub fn has_unknown_storage(cx: &Context, waiters: Waiters) -> bool {
    cx.evidence.io_waits.by_rank.iter().any(|rank_waits| {
        let waits = waiters.waits(rank_waits);
        waits.by_disk.values().any(|stall| stall.is_beyond_chance(cx.model.activity.measured_us))
            && uses_of(cx, rank_waits, waits).is_empty()
    })
}

//! Which disk or file server a rank's threads waited for, and the words for it. Both storage rules ask this.

use std::cmp::Reverse;

use language::sentences;
use schema::host::{
    disks::{Media, Transport, Warning},
    format_bytes, printable,
};

use super::{Finding, Lack, Rule, case::Case, wording::percent};
use crate::{
    model::{
        evidence::{
            blocking::{Crew, Waits},
            holdup::Holdup,
            spells::Spells,
        },
        storage::{Sign, Storage, Store, Use, describe_disk, millis},
    },
    thresholds::READS_MATCH_FACTOR,
};

/// Of each rank's blocked threads, a finding lists the worst.
const MOST_VICTIMS: usize = 32;

pub struct Cause<'a> {
    pub holdup: &'a Holdup,
    storage: &'a Storage,
    /// `None` for a file server that only the wchan shows.
    used: Option<&'a Use>,
    /// The block device. `None` for a file server.
    row: Option<&'a str>,
}

/// Whose waits are to be explained.
#[derive(Clone, Copy, PartialEq)]
pub enum Party {
    Loaders,
    /// They also write, as for a checkpoint.
    Critical,
}

impl Party {
    fn waits(self, crew: &Crew) -> &Waits {
        if self == Self::Loaders { &crew.loaders } else { &crew.critical }
    }
}

impl<'a> Cause<'a> {
    /// Among the places that the blocked processes use, the one that was slow for most of their waiting.
    pub fn find(case: &Case<'a>, crew: &'a Crew, party: Party) -> Option<Self> {
        let (storage, waits) = (case.evidence.storage.as_ref()?, party.waits(crew));
        let measured_us = case.model.activity.measured_us;
        let uses = uses_of(case, storage, crew, waits);
        let store = |used: &Use| &storage.stores[used.store];
        let cause = |holdup, used, row| Self { holdup, storage, used, row };

        let is_seen_remote = 2 * waits.remote.blocked.lost_us() > waits.all.blocked.lost_us();
        let local = uses.iter().filter(|used| !is_seen_remote && (used.is_read || party == Party::Critical));
        let rows = local.flat_map(|&used| store(used).rows.iter().map(move |row| (used, row)));
        let slow = rows.filter_map(|(used, row)| Some((used, row, waits.by_disk.get(row)?)));
        let worst =
            slow.filter(|(.., holdup)| holdup.is_beyond_chance(measured_us)).max_by_key(|&(used, row, holdup)| {
                // A volume is as slow as the disk under it, and the disk is the better name unless it explains much less.
                let is_disk = store(used).backing.disks.iter().any(|disk| disk.name == *row);
                (holdup.blocked.lost_us().saturating_mul(1 + u64::from(is_disk)), Reverse(used.sign))
            });
        if let Some((used, row, holdup)) = worst {
            return Some(cause(holdup, Some(used), Some(row.as_str())));
        }

        let remote = uses.into_iter().filter(|used| store(used).remote().is_some() && (used.is_read || is_seen_remote));
        let remote = remote.max_by_key(|used| (used.is_read, Reverse(used.sign)));
        // With no mount to name, `dispatch-blocked` says as much of a critical thread.
        let is_shown = remote.is_some() || is_seen_remote && party == Party::Loaders;
        (is_shown && waits.all.is_beyond_chance(measured_us) && waits.all.is_dense(measured_us))
            .then(|| cause(&waits.all, remote, None))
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
    pub fn explain(&self, case: &Case, finding: Finding, party: Party) -> Finding {
        let wchan = self.holdup.wchans.iter().max_by_key(|(_, time_us)| **time_us);
        let wchan =
            wchan.map(|(name, _)| t!("The blocked threads were mostly in {function}.", function = printable(name)));
        let lines = [self.pace(), self.hardware(), self.rivals(), self.sign(), wchan];
        let threads = self.threads().into_iter().filter(|&thread| case.shows(thread)).take(MOST_VICTIMS);
        finding.touching(threads).noting(lines.into_iter().flatten()).remedy(self.remedy(party)).cause(self.identity())
    }

    /// The longest blocked first.
    pub fn threads(&self) -> Vec<usize> {
        let mut threads: Vec<usize> = self.holdup.threads.keys().copied().collect();
        threads.sort_by_key(|thread| Reverse(self.holdup.threads[thread]));
        threads
    }

    fn pace(&self) -> Option<String> {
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
        let (work, rates) = (&self.holdup.work, self.holdup.work.rates()?);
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

    fn rivals(&self) -> Option<String> {
        let share = percent(self.job_share()?);
        Some(t!("At most {share} of what {name} read was for the job.", share, name = self.identity()))
    }

    fn sign(&self) -> Option<String> {
        let used = self.used?;
        let path = format!("\"{}\"", printable(used.path.as_deref().unwrap_or_default()));
        Some(match used.sign {
            Sign::OpenFile => t!("The job had {path} open there.", path),
            Sign::CommandLine => t!("No open file showed where the job reads, but its command refers to {path}.", path),
            Sign::Reads => t!("No open file showed where the job reads, but only this disk read as much as the job."),
        })
    }

    fn remedy(&self, party: Party) -> String {
        let backing = self.store().map(|store| &store.backing);
        let is_unfit = backing.is_some_and(|backing| {
            backing.media() == Media::Hdd
                || backing.disks.iter().any(|disk| disk.transport == Transport::Usb)
                || backing.warnings().iter().any(|warning| matches!(warning, Warning::ShallowQueue { .. }))
        });
        let cure = match () {
            _ if self.row.is_none() => {
                t!("Copy the data to a local SSD, or pack small files into shards and read further ahead.")
            }
            _ if self.holdup.work.write_ms > self.holdup.work.read_ms => {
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
        let aside = (party == Party::Critical && self.holdup.work.write_ms <= self.holdup.work.read_ms)
            .then(|| t!("Loader workers would take the reading off this thread."));
        sentences([t!("Binding will not help."), cure].into_iter().chain(aside))
    }
}

/// Those of the processes that were seen blocked; or, where only pressure showed it, those of the whole rank.
fn uses_of<'a>(case: &Case, storage: &'a Storage, crew: &Crew, waits: &Waits) -> Vec<&'a Use> {
    let is_meant = |process: usize| match waits.all.threads.is_empty() {
        true => case.model.jobs.members[process].rank == crew.rank,
        false => waits.all.threads.keys().any(|&thread| case.process_of(thread) == process),
    };
    storage.uses.iter().filter(|(process, _)| is_meant(**process)).flat_map(|(_, uses)| uses).collect()
}

impl Case<'_> {
    /// Whether a problem of these rules, with one of the crew's threads, accounts for this loss already.
    pub(super) fn is_told_of(&self, crew: &Crew, rules: &[Rule], spells: &Spells) -> bool {
        self.problems().filter(|finding| rules.contains(&finding.rule)).any(|finding| {
            finding.victims.iter().any(|victim| self.rank_index(victim.thread) == crew.rank)
                && finding.spells.overlaps(spells)
                && finding.loss().is_some_and(|loss| loss.lost_us.saturating_mul(2) >= spells.lost_us())
        })
    }

    /// A rule that found nothing has not passed if threads were blocked on storage that cannot be named.
    pub(super) fn need_known_storage(&self, party: Party) -> Result<(), Lack> {
        let (blocking, measured_us) = (&self.evidence.blocking, self.model.activity.measured_us);
        if !blocking.has_disks {
            return Err(Lack {
                reason: t_str!("/proc/diskstats was not read, or lists no disk"),
                remedy: t_str!("Record on the host"),
            });
        }
        let is_unplaced = |crew: &Crew| {
            let waits = party.waits(crew);
            waits.by_disk.values().any(|holdup| holdup.is_beyond_chance(measured_us))
                && self.evidence.storage.as_ref().is_some_and(|storage| uses_of(self, storage, crew, waits).is_empty())
        };
        let lack = Lack {
            reason: t_str!("the job was blocked while a disk was slow, but nothing shows which disk it uses"),
            remedy: t_str!("Record on the host, as root or as the job's user"),
        };
        if blocking.crews.iter().any(is_unplaced) { Err(lack) } else { Ok(()) }
    }
}

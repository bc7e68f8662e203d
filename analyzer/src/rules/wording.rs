//! The phrases that findings share. Recorded names are made printable here.

use std::collections::BTreeSet;

use language::sentences;
use schema::host::{CpuSet, DeviceId, IdSet, NodeSet, Role, printable};

use super::context::Context;
use crate::{
    format::{offset, seconds},
    ids::{ProcessIndex, ThreadIndex},
    model::{
        devices::device_list,
        incidents::{Incident, Incidents},
        jobs::Rank,
        key_threads::is_queue_task,
    },
};

/// A remedy, followed by the way to carry it out.
pub fn advised(remedy: String) -> String {
    sentences([remedy, t!("`analyzer advise` writes a plan for this host.")])
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn cpu_list(ids: &CpuSet) -> String {
    tn!(ids.len(), "CPU {ids}", "CPUs {ids}", ids)
}

pub fn node_list(ids: &NodeSet) -> String {
    tn!(ids.len(), "node {ids}", "nodes {ids}", ids)
}

/// A sentence's first letter is raised only where the word is ours: a thread's name keeps its spelling.
pub fn sentence(text: String) -> String {
    text.strip_prefix("rank ").map_or_else(|| text.clone(), |rest| format!("Rank {rest}"))
}

impl Context<'_> {
    pub fn name(&self, thread: ThreadIndex) -> String {
        printable(&self.totals(thread).thread.name)
    }

    /// `main thread` or `acl_thread`, for after a possessive.
    pub fn own_name(&self, thread: ThreadIndex) -> String {
        if self.totals(thread).thread.is_main() { t!("main thread") } else { self.name(thread) }
    }

    /// `NPU 3`, `rank 3`, or `train.py (pid 812)`.
    pub fn rank_name(&self, rank: &Rank) -> String {
        let device = rank.devices.first().and_then(|&id| self.device(id));
        let numbered = device.map(|device| device.label()).or(rank.global_rank.map(|number| format!("rank {number}")));
        numbered.unwrap_or_else(|| self.process_name(rank.process))
    }

    pub fn process_name(&self, process: ProcessIndex) -> String {
        t!("{name} (pid {pid})", name = self.process(process).name, pid = self.process(process).pid)
    }

    /// `NPU 3's acl_thread`, or `acl_thread of train.py (pid 812)`.
    pub fn who(&self, thread: ThreadIndex) -> String {
        let (process, totals) = (self.process_of(thread), self.totals(thread));
        let is_main = totals.thread.is_main();
        let rank =
            self.model.jobs.rank_of(process).filter(|rank| !rank.devices.is_empty() || rank.global_rank.is_some());
        match rank {
            _ if is_queue_task(totals) => self.name(thread),
            _ if totals.pooled_count > 0 => {
                t!("{process}, in its short-lived threads,", process = self.process_name(process))
            }
            Some(rank) if is_main && rank.process == process => t!("{rank}'s main thread", rank = self.rank_name(rank)),
            Some(rank) if self.model.jobs.roles[thread] != Some(Role::Main) => {
                t!("{rank}'s {thread}", rank = self.rank_name(rank), thread = self.name(thread))
            }
            _ if is_main => self.process_name(process),
            _ => t!("{thread} of {process}", thread = self.name(thread), process = self.process_name(process)),
        }
    }

    /// `is pinned to CPU 3`: the predicate of a sentence about a thread with this mask.
    pub fn confinement(&self, mask: &CpuSet) -> String {
        let mask = mask.intersection(&self.machine.online);
        match mask.len() {
            1 => t!("is pinned to CPU {cpu}", cpu = mask),
            _ if self.machine.is_confining(&mask) => t!("is confined to CPUs {mask}", mask),
            _ => t!("may use any CPU"),
        }
    }

    pub fn device_busy(&self, rank: &Rank, incidents: &Incidents) -> Option<String> {
        Some(t!("Its device was {share} busy.", share = percent(self.device_busy_share(rank, incidents)?)))
    }

    pub fn at(&self, at_us: u64) -> String {
        offset(seconds(self.model.recording.offset_us(at_us)))
    }

    /// `from 0:12 to 0:58`, or how often.
    pub fn when(&self, incidents: &Incidents) -> String {
        let dates = |incident: Incident| {
            t!("from {from} to {to}", from = self.at(incident.from_us), to = self.at(incident.to_us))
        };
        match (incidents.extent(), incidents.worst()) {
            (Some(all), Some(worst)) if incidents.count() > 1 => {
                t!(
                    "in {count} incidents {dates}, the worst {worst}",
                    count = incidents.count(),
                    dates = dates(all),
                    worst = dates(worst)
                )
            }
            (all, _) => all.map(dates).unwrap_or_default(),
        }
    }

    /// `NPU 1-7` or `ranks 1-7`, if every one of the threads has such a number.
    pub fn owners(&self, threads: &[ThreadIndex]) -> Option<String> {
        let ranks: Vec<&Rank> =
            threads.iter().map(|&thread| self.model.jobs.rank_of(self.process_of(thread))).collect::<Option<_>>()?;
        let devices: Option<BTreeSet<DeviceId>> = ranks.iter().map(|rank| rank.devices.first().copied()).collect();
        let numbers = || ranks.iter().map(|rank| rank.global_rank).collect::<Option<IdSet<u32>>>();
        let devices = devices.map(|ids| device_list(ids.into_iter().filter_map(|id| self.device(id))));
        devices.or_else(|| numbers().map(|ids| tn!(ids.len(), "rank {ids}", "ranks {ids}", ids)))
    }
}

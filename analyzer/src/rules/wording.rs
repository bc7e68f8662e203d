//! The phrases that findings share. Recorded names are made printable here.

use std::collections::BTreeSet;

use language::{comma_separated, listed, sentences};
use schema::host::{CpuSet, Role, printable};

use super::{case::Case, finding::Victim};
use crate::{
    format::{offset, seconds},
    model::{
        devices::device_list,
        evidence::{
            cast::is_queue_task,
            spells::{Span, Spells},
        },
        jobs::Rank,
    },
    thresholds::LULL_US,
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

pub fn node_list(ids: &CpuSet) -> String {
    tn!(ids.len(), "node {ids}", "nodes {ids}", ids)
}

/// A sentence's first letter is raised only where the word is ours: a thread's name keeps its spelling.
pub fn sentence(text: String) -> String {
    text.strip_prefix("rank ").map_or_else(|| text.clone(), |rest| format!("Rank {rest}"))
}

impl Case<'_> {
    pub fn name(&self, thread: usize) -> String {
        printable(&self.totals(thread).thread.name)
    }

    /// What follows "its".
    pub fn own_name(&self, thread: usize) -> String {
        if self.totals(thread).thread.is_main() { t!("main thread") } else { self.name(thread) }
    }

    /// `NPU 3`, `rank 3`, or `train.py (pid 812)`.
    pub fn rank_name(&self, rank: &Rank) -> String {
        let device = rank.devices.first().and_then(|&id| self.device(id));
        let numbered = device.map(|device| device.label()).or(rank.global_rank.map(|number| format!("rank {number}")));
        numbered.unwrap_or_else(|| self.process_name(rank.process))
    }

    pub fn process_name(&self, process: usize) -> String {
        t!("{name} (pid {pid})", name = self.process(process).name, pid = self.process(process).pid)
    }

    /// `NPU 3's acl_thread`, or `acl_thread of train.py (pid 812)`.
    pub fn who(&self, thread: usize) -> String {
        let (process, totals) = (self.process_of(thread), self.totals(thread));
        let is_main = totals.thread.is_main();
        let rank =
            self.model.jobs.rank_of(process).filter(|rank| !rank.devices.is_empty() || rank.global_rank.is_some());
        match rank {
            _ if is_queue_task(totals) => self.name(thread),
            Some(rank) if is_main && rank.process == process => t!("{rank}'s main thread", rank = self.rank_name(rank)),
            Some(rank) if self.model.jobs.roles[thread] != Some(Role::Main) => {
                t!("{rank}'s {thread}", rank = self.rank_name(rank), thread = self.name(thread))
            }
            _ if is_main => self.process_name(process),
            _ => t!("{thread} of {process}", thread = self.name(thread), process = self.process_name(process)),
        }
    }

    /// What follows "It".
    pub fn confinement(&self, mask: &CpuSet) -> String {
        let mask = mask.intersection(&self.machine.online);
        match mask.len() {
            1 => t!("is pinned to CPU {cpu}", cpu = mask),
            _ if self.machine.is_confining(&mask) => t!("is confined to CPUs {mask}", mask),
            _ => t!("may use any CPU"),
        }
    }

    pub fn at(&self, at_us: u64) -> String {
        offset(seconds(self.recording.offset_us(at_us)))
    }

    /// `from 0:12 to 0:58`, or how often.
    pub fn when(&self, spells: &Spells) -> String {
        let dates = |span: Span| t!("from {from} to {to}", from = self.at(span.from_us), to = self.at(span.to_us));
        match (spells.extent(), spells.worst()) {
            (Some(all), Some(worst)) if spells.count() > 1 => {
                t!(
                    "in {count} spells {dates}, the worst {worst}",
                    count = spells.count(),
                    dates = dates(all),
                    worst = dates(worst)
                )
            }
            (all, _) => all.map(dates).unwrap_or_default(),
        }
    }

    /// The sentence for the victims that a merged finding does not describe. Without figures, their ranks will do.
    pub fn likewise(&self, described: &[Victim], others: &[Victim]) -> Option<String> {
        const MOST_NAMED: usize = 3;
        let shares = || others.iter().filter_map(|victim| Some(victim.loss?.share));
        let mut range: Vec<String> =
            [shares().reduce(f64::min), shares().reduce(f64::max)].into_iter().flatten().map(percent).collect();
        range.dedup();
        let mut threads: Vec<usize> = others.iter().map(|victim| victim.thread).collect();
        if range.is_empty() {
            threads.retain(|&thread| {
                described.iter().all(|victim| self.process_of(victim.thread) != self.process_of(thread))
            });
        }
        let more = tn!(threads.len(), "{count} more thread", "{count} more threads");
        let named = match self.owners(&threads) {
            _ if threads.is_empty() => return None,
            Some(owners) if range.is_empty() => owners,
            _ if threads.len() <= MOST_NAMED => listed(threads.iter().map(|&thread| self.who(thread))),
            Some(owners) => t!("{more} of {owners}", more, owners),
            None => more,
        };
        let mut all = Spells::default();
        others.iter().filter_map(|victim| victim.extent).for_each(|extent| all.add(extent));
        let dated = described.first().and_then(|victim| victim.extent).zip(all.extent());
        let is_apart =
            |&(own, all): &(Span, Span)| own.from_us.abs_diff(all.from_us).max(own.to_us.abs_diff(all.to_us)) > LULL_US;
        let dates = dated
            .filter(is_apart)
            .map(|(_, all)| t!("between {from} and {to}", from = self.at(all.from_us), to = self.at(all.to_us)));
        let range = (!range.is_empty()).then(|| match &range[..] {
            [least, most] => t!("{least} to {most} lost", least, most),
            _ => t!("{amount} lost", amount = range[0]),
        });
        Some(match comma_separated(range.into_iter().chain(dates)) {
            figures if figures.is_empty() => t!("The same goes for {named}.", named),
            figures => t!("The same goes for {named} ({figures}).", named, figures),
        })
    }

    /// `NPU 1-7` or `ranks 1-7`, if every one of the threads has such a number.
    pub fn owners(&self, threads: &[usize]) -> Option<String> {
        let ranks: Vec<&Rank> =
            threads.iter().map(|&thread| self.model.jobs.rank_of(self.process_of(thread))).collect::<Option<_>>()?;
        let devices: Option<BTreeSet<u32>> = ranks.iter().map(|rank| rank.devices.first().copied()).collect();
        let numbers = || ranks.iter().map(|rank| rank.global_rank).collect::<Option<CpuSet>>();
        let devices = devices.map(|ids| device_list(ids.into_iter().filter_map(|id| self.device(id))));
        devices.or_else(|| numbers().map(|ids| tn!(ids.len(), "rank {ids}", "ranks {ids}", ids)))
    }
}

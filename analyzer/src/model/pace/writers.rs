//! Which rank wrote a mark or a log.

use std::collections::BTreeMap;

use crate::{
    ids::{ProcessIndex, RankIndex},
    model::Model,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writer {
    Rank(RankIndex),
    /// A launcher, a frontend, or a number that means no process.
    Other(u64),
    /// A process of another job, or a rank that was not selected.
    Excluded,
}

impl Writer {
    pub fn rank(self) -> Option<RankIndex> {
        if let Self::Rank(rank) = self { Some(rank) } else { None }
    }
}

/// By the numbers that a job may call itself.
pub struct Writers(BTreeMap<u64, Option<Writer>>);

impl Writers {
    pub fn new(model: &Model) -> Self {
        let (jobs, processes) = (&model.jobs, &model.processes);
        let of_rank = |rank: RankIndex| match model.is_selected(jobs.ranks[rank].process) {
            true => Writer::Rank(rank),
            false => Writer::Excluded,
        };
        let others: Vec<ProcessIndex> = jobs.all.iter().filter(|job| !job.is_subject).map(|job| job.root).collect();
        let (mut by_tid, mut by_inner_pid) = (Vec::new(), Vec::new());
        for (position, process) in processes.list.iter_enumerated() {
            let member = &jobs.members[position];
            let is_others = || !member.is_in_job && processes.lineage(position).any(|at| others.contains(&at));
            let Some(writer) = member.rank.map(of_rank).or_else(|| is_others().then_some(Writer::Excluded)) else {
                continue;
            };
            by_tid.extend(process.threads.iter().map(|&thread| (model.activity.threads[thread].thread.id.tid, writer)));
            by_inner_pid.extend(process.inner_pid().filter(|_| member.is_in_job).map(|pid| (pid, writer)));
        }
        let by_number = jobs.ranks.iter_enumerated().filter_map(|(at, rank)| Some((rank.global_rank?, of_rank(at))));
        // A later kind overrides an earlier one.
        Self([by_number.collect(), by_inner_pid, by_tid].into_iter().flat_map(unless_shared).collect())
    }

    pub fn of(&self, number: u64) -> Writer {
        self.0.get(&number).copied().flatten().unwrap_or(Writer::Other(number))
    }
}

/// A number that means several ranks, as PID 7 may in each of their containers, names none.
fn unless_shared(writers: Vec<(u32, Writer)>) -> BTreeMap<u64, Option<Writer>> {
    let mut by_number = BTreeMap::new();
    for (number, writer) in writers {
        by_number.entry(number.into()).or_insert(Some(writer)).take_if(|known| *known != writer);
    }
    by_number
}

//! Which threads get a series.

use std::cmp::Reverse;

use serde::Serialize;
use typed_index_collections::TiVec;

use super::{LeftOut, MAX_THREADS};
use crate::{
    ids::ThreadIndex,
    model::{Model, activity::ThreadTotals},
};

/// Neither findings nor key threads may take every series: the cause is often a process outside the job.
const MAX_FEATURED: usize = MAX_THREADS / 2;
const MAX_FEATURED_AND_KEY: usize = MAX_THREADS * 3 / 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Finding,
    Key,
    Other,
}

struct Choice {
    chosen: Vec<(ThreadIndex, Reason)>,
    is_chosen: TiVec<ThreadIndex, bool>,
}

impl Choice {
    fn fill(&mut self, up_to: usize, reason: Reason, candidates: impl Iterator<Item = ThreadIndex>) {
        for thread in candidates {
            if self.chosen.len() < up_to && !std::mem::replace(&mut self.is_chosen[thread], true) {
                self.chosen.push((thread, reason));
            }
        }
    }
}

/// The most important first. A featured thread counts even outside the selection, as a culprit does.
pub fn choose(model: &Model, featured: &[ThreadIndex]) -> (Vec<(ThreadIndex, Reason)>, LeftOut) {
    let threads = &model.activity.threads;
    let is_selected = |thread: &ThreadIndex| model.is_selected(model.process_of(*thread));
    let is_idle = |thread: &ThreadIndex| threads[*thread].demand_us() == 0;
    let key: Vec<ThreadIndex> = model.key_threads.all.iter().copied().filter(is_selected).collect();
    let active: Vec<ThreadIndex> = threads.keys().filter(|thread| is_selected(thread) && !is_idle(thread)).collect();

    let mut choice = Choice { chosen: Vec::new(), is_chosen: vec![false; threads.len()].into() };
    choice.fill(MAX_FEATURED, Reason::Finding, featured.iter().copied());
    choice.fill(MAX_FEATURED_AND_KEY, Reason::Key, by_turns(threads, &key));
    let others = by_turns(threads, &active).filter(|thread| key.binary_search(thread).is_err());
    choice.fill(MAX_THREADS, Reason::Other, others);
    choice.fill(MAX_THREADS, Reason::Key, by_turns(threads, &key));

    let is_left_out = |thread: &ThreadIndex| is_selected(thread) && !choice.is_chosen[*thread];
    let left_out = LeftOut {
        threads: threads.keys().filter(is_left_out).count(),
        key_threads: key.iter().copied().filter(is_left_out).count(),
        idle_threads: threads.keys().filter(is_left_out).filter(is_idle).count(),
        occupants: 0,
    };
    (choice.chosen, left_out)
}

/// The leaders of several rankings in turn, with repeats. Totals alone would lose a short incident in a long recording.
fn by_turns(
    threads: &TiVec<ThreadIndex, ThreadTotals>,
    candidates: &[ThreadIndex],
) -> impl Iterator<Item = ThreadIndex> {
    let measures: [fn(&ThreadTotals) -> u64; 4] = [
        |totals| totals.worst_wait.map_or(0, |(wait_pct, _)| (wait_pct * 100.0) as u64),
        |totals| totals.run_us.unwrap_or(0),
        |totals| totals.wait_us.unwrap_or(0),
        |totals| totals.run_pct().map_or(0, |run_pct| (run_pct * 100.0) as u64),
    ];
    let rankings = measures.map(|measure| {
        let mut ranked = candidates.to_vec();
        ranked.sort_by_cached_key(|&thread| Reverse(measure(&threads[thread])));
        ranked
    });
    (0..candidates.len()).flat_map(move |place| rankings.each_ref().map(|ranked| ranked[place]))
}

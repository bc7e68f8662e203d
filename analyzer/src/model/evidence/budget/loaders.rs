//! Whether a rank's loaders are the limit. One that keeps up must wait for the rank now and then.

use std::{collections::BTreeMap, sync::Arc};

use schema::host::Role;

use super::sleeps::Doing;
use crate::{
    ids::{RankIndex, ThreadIndex},
    model::{
        Model,
        evidence::{
            contention::Contention,
            io_stall::{Blocked, add_bounded},
            live_threads::LiveThreads,
            run_queue::blame_for_wait,
            tick::Tick,
        },
        incidents::Incidents,
    },
    thresholds::{BACKGROUND_SHARE, NEARLY_SATURATED_SHARE, SATURATED_SHARE},
};

const MAX_THREADS: usize = 256;
const MAX_WCHANS: usize = 16;
/// A rank that waits for its queue a tenth of the time is seen there in about one of this many samples.
const QUEUE_SEEN_SAMPLES: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    /// They hardly idle, which may just be enough.
    NearlyBusy,
    /// They never wait for the rank: they work, or sleep on their source.
    Busy,
}

pub struct LoaderWatch {
    /// A loader process's main thread, or one of the rank's own loader threads.
    threads: LiveThreads,
    were_at_work: bool,
    /// Counts down from when the rank was seen to wait for a queue.
    queue_seen_samples: u32,
}

/// The time for which a rank waited for its loaders, and what they did in those intervals.
#[derive(Default)]
pub struct LoaderWaits {
    pub incidents: Incidents,
    /// The mean loader's, out of `length_us`.
    pub run_us: f64,
    pub wait_us: f64,
    pub blocked_us: f64,
    pub length_us: f64,
    pub most_loaders: usize,
    pub run_us_by_thread: BTreeMap<ThreadIndex, u64>,
    pub wchans: BTreeMap<Arc<[u8]>, u64>,
    /// For their own CPUs.
    pub contention: Contention,
}

impl LoaderWatch {
    pub fn new(model: &Model, position: RankIndex) -> Self {
        let (rank, list) = (&model.jobs.ranks[position], &model.processes.list);
        let is_loader = |&thread: &ThreadIndex| model.jobs.roles[thread] == Some(Role::Loader);
        let own = list[rank.process].threads.iter().copied().filter(is_loader);
        let threads = rank.loaders.iter().map(|&process| list[process].threads[0]).chain(own);
        Self { threads: LiveThreads::new(model, threads), were_at_work: true, queue_seen_samples: 0 }
    }

    /// The loaders that hold the rank back in this interval, if any may. `rank` is what its main thread does.
    pub fn limit(&mut self, tick: &Tick, rank: Doing) -> Option<(Limit, Vec<ThreadIndex>)> {
        let is_on_queue = matches!(rank, Doing::Poll | Doing::Pipe);
        self.queue_seen_samples =
            if is_on_queue { QUEUE_SEEN_SAMPLES } else { self.queue_seen_samples.saturating_sub(1) };
        let is_process = |thread: &ThreadIndex| tick.model.activity.threads[*thread].thread.is_main();
        let (processes, mut own): (Vec<ThreadIndex>, Vec<ThreadIndex>) =
            self.threads.at(tick).iter().copied().partition(is_process);
        // Inside the rank each thread is a stage of its own, as the one that pins memory is.
        own.retain(|&thread| demand_share(tick, thread) >= SATURATED_SHARE);

        let doings: Vec<Doing> = processes.iter().filter_map(|&loader| tick.now(loader)).map(Doing::of).collect();
        // A loader in `poll` may wait for orders or for its source. If the rank waits for a batch, it has its orders.
        let is_at_work = |doing: &Doing| match doing {
            Doing::Working | Doing::Timer | Doing::Socket => true,
            Doing::Poll => self.queue_seen_samples > 0 && rank != Doing::Timer || is_on_queue,
            Doing::Pipe | Doing::Other => false,
        };
        let are_at_work = !doings.is_empty() && doings.iter().all(is_at_work);
        let stay_at_work = std::mem::replace(&mut self.were_at_work, are_at_work) && are_at_work;
        let demand =
            processes.iter().map(|&loader| demand_share(tick, loader)).sum::<f64>() / processes.len().max(1) as f64;
        match () {
            _ if demand >= SATURATED_SHARE => Some((Limit::Busy, processes)),
            _ if !own.is_empty() => Some((Limit::Busy, own)),
            _ if demand >= NEARLY_SATURATED_SHARE => Some((Limit::NearlyBusy, processes)),
            _ if stay_at_work && doings.iter().any(|&doing| doing != Doing::Working) => Some((Limit::Busy, processes)),
            _ => None,
        }
    }
}

impl LoaderWaits {
    pub fn add(&mut self, tick: &Tick, lost_share: f64, loaders: &[ThreadIndex]) {
        self.incidents.add(tick.incident(lost_share * tick.length_us()));
        self.length_us += tick.length_us();
        self.most_loaders = self.most_loaders.max(loaders.len());
        for &loader in loaders {
            let [run, wait, blocked] = shares(tick, loader).map(|share| share * tick.length_us());
            self.run_us += run / loaders.len() as f64;
            self.wait_us += wait / loaders.len() as f64;
            self.blocked_us += blocked / loaders.len() as f64;
            add_bounded(&mut self.run_us_by_thread, &loader, run as u64, MAX_THREADS);
            if let Some(now) = tick.now(loader).filter(|now| now.state() != Some('R') && !now.wchan.is_empty()) {
                add_bounded(&mut self.wchans, &now.wchan, 1, MAX_WCHANS);
            }
        }
        // One stands for all, since they have the same mask.
        if let Some(change) = tick.change(loaders[0]).filter(|change| tick.share(change.wait_us) >= BACKGROUND_SHARE) {
            blame_for_wait(&mut self.contention, tick, loaders[0], change);
        }
    }
}

/// Running, queued and blocked on storage. A process's other threads do its work too.
fn shares(tick: &Tick, loader: ThreadIndex) -> [f64; 3] {
    let process = &tick.model.processes.list[tick.model.process_of(loader)];
    let threads = if process.threads[0] == loader { &process.threads[..] } else { &[loader] };
    let changes = || threads.iter().filter_map(|&thread| tick.change(thread));
    let run = changes().map(|change| tick.share(change.run_us)).sum::<f64>().min(1.0);
    let wait = changes().map(|change| tick.share(change.wait_us)).fold(0.0, f64::max).min(1.0 - run);
    let blocked = tick.now(loader).and_then(|now| Blocked::of(tick, loader, now)).map_or(0.0, |blocked| blocked.share);
    [run, wait, blocked.min(1.0 - run - wait)]
}

fn demand_share(tick: &Tick, loader: ThreadIndex) -> f64 {
    shares(tick, loader).iter().sum()
}

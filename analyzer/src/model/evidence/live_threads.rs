//! Which of some threads live at each tick. Loaders are forked anew each epoch, so most of a long list never do.

use super::tick::Tick;
use crate::{ids::ThreadIndex, model::Model};

#[derive(Default)]
pub struct LiveThreads {
    /// The next to appear comes last.
    unborn: Vec<ThreadIndex>,
    live: Vec<ThreadIndex>,
}

impl LiveThreads {
    pub fn new(model: &Model, threads: impl IntoIterator<Item = ThreadIndex>) -> Self {
        let mut unborn = Vec::from_iter(threads);
        unborn.sort_by_key(|&thread| std::cmp::Reverse((model.activity.threads[thread].first_us, thread)));
        Self { unborn, live: Vec::new() }
    }

    /// Ticks must come in time order.
    pub fn at(&mut self, tick: &Tick) -> &[ThreadIndex] {
        let (threads, end_us) = (&tick.model.activity.threads, tick.interval.end_us);
        self.live.extend(std::iter::from_fn(|| self.unborn.pop_if(|&mut next| threads[next].first_us <= end_us)));
        self.live.retain(|&thread| threads[thread].last_us >= end_us);
        &self.live
    }
}

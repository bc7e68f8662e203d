//! Works on several hosts or bundles at once.

use std::{
    num::NonZero,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use anyhow::{Context, Result};
use language::Language;
use rayon::{ThreadPoolBuilder, prelude::*};

use super::progress;

/// What the main thread has on Linux.
const STACK_BYTES: usize = 8 << 20;

/// Each bundle that is open takes its own memory, so more cores than this are left idle.
const MOST_BUNDLES_AT_ONCE: usize = 8;

pub fn parse_limit(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("expected a whole number from 1")
}

pub fn bundles_at_once(asked: Option<usize>) -> usize {
    asked.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get).min(MOST_BUNDLES_AT_ONCE))
}

/// The result for each item, in the items' order. A terminal shows `title` and how many are done.
pub fn map<T: Sync, R: Send>(title: &str, items: &[T], limit: usize, work: impl Fn(&T) -> R + Sync) -> Result<Vec<R>> {
    let pool = ThreadPoolBuilder::new().num_threads(limit.min(items.len())).stack_size(STACK_BYTES).build();
    let (language, done_count) = (Language::current(), AtomicUsize::new(0));
    let work_and_count = |item| {
        let result = language.during(|| work(item));
        progress::show(|| format!("{title}: {}/{}", done_count.load(Ordering::Relaxed) + 1, items.len()));
        done_count.fetch_add(1, Ordering::Relaxed);
        result
    };
    // A task each, so that a slow host holds back no other.
    Ok(pool.context("cannot start threads")?.install(|| items.par_iter().with_max_len(1).map(work_and_count).collect()))
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_keep_their_order_and_just_the_limit_are_under_way() {
        let (barrier, under_way, most) = (Barrier::new(3), AtomicUsize::new(0), AtomicUsize::new(0));
        let doubled = map("", &Vec::from_iter(0..30), 3, |number| {
            most.fetch_max(under_way.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            barrier.wait();
            under_way.fetch_sub(1, Ordering::SeqCst);
            2 * number
        });
        assert_eq!((doubled.unwrap(), most.into_inner()), (Vec::from_iter((0..60).step_by(2)), 3));
    }
}

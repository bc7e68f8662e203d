//! The threads that waited longest for a CPU, and what else was seen on their CPUs.

use std::cmp::Reverse;

use language::joined;
use schema::host::{format_duration_us, printable};
use serde::Serialize;

use super::{table::Table, thread_row::ThreadRow};
use crate::{
    format::{self, or_dash, pct, rounded, shortened},
    ids::ThreadIndex,
    model::{Model, activity::share_pct, selection::ProcessSet},
};

/// Shorter totals are the ordinary cost of waking up.
const LEAST_WAIT_US: u64 = 1000;

/// A neighbour is named from this share of the time, and only for a thread that waited as much.
const NOTABLE_PCT: f64 = 5.0;

/// Only kernel workers have longer names, and they would push the last columns off the page.
const NAME_CHARS: usize = 16;

#[derive(Serialize)]
pub struct Waiter {
    #[serde(flatten)]
    pub thread: ThreadRow,
    worst_wait_pct: Option<f64>,
    /// The end of that worst interval.
    worst_at_s: Option<f64>,
    /// For a thread that stayed pinned to one CPU: the busiest others whose last CPU it was.
    neighbours: Vec<Neighbour>,
}

#[derive(Serialize)]
struct Neighbour {
    tid: u32,
    name: String,
    run_pct: f64,
}

pub fn longest(model: &Model, selection: &ProcessSet, count: usize) -> Vec<Waiter> {
    let wait_us = |thread: ThreadIndex| model.activity.threads[thread].wait_us.unwrap_or(0);
    let threads = selection.iter().flat_map(|&process| model.processes.list[process].threads.iter().copied());
    let mut waiting: Vec<ThreadIndex> = threads.filter(|&thread| wait_us(thread) >= LEAST_WAIT_US).collect();
    waiting.sort_by_key(|&thread| Reverse(wait_us(thread)));
    let describe = |thread: ThreadIndex| {
        let worst = model.activity.threads[thread].worst_wait;
        Waiter {
            thread: ThreadRow::new(model, thread),
            worst_wait_pct: worst.map(|(wait_pct, _)| rounded(wait_pct)),
            worst_at_s: worst.map(|(_, at_us)| model.offset_s(at_us)),
            neighbours: neighbours(model, thread),
        }
    };
    waiting.into_iter().take(count).map(describe).collect()
}

fn neighbours(model: &Model, waiter: ThreadIndex) -> Vec<Neighbour> {
    let threads = &model.activity.threads;
    let totals = &threads[waiter];
    let stayed_pinned = totals.thread.allowed.len() == 1 && totals.former_masks.is_empty();
    let cpu = totals.thread.allowed.iter().next().filter(|_| stayed_pinned && totals.wait_pct() >= Some(NOTABLE_PCT));
    let others = threads.iter().filter(|other| {
        other.thread.id != totals.thread.id && other.first_us <= totals.last_us && totals.first_us <= other.last_us
    });
    let shares = others
        .filter_map(|other| Some((other, share_pct(*other.run_us_by_cpu.get(&cpu?)?, model.activity.measured_us)?)));
    let mut notable: Vec<_> = shares.filter(|&(_, run_pct)| run_pct >= NOTABLE_PCT).collect();
    notable.sort_by(|a, b| b.1.total_cmp(&a.1));
    let busiest = notable.into_iter().take(2);
    busiest
        .map(|(other, run_pct)| Neighbour {
            tid: other.thread.id.tid,
            name: printable(&other.thread.name),
            run_pct: rounded(run_pct),
        })
        .collect()
}

pub fn table(waiters: &[Waiter]) -> Table {
    let mut table = Table::new(&[
        t_str!("THREAD"),
        ">TID",
        t_str!("PROCESS"),
        t_str!("ROLE"),
        t_str!(">DEVICE"),
        t_str!(">WAITED"),
        t_str!(">WAIT"),
        t_str!(">RUN"),
        t_str!(">WORST"),
        t_str!("ALLOWED"),
        t_str!("ALSO ON THAT CPU"),
    ]);
    for Waiter { thread, worst_wait_pct, worst_at_s, neighbours } in waiters {
        table.row([
            shortened(&thread.name, NAME_CHARS),
            thread.tid.to_string(),
            format!("{} {}", shortened(&thread.process, NAME_CHARS), thread.pid),
            or_dash(thread.role),
            or_dash(thread.device),
            or_dash(thread.wait_s.map(|wait_s| format_duration_us((wait_s * 1e6) as u64))),
            pct(thread.wait_pct),
            pct(thread.run_pct),
            or_dash(worst_wait_pct.filter(|&wait_pct| wait_pct >= 1.0).zip(*worst_at_s).map(|(wait_pct, at_s)| {
                t!("{share} at {time}", share = format!("{wait_pct:.0}%"), time = format::offset(at_s))
            })),
            or_dash(thread.allowed.as_ref()),
            joined(neighbours.iter().map(|other| format!("{} {:.0}%", other.name, other.run_pct)), ", "),
        ]);
    }
    table.without_empty_columns()
}

//! Each key thread's time, split into running, queued, stolen, blocked and asleep.

use serde::Serialize;

use crate::{
    format::{in_pct, or_dash, pct},
    ids::ThreadIndex,
    model::{Model, evidence::Evidence},
    views::{table::Table, thread_row::ThreadRow},
};

#[derive(Serialize)]
pub struct KeyThread {
    #[serde(flatten)]
    pub row: ThreadRow,
    stolen_pct: Option<f64>,
    blocked_pct: Option<f64>,
    asleep_pct: Option<f64>,
    /// Whether it is on the launch path.
    critical: bool,
}

/// The critical threads first, each kind by time queued or blocked.
pub fn key_threads(model: &Model, evidence: &Evidence) -> Vec<KeyThread> {
    let describe = |thread: ThreadIndex| {
        let mut row = ThreadRow::new(model, thread);
        let split =
            evidence.key_times.by_thread.get(&thread).and_then(|time| time.split(&model.activity.threads[thread]));

        row.wait_pct = split.as_ref().and_then(|split| split.queued).map(in_pct);
        KeyThread {
            row,
            stolen_pct: split.as_ref().map(|split| in_pct(split.stolen)),
            blocked_pct: split.as_ref().map(|split| in_pct(split.blocked)),
            asleep_pct: split.as_ref().map(|split| in_pct(split.asleep)),
            critical: model.key_threads.is_critical(thread),
        }
    };
    let mut threads: Vec<KeyThread> = model
        .key_threads
        .all
        .iter()
        .copied()
        .filter(|&thread| model.is_selected(model.process_of(thread)))
        .map(describe)
        .collect();
    let lost_pct = |thread: &KeyThread| thread.row.wait_pct.unwrap_or(0.0) + thread.blocked_pct.unwrap_or(0.0);
    threads.sort_by(|a, b| b.critical.cmp(&a.critical).then(lost_pct(b).total_cmp(&lost_pct(a))));
    threads
}

pub fn table(threads: &[KeyThread]) -> Table {
    let mut table = Table::new(&[
        t_str!("THREAD"),
        ">TID",
        t_str!("ROLE"),
        t_str!(">DEVICE"),
        ">RANK",
        t_str!(">RUNNING"),
        t_str!(">QUEUED"),
        t_str!(">STOLEN"),
        t_str!(">BLOCKED"),
        t_str!(">ASLEEP"),
        t_str!("ALLOWED"),
    ]);
    for KeyThread { row, stolen_pct, blocked_pct, asleep_pct, .. } in threads {
        let identity =
            [row.name.clone(), row.tid.to_string(), or_dash(row.role), or_dash(row.device), or_dash(row.rank)];
        let shares =
            [row.run_pct, row.wait_pct, stolen_pct.filter(|&pct| pct >= 0.05), *blocked_pct, *asleep_pct].map(pct);
        table.row(identity.into_iter().chain(shares).chain([or_dash(row.allowed.as_ref())]));
    }
    table.without_empty_columns()
}

//! Changes of the job's masks, with threads that changed alike at one time taken together.

use std::collections::BTreeMap;

use schema::host::{CpuSet, printable};
use serde::Serialize;

use crate::{
    format::offset,
    ids::{ProcessIndex, ThreadIndex},
    model::Model,
    views::table::Table,
};

#[derive(Serialize)]
pub struct MaskEvent {
    pub at_s: f64,
    kind: &'static str,
    pid: u32,
    process: String,
    pub tids: Vec<u32>,
    /// Of the first thread.
    name: String,
    was: CpuSet,
    now: CpuSet,
}

/// In time order.
pub fn mask_changes(model: &Model) -> Vec<MaskEvent> {
    let mut threads_by_change = BTreeMap::<_, Vec<ThreadIndex>>::new();
    for (thread, totals) in model.activity.threads.iter_enumerated() {
        let process = model.process_of(thread);
        let matters = model.jobs.members[process].is_in_job || model.key_threads.is_critical(thread);
        let later_masks = totals.former_masks.iter().skip(1).map(|(_, mask)| mask).chain([&totals.thread.allowed]);
        for ((at_us, was), now) in totals.former_masks.iter().zip(later_masks) {
            // An empty mask is one that could not be read.
            if matters && model.is_selected(process) && !was.is_empty() && !now.is_empty() {
                threads_by_change.entry((*at_us, process, was, now)).or_default().push(thread);
            }
        }
    }
    let event =
        |((at_us, process, was, now), threads): ((u64, ProcessIndex, &CpuSet, &CpuSet), Vec<ThreadIndex>)| MaskEvent {
            at_s: model.offset_s(at_us),
            kind: "mask",
            pid: model.processes.list[process].pid,
            process: model.processes.list[process].name.clone(),
            tids: threads.iter().map(|&thread| model.activity.threads[thread].thread.id.tid).collect(),
            name: printable(&model.activity.threads[threads[0]].thread.name),
            was: was.clone(),
            now: now.clone(),
        };
    threads_by_change.into_iter().map(event).collect()
}

pub fn table(events: &[MaskEvent]) -> Table {
    let mut table = Table::new(&[t_str!(">AT"), t_str!("PROCESS"), t_str!("THREADS"), t_str!("WAS"), t_str!("NOW")]);
    for event in events {
        let threads = match event.tids.len() {
            1 => event.name.clone(),
            count => tn!(count - 1, "{name} and {count} other", "{name} and {count} others", name = event.name),
        };
        table.row([
            offset(event.at_s),
            format!("{} {}", event.process, event.pid),
            threads,
            event.was.to_string(),
            event.now.to_string(),
        ]);
    }
    table
}

//! Where each process's memory lies.

use std::collections::BTreeMap;

use schema::{
    bundle::{CounterStream, Error, Reader, keys::process_counters as key},
    host::NodeId,
};

use crate::{
    ids::ProcessIndex,
    model::Model,
    replay::counters::{rows, sample_at},
};

/// By node. File pages are left out: other processes map them too, and the kernel drops and rereads them.
#[derive(Clone, Default)]
pub struct MemoryByNode {
    pub private_kib: BTreeMap<NodeId, u64>,
    pub shared_kib: BTreeMap<NodeId, u64>,
}

impl MemoryByNode {
    /// Of the ranks, by process: the last reading in each one's life.
    pub fn of_ranks(reader: &Reader, model: &Model) -> Result<BTreeMap<ProcessIndex, Self>, Error> {
        let mut ranks_by_last_us = BTreeMap::<u64, Vec<ProcessIndex>>::new();
        for rank in &model.jobs.ranks {
            ranks_by_last_us.entry(model.processes.list[rank.process].last_us).or_default().push(rank.process);
        }
        let mut found = BTreeMap::new();
        for (last_us, processes) in ranks_by_last_us {
            // In a short window the reading may come only with the next sample.
            for at_us in [last_us, last_us.saturating_add(5_000_000)] {
                let unread: Vec<ProcessIndex> =
                    processes.iter().copied().filter(|process| !found.contains_key(process)).collect();
                let counters =
                    if unread.is_empty() { break } else { sample_at(reader, CounterStream::Processes, at_us)? };
                for process in unread {
                    let id = model.activity.threads[model.processes.list[process].threads[0]].thread.id;
                    for (node, kib) in rows(&counters, &format!("{id}/{}", key::MEMORY)) {
                        if let (Ok(node), &[private_kib, _, shared_kib, ..]) = (node.parse(), kib) {
                            let memory: &mut Self = found.entry(process).or_default();
                            memory.private_kib.insert(node, private_kib);
                            memory.shared_kib.insert(node, shared_kib);
                        }
                    }
                }
            }
        }
        Ok(found)
    }

    /// Private and shared together, on the nodes for which `is_meant` holds.
    pub fn kib_on(&self, is_meant: impl Fn(NodeId) -> bool) -> u64 {
        let both = self.private_kib.iter().chain(&self.shared_kib);
        both.filter(|(node, _)| is_meant(**node)).fold(0, |sum, (_, kib)| sum.saturating_add(*kib))
    }

    pub fn is_mostly_shared(&self) -> bool {
        self.shared_kib.values().fold(0u64, |sum, kib| sum.saturating_add(*kib)) > self.kib_on(|_| true) / 2
    }
}

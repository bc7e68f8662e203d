//! Which process each loader feeds. Under a fork server that is not its parent.

use std::collections::{BTreeMap, BTreeSet};

use super::clues::Tree;
use crate::ids::ProcessIndex;

/// The processes that a named loader feeds.
pub fn consumers(tree: &Tree) -> BTreeSet<ProcessIndex> {
    let list = &tree.list;
    let consumer_of = |loader: ProcessIndex| {
        // A fork server reads from its children too, but writes to none of them.
        let by_queue = tree.ancestors(loader).find(|&ancestor| list[loader].shares_queue_with(&list[ancestor]));
        // A forked loader runs its parent's program. One that has outlived its parent belongs to init, which does not.
        let is_forked = |&parent: &ProcessIndex| {
            list[parent].process.command().is_some_and(|command| list[loader].process.command() == Some(command))
        };
        by_queue.or(list[loader].process.parent.filter(is_forked))
    };
    tree.all().filter(|&process| list[process].is_loader()).filter_map(consumer_of).collect()
}

pub fn by_rank(tree: &Tree, ranks: &BTreeSet<ProcessIndex>) -> BTreeMap<ProcessIndex, BTreeSet<ProcessIndex>> {
    let list = &tree.list;
    let rank_fed_by = |process: ProcessIndex| {
        let (clues, above) = (&list[process], tree.ancestors(process).find(|ancestor| ranks.contains(ancestor)));
        let shares_queue = |&rank: &ProcessIndex| clues.shares_queue_with(&list[rank]);
        if clues.is_loader() {
            above.or_else(|| ranks.iter().copied().find(shares_queue))
        } else {
            // Without the name it must work, unlike a pool of compile workers, and not be the fork server.
            above.filter(shares_queue).filter(|_| clues.works() && tree.children(process).next().is_none())
        }
    };
    let mut loaders = BTreeMap::<ProcessIndex, BTreeSet<ProcessIndex>>::new();
    for process in tree.all().filter(|process| !ranks.contains(process)) {
        if let Some(rank) = rank_fed_by(process) {
            loaders.entry(rank).or_default().insert(process);
        }
    }
    loaders
}

//! The processes to which a launcher gave a rank. Their shells, fork servers and loaders show the same variables.

use std::collections::BTreeSet;

use schema::host::RANK_VARIABLES;

use super::clues::{Clues, Tree};
use crate::ids::ProcessIndex;

/// The variable that gives the process a rank.
pub fn rank_variable(process: &Clues) -> Option<&'static str> {
    let is_number = |name: &&str| process.process.variable(name).is_some_and(|value| value.parse::<u32>().is_ok());
    RANK_VARIABLES.into_iter().find(is_number).filter(|_| process.has_channels())
}

/// In a pod, `RANK` numbers the node, and torchrun's first worker differs from torchrun only by `LOCAL_RANK`.
fn has_same_numbers(one: &Clues, other: &Clues) -> bool {
    RANK_VARIABLES
        .into_iter()
        .chain(["LOCAL_RANK"])
        .all(|name| one.process.variable(name) == other.process.variable(name))
}

/// The process that was given the numbers which this one shows. Its parent is the launcher.
pub fn first_holder(tree: &Tree, process: ProcessIndex) -> Option<ProcessIndex> {
    // A title has overwritten a worker's own variables, or there were none.
    let shown = tree.lineage(process).find(|&ancestor| rank_variable(&tree.list[ancestor]).is_some())?;
    tree.lineage(shown).take_while(|&ancestor| has_same_numbers(&tree.list[ancestor], &tree.list[shown])).last()
}

pub fn launcher_of(tree: &Tree, rank: ProcessIndex) -> Option<ProcessIndex> {
    tree.list[first_holder(tree, rank)?].process.parent
}

/// `has_loaders` are those that a loader feeds, which may hardly run.
pub fn candidates(tree: &Tree, has_loaders: &BTreeSet<ProcessIndex>) -> Vec<ProcessIndex> {
    let list = &tree.list;
    let holders: BTreeSet<ProcessIndex> = tree
        .all()
        .filter(|&process| rank_variable(&list[process]).is_some())
        .filter_map(|process| first_holder(tree, process))
        .collect();
    // torchrun under srun has a number of Slurm's, and gives out its own.
    let launchers: BTreeSet<ProcessIndex> = holders.iter().flat_map(|&holder| tree.ancestors(holder)).collect();
    let rank_below = |&holder: &ProcessIndex| {
        let topmost = |passes: &dyn Fn(ProcessIndex) -> bool| {
            let found = tree.topmost(holder, |at| passes(at) && !list[at].is_loader() && !list[at].is_outsider);
            Some(found).filter(|found| !found.is_empty())
        };
        // An idle one may be a batch script or a login in a pod. With peers or a launcher, it is a rank that waits.
        let has_peer = list[holder].process.parent.is_some_and(|parent| {
            tree.children(parent).any(|peer| holders.contains(&peer) && !has_same_numbers(&list[peer], &list[holder]))
        });
        let is_launched = has_peer
            || list[holder].process.parent.is_some_and(|parent| list[parent].writes_to(&list[holder]))
            || tree.ancestors(holder).any(|ancestor| list[ancestor].is_named || list[ancestor].is_wrapped);
        topmost(&|at| list[at].works() || has_loaders.contains(&at))
            .or_else(|| topmost(&|at| list[at].has_framework))
            .or_else(|| topmost(&|at| is_launched && tree.children(at).count() != 1))
    };
    holders.difference(&launchers).filter_map(rank_below).flatten().collect()
}

//! The processes of a job that take requests and prepare the ranks' work.

use std::collections::{BTreeMap, BTreeSet};

use schema::host::Role;

use super::{clues::Tree, grouping::starter_of};
use crate::ids::ProcessIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FrontendEvidence {
    Title,
    /// It started the ranks, and listens on a port.
    Serves,
    /// It is busy, and writes to a pipe that a rank or another frontend reads.
    Feeds,
    /// A frontend started it, and it answers to that one.
    HelpsFrontend,
}

/// Launchers hold a rank's input too, and poll a little. One that takes this share of a CPU is doing the job's work.
const FEEDING_SHARE: f64 = 0.1;

pub fn find(
    tree: &Tree,
    root: ProcessIndex,
    ranks: &[ProcessIndex],
    all_ranks: &BTreeSet<ProcessIndex>,
) -> BTreeMap<ProcessIndex, FrontendEvidence> {
    let list = &tree.list;
    let is_free = |&process: &ProcessIndex| {
        !list[process].is_outsider
            && !list[process].is_loader()
            && !tree.lineage(process).any(|at| all_ranks.contains(&at))
    };
    let free: Vec<ProcessIndex> = tree.subtree(root).filter(is_free).collect();
    let titled = free.iter().filter(|&&process| list[process].named_role == Some(Role::Frontend));
    let mut found: BTreeMap<ProcessIndex, FrontendEvidence> =
        titled.map(|&process| (process, FrontendEvidence::Title)).collect();

    // torchrun and mpirun listen too, but get no reports from their ranks. Ray's daemon does, but is another program.
    let served: Vec<ProcessIndex> = ranks.iter().chain(found.keys()).copied().collect();
    for &member in &served {
        let starters = std::iter::successors(starter_of(tree, member), |&process| starter_of(tree, process));
        for server in
            starters.filter(|at| is_free(at) && list[*at].listens() && list[*at].runs_program_of(&list[member]))
        {
            found.entry(server).or_insert(FrontendEvidence::Serves);
        }
    }
    for &process in free.iter().filter(|&&process| list[process].late_run_share >= FEEDING_SHARE) {
        if served.iter().any(|&member| list[process].writes_to(&list[member])) {
            found.entry(process).or_insert(FrontendEvidence::Feeds);
        }
    }
    // A resource tracker only reads, and a fork server has children.
    for &process in free.iter().filter(|&&process| tree.children(process).next().is_none()) {
        let clues = &list[process];
        let helps = |ancestor: ProcessIndex| {
            found.contains_key(&ancestor) && clues.writes_to(&list[ancestor]) && clues.runs_program_of(&list[ancestor])
        };
        if (clues.has_socket() || clues.works()) && tree.ancestors(process).take(2).any(helps) {
            found.entry(process).or_insert(FrontendEvidence::HelpsFrontend);
        }
    }
    found
}

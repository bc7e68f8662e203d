//! Which processes are ranks. Weaker evidence counts only where stronger evidence has found none nearby.

use std::collections::{BTreeMap, BTreeSet};

use schema::host::Role;

use super::{
    clues::{Clues, Tree},
    grouping, loaders, rank_variables,
};
use crate::ids::ProcessIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RankEvidence {
    DrivesDevice,
    DispatchThread,
    Title,
    RankVariable,
    FedByLoaders,
    /// It works, and has a machine-learning framework loaded.
    RunsFramework,
    Named,
    /// It is the wrapped command or lies below it or a named one, and is the first there that works.
    BusyInCommand,
}

/// The strongest first, and never empty.
pub type EvidenceByRank = BTreeMap<ProcessIndex, Vec<RankEvidence>>;

pub fn find(tree: &Tree) -> EvidenceByRank {
    let list = &tree.list;
    let has_loaders = loaders::consumers(tree);
    let those = |passes: &dyn Fn(&Clues) -> bool| tree.all().filter(|&at| passes(&list[at])).collect::<Vec<_>>();
    let mut found = Found { tree, ranks: BTreeSet::new() };

    found.add_proven(those(&|process| process.drives_device || process.has_dispatch_thread));
    found.add_likely(those(&is_titled));
    found.add_likely(rank_variables::candidates(tree, &has_loaders));
    found.add_likely(has_loaders.iter().copied().collect());
    found.add_likely(found.outside_jobs(those(&runs_framework)));
    let working = |top| tree.topmost(top, |at| list[at].works() && !list[at].is_outsider);
    let chosen = those(&|process| process.has_channels() && (process.is_named || process.is_wrapped));
    found.add_likely(found.outside_jobs(chosen.into_iter().flat_map(working).collect()));
    let named = those(&|process| process.is_named).into_iter();
    found.add_likely(named.filter(|&process| !found.is_launched_by(process)).collect());

    found.ranks.into_iter().map(|rank| (rank, evidence(&list[rank], has_loaders.contains(&rank)))).collect()
}

fn evidence(rank: &Clues, has_loaders: bool) -> Vec<RankEvidence> {
    let reasons = [
        rank.drives_device.then_some(RankEvidence::DrivesDevice),
        rank.has_dispatch_thread.then_some(RankEvidence::DispatchThread),
        is_titled(rank).then_some(RankEvidence::Title),
        rank_variables::rank_variable(rank).and(Some(RankEvidence::RankVariable)),
        has_loaders.then_some(RankEvidence::FedByLoaders),
        runs_framework(rank).then_some(RankEvidence::RunsFramework),
        rank.is_named.then_some(RankEvidence::Named),
    ];
    let reasons: Vec<RankEvidence> = reasons.into_iter().flatten().collect();
    if reasons.is_empty() { vec![RankEvidence::BusyInCommand] } else { reasons }
}

fn is_titled(process: &Clues) -> bool {
    process.named_role == Some(Role::Main) || process.known.is_some_and(|known| known.may_be_rank)
}

/// A title without a role is a launcher's, which loads the framework too.
fn runs_framework(process: &Clues) -> bool {
    process.has_channels() && process.has_framework && process.works() && process.known.is_none()
}

struct Found<'a> {
    tree: &'a Tree<'a>,
    ranks: BTreeSet<ProcessIndex>,
}

impl Found<'_> {
    /// SGLang's tokenisers hold device memory, and never compute with it.
    fn can_be_rank(&self, process: ProcessIndex) -> bool {
        let clues = &self.tree.list[process];
        let has_other_part = match clues.named_role {
            Some(Role::Frontend) => !is_titled(clues),
            role => matches!(role, Some(Role::Loader | Role::DriverQueue)),
        };
        !clues.is_outsider && !has_other_part
    }

    /// These may lie below one another, as where rank 0 starts the rest. An engine core above its workers is none.
    fn add_proven(&mut self, mut candidates: Vec<ProcessIndex>) {
        candidates.retain(|&process| self.can_be_rank(process));
        let parents: BTreeSet<ProcessIndex> = candidates.iter().flat_map(|&rank| self.tree.ancestors(rank)).collect();
        let is_engine = |process: &ProcessIndex| self.tree.list[*process].named_role == Some(Role::Frontend);
        self.ranks.extend(candidates.iter().filter(|process| !(is_engine(process) && parents.contains(process))));
    }

    /// Those that are neither the parent nor the helper of a rank.
    fn add_likely(&mut self, mut candidates: Vec<ProcessIndex>) {
        let helps_rank = |process| self.tree.lineage(process).any(|ancestor| self.ranks.contains(&ancestor));
        candidates.retain(|&process| self.can_be_rank(process) && !helps_rank(process));
        let parents: BTreeSet<ProcessIndex> =
            self.ranks.iter().chain(&candidates).flat_map(|&rank| self.tree.ancestors(rank)).collect();
        self.ranks.extend(candidates.into_iter().filter(|candidate| !parents.contains(candidate)));
    }

    /// Being busy makes no rank of a known job's tokeniser, nor of a busy process's helper unless that one is a server.
    fn outside_jobs(&self, mut candidates: Vec<ProcessIndex>) -> Vec<ProcessIndex> {
        let (tree, mut taken) = (self.tree, BTreeSet::new());
        for (root, ranks) in grouping::by_root(tree, &self.ranks) {
            taken.extend(tree.subtree(root).chain(ranks));
        }
        let workers = candidates.iter().filter(|&&process| !tree.list[process].listens());
        taken.extend(workers.flat_map(|&process| tree.subtree(process).skip(1)));
        candidates.retain(|&process| !taken.contains(&process) && !self.is_launched_by(process));
        candidates
    }

    fn is_launched_by(&self, process: ProcessIndex) -> bool {
        self.ranks.iter().any(|&rank| grouping::reaches(self.tree, process, rank))
    }
}

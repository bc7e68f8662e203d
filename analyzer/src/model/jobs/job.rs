//! The processes that one launch started.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    clues::Tree,
    frontends::{self, FrontendEvidence},
    rank_variables::rank_variable,
};
use crate::ids::ProcessIndex;

pub struct Job {
    /// Its topmost process, whose PID names it.
    pub root: ProcessIndex,
    pub ranks: Vec<ProcessIndex>,
    pub frontends: BTreeMap<ProcessIndex, FrontendEvidence>,
    /// Whether it is judged and planned for. Any other job is only a possible culprit.
    pub is_subject: bool,
    /// Whether a frontend takes requests for it, so that it idles when there are none.
    pub has_server_frontend: bool,
    /// Whether its ranks listen on ports that are not there for their collectives. A trainer's metrics may too.
    pub listens: bool,
}

impl Job {
    pub(super) fn new(
        tree: &Tree,
        root: ProcessIndex,
        ranks: Vec<ProcessIndex>,
        all_ranks: &BTreeSet<ProcessIndex>,
    ) -> Self {
        let (frontends, list) = (frontends::find(tree, root, &ranks, all_ranks), &tree.list);
        let serves = |(&process, &evidence): (&ProcessIndex, &FrontendEvidence)| {
            evidence != FrontendEvidence::Feeds || list[process].listens()
        };
        let is_server_worker = |&rank: &ProcessIndex| {
            list[rank].known.is_some_and(|known| known.may_be_rank && !known.pattern.starts_with("pt_"))
        };
        let has_server_frontend = frontends.iter().any(serves) || ranks.iter().any(is_server_worker);
        let listens = ranks.iter().all(|&rank| {
            let has_peers = ranks.len() > 1 && rank_variable(&list[rank]).is_some();
            list[rank].listens()
                && !has_peers
                && !list[rank].has_communication_thread
                && !tree.subtree(rank).any(|below| list[below].is_loader())
        });
        Self { root, frontends, ranks, is_subject: true, has_server_frontend, listens }
    }
}

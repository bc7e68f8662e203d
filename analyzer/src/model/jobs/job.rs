//! The processes that one launch started.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    clues::Tree,
    frontends::{self, FrontendEvidence},
};
use crate::ids::ProcessIndex;

pub struct Job {
    /// Its topmost process, whose PID names it.
    pub root: ProcessIndex,
    pub ranks: Vec<ProcessIndex>,
    pub frontends: BTreeMap<ProcessIndex, FrontendEvidence>,
    /// Whether it is judged and planned for. Any other job is only a possible culprit.
    pub is_subject: bool,
}

impl Job {
    pub(super) fn new(
        tree: &Tree,
        root: ProcessIndex,
        ranks: Vec<ProcessIndex>,
        all_ranks: &BTreeSet<ProcessIndex>,
    ) -> Self {
        Self { root, frontends: frontends::find(tree, root, &ranks, all_ranks), ranks, is_subject: true }
    }
}

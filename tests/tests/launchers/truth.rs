//! What a job's processes say of themselves, held against what the analyzer says of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tests::items;

use crate::recordings::Way;

#[derive(Default, Serialize)]
pub struct Truth {
    pub launcher: u32,
    /// By PID. Launchers, fork servers, resource trackers and daemons have no part.
    pub parts: Vec<Part>,
}

/// As `jobs/truth.py` reports it.
#[derive(Deserialize, Serialize)]
pub struct Part {
    pub pid: u32,
    part: Kind,
    rank: Option<u32>,
    feeds: Option<u32>,
    pub device: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Rank,
    Loader,
    Frontend,
}

impl Truth {
    /// Asserts that `pstree` lists this job and no other.
    pub fn assert_is_all_of(&self, pstree: &Value, way: Way) {
        let ranks = by_pid(&pstree["ranks"]);
        let expected: Vec<Value> = self.of_kind(Kind::Rank).map(|rank| self.row_of(rank)).collect();
        assert_eq!(ranks.iter().map(|rank| row_in(rank)).collect::<Vec<_>>(), expected, "{way:?}: the ranks");
        for rank in &ranks {
            assert!(!items(&rank["evidence"]).is_empty(), "{way:?}: no evidence for {rank}");
        }

        let frontends = by_pid(&pstree["frontends"]);
        let pids: Vec<&Value> = frontends.iter().map(|frontend| &frontend["pid"]).collect();
        let expected: Vec<u32> = self.of_kind(Kind::Frontend).map(|frontend| frontend.pid).collect();
        assert_eq!(json!(pids), json!(expected), "{way:?}: the frontends");
        assert!(frontends.iter().all(|frontend| frontend["name"].is_string()), "{way:?}: {frontends:?}");

        let jobs: BTreeSet<Option<u64>> = ranks.iter().chain(&frontends).map(|row| row["job"].as_u64()).collect();
        assert!(jobs.len() == 1 && !jobs.contains(&None), "{way:?}: the jobs are {jobs:?}");
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| part.part == kind)
    }

    fn row_of(&self, rank: &Part) -> Value {
        let loaders = self.of_kind(Kind::Loader).filter(|loader| loader.feeds == Some(rank.pid));
        let loaders: Vec<u32> = loaders.map(|loader| loader.pid).collect();
        json!({"pid": rank.pid, "rank": rank.rank, "loaders": loaders, "devices": rank.device.as_slice()})
    }
}

fn row_in(rank: &Value) -> Value {
    let mut loaders = rank["loaders"].clone();
    if let Some(pids) = loaders.as_array_mut() {
        pids.sort_by_key(Value::as_u64);
    }
    json!({"pid": rank["pid"], "rank": rank["rank"], "loaders": loaders, "devices": rank["devices"]})
}

fn by_pid(rows: &Value) -> Vec<&Value> {
    let mut rows: Vec<&Value> = items(rows).iter().collect();
    rows.sort_by_key(|row| row["pid"].as_u64());
    rows
}

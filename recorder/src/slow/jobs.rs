//! Chooses the processes that are recorded in detail.

use std::collections::{BTreeMap, BTreeSet};

use schema::bundle::Detail;

/// How many processes outside the job get its detail for being busy.
const BUSIEST_COUNT: usize = 5;

/// Below this share of one CPU, a process is nobody's problem.
const BUSY_SHARE: f64 = 0.1;

/// Enough for an API server above an engine, a fork server and a shell.
const MAX_LAUNCHER_DEPTH: usize = 4;

#[derive(Default)]
pub struct Candidate {
    pub pid: u32,
    pub parent_pid: u32,
    /// Set if it is part of a job in its own right.
    pub own_reason: Option<Detail>,
    /// Whether that would be so had the user named nothing.
    pub looks_like_rank: bool,
    pub has_rank_variable: bool,
    /// Its executable. `None` if that is unknown, and for the recorder and its tools.
    pub program: Option<String>,
    /// Of one CPU, since the last pass.
    pub cpu_share: f64,
}

pub fn choose(candidates: &[Candidate], tool_numbers: &BTreeSet<u32>) -> BTreeMap<u32, Detail> {
    let mut chosen: BTreeMap<u32, Detail> = candidates.iter().filter_map(|c| Some((c.pid, c.own_reason?))).collect();
    let family = Family::of(candidates);
    let mut parents: Vec<u32> = chosen.keys().copied().collect();
    while let Some(parent) = parents.pop() {
        for child in family.children(parent) {
            chosen.entry(child.pid).or_insert_with(|| {
                parents.push(child.pid);
                Detail::Descendant
            });
        }
    }
    let mut asked_for_children = Vec::new();
    for rank in candidates.iter().filter(|candidate| candidate.looks_like_rank) {
        for launcher in family.launchers(rank) {
            chosen.entry(launcher.pid).or_insert(Detail::Launcher);
            // A shell's or a daemon's other children are other jobs. A server's are its tokenisers.
            if launcher.program == rank.program && !asked_for_children.contains(&launcher.pid) {
                asked_for_children.push(launcher.pid);
                for sibling in family.children(launcher.pid).filter(|child| child.program == rank.program) {
                    chosen.entry(sibling.pid).or_insert(Detail::Sibling);
                }
            }
        }
    }
    for candidate in candidates.iter().filter(|candidate| tool_numbers.contains(&candidate.pid)) {
        chosen.entry(candidate.pid).or_insert(Detail::ToolOutput);
    }
    let mut busy: Vec<&Candidate> =
        candidates.iter().filter(|c| c.cpu_share >= BUSY_SHARE && !chosen.contains_key(&c.pid)).collect();
    busy.sort_by(|a, b| b.cpu_share.total_cmp(&a.cpu_share));
    chosen.extend(busy.iter().take(BUSIEST_COUNT).map(|candidate| (candidate.pid, Detail::Busy)));
    chosen
}

struct Family<'a> {
    candidates: &'a [Candidate],
    /// A PID with a position in `candidates`, as in the next.
    by_pid: BTreeSet<(u32, u32)>,
    by_parent: BTreeSet<(u32, u32)>,
}

impl<'a> Family<'a> {
    fn of(candidates: &'a [Candidate]) -> Self {
        let mut family = Self { candidates, by_pid: BTreeSet::new(), by_parent: BTreeSet::new() };
        for (candidate, position) in candidates.iter().zip(0..) {
            family.by_pid.insert((candidate.pid, position));
            family.by_parent.insert((candidate.parent_pid, position));
        }
        family
    }

    fn parent(&self, child: &Candidate) -> Option<&'a Candidate> {
        self.under(&self.by_pid, child.parent_pid).next()
    }

    fn children(&self, pid: u32) -> impl Iterator<Item = &'a Candidate> {
        self.under(&self.by_parent, pid)
    }

    fn under(&self, index: &BTreeSet<(u32, u32)>, pid: u32) -> impl Iterator<Item = &'a Candidate> {
        index.range((pid, 0)..=(pid, u32::MAX)).map(|&(_, position)| &self.candidates[position as usize])
    }

    /// The ancestors up to the last that runs the rank's program; or else a parent that numbered it or has several.
    fn launchers(&self, rank: &Candidate) -> Vec<&'a Candidate> {
        let ancestors = std::iter::successors(self.parent(rank), |child| self.parent(child));
        let mut launchers: Vec<&Candidate> =
            ancestors.take(MAX_LAUNCHER_DEPTH).take_while(|ancestor| ancestor.program.is_some()).collect();
        // Init has orphans for children, and started none of them.
        let starts_ranks = |parent: &&Candidate| {
            let has_several = || self.children(parent.pid).filter(|child| child.looks_like_rank).nth(1).is_some();
            parent.pid != 1 && (rank.has_rank_variable || has_several())
        };
        let last = launchers.iter().rposition(|ancestor| ancestor.program == rank.program);
        launchers
            .truncate(last.map_or_else(|| usize::from(launchers.first().is_some_and(starts_ranks)), |last| last + 1));
        launchers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_brings_its_descendants_and_a_number_in_tool_output_does_not() {
        let candidate = |pid, parent_pid, own_reason, cpu_share| Candidate {
            pid,
            parent_pid,
            own_reason,
            cpu_share,
            ..Candidate::default()
        };
        let candidates = [
            candidate(1, 0, None, 0.0),
            candidate(5, 30, None, 0.0),
            candidate(20, 1, Some(Detail::Device), 1.0),
            candidate(30, 20, None, 0.0),
            candidate(40, 1, None, 0.9),
            candidate(50, 1, None, 0.01),
        ];
        let expected = [
            (1, Detail::ToolOutput),
            (5, Detail::Descendant),
            (20, Detail::Device),
            (30, Detail::Descendant),
            (40, Detail::Busy),
        ];
        assert_eq!(choose(&candidates, &[1, 20, 65536].into()), expected.into());
    }

    /// Rows of a PID, its parent, its program and its own reason. Gives those that are chosen for another's sake.
    fn relatives(rows: &[(u32, u32, &str, Option<Detail>)]) -> Vec<(u32, Detail)> {
        let candidate = |&(pid, parent_pid, program, own_reason): &(u32, u32, &str, Option<Detail>)| Candidate {
            pid,
            parent_pid,
            own_reason,
            looks_like_rank: own_reason.is_some(),
            has_rank_variable: own_reason == Some(Detail::RankVariable),
            program: Some(program.to_owned()),
            cpu_share: 0.0,
        };
        let candidates: Vec<Candidate> = rows.iter().map(candidate).collect();
        let is_relative = |&(pid, _): &(u32, Detail)| rows.iter().any(|row| row.0 == pid && row.3.is_none());
        choose(&candidates, &BTreeSet::new()).into_iter().filter(is_relative).collect()
    }

    #[test]
    fn a_worker_brings_its_server_and_tokeniser_but_not_the_shell_s_other_jobs() {
        let found = relatives(&[
            (1, 0, "init", None),
            (2, 1, "bash", None),
            (3, 2, "python", None),
            (10, 2, "python", None),
            (11, 10, "python", None),
            (12, 10, "tail", None),
            (13, 10, "python", Some(Detail::Device)),
        ]);
        assert_eq!(found, [(10, Detail::Launcher), (11, Detail::Sibling)]);
    }

    #[test]
    fn another_program_is_a_launcher_only_if_it_numbers_ranks_or_has_several() {
        let found = relatives(&[
            (1, 0, "init", None),
            (2, 1, "python", Some(Detail::RankVariable)),
            (10, 1, "slurmstepd", None),
            (11, 10, "python", Some(Detail::RankVariable)),
            (20, 1, "raylet", None),
            (21, 20, "python", Some(Detail::Device)),
            (22, 20, "python", Some(Detail::Device)),
            (23, 20, "python", None),
            (30, 1, "bash", None),
            (31, 30, "python", Some(Detail::Device)),
        ]);
        assert_eq!(found, [(10, Detail::Launcher), (20, Detail::Launcher)]);
    }
}

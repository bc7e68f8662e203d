//! Sets two recordings side by side. Threads are matched by device and role, since PIDs do not outlive a job.

mod changes;
mod disks;
mod findings;
mod measure;
mod profile;
mod setup;
mod spread;
mod steps;
pub mod traces;

pub use self::{
    changes::{Change, Direction},
    findings::{FindingChange, FindingStatus},
    measure::Measure,
    profile::{Owner, Profile},
    setup::SettingChange,
    spread::Estimate,
    steps::StepChange,
};
use crate::analysis::Analysis;

/// All that is known of one of the two recordings.
pub struct Side {
    pub analysis: Analysis,
    pub profile: Profile,
}

pub struct Comparison<'a> {
    pub findings: Vec<FindingChange<'a>>,
    pub changes: Vec<Change>,
    pub steps: Vec<StepChange>,
    pub settings: Vec<SettingChange>,
    /// Those that only one recording has.
    pub gone: Vec<Owner>,
    pub added: Vec<Owner>,
}

impl<'a> Comparison<'a> {
    pub fn of(before: &'a Side, after: &'a Side) -> Self {
        let only_in = |one: &Side, other: &Side| {
            one.profile.owners().difference(&other.profile.owners()).map(|&owner| owner.clone()).collect()
        };
        Self {
            findings: findings::compare(before, after),
            changes: changes::compare(&before.profile, &after.profile),
            steps: steps::compare(&before.analysis.marks, &after.analysis.marks),
            settings: setup::compare(before, after),
            gone: only_in(before, after),
            added: only_in(after, before),
        }
    }

    /// Why the lack of a regression proves nothing, with the remedy. A gate that could not see must not pass.
    pub fn doubt(&self) -> Option<&'static str> {
        let waits = || self.changes.iter().filter(|change| change.is_decisive() && change.measure == Measure::Wait);
        match () {
            // The job's own steps are the better measure, where its threads are not known.
            _ if self.changes.is_empty() && self.steps.iter().any(|change| change.median.is_some()) => None,
            _ if self.changes.is_empty() => {
                Some("no rank is in both recordings; record while the job runs, or name it with --match")
            }
            _ if self.gone.iter().any(|owner| !matches!(owner, Owner::Process(..))) => {
                Some("a rank is missing from the second recording; choose the others with --device or --rank")
            }
            _ if waits().next().is_none() => Some("a recording has no wait times for the job's threads"),
            _ if waits().all(|change| change.noise.is_none()) || self.changes.iter().any(Change::may_be_regression) => {
                Some("a recording is too short to show its own variation; record ten samples or more")
            }
            _ => None,
        }
    }

    pub fn has_regression(&self) -> bool {
        self.findings.iter().any(|finding| finding.is_regression)
            || self.changes.iter().any(Change::is_regression)
            || self.steps.iter().any(|change| change.went(Direction::Worse))
    }
}

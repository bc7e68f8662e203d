//! What a rule says, how time lost becomes a severity, and how one cause becomes one finding.

use std::collections::{BTreeMap, BTreeSet};

use language::sentences;
use serde::Serialize;

use super::{Rule, case::Case};
use crate::{
    model::evidence::spells::{Span, Spells},
    thresholds::*,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Note,
    Warning,
    Critical,
}

impl Severity {
    /// By the share of the whole window, or by the worst incident. `None` if the loss is too small to mention.
    pub(super) fn of_loss(spells: &Spells, measured_us: u64) -> Option<Self> {
        let lost_us = spells.lost_us();
        let share = if lost_us < LEAST_LOSS_US { 0.0 } else { lost_us as f64 / measured_us.max(1) as f64 };
        let has_incident = |least_us: u64, least_share: f64| {
            spells
                .spans()
                .iter()
                .any(|span| span.lost_us >= least_us.max((least_share * span.length_us() as f64) as u64))
        };
        let levels = [
            (Self::Critical, share >= CRITICAL_SHARE || has_incident(CRITICAL_INCIDENT_US, CRITICAL_SHARE)),
            (Self::Warning, share >= WARNING_SHARE || has_incident(WARNING_INCIDENT_US, INCIDENT_SHARE)),
            (Self::Note, share >= NOTE_SHARE || has_incident(NOTE_INCIDENT_US, WARNING_SHARE)),
        ];
        levels.into_iter().find(|&(_, is_reached)| is_reached).map(|(severity, _)| severity)
    }

    pub(super) fn warning_if(is_warranted: bool) -> Self {
        if is_warranted { Self::Warning } else { Self::Note }
    }

    /// For people to read. Flags and JSON stay English.
    pub fn label(self) -> &'static str {
        match self {
            Self::Note => t_str!("note"),
            Self::Warning => t_str!("warning"),
            Self::Critical => t_str!("critical"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Something known to cost time is there, and its cost cannot be seen from the host.
    Exposure,
    Measured,
}

/// Threads are positions in the model's activity. All text is safe to print.
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub basis: Basis,
    pub summary: String,
    pub evidence: Vec<String>,
    pub remedy: String,
    /// The worst first, as are `culprits`.
    pub victims: Vec<Victim>,
    pub culprits: Vec<Culprit>,
    /// Besides those of the victims.
    pub devices: Vec<u32>,
    /// When the worst victim suffered. Empty for what holds throughout, such as a mask.
    pub spells: Spells,
    /// Of the blame, the part that no visible thread explains.
    pub unattributed_share: Option<f64>,
    /// Tells apart one rule's findings that must not be merged.
    pub cause: String,
}

pub struct Victim {
    pub thread: usize,
    pub loss: Option<Loss>,
    /// From its first suffering to its last, where that is dated.
    pub extent: Option<Span>,
}

#[derive(Clone, Copy)]
pub struct Loss {
    pub lost_us: u64,
    /// Of the time that it lasted.
    pub share: f64,
}

pub struct Culprit {
    pub thread: usize,
    /// The work was that of its children or threads which came and went.
    pub is_short_lived: bool,
    pub run_share: Option<f64>,
}

impl Finding {
    /// At most a warning, since no harm was measured.
    pub(super) fn exposure(rule: Rule, severity: Severity, summary: String) -> Self {
        let (evidence, remedy, victims, culprits, devices, spells, unattributed_share, cause) = Default::default();
        let (severity, basis) = (severity.min(Severity::Warning), Basis::Exposure);
        Self {
            rule,
            severity,
            basis,
            summary,
            evidence,
            remedy,
            victims,
            culprits,
            devices,
            spells,
            unattributed_share,
            cause,
        }
    }

    pub(super) fn measured(rule: Rule, severity: Severity, summary: String) -> Self {
        Self { severity, basis: Basis::Measured, ..Self::exposure(rule, severity, summary) }
    }

    pub(super) fn during(self, spells: &Spells) -> Self {
        Self { spells: spells.clone(), ..self }
    }

    pub(super) fn costing(mut self, thread: usize, spells: &Spells) -> Self {
        self.victims.push(Victim {
            thread,
            loss: Some(Loss { lost_us: spells.lost_us(), share: spells.share() }),
            extent: spells.extent(),
        });
        if self.spells.spans().is_empty() { self.during(spells) } else { self }
    }

    pub(super) fn touching(mut self, threads: impl IntoIterator<Item = usize>) -> Self {
        self.victims.extend(threads.into_iter().map(|thread| Victim { thread, loss: None, extent: None }));
        self
    }

    pub(super) fn blaming(mut self, threads: impl IntoIterator<Item = usize>) -> Self {
        self.culprits.extend(threads.into_iter().map(|thread| Culprit {
            thread,
            is_short_lived: false,
            run_share: None,
        }));
        self
    }

    pub(super) fn noting(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub(super) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub(super) fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    /// The worst victim's. A job goes at the pace of its slowest thread, so losses do not add up.
    pub fn loss(&self) -> Option<Loss> {
        self.victims.iter().filter_map(|victim| victim.loss).max_by_key(|loss| loss.lost_us)
    }

    pub(super) fn weight(&self) -> (Severity, u64, Basis) {
        (self.severity, self.loss().map_or(0, |loss| loss.lost_us), self.basis)
    }

    pub(super) fn touches(&self, thread: usize) -> bool {
        self.victims.iter().any(|victim| victim.thread == thread)
    }
}

/// Further culprits of a merged finding are named until its evidence is this long.
const MOST_EVIDENCE_LINES: usize = 4;

/// The worst finding of each cause speaks for the others, and takes on their victims and culprits.
pub(super) fn merge_by_cause(case: &Case, mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.weight()));
    let mut by_cause = BTreeMap::<String, (Finding, usize)>::new();
    for finding in findings {
        match by_cause.get_mut(&finding.cause) {
            // Each rank's small loss is no reason to name it beside another's large one.
            Some((leader, _)) if finding.severity == Severity::Note && leader.severity > Severity::Note => {}
            Some((leader, _)) => {
                let others = finding.culprits.first().filter(|_| finding.rule == Rule::CriticalThreadWaits);
                let other = others.map(|culprit| case.process_of(culprit.thread));
                let is_new =
                    |&process: &usize| leader.culprits.iter().all(|known| case.process_of(known.thread) != process);
                let is_stranger = |&process: &usize| !case.model.jobs.members[process].is_in_job;
                if let Some(process) =
                    other.filter(is_new).filter(is_stranger).filter(|_| leader.evidence.len() < MOST_EVIDENCE_LINES)
                {
                    let who = case.who(finding.victims[0].thread);
                    leader.evidence.push(t!(
                        "For {who} the culprit is {process}.",
                        who,
                        process = case.process_name(process)
                    ));
                }
                leader.victims.extend(finding.victims);
                leader.culprits.extend(finding.culprits);
                leader.devices.extend(finding.devices);
            }
            None => {
                let own_count = finding.victims.len();
                by_cause.insert(finding.cause.clone(), (finding, own_count));
            }
        }
    }
    let tidy = |(mut finding, own_count): (Finding, usize)| {
        let own_count = finding.victims[..own_count].iter().map(|victim| victim.thread).collect::<BTreeSet<_>>().len();
        let mut seen = BTreeSet::new();
        finding.victims.retain(|victim| seen.insert(victim.thread));
        let mut seen = BTreeSet::new();
        finding.culprits.retain(|culprit| seen.insert(culprit.thread));
        let (described, others) = finding.victims.split_at(own_count);
        if let Some(likewise) = case.likewise(described, others) {
            finding.summary = sentences([&finding.summary, &likewise]);
        }
        finding
    };
    by_cause.into_values().map(tidy).collect()
}

//! What a rule says, and how time lost becomes a severity.

use schema::host::DeviceId;
use serde::Serialize;

use super::Rule;
use crate::{
    ids::ThreadIndex,
    model::{
        deep::Function,
        devices::FaultKind,
        evidence::occupancy::Holder,
        incidents::{Incident, Incidents},
        trace::Interval,
    },
    replay::window::Window,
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
    pub(super) fn of_loss(incidents: &Incidents, measured_us: u64) -> Option<Self> {
        let lost_us = incidents.lost_us();
        let share = if lost_us < LEAST_LOSS_US { 0.0 } else { lost_us as f64 / measured_us.max(1) as f64 };
        let has_incident = |least_us: u64, least_share: f64| {
            incidents
                .list()
                .iter()
                .any(|incident| incident.lost_us >= least_us.max((least_share * incident.length_us() as f64) as u64))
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

/// All text is safe to print.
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
    /// The victim's, and then the culprit's.
    pub functions: Vec<Function>,
    /// Besides those of the victims.
    pub devices: Vec<DeviceId>,
    /// The worst victim's. Empty for what holds throughout, such as a mask.
    pub incidents: Incidents,
    /// Of the blame, the part that no visible thread explains.
    pub unattributed_share: Option<f64>,
    pub cause: Cause,
    /// Whether it comes and goes with the job's slow steps.
    pub is_felt: bool,
    /// Only for a trace, which knows no threads.
    pub trace_loss: Option<TraceLoss>,
}

/// Tells apart one rule's findings that must not be merged.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    #[default]
    Any,
    /// A program outside the job, by its name without a number.
    Program(String),
    /// The job's own threads.
    Job,
    NoThread(Holder),
    TwoBinders,
    IdleSiblings,
    SharedMemory,
    IsolatedCpus,
    LoadersSource,
    /// A block device or a file server.
    Storage(String),
    DeviceFault(FaultKind),
}

/// What the worst device of a trace lost.
pub struct TraceLoss {
    pub span: Interval,
    pub lost_ns: i64,
    pub share: f64,
    pub limit: OverlapLimit,
}

/// The shortest that the same work could take as a pipeline, which goes at the pace of its slowest stage.
///
/// The stages are the kernels, each direction of copy, and whatever the device now idles for.
#[derive(Clone, Copy)]
pub struct OverlapLimit {
    pub span_ns: i64,
    /// More throughput, where 1 is twice as much.
    pub gain: f64,
    /// The same for a device that makes one copy at a time.
    pub gain_with_one_engine: f64,
}

pub struct Victim {
    pub thread: ThreadIndex,
    pub loss: Option<Loss>,
    /// From its first incident to its last, where that is dated.
    pub extent: Option<Incident>,
}

#[derive(Clone, Copy)]
pub struct Loss {
    pub lost_us: u64,
    /// Of the time that it lasted.
    pub share: f64,
}

pub struct Culprit {
    pub thread: ThreadIndex,
    /// The work was that of its children or threads which came and went.
    pub is_short_lived: bool,
    pub run_share: Option<f64>,
}

impl Finding {
    /// At most a warning, since no harm was measured.
    pub(super) fn exposure(rule: Rule, severity: Severity, summary: String) -> Self {
        let (evidence, remedy, victims, culprits, devices, incidents, unattributed_share, cause, trace_loss) =
            Default::default();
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
            functions: Vec::new(),
            devices,
            incidents,
            unattributed_share,
            cause,
            is_felt: false,
            trace_loss,
        }
    }

    pub(super) fn measured(rule: Rule, severity: Severity, summary: String) -> Self {
        Self { severity, basis: Basis::Measured, ..Self::exposure(rule, severity, summary) }
    }

    pub(super) fn with_incidents(self, incidents: &Incidents) -> Self {
        Self { incidents: incidents.clone(), ..self }
    }

    pub(super) fn with_loss(mut self, thread: ThreadIndex, incidents: &Incidents) -> Self {
        self.victims.push(Victim {
            thread,
            loss: Some(Loss { lost_us: incidents.lost_us(), share: incidents.share() }),
            extent: incidents.extent(),
        });
        if self.incidents.list().is_empty() { self.with_incidents(incidents) } else { self }
    }

    pub(super) fn with_victims(mut self, threads: impl IntoIterator<Item = ThreadIndex>) -> Self {
        self.victims.extend(threads.into_iter().map(|thread| Victim { thread, loss: None, extent: None }));
        self
    }

    pub(super) fn with_culprits(mut self, threads: impl IntoIterator<Item = ThreadIndex>) -> Self {
        self.culprits.extend(threads.into_iter().map(|thread| Culprit {
            thread,
            is_short_lived: false,
            run_share: None,
        }));
        self
    }

    pub(super) fn with_evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub(super) fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub(super) fn with_cause(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// The worst victim's. A job goes at the pace of its slowest thread, so losses do not add up.
    pub fn loss(&self) -> Option<Loss> {
        self.victims.iter().filter_map(|victim| victim.loss).max_by_key(|loss| loss.lost_us)
    }

    /// Its loss during `time`, by the victim that lost most then. A loss without dates is spread over the window.
    pub(super) fn lost_within_us(&self, time: Incident, window: Window) -> f64 {
        if self.rule.sees_part_of_loss() && self.is_felt && 2 * self.incidents.overlap_us(time) >= time.length_us() {
            return time.lost_us as f64;
        }
        let dated: f64 = self.incidents.list().iter().map(|one| one.lost_within_us(time)).sum();
        let of_victim = |victim: &Victim| {
            let whole = Incident { from_us: window.from_us, to_us: window.to_us, lost_us: 0 };
            Some(Incident { lost_us: victim.loss?.lost_us, ..victim.extent.unwrap_or(whole) }.lost_within_us(time))
        };
        // The first one's dates are those of the incidents, which are finer.
        let others = self.victims.iter().skip(usize::from(!self.incidents.list().is_empty()));
        others.filter_map(of_victim).fold(if self.loss().is_some() { dated } else { 0.0 }, f64::max)
    }

    /// Whether its loss is large enough, and at the right time, to be why these incidents happened.
    pub(super) fn accounts_for(&self, incidents: &Incidents) -> bool {
        let is_enough = |(all, loss): (Incident, Loss)| all.is_accounted_for_by(loss.lost_us as f64);
        self.incidents.overlaps(incidents) && incidents.extent().zip(self.loss()).is_some_and(is_enough)
    }

    pub(super) fn weight(&self) -> (Severity, bool, u64, Basis) {
        (self.severity, self.is_felt && self.loss().is_some(), self.loss().map_or(0, |loss| loss.lost_us), self.basis)
    }

    pub(super) fn has_victim(&self, thread: ThreadIndex) -> bool {
        self.victims.iter().any(|victim| victim.thread == thread)
    }
}

//! The verdict: findings, what was skipped, each key thread's time, and mask changes.

mod events;
mod text;
mod times;

use language::comma_separated;
use schema::host::printable;
use serde::Serialize;

pub(super) use self::text::{finding_text, finding_title};
use self::{events::MaskEvent, times::KeyThread};
use super::info::host_name;
use crate::{
    format::{rounded, seconds},
    model::{
        Model,
        evidence::{Evidence, spells::Span},
        selection::Selection,
    },
    replay::recording::Recording,
    rules::{Basis, Finding, Lack, Rule, Severity, Verdict},
};

/// No recording of the host can show these.
fn not_examined() -> [&'static str; 3] {
    [t_str!("the network"), t_str!("the devices' own speed"), t_str!("waits for the GIL or other locks")]
}

#[derive(Serialize)]
pub struct VerdictView {
    /// One line.
    pub verdict: String,
    pub severity: Option<Severity>,
    pub findings: Vec<FindingView>,
    skipped: Vec<Skipped>,
    passed: Vec<Rule>,
    not_examined: [&'static str; 3],
    events: Vec<MaskEvent>,
    #[serde(skip)]
    threads: Vec<KeyThread>,
}

/// What `check` gives: the verdict, and enough to know which recording it is of.
#[derive(Serialize)]
pub struct Check<'a> {
    host: String,
    simulated: bool,
    from_s: f64,
    to_s: f64,
    #[serde(flatten)]
    verdict: &'a VerdictView,
    threads: &'a [KeyThread],
    warnings: &'a [String],
}

#[derive(Clone, Serialize)]
pub struct FindingView {
    pub rule: Rule,
    pub severity: Severity,
    pub basis: Basis,
    pub summary: String,
    pub evidence: Vec<String>,
    pub remedy: String,
    tids: Vec<u32>,
    pub devices: Vec<u32>,
    victims: Vec<VictimView>,
    culprits: Vec<CulpritView>,
    pub lost_s: Option<f64>,
    pub lost_pct: Option<f64>,
    from_s: f64,
    to_s: f64,
    spans: Vec<SpanView>,
    unattributed_pct: Option<f64>,
}

#[derive(Clone, Serialize)]
struct Task {
    tid: u32,
    pid: u32,
    name: String,
    process: String,
    device: Option<u32>,
    rank: Option<u32>,
}

#[derive(Clone, Serialize)]
struct VictimView {
    #[serde(flatten)]
    task: Task,
    lost_s: Option<f64>,
    lost_pct: Option<f64>,
    from_s: Option<f64>,
    to_s: Option<f64>,
}

#[derive(Clone, Serialize)]
struct CulpritView {
    #[serde(flatten)]
    task: Task,
    kind: &'static str,
    run_pct: Option<f64>,
}

#[derive(Clone, Serialize)]
struct SpanView {
    from_s: f64,
    to_s: f64,
}

#[derive(Serialize)]
struct Skipped {
    rule: Rule,
    #[serde(flatten)]
    lack: Lack,
}

impl VerdictView {
    pub fn new(recording: &Recording, model: &Model, evidence: &Evidence, selection: Option<&Selection>) -> Self {
        let verdict = Verdict::reach(recording, model, evidence, selection);
        let is_shown =
            |thread: usize| selection.is_none_or(|selection| selection.contains(&evidence.cast.process_of[thread]));
        Self {
            verdict: headline(&verdict, model, evidence),
            severity: verdict.severity(),
            findings: verdict
                .findings
                .iter()
                .map(|finding| FindingView::new(recording, model, evidence, finding))
                .collect(),
            skipped: verdict.skipped.iter().map(|&(rule, lack)| Skipped { rule, lack }).collect(),
            passed: verdict.passed,
            not_examined: not_examined(),
            events: events::mask_changes(recording, model, evidence, &is_shown),
            threads: times::key_threads(recording, model, evidence, &is_shown),
        }
    }

    pub fn as_check<'a>(&'a self, recording: &Recording, model: &'a Model) -> Check<'a> {
        Check {
            host: host_name(recording),
            simulated: model.hardware.machine.system.is_simulated,
            from_s: seconds(recording.offset_us(model.window.from_us)),
            to_s: seconds(recording.offset_us(model.window.to_us)),
            verdict: self,
            threads: &self.threads,
            warnings: &model.warnings,
        }
    }
}

fn headline(verdict: &Verdict, model: &Model, evidence: &Evidence) -> String {
    let counted = |severity: Severity| {
        let count = verdict.findings.iter().filter(|one| one.severity == severity).count();
        (count > 0).then(|| match severity {
            Severity::Critical => tn!(count, "{count} critical finding", "{count} critical findings"),
            Severity::Warning => tn!(count, "{count} warning", "{count} warnings"),
            Severity::Note => tn!(count, "{count} note", "{count} notes"),
        })
    };
    let counts =
        comma_separated([Severity::Critical, Severity::Warning, Severity::Note].into_iter().filter_map(counted));
    let saw_waits = !verdict.skipped.iter().any(|(rule, _)| *rule == Rule::CriticalThreadWaits);
    let clean = match () {
        _ if verdict.severity() > Some(Severity::Note) => return t!("{statement}.", statement = counts),
        _ if !evidence.cast.has_job => t_str!("No job was found to judge"),
        _ if !saw_waits || model.activity.measured_us == 0 => {
            t_str!("No problem was found, but waiting for a CPU could not be measured")
        }
        _ => t_str!("No problem was found on the host"),
    };
    if counts.is_empty() { t!("{statement}.", statement = clean) } else { t!("{clean}; {counts}.", clean, counts) }
}

impl FindingView {
    pub fn new(recording: &Recording, model: &Model, evidence: &Evidence, finding: &Finding) -> Self {
        let task = |thread: usize| {
            let (process, record) = (evidence.cast.process_of[thread], &model.activity.threads[thread].thread);
            Task {
                tid: record.id.tid,
                pid: record.pid,
                name: printable(&record.name),
                process: model.processes.list[process].name.clone(),
                device: model.jobs.members[process].device,
                rank: model.jobs.rank_of(process).and_then(|rank| rank.global_rank),
            }
        };
        let pct = |share: f64| rounded(100.0 * share);
        let offset_s = |at_us: u64| seconds(recording.offset_us(at_us));
        let victims = finding.victims.iter().map(|victim| VictimView {
            task: task(victim.thread),
            lost_s: victim.loss.map(|loss| seconds(loss.lost_us)),
            lost_pct: victim.loss.map(|loss| pct(loss.share)),
            from_s: victim.extent.map(|extent| offset_s(extent.from_us)),
            to_s: victim.extent.map(|extent| offset_s(extent.to_us)),
        });
        let victims: Vec<VictimView> = victims.collect();
        let culprits = finding.culprits.iter().map(|culprit| CulpritView {
            task: task(culprit.thread),
            kind: if culprit.is_short_lived { "short-lived" } else { "thread" },
            run_pct: culprit.run_share.map(pct),
        });
        let mut devices: Vec<u32> =
            victims.iter().filter_map(|victim| victim.task.device).chain(finding.devices.clone()).collect();
        devices.sort_unstable();
        devices.dedup();
        let whole = Span { from_us: model.window.from_us, to_us: model.window.to_us, lost_us: 0 };
        let extent = finding.spells.extent().unwrap_or(whole);
        Self {
            rule: finding.rule,
            severity: finding.severity,
            basis: finding.basis,
            summary: finding.summary.clone(),
            evidence: finding.evidence.clone(),
            remedy: finding.remedy.clone(),
            tids: victims.iter().map(|victim| victim.task.tid).collect(),
            devices,
            victims,
            culprits: culprits.collect(),
            lost_s: finding.loss().map(|loss| seconds(loss.lost_us)),
            lost_pct: finding.loss().map(|loss| pct(loss.share)),
            from_s: offset_s(extent.from_us),
            to_s: offset_s(extent.to_us),
            spans: finding
                .spells
                .spans()
                .iter()
                .map(|span| SpanView { from_s: offset_s(span.from_us), to_s: offset_s(span.to_us) })
                .collect(),
            unattributed_pct: finding.unattributed_share.map(pct),
        }
    }
}

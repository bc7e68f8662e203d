//! Whether a change helped: the comparison of two recordings as text, JSON and a page.

mod html;
mod spans;
mod text;

use language::comma_separated;
use schema::host::{DeviceId, Role, format_duration_us};
use serde::Serialize;

use self::spans::SpanRow;
use super::{before_after, info::host_name, verdict::FindingView};
use crate::{
    comparison::{Change, Comparison, Direction, FindingChange, FindingStatus, Measure, Owner, SettingChange, Side},
    format::{rounded, seconds},
    rules::Severity,
};

#[derive(Serialize)]
pub struct Diff {
    /// One line.
    verdict: String,
    regression: bool,
    improvement: bool,
    before: Source,
    after: Source,
    resolved: Vec<FindingRow>,
    new: Vec<FindingRow>,
    remaining: Vec<FindingRow>,
    unchecked: Vec<FindingRow>,
    changes: Vec<ChangeRow>,
    spans: Vec<SpanRow>,
    settings: Vec<SettingChange>,
    only_before: Vec<String>,
    only_after: Vec<String>,
}

#[derive(Serialize)]
struct Source {
    host: String,
    simulated: bool,
    start: String,
    duration_s: f64,
    warnings: Vec<String>,
    #[serde(skip)]
    line: String,
}

/// As in the later recording, if that has it.
#[derive(Serialize)]
struct FindingRow {
    #[serde(flatten)]
    finding: FindingView,
    /// For one that remains: how it was.
    was: Option<FindingView>,
    regression: bool,
}

#[derive(Serialize)]
struct ChangeRow {
    owner: String,
    device: Option<DeviceId>,
    role: Option<&'static str>,
    measure: Measure,
    before: f64,
    after: f64,
    noise: Option<f64>,
    change: Direction,
    regression: bool,
    /// Whether it counts towards the verdict.
    #[serde(skip)]
    is_decisive: bool,
}

impl Diff {
    pub fn new(before: &Side, after: &Side, comparison: Comparison) -> Self {
        let rows = |status: FindingStatus| {
            let changes = comparison.findings.iter().filter(|change| change.status == status);
            changes.filter_map(|change| FindingRow::new(change, before, after)).collect::<Vec<_>>()
        };
        let names = |owners: &[Owner]| owners.iter().map(Owner::to_string).collect();
        let mut changes: Vec<ChangeRow> = comparison.changes.iter().map(ChangeRow::new).collect();
        changes.sort_by_key(|row| (row.change.min(Direction::Same), !row.is_decisive, row.measure));
        let mut diff = Self {
            verdict: String::new(),
            regression: comparison.has_regression(),
            improvement: false,
            before: Source::new(before),
            after: Source::new(after),
            resolved: rows(FindingStatus::Resolved),
            new: rows(FindingStatus::New),
            remaining: rows(FindingStatus::Remaining),
            unchecked: rows(FindingStatus::Unchecked),
            changes,
            spans: comparison.steps.iter().map(SpanRow::new).collect(),
            only_before: names(&comparison.gone),
            only_after: names(&comparison.added),
            settings: comparison.settings,
        };
        let gains =
            comparison.changes.iter().any(|change| change.is_decisive() && change.direction == Direction::Better);
        let is_faster = comparison.steps.iter().any(|change| change.went(Direction::Better));
        diff.improvement = gains || is_faster || comparison.findings.iter().any(|change| change.is_improvement);
        diff.verdict = diff.headline();
        diff
    }

    fn headline(&self) -> String {
        let word = match before_after::outcome(self.regression, self.improvement) {
            Some(word) => word,
            _ if self.changes.is_empty() && self.spans.iter().all(|row| row.median_change.is_none()) => {
                t_str!("No thread is in both recordings")
            }
            _ if self.changes.iter().any(|row| row.is_decisive && row.change == Direction::Unknown) => {
                t_str!("Too short to tell")
            }
            _ => t_str!("No change beyond noise"),
        };
        let problems = |rows: &[FindingRow]| {
            Some(rows.iter().filter(|row| row.finding.severity > Severity::Note).count()).filter(|&count| count > 0)
        };
        let counts = [
            problems(&self.resolved).map(|count| tn!(count, "{count} problem resolved", "{count} problems resolved")),
            problems(&self.new).map(|count| tn!(count, "{count} new problem", "{count} new problems")),
            problems(&self.remaining)
                .map(|count| tn!(count, "{count} problem remaining", "{count} problems remaining")),
        ];
        match comma_separated(counts.into_iter().flatten()) {
            counts if counts.is_empty() => t!("{statement}.", statement = word),
            counts => t!("{outcome}: {counts}.", outcome = word, counts),
        }
    }

    fn finding_groups(&self) -> impl Iterator<Item = (FindingStatus, &'static str, &[FindingRow])> {
        let groups = [
            (FindingStatus::New, t_str!("New"), &self.new),
            (FindingStatus::Resolved, t_str!("Resolved"), &self.resolved),
            (FindingStatus::Remaining, t_str!("Remaining"), &self.remaining),
            (FindingStatus::Unchecked, t_str!("Not checked in the other recording"), &self.unchecked),
        ];
        groups
            .into_iter()
            .filter(|(.., rows)| !rows.is_empty())
            .map(|(status, title, rows)| (status, title, rows.as_slice()))
    }

    /// What could not be compared, and how far to trust what was.
    fn remarks(&self) -> Vec<String> {
        let lone = before_after::unmatched(&self.only_before, &self.only_after);
        let noise = t_str!(
            "Noise is the difference that the variation inside the two recordings could explain. A role's threads are \
             added up."
        );
        lone.into_iter().chain((!self.changes.is_empty()).then(|| noise.to_owned())).collect()
    }
}

impl Source {
    fn new(side: &Side) -> Self {
        let (host, window) = (host_name(&side.analysis.model.recording), side.analysis.model.window);
        let (simulated, start) = (
            side.analysis.model.hardware.machine.system.is_simulated,
            side.analysis.model.recording.wall_time(window.from_us),
        );
        let name = if simulated { t!("{host} (SIMULATED)", host) } else { host.clone() };
        let line = comma_separated([name, start.strftime("%F %T").to_string(), format_duration_us(window.length_us())]);
        let (start, duration_s) = (start.strftime("%FT%T%:z").to_string(), seconds(window.length_us()));
        Self { host, simulated, start, duration_s, warnings: side.analysis.model.warnings.clone(), line }
    }
}

impl FindingRow {
    fn new(change: &FindingChange, before: &Side, after: &Side) -> Option<Self> {
        let view = |side: &Side, finding| FindingView::new(&side.analysis.model, finding);
        let mut was = change.before.map(|finding| view(before, finding));
        let finding = change.after.map(|finding| view(after, finding)).or_else(|| was.take())?;
        Some(Self { finding, was, regression: change.is_regression })
    }

    /// What follows the rule's id.
    fn remark(&self) -> Option<String> {
        let was = self.was.as_ref().and_then(|was| {
            let loss = was.lost_s.and(was.cost.clone());
            let severity = (was.severity != self.finding.severity).then(|| was.severity.label().to_owned());
            Some(comma_separated(severity.into_iter().chain(loss))).filter(|text| !text.is_empty())
        });
        let parts = [
            self.finding.cost.clone(),
            was.map(|was| t!("before: {was}", was)),
            self.regression.then(|| t!("regression")),
        ];
        parts.into_iter().flatten().reduce(|one, other| t!("{one}; {other}", one, other))
    }
}

impl ChangeRow {
    fn new(change: &Change) -> Self {
        Self {
            owner: change.owner.to_string(),
            device: if let Owner::Device { id, .. } = change.owner { Some(id) } else { None },
            role: change.role.map(Role::name),
            measure: change.measure,
            before: rounded(change.before.mean),
            after: rounded(change.after.mean),
            noise: change.noise.map(rounded),
            change: change.direction,
            regression: change.is_regression(),
            is_decisive: change.is_decisive(),
        }
    }

    /// Who, role, measure, before, after, noise and change.
    fn cells(&self) -> [String; 7] {
        let (name, unit) = match self.measure {
            Measure::Wait => (t_str!("wait"), "%"),
            Measure::Utilisation => (t_str!("device busy"), "%"),
            Measure::RemoteMemory => (t_str!("remote memory"), "%"),
            Measure::Preemptions => (t_str!("pre-emptions"), "/s"),
            Measure::VoluntarySwitches => (t_str!("voluntary switches"), "/s"),
            Measure::Migrations => (t_str!("migrations"), "/s"),
            Measure::Blocked => (t_str!("blocked on storage"), "%"),
            Measure::ReadAwait => (t_str!("read await"), " ms"),
            Measure::ReadThroughput => (t_str!("read throughput"), " MB/s"),
            Measure::Reads => (t_str!("reads"), "/s"),
        };
        let number = |value: f64| format!("{value:.*}", usize::from(value < 100.0));
        let part = (self.before > 0.0 && self.after < self.before)
            .then(|| format!("{:.0}%", 100.0 * (self.after / self.before - 1.0)));
        let change = match self.change {
            Direction::Worse if self.regression => t!("REGRESSION"),
            Direction::Worse => t!("worse"),
            Direction::Better => part.map_or(t!("better"), |part| t!("better ({part})", part)),
            Direction::Changed => t!("changed"),
            Direction::Same => t!("same"),
            Direction::Unknown => t!("too short to tell"),
        };
        let [before, after] = [self.before, self.after].map(|value| number(value) + unit);
        let noise = self.noise.map_or("-".to_owned(), |noise| format!("±{}", number(noise)));
        [self.owner.clone(), self.role.unwrap_or("-").to_owned(), name.to_owned(), before, after, noise, change]
    }
}

//! Two traces side by side, as text, JSON and a page. The keys are those of two recordings' comparison.

use anyhow::Result;
use language::enumerated;
use parsers::traces::Route;
use schema::host::DeviceId;
use serde::Serialize;

use super::{Source, kernel_label};
use crate::{
    comparison::{
        Direction, FindingStatus,
        traces::{TraceChange, TraceComparison, TraceMeasure},
    },
    format::{pct, wrapped},
    model::trace::{DeviceTrace, Trace, duration, speed},
    rules::Verdict,
    views::{before_after, table::Table, template, verdict::FindingView},
};

const KERNEL_CHARS: usize = 48;

#[derive(Serialize)]
pub struct TraceDiff {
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
    different_work: Vec<String>,
    only_before: Vec<String>,
    only_after: Vec<String>,
}

#[derive(Serialize)]
struct FindingRow {
    #[serde(flatten)]
    finding: FindingView,
    was: Option<FindingView>,
    regression: bool,
}

#[derive(Serialize)]
struct ChangeRow {
    owner: String,
    device: DeviceId,
    measure: TraceMeasure,
    direction: Option<Route>,
    kernel: Option<String>,
    before: f64,
    after: f64,
    change: Direction,
    decisive: bool,
    regression: bool,
}

#[derive(Serialize)]
struct Page<'a> {
    diff: &'a TraceDiff,
    sources: [(&'static str, &'a str, &'a [String]); 2],
    /// Heading, title, summary and tone.
    findings: Vec<(&'static str, String, &'a str, Direction)>,
    /// Cells, tone and the two bars' widths in percent.
    rows: Vec<([String; 5], Direction, [f64; 2])>,
    remarks: Vec<String>,
}

impl TraceDiff {
    pub fn new(before: &Trace, after: &Trace, comparison: &TraceComparison) -> Self {
        let rows = |status: FindingStatus| {
            let row = || {
                let mut was = finding_of(before);
                let finding = finding_of(after).or_else(|| was.take())?;
                Some(FindingRow { finding, was, regression: comparison.is_finding_regression })
            };
            Vec::from_iter((comparison.status == Some(status)).then(row).flatten())
        };
        let labels = |devices: &[&DeviceTrace]| devices.iter().map(|device| device.label()).collect();
        let (regression, improvement) = (comparison.has_regression(), comparison.has_improvement());
        let outcome = match before_after::outcome(regression, improvement) {
            Some(word) => word,
            _ if comparison.changes.is_empty() => t_str!("No device is in both traces"),
            _ => t_str!("No change large enough to matter"),
        };
        let changes: Vec<ChangeRow> = comparison.changes.iter().map(ChangeRow::new).collect();
        let moved = changes.iter().filter(|row| row.decisive && row.change != Direction::Same);
        let verdict = match moved.min_by_key(|row| row.change) {
            Some(row) => t!("{outcome}: {counts}.", outcome, counts = row.phrase()),
            None => t!("{statement}.", statement = outcome),
        };
        Self {
            verdict,
            regression,
            improvement,
            before: Source::new(before),
            after: Source::new(after),
            resolved: rows(FindingStatus::Resolved),
            new: rows(FindingStatus::New),
            remaining: rows(FindingStatus::Remaining),
            unchecked: rows(FindingStatus::Unchecked),
            changes,
            different_work: labels(&comparison.unlike),
            only_before: labels(&comparison.gone),
            only_after: labels(&comparison.added),
        }
    }

    fn findings(&self) -> Vec<(&'static str, String, &str, Direction)> {
        let groups = [
            (t_str!("New"), &self.new, Direction::Same),
            (t_str!("Resolved"), &self.resolved, Direction::Better),
            (t_str!("Remaining"), &self.remaining, Direction::Same),
            (t_str!("Not checked in the other trace"), &self.unchecked, Direction::Same),
        ];
        let cards = groups.into_iter().filter_map(|(heading, rows, tone)| {
            let FindingRow { finding, was, regression } = rows.first()?;
            let was = was.as_ref().and_then(|was| Some(t!("before: {was}", was = was.cost.as_ref()?)));
            let remark =
                finding.cost.clone().into_iter().chain(was).reduce(|one, other| t!("{one}; {other}", one, other));
            let title = finding.title(remark);
            Some((heading, title, &*finding.summary, if *regression { Direction::Worse } else { tone }))
        });
        cards.collect()
    }

    fn remarks(&self) -> Vec<String> {
        let has_pace = self.changes.iter().any(|row| row.measure == TraceMeasure::KernelsPerS);
        let remarks = [
            has_pace.then(|| t!("Where both traces run the same kernels, throughput in kernels a second decides.")),
            (!self.different_work.is_empty()).then(|| {
                t!(
                    "The work differs on {names}, so the share of compute decides. Measure the job's throughput too.",
                    names = enumerated(&self.different_work)
                )
            }),
        ];
        remarks.into_iter().flatten().chain(before_after::unmatched(&self.only_before, &self.only_after)).collect()
    }

    pub fn text(&self) -> String {
        let mut text = before_after::head_text(&self.verdict, &self.before.line, &self.after.line);
        for (heading, title, summary, _) in self.findings() {
            text += &format!("\n{heading}\n  {title}\n{}", wrapped(summary, "    ", "    "));
        }
        let mut table =
            Table::new(&[t_str!("DEVICE"), t_str!("MEASURE"), t_str!(">BEFORE"), t_str!(">AFTER"), t_str!("CHANGE")]);
        let is_shown = |row: &&ChangeRow| row.kernel.is_none() || row.change != Direction::Same;
        self.changes.iter().filter(is_shown).for_each(|row| table.row(row.cells()));
        if !self.changes.is_empty() {
            text += &format!("\n{}\n{table}", t_str!("Measures"));
        }
        text + "\n" + &before_after::remarks_text(&self.remarks())
    }

    pub fn html(&self) -> Result<String> {
        let row = |row: &ChangeRow| {
            let full = if row.is_share() { 100.0 } else { row.before.max(row.after).max(f64::MIN_POSITIVE) };
            (row.cells(), row.change, before_after::bars(row.before, row.after, full))
        };
        let page = Page {
            diff: self,
            sources: [(t_str!("Before"), &self.before), (t_str!("After"), &self.after)]
                .map(|(title, side)| (title, &*side.line, &*side.warnings)),
            findings: self.findings(),
            rows: self.changes.iter().map(row).collect(),
            remarks: self.remarks(),
        };
        template::render(include_str!("diff.html"), template::PLAIN_STYLE, &page)
    }
}

impl ChangeRow {
    fn new(change: &TraceChange) -> Self {
        let [before, after] = [change.before, change.after].map(|value| (value * 1e3).round() / 1e3);
        Self {
            owner: change.device.label(),
            device: change.device.id,
            measure: change.measure,
            direction: change.route,
            kernel: change.kernel.map(str::to_owned),
            before,
            after,
            change: change.direction,
            decisive: change.is_decisive,
            regression: change.is_decisive && change.direction == Direction::Worse,
        }
    }

    fn is_share(&self) -> bool {
        !matches!(self.measure, TraceMeasure::KernelsPerS | TraceMeasure::CopyBytesPerS | TraceMeasure::KernelMeanUs)
    }

    /// `+25%`, for what is not itself a percentage.
    fn part(&self) -> Option<String> {
        (!self.is_share() && self.before > 0.0).then(|| format!("{:+.0}%", 100.0 * (self.after / self.before - 1.0)))
    }

    fn phrase(&self) -> String {
        let [device, measure, before, after, _] = self.cells();
        match self.part() {
            Some(part) => t!("{measure} on {device} changed by {part}", measure, device, part),
            None => t!("{measure} on {device} went from {before} to {after}", measure, device, before, after),
        }
    }

    /// Device, measure, before, after and change.
    fn cells(&self) -> [String; 5] {
        let name = match self.measure {
            TraceMeasure::KernelsPerS => t!("throughput"),
            TraceMeasure::ComputePct => t!("compute"),
            TraceMeasure::ExposedCopyPct => t!("copies alone"),
            TraceMeasure::ExposedCommunicationPct => t!("communication alone"),
            TraceMeasure::IdlePct => t!("idle"),
            TraceMeasure::OverlapPct => t!("overlap"),
            TraceMeasure::CopyBytesPerS => {
                t!("bandwidth, {direction}", direction = self.direction.unwrap_or(Route::Unknown).label())
            }
            TraceMeasure::KernelMeanUs => {
                t!("mean of {kernel}", kernel = kernel_label(self.kernel.as_deref().unwrap_or_default(), KERNEL_CHARS))
            }
        };
        let [before, after] = [self.before, self.after].map(|value| match self.measure {
            TraceMeasure::KernelsPerS => format!("{value:.*}/s", if value < 100.0 { 2 } else { 0 }),
            TraceMeasure::CopyBytesPerS => speed(value),
            TraceMeasure::KernelMeanUs => duration((value * 1e3).round() as i64),
            _ => pct(Some(value)),
        });
        let word = match self.change {
            Direction::Worse if self.regression => t!("REGRESSION"),
            Direction::Worse => t!("worse"),
            Direction::Better => t!("better"),
            Direction::Changed => t!("changed"),
            Direction::Same | Direction::Unknown => t!("same"),
        };
        let change = match self.part().filter(|_| self.change != Direction::Same) {
            Some(remark) => t!("{name} ({remark})", name = word, remark),
            None => word,
        };
        [self.owner.clone(), name, before, after, change]
    }
}

fn finding_of(trace: &Trace) -> Option<FindingView> {
    Verdict::of_trace(trace).findings.first().map(FindingView::of_trace)
}

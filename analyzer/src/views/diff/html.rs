//! The comparison as one page that loads nothing from outside.

use anyhow::Result;
use serde::Serialize;

use super::{ChangeRow, Diff, FindingRow, spans};
use crate::{
    comparison::{Direction, FindingStatus, Measure},
    format::or_dash,
    views::{before_after, table::Table, template},
};

#[derive(Serialize)]
struct Page<'a> {
    diff: &'a Diff,
    sources: [(&'static str, &'a str, &'a [String]); 2],
    findings: Vec<(&'static str, Vec<Card<'a>>)>,
    /// Its name, before and after.
    settings: Vec<[String; 3]>,
    spans: Option<Table>,
    changed: Vec<Row>,
    unchanged: Vec<Row>,
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct Card<'a> {
    title: String,
    remark: String,
    summary: &'a str,
    change: Direction,
}

impl<'a> Card<'a> {
    fn new(row: &'a FindingRow, is_resolved: bool) -> Self {
        let change = match () {
            _ if is_resolved => Direction::Better,
            _ if row.regression => Direction::Worse,
            _ => Direction::Same,
        };
        Self {
            title: row.finding.title(None),
            remark: row.remark().unwrap_or_default(),
            summary: &row.finding.summary,
            change,
        }
    }
}

#[derive(Serialize)]
struct Row {
    cells: [String; 7],
    change: Direction,
    /// Before and after, in percent of the bar's full width.
    bars: [f64; 2],
}

impl Diff {
    pub fn html(&self) -> Result<String> {
        let row = |row: &ChangeRow| {
            // Shares have their own scale. Rates of one kind are drawn against the largest.
            let alike = self.changes.iter().filter(|other| other.measure == row.measure);
            let is_share =
                matches!(row.measure, Measure::Wait | Measure::Utilisation | Measure::RemoteMemory | Measure::Blocked);
            let full =
                alike.flat_map(|other| [other.before, other.after]).fold(if is_share { 100.0 } else { 1.0 }, f64::max);
            Row { cells: row.cells(), change: row.change, bars: before_after::bars(row.before, row.after, full) }
        };
        let (unchanged, changed) = self.changes.iter().map(row).partition(|row| row.change == Direction::Same);

        let page = Page {
            diff: self,
            sources: [(t_str!("Before"), &self.before), (t_str!("After"), &self.after)]
                .map(|(title, side)| (title, &*side.line, &*side.warnings)),
            findings: self
                .finding_groups()
                .map(|(status, title, rows)| {
                    (title, rows.iter().map(|row| Card::new(row, status == FindingStatus::Resolved)).collect())
                })
                .collect(),
            settings: self
                .settings
                .iter()
                .map(|setting| {
                    [setting.label.to_owned(), or_dash(setting.before.as_ref()), or_dash(setting.after.as_ref())]
                })
                .collect(),
            spans: spans::table(&self.spans),
            changed,
            unchanged,
            remarks: self.remarks(),
        };
        template::render(include_str!("page.html"), template::PLAIN_STYLE, &page)
    }
}

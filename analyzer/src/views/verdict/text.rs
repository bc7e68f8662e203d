//! The verdict in words and tables, for the terminal and the page.

use language::enumerated;
use schema::host::format_duration_us;
use unicode_width::UnicodeWidthStr;

use super::{FindingView, VerdictView, events, times};
use crate::{
    format::wrapped,
    rules::{Basis, Severity},
    views::table::Table,
};

const THREADS_IN_TERMINAL: usize = 12;
const EVENTS_IN_TERMINAL: usize = 8;

impl FindingView {
    /// What it costs, in a few words.
    pub fn cost(&self) -> Option<String> {
        let lost = self.lost_s.map(|lost_s| t!("{amount} lost", amount = format_duration_us((lost_s * 1e6) as u64)));
        lost.or((self.basis == Basis::Exposure).then(|| t!("cost not measured")))
    }

    pub fn title(&self, remark: Option<String>) -> String {
        finding_title(self.severity, self.rule.id(), remark)
    }

    pub fn text(&self) -> String {
        finding_text(self.title(self.cost()), &self.summary, &self.evidence, &self.remedy)
    }
}

/// `WARNING unbound (remark)`.
pub fn finding_title(severity: Severity, rule: &str, remark: Option<String>) -> String {
    let name = format!("{} {rule}", severity.label().to_uppercase());
    match remark {
        Some(remark) => t!("{name} ({remark})", name, remark),
        None => name,
    }
}

pub fn finding_text(title: String, summary: &str, evidence: &[String], remedy: &str) -> String {
    let mut text = title + "\n" + &wrapped(summary, "  ", "  ");
    text.extend(evidence.iter().map(|line| wrapped(line, "  - ", "    ")));
    let label = format!("  {}", t_str!("Next: "));
    text + &wrapped(remedy, &label, &" ".repeat(label.width()))
}

impl VerdictView {
    /// The headline and the findings.
    pub fn findings_text(&self) -> String {
        let findings = self.findings.iter().map(|finding| format!("\n{}", finding.text()));
        format!("{}\n{}", t!("Verdict: {verdict}", verdict = self.verdict), findings.collect::<String>())
    }

    pub fn text(&self) -> String {
        let mut text = self.findings_text();
        let parts = [
            (t_str!("Key threads"), self.threads_table(THREADS_IN_TERMINAL)),
            (t_str!("Mask changes"), self.events_table(EVENTS_IN_TERMINAL)),
        ];
        for (title, (table, left_out)) in parts.into_iter().filter_map(|(title, part)| Some((title, part?))) {
            text += &format!("\n{title}\n{table}{}", left_out.map_or(String::new(), |note| note + "\n"));
        }
        text + "\n" + &self.scope_text()
    }

    pub fn scope_text(&self) -> String {
        self.scope().iter().map(|line| wrapped(line, "", "  ")).collect()
    }

    /// What was and was not judged. Rules that lack the same thing share a line.
    pub fn scope(&self) -> Vec<String> {
        let mut lacks = Vec::new();
        for skipped in &self.skipped {
            if !lacks.contains(&skipped.lack) {
                lacks.push(skipped.lack);
            }
        }
        let skipped = lacks.into_iter().map(|lack| {
            let rules = self.skipped.iter().filter(|skipped| skipped.lack == lack).map(|skipped| skipped.rule.id());
            t!(
                "Skipped {rules}: {reason}. {remedy}.",
                rules = enumerated(rules),
                reason = lack.reason,
                remedy = lack.remedy
            )
        });
        let rest = t!(
            "{rules} found nothing. Not examined: {subjects}.",
            rules = tn!(self.passed.len(), "{count} rule", "{count} rules"),
            subjects = enumerated(self.not_examined)
        );
        skipped.chain([rest]).collect()
    }

    /// With a note of what it leaves out; `None` if it would be empty.
    pub fn threads_table(&self, most_rows: usize) -> Option<(Table, Option<String>)> {
        excerpt(&self.threads, most_rows, times::table)
    }

    pub fn events_table(&self, most_rows: usize) -> Option<(Table, Option<String>)> {
        excerpt(&self.events, most_rows, events::table)
    }
}

fn excerpt<T>(rows: &[T], most_rows: usize, table: fn(&[T]) -> Table) -> Option<(Table, Option<String>)> {
    let (shown, left_out) = rows.split_at(rows.len().min(most_rows));
    let note = (!left_out.is_empty())
        .then(|| t!("{count} more are in `analyzer check --format json`.", count = left_out.len()));
    (!shown.is_empty()).then(|| (table(shown), note))
}

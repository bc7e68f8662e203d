//! From the bytes of one source to its step records.

use schema::bundle::Step;

use super::{
    lines::{Arrival, Line, LineSplitter},
    series::SeriesTable,
};
use crate::step_pattern::Pattern;

pub struct StepParser {
    pattern: Pattern,
    lines: LineSplitter,
    series: SeriesTable,
    pub totals: Totals,
}

/// What the user is told of at the end.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    /// Of a log.
    pub was_opened: bool,
    pub has_text: bool,
    pub has_lost_text: bool,
    pub line_count: u64,
    /// Fewer than the lines where those came in lumps.
    pub record_count: u64,
}

impl StepParser {
    pub fn new(pattern: Pattern, source: u32) -> Self {
        let series = SeriesTable::new(source, pattern.skips_nested_bars());
        Self { pattern, lines: LineSplitter::default(), series, totals: Totals::default() }
    }

    pub fn push(&mut self, bytes: &[u8], arrival: Arrival) {
        self.totals.has_text |= !bytes.is_empty();
        self.lines.push(bytes, arrival, &mut |line| add_if_matching(&self.pattern, &line, &mut self.series));
    }

    pub fn end_line(&mut self) {
        self.lines.end_line(&mut |line| add_if_matching(&self.pattern, &line, &mut self.series));
    }

    /// For when reading starts in the middle of a line.
    pub fn skip_line(&mut self) {
        self.lines.skip_line();
    }

    pub fn note_lost_text(&mut self) {
        self.totals.has_lost_text = true;
        self.lines.skip_line();
        self.series.end_runs();
    }

    /// The records that are complete at this time.
    pub fn take_steps(&mut self, now_us: u64) -> Vec<Step> {
        let steps = self.series.take_steps(now_us);
        self.totals.record_count += steps.len() as u64;
        self.totals.line_count += steps.iter().map(|step| u64::from(step.line_count)).sum::<u64>();
        steps
    }
}

fn add_if_matching(pattern: &Pattern, line: &Line, series: &mut SeriesTable) {
    if let Some(found) = pattern.find(line.text) {
        series.add(line, &found);
    }
}

//! The report's part on the traces that were given with the recording.

use anyhow::Result;
use language::joined;
use serde::Serialize;

use super::Report;
use crate::{
    model::{device_gaps::Alignment, trace::Trace},
    rules::Severity,
    views::{aligned::AlignedTrace, strips::Strip, table::Listing},
};

#[derive(Serialize)]
pub struct TracePanel<'a> {
    aligned: &'a AlignedTrace,
    chart: &'a [Strip],
    gaps: Option<Listing>,
    tables: Vec<Listing>,
    /// The severity of each of the trace's findings, in words.
    severities: Vec<&'static str>,
}

impl Report<'_> {
    pub fn add_trace(&mut self, file: String, trace: &Trace, given: Option<Alignment>) -> Result<&AlignedTrace> {
        self.traces.push(AlignedTrace::new(self.analysis, file, trace, given)?);
        Ok(&self.traces[self.traces.len() - 1])
    }

    /// The worst of the host's findings and the traces'.
    pub fn severity(&self) -> Option<Severity> {
        self.traces.iter().map(|aligned| aligned.trace.severity).fold(self.verdict.severity, Ord::max)
    }

    pub(super) fn traces_text(&self) -> String {
        joined(self.traces.iter().map(|aligned| aligned.text(&self.model.recording)), "\n")
    }

    pub(super) fn trace_panels(&self) -> Vec<TracePanel<'_>> {
        let panels = self.traces.iter().map(|aligned| TracePanel {
            aligned,
            chart: &aligned.chart,
            gaps: aligned.gaps_table(&self.model.recording).map(|table| Listing::new("", table, None)),
            tables: aligned.trace.tables().into_iter().map(Listing::plain).collect(),
            severities: aligned.trace.findings.iter().map(|finding| finding.severity.label()).collect(),
        });
        panels.collect()
    }
}

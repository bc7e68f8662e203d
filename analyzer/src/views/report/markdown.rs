//! The report as Markdown.

use super::{RANKS_IN_TERMINAL, Report};
use crate::views::{markdown::*, ranks, topology, waiters};

impl Report<'_> {
    /// Always under 60 KB.
    pub fn markdown(&self) -> String {
        let opening = self.verdict.markdown(&t!("pinscope report"), self.info.simulated);

        let hardware = &self.model.hardware;
        let versions = format!("{}analyzer {}\n", self.info.text(), env!("CARGO_PKG_VERSION"));
        let waiters = if self.waiters.is_empty() { String::new() } else { waiters::table(&self.waiters).to_string() };
        let ranks = ranks::listing(&self.ranks, RANKS_IN_TERMINAL);
        let ranks = if self.ranks.is_empty() {
            String::new()
        } else {
            format!("{}{}", ranks.table, ranks.note.unwrap_or_default())
        };
        let more = [
            (t!("Host and versions"), versions, OTHER_BLOCK_BYTES, "info"),
            (t!("Device traces"), self.traces_text(), SHORT_BLOCK_BYTES, "report --format text"),
            (t!("Marks"), self.marks_text(), SHORT_BLOCK_BYTES, "report --format text"),
            (t!("Limits of the recording"), self.info.warnings.join("\n"), OTHER_BLOCK_BYTES, "info"),
            (t!("Longest waits for a CPU"), waiters, OTHER_BLOCK_BYTES, "report --format json"),
            (t!("Ranks"), ranks, OTHER_BLOCK_BYTES, "report --format text"),
            (t!("Topology"), topology::text(&hardware.machine, &hardware.devices), TOPOLOGY_BYTES, "topology"),
        ];
        opening + &sections(more)
    }
}

/// For a CSV of upstream's collector, which gives only the affinity table.
pub fn snapshot_markdown(table: &str) -> String {
    format!("# {}\n{}", t!("pinscope report"), block(table, ONLY_BLOCK_BYTES, "affinity"))
}

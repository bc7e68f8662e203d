//! Markdown that is small enough for the body of an issue.
//!
//! All that was recorded goes into code blocks, where nothing becomes a link, a tag or a mention.

use crate::format::shortened;

/// The blocks' shares leave room for the headings and notes around them.
const FINDINGS_BYTES: usize = 16_000;
const FINDING_BYTES: usize = 4_000;
pub const TOPOLOGY_BYTES: usize = 12_000;
pub const OTHER_BLOCK_BYTES: usize = 3_500;
pub const SHORT_BLOCK_BYTES: usize = 2_000;
pub const ONLY_BLOCK_BYTES: usize = 54_000;
const LINE_CHARS: usize = 400;

/// Each is a title, a body, its share of bytes, and the command that prints all of it. Empty ones are left out.
pub fn sections(sections: impl IntoIterator<Item = (String, String, usize, &'static str)>) -> String {
    let filled = sections.into_iter().filter(|section| !section.1.is_empty());
    filled
        .map(|(title, body, most_bytes, command)| format!("\n## {title}\n{}", block(&body, most_bytes, command)))
        .collect()
}

/// The worst come first, so it is the mildest that are left out.
pub fn findings(findings: Vec<String>) -> String {
    let mut text = String::new();
    for (shown_count, finding) in findings.iter().enumerate() {
        let block = block(finding, FINDING_BYTES, "check");
        if text.len() + block.len() > FINDINGS_BYTES {
            let note = tn!(
                findings.len() - shown_count,
                "{count} more finding is left out; `analyzer check` prints all.",
                "{count} more findings are left out; `analyzer check` prints all."
            );
            return format!("{text}\n{note}\n");
        }
        text += &block;
    }
    text
}

/// The lines that fit in `most_bytes` with their fences, and a note of what does not.
pub fn block(body: &str, most_bytes: usize, command: &str) -> String {
    let (mut kept, mut fence_length, mut kept_count) = (String::new(), 3, 0);
    for line in body.lines().map(|line| shortened(line, LINE_CHARS)) {
        // Only a run of backticks as long as the fence can end the block.
        let needed_length = line.split(|c| c != '`').map(|run| run.len() + 1).fold(fence_length, usize::max);
        if kept.len() + line.len() + 2 * needed_length > most_bytes {
            break;
        }
        (kept, fence_length, kept_count) = (kept + &line + "\n", needed_length, kept_count + 1);
    }
    let fence = "`".repeat(fence_length);
    let note = match body.lines().count() - kept_count {
        0 => String::new(),
        count => {
            let note = tn!(
                count,
                "{count} more line is left out; `analyzer {command}` prints all.",
                "{count} more lines are left out; `analyzer {command}` prints all.",
                command
            );
            format!("\n{note}\n")
        }
    };
    format!("\n{fence}text\n{kept}{fence}\n{note}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_end_its_block() {
        assert_eq!(block("````\n<b>", 100, "check"), "\n`````text\n````\n<b>\n`````\n");
    }

    #[test]
    fn the_largest_report_is_under_60_kb_and_says_what_it_left_out() {
        let flood = format!("{}{}\n", "`".repeat(150), "数".repeat(900)).repeat(500);
        let text = findings(vec![flood.clone(); 100])
            + &block(&flood, TOPOLOGY_BYTES, "topology")
            + &block(&"x\n".repeat(9000), OTHER_BLOCK_BYTES, "info").repeat(5)
            + &block(&"x\n".repeat(9000), SHORT_BLOCK_BYTES, "info").repeat(5);
        assert!(text.len() < 58_000, "{}", text.len());
        assert!(text.contains("more findings are left out") && text.contains("more lines are left out"));
        assert!(block(&flood, ONLY_BLOCK_BYTES, "affinity").len() < 58_000);
    }
}

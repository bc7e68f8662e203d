//! What the user is told about a source that gave no steps, or poor times for them.

use schema::bundle::StepSource;

use super::parser::Totals;
use crate::step_pattern::Pattern;

/// Fewer lines say nothing of how the job buffers.
const MIN_LINES_FOR_LUMPS: u64 = 10;

/// A log has one of `totals`, and a command's output one or two. `None` if a reader did not answer.
pub fn of_source(name: &str, totals: Option<Vec<Totals>>, source: &StepSource) -> Vec<String> {
    let Some(totals) = totals else { return vec![format!("{name} did not answer, so its last steps are missing")] };
    let mut warnings = Vec::new();
    let line_count: u64 = totals.iter().map(|totals| totals.line_count).sum();
    let record_count: u64 = totals.iter().map(|totals| totals.record_count).sum();
    if source.path.is_some() && !totals.iter().any(|totals| totals.was_opened) {
        warnings.push(format!("--step-log {name} never appeared, or could not be read"));
    } else if !totals.iter().any(|totals| totals.has_text) {
        warnings.push(format!("--step-match never matched: nothing was added to {name}"));
    } else if line_count == 0 {
        let names = source.pattern_name.is_none().then(|| format!("; the named patterns are {}", Pattern::names()));
        warnings.push(format!("--step-match never matched in {name}{}", names.unwrap_or_default()));
    } else if line_count >= MIN_LINES_FOR_LUMPS && line_count >= 2 * record_count {
        warnings.push(format!(
            "the steps in {name} arrived in lumps, of {} lines on average, so single steps have no times; \
             if the job buffers its output, try PYTHONUNBUFFERED=1 or stdbuf -oL",
            line_count / record_count
        ));
    }
    if totals.iter().any(|totals| totals.has_lost_text) {
        warnings.push(format!("the recorder fell behind {name}, so some steps are missing"));
    }
    warnings
}

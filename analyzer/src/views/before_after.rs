//! What the comparisons of two recordings and of two traces say alike.

use language::enumerated;

use crate::format::wrapped;

/// `None` where nothing got better or worse, for which each comparison has its own reasons.
pub fn outcome(regression: bool, improvement: bool) -> Option<&'static str> {
    match (regression, improvement) {
        (true, true) => Some(t_str!("Better in part, with a regression")),
        (true, false) => Some(t_str!("Regression")),
        (false, true) => Some(t_str!("Better")),
        (false, false) => None,
    }
}

pub fn head_text(verdict: &str, before: &str, after: &str) -> String {
    let lines = [
        t!("Verdict: {verdict}", verdict),
        t!("Before:  {source}", source = before),
        t!("After:   {source}", source = after),
    ];
    lines.join("\n") + "\n"
}

pub fn remarks_text(remarks: &[String]) -> String {
    remarks.iter().map(|remark| wrapped(remark, "", "")).collect()
}

/// Remarks on what only one side has.
pub fn unmatched(only_before: &[String], only_after: &[String]) -> Vec<String> {
    let names = |names: &[String]| (!names.is_empty()).then(|| enumerated(names));
    let remarks = [
        names(only_before).map(|names| t!("Only before, so not compared: {names}.", names)),
        names(only_after).map(|names| t!("Only after, so not compared: {names}.", names)),
    ];
    remarks.into_iter().flatten().collect()
}

/// The two bars' widths, in percent of the width that stands for `full`.
pub fn bars(before: f64, after: f64, full: f64) -> [f64; 2] {
    [before, after].map(|value| (100.0 * value / full).round())
}

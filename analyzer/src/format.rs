//! How values are spelled wherever people read them. Unknown is a dash, never a zero.

use std::fmt::Display;

use language::lines;

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub fn pct(share_pct: Option<f64>) -> String {
    or_dash(share_pct.map(|share_pct| format!("{share_pct:.1}%")))
}

/// For JSON and tables of data, where more digits would only be noise.
pub fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

pub fn in_pct(share: f64) -> f64 {
    rounded(100.0 * share)
}

pub fn seconds(time_us: u64) -> f64 {
    (time_us / 1000) as f64 / 1000.0
}

/// `1:05` or `1:05.5`: minutes and seconds into the recording, as `--from` takes them.
pub fn offset(offset_s: f64) -> String {
    let tenths = (offset_s * 10.0).round() as u64;
    format!("{}:{:02}.{}", tenths / 600, tenths / 10 % 60, tenths % 10).trim_end_matches(".0").to_owned()
}

/// `worker_12` and `worker_3` are of one kind.
pub fn stem(name: &str) -> &str {
    let stem =
        name.split('/').next().unwrap_or(name).trim_end_matches(|c: char| c.is_ascii_digit() || "_-: ".contains(c));
    if stem.is_empty() { name } else { stem }
}

pub fn shortened(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Breaks a paragraph into lines that fit a terminal, each after its indent. Commands in backticks stay whole.
pub fn wrapped(text: &str, first_indent: &str, indent: &str) -> String {
    const COLUMNS: usize = 110;
    lines(text, (first_indent, indent), COLUMNS, |_| true).join("\n") + "\n"
}

/// A spreadsheet would run a cell that starts like a formula, so such a cell gets an apostrophe.
pub fn csv_text(text: &str) -> String {
    let starts_like_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text != "-";
    if starts_like_formula { format!("'{text}") } else { text.to_owned() }
}

/// As one part of a link's path, or as a value in the name of a partition's folder.
pub fn percent_encoded(text: &str) -> String {
    // Letters of any script stay, since Spark would decode their bytes one by one.
    let encoded = |c: char| match c.is_alphanumeric() || "._-".contains(c) {
        true => c.to_string(),
        false => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
    };
    text.chars().map(encoded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_and_formulas() {
        assert_eq!([0.0, 59.97, 65.5, 3600.0].map(offset), ["0:00", "1:00", "1:05.5", "60:00"]);
        assert_eq!(["=1+1", "-bash", "-", "a=b"].map(csv_text), ["'=1+1", "'-bash", "-", "a=b"]);
    }
}

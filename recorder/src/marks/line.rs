//! One line of a marks file: `[@UNIX_SECONDS] [#WRITER] [start|end|mark] TEXT`.

use schema::{bundle::MarkKind, host::mask_secrets};

const MAX_TEXT_CHARS: usize = 200;

const KINDS: [(&str, MarkKind); 3] = [("start", MarkKind::Start), ("end", MarkKind::End), ("mark", MarkKind::Moment)];

#[derive(Debug, PartialEq)]
pub struct Line {
    pub unix_us: Option<i64>,
    pub writer: u64,
    pub kind: MarkKind,
    pub text: String,
}

impl Line {
    /// Any line that is not blank is a mark: what is not understood is its text.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let line = String::from_utf8_lossy(bytes);
        let mut rest = line.trim_start_matches('\u{feff}').trim();
        let unix_us = take_word(&mut rest, |word| microseconds(word.strip_prefix('@')?));
        let writer = take_word(&mut rest, |word| word.strip_prefix('#')?.parse().ok()).unwrap_or(0);
        let kind = take_word(&mut rest, |word| Some(KINDS.iter().find(|(name, _)| *name == word)?.1));
        let text: String =
            String::from_utf8_lossy(&mask_secrets(rest.as_bytes())).chars().take(MAX_TEXT_CHARS).collect();
        (!text.is_empty()).then(|| Self { unix_us, writer, kind: kind.unwrap_or(MarkKind::Moment), text })
    }
}

/// The line that says this, with its line end.
pub fn format(unix_us: i64, writer: u64, kind: MarkKind, text: &str) -> String {
    let word = KINDS.iter().find(|(_, other)| *other == kind).map_or("", |(word, _)| word);
    format!(
        "@{}.{:06} #{writer} {word} {}\n",
        unix_us / 1_000_000,
        unix_us % 1_000_000,
        text.replace(['\n', '\r'], " ")
    )
}

/// The last word is always text.
fn take_word<T>(rest: &mut &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let (word, after) = rest.split_once([' ', '\t'])?;
    parse(word).inspect(|_| *rest = after.trim_start())
}

/// A C program under some locales prints a decimal comma.
fn microseconds(seconds: &str) -> Option<i64> {
    let (whole, fraction) = seconds.split_once(['.', ',']).unwrap_or((seconds, ""));
    let mut digits = fraction.chars().chain(['0'; 6]).take(6);
    let fraction_us = digits.try_fold(0, |sum, digit| Some(sum * 10 + i64::from(digit.to_digit(10)?)))?;
    Some(whole.parse::<i64>().ok()?.saturating_mul(1_000_000).saturating_add(fraction_us))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(line: &str) -> (Option<i64>, u64, MarkKind, String) {
        let line = Line::parse(line.as_bytes()).unwrap();
        (line.unix_us, line.writer, line.kind, line.text)
    }

    #[test]
    fn every_part_but_the_text_may_be_left_out() {
        assert_eq!(parts("@12.5 #812 start step 3\r"), (Some(12_500_000), 812, MarkKind::Start, "step 3".into()));
        assert_eq!(parts("@12,000001999\tend 步"), (Some(12_000_001), 0, MarkKind::End, "步".into()));
        assert_eq!(parts("\u{feff}saved a checkpoint"), (None, 0, MarkKind::Moment, "saved a checkpoint".into()));
        assert_eq!(parts("start"), (None, 0, MarkKind::Moment, "start".into()));
        assert_eq!(parts("@home #x"), (None, 0, MarkKind::Moment, "@home #x".into()));
        assert_eq!(Line::parse(b" \r"), None);
    }

    #[test]
    fn a_formatted_line_is_one_mark_whatever_its_text() {
        let line = format(7_000_042, 812, MarkKind::Moment, "end of\n@1 #2 warm-up");
        assert_eq!(parts(&line), (Some(7_000_042), 812, MarkKind::Moment, "end of @1 #2 warm-up".into()));
    }

    #[test]
    fn secrets_are_masked() {
        assert!(!parts("fetch https://me:hunter2@example.com/x").3.contains("hunter2"));
    }
}

//! Breaks a paragraph into lines: at spaces, and between Chinese characters, which are two columns wide.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const CLOSING: &str = "，。、；：！？）”…";
const OPENING: &str = "（“";

/// Each line comes after its indent. Commands in backticks stay whole.
pub fn lines(
    text: &str,
    (first_indent, indent): (&str, &str),
    columns: usize,
    may_start_line: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (gap, word) in words(text) {
        match lines.last_mut() {
            Some(line) if line.width() + gap.len() + word.width() <= columns || !may_start_line(word) => {
                line.extend([gap, word]);
            }
            Some(_) => lines.push(format!("{indent}{word}")),
            None => lines.push(format!("{first_indent}{word}")),
        }
    }
    lines
}

/// The pieces that stay together, each with the space before it, if there is one.
fn words(text: &str) -> Vec<(&'static str, &str)> {
    let (mut words, mut gap, mut start) = (Vec::new(), "", 0);
    let (mut is_quoted, mut last) = (false, ' ');
    for (at, next) in text.char_indices() {
        if !is_quoted && (next == ' ' || at > start && may_part(last, next)) {
            words.push((gap, &text[start..at]));
            gap = if next == ' ' { " " } else { "" };
            start = at + gap.len();
        }
        is_quoted ^= next == '`';
        last = next;
    }
    words.push((gap, &text[start..]));
    words
}

fn may_part(last: char, next: char) -> bool {
    let is_wide = |c: char| c.width() == Some(2);
    is_wide(last) && !OPENING.contains(last) && !CLOSING.contains(next) && !"*,.:;)".contains(next)
        || next == '（' && !OPENING.contains(last)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn chinese_breaks_between_characters_but_not_inside_a_command_or_before_a_comma() {
        let wrap = |text, columns| lines(text, ("- ", "  "), columns, |_| true);
        assert_eq!(wrap("下发线程，被抢占", 10), ["- 下发线", "  程，被抢", "  占"]);
        assert_eq!(
            wrap("运行 `perf record` 查看（约 3 秒）", 12),
            ["- 运行", "  `perf record`", "  查看（约 3", "  秒）"]
        );
        assert_eq!(wrap("one two three", 9), ["- one two", "  three"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn lines_fit_and_lose_nothing(text in "(（?[绑核线程]{1,9}[，。）]?|[a-z]{1,6} ){1,40}", columns in 20..60usize) {
            let lines = lines(&text, ("", ""), columns, |_| true);
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
            for line in lines {
                prop_assert!(line.width() <= columns, "{line}");
                prop_assert!(!line.starts_with(|c| CLOSING.contains(c)) && !line.ends_with('（'), "{line}");
            }
        }
    }
}

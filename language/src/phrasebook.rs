//! Translates what is English until it is printed: errors, notices and `--help`.
//!
//! These come from crates that know no language, from clap and from the system, and the recorder stores some of them.
//! So an entry is matched against the finished text. In an entry `{}` stands for any text and `{#}` for a number. The
//! translation takes them in order with `{}`, or by place with `{1}`.

use std::cmp::Reverse;

use super::{Language, lists::append_spaced};

/// Catalogues with one line for each `msgid` and each `msgstr`. They are read as they are, to keep the recorder small.
pub struct Phrasebook(pub(super) &'static [&'static str]);

pub(super) const FOREIGN: &str = include_str!("phrases/foreign.po");
const SHARED: &str = include_str!("phrases/shared.po");
const OF_RECORDER: &str = include_str!("phrases/recorder.po");

pub const RECORDER: Phrasebook = Phrasebook(&[FOREIGN, SHARED, OF_RECORDER]);
/// `collect` passes on what its recorders say.
pub const ANALYZER: Phrasebook = Phrasebook(&[FOREIGN, SHARED, OF_RECORDER, include_str!("phrases/analyzer.po")]);

/// What joins a message to its cause or its remedy.
const JOINTS: [(&str, &str); 2] = [(": ", "："), ("; ", "；")];

/// A text with more is mostly quotation, and would take long to match.
const MOST_JOINTS: usize = 40;

impl Phrasebook {
    /// In the current language. What no entry matches stays as it is, and so does what stands in quotes.
    pub fn retell(&self, english: &str) -> String {
        if Language::current() == Language::English || joints(english).count() > MOST_JOINTS {
            return english.to_owned();
        }
        self.chinese(english)
    }

    /// For what clap has laid out, where a line ends with its description.
    pub fn retell_help(&self, help: &str) -> String {
        let retell_line = |line: &str| {
            let (name, description) = line.split_at(line.rfind("  ").map_or(0, |gap| gap + 2));
            // clap adds the values, so no entry ends with them.
            let (own, values) =
                description.split_at(description.find("[possible values: ").unwrap_or(description.len()));
            let gap = &own[own.trim_end().len()..];
            format!("{name}{}{gap}{}\n", self.retell(own.trim_end()), self.retell(values))
        };
        help.lines().map(retell_line).collect()
    }

    /// The messages as the programs write them, with their holes.
    pub fn english(&self) -> impl Iterator<Item = &'static str> {
        self.entries().map(|(english, _)| english)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let quoted = |line: &'static str| line.strip_prefix("msg")?.split_once(" \"")?.1.strip_suffix('"');
        let mut texts = self.0.iter().flat_map(|catalogue| catalogue.lines()).filter_map(quoted);
        std::iter::from_fn(move || texts.next().zip(texts.next())).filter(|(english, _)| !english.is_empty())
    }

    /// The entry with the most words of its own wins, among those that match up to a joint or to the end.
    fn chinese(&self, text: &str) -> String {
        let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        if text.is_empty() || quoted.is_some_and(|inside| !inside.contains('"')) {
            return text.to_owned();
        }
        let ends: Vec<usize> = joints(text).chain([text.len()]).collect();
        let matches = self.entries().filter_map(|(english, chinese)| {
            ends.iter().find_map(|&end| Some((end, chinese, values_in(english, &text[..end])?)))
        });
        let own_bytes = |end: usize, values: &[Value]| end - values.iter().map(|value| value.text.len()).sum::<usize>();
        let (end, mut told) = match matches.min_by_key(|(end, _, values)| Reverse(own_bytes(*end, values))) {
            Some((end, chinese, values)) => (end, self.filled(chinese, &values)),
            None => (ends[0], text[..ends[0]].to_owned()),
        };
        if let Some((joint, chinese_joint)) = JOINTS.into_iter().find(|(joint, _)| text[end..].starts_with(joint)) {
            let rest = &text[end + joint.len()..];
            let told_rest = self.chinese(rest);
            told += if told_rest == rest { joint } else { chinese_joint };
            told += &told_rest;
        }
        told
    }

    fn filled(&self, chinese: &str, values: &[Value]) -> String {
        let mut pieces = chinese.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (turn, (place, rest)) in pieces.filter_map(|piece| piece.split_once('}')).enumerate() {
            if let Some(value) = values.get(place.parse().map_or(turn, |place: usize| place.saturating_sub(1))) {
                append_spaced(
                    &mut text,
                    &if value.is_quoted { value.text.to_owned() } else { self.chinese(value.text) },
                );
            }
            append_spaced(&mut text, rest);
        }
        text
    }
}

struct Value<'a> {
    text: &'a str,
    is_quoted: bool,
}

fn joints(text: &str) -> impl Iterator<Item = usize> {
    (0..text.len()).filter(|&at| JOINTS.iter().any(|(joint, _)| text.as_bytes()[at..].starts_with(joint.as_bytes())))
}

/// What stands in the entry's holes, each as short as it can be.
fn values_in<'a>(english: &str, text: &'a str) -> Option<Vec<Value<'a>>> {
    let mut pieces = english.split('{').peekable();
    let (mut rest, mut values) = (text.strip_prefix(pieces.next()?)?, Vec::new());
    while let Some(piece) = pieces.next() {
        let (kind, after) = piece.split_once('}')?;
        let value = if pieces.peek().is_some() { &rest[..rest.find(after)?] } else { rest.strip_suffix(after)? };
        if kind == "#" && value.parse::<u64>().is_err() {
            return None;
        }
        values
            .push(Value { text: value, is_quoted: after.starts_with("' ") || after == "'" || after.starts_with("':") });
        rest = &rest[value.len() + after.len()..];
    }
    rest.is_empty().then_some(values)
}

//! How each language puts words and sentences side by side.

use std::fmt::Display;

use super::Language;

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// `a, b, c`.
pub fn enumerated(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, if Language::current() == Language::Chinese { "、" } else { ", " })
}

/// `a, b and c`.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    match items.pop() {
        Some(last) if !items.is_empty() => t!("{items} and {last}", items = enumerated(items), last),
        last => last.unwrap_or_default(),
    }
}

/// `a, b, c`, where each is a remark of its own and not one of a kind.
pub fn comma_separated(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, if Language::current() == Language::Chinese { "，" } else { ", " })
}

/// Like [`listed`], for clauses, which Chinese joins without a conjunction.
pub fn clauses_listed(items: impl IntoIterator<Item = String>) -> String {
    if Language::current() == Language::Chinese { comma_separated(items) } else { listed(items) }
}

/// Whole sentences as a paragraph. Empty ones are left out.
pub fn sentences(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut paragraph = String::new();
    for sentence in items.into_iter().filter(|sentence| !sentence.as_ref().is_empty()) {
        if !paragraph.is_empty() && !paragraph.ends_with(['。', '：', '）']) {
            paragraph.push(' ');
        }
        paragraph += sentence.as_ref();
    }
    paragraph
}

/// Chinese sets Latin words and numbers off with a space. A translator cannot know which of the two a value will be.
pub fn append_spaced(text: &mut String, more: &str) {
    let is_han = |c: char| ('\u{4e00}'..='\u{9fff}').contains(&c);
    let is_latin = |c: char| c.is_ascii_alphanumeric() || "`%/()-_$".contains(c);
    if let Some((last, next)) = text.chars().next_back().zip(more.chars().next())
        && (is_han(last) && is_latin(next) || is_latin(last) && is_han(next))
    {
        text.push(' ');
    }
    text.push_str(more);
}

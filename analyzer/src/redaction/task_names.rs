//! Names of threads and processes. Equal names stay equal, numbered siblings stay siblings, and roles stay.

use schema::host::{known_name, matches_pattern};

use super::{
    pseudonyms::Pseudonyms,
    text::is_harmless,
    vocabulary::{KERNEL, PROGRAMS, ROLES, Vocabulary},
};
use crate::format::stem;

/// Where the kernel cuts a name.
const NAME_BYTES: usize = 15;
/// Besides the roles' patterns, these starts of a name tell the rules something.
const TELLING_STARTS: [&str; 4] = ["mindie", "sglang", "pt_autograd", "ray::"];

impl Pseudonyms {
    pub fn task_name(&self, name: &str) -> String {
        if is_common(name) {
            return name.to_owned();
        }
        let stem = stem(name);
        let start = telling_start(name);
        let family = if start.is_empty() && PROGRAMS.lists(stem) { stem.to_owned() } else { self.name(stem) };
        // The original's number may be a job's id or part of an address.
        if stem == name { format!("{start}{family}") } else { format!("{start}{family}-{}", self.number(name)) }
    }

    /// The kernel puts the names of interfaces, volumes and servers into its threads' names.
    pub fn kernel_thread_name(&self, name: &str) -> String {
        let (whole_words, cut_word) = name.split_at(cut_word_start(name, &KERNEL));
        let stem = stem(whole_words);
        let is_one_piece = is_harmless(whole_words, &KERNEL) || stem.contains(|c: char| c.is_ascii_digit());
        let (family, rest) = whole_words.split_at(if is_one_piece { 0 } else { stem.len() });
        self.text(family, &KERNEL) + &self.text(rest, &KERNEL) + cut_word
    }
}

fn is_common(name: &str) -> bool {
    match known_name(name.as_bytes(), true) {
        Some(known) if known.pattern.ends_with('*') => is_harmless(&name[..cut_word_start(name, &ROLES)], &ROLES),
        Some(_) => true,
        None => PROGRAMS.lists(name),
    }
}

/// The part of the name that its role depends on.
fn telling_start(name: &str) -> &str {
    let of_role = known_name(name.as_bytes(), true).and_then(|known| {
        let mut starts = (1..=name.len()).filter_map(|end| name.get(..end));
        starts.find(|start| matches_pattern(known.pattern, start.as_bytes()))
    });
    of_role.or_else(|| TELLING_STARTS.into_iter().find(|start| name.starts_with(start))).unwrap_or_default()
}

/// Where the stump of a known word starts, if the kernel's cut has left one; else the name's length.
fn cut_word_start(name: &str, vocabulary: &Vocabulary) -> usize {
    let start = name.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len();
    if name.len() == NAME_BYTES && vocabulary.has_word_starting(&name[start..]) { start } else { name.len() }
}

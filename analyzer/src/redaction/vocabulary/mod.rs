//! The words that are the same on everyone's machine. In the lists, `#` stands for a number.

use std::{collections::HashSet, sync::OnceLock};

use language::phrasebook::{self, Phrasebook};

/// Enough for a PID, and too few for most serial numbers.
const MAX_NUMBER_DIGITS: usize = 7;
/// For a number inside a word.
const MAX_INDEX_DIGITS: usize = 5;

macro_rules! vocabulary {
    ($($list:literal),*) => {
        vocabulary!($($list),*; None)
    };
    ($($list:literal),*; $phrasebook:expr) => {
        Vocabulary {
            lists: &[$(include_str!(concat!($list, ".txt"))),*],
            phrasebook: $phrasebook,
            words: OnceLock::new(),
        }
    };
}

/// Kernel threads, interrupts, drivers and device names.
pub static KERNEL: Vocabulary = vocabulary!("kernel");
pub static SYSFS: Vocabulary = vocabulary!("kernel", "sysfs");
pub static VENDOR: Vocabulary = vocabulary!("kernel", "vendor", "messages");
/// The system's errors, and why the recorder read something or did not.
pub static MESSAGES: Vocabulary = vocabulary!("messages");
/// What the recorder says. Its phrasebook has every message, so a new one needs no new words here.
pub static NOTICES: Vocabulary = vocabulary!("messages"; Some(&phrasebook::RECORDER));
/// The names of steps, and of the patterns that find them.
pub static MARKS: Vocabulary = vocabulary!("marks");
pub static SETTINGS: Vocabulary = vocabulary!("settings");
pub static VERSIONS: Vocabulary = vocabulary!("versions");
/// The words in the names of threads with a role.
pub static ROLES: Vocabulary = vocabulary!("roles");
pub static FILE_SYSTEMS: Vocabulary = vocabulary!("file_systems");

// These hold whole names, punctuation included.
pub static PROGRAMS: Vocabulary = vocabulary!("programs");
pub static PATH_PARTS: Vocabulary = vocabulary!("programs", "folders");
pub static FLAGS: Vocabulary = vocabulary!("flags");

pub struct Vocabulary {
    lists: &'static [&'static str],
    phrasebook: Option<&'static Phrasebook>,
    words: OnceLock<HashSet<&'static str>>,
}

impl Vocabulary {
    /// Whether a list has it. A word without a number may have capitals that the list lacks.
    pub fn lists(&self, word: &str) -> bool {
        let (words, shape) = (self.words(), shape_of(word));
        !word.contains('#')
            && (words.contains(word) || words.contains(&*shape) || words.contains(&*word.to_ascii_lowercase()))
    }

    /// Whether it is listed, a short number, or of a form that a list names in angle brackets.
    pub fn knows(&self, word: &str) -> bool {
        let hex_digits = word.strip_prefix("0x").filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        is_short_number(word)
            || self.lists(word)
            || hex_digits.is_some_and(|digits| digits.len() <= 4 || self.words().contains("<mask>"))
            || self.words().contains("<device>") && is_device_name(&shape_of(word))
    }

    pub fn has_word_starting(&self, start: &str) -> bool {
        let start = start.to_ascii_lowercase();
        self.words().iter().any(|word| word.starts_with(&start))
    }

    fn words(&self) -> &HashSet<&'static str> {
        self.words.get_or_init(|| {
            let lines = self.lists.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with("//"));
            let phrases = self.phrasebook.into_iter().flat_map(Phrasebook::english);
            let said = phrases.flat_map(|phrase| phrase.split(|c: char| !c.is_ascii_alphanumeric()));
            lines.flat_map(str::split_whitespace).chain(said).collect()
        })
    }
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_short_number(text: &str) -> bool {
    is_number(text) && text.len() <= MAX_NUMBER_DIGITS
}

fn shape_of(word: &str) -> String {
    let mut shape = Vec::with_capacity(word.len());
    for run in word.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()) {
        shape.extend(if run[0].is_ascii_digit() && run.len() <= MAX_INDEX_DIGITS { b"#" } else { run });
    }
    String::from_utf8_lossy(&shape).into_owned()
}

/// `sdab1`, or a network interface that is named for its place, as `enp59s0f1np1` is. `enx…` holds a MAC address.
fn is_device_name(shape: &str) -> bool {
    let after = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| shape.strip_prefix(prefix));
    let is_disk = after(&["sd", "vd", "xvd"]).is_some_and(|rest| {
        let letters = rest.strip_suffix('#').unwrap_or(rest);
        (1..=2).contains(&letters.len()) && letters.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    let place = after(&["en", "ib", "wl", "roce"]).and_then(|rest| rest.strip_suffix('#'));
    let is_step = |step: &str| ["o", "s", "p", "P", "f", "np", "n", "d", "v", "u", "i", "c"].contains(&step);
    is_disk || place.is_some_and(|place| place.split('#').all(is_step))
}

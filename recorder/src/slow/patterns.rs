//! The patterns of `--match`, and whether each has named a process.

use regex_lite::Regex;

use crate::{console, messages::Outbox};

/// Each with whether it has matched.
pub struct Patterns(Vec<(Regex, bool)>);

impl Patterns {
    pub fn new(patterns: &[Regex]) -> Self {
        Self(patterns.iter().map(|pattern| (pattern.clone(), false)).collect())
    }

    /// Whether any of them names this process.
    pub fn try_on(&mut self, name: &[u8], cmdline: &str) -> bool {
        let mut is_named = false;
        for (_, has_matched) in self.0.iter_mut().filter(|(pattern, _)| names(pattern, name, cmdline)) {
            (*has_matched, is_named) = (true, true);
        }
        is_named
    }

    /// For the end of the recording: until then, the job may be yet to start.
    pub fn report_unmatched(&self, source: &'static str, outbox: &Outbox) {
        for (pattern, _) in self.0.iter().filter(|(_, has_matched)| !has_matched) {
            let text = format!("--match '{pattern}' never matched a process's name or command line");
            console::say(&text);
            outbox.notice(source, text);
        }
    }
}

/// A command line that holds the flag itself is that of sudo, or of whatever else started a recorder.
fn names(pattern: &Regex, name: &[u8], cmdline: &str) -> bool {
    let quotes_flag = cmdline.contains("--match") && cmdline.contains(pattern.as_str());
    pattern.is_match(&String::from_utf8_lossy(name)) || !quotes_flag && pattern.is_match(cmdline)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::Message;

    #[test]
    fn only_the_pattern_that_named_nothing_is_reported() {
        let mut patterns = Patterns::new(&["^python", "train", "serve"].map(|text| Regex::new(text).unwrap()));
        assert!(patterns.try_on(b"python3", "python3 train.py"));
        assert!(!patterns.try_on(b"sudo", "sudo recorder --match serve"));
        let (outbox, inbox) = Outbox::new();
        patterns.report_unmatched("processes", &outbox);
        let notices: Vec<Message> = inbox.try_iter().collect();
        assert!(matches!(&notices[..], [Message::Notice(notice)] if notice.text.starts_with("--match 'serve' never")));
    }
}

//! The host's files as they were at one time.

use std::collections::BTreeMap;

use schema::bundle::{Error, Fact, FactValue, Reader};

/// Stored files by their path on the host, with no leading slash.
#[derive(Debug, Default)]
pub struct HostFacts {
    values: BTreeMap<String, FactValue>,
}

impl HostFacts {
    /// The facts that held at `at_us`. Reading them takes a moment, so a file's first value also counts before its time.
    pub fn at(reader: &Reader, at_us: u64) -> Result<Self, Error> {
        let mut values = BTreeMap::new();
        for fact in reader.records::<Fact>() {
            let fact = fact?;
            if fact.at_us <= at_us || !values.contains_key(&fact.path) {
                values.insert(fact.path, fact.value);
            }
        }
        Ok(values.into_iter().collect())
    }

    /// A file's bytes.
    pub fn content(&self, path: &str) -> Option<&[u8]> {
        self.values.get(path)?.content()
    }

    /// A file's text, without the white space and NULs around it. An empty file gives an empty text.
    pub fn text(&self, path: &str) -> Option<&str> {
        let text = std::str::from_utf8(self.content(path)?).ok()?;
        Some(text.trim_matches(|c: char| c.is_whitespace() || c == '\0'))
    }

    /// A file's text as a number, a CPU list or the like.
    pub fn parsed<T: std::str::FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    /// A symbolic link's target.
    pub fn link(&self, path: &str) -> Option<&str> {
        self.values.get(path)?.link()
    }

    /// The names in `folder`: its stored listing, or else those under which something is stored.
    pub fn names_in(&self, folder: &str) -> Vec<&str> {
        if let Some(FactValue::Listing(names)) = self.values.get(folder) {
            return names.iter().map(String::as_str).collect();
        }
        let prefix = format!("{folder}/");
        let below = self.values.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        let mut names: Vec<&str> = below.filter_map(|rest| rest.split('/').next()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The paths that the recorder was not allowed to read.
    pub fn denied(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter(|(_, value)| **value == FactValue::Denied).map(|(path, _)| path.as_str())
    }
}

impl FromIterator<(String, FactValue)> for HostFacts {
    fn from_iter<I: IntoIterator<Item = (String, FactValue)>>(facts: I) -> Self {
        Self { values: facts.into_iter().filter(|(_, value)| *value != FactValue::Gone).collect() }
    }
}

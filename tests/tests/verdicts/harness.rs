//! Records a described host, and reads what `analyzer check` says of it.

use std::{collections::BTreeSet, fmt::Debug, path::PathBuf, process::Output};

use fixtures::simulated::{Host, Recording};
use serde_json::Value;
use tempfile::TempDir;
pub use tests::items;
use tests::{analyzer, assert_translates, program};

/// A bundle. It is kept if the test fails.
pub struct Recorded(TempDir);

impl Recorded {
    pub fn new(host: &Host, length_s: u64) -> Self {
        Self::with(host, Recording::new(program("recorder"), length_s))
    }

    pub fn with(host: &Host, recording: Recording) -> Self {
        let recorded = Self(tempfile::tempdir().unwrap());
        recording.write(host, &recorded.path("b.pinscope")).unwrap();
        recorded
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs `analyzer` with the bundle after the first word.
    pub fn run(&self, words: &str) -> Output {
        let mut words = words.split_whitespace();
        analyzer().args(words.next()).arg("b.pinscope").args(words).current_dir(self.0.path()).output().unwrap()
    }

    pub fn text(&self, words: &str) -> String {
        let output = self.run(words);
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{words} --format json"))).unwrap()
    }

    pub fn check(&self, flags: &str) -> Verdict {
        let verdict = self.json(&format!("check {flags}"));
        assert_translates("", &verdict, &self.json(&format!("check {flags} --lang zh")));
        if flags.is_empty() {
            tests::ensure_same_when_redacted(&self.path("b.pinscope"), &verdict).unwrap();
        }
        Verdict(verdict)
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("the bundle is kept at {}", self.path("b.pinscope").display());
        }
    }
}

pub struct Verdict(pub Value);

impl Verdict {
    /// The findings that are more than notes, in their order.
    pub fn warnings(&self) -> Vec<Finding> {
        self.findings().filter(|finding| finding.0["severity"] != "note").collect()
    }

    /// Asserts that there is one warning for each of these rules, and no other.
    #[track_caller]
    pub fn assert_warns_of(&self, rules: &[&str]) {
        let warnings = self.warnings();
        let mut got: Vec<_> = warnings.iter().map(|finding| finding.0["rule"].as_str().unwrap()).collect();
        let mut expected = rules.to_vec();
        got.sort_unstable();
        expected.sort_unstable();
        assert_eq!(got, expected, "\n{}", self.outline());
    }

    #[track_caller]
    pub fn assert_healthy(&self) {
        self.assert_warns_of(&[]);
    }

    #[track_caller]
    pub fn only_warning(&self, rule: &str) -> Finding {
        self.assert_warns_of(&[rule]);
        self.warnings().remove(0)
    }

    /// The rule's only finding, of any severity.
    #[track_caller]
    pub fn finding(&self, rule: &str) -> Finding {
        let mut found: Vec<_> = self.findings().filter(|finding| finding.0["rule"] == rule).collect();
        assert_eq!(found.len(), 1, "findings of {rule} in\n{}", self.outline());
        found.remove(0)
    }

    /// Asserts that the rule had its data and found nothing.
    #[track_caller]
    pub fn assert_passed(&self, rule: &str) {
        assert!(items(&self.0["passed"]).contains(&rule.into()), "{rule} did not pass:\n{}", self.outline());
    }

    /// Asserts that the rule is listed as skipped, with a reason and a remedy, and has no finding.
    #[track_caller]
    pub fn assert_skipped(&self, rule: &str) {
        let is_explained = |skip: &Value| ["reason", "remedy"].iter().all(|key| skip[key].as_str() > Some(""));
        let is_skipped = items(&self.0["skipped"]).iter().any(|skip| skip["rule"] == rule && is_explained(skip));
        let has_finding = self.findings().any(|finding| finding.0["rule"] == rule);
        assert!(is_skipped && !has_finding, "{rule} is not skipped:\n{}", self.outline());
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        items(&self.0["findings"]).iter().cloned().map(Finding)
    }

    fn outline(&self) -> String {
        let findings = self.findings().map(|Finding(f)| format!("{} {}: {}\n", f["severity"], f["rule"], f["summary"]));
        let skipped =
            items(&self.0["skipped"]).iter().map(|skip| format!("skipped {}: {}\n", skip["rule"], skip["reason"]));
        findings.chain(skipped).collect()
    }
}

/// Each method asserts something of the finding.
pub struct Finding(pub Value);

impl Finding {
    #[track_caller]
    pub fn has(&self, key: &str, value: impl Into<Value>) -> &Self {
        self.assert_same(key, &self.0[key], &value.into())
    }

    #[track_caller]
    pub fn has_near(&self, key: &str, expected: f64, tolerance: f64) -> &Self {
        let is_near = self.0[key].as_f64().is_some_and(|got| (got - expected).abs() <= tolerance);
        assert!(is_near, "{key} is not within {tolerance} of {expected} in {:#}", self.0);
        self
    }

    /// To within one sample.
    #[track_caller]
    pub fn lasts(&self, from_s: f64, to_s: f64) -> &Self {
        self.has_near("from_s", from_s, 1.0).has_near("to_s", to_s, 1.0)
    }

    #[track_caller]
    pub fn hits(&self, tids: impl IntoIterator<Item = u32>) -> &Self {
        self.assert_same("tids", numbers(items(&self.0["tids"])), tids.into_iter().collect())
    }

    /// The victims include `surely`, and all belong to `at_most`.
    #[track_caller]
    pub fn hits_among(&self, surely: impl IntoIterator<Item = u32>, at_most: impl IntoIterator<Item = u32>) -> &Self {
        let (tids, surely) = (numbers(items(&self.0["tids"])), BTreeSet::from_iter(surely));
        assert!(!tids.is_empty(), "nobody is hit in {:#}", self.0);
        self.assert_same("missed victims", &surely - &tids, BTreeSet::new());
        self.assert_same("false victims", &tids - &BTreeSet::from_iter(at_most), BTreeSet::new())
    }

    #[track_caller]
    pub fn concerns_devices(&self, ids: impl IntoIterator<Item = u32>) -> &Self {
        self.assert_same("devices", numbers(items(&self.0["devices"])), ids.into_iter().collect())
    }

    #[track_caller]
    pub fn blames(&self, pids: impl IntoIterator<Item = u32>) -> &Self {
        self.assert_same("the culprits' pids", self.culprit_pids(), pids.into_iter().collect())
    }

    /// For a crowd, of which a finding names only the worst.
    #[track_caller]
    pub fn blames_only_among(&self, pids: impl IntoIterator<Item = u32>) -> &Self {
        assert!(!self.culprit_pids().is_empty(), "nobody is blamed in {:#}", self.0);
        self.assert_same("false culprits", &self.culprit_pids() - &BTreeSet::from_iter(pids), BTreeSet::new())
    }

    /// In its summary, evidence or remedy, in any case.
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        let text = ["summary", "evidence", "remedy"].map(|key| self.0[key].to_string()).concat();
        assert!(text.to_lowercase().contains(&words.to_lowercase()), "{words:?} is not in {text}");
        self
    }

    fn culprit_pids(&self) -> BTreeSet<u32> {
        numbers(items(&self.0["culprits"]).iter().map(|culprit| &culprit["pid"]))
    }

    #[track_caller]
    fn assert_same<T: PartialEq + Debug>(&self, what: &str, got: T, expected: T) -> &Self {
        assert_eq!(got, expected, "{what} of {}: {}", self.0["rule"], self.0["summary"]);
        self
    }
}

pub fn numbers<'a>(values: impl IntoIterator<Item = &'a Value>) -> BTreeSet<u32> {
    values.into_iter().map(|value| value.as_u64().unwrap_or_else(|| panic!("not a number: {value}")) as u32).collect()
}

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    io::Cursor,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Output, Stdio},
    sync::LazyLock,
};

use fixtures::simulated::{Host, Recording};
use schema::{
    bundle::{Reader, Record, Thread},
    host::format_duration_us,
};
use serde_json::Value;
pub use tests::has_warning;
use tests::{analyzer, program};

use crate::frames::{thread_stretches_us, whole_blocks};

/// Of each kind, in the ignored tests.
pub const CASE_COUNT: u64 = 200;

/// 130 s of a simulated host, so with three key samples.
pub static LONG: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().unwrap();
    Recording::new(program("recorder"), 130).write(&Host::named("300i-duo").unwrap(), file.path()).unwrap();
    fs::read(file.path()).unwrap()
});

pub fn recorder(flags: &str, output: &Path) -> Command {
    let mut command = Command::new(program("recorder"));
    command.args(flags.split_whitespace()).arg("-o").arg(output).stdin(Stdio::null()).stderr(Stdio::null());
    command
}

/// Runs `analyzer COMMAND FILE ARGUMENT...` on a read-only file in a read-only folder, and checks that both are
/// untouched, since root could write there all the same.
pub fn analyze(bytes: &[u8], line: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("b.pinscope");
    fs::write(&path, bytes).unwrap();
    let set_mode = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    set_mode(&path, 0o444);
    set_mode(folder.path(), 0o555);
    let modified = || [folder.path(), &path].map(|path| path.metadata().unwrap().modified().unwrap());
    let before = modified();
    let output = analyze_path(&path, line);
    assert!(
        before == modified() && fs::read(&path).unwrap() == bytes && folder.path().read_dir().unwrap().count() == 1
    );
    set_mode(folder.path(), 0o755);
    output
}

pub fn analyze_path(path: &Path, line: &str) -> Output {
    let mut words = line.split_whitespace();
    analyzer().args(words.next()).arg(path).args(words).output().unwrap()
}

#[track_caller]
pub fn json(output: Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
pub fn assert_refused(output: &Output, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    let is_clear = message.lines().count() == 1 && message.contains(cause);
    assert!(output.status.code() == Some(2) && is_clear, "expected {cause:?}; {}: {message}", output.status);
}

/// As the analyzer names a stretch, in a recording whose first sample is at `start_us`.
pub fn stretch_in_words(start_us: u64, from_us: u64, to_us: u64) -> String {
    let [from, to] = [from_us, to_us].map(|at_us| format_duration_us(at_us.saturating_sub(start_us)));
    format!("from {from} to {to}.")
}

pub fn open(bytes: &[u8]) -> Reader {
    Reader::open(Cursor::new(bytes.to_vec())).unwrap()
}

pub fn records<T: Record + 'static>(reader: &Reader) -> Vec<T> {
    reader.records().map(Result::unwrap).collect()
}

/// The live threads at each sample's time.
pub type Threads = BTreeMap<u64, BTreeMap<u32, Thread>>;

pub fn threads(reader: &Reader) -> Threads {
    let mut cursor = reader.thread_samples(0);
    std::iter::from_fn(|| Some((cursor.advance(&mut |_, _| {}).unwrap()?.at_us, cursor.live().clone()))).collect()
}

/// Checks that the analyzer gives exactly the samples of `truth` that lie in whole blocks of `bytes`, and names each
/// gap. Gives its `info`, unless no sample is left.
pub fn assert_salvaged(bytes: &[u8], truth: &Threads, case: &str) -> Option<Value> {
    let stretches_us = thread_stretches_us(bytes);
    let output = analyze(bytes, "info --format json");
    // SQLite fills a page from its end, so a cut in the first one can take the header and leave a sample.
    let has_header = whole_blocks(bytes).values().any(|block| block.stream == crate::raw::HEADER);
    let Some(&(start_us, _)) = stretches_us.first().filter(|_| has_header) else {
        assert_refused(&output, if bytes.is_empty() { "empty" } else { "cut short" });
        return None;
    };
    let expected = || stretches_us.iter().flat_map(|&(from_us, to_us)| truth.range(from_us..=to_us));
    let salvaged = threads(&open(bytes));
    assert!(salvaged.iter().eq(expected()), "{case}: other threads than were recorded");
    let info = json(output);
    assert_eq!(info["samples"], expected().count(), "{case}");
    for pair in stretches_us.windows(2) {
        let gap = stretch_in_words(start_us, pair[0].1, pair[1].0);
        assert!(has_warning(&info, &format!("No thread data {gap}")), "{case}: {gap} {info:#}");
    }
    Some(info)
}

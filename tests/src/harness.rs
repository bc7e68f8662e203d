//! Runs the real programs in a temporary folder.

use std::{
    collections::HashMap,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal};
use schema::bundle::{Reader, Record};
use serde_json::Value;
use tempfile::TempDir;

pub use crate::items;
use crate::program;

pub type Row = HashMap<String, String>;

/// A folder in which the programs run, with `b.pinscope` as the bundle.
pub struct Scene {
    folder: TempDir,
    _machine_lock: File,
}

impl Scene {
    #[expect(clippy::new_without_default, reason = "it takes a lock")]
    pub fn new() -> Self {
        Self::holding(File::lock_shared)
    }

    /// For a test that measures the scheduler, or needs its turn on time: no other test runs meanwhile.
    pub fn alone() -> Self {
        Self::holding(File::lock)
    }

    fn holding(lock: fn(&File) -> std::io::Result<()>) -> Self {
        program("recorder");
        let file = File::create(std::env::current_exe().unwrap().with_file_name("machine.lock")).unwrap();
        lock(&file).unwrap();
        Self { folder: tempfile::tempdir().unwrap(), _machine_lock: file }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn install_script(&self, name: &str, body: &str) {
        self.write(&format!("bin/{name}"), format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(&format!("bin/{name}")), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Runs here, with the scene's `bin` folders and our binaries first on PATH.
    pub fn command(&self, name: impl AsRef<Path>) -> Command {
        let folders = [self.path("bin"), self.path("root/bin"), program("recorder").parent().unwrap().into()];
        let path = std::env::var_os("PATH").unwrap();
        let mut command = Command::new(name.as_ref());
        command.env("PATH", std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&path))).unwrap());
        command.env("LC_ALL", "C").current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    pub fn shell(&self, line: &str) -> Output {
        self.command("sh").args(["-c", line]).output().unwrap()
    }

    /// The standard output of a line that must succeed.
    pub fn ok(&self, line: &str) -> String {
        let output = self.shell(line);
        assert!(output.status.success(), "{line}: {}\n{}", output.status, stderr(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn spawn_recorder(&self, flags: &str) -> Recorder {
        self.spawn(&format!("recorder {flags}"))
    }

    /// For a command that ends by becoming the recorder.
    pub fn spawn(&self, command: &str) -> Recorder {
        let line = format!("exec {command}");
        Recorder(Some(self.command("sh").args(["-c", &line]).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Starts `recorder -o b.pinscope FLAGS`, and returns once the first samples are committed.
    pub fn start_recorder(&self, flags: &str) -> Recorder {
        let recorder = self.spawn_recorder(&format!("-o b.pinscope {flags}"));
        self.wait_for_samples(1);
        recorder
    }

    pub fn wait_for_samples(&self, count: usize) {
        let committed =
            || Some(Reader::open(File::open(self.path("b.pinscope")).ok()?).ok()?.thread_samples(0).count());
        wait_until(|| committed() >= Some(count));
    }

    /// `analyzer COMMAND b.pinscope --format json`.
    pub fn json(&self, command: &str) -> Value {
        let (name, flags) = command.split_once(' ').unwrap_or((command, ""));
        serde_json::from_str(&self.ok(&format!("analyzer {name} b.pinscope --format json {flags}"))).unwrap()
    }

    pub fn table(&self, name: &str, flags: &str) -> Vec<Row> {
        csv_rows(&self.ok(&format!("analyzer export b.pinscope --table {name} {flags}")))
    }

    pub fn reader(&self) -> Reader {
        Reader::open(File::open(self.path("b.pinscope")).unwrap()).unwrap()
    }

    pub fn records<T: Record + 'static>(&self) -> Vec<T> {
        self.reader().records().map(Result::unwrap).collect()
    }

    /// The one line on stderr of a line that must exit with status 2.
    pub fn refused(&self, line: &str) -> String {
        let output = self.shell(line);
        let message = stderr(&output);
        assert_eq!(
            (output.status.code(), message.lines().count(), output.stdout.len()),
            (Some(2), 1, 0),
            "{line}: {message}"
        );
        message
    }
}

/// Killed when dropped, so that a failing test leaves nothing running.
pub struct Recorder(Option<Child>);

impl Recorder {
    pub fn pid(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    pub fn wait(mut self) -> Output {
        self.0.take().unwrap().wait_with_output().unwrap()
    }

    pub fn stop(self) {
        self.signal(Signal::TERM);
        let output = self.wait();
        assert!(output.status.success(), "{}", stderr(&output));
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting");
        sleep(Duration::from_millis(25));
    }
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

pub fn csv_rows(text: &str) -> Vec<Row> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// The only item of `array` whose `key` is `value`.
pub fn only<'a>(array: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    let found: Vec<&Value> = items(array).iter().filter(|item| item[key] == value).collect();
    assert_eq!(found.len(), 1, "{key} = {value} in {array:#}");
    found[0]
}

#[track_caller]
pub fn assert_near(got: &Value, expected: f64, tolerance: f64) {
    assert!(
        got.as_f64().is_some_and(|got| (got - expected).abs() <= tolerance),
        "{got} is not within {tolerance} of {expected}"
    );
}

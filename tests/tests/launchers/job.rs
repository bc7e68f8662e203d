//! A running job, whose processes have all said who they are.

use std::{
    fs,
    process::{Child, Command},
    thread,
    time::Duration,
};

use tempfile::TempDir;

use crate::{
    recordings::{self, Way},
    site::Site,
    truth::{Part, Truth},
};

pub struct Job {
    pub truth: Truth,
    /// The launcher, or the recorder that wraps it.
    process: Child,
    /// What `jobs/truth.py` writes to.
    folder: TempDir,
}

impl Job {
    pub fn start(site: &Site, launcher: &Command, part_count: usize) -> Self {
        Self::start_by(site.command(launcher.get_program()), site, launcher, part_count)
    }

    pub fn start_wrapped(site: &Site, launcher: &Command, part_count: usize) -> Self {
        let mut recorder = recordings::recorder(site, Way::Wrapped);
        recorder.arg("--").arg(launcher.get_program());
        let mut job = Self::start_by(recorder, site, launcher, part_count);
        // The recorder's main thread starts the command, and nothing else.
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.process.id())).unwrap();
        job.truth.launcher = children.trim().parse().unwrap();
        job
    }

    fn start_by(mut command: Command, site: &Site, launcher: &Command, part_count: usize) -> Self {
        let folder = tempfile::tempdir_in(site.path("")).unwrap();
        fs::write(folder.path().join("running"), "").unwrap();
        let variables = launcher.get_envs().filter_map(|(name, value)| Some((name, value?)));
        command.args(launcher.get_args()).envs(variables).env("TRUTH", folder.path());
        let process = site.log("job", &mut command).spawn().unwrap_or_else(|error| panic!("{launcher:?}: {error}"));
        let mut job = Self { truth: Truth { launcher: process.id(), parts: Vec::new() }, process, folder };
        job.truth.parts = site.wait_for("the job to start", || match job.process.try_wait().unwrap() {
            Some(status) => Err(format!("it ended with {status}")),
            None => Ok(Some(job.reported_parts()).filter(|parts| parts.len() == part_count)),
        });
        job
    }

    fn reported_parts(&self) -> Vec<Part> {
        let paths = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path());
        let reports = paths.filter(|path| path.extension().is_some_and(|ending| ending == "json"));
        let mut parts: Vec<Part> =
            reports.map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap()).collect();
        parts.sort_by_key(|part| part.pid);
        parts
    }

    pub fn finish(mut self, site: &Site) -> Truth {
        fs::remove_file(self.folder.path().join("running")).unwrap();
        let status = site.wait_for("the job to end", || Ok(self.process.try_wait().unwrap()));
        assert!(status.success(), "the job ended with {status}\n{}", site.logs());
        std::mem::take(&mut self.truth)
    }
}

impl Drop for Job {
    /// A launcher that is killed leaves its ranks behind, so it gets time to end by itself.
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.path().join("running"));
        for _ in (0..300).take_while(|_| matches!(self.process.try_wait(), Ok(None))) {
            thread::sleep(Duration::from_millis(100));
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

//! `collect.json`: what became of each host, and where a bundle that was not fetched lies.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::hosts;
use crate::commands::output::json;

const FILE_NAME: &str = "collect.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The agreed start, by the collecting machine's clock.
    pub start_unix_s: Option<f64>,
    pub duration_s: Option<f64>,
    pub hosts: Vec<Entry>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub host: String,
    /// The start of its files' names.
    pub name: String,
    pub state: State,
    /// A file or a folder of segments, beside the manifest.
    pub bundle: Option<String>,
    pub size_bytes: Option<u64>,
    /// The host's clock less ours, give or take `clock_error_s`.
    pub clock_offset_s: Option<f64>,
    pub clock_error_s: Option<f64>,
    /// Set while something of ours may lie on the host.
    pub remote_folder: Option<String>,
    pub error: Option<String>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub connect_s: f64,
    /// How long after the agreed start its recorder may have begun.
    #[serde(skip)]
    pub late_s: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Waiting,
    Ready,
    /// The host may hold a bundle that is not here.
    Left,
    Fetched,
    Failed,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting | Self::Ready => "not started",
            Self::Left => "left there",
            Self::Fetched => "fetched",
            Self::Failed => "failed",
        }
    }
}

impl Entry {
    pub fn bundle_name(&self) -> String {
        format!("{}.pinscope", self.name)
    }
}

impl Manifest {
    pub fn new(hosts: Vec<String>) -> Self {
        let names = hosts::file_names(&hosts);
        let entry = |(host, name)| Entry { host, name, ..Entry::default() };
        Self { hosts: hosts.into_iter().zip(names).map(entry).collect(), ..Self::default() }
    }

    pub fn in_state(&self, state: State) -> impl Iterator<Item = &Entry> {
        self.hosts.iter().filter(move |entry| entry.state == state)
    }

    /// Its words go into scripts and paths, so they are checked as the user's own are.
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let load = || {
            let manifest: Self = serde_json::from_slice(&fs::read(&path)?)?;
            for entry in &manifest.hosts {
                hosts::check(&entry.host)?;
                let is_plain = hosts::file_names(std::slice::from_ref(&entry.name)) == [entry.name.as_str()];
                ensure!(is_plain, "'{}' is no file name", entry.name);
                if let Some(folder) = &entry.remote_folder {
                    let plain = hosts::parse_remote_path(folder).map_err(|error| anyhow!(error))?;
                    let is_ours = folder.rsplit('/').next().is_some_and(|name| name.starts_with("pinscope-"));
                    ensure!(plain == *folder && is_ours, "'{folder}' is not a folder that collect makes");
                }
            }
            Ok(manifest)
        };
        load().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Takes the folder for this collection, unless that would hide or replace a recording.
    pub fn claim(&self, folder: &Path) -> Result<()> {
        if folder.join(FILE_NAME).exists() {
            let earlier = Self::load(folder)?;
            let has = |state| earlier.in_state(state).next().is_some();
            let folder = folder.display();
            ensure!(!has(State::Left), "{folder} holds an unfinished collection; give --resume, or another folder");
            ensure!(!has(State::Fetched), "{folder} holds an earlier collection; choose another folder");
        }
        let paths = self.hosts.iter().flat_map(|entry| [folder.join(&entry.name), folder.join(entry.bundle_name())]);
        let taken: Option<PathBuf> = paths.into_iter().find(|path| path.symlink_metadata().is_ok());
        taken.map_or_else(|| self.save(folder), |path| Err(anyhow!("{} exists; choose another folder", path.display())))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let path = folder.join(FILE_NAME);
        let save = || {
            let mut draft = NamedTempFile::new_in(folder)?;
            draft.write_all(&json(self)?)?;
            draft.as_file().sync_all()?;
            draft.persist(&path).map_err(|failure| failure.error)?;
            anyhow::Ok(())
        };
        save().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Keeps a second collect out of the folder. `None` where a folder cannot be locked, as on Windows.
pub fn lock(folder: &Path) -> Result<Option<File>> {
    let Ok(opened) = File::open(folder) else { return Ok(None) };
    match opened.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another collect is at work in {}", folder.display()),
        outcome => Ok(outcome.ok().map(|()| opened)),
    }
}

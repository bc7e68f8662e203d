//! Which processes a view shows.

use std::{collections::BTreeSet, str::FromStr};

use anyhow::{Result, ensure};
use language::joined;
use regex_lite::{Regex, RegexBuilder};
use schema::host::{DeviceId, Role};

use super::{Model, processes::Process, roles::RoleName};
use crate::ids::ProcessIndex;

/// A process as the user names it: by PID, or by a name or regular expression for its name or command line.
#[derive(Clone, Debug)]
pub enum ProcessPattern {
    Pid(u32),
    /// The text counts as it stands too, so that a name such as `g++` or `(sd-pam)` needs no escaping.
    Text {
        literal: String,
        regex: Option<Regex>,
    },
}

impl FromStr for ProcessPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(pid) => Ok(Self::Pid(pid)),
            Err(_) if text.is_empty() => Err("expected a PID, a name or a regular expression"),
            Err(_) => Ok(Self::Text {
                literal: text.to_owned(),
                regex: RegexBuilder::new(text).case_insensitive(true).build().ok(),
            }),
        }
    }
}

impl ProcessPattern {
    fn of_regex(regex: &Regex) -> Self {
        Self::Text { literal: regex.as_str().to_owned(), regex: Some(regex.clone()) }
    }

    pub fn matches(&self, process: &Process) -> bool {
        let arguments = process.arguments().filter(|_| !process.quotes_recorder);
        let command = arguments.map(|words| words.map(String::from_utf8_lossy).collect::<Vec<_>>().join(" "));
        self.matches_task(process.pid, &process.name) || command.is_some_and(|command| self.matches_text(&command))
    }

    pub fn matches_task(&self, id: u32, name: &str) -> bool {
        matches!(self, Self::Pid(wanted) if *wanted == id) || self.matches_text(name)
    }

    fn matches_text(&self, text: &str) -> bool {
        let Self::Text { literal, regex } = self else { return false };
        text.contains(literal) || regex.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

impl std::fmt::Display for ProcessPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pid(pid) => write!(f, "PID {pid}"),
            Self::Text { literal, .. } => write!(f, "'{literal}'"),
        }
    }
}

pub type ProcessSet = BTreeSet<ProcessIndex>;

// A process must pass each kind of flag that is given.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Processes")]
pub struct ProcessFlags {
    /// Judge this job, named by its topmost process or a rank, and take others only for possible culprits
    #[arg(long = "job", value_name = "PID", value_delimiter = ',')]
    pub jobs: Vec<u32>,

    /// Show only this process and its descendants; it counts as a rank if they include none
    #[arg(long = "pid", value_name = "PID", value_delimiter = ',')]
    pids: Vec<u32>,

    /// Likewise for processes whose name or command line matches
    #[arg(long = "match", value_name = "REGEX", value_parser = Regex::new)]
    patterns: Vec<Regex>,

    /// Show only what serves this device
    #[arg(long = "device", value_name = "ID", value_delimiter = ',')]
    pub devices: Vec<DeviceId>,

    /// Show only this global rank
    #[arg(long = "rank", value_name = "N", value_delimiter = ',')]
    pub ranks: Vec<u32>,

    /// Give threads of this name a role, as in dispatch=my_launcher; # stands for a number, a final * for any ending
    #[arg(long = "role", value_name = "ROLE=NAME")]
    pub roles: Vec<RoleName>,
    /// For `advise`: on a host without ranks, `--device` names the devices of the next launch.
    #[arg(skip)]
    pub allows_idle_devices: bool,
}

impl ProcessFlags {
    /// The processes that count as a job, and as ranks where they have none.
    pub fn named(&self) -> Vec<ProcessPattern> {
        let pids = self.pids.iter().map(|&pid| ProcessPattern::Pid(pid));
        pids.chain(self.patterns.iter().map(ProcessPattern::of_regex)).collect()
    }

    /// Each flag that was given, with its value.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let lists = [
            ("--job", joined(&self.jobs, ",")),
            ("--pid", joined(&self.pids, ",")),
            ("--device", joined(&self.devices, ",")),
            ("--rank", joined(&self.ranks, ",")),
        ];
        let patterns = self.patterns.iter().map(|pattern| ("--match", pattern.to_string()));
        let roles = self.roles.iter().map(|role| ("--role", role.to_string()));
        lists.into_iter().filter(|(_, list)| !list.is_empty()).chain(patterns).chain(roles)
    }

    /// `None` if no flag was given. A value that selects nothing is an error, since an empty table would read as "all is well".
    pub fn select(&self, model: &Model) -> Result<Option<ProcessSet>> {
        let with = |is_wanted: &dyn Fn(ProcessIndex) -> bool| {
            model.processes.list.keys().filter(|&process| is_wanted(process)).collect::<ProcessSet>()
        };
        let mut by_kind: [ProcessSet; 3] = Default::default();
        for pattern in &self.named() {
            let found = matching_subtrees(model, pattern);
            ensure!(!found.is_empty(), "no recorded process matches {pattern}");
            by_kind[0].extend(found);
        }
        let may_be_idle = self.allows_idle_devices && model.jobs.ranks.is_empty();
        for &device in &self.devices {
            let drives = |process| model.jobs.rank_of(process).is_some_and(|rank| rank.devices.contains(&device));
            let found = with(&|process| model.jobs.members[process].device == Some(device) || drives(process));
            ensure!(!found.is_empty() || may_be_idle, "no recorded process is known to use device {device}");
            by_kind[1].extend(found);
        }
        for &number in &self.ranks {
            let found =
                with(&|process| model.jobs.rank_of(process).is_some_and(|rank| rank.global_rank == Some(number)));
            ensure!(!found.is_empty(), "no recorded process is known to be rank {number}");
            by_kind[2].extend(found);
        }
        let selected = by_kind.into_iter().filter(|found| !found.is_empty()).reduce(|one, other| &one & &other);
        ensure!(selected.as_ref().is_none_or(|selected| !selected.is_empty()), "no process passes all of the filters");
        Ok(selected.or((!self.devices.is_empty()).then(ProcessSet::new)))
    }
}

/// The processes that match, and their descendants.
pub fn matching_subtrees(model: &Model, pattern: &ProcessPattern) -> ProcessSet {
    let processes = &model.processes;
    processes
        .list
        .keys()
        .filter(|&process| pattern.matches(&processes.list[process]))
        .flat_map(|process| processes.subtree(process))
        .collect()
}

/// What views show by default: the jobs, and any other process with a thread that has a role, such as the driver's.
pub fn key_processes(model: &Model) -> ProcessSet {
    let has_role = |process: &Process| {
        process.threads.iter().any(|&thread| model.jobs.roles[thread].is_some_and(|role| role != Role::System))
    };
    let is_key =
        |&position: &ProcessIndex| model.jobs.members[position].is_in_job || has_role(&model.processes.list[position]);
    model.processes.list.keys().filter(is_key).collect()
}

pub fn all_processes(model: &Model) -> ProcessSet {
    model.processes.list.keys().collect()
}

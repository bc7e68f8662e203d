//! `recorder disk`: which disks hold a path, and whether they are fit to feed a job.

mod host;
mod json;
mod labels;
mod prometheus;
mod publish;
mod requirement;
mod subject;
mod text;

use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use self::{host::Host, requirement::Requirement, subject::Subject};
use crate::{
    console::{self, FAILURE},
    inherited::Inherited,
};

/// A `--require` was not met.
const UNMET: u8 = 1;

#[derive(clap::Args)]
pub struct Options {
    /// Files, folders or block devices
    #[arg(value_name = "PATH", required_unless_present = "all")]
    paths: Vec<PathBuf>,

    /// Also check every disk of the host
    #[arg(long)]
    all: bool,

    /// labels is for Kubernetes nodes, and prometheus for node_exporter's textfile collector
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Replace this file with the result, in one step
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Exit 1 unless every PATH is known to meet this: ssd (NVMe passes), nvme or queue-depth=N
    #[arg(long = "require", value_name = "NEED", value_delimiter = ',', value_parser = Requirement::parse)]
    requirements: Vec<Requirement>,

    /// Read DIR/proc and DIR/sys, and take each PATH as that host sees it
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,

    /// Print the check on stderr, then become this command. Only --require keeps it from starting
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Labels,
    Prometheus,
}

/// Gives the exit status, unless it becomes the command.
pub fn run(options: Options) -> Result<u8> {
    let status = check(&options).unwrap_or_else(|error| {
        console::say(&format!("{error:#}"));
        FAILURE
    });
    match options.command.split_first() {
        Some((program, arguments)) if status == 0 || options.requirements.is_empty() => {
            let mut command = Command::new(program);
            // SAFETY: all zeros are the empty set of signals.
            Inherited::take_over(&unsafe { std::mem::zeroed() }).restore_in(&mut command);
            Err(command.args(arguments).exec()).with_context(|| format!("cannot run {}", program.display()))
        }
        Some((program, _)) => {
            console::say(&format!("{} was not started", program.display()));
            Ok(status)
        }
        None => Ok(status),
    }
}

fn check(options: &Options) -> Result<u8> {
    let host = Host::open(options.root.as_deref())?;
    let subjects = Subject::find_all(&host, &options.paths, options.all)?;
    let report = match options.format {
        Format::Text => text::render(&subjects),
        Format::Json => json::render(&subjects, &options.requirements)?,
        Format::Labels => labels::render(&subjects),
        Format::Prometheus => prometheus::render(&subjects),
    };
    let published = match &options.output {
        Some(path) => publish::to_file(path, &report).with_context(|| format!("cannot write {}", path.display())),
        None => publish::to_stream(&report, !options.command.is_empty()).context("cannot write the result"),
    };
    let is_text_shown = options.format == Format::Text && options.output.is_none();
    let mut status = 0;
    for subject in &subjects {
        let say = |message: &str| console::say(&format!("{}: {message}", subject.name));
        if let Some(error) = &subject.error {
            say(error);
            status = FAILURE;
            continue;
        }
        for gap in &subject.storage.gaps {
            say(&format!("cannot find its disk: {gap}"));
        }
        if subject.is_unverified {
            say("--root holds only the host's /proc and /sys, so this path was not checked to exist");
        }
        for warning in subject.storage.warnings().iter().filter(|_| !is_text_shown) {
            say(&format!("warning: {warning}"));
        }
        for failure in options.requirements.iter().filter_map(|requirement| requirement.failure(&subject.storage)) {
            say(&failure);
            status = status.max(UNMET);
        }
    }
    published.map(|()| status)
}

//! `recorder mark`.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::PathBuf};

use anyhow::{Context, Result, ensure};
use schema::bundle::MarkKind;

use super::{VARIABLE, line, own_file, path_in_environment, writer};
use crate::header::unix_now_us;

#[derive(clap::Args)]
pub struct Options {
    /// What is happening, such as "warm-up done"
    #[arg(required = true, value_name = "TEXT")]
    words: Vec<String>,

    /// Start a span
    #[arg(long)]
    start: bool,

    /// End the span that has this text
    #[arg(long, conflicts_with = "start")]
    end: bool,

    /// The process that the mark belongs to [default: the rank that this is called from, if any]
    #[arg(long, value_name = "PID")]
    writer: Option<u64>,

    /// Append to this file [default: $PINSCOPE_MARKS, or else every running recording of yours]
    #[arg(long, value_name = "FILE")]
    marks: Option<PathBuf>,
}

/// Gives the exit status.
pub fn run(options: Options) -> Result<u8> {
    let kind = match options {
        Options { start: true, .. } => MarkKind::Start,
        Options { end: true, .. } => MarkKind::End,
        _ => MarkKind::Moment,
    };
    let text = options.words.join(" ");
    ensure!(!text.trim().is_empty(), "the mark's text is empty");
    let line = line::format(unix_now_us(), options.writer.or_else(writer::rank_pid).unwrap_or(0), kind, &text);
    let files = match options.marks.or_else(path_in_environment) {
        Some(path) => {
            let file = OpenOptions::new().append(true).custom_flags(libc::O_NONBLOCK).open(&path);
            vec![file.with_context(|| format!("cannot append to {}", path.display()))?]
        }
        None => own_file::of_running_recorders(),
    };
    ensure!(
        !files.is_empty(),
        "no recording of this user is running here; for another's, give it --marks FILE and set {VARIABLE} to that"
    );
    for mut file in files {
        file.write_all(line.as_bytes()).context("cannot write the mark")?;
    }
    Ok(0)
}

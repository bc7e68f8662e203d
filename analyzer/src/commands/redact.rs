use std::{
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use schema::{
    bundle::{Reader, Writer},
    host::{format_bytes, printable, shell_quoted},
};
use tempfile::NamedTempFile;

use super::{
    input,
    output::{Destination, say},
};
use crate::{
    redaction::{for_each_string, write_copy},
    replay::times::TimeFlags,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording, or - for standard input
    bundle: PathBuf,

    /// The redacted bundle, or - for standard output
    #[arg(short, long, value_name = "FILE", required_unless_present = "list")]
    output: Option<PathBuf>,

    /// Replace the output file if it exists
    #[arg(short, long)]
    force: bool,

    /// Print every string that remains in the result, each after its kind of place
    #[arg(long)]
    list: bool,

    #[command(flatten)]
    time: TimeFlags,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let is_piped = arguments.output.as_deref() == Some(Path::new("-"));
    let path = arguments.output.as_deref().filter(|_| !is_piped);
    if is_piped {
        ensure!(!arguments.list, "--list and -o - both write to standard output; give -o FILE");
        Destination::STDOUT.refuse_terminal("a bundle")?;
    }
    let cannot_write = || format!("cannot write {}", path.map_or("the copy".into(), Path::to_string_lossy));
    path.map_or(Ok(()), |path| check_target(path, &arguments)).with_context(cannot_write)?;

    let recording = input::open_bundle(&arguments.bundle)?.recording;
    let window = arguments.time.window(&recording)?;
    if !recording.reader.unknown_streams().is_empty() {
        say("a newer recorder stored data that this analyzer cannot redact, so the copy lacks it");
    }
    let cannot_redact = || format!("cannot redact {}", arguments.bundle.display());
    if is_piped {
        let stdout = Box::new(BufWriter::new(io::stdout()));
        write_copy(&recording, window, |header| Writer::to_stream(stdout, header)).with_context(cannot_redact)?;
        return Ok(());
    }
    // Only its owner can read it, and it gets its name when it is whole.
    let draft = path.map_or_else(NamedTempFile::new, draft_beside).with_context(cannot_write)?;
    let size_bytes =
        write_copy(&recording, window, |header| Writer::to_file(draft.path(), header)).with_context(cannot_redact)?;
    let copy = draft.reopen().with_context(cannot_write)?;
    if let Some(path) = path {
        let named = if arguments.force { draft.persist(path) } else { draft.persist_noclobber(path) };
        named.map_err(|failure| failure.error).with_context(cannot_write)?;
        let name = shell_quoted(&path.to_string_lossy());
        let advice = if arguments.list { "" } else { "; add --list to see every string that remains" };
        say(&format!("wrote {name} ({}){advice}", format_bytes(size_bytes)));
    }
    if arguments.list {
        let reader = Reader::open(copy)?;
        Destination::STDOUT.stream(|output| {
            for_each_string(&reader, |place, text| Ok(writeln!(output, "{place}\t{}", printable(text))?))
        })?;
    }
    Ok(())
}

fn check_target(path: &Path, arguments: &Arguments) -> Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    // The input may be a folder of segments.
    let paths = path.canonicalize().ok().zip(arguments.bundle.canonicalize().ok());
    ensure!(!paths.is_some_and(|(output, input)| output.starts_with(input)), "it is the input");
    ensure!(path.is_file(), "it is not a plain file; -o - writes to standard output");
    ensure!(arguments.force, "it exists; choose another name, or give --force");
    Ok(())
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    NamedTempFile::new_in(path.parent().unwrap_or(&path))
}

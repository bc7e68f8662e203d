//! Every string that a bundle holds, for a person to read before sharing it.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use anyhow::Result;
use schema::bundle::{
    CounterStream, Ending, Fact, FactValue, Header, Mark, Notice, ProcessFact, Reader, ToolOutcome, ToolRun,
};

/// Calls `visit` with a kind of place and a line of text that is stored there, once for each such pair.
pub fn for_each_string(reader: &Reader, mut visit: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
    let (hasher, mut seen) = (RandomState::new(), HashSet::new());
    let mut show = |place: &str, text: &[u8]| -> Result<()> {
        let mut lines =
            text.split(|byte| b"\n\0".contains(byte)).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
        lines.try_for_each(|line| if seen.insert(hasher.hash_one((place, line))) { visit(place, line) } else { Ok(()) })
    };

    let Header { recorder_version, host, recorder_arch, arguments, root, labels, .. } = reader.header();
    for text in [host, recorder_version, recorder_arch].into_iter().chain(root).chain(arguments) {
        show("header", text.as_bytes())?;
    }
    labels.iter().try_for_each(|(key, value)| show("label", format!("{key}={value}").as_bytes()))?;
    for ending in reader.records::<Ending>() {
        show("ending", ending?.reason.as_bytes())?;
    }
    for notice in reader.records::<Notice>() {
        let Notice { source, text, .. } = notice?;
        show("notice", format!("{source}: {text}").as_bytes())?;
    }
    for mark in reader.records::<Mark>() {
        show("mark", mark?.text.as_bytes())?;
    }
    for decoded in reader.thread_samples(0) {
        for thread in decoded?.sample.updated {
            show("thread", &thread.name)?;
            show("wchan", &thread.wchan)?;
        }
    }
    for fact in reader.records::<ProcessFact>() {
        let ProcessFact { name, value, .. } = fact?;
        let place = format!("process {name}");
        show("process fact", name.as_bytes())?;
        texts_of(&value).into_iter().try_for_each(|text| show(&place, text))?;
    }
    for run in reader.records::<ToolRun>() {
        let ToolRun { path, argv, outcome, stdout, stderr, .. } = run?;
        let reason = if let ToolOutcome::NotStarted(reason) = outcome { reason } else { String::new() };
        [path, argv.join(" "), reason].iter().try_for_each(|text| show("tool call", text.as_bytes()))?;
        [stdout, stderr].iter().try_for_each(|text| show("tool output", text))?;
    }
    for fact in reader.records::<Fact>() {
        let Fact { path, value, .. } = fact?;
        show("host path", path.as_bytes())?;
        texts_of(&value).into_iter().try_for_each(|text| show("host file", text))?;
    }
    for stream in CounterStream::ALL {
        for decoded in reader.counter_samples(stream, 0) {
            decoded?.sample.counters.keys().try_for_each(|row| show("counter", row.as_bytes()))?;
        }
    }
    Ok(())
}

fn texts_of(value: &FactValue) -> Vec<&[u8]> {
    match value {
        FactValue::Content(bytes) => vec![bytes],
        FactValue::Link(text) | FactValue::Unread(text) => vec![text.as_bytes()],
        FactValue::Listing(names) => names.iter().map(String::as_bytes).collect(),
        FactValue::Denied | FactValue::Gone => Vec::new(),
    }
}

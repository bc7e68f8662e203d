//! Ties each type of record to its stream and its limits.

use std::hash::Hash;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Ending, Fact, FactValue, Header, Mark, Notice, ProcessFact, Segment, Step, StepSource, Stream, ToolRun,
    limits::{self, Limit},
};

/// An item of a stream whose blocks all stand alone.
pub trait Record: Serialize + DeserializeOwned {
    /// The stream that holds it.
    const STREAM: Stream;

    /// How many a reader accepts.
    const LIMIT: Limit = limits::RUNS;

    /// How many different subjects a reader accepts.
    const SUBJECT_LIMIT: Limit = Self::LIMIT;

    /// Monotonic microseconds since the recording's start.
    fn at_us(&self) -> u64 {
        0
    }

    /// What it is about, and the bytes that it takes in memory, if a replay keeps one record for each subject.
    fn subject(&self) -> Option<(impl Hash, usize)> {
        None::<((), usize)>
    }
}

impl Record for Header {
    const STREAM: Stream = Stream::Header;
}

impl Record for Segment {
    const STREAM: Stream = Stream::Segment;
}

macro_rules! timed_record {
    ($record:ty, $stream:ident, $limit:ident) => {
        impl Record for $record {
            const STREAM: Stream = Stream::$stream;
            const LIMIT: Limit = limits::$limit;

            fn at_us(&self) -> u64 {
                self.at_us
            }
        }
    };
}

timed_record!(Ending, Ending, RUNS);
timed_record!(Notice, Notices, NOTICES);
timed_record!(Mark, Marks, MARKS);
timed_record!(Step, Steps, STEPS);

impl Record for StepSource {
    const STREAM: Stream = Stream::StepSources;
    const LIMIT: Limit = limits::FACTS;
    const SUBJECT_LIMIT: Limit = limits::STEP_SOURCES;

    fn at_us(&self) -> u64 {
        self.at_us
    }

    fn subject(&self) -> Option<(impl Hash, usize)> {
        let texts = [&self.path, &self.pattern_name, &self.value_unit].into_iter().flatten();
        Some((self.id, texts.map(String::len).sum::<usize>() + size_of_val(&self.writer_pids[..])))
    }
}

impl Record for Fact {
    const STREAM: Stream = Stream::HostFacts;
    const LIMIT: Limit = limits::FACTS;
    const SUBJECT_LIMIT: Limit = limits::HOST_FILES;

    fn at_us(&self) -> u64 {
        self.at_us
    }

    fn subject(&self) -> Option<(impl Hash, usize)> {
        Some((&self.path, self.path.len() + value_bytes(&self.value)))
    }
}

impl Record for ProcessFact {
    const STREAM: Stream = Stream::ProcessFacts;
    const LIMIT: Limit = limits::FACTS;
    const SUBJECT_LIMIT: Limit = limits::PROCESS_FACTS;

    fn at_us(&self) -> u64 {
        self.at_us
    }

    fn subject(&self) -> Option<(impl Hash, usize)> {
        Some(((self.process, &self.name), self.name.len() + value_bytes(&self.value)))
    }
}

impl Record for ToolRun {
    const STREAM: Stream = Stream::ToolRuns;
    const SUBJECT_LIMIT: Limit = limits::COMMANDS;

    fn at_us(&self) -> u64 {
        self.at_us
    }

    fn subject(&self) -> Option<(impl Hash, usize)> {
        Some((&self.argv, list_bytes(&self.argv) + self.path.len() + self.stdout.len() + self.stderr.len()))
    }
}

fn value_bytes(value: &FactValue) -> usize {
    match value {
        FactValue::Content(bytes) => bytes.len(),
        FactValue::Link(text) | FactValue::Unread(text) => text.len(),
        FactValue::Listing(names) => list_bytes(names),
        FactValue::Denied | FactValue::Gone => 0,
    }
}

fn list_bytes(texts: &[String]) -> usize {
    texts.iter().map(|text| size_of::<String>() + text.len()).sum()
}

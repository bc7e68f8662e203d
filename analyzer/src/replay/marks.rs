//! Pairs the starts and ends of marks, and finds the time that a mark stands for.

use std::collections::{BTreeSet, HashMap};

use language::joined;
use schema::{
    bundle::{Error, Mark, MarkKind},
    host::printable,
};

use super::recording::Recording;

/// A writer that never ends its spans of one name keeps only the latest.
const MAX_OPEN_OF_A_NAME: usize = 64;
const MAX_OPEN_NAMES: usize = 16_384;
const NAMES_IN_A_MESSAGE: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Moment,
    Span,
    /// A span whose other end is not in the recording. It has no length.
    LoneStart,
    LoneEnd,
}

impl Shape {
    /// In JSON and tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Moment => "moment",
            Self::Span => "span",
            Self::LoneStart => "start",
            Self::LoneEnd => "end",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Occurrence {
    pub text: String,
    pub writer: u64,
    pub shape: Shape,
    pub start_us: u64,
    pub end_us: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    Start,
    End,
}

impl Occurrence {
    fn of(Mark { at_us, writer, text, .. }: Mark, shape: Shape) -> Self {
        Self { text, writer, shape, start_us: at_us, end_us: at_us }
    }

    pub fn length_us(&self) -> u64 {
        self.end_us - self.start_us
    }
}

/// `step 17` is one of the series `step`.
pub fn series_of(text: &str) -> &str {
    let numberless = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let name = numberless.trim_end_matches([' ', '#', '=', ':']);
    if name.is_empty() || name.len() == numberless.len() || numberless.len() == text.len() { text } else { name }
}

/// Visits each moment when it is read, each span when its end is, and the spans that never ended last.
pub fn for_each(recording: &Recording, mut visit: impl FnMut(Occurrence)) -> Result<(), Error> {
    let mut open = HashMap::<(u64, String), Vec<Mark>>::new();
    let are_intact = recording.notes_intact();
    for mark in recording.reader.records::<Mark>() {
        let mark = mark?;
        let key = (mark.writer, series_of(&mark.text).to_owned());
        match mark.kind {
            MarkKind::Moment => visit(Occurrence::of(mark, Shape::Moment)),
            MarkKind::Start if open.len() >= MAX_OPEN_NAMES => visit(Occurrence::of(mark, Shape::LoneStart)),
            MarkKind::Start => {
                let starts = open.entry(key).or_default();
                if starts.len() == MAX_OPEN_OF_A_NAME {
                    visit(Occurrence::of(starts.remove(0), Shape::LoneStart));
                }
                starts.push(mark);
            }
            MarkKind::End => {
                let mut starts = open.remove(&key).unwrap_or_default();
                // Across lost marks, this may be the end of another span.
                let is_intact = |start: &Mark| are_intact(start.at_us, mark.at_us);
                let fits = |start: &Mark| (start.text == mark.text || mark.text == key.1) && start.at_us <= mark.at_us;
                match starts.iter().rposition(|start| fits(start) && is_intact(start)) {
                    Some(place) => {
                        visit(Occurrence { end_us: mark.at_us, ..Occurrence::of(starts.remove(place), Shape::Span) });
                    }
                    None => visit(Occurrence::of(mark, Shape::LoneEnd)),
                }
                open.extend((!starts.is_empty()).then_some((key, starts)));
            }
        }
    }
    let mut unended: Vec<Mark> = open.into_values().flatten().collect();
    unended.sort_by(|one, other| (one.at_us, &one.text).cmp(&(other.at_us, &other.text)));
    unended.into_iter().for_each(|mark| visit(Occurrence::of(mark, Shape::LoneStart)));
    Ok(())
}

/// The time of `NAME[#N][:start|:end]`. Without a number, a start is the first one's and an end the last one's.
///
/// If there is no such mark, the inner error says which there are.
pub fn time_us(recording: &Recording, wanted: &str, usual_edge: Edge) -> Result<Result<u64, String>, Error> {
    let suffixes = [(":start", Edge::Start), (":end", Edge::End)];
    let edged = suffixes.into_iter().find_map(|(suffix, edge)| Some((wanted.strip_suffix(suffix)?, edge)));
    let (numbered, edge) = edged.unwrap_or((wanted, usual_edge));
    let split = numbered.rsplit_once('#').and_then(|(name, number)| Some((name, Some(number.parse().ok()?))));
    // A mark's own text may look like a suffix.
    for (name, number, edge) in [(wanted, None, usual_edge), (numbered, None, edge)]
        .into_iter()
        .chain(split.map(|(name, number)| (name, number, edge)))
    {
        let mut found = extents_us(recording, name)?;
        let Some(&(_, _, first_writer)) = found.first() else { continue };
        if let Some(number) = number {
            found.retain(|&(_, _, writer)| writer == first_writer);
            let Some(&one) = usize::checked_sub(number, 1).and_then(|place| found.get(place)) else {
                return Ok(Err(format!("the marks '{}' count from 1 to {}", printable(name), found.len())));
            };
            found = vec![one];
        }
        let last_end_us = found.iter().map(|&(_, end_us, _)| end_us).fold(0, u64::max);
        return Ok(Ok(if edge == Edge::Start { found[0].0 } else { last_end_us }));
    }
    names_or_none(recording).map(Err)
}

/// Start, end and writer, by start. A span that lacks an end reaches to that of the recording.
fn extents_us(recording: &Recording, name: &str) -> Result<Vec<(u64, u64, u64)>, Error> {
    let mut found = Vec::new();
    for_each(recording, |Occurrence { text, writer, shape, start_us, end_us }| {
        found.extend((text == name || series_of(&text) == name).then_some(match shape {
            Shape::LoneStart => (start_us, recording.whole.to_us.max(start_us), writer),
            Shape::LoneEnd => (recording.whole.from_us.min(end_us), end_us, writer),
            Shape::Moment | Shape::Span => (start_us, end_us, writer),
        }));
    })?;
    found.sort_unstable();
    Ok(found)
}

fn names_or_none(recording: &Recording) -> Result<String, Error> {
    let mut names = BTreeSet::new();
    for_each(recording, |occurrence| {
        names.insert(printable(series_of(&occurrence.text)));
        if names.len() > NAMES_IN_A_MESSAGE + 1 {
            names.pop_last();
        }
    })?;
    let more = if names.len() > NAMES_IN_A_MESSAGE { " and more" } else { "" };
    Ok(match joined(names.iter().take(NAMES_IN_A_MESSAGE).map(|name| format!("'{name}'")), ", ") {
        list if list.is_empty() => "the recording has no marks".to_owned(),
        list => format!("the recording's marks are {list}{more}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_that_stands_apart_is_taken_off() {
        let texts = ["step 17", "step #17", "epoch=3", "fp16", "17", "load:", "warm up"];
        assert_eq!(texts.map(series_of), ["step", "step", "epoch", "fp16", "17", "load:", "warm up"]);
    }
}

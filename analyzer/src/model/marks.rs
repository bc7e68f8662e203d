//! The marks of a window: single ones, and series such as a job's steps.

use std::collections::BTreeMap;

use schema::bundle::Error;

use crate::replay::{
    marks::{self, Occurrence, Shape, series_of},
    recording::Recording,
    window::Window,
};

/// Fewer are listed one by one.
pub const LEAST_REPEATS: usize = 3;
const MAX_NAMES: usize = 1000;

/// The share of a series that is no longer than its tail.
const TAIL_SHARE: f64 = 0.95;

#[derive(Default)]
pub struct Marks {
    /// In time order.
    pub singles: Vec<Occurrence>,
    /// The most frequent first.
    pub series: Vec<Series>,
    /// Those with names beyond the first [`MAX_NAMES`], and a name's many starts without an end.
    pub left_out_count: usize,
}

pub struct Series {
    pub name: String,
    pub is_of_spans: bool,
    /// The start and length of each, by start. A span counts only if all of it lies in the window.
    pub items_us: Vec<(u64, u64)>,
    pub items_by_writer: BTreeMap<u64, Vec<(u64, u64)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lengths {
    pub count: usize,
    pub median_us: f64,
    pub tail_us: f64,
    pub longest_us: f64,
}

#[derive(Default)]
struct Group {
    count: usize,
    first_few: Vec<Occurrence>,
    items_by_writer: BTreeMap<u64, Vec<(u64, u64)>>,
}

impl Marks {
    pub fn load(recording: &Recording, window: Window) -> Result<Self, Error> {
        // Marks come a moment before the first sample and after the last, too.
        let from_us = if window.from_us == recording.whole.from_us { 0 } else { window.from_us };
        let to_us = if window.to_us == recording.whole.to_us { u64::MAX } else { window.to_us };
        let (mut groups, mut loaded) = (BTreeMap::<(String, bool), Group>::new(), Self::default());
        marks::for_each(recording, |one| {
            if one.end_us < from_us || one.start_us > to_us {
                return;
            }
            let key = (series_of(&one.text).to_owned(), one.shape != Shape::Moment);
            if groups.len() == MAX_NAMES && !groups.contains_key(&key) {
                loaded.left_out_count += 1;
                return;
            }
            let group = groups.entry(key).or_default();
            if matches!(one.shape, Shape::Moment | Shape::Span) && from_us <= one.start_us && one.end_us <= to_us {
                group.items_by_writer.entry(one.writer).or_default().push((one.start_us, one.length_us()));
            }
            group.count += 1;
            group.first_few.extend((group.first_few.len() < 2 * LEAST_REPEATS).then_some(one));
        })?;
        for ((name, is_of_spans), Group { count, first_few, items_by_writer }) in groups {
            let mut items_us: Vec<(u64, u64)> = items_by_writer.values().flatten().copied().collect();
            if items_us.len() < LEAST_REPEATS {
                loaded.left_out_count += count - first_few.len();
                loaded.singles.extend(first_few);
            } else {
                items_us.sort_unstable();
                loaded.series.push(Series { name, is_of_spans, items_us, items_by_writer });
            }
        }
        loaded.singles.sort_by_key(|one| one.start_us);
        loaded.series.sort_by_key(|series| std::cmp::Reverse(series.items_us.len()));
        Ok(loaded)
    }

    /// The name of the shortest span that holds this time.
    pub fn span_at(&self, at_us: u64) -> Option<&str> {
        let singles = self.singles.iter().map(|one| (one.start_us, one.length_us(), &one.text));
        let repeated = (self.series.iter()).flat_map(|series| {
            series.items_us.iter().map(|&(start_us, length_us)| (start_us, length_us, &series.name))
        });
        let holding = singles.chain(repeated).filter(|&(start, length, _)| start <= at_us && at_us - start < length);
        holding.min_by_key(|&(_, length_us, _)| length_us).map(|(.., name)| name.as_str())
    }
}

impl Series {
    pub fn lengths(&self) -> Option<Lengths> {
        Lengths::of(&self.items_us).filter(|_| self.is_of_spans)
    }
}

impl Lengths {
    /// The tail is by nearest rank, so it is a length that did occur.
    pub fn of(items_us: &[(u64, u64)]) -> Option<Self> {
        let mut sorted: Vec<u64> = items_us.iter().map(|&(_, length_us)| length_us).collect();
        sorted.sort_unstable();
        let (count, longest_us) = (sorted.len(), *sorted.last()? as f64);
        let median_us = (sorted[(count - 1) / 2] as f64 + sorted[count / 2] as f64) / 2.0;
        let tail_us = sorted[(TAIL_SHARE * count as f64).ceil() as usize - 1] as f64;
        Some(Self { count, median_us, tail_us, longest_us })
    }
}

//! Turns matching lines into step records: tells counters apart, drops redraws and joins lumps.

use std::hash::{BuildHasher, RandomState};

use schema::bundle::Step;

use super::lines::Line;
use crate::step_pattern::Match;

/// Lines that arrive within this time are one lump.
const LUMP_US: u64 = 1000;

/// A record waits this long for the rest of its lump, which may come with a later read.
const HOLD_US: u64 = 200_000;

/// After this long without progress, a lower counter is a restart and not a rank that lags.
const RESTART_AFTER_US: u64 = 10_000_000;

/// Beyond this, the one that was drawn longest ago is forgotten.
const MAX_SERIES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
struct Key {
    name_hash: u64,
    total: Option<u64>,
    depth: u8,
}

struct Series {
    key: Key,
    id: u32,
    /// The time and counter of the run's last line.
    last: Option<(u64, Option<u64>)>,
    lump: Option<Lump>,
}

struct Lump {
    first_us: u64,
    value_count: u32,
    step: Step,
}

#[derive(Default)]
pub struct SeriesTable {
    source: u32,
    skips_nested_bars: bool,
    /// The one that was drawn last comes last.
    series: Vec<Series>,
    next_id: u32,
    hasher: RandomState,
    ready: Vec<Step>,
}

impl SeriesTable {
    pub fn new(source: u32, skips_nested_bars: bool) -> Self {
        Self { source, skips_nested_bars, ..Self::default() }
    }

    pub fn add(&mut self, line: &Line, found: &Match) {
        let mut series = self.take_series(line, found);
        let arrival = line.arrival(found.end);
        let is_skipped = self.skips_nested_bars && series.key.depth > 0;
        if !is_skipped && let Some(starts_run) = series.advance(arrival.at_us, found.counter) {
            self.ready
                .extend(series.lump.take_if(|lump| arrival.at_us > lump.first_us + LUMP_US).map(|lump| lump.step));
            let Lump { value_count, step, .. } = series.lump.get_or_insert(Lump {
                first_us: arrival.at_us,
                value_count: 0,
                step: Step { source: self.source, series: series.id, ..Step::default() },
            });
            (step.at_us, step.max_delay_us, step.counter) = (arrival.at_us, arrival.max_delay_us, found.counter);
            step.starts_run |= starts_run;
            step.line_count += 1;
            if let Some(value) = found.value {
                *value_count += 1;
                let weight = 1.0 / f64::from(*value_count);
                step.value = Some(step.value.unwrap_or(0.0) * (1.0 - weight) + value * weight);
            }
        }
        self.series.push(series);
    }

    /// For when text was lost.
    pub fn end_runs(&mut self) {
        self.close_lumps(u64::MAX);
        self.series.iter_mut().for_each(|series| series.last = None);
    }

    /// The records that are complete at this time.
    pub fn take_steps(&mut self, now_us: u64) -> Vec<Step> {
        self.close_lumps(now_us);
        std::mem::take(&mut self.ready)
    }

    fn close_lumps(&mut self, now_us: u64) {
        let close = |series: &mut Series| series.lump.take_if(|lump| now_us > lump.first_us + HOLD_US);
        self.ready.extend(self.series.iter_mut().filter_map(close).map(|lump| lump.step));
    }

    fn take_series(&mut self, line: &Line, found: &Match) -> Series {
        let depth = if found.counter.is_some() { line.depth } else { 0 };
        let mut key = Key { name_hash: self.hasher.hash_one(found.series), total: found.total, depth };
        // tqdm draws a finished nested bar once more, in the outer one's place.
        if let Some(previous) = self.series.last()
            && found.total.is_some_and(|total| found.counter == Some(total))
            && previous.key == (Key { depth: previous.key.depth, ..key })
            && depth == 0
        {
            key = previous.key;
        }
        if let Some(place) = self.series.iter().rposition(|series| series.key == key) {
            return self.series.remove(place);
        }
        if self.series.len() == MAX_SERIES {
            self.ready.extend(self.series.remove(0).lump.map(|lump| lump.step));
        }
        let id = self.next_id;
        self.next_id = id.wrapping_add(1);
        Series { key, id, last: None, lump: None }
    }
}

impl Series {
    /// Whether the line starts a run. `None` if it shows no progress: a redraw, or another rank's copy of a step.
    fn advance(&mut self, at_us: u64, counter: Option<u64>) -> Option<bool> {
        let starts_run = match (self.last, counter) {
            (Some((last_us, Some(last))), Some(counter)) if counter <= last => {
                let is_restart = counter < last && (counter <= last / 2 || at_us > last_us + RESTART_AFTER_US);
                is_restart.then_some(true)?
            }
            (Some((_, last)), _) => last.is_some() != counter.is_some(),
            (None, _) => true,
        };
        self.last = Some((at_us, counter));
        Some(starts_run)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        step_pattern::Pattern,
        steps::lines::{Arrival, LineSplitter},
    };

    /// Each write is 10 ms after the one before.
    fn steps(writes: &[&str]) -> Vec<Step> {
        let pattern = Pattern::parse(r"^(?:(?<step>\d+)(?:/(?<total>\d+))?|v(?<value>\d+))").unwrap();
        let (mut splitter, mut table) = (LineSplitter::default(), SeriesTable::new(0, false));
        let mut on_line = |line: Line| table.add(&line, &pattern.find(line.text).unwrap());
        for (text, at_us) in writes.iter().zip((0..).step_by(10_000)) {
            splitter.push(text.as_bytes(), Arrival { at_us, max_delay_us: 0 }, &mut on_line);
        }
        splitter.end_line(&mut on_line);
        table.take_steps(u64::MAX)
    }

    /// The counters of one series, with `|` before each run.
    fn runs(steps: &[Step], series: u32) -> String {
        let show = |step: &Step| format!("{}{}", if step.starts_run { '|' } else { ' ' }, step.counter.unwrap());
        steps.iter().filter(|step| step.series == series).map(show).collect()
    }

    #[test]
    fn redraws_and_lagging_ranks_are_dropped_and_a_new_epoch_starts_a_run() {
        let found = steps(&["\r0/9", "\r4/9", "\r4/9", "\r6/9", "\r5/9", "\r9/9", "\n\r0/3", "\n\r0/9", "\r2/9"]);
        assert_eq!([runs(&found, 0), runs(&found, 1)], ["|0 4 6 9|0 2", "|0"]);
    }

    #[test]
    fn nested_bars_of_one_length_stay_apart() {
        let inner = ["\n\r0/2\x1b[A", "\n\r1/2\x1b[A", "\r2/2\n"];
        let found = steps(&[&["\r0/2"][..], &inner, &["\r1/2"], &inner].concat());
        assert_eq!([runs(&found, 0), runs(&found, 1)], ["|0 1", "|0 1 2|0 1 2"]);
    }

    #[test]
    fn a_lump_is_one_record_with_its_count_and_mean() {
        let found = steps(&["v1\n", "v2\nv6\n"]);
        let figures: Vec<_> = found.iter().map(|step| (step.at_us, step.line_count, step.value)).collect();
        assert_eq!(figures, [(0, 1, Some(1.0)), (10_000, 2, Some(4.0))]);
    }
}

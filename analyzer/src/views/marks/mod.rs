//! Marks as tables and as JSON.

mod rows;

use schema::host::printable;
use serde::Serialize;

pub use self::rows::{MarkRow, mark_rows};
use super::table::Table;
use crate::{
    format::{offset, or_dash, seconds, shortened},
    model::{
        marks::{Lengths, Marks, Series},
        trace::duration,
    },
    replay::{
        marks::{Occurrence, Shape},
        recording::Recording,
    },
};

const LABEL_CHARS: usize = 32;

#[derive(Default, Serialize)]
pub struct MarksView {
    pub marks: Vec<Single>,
    pub repeated_marks: Vec<Repeated>,
}

#[derive(Serialize)]
pub struct Single {
    text: String,
    /// `moment`, `span`, or a `start` or `end` that lacks the other.
    kind: &'static str,
    pub at_s: f64,
    length_ms: Option<f64>,
}

#[derive(Serialize)]
pub struct Repeated {
    name: String,
    count: usize,
    writers: usize,
    #[serde(flatten)]
    lengths: Option<LengthsView>,
    /// Where the longest began.
    longest_at_s: Option<f64>,
}

#[derive(Clone, Copy, Serialize)]
pub struct LengthsView {
    pub median_ms: f64,
    pub p95_ms: f64,
    pub longest_ms: f64,
}

impl From<Lengths> for LengthsView {
    fn from(Lengths { median_us, tail_us, longest_us, .. }: Lengths) -> Self {
        Self { median_ms: median_us / 1e3, p95_ms: tail_us / 1e3, longest_ms: longest_us / 1e3 }
    }
}

pub fn length_text(length_ms: f64) -> String {
    duration((length_ms * 1e6) as i64)
}

impl MarksView {
    pub fn new(recording: &Recording, marks: &Marks) -> Self {
        let offset_s = |at_us| seconds(recording.offset_us(at_us));
        let single = |one: &Occurrence| Single {
            text: printable(&one.text),
            kind: one.shape.name(),
            at_s: offset_s(one.start_us),
            length_ms: (one.shape == Shape::Span).then(|| one.length_us() as f64 / 1e3),
        };
        let repeated = |series: &Series| Repeated {
            name: printable(&series.name),
            count: series.items_us.len(),
            writers: series.items_by_writer.len(),
            lengths: series.lengths().map(LengthsView::from),
            longest_at_s: (series.items_us.iter().max_by_key(|&&(_, length_us)| length_us))
                .filter(|_| series.is_of_spans)
                .map(|&(start_us, _)| offset_s(start_us)),
        };
        Self {
            marks: marks.singles.iter().map(single).collect(),
            repeated_marks: marks.series.iter().map(repeated).collect(),
        }
    }

    /// Each with its title. None is empty.
    pub fn tables(&self, most_rows: usize) -> Vec<(String, Table)> {
        let mut repeated = Table::new(&[
            t_str!("NAME"),
            t_str!(">COUNT"),
            t_str!(">MEDIAN"),
            t_str!(">P95"),
            t_str!(">LONGEST"),
            t_str!(">LONGEST AT"),
            t_str!(">WRITERS"),
        ]);
        for row in self.repeated_marks.iter().take(most_rows) {
            let length = |of: fn(LengthsView) -> f64| or_dash(row.lengths.map(of).map(length_text));
            repeated.row([
                shortened(&row.name, LABEL_CHARS),
                row.count.to_string(),
                length(|lengths| lengths.median_ms),
                length(|lengths| lengths.p95_ms),
                length(|lengths| lengths.longest_ms),
                or_dash(row.longest_at_s.map(offset)),
                or_dash(Some(row.writers).filter(|&count| count > 1)),
            ]);
        }
        let mut singles = Table::new(&[t_str!(">AT"), t_str!("MARK"), t_str!("LENGTH")]);
        for row in self.marks.iter().take(most_rows) {
            let length = match row.kind {
                "start" => t!("never ended"),
                "end" => t!("start not recorded"),
                _ => or_dash(row.length_ms.map(length_text)),
            };
            singles.row([offset(row.at_s), shortened(&row.text, 2 * LABEL_CHARS), length]);
        }
        let titled = |(title, count, table): (&str, usize, Table)| {
            let part = t!("{title}: the first {shown} of {count}", title, shown = most_rows, count);
            (count > 0)
                .then(|| (if count > most_rows { part } else { title.to_owned() }, table.without_empty_columns()))
        };
        [(t_str!("Repeated marks"), self.repeated_marks.len(), repeated), (t_str!("Marks"), self.marks.len(), singles)]
            .into_iter()
            .filter_map(titled)
            .collect()
    }
}

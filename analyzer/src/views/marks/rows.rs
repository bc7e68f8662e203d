//! Marks as the rows that go under a time axis.

use schema::host::printable;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::{LABEL_CHARS, length_text};
use crate::{
    format::{offset, seconds, shortened},
    model::marks::Marks,
    replay::{recording::Recording, window::Window},
};

const MAX_SERIES_ROWS: usize = 5;
const MAX_SINGLE_ROWS: usize = 4;
const MAX_SINGLES_DRAWN: usize = 200;
const CELLS_IN_A_ROW: usize = 240;

/// How many characters of a label fit across the narrowest plot.
const PLOT_CHARS: f64 = 100.0;

/// One row under a time axis. Places are shares of the axis.
#[derive(Serialize)]
pub struct MarkRow {
    pub label: String,
    pub cells: Vec<Cell>,
}

#[derive(Serialize)]
pub struct Cell {
    pub from: f64,
    pub to: f64,
    /// A repeated span's length against the longest's. Others have 1.
    pub weight: f64,
    pub description: String,
    /// A single mark's text, where it fits: before the cell if the axis ends too soon after it.
    pub text: Option<String>,
    pub is_text_before: bool,
}

/// The rows for an axis that runs over `axis`.
pub fn mark_rows(recording: &Recording, marks: &Marks, axis: Window) -> Vec<MarkRow> {
    let place = |at_us: u64| {
        let share = at_us.saturating_sub(axis.from_us) as f64 / axis.length_us().max(1) as f64;
        (share.min(1.0) * 1e4).round() / 1e4
    };
    let cell = |name: &str, (start_us, length_us): (u64, u64), weight: f64| {
        let (name, time) = (printable(name), offset(seconds(recording.offset_us(start_us))));
        let description = match length_us {
            0 => t!("{name} at {time}", name, time),
            _ => t!("{name} at {time}, for {length}", name, time, length = length_text(length_us as f64 / 1e3)),
        };
        let (from, to) = (place(start_us), place(start_us.saturating_add(length_us)));
        Cell { from, to, weight, description, text: None, is_text_before: false }
    };
    // Marks come a moment before the first sample and after the last, and belong to an axis that ends there.
    let is_on_axis = |&(start_us, length_us): &(u64, u64)| {
        (start_us <= axis.to_us || axis.to_us >= recording.whole.to_us)
            && (start_us.saturating_add(length_us) >= axis.from_us || axis.from_us <= recording.whole.from_us)
    };
    let singles = marks.singles.iter().filter(|one| is_on_axis(&(one.start_us, one.length_us())));
    let singles = singles.take(MAX_SINGLES_DRAWN).map(|one| Cell {
        text: Some(shortened(&printable(&one.text), LABEL_CHARS)),
        ..cell(&one.text, (one.start_us, one.length_us()), 1.0)
    });
    let repeated = marks.series.iter().take(MAX_SERIES_ROWS).map(|series| {
        // Where several start in one cell, the longest stands for them.
        let column = |start_us: u64| (place(start_us) * CELLS_IN_A_ROW as f64) as usize;
        let items_us: Vec<(u64, u64)> = series.items_us.iter().copied().filter(is_on_axis).collect();
        let columns = items_us.chunk_by(|one, next| column(one.0) == column(next.0));
        let longest: Vec<_> =
            columns.filter_map(|items| Some((*items.iter().max_by_key(|item| item.1)?, items))).collect();
        let top_us = longest.iter().map(|(item, _)| item.1).fold(0, u64::max);
        let cells = longest.into_iter().map(|(item, items)| {
            let weight = if top_us > 0 { (100.0 * item.1 as f64 / top_us as f64).round() / 100.0 } else { 1.0 };
            let last_us =
                items.iter().map(|(start_us, length_us)| start_us.saturating_add(*length_us)).fold(0, u64::max);
            Cell { from: place(items[0].0), to: place(last_us), ..cell(&series.name, item, weight) }
        });
        let label = format!("{} ×{}", shortened(&printable(&series.name), LABEL_CHARS / 2), items_us.len());
        MarkRow { label, cells: cells.collect() }
    });
    stacked(singles).into_iter().chain(repeated).collect()
}

/// Puts each in the first row where it and its text touch no other. One that fits none goes without its text.
fn stacked(cells: impl Iterator<Item = Cell>) -> Vec<MarkRow> {
    let mut rows: Vec<(f64, MarkRow)> = Vec::new();
    for mut cell in cells {
        let text_share = (cell.text.as_ref().map_or(0, |text| text.width()) + 2) as f64 / PLOT_CHARS;
        cell.is_text_before = cell.from + text_share > 1.0;
        let (left, right) = match cell.is_text_before {
            true => (cell.from - text_share, cell.to),
            false => (cell.from, cell.to.max(cell.from + text_share)),
        };
        let free = rows.iter().position(|(taken, _)| *taken <= left).unwrap_or(rows.len());
        if free == rows.len() && free <= MAX_SINGLE_ROWS {
            rows.push((0.0, MarkRow { label: if free == 0 { t!("Marks") } else { String::new() }, cells: Vec::new() }));
        }
        // The last row is for those without text.
        cell.text.take_if(|_| free >= MAX_SINGLE_ROWS);
        let (taken, row) = &mut rows[free.min(MAX_SINGLE_ROWS)];
        *taken = right;
        row.cells.push(cell);
    }
    rows.into_iter().map(|(_, row)| row).collect()
}

//! Aligned text tables. Every cell is made printable here, so recorded text cannot drive the terminal.

use std::fmt;

use language::joined;
use schema::host::printable;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::format::wrapped;

/// It also serialises, for the HTML report to lay out.
#[derive(Serialize)]
pub struct Table {
    aligns_right: Vec<bool>,
    /// The first is the heading.
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right.
    pub fn new(headings: &[&str]) -> Self {
        Self {
            aligns_right: headings.iter().map(|heading| heading.starts_with('>')).collect(),
            rows: vec![headings.iter().map(|heading| printable(heading.trim_start_matches('>'))).collect()],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(printable).collect());
    }

    /// Drops the columns in which no row has anything to say, such as the device on a host without one.
    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.aligns_right.len()).rev() {
            if self.rows[1..].iter().all(|row| row.get(column).is_none_or(|cell| cell.is_empty() || cell == "-")) {
                self.aligns_right.remove(column);
                self.rows.iter_mut().filter(|row| column < row.len()).for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }

    /// Each row's cells, padded to their columns' widths.
    fn padded_rows(&self) -> impl Iterator<Item = Vec<String>> {
        let width_of =
            |column: usize| self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
        let widths: Vec<usize> = (0..self.aligns_right.len()).map(|column| width_of(column).unwrap_or(0)).collect();
        let pad = |((cell, width), &aligns_right): ((&String, &usize), &bool)| {
            let padding = " ".repeat(width - cell.width());
            if aligns_right { padding + cell } else { format!("{cell}{padding}") }
        };
        self.rows.iter().map(move |row| row.iter().zip(&widths).zip(&self.aligns_right).map(pad).collect())
    }

    /// The cells must hold no bar.
    pub fn markdown(&self) -> String {
        let mut lines: Vec<String> = self.padded_rows().map(|cells| format!("| {} |", cells.join(" | "))).collect();
        lines.insert(1, joined(lines[0].split('|').map(|cell| "-".repeat(cell.width())), "|"));
        lines.join("\n")
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in self.padded_rows().map(|cells| cells.join("  ")).filter(|line| !line.trim().is_empty()) {
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// The first rows, and a note of where the rest are.
pub fn excerpt<T>(rows: &[T], most_rows: usize) -> (&[T], Option<String>) {
    let (shown, left_out) = rows.split_at(rows.len().min(most_rows));
    let note = t!("{count} more are in `analyzer check --format json`.", count = left_out.len());
    (shown, (!left_out.is_empty()).then_some(note))
}

/// A table with its title, and a note of what it leaves out.
#[derive(Serialize)]
pub struct Listing {
    pub title: String,
    pub table: Table,
    /// One for each row, or none if the page's filters are not to reach this table.
    pub subjects: Vec<RowSubject>,
    pub note: Option<String>,
}

/// The threads that a row is about, and its time if it has one.
#[derive(Serialize)]
pub struct RowSubject {
    pub tids: Vec<u32>,
    pub at_s: Option<f64>,
}

impl Listing {
    pub fn new(title: impl Into<String>, table: Table, note: Option<String>) -> Self {
        Self { title: title.into(), table, subjects: Vec::new(), note }
    }

    pub fn plain((title, table): (String, Table)) -> Self {
        Self::new(title, table, None)
    }

    /// With the thread or process that each row is about.
    pub fn about(self, tids: impl Iterator<Item = u32>) -> Self {
        Self { subjects: tids.map(|tid| RowSubject { tids: vec![tid], at_s: None }).collect(), ..self }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}{}", self.title, self.table, joined(self.note.iter().map(|note| wrapped(note, "", "")), ""))
    }
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_and_escapes_stay_aligned() {
        let mut table = Table::new(&["NAME", ">PID"]);
        table.row(["数据加".into(), "7".into()]);
        table.row(["a\nb".into(), "1234".into()]);
        assert_eq!(table.to_string(), "NAME     PID\n数据加     7\na\\nb    1234\n");
    }
}

//! Markdown that also reads well in a terminal.

use std::fmt::Display;

use language::lines;
use unicode_width::UnicodeWidthStr;

const COLUMNS: usize = 100;

#[derive(Default)]
pub struct Markdown(String);

impl Markdown {
    pub fn heading(&mut self, level: usize, text: &str) {
        self.block(format!("{} {text}", "#".repeat(level)));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.block(wrapped(text, "", ""));
    }

    pub fn bullets(&mut self, items: impl IntoIterator<Item = String>) {
        self.block(items.into_iter().map(|item| wrapped(&item, "- ", "  ")).collect::<Vec<_>>().join("\n"));
    }

    /// Lines must be printable, so that none can end the block.
    pub fn code(&mut self, language: &str, lines: impl IntoIterator<Item = impl Display>) {
        self.block(format!(
            "```{language}\n{}```",
            lines.into_iter().map(|line| format!("{line}\n")).collect::<String>()
        ));
    }

    /// The first row is the heading. Columns that hold nothing but dashes are left out.
    pub fn table(&mut self, rows: &[Vec<String>]) {
        let columns = (0..rows[0].len()).filter(|&column| rows[1..].iter().any(|row| row[column] != "-"));
        let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let widths: Vec<(usize, usize)> = columns.map(|column| (column, width(column))).collect();
        let line = |row: &Vec<String>| {
            widths
                .iter()
                .map(|&(column, width)| format!("| {}{} ", row[column], " ".repeat(width - row[column].width())))
                .collect::<String>()
                + "|"
        };
        let mut lines: Vec<String> = rows.iter().map(line).collect();
        lines
            .insert(1, widths.iter().map(|(_, width)| format!("|{}", "-".repeat(width + 2))).collect::<String>() + "|");
        self.block(lines.join("\n"));
    }

    fn block(&mut self, text: String) {
        if !text.is_empty() {
            self.0 += &format!("{}{text}\n", if self.0.is_empty() { "" } else { "\n" });
        }
    }

    pub fn finish(self) -> String {
        self.0
    }
}

/// Printable recorded text, with nothing left in it that Markdown would read as a link, a tag or a table.
pub fn plain(text: &str) -> String {
    text.chars().flat_map(|c| "\\`*[]<|".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn wrapped(text: &str, first_indent: &str, indent: &str) -> String {
    // At the start of a line, any other word could begin a list or a heading.
    let may_start_line = |word: &str| word.starts_with(|c: char| c.is_alphabetic() || c == '`' || c == '（');
    lines(text, (first_indent, indent), COLUMNS, may_start_line).join("\n")
}

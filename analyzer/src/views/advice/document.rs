//! A guide as chapters of blocks. It is written as Markdown that reads well in a terminal, or laid out by the page.

use std::fmt::Display;

use language::{joined, lines};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::{Serialize, Serializer};

use crate::views::table::Table;

const COLUMNS: usize = 100;

pub struct Document {
    title: String,
    pub chapters: Vec<Chapter>,
}

#[derive(Default, Serialize)]
pub struct Chapter {
    /// Empty for what comes before the first heading.
    title: String,
    blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "lowercase")]
enum Block {
    Paragraph(Message),
    Bullets(Vec<Message>),
    /// Shell code, in the pieces that are to be pasted one at a time.
    Code(Vec<String>),
    Table(Table),
}

/// Translators mark code and emphasis in a message as Markdown does. Recorded text in it has passed through [`plain`].
struct Message(String);

impl Document {
    pub fn new(title: String) -> Self {
        Self { title, chapters: Vec::new() }
    }

    pub fn heading(&mut self, title: &str) {
        self.chapters.push(Chapter { title: title.to_owned(), blocks: Vec::new() });
    }

    pub fn paragraph(&mut self, text: &str) {
        self.push(Block::Paragraph(Message(text.to_owned())));
    }

    pub fn bullets(&mut self, items: impl IntoIterator<Item = String>) {
        self.push(Block::Bullets(items.into_iter().map(Message).collect()));
    }

    /// Lines must be printable, so that none can end the block.
    pub fn code(&mut self, lines: impl IntoIterator<Item = impl Display>) {
        self.push(Block::Code(vec![joined(lines, "\n")]));
    }

    /// Commands that must not be pasted together, such as one that applies a plan and one that undoes it.
    pub fn alternatives(&mut self, commands: impl Into<Vec<String>>) {
        self.push(Block::Code(commands.into()));
    }

    pub fn table(&mut self, table: Table) {
        self.push(Block::Table(table));
    }

    fn push(&mut self, block: Block) {
        match self.chapters.last_mut() {
            Some(chapter) => chapter.blocks.push(block),
            None => self.chapters.push(Chapter { title: String::new(), blocks: vec![block] }),
        }
    }

    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("# {}", self.title)];
        for Chapter { title, blocks } in &self.chapters {
            parts.extend((!title.is_empty()).then(|| format!("## {title}")));
            parts.extend(blocks.iter().map(|block| match block {
                Block::Paragraph(text) => wrapped(&text.0, "", ""),
                Block::Bullets(items) => joined(items.iter().map(|item| wrapped(&item.0, "- ", "  ")), "\n"),
                Block::Code(pieces) => format!("```sh\n{}\n```", pieces.join("\n")),
                Block::Table(table) => table.markdown(),
            }));
        }
        parts.join("\n\n") + "\n"
    }
}

/// As runs of text, each after the HTML element that holds it.
impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut runs, mut element) = (Vec::new(), "span");
        for event in Parser::new(&self.0) {
            match event {
                Event::Start(Tag::Strong) => element = "strong",
                Event::End(TagEnd::Strong) => element = "span",
                Event::Code(code) => runs.push(("code", code.into_string())),
                Event::Text(text) | Event::InlineHtml(text) => runs.push((element, text.into_string())),
                _ => {}
            }
        }
        runs.serialize(serializer)
    }
}

/// Printable recorded text, with nothing left in it that Markdown would read as markup.
pub fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        // An underscore after a letter, as in most threads' names, starts no emphasis.
        let is_markup = "\\`*[]<|&".contains(c) || c == '_' && !escaped.ends_with(char::is_alphanumeric);
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    escaped
}

fn wrapped(text: &str, first_indent: &str, indent: &str) -> String {
    // At the start of a line, any other word could begin a list or a heading.
    let may_start_line = |word: &str| word.starts_with(|c: char| c.is_alphabetic() || c == '`' || c == '（');
    lines(text, (first_indent, indent), COLUMNS, may_start_line).join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_keeps_its_markup_and_a_recorded_name_gets_none() {
        let name = r"__a__ `b` **c** <d> &amp; [e](f) pt_data_pin\";
        let runs = json!(Message(format!("**Main** keeps `x`: {}", plain(name))));
        let (marked, rest) = runs.as_array().unwrap().split_at(3);
        assert_eq!(marked, [json!(["strong", "Main"]), json!(["span", " keeps "]), json!(["code", "x"])]);
        assert!(rest.iter().all(|run| run[0] == "span"));
        assert_eq!(joined(rest.iter().map(|run| run[1].as_str().unwrap()), ""), format!(": {name}"));
    }
}

//! The Chinese catalogue, `zh.po`.

use std::sync::LazyLock;

use polib::{catalog::Catalog, po_file};

pub const SOURCE: &str = include_str!("zh.po");

pub static CHINESE: LazyLock<Catalog> =
    LazyLock::new(|| po_file::parse_from_reader(SOURCE.as_bytes()).expect("the tests read the catalogue"));

pub fn chinese(english: &str) -> Option<&'static str> {
    CHINESE.find_message(None, english, None)?.msgstr().ok()
}

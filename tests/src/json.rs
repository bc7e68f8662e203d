//! Reads the programs' JSON, and panics where it has another shape.

use serde_json::Value;

pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("not an array: {array}"))
}

/// The value under `key` in each item.
pub fn column(array: &Value, key: &str) -> Value {
    items(array).iter().map(|item| item[key].clone()).collect()
}

pub fn has_warning(result: &Value, words: &str) -> bool {
    items(&result["warnings"]).iter().any(|warning| warning.as_str().expect("a warning is text").contains(words))
}

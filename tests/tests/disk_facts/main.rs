//! `recorder disk`, and the facts that it shares with the analyzer.

mod command;
mod corpus;
mod formats;
mod promtool;
mod stacks;
mod system;
mod tree;

use serde_json::Value;
use tests::harness::{self, Scene, items};

/// The entry of the one path that `recorder disk FLAGS` checks.
fn check(scene: &Scene, flags: &str) -> Value {
    first_path(&scene.ok(&format!("recorder disk --format json {flags}")))
}

fn first_path(json: &str) -> Value {
    serde_json::from_str::<Value>(json).unwrap()["paths"][0].take()
}

/// The texts under `key` in each item, with spaces between them.
fn column(array: &Value, key: &str) -> String {
    items(array).iter().map(|item| item[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

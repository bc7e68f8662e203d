//! Bundles of every released format, which each later version must read as their own did. See `tests/formats`.

use serde_json::Value;
use tests::repository;

use crate::harness::{Scene, csv_rows, items};

/// Keys may be added. Numbers may differ by rounding.
fn assert_holds(got: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, value)| assert_holds(&got[key], value, &format!("{place}.{key}")))
        }
        Value::Array(all) => {
            assert_eq!(items(got).len(), all.len(), "{place}");
            items(got).iter().zip(all).for_each(|(got, value)| assert_holds(got, value, &format!("{place}[]")));
        }
        Value::Number(number) => {
            let is_near = got.as_f64().zip(number.as_f64()).is_some_and(|(got, number)| (got - number).abs() < 0.011);
            assert!(is_near, "{place}: {got} is not {number}");
        }
        // The first release had no such role.
        _ if place.ends_with(".role") && got == "frontend" => {
            assert!(expected.is_null() || expected == "main", "{place}")
        }
        _ => assert_eq!(got, expected, "{place}"),
    }
}

#[test]
fn format_1_reads_as_it_did() {
    let (scene, folder) = (Scene::new(), repository().join("tests/formats/1"));
    std::os::unix::fs::symlink(&folder, scene.path("1")).unwrap();
    let expected: Value = serde_json::from_str(&scene.read("1/expected.json")).unwrap();
    assert_eq!(items(&expected).len(), 24);
    for case in items(&expected) {
        let line = case["command"].as_str().unwrap();
        let output = scene.ok(&format!("cd 1 && {line}"));
        let Some(sums) = case["sums"].as_object() else {
            assert!(case["json"].is_object(), "{line}");
            assert_holds(&serde_json::from_str(&output).unwrap(), &case["json"], line);
            continue;
        };
        let rows = csv_rows(&output);
        assert_eq!(rows.len(), case["rows"], "{line}");
        for (column, sum) in sums {
            let got: u64 = rows.iter().filter_map(|row| row[column].parse::<u64>().ok()).sum();
            assert_eq!(got, *sum, "{line}: {column}");
        }
    }
}

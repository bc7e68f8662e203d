//! `recorder --deep` on real interpreters, and beside the tools that it stands in for.
//!
//! The suite needs root, micromamba and perf.

mod peers;
mod safety;
mod views;

use std::{path::PathBuf, process::Command};

use serde_json::Value;
use tests::{
    column,
    harness::{Scene, assert_near, only, stderr},
    items, pytorch, succeed,
};

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/deep/job.py");
const USUAL_PYTHON: &str = "3.12";

fn environment(version: &str) -> PathBuf {
    let packages = [&*format!("python={version}"), "py-spy"];
    pytorch::environment(&format!("python-{version}"), &packages[..if version == USUAL_PYTHON { 2 } else { 1 }])
}

/// The command of a rank with this fault.
fn job(version: &str, fault: &str, length_s: u32) -> String {
    let python = environment(version).join("bin/python");
    // Read from the disk and not from the page cache, the interpreter would be a second fault.
    let folder = tempfile::tempdir().unwrap();
    succeed(Command::new(&python).args([JOB, "none", "0.05"]).current_dir(&folder));
    format!("env RANK=0 {} {JOB} {fault} {length_s}", python.display())
}

/// Gives the verdict, and what the job says of itself.
fn record(scene: &Scene, command: &str) -> (Value, Value) {
    scene.ok(&format!("recorder -f -o b.pinscope --deep -i 500ms -- {command}"));
    (scene.json("check"), serde_json::from_str(&scene.read("truth.json")).unwrap())
}

#[track_caller]
fn first<'a>(check: &'a Value, rule: &str) -> &'a Value {
    assert_eq!(check["findings"][0]["rule"], rule, "{:#}", check["findings"]);
    &check["findings"][0]
}

#[track_caller]
fn assert_says(finding: &Value, words: &str) {
    assert!(finding["summary"].as_str().unwrap().contains(words), "{words:?} is not in {finding:#}");
}

fn check_python(version: &str, container: &str) {
    let scene = Scene::alone();
    let (check, _) = record(&scene, &format!("{container} {}", job(version, "gil", 5)));
    assert!(check["deep"]["python_versions"][0].as_str().unwrap().starts_with(version), "{}", check["deep"]);
    let finding = first(&check, "gil-contention");
    assert_says(finding, "It was held by thread \"metrics\" in summarise (job.py:");
    assert_eq!(finding["culprits"][0]["pid"], finding["tids"][0]);
    assert_ne!(finding["culprits"][0]["tid"], finding["tids"][0]);

    // Its one thread takes the way to a stack that the others do not.
    let (check, truth) = record(&scene, &format!("{container} {}", job(version, "gc", 10)));
    let expected_pct = truth["gc_pct"].as_f64().unwrap();
    println!(
        "Python {version}: collections took {}%, and by gc.callbacks {expected_pct:.1}%",
        first(&check, "gc-pause")["lost_pct"]
    );
    assert_near(&first(&check, "gc-pause")["lost_pct"], expected_pct, 0.2 * expected_pct);
    only(&first(&check, "gc-pause")["functions"], "name", "<module>");
}

macro_rules! python_tests {
    ($($name:ident: $version:literal, $container:expr;)*) => {$(
        #[test]
        #[ignore = "needs root and micromamba"]
        fn $name() {
            check_python($version, $container);
        }
    )*};
}

const CONTAINER: &str = "unshare --pid --fork --mount-proc";

python_tests! {
    python_3_9_in_a_container: "3.9", CONTAINER;
    python_3_10: "3.10", "";
    python_3_11: "3.11", "";
    python_3_12: "3.12", "";
    python_3_13_in_a_container: "3.13", CONTAINER;
    python_3_14: "3.14", "";
}

#[test]
#[ignore = "needs root and micromamba"]
fn a_locks_waiter_and_holder_are_named_with_either_kind_of_lock() {
    // From 3.13 a lock is Python's own mutex, and no longer a bare semaphore.
    for version in ["3.10", "3.14"] {
        let (check, _) = record(&Scene::alone(), &job(version, "lock", 5));
        let finding = first(&check, "lock-wait");
        assert_says(finding, "It waited in look_up (job.py:");
        assert_says(finding, "released by thread \"refresher\" in refresh_index");
        assert_near(&only(&finding["functions"], "name", "look_up")["share_pct"], 66.0, 10.0);
    }
}

#[test]
#[ignore = "needs root and micromamba"]
fn the_other_end_of_a_pipe_or_a_socket_is_named() {
    for channel in ["pipe", "socket"] {
        let (check, truth) = record(&Scene::alone(), &job(USUAL_PYTHON, channel, 5));
        let finding = first(&check, "blocked-on-peer");
        assert_says(finding, &format!("on a {channel}"));
        assert_eq!((&finding["tids"][0], &column(&finding["culprits"], "pid")[0]), (&truth["pid"], &truth["peer"]));
        only(&finding["functions"], "name", "ask");
    }
}

#[test]
#[ignore = "needs root and micromamba"]
fn a_healthy_job_with_several_threads_is_clean() {
    let (check, _) = record(&Scene::alone(), &job(USUAL_PYTHON, "healthy", 5));
    assert_eq!(check["outcome"], "clean", "{:#}", check["findings"]);
    for rule in ["gil-contention", "gc-pause", "lock-wait", "blocked-on-peer"] {
        assert!(items(&check["passed"]).contains(&rule.into()), "{rule}: {}", check["skipped"]);
    }
    let parts = check["budget"][0]["parts"].as_object().unwrap();
    assert!(
        parts.contains_key("gil") && (parts.values().filter_map(Value::as_f64).sum::<f64>() - 100.0).abs() < 0.1,
        "{parts:?}"
    );
}

#[test]
#[ignore = "needs root and micromamba"]
fn without_the_flag_or_a_device_a_job_that_waits_for_the_gil_is_not_clean() {
    let scene = Scene::alone();
    let check = |fault| {
        scene.ok(&format!("recorder -f -o b.pinscope -- {}", job(USUAL_PYTHON, fault, 5)));
        scene.json("check")
    };
    let slowed = check("gil");
    let finding = first(&slowed, "unexplained-slowdown");
    assert!(finding["evidence"].to_string().contains("GIL") && finding["remedy"].to_string().contains("--deep"));
    assert_near(&finding["lost_pct"], 50.0, 15.0);
    assert_eq!(check("healthy")["outcome"], "clean");
}

#[test]
#[ignore = "needs root and micromamba"]
fn slow_steps_are_explained_by_their_stacks_and_without_the_flag_the_command_is_given() {
    let scene = Scene::alone();
    let (check, _) = record(&scene, &job(USUAL_PYTHON, "pause", 7));
    assert_says(first(&check, "unexplained-slowdown"), "in save_checkpoint (job.py:");
    assert!(
        only(&check["differences"][0]["differences"], "kind", "stack")["summary"]
            .to_string()
            .contains("save_checkpoint")
    );

    scene.ok(&format!("recorder -f -o b.pinscope -- {}", job(USUAL_PYTHON, "pause", 7)));
    let (check, truth) = (scene.json("check"), serde_json::from_str::<Value>(&scene.read("truth.json")).unwrap());
    let command = format!("`recorder --deep -d 30s --pid {}`", truth["pid"]);
    assert!(first(&check, "unexplained-slowdown")["remedy"].to_string().contains(&command), "{}", check["findings"]);
    assert_eq!(only(&check["skipped"], "rule", "gil-contention")["remedy"], "Record with --deep");
    assert!(check["deep"].is_null() && check["budget"][0]["parts"]["gil"].is_null(), "{check}");
    assert!(stderr(&scene.shell("analyzer flame b.pinscope")).ends_with("record the job with --deep\n"));
}

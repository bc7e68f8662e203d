//! Marks, from `recorder mark` and from jobs, with the real recorder.

use std::fs;

use schema::bundle::{Mark, MarkKind};
use serde_json::json;
use tests::has_warning;

use crate::harness::{Scene, only, wait_until};

pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/marks");

/// Runs one of the examples, which sleep at least as long as is asserted.
pub fn assert_example_is_timed(scene: &Scene, command: &str) {
    scene.ok(command);
    scene.ok(&format!("recorder -i 100ms -o b.pinscope -- {command}"));
    let report = scene.json("report");
    let (warmup, steps) = (only(&report["marks"], "text", "warmup"), only(&report["repeated_marks"], "name", "step"));
    assert!(warmup["length_ms"].as_f64() > Some(199.0) && steps["median_ms"].as_f64() > Some(19.9), "{report:#}");
    assert_eq!((&steps["count"], &steps["writers"]), (&json!(20), &json!(1)));
    assert_eq!(only(&report["marks"], "text", "saved a checkpoint")["kind"], "moment");
}

#[test]
fn a_c_job_marks_its_steps() {
    let scene = Scene::new();
    scene.ok(&format!("cc -Wall -Wextra -Werror {EXAMPLES}/train.c -o train"));
    assert_example_is_timed(&scene, "./train");
}

fn texts(scene: &Scene) -> Vec<(MarkKind, String)> {
    scene.records::<Mark>().into_iter().map(|mark| (mark.kind, mark.text)).collect()
}

#[test]
fn the_mark_command_finds_the_running_recording_and_nothing_is_left_behind() {
    let scene = Scene::new();
    scene.write("tmp/pinscope-marks-of-a-killed-recorder", "stale\n");
    scene.ok("export TMPDIR=$PWD/tmp
         recorder -i 100ms -o b.pinscope & until analyzer info b.pinscope >/dev/null 2>&1; do sleep 0.1; done
         recorder mark --start eval
         recorder mark -- end of '<b>' --token=hunter2; recorder mark --end eval
         kill $!; wait $!");
    let marks = texts(&scene);
    let found = |kind, start: &str| marks.iter().filter(|mark| mark.0 == kind && mark.1.starts_with(start)).count();
    let counts = [found(MarkKind::Start, "eval"), found(MarkKind::Moment, "end of <b>"), found(MarkKind::End, "eval")];
    assert!(counts == [1; 3] && !format!("{marks:?}").contains("hunter2"), "{marks:?}");
    assert_eq!(fs::read_dir(scene.path("tmp")).unwrap().count(), 0);
    assert!(scene.refused("PINSCOPE_MARKS=gone recorder mark late").contains("cannot append to gone"));
    assert!(scene.refused("recorder mark ' '").contains("empty"));
}

#[test]
fn a_named_file_is_read_from_its_end_and_left_as_it_is() {
    let scene = Scene::new();
    scene.write("notes", "from yesterday\n");
    let recorder = scene.start_recorder("-i 100ms --marks notes");
    scene.ok("printf '@1767268800000 in milliseconds\\r\\n\\377 half' >>notes");
    wait_until(|| !texts(&scene).is_empty());
    scene.ok("echo ' a line' >>notes");
    recorder.stop();
    let moments = ["in milliseconds", "\u{fffd} half a line"].map(|text| (MarkKind::Moment, text.to_owned()));
    assert_eq!(texts(&scene), moments);
    assert!(has_warning(&scene.json("info"), "Unix seconds"));
    assert!(fs::read(scene.path("notes")).unwrap().starts_with(b"from yesterday\n@"));
    assert!(scene.refused("recorder --marks no/such/folder -o c.pinscope").contains("cannot follow marks"));
    assert!(!scene.path("c.pinscope").exists());
}

#[test]
fn a_flood_of_marks_is_bounded_and_owned_up_to() {
    let scene = Scene::new();
    scene.ok(r#"recorder -o b.pinscope -- sh -c 'yes a-line-of-some-forty-characters-in-all | head -c 60000000 >>$PINSCOPE_MARKS'"#);
    assert!(texts(&scene).len() < 400_000);
    assert!(has_warning(&scene.json("info"), "some were left out"));
}

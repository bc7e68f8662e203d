//! `--step-log`.

use std::fs;

use rustix::process::Signal;
use schema::bundle::{Step, StepSource};
use tests::harness::{Scene, stderr, wait_until};

use crate::{COUNTED, assert_warned, counters, wait_for};

#[test]
fn a_log_is_followed_through_its_creation_rotation_and_truncation() {
    let scene = Scene::new();
    let recorder = scene.start_recorder(&format!("--step-log run/log {COUNTED}"));
    let changes = [
        "mkdir run; echo step 1 >run/log",
        "mv run/log run/old; : >run/log; echo step 2 >>run/old",
        "echo step 3 >>run/log",
        "echo 'step 4, longer than what was there' >run/log",
        "rm run/log; echo step 5 >run/log",
    ];
    for (change, counter) in changes.into_iter().zip(1..) {
        scene.ok(change);
        wait_until(|| counters(&scene).last() == Some(&counter));
    }
    scene.ok("printf 'step 6' >>run/log");
    recorder.stop();
    assert_eq!(counters(&scene), [1, 2, 3, 4, 5, 6]);
    assert_eq!(scene.records::<Step>().iter().filter(|step| step.starts_run).count(), 1);
}

#[test]
fn each_log_gives_only_new_numbers_whatever_surrounds_them() {
    let scene = Scene::new();
    scene.write("a", "step 1: 1 tok/s\nhalf a line before ");
    scene.write("new-a", b"step 2: 2 tok/s\n\xff\x1b[32mstep \x1b[1m7\x1b[0m: 1,500.5 tok/s\r\n");
    scene.write("new-b", format!("{}\rstep 9: 3 tok/s\r", "x".repeat(300_000)));
    let pattern = r"'step (?<step>\d+): (?<value>\S+)'";
    scene.ok(&format!(
        "recorder -o b.pinscope --step-log a --step-log b --step-log a --step-match {pattern} \
         -- sh -c 'cat new-a >>a; cat new-b >b; echo step 99: 1'"
    ));
    let mut steps: Vec<_> =
        scene.records::<Step>().iter().map(|step| (step.source, step.counter, step.value)).collect();
    steps.sort_by_key(|step| step.0);
    assert_eq!(steps, [(0, Some(7), Some(1500.5)), (1, Some(9), Some(3.0))]);
    let paths: Vec<_> = scene.records::<StepSource>().into_iter().map(|source| source.path.unwrap()).collect();
    assert_eq!(paths[..2], ["a", "b"].map(|name| fs::canonicalize(scene.path(name)).unwrap().display().to_string()));
}

#[test]
fn the_job_s_writer_of_a_log_is_named_and_its_reader_is_not() {
    let scene = Scene::new();
    let job = format!("sh -c 'echo $$ >pid; exec 3>>log; {0}' & exec 3<log; {0}", wait_for("end"));
    scene.write("job", job);
    scene.write("log", "");
    let recorder = scene.start_recorder("-i 100ms --step-log log --step-match vllm -- sh job");
    let latest = || scene.records::<StepSource>().pop().unwrap_or_default();
    wait_until(|| !latest().writer_pids.is_empty());
    let (source, writer) = (latest(), scene.read("pid").trim().parse().unwrap());
    scene.write("end", "");
    recorder.wait();
    // The writer's `sleep` inherits the descriptor.
    assert!(source.writer_pids.contains(&writer) && source.writer_pids.len() <= 2, "{source:?}");
    assert_eq!((source.value_unit.as_deref(), source.is_periodic), (Some("tokens/s"), true));
}

#[test]
fn lumps_and_what_never_came_are_told_of() {
    let scene = Scene::new();
    scene.write("lines", (1..=50).map(|step| format!("step {step}\n")).collect::<String>());
    let logs = "--step-log lumpy --step-log other --step-log absent";
    let job = "sh -c 'cat lines >lumpy; echo hello >other'";
    let console = stderr(&scene.shell(&format!("recorder -o b.pinscope {logs} {COUNTED} -- {job}")));
    for text in ["lumpy arrived in lumps, of 50 lines", "never matched in", "absent never appeared"] {
        assert_warned(&scene, &console, text);
    }
    assert_eq!(counters(&scene), [50]);
}

#[test]
fn a_line_that_was_read_late_says_so() {
    let scene = Scene::new();
    let recorder = scene.start_recorder(&format!("--step-log log {COUNTED}"));
    recorder.signal(Signal::STOP);
    scene.ok("sleep 0.2; echo step 1 >log; sleep 0.5");
    recorder.signal(Signal::CONT);
    recorder.stop();
    assert_ne!(scene.records::<Step>()[0].max_delay_us, 0);
}

#[test]
fn bad_flags_are_refused_before_a_bundle_is_made() {
    let scene = Scene::new();
    scene.ok("mkfifo fifo");
    for (flags, text) in [
        ("--step-log log", "--step-match"),
        ("--step-match tqdm", "needs --step-log"),
        ("--step-match '(' -- true", "--step-match"),
        ("--step-match tqdm --step-log fifo", "not a plain file"),
        ("--step-match tqdm --step-log .", "not a plain file"),
    ] {
        let message = scene.refused(&format!("recorder -o b.pinscope {flags}"));
        assert!(message.contains(text) && !scene.path("b.pinscope").exists(), "{flags}: {message}");
    }
}

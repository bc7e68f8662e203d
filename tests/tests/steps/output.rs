//! `--step-match` on the output of a wrapped command, which must not notice.

use rustix::process::Signal;
use schema::bundle::{Step, StepSource};
use tests::harness::{Scene, stderr, wait_until};

use crate::{COUNTED, assert_warned, counters, line_count, wait_for};

/// Far more than the pipes on its way hold.
const FLOOD: &str = "seq -f 'step %.0f' 600000";

#[test]
fn both_streams_are_read_and_arrive_untouched_with_the_status() {
    let scene = Scene::new();
    let job = r#"sh -c 'printf "step 1\r\n\377\0"; printf "step 2" >&2; exit 7'"#;
    let output = scene.shell(&format!("recorder -o b.pinscope {COUNTED} -- {job}"));
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"step 1\r\n\xff\0"[..]));
    assert!(stderr(&output).starts_with("step 2recorder: wrote"), "{}", stderr(&output));
    let sources: Vec<_> = scene.records::<StepSource>().into_iter().map(|source| source.path).collect();
    assert_eq!((line_count(&scene), sources), (2, vec![None, None]));
}

#[test]
fn streams_that_share_a_pipe_keep_their_order() {
    let scene = Scene::new();
    let job = "sh -c 'for n in $(seq 300); do echo step $n; echo note $n >&2; done'";
    let wrapped = scene.ok(&format!("recorder -o b.pinscope {COUNTED} -- {job} 2>&1"));
    assert!(wrapped.starts_with(&scene.ok(&format!("{job} 2>&1"))), "{wrapped}");
    assert_eq!(line_count(&scene), 300);
}

#[test]
fn a_file_stays_the_command_s_own() {
    let scene = Scene::new();
    scene.ok(&format!("recorder -o b.pinscope {COUNTED} -- sh -c 'test -f /dev/stdout && echo step 4' >out"));
    assert_eq!((scene.read("out"), counters(&scene)), ("step 4\n".into(), vec![4]));
}

#[test]
fn the_command_inherits_nothing_of_the_relay() {
    let scene = Scene::new();
    for show in ["ls /proc/self/fd", "grep -E '^Sig(Blk|Ign)' /proc/self/status"] {
        assert_eq!(scene.ok(&format!("recorder -f -o b {COUNTED} -- {show}")), scene.ok(&format!("exec {show}")));
    }
}

#[test]
fn a_reader_that_leaves_ends_the_command_as_it_would_have() {
    let scene = Scene::new();
    scene.ok(&format!("(recorder -o b {COUNTED} -- yes; echo $? >status) | head -1"));
    assert_eq!(scene.read("status"), "141\n");
}

#[test]
fn a_child_that_keeps_the_output_neither_holds_the_recorder_nor_loses_its_text() {
    let scene = Scene::new();
    let job = format!("sh -c '({}; echo late) & echo early'", wait_for("end"));
    assert_eq!(scene.ok(&format!("recorder -o b {COUNTED} -- {job}; echo ended; : >end")), "early\nended\nlate\n");
}

#[test]
fn a_slow_reader_has_everything_before_the_recorder_ends() {
    let scene = Scene::new();
    let job = "head -c 100000 /dev/zero";
    let line = format!("(recorder -o b {COUNTED} 2>log -- {job}; echo end) | (sleep 3; tail -c 4)");
    assert_eq!(scene.ok(&line), "end\n");
}

/// Sends the recorder `signal` while its command waits, and then lets the command print [`FLOOD`] into a pipe.
fn flood_after(scene: &Scene, signal: Signal) -> tests::harness::Recorder {
    scene.write("job", format!(": >ready; {}; {FLOOD} && : >done", wait_for("go")));
    scene.ok("mkfifo pipe; (cksum <pipe >sum.new; mv sum.new sum) >/dev/null 2>&1 &");
    let recorder = scene.start_recorder(&format!("{COUNTED} -- sh job >pipe"));
    wait_until(|| scene.path("ready").exists());
    recorder.signal(signal);
    scene.write("go", "");
    wait_until(|| scene.path("done").exists());
    recorder
}

fn assert_whole_flood_arrived(scene: &Scene) {
    wait_until(|| scene.path("sum").exists());
    assert_eq!(scene.read("sum"), scene.ok(&format!("{FLOOD} | cksum")));
}

#[test]
fn a_stopped_recorder_blocks_nothing_and_owns_up_to_what_it_missed() {
    let scene = Scene::new();
    let recorder = flood_after(&scene, Signal::STOP);
    recorder.signal(Signal::CONT);
    let output = recorder.wait();
    assert!(output.status.success());
    assert_whole_flood_arrived(&scene);
    assert_warned(&scene, &stderr(&output), "fell behind");
    assert!(scene.records::<Step>()[0].starts_run);
}

#[test]
fn a_killed_recorder_costs_the_command_no_output() {
    let scene = Scene::new();
    let _recorder = flood_after(&scene, Signal::KILL);
    assert_whole_flood_arrived(&scene);
}

#[test]
fn a_pattern_that_never_matched_is_told_of_once() {
    let scene = Scene::new();
    let console = stderr(&scene.shell("recorder -o b.pinscope --step-match tqmd -- echo hello"));
    assert_warned(&scene, &console, "never matched in the command's output; the named patterns are tqdm");
    assert_eq!(console.matches("never matched").count(), 1);
}

//! What happens to live threads, and how it replays.

use std::fs;

use rustix::{process::Pid, thread::CpuSet};
use serde_json::Value;
use tests::{Workload, cpus::two_cpus};

use crate::harness::{Scene, assert_near, items, only};

/// `--root /` reads the same threads without the CPU clock and `sched_getaffinity`; no memory, without kept descriptors.
const WAYS_TO_READ: [&str; 3] = ["", "--root /", "--descriptor-memory 0"];

fn event<'a>(thread: &'a Value, kind: &str) -> &'a Value {
    only(&thread["events"], "kind", kind)
}

#[test]
fn births_renames_exits_and_masks_set_from_outside_replay() {
    for flags in WAYS_TO_READ {
        let scene = Scene::alone();
        let (first, last) = two_cpus();
        let recorder = scene.start_recorder(&format!("-i 100ms --match ^workload$ {flags}"));
        let specs =
            [&format!("sleeper cpus={first}"), "old) R 1\nx rename=数据@1s", "brief duty=10 start=500ms stop=1500ms"];
        let mut workload = Workload::start("60s", &specs).unwrap();
        let tids = ["sleeper", "old) R 1\nx", "brief"].map(|name| workload.tid(name).unwrap());
        workload.ended("brief").unwrap();
        let mut mask = CpuSet::new();
        mask.set(last);
        rustix::thread::sched_setaffinity(Pid::from_raw(tids[0] as i32), &mask).unwrap();
        recorder.stop();

        let threads = &scene.json(&format!("affinity --all --pid {}", workload.pid()))["threads"];
        let [sleeper, renamed, brief] = tids.map(|tid| only(threads, "tid", tid));
        let time_s = |thread, kind| event(thread, kind)["at_s"].as_f64().unwrap();
        let start_s = time_s(sleeper, "started");
        assert_eq!(
            (&sleeper["allowed"], &event(sleeper, "mask")["was"]),
            (&last.to_string().into(), &first.to_string().into()),
            "{flags}"
        );
        assert_eq!((&renamed["name"], &event(renamed, "renamed")["was"]), (&"数据".into(), &r"old) R 1\nx".into()));
        for (thread, kind, after_s) in
            [(renamed, "renamed", 1.0), (brief, "started", 0.5), (brief, "exited", 1.5), (sleeper, "mask", 1.5)]
        {
            assert_near(&event(thread, kind)["at_s"], start_s + after_s, 0.35);
        }

        let earlier =
            &scene.json(&format!("affinity --all --pid {} --at {}", workload.pid(), start_s + 0.2))["threads"];
        assert_eq!(only(earlier, "tid", tids[0])["allowed"], first.to_string());
        assert_eq!(only(earlier, "tid", tids[1])["name"], r"old) R 1\nx");
        assert!(items(earlier).iter().all(|thread| thread["tid"] != tids[2]));
    }
}

#[test]
fn a_sleeping_thread_s_new_mask_is_seen_in_the_next_samples() {
    let scene = Scene::alone();
    let (first, last) = two_cpus();
    let mut workload = Workload::start("60s", &[&format!("sleeper cpus={first}")]).unwrap();
    let recorder = scene.start_recorder("-i 100ms");
    let mut mask = CpuSet::new();
    mask.set(last);
    rustix::thread::sched_setaffinity(Pid::from_raw(workload.tid("sleeper").unwrap() as i32), &mask).unwrap();
    scene.wait_for_samples(30);
    recorder.stop();
    let threads = &scene.json(&format!("affinity --all --pid {} --to 2.5", workload.pid()))["threads"];
    assert_eq!(only(threads, "name", "sleeper")["allowed"], last.to_string());
}

/// The search for the threads that ran stops early, and must still miss none.
#[test]
fn threads_that_seldom_wake_among_many_asleep_match_the_kernel_exactly() {
    let scene = Scene::alone();
    let specs =
        ["often duty=2 stop=3s", "asleep count=700", "seldom duty=1 period=1300ms count=5", "gone duty=5 stop=1s"];
    let mut workload = Workload::start("60s", &specs).unwrap();
    let recorder = scene.start_recorder("-i 100ms");
    workload.ended("often").unwrap();
    recorder.stop();
    let rows = scene.table("threads", &format!("--active-only --pid {}", workload.pid()));
    let tid = workload.tid("seldom").unwrap().to_string();
    // It works for 13 ms, at 1.3 s and at 2.6 s. A run that was found late would be merged with the next, or lost.
    let runs_us = rows
        .iter()
        .filter(|row| row["tid"] == tid)
        .map(|row| (row["time_s"].parse::<f64>().unwrap(), row["run_us"].parse::<f64>().unwrap()));
    let runs_us: Vec<(f64, f64)> = runs_us.filter(|&(time_s, _)| time_s > 0.6).collect();
    for wake_s in [1.3, 2.6] {
        let near = runs_us.iter().filter(|(time_s, _)| (wake_s - 0.45..wake_s + 0.3).contains(time_s));
        assert_near(&near.map(|(_, run_us)| run_us).sum::<f64>().into(), 13_000.0, 1500.0);
    }
}

#[test]
fn a_thread_starved_for_seconds_agrees_with_its_own_clock() {
    let scene = Scene::alone();
    let (_, cpu) = two_cpus();
    let recorder = scene.start_recorder("-i 250ms");
    // SCHED_IDLE against ordinary threads gets a slice every few seconds, and needs no root.
    let specs = [
        format!("victim cpus={cpu} duty=50 period=20ms policy=idle stop=7s"),
        format!("hog cpus={cpu} duty=100 count=12 start=1s stop=6s"),
    ];
    let mut workload = Workload::start("60s", &specs.each_ref().map(String::as_str)).unwrap();
    let truth = workload.ended("victim").unwrap();
    recorder.stop();
    assert!(truth["longest_stall_s"].as_f64().unwrap() > 2.0, "the scene did not starve it: {truth}");

    let threads = &scene.json(&format!("affinity --all --pid {}", workload.pid()))["threads"];
    let victim = only(threads, "name", "victim");
    assert_near(&victim["wait_s"], truth["stalled_s"].as_f64().unwrap(), 0.03 * 7.0);
    assert_near(&victim["run_s"], truth["run_s"].as_f64().unwrap(), 0.03 * 7.0);
    // The wait stands where it was spent, not where the kernel credited it.
    let start_s = event(victim, "started")["at_s"].as_f64().unwrap();
    let during =
        scene.table("threads", &format!("--pid {} --from {} --to {}", workload.pid(), start_s + 1.5, start_s + 5.25));
    let waits_pct: Vec<f64> =
        during.iter().filter(|row| row["name"] == "victim").map(|row| row["wait_pct"].parse().unwrap()).collect();
    assert!(waits_pct.len() >= 12 && waits_pct.iter().sum::<f64>() / waits_pct.len() as f64 > 95.0, "{waits_pct:?}");
}

/// A tree of our own making, since only root can have the kernel reuse a PID. The system suite does that.
#[test]
fn a_reused_pid_is_another_process_and_a_kernel_without_schedstat_gives_no_wait() {
    let scene = Scene::alone();
    let describe = |name: &str, user_ticks: u64, start_ticks: u64| {
        scene.write(
            "next",
            format!("77 ({name}) S 1 0 0 0 0 0 0 0 0 0 {user_ticks} 0 0 0 20 0 1 0 {start_ticks} 0 0\n"),
        );
        fs::rename(scene.path("next"), scene.path("tree/proc/77/task/77/stat")).unwrap();
    };
    scene.write("tree/proc/77/task/77/schedstat", "0 0 0\n");
    describe("first", 9000, 100);
    let recorder = scene.start_recorder("-i 100ms --root tree");
    describe("second", 4, 5000);
    recorder.stop();
    let threads = &scene.json("affinity --all")["threads"];
    let (first, second) = (only(threads, "name", "first"), only(threads, "name", "second"));
    assert_eq!(event(first, "exited")["at_s"], event(second, "started")["at_s"]);
    assert_eq!((&first["run_s"], &second["run_s"], &second["wait_s"]), (&0.0.into(), &0.04.into(), &Value::Null));
}

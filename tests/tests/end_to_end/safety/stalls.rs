//! Tools, reads, outputs and connections that misbehave, and a recorder that is stopped.

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::{
        fd::{AsRawFd, FromRawFd},
        unix::process::CommandExt,
    },
    process::Stdio,
    ptr,
    thread::sleep,
    time::Duration,
};

use rustix::process::Signal;
use schema::bundle::{Notice, ToolOutcome, ToolRun};
use tests::{Workload, has_warning};

use super::{NOISY_JOB, assert_no_tick_was_held_up};
use crate::harness::{Recorder, Row, Scene, items, stderr, wait_until};

#[test]
fn a_broken_vendor_tool_is_stored_and_called_ever_more_seldom() {
    let faults = [
        ("exec yes", ToolOutcome::Flooded),
        ("kill -SEGV $$", ToolOutcome::Signalled(11)),
        ("head -c 5000 /dev/urandom; exit 1", ToolOutcome::Exited(1)),
    ];
    let scenes = faults.each_ref().map(|(script, _)| {
        let scene = Scene::new();
        scene.install_script("npu-smi", &format!("ulimit -c 0; {script}"));
        (scene.start_recorder("-i 100ms"), scene)
    });
    for ((recorder, scene), (script, outcome)) in scenes.into_iter().zip(faults) {
        let tables = || scene.records::<ToolRun>().into_iter().filter(|run| run.argv == ["npu-smi", "info"]);
        wait_until(|| tables().count() >= 3);
        recorder.stop();
        let runs: Vec<ToolRun> = tables().collect();
        assert!(runs.iter().all(|run| run.outcome == outcome && run.stdout.len() <= 16 << 10), "{script}");
        // A tool that works is called every 2 s.
        let pauses_us = [runs[1].at_us - runs[0].at_us, runs[2].at_us - runs[1].at_us];
        assert!(pauses_us[0] >= 3_900_000 && pauses_us[1] >= 7_900_000, "{script}: {pauses_us:?}");
        assert_no_tick_was_held_up(&scene);
        assert!(scene.ok("analyzer check b.pinscope").contains("device-unhealthy"), "{script}");
    }
}

#[test]
fn garbage_from_a_tool_that_claims_success_makes_no_device() {
    let scene = Scene::new();
    scene.install_script("npu-smi", "head -c 50000 /dev/urandom");
    scene.ok("recorder -o b.pinscope --count 2 -i 100ms && analyzer report b.pinscope");
    assert!(items(&scene.json("topology")["devices"]).iter().all(|device| device["vendor"] != "ascend"));
    assert!(has_warning(&scene.json("info"), "npu-smi"));
}

#[test]
fn while_a_call_outlives_its_kill_no_other_is_made() {
    let scene = Scene::new();
    // What leaves the process group is out of the kill's reach.
    let survivor = "setsid sh -c 'touch escaped; for i in $(seq 600); do [ -e escaped ] || exit; sleep 0.1; done'";
    scene.install_script(
        "npu-smi",
        &format!("echo >>calls; {survivor} & until [ -e escaped ]; do sleep 0.1; done; exec yes"),
    );
    let recorder = scene.start_recorder("-i 100ms");
    wait_until(|| scene.records::<Notice>().iter().any(|notice| notice.text.contains("cannot be killed")));
    recorder.signal(Signal::INT);
    assert!(recorder.wait().status.success());
    assert_eq!(scene.read("calls"), "\n");
    assert_no_tick_was_held_up(&scene);
}

/// The recorder's output is a FIFO of one page, which nobody reads yet.
fn stuck_output(scene: &Scene, flags: &str) -> (Recorder, File) {
    scene.ok("mkfifo pipe");
    let recorder = scene.spawn_recorder(&format!("-o pipe -i 100ms {flags}"));
    let pipe = File::open(scene.path("pipe")).unwrap();
    // SAFETY: the call takes no pointer. It fails only if the pipe already holds more.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, 4096) };
    (recorder, pipe)
}

#[test]
fn a_stuck_output_costs_no_sample() {
    let scene = Scene::new();
    scene.write("job", format!("{NOISY_JOB}; sleep 2; touch done"));
    let (recorder, mut pipe) = stuck_output(&scene, "-- sh job");
    wait_until(|| scene.path("done").exists());
    let mut stream = Vec::new();
    pipe.read_to_end(&mut stream).unwrap();
    assert!(recorder.wait().status.success() && stream.len() > 65_536);
    scene.write("b.pinscope", stream);
    assert_no_tick_was_held_up(&scene);
    assert!(scene.json("info")["duration_s"].as_f64() > Some(5.0));
}

#[test]
fn ctrl_c_ends_a_recorder_whose_output_is_stuck() {
    let scene = Scene::new();
    let (recorder, _pipe) = stuck_output(&scene, "--marks marks");
    scene.ok(&format!("PINSCOPE_MARKS=marks; {NOISY_JOB}"));
    recorder.signal(Signal::INT);
    let output = recorder.wait();
    assert!(output.status.code() == Some(2) && stderr(&output).contains("does not respond"), "{output:?}");
}

#[test]
fn a_terminal_that_hangs_up_leaves_a_finished_bundle() {
    let scene = Scene::new();
    let (mut near, mut far) = (0, 0);
    // SAFETY: both pointers are to live locals, and the descriptors are new and ours alone.
    let (line, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut near, &mut far, ptr::null_mut(), ptr::null(), ptr::null()), 0);
        [near, far].into_iter().for_each(|end| _ = libc::fcntl(end, libc::F_SETFD, libc::FD_CLOEXEC));
        (File::from_raw_fd(near), File::from_raw_fd(far))
    };
    let mut command = scene.command("recorder");
    command.args(["-o", "b.pinscope", "-i", "100ms", "-d", "60s"]).stderr(terminal);
    // SAFETY: three system calls. They give the recorder a terminal of its own, as `ssh -t` does.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            libc::setsid();
            libc::ioctl(libc::STDERR_FILENO, libc::TIOCSCTTY, 0);
            Ok(())
        })
    };
    let mut recorder = command.spawn().unwrap();
    scene.wait_for_samples(1);
    drop(line);
    assert!(recorder.wait().unwrap().success());
    let info = scene.json("info");
    assert!(info["complete"] == true && info["recorder"]["stopped_by"] == "SIGHUP", "{info:#}");
}

#[test]
fn without_a_terminal_a_dropped_connection_does_not_even_stop_it() {
    let scene = Scene::new();
    let mut command = scene.command("recorder");
    command.args(["-o", "b.pinscope", "-i", "100ms", "--count", "10"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut recorder = command.spawn().unwrap();
    drop((recorder.stdout.take(), recorder.stderr.take()));
    assert!(recorder.wait().unwrap().success());
    let info = scene.json("info");
    assert!(info["complete"] == true && info["samples"] == 10, "{info:#}");
}

#[test]
fn a_stopped_recorder_leaves_a_gap_and_no_wrong_share() {
    let scene = Scene::alone();
    let mut workload = Workload::start("60s", &["steady duty=30"]).unwrap();
    let recorder = scene.start_recorder("-i 250ms");
    scene.wait_for_samples(6);
    recorder.signal(Signal::STOP);
    sleep(Duration::from_secs(3));
    recorder.signal(Signal::CONT);
    scene.wait_for_samples(20);
    recorder.stop();

    let info = scene.json("info");
    assert!(has_warning(&info, "was stopped") && has_warning(&info, "No thread data"), "{info:#}");
    let tid = workload.tid("steady").unwrap().to_string();
    let mut rows = scene.table("threads", &format!("--pid {}", workload.pid()));
    rows.retain(|row| row["tid"] == tid);
    let (gaps, measured): (Vec<&Row>, Vec<&Row>) =
        rows.iter().partition(|row| row["interval_us"].parse::<u64>().unwrap() > 2_000_000);
    assert!(gaps.len() == 1 && gaps[0]["run_pct"].is_empty(), "{gaps:?}");
    assert!(
        measured.len() > 15 && measured.iter().all(|row| row["run_pct"].parse::<f64>().unwrap() < 60.0),
        "{rows:?}"
    );
}

#[test]
fn counters_that_wrap_or_start_again_give_no_wrong_rate() {
    let scene = Scene::new();
    let show = |cpu_ticks: u64, reads: u64, read_ms: u64| {
        let cpu = format!("{cpu_ticks} 0 0 {cpu_ticks} 0 0 0 0 0 0");
        let disk = format!("8 0 sda {reads} 0 {} {read_ms} 0 0 0 0 0 0 0\n", reads * 8);
        for (name, text) in [("stat", format!("cpu {cpu}\ncpu0 {cpu}\n")), ("diskstats", disk)] {
            // In place and in one piece, since the recorder may keep the file open.
            let file =
                File::options().write(true).create(true).truncate(false).open(scene.path("tree/proc").join(name));
            file.unwrap().write_all(format!("{text:200}").as_bytes()).unwrap();
        }
    };
    scene.write("tree/sys/devices/system/cpu/online", "0\n");
    scene.write("tree/sys/block/sda/size", "1000\n");
    fs::create_dir(scene.path("tree/proc")).unwrap();
    show(1 << 40, 1000, (1 << 32) - 100);
    let recorder = scene.start_recorder("-i 50ms --root tree");
    show((1 << 40) + 5, 1100, 400);
    scene.wait_for_samples(scene.reader().thread_samples(0).count() + 1);
    show(7, 3, 9);
    sleep(Duration::from_millis(300));
    recorder.stop();

    let values = |table, column: &str| {
        let rows = scene.table(table, "");
        rows.iter().filter_map(|row| row[column].parse().ok()).filter(|&value| value != 0.0).collect::<Vec<f64>>()
    };
    assert_eq!((values("disks", "reads"), values("disks", "read_await_ms")), (vec![100.0], vec![5.0]));
    assert_eq!(values("cpus", "busy_pct"), [50.0]);
}

//! Faults that only root can arrange.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use schema::bundle::Notice;
use tests::{has_warning, program};

use super::{NOISY_JOB, assert_no_tick_was_held_up};
use crate::harness::{Recorder, Scene, stderr, wait_until};

/// Runs a script with a tmpfs of 1 MB at `small`, and saves the bundle from it.
fn on_small_disk(scene: &Scene, script: &str) -> std::process::Output {
    scene.write("tree/sys/devices/system/cpu/online", "0-1\n");
    let mount = "mkdir small && mount -t tmpfs -o size=1m tmpfs small || exit";
    scene.write("script", format!("{mount}\n{script}\nstatus=$?; cp small/b b.pinscope; exit $status"));
    scene.shell("unshare --mount sh script")
}

#[test]
#[ignore = "system suite: needs root and unshare"]
fn the_recorder_stops_at_the_floor_of_free_space() {
    let scene = Scene::new();
    scene.write("job", format!("sleep 1; {NOISY_JOB}; {NOISY_JOB}; stat -f -c '%a %S' small; exit 7"));
    let output = on_small_disk(&scene, "recorder --root tree -o small/b -i 100ms --min-free 850KB -- sh job");
    assert!(output.status.code() == Some(7) && stderr(&output).contains("nearly full"), "{output:?}");
    let free = String::from_utf8(output.stdout).unwrap();
    assert!(free.split_whitespace().map(|word| word.parse::<u64>().unwrap()).product::<u64>() >= 850_000, "{free}");
    let info = scene.json("info");
    assert!(info["complete"] == true && info["recorder"]["stopped_by"] == "lack of disk space", "{info:#}");
}

#[test]
#[ignore = "system suite: needs root and unshare"]
fn a_disk_that_another_fills_ends_the_recording_with_one_line_and_a_readable_bundle() {
    let fill = "sleep 1.5; head -c 2000000 /dev/zero >small/filler 2>/dev/null";
    let recorder = "recorder --root tree -o small/b -i 100ms --min-free 0";
    for (script, status) in
        [(format!("({fill}) & {recorder} -d 60s"), 2), (format!("{recorder} -- sh -c '{fill}; sleep 4; exit 7'"), 7)]
    {
        let scene = Scene::new();
        let output = on_small_disk(&scene, &script);
        let message = stderr(&output);
        assert!(output.status.code() == Some(status), "{output:?}");
        assert!(message.lines().count() == 1 && message.contains("full"), "{message}");
        assert!(scene.json("info")["samples"].as_u64() > Some(2));
    }
}

#[test]
#[ignore = "system suite: needs root, unshare and setpriv"]
fn under_hidepid_the_analyzer_says_that_processes_were_hidden() {
    for level in [1, 2] {
        let scene = Scene::new();
        fs::copy(program("recorder"), scene.path("recorder")).unwrap();
        fs::set_permissions(scene.path(""), fs::Permissions::from_mode(0o777)).unwrap();
        // The mount is of a new PID namespace, since older kernels share the options of each one's /proc.
        let job = format!(
            "mount -t proc -o hidepid={level} proc /proc; workload -q -d 60s -t \"acl_thread duty=10\" & \
             setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps=-all ./recorder -o b.pinscope -d 1s; :"
        );
        scene.ok(&format!("unshare --mount --pid --fork --kill-child sh -c '{job}'"));
        let verdict = scene.json("check");
        assert!(has_warning(&verdict, "hidepid") || has_warning(&verdict, "could not be read"), "{verdict:#}");
        assert!(!verdict["passed"].to_string().contains("critical-thread-waits"), "{verdict:#}");
    }
}

/// No server answers for the mount to which the file leads, so it blocks as it would behind a held memory lock.
fn record_with_blocked_file(scene: &Scene, path: &str) -> Recorder {
    let script = format!(
        "mkdir -p dead tree/etc tree/proc/$$/task/$$ && exec 3<>/dev/fuse
        mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 dead dead
        ln -s $PWD/dead/file tree/{path}
        (cd tree/proc/$$ && cp /proc/stat ..
        for name in stat status schedstat; do cat /proc/$$/$name | tee $name >task/$$/$name; done)
        exec recorder -o b.pinscope -i 100ms --root tree"
    );
    scene.write("script", script);
    let recorder = scene.spawn("unshare --mount sh -e script");
    scene.wait_for_samples(1);
    recorder
}

#[test]
#[ignore = "system suite: needs root, unshare and FUSE"]
fn a_blocked_list_of_users_holds_up_neither_ticks_nor_ctrl_c() {
    let scene = Scene::new();
    let recorder = record_with_blocked_file(&scene, "etc/passwd");
    recorder.signal(Signal::INT);
    assert!(recorder.wait().status.success());
    assert_no_tick_was_held_up(&scene);
    assert!(scene.records::<Notice>().iter().any(|notice| notice.source == "processes"));
}

#[test]
#[ignore = "system suite: needs root, unshare and FUSE"]
fn a_blocked_read_of_a_process_holds_up_neither_ticks_nor_ctrl_c() {
    let scene = Scene::new();
    let recorder = record_with_blocked_file(&scene, "proc/$$/cmdline");
    wait_until(|| scene.records::<Notice>().iter().any(|notice| notice.text.contains("hangs")));
    recorder.signal(Signal::INT);
    assert!(recorder.wait().status.success());
    assert_no_tick_was_held_up(&scene);
}

/// Resident kilobytes and open descriptors.
fn holdings(pid: u32) -> (u64, usize) {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
    (resident.unwrap().parse().unwrap(), fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count())
}

#[test]
#[ignore = "system suite: a soak of 45 s, or of PINSCOPE_SOAK_S"]
fn memory_and_descriptors_stay_flat_under_churn() {
    let length = Duration::from_secs(std::env::var("PINSCOPE_SOAK_S").map_or(45, |text| text.parse().unwrap()));
    let scene = Scene::alone();
    let flags = format!("-o b.pinscope -i 50ms --rotate 5s --keep 2 --pid {}", std::process::id());
    let recorder = scene.spawn_recorder(&flags);
    let (started, mut seen, mut thread_count) = (Instant::now(), Vec::new(), 0);
    while started.elapsed() < length {
        // Each lives long enough to be seen, and has a name of its own.
        for _ in 0..200 {
            thread_count += 1;
            let life = || thread::sleep(Duration::from_millis(200));
            thread::Builder::new().name(format!("churn-{thread_count}")).spawn(life).unwrap();
        }
        scene.ok("for i in 1 2 3 4 5; do sleep 0.1 & done; wait");
        seen.push(holdings(recorder.pid()));
    }
    recorder.stop();

    let peaks = |part: &[(u64, usize)]| part.iter().fold((0, 0), |most, now| (now.0.max(most.0), now.1.max(most.1)));
    let (first, last) = (peaks(&seen[..seen.len() / 3]), peaks(&seen[seen.len() * 2 / 3..]));
    println!("{thread_count} threads; most kB and descriptors in the first third {first:?}, in the last {last:?}");
    assert!(thread_count > 10_000 && scene.json("info")["threads"].as_u64() > Some(1000));
    assert!(last.0 <= first.0 + 1500 && last.1 <= first.1 + 300);
}

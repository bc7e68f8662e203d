//! Where the recorder itself runs.

use std::{collections::BTreeSet, fs};

use serde_json::Value;
use tests::{Workload, cpus::two_cpus};

use crate::harness::{Scene, items, wait_until};

const OWN_MASK: &str = "grep Cpus_allowed_list /proc/$$/status | cut -f 2";

/// Those of all its threads.
fn masks_of(pid: u32) -> BTreeSet<String> {
    let mask = |task: fs::DirEntry| {
        let status = fs::read_to_string(task.path().join("status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?.trim().to_owned())
    };
    fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter_map(mask).collect()
}

#[test]
fn by_default_it_steps_aside_for_a_pinned_dispatch_thread_and_the_job_does_not() {
    let (scene, (first, last)) = (Scene::alone(), two_cpus());
    let pinned = |cpu| Workload::start("120s", &[&format!("acl_thread duty=20 cpus={cpu}")]).unwrap();
    let both = scene.ok(&format!("taskset -c {first},{last} sh -c '{OWN_MASK}'"));
    scene.install_script("npu-smi", &format!("{OWN_MASK} >>tool"));
    scene.write("job", format!("{OWN_MASK} >mask; exec sleep 120"));
    let dispatch = pinned(last);
    let recorder = scene.spawn(&format!("taskset -c {first},{last} recorder -o b.pinscope -i 100ms -- sh job"));
    let wait_for_mask = |mask: String| wait_until(|| masks_of(recorder.pid()) == [mask.clone()].into());
    scene.wait_for_samples(1);
    wait_for_mask(first.to_string());
    wait_until(|| ["mask", "tool"].iter().all(|name| scene.path(name).metadata().is_ok_and(|file| file.len() > 0)));
    assert_eq!(scene.read("mask"), both);
    assert_eq!(scene.read("tool").lines().next().unwrap(), first.to_string());

    drop(dispatch);
    let _dispatch = pinned(first);
    wait_for_mask(last.to_string());

    // An operator's taskset is its new limit, even on a dispatch thread's CPU.
    scene.ok(&format!("taskset -a -p -c {first} {}", recorder.pid()));
    scene.wait_for_samples(scene.reader().thread_samples(0).count() + 30);
    assert_eq!(masks_of(recorder.pid()), [first.to_string()].into());
    recorder.signal(rustix::process::Signal::TERM);
    recorder.wait();
}

#[test]
fn with_cpus_it_stays_where_it_is_put() {
    let (scene, (first, last)) = (Scene::new(), two_cpus());
    let _dispatch = Workload::start("120s", &[&format!("acl_thread duty=5 cpus={last}")]).unwrap();
    let recorder = scene.start_recorder(&format!("-i 100ms --cpus {first},{last}"));
    let both = scene.ok(&format!("taskset -c {first},{last} sh -c '{OWN_MASK}'"));
    assert_eq!(masks_of(recorder.pid()), [both.trim().to_owned()].into());
}

#[test]
fn the_recorder_and_its_tools_keep_to_their_cpus_and_the_job_does_not() {
    let (first, last) = two_cpus();
    for choice in [first.to_string(), format!("^{last}")] {
        let scene = Scene::new();
        scene.install_script("npu-smi", &format!("{OWN_MASK} >tool"));
        scene.write("job", format!("sleep 0.5; echo $PPID >pid; {OWN_MASK}"));
        let line = format!("taskset -c {first},{last} recorder -o b.pinscope -i 100ms --cpus {choice} -- sh job");
        assert_eq!(scene.ok(&line), scene.ok(&format!("taskset -c {first},{last} sh -c '{OWN_MASK}'")));
        assert_eq!(scene.read("tool").trim(), first.to_string());
        let threads = &scene.json("affinity --all")["threads"];
        let (pid, cpu) = (scene.read("pid").trim().parse::<u32>().unwrap(), first.to_string());
        let own = |thread: &&Value| thread["pid"] == pid;
        let masks: Vec<&Value> = items(threads).iter().filter(own).map(|thread| &thread["allowed"]).collect();
        assert!(masks.len() > 4 && masks.iter().all(|mask| **mask == cpu), "{masks:?}");
    }
    assert!(Scene::new().refused("recorder --cpus 16000").contains("leaves no CPU"));
}

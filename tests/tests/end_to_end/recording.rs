//! How the recorder starts, stores and stops.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use schema::bundle::{CounterStream, Fact, FactValue, ProcessFact, ToolOutcome, ToolRun, keys};
use tests::has_warning;

use crate::harness::{Scene, items, stderr};

#[test]
fn a_default_run_names_its_private_bundle_and_says_what_comes_next() {
    let scene = Scene::new();
    let closing_line = stderr(&scene.shell("recorder --count 3 -i 100ms --label stage=prefill"));
    let name = scene.ok("ls").trim().to_owned();
    assert!(name.ends_with("Z.pinscope"), "{name}");
    assert_eq!(fs::metadata(scene.path(&name)).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(closing_line.lines().count(), 1);
    for part in [&format!("wrote {name} ("), "KB: 3 samples", "of CPU", &format!("Next: analyzer report {name}\n")] {
        assert!(closing_line.contains(part), "{part} in {closing_line}");
    }
    scene.ok("mv *.pinscope b.pinscope");
    let info = scene.json("info");
    assert_eq!(
        (&info["samples"], &info["complete"], &info["labels"]["stage"]),
        (&3.into(), &true.into(), &"prefill".into())
    );
    assert_eq!(info["host"], scene.ok("uname -n").trim());
}

#[test]
fn a_file_is_replaced_only_when_asked() {
    let scene = Scene::new();
    scene.write("b.pinscope", "precious");
    assert!(scene.refused("recorder --count 1 -o b.pinscope").contains("--force"));
    assert_eq!(scene.read("b.pinscope"), "precious");
    scene.ok("recorder --count 1 -o b.pinscope --force");
    assert_eq!(scene.json("info")["samples"], 1);
}

#[test]
fn a_signal_ends_with_a_complete_bundle() {
    for (signal, name) in [(Signal::INT, "SIGINT"), (Signal::TERM, "SIGTERM")] {
        let scene = Scene::new();
        let recorder = scene.start_recorder("-i 1h");
        recorder.signal(signal);
        assert!(recorder.wait().status.success());
        let info = scene.json("info");
        assert_eq!(
            (&info["complete"], &info["samples"], &info["recorder"]["stopped_by"]),
            (&true.into(), &2.into(), &name.into())
        );
    }
}

#[test]
fn a_killed_recorder_leaves_a_bundle_that_says_so() {
    let scene = Scene::new();
    drop(scene.start_recorder("-i 100ms"));
    let info = scene.json("info");
    assert!(info["complete"] == false && has_warning(&info, "no ending"), "{info}");
}

#[test]
fn a_stream_holds_the_bundle_alone_and_opens_from_a_pipe() {
    let scene = Scene::new();
    let output = scene.shell("recorder -o - -i 100ms -- echo from-the-job > b.pinscope");
    assert!(stderr(&output).starts_with("from-the-job\n"));
    assert!(fs::read(scene.path("b.pinscope")).unwrap().starts_with(b"PINSCOPE"));
    assert_eq!(scene.json("info")["complete"], true);
    assert!(scene.ok("recorder -o - --count 2 -i 100ms | analyzer info -").contains("2 samples"));
}

#[test]
fn every_stream_of_a_short_recording_has_its_facts() {
    let scene = Scene::new();
    scene.write("shard-0.bin", "x");
    let job =
        "RANK=3 HF_TOKEN=canary-1 workload -q -d 2500ms -t 'acl_thread duty=5' --name api_key=canary-2 < shard-0.bin";
    scene.ok(&format!("recorder -o b.pinscope -i 200ms -- sh -c \"{job}\""));

    let last = |stream| scene.reader().counter_samples(stream, 0).last().unwrap().unwrap().sample.counters;
    let host = last(CounterStream::Host);
    for prefix in [keys::host::CPU, "stat/processes", "meminfo/MemFree", "vmstat/pgfault", keys::host::WALL_CLOCK_US] {
        assert!(host.keys().any(|key| key.starts_with(prefix)), "{prefix}");
    }
    assert!(last(CounterStream::Interrupts).contains_key("softirq/TIMER"));
    let host_facts = scene.records::<Fact>();
    for path in ["proc/sys/kernel/random/boot_id", "proc/cmdline", "sys/devices/system/cpu/online"] {
        let fact = host_facts.iter().find(|fact| fact.path == path).unwrap();
        assert_eq!(fact.value, FactValue::Content(fs::read(format!("/{path}")).unwrap()));
    }

    let facts = scene.records::<ProcessFact>();
    let environment = |fact: &&ProcessFact| {
        fact.value.content().is_some_and(|bytes| bytes.split(|&byte| byte == 0).any(|entry| entry == b"RANK=3"))
    };
    let job = facts.iter().find(environment).unwrap().process;
    let of_job = |name: &str| {
        format!("{:?}", facts.iter().find(|fact| fact.process == job && fact.name == name).map(|fact| &fact.value))
    };
    assert!(of_job(keys::process::FILES).contains("shard-0.bin") && of_job(keys::process::EXE).contains("workload"));
    assert!(
        of_job(keys::process::MOUNT_NAMESPACE).contains("mnt:") && of_job(keys::process::CGROUP).contains("Content")
    );
    assert!(facts.iter().any(|fact| fact.name == keys::process::MOUNTINFO && fact.value.content().is_some()));
    let mut process_counters = scene
        .reader()
        .counter_samples(CounterStream::Processes, 0)
        .map(|sample| sample.unwrap().sample.counters)
        .collect::<Vec<_>>();
    process_counters.retain(|counters| counters.contains_key(&format!("{job}/cpu_ticks")));
    assert!(!process_counters.is_empty());

    let stored: Vec<u8> = facts.iter().filter_map(|fact| fact.value.content()).flatten().copied().collect();
    assert!(!(String::from_utf8_lossy(&stored) + format!("{:?}", scene.reader().header()).as_str()).contains("canary"));
    let key_rows = scene.table("threads", "--rank 3");
    assert!(key_rows.iter().any(|row| row["name"] == "acl_thread" && !row["voluntary_switches"].is_empty()));
}

#[test]
fn vendor_output_is_stored_untouched_under_the_c_locale() {
    let scene = Scene::new();
    scene.install_script("npu-smi", r#"case "$*" in "info -m") printf '\tNPU ID\n\t-1 0\n\t32768 0\n';; *) printf "$LC_ALL\377 $*"; echo oops >&2; exit 7;; esac"#);
    scene.ok("LC_ALL=zh_CN.UTF-8 recorder -o b.pinscope --count 1");
    let runs: Vec<ToolRun> = scene.records::<ToolRun>().into_iter().filter(|run| run.argv[0] == "npu-smi").collect();
    let commands: Vec<String> = runs.iter().map(|run| run.argv[1..].join(" ")).collect();
    assert_eq!(commands, ["info", "info -m", "info -t topo", "info -t board -i 32768"]);
    assert_eq!(
        (&runs[0].outcome, &runs[0].stdout[..], &runs[0].stderr[..]),
        (&ToolOutcome::Exited(7), &b"C\xff info"[..], &b"oops\n"[..])
    );
}

#[test]
fn a_hung_vendor_tool_holds_up_neither_ticks_nor_a_stop() {
    let scene = Scene::new();
    scene.install_script("npu-smi", "exec sleep 600");
    let recorder = scene.start_recorder("-i 100ms");
    scene.wait_for_samples(10);
    recorder.stop();
    let info = scene.json("info");
    assert!(info["complete"] == true && has_warning(&info, "npu-smi"), "{info}");
}

#[test]
fn a_captured_tree_needs_no_processes() {
    let scene = Scene::new();
    scene.write("tree/sys/devices/system/cpu/online", "0-1,1500\n");
    scene.ok("recorder --root tree --count 1 -o b.pinscope && analyzer report b.pinscope");
    let info = scene.json("info");
    assert!(info["threads"] == 0 && has_warning(&info, "no process"), "{info}");
    assert_eq!(items(&scene.json("topology")["cpus"])[2]["id"], 1500);
}

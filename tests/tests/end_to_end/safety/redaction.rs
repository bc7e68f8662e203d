//! `analyzer redact`. The `verdicts` and `lab` suites hold the findings of each scene's redacted copy to its own.

use std::{fs::File, path::Path};

use fixtures::simulated::{Host, Load, NfsMount, Process, Recording, seconds};
use schema::bundle::{Mark, MarkKind, ProcessFact, Reader, ToolRun};
use serde_json::Value;
use tests::program;

use super::canaries::{found_in, found_in_bundle};
use crate::harness::{Scene, items, only};

/// One for each place that can name a host, a person or their work.
const CANARIES: [&str; 21] = [
    "avocet",
    "bittern",
    "chough",
    "dunlin",
    "egret",
    "fulmar",
    "gannet",
    "hoopoe",
    "jacana",
    "kittiwake",
    "linnet",
    "merganser",
    "nightjar",
    "ortolan",
    "puffin",
    "redshank",
    "sanderling",
    "10.83.77.19",
    "fd00:77:19::83",
    "张伟",
    "trainer",
];

/// Gives the canaries that the fixture chose: a container's id, and the devices' serial numbers or UUIDs.
fn record_with_canaries(scene: &Scene, mut host: Host) -> Vec<String> {
    host.name = "avocet".to_owned();
    host.kernel.command_line += " ip=10.83.77.19 site=bittern";
    host.nics[0].name = "chough0".to_owned();
    host.disks[0].mount_point = "/srv/dunlin".to_owned();
    let (source, mount_point) = ("egret.example:/fulmar".to_owned(), "/mnt/gannet".to_owned());
    host.nfs_mounts.push(NfsMount { source, mount_point, reads_per_s: 5.0, bytes_per_read: 4096, read_latency_us: 90 });
    let pid = host.ranks()[0].pid;
    let rank = host.process_mut(pid);
    rank.uid = 1000;
    rank.command_line.extend(["--hoopoe", "--run=jacana", "/home/张伟/x.py", "fd00:77:19::83"].map(String::from));
    rank.set_variable("POD_NAME", "kittiwake");
    rank.set_variable("ASCEND_HOME_PATH", "/opt/linnet");
    rank.open_files.push("/mnt/gannet/merganser.tar".to_owned());
    rank.spawn("nightjar");
    let container_id = rank.container.as_ref().map(|container| container.id[..12].to_owned());
    let cpu = rank.threads[0].last_cpu;
    let mut neighbour = Process::new(812, 1, "ortolan", &host.online_cpus());
    neighbour.cgroup = "/system.slice/puffin.service".to_owned();
    neighbour.threads[0].pin(cpu).load = Load::running(0.04);
    neighbour.threads[0].life = seconds(0..15);
    host.processes.push(neighbour);

    let mut recording = Recording::new(program("recorder"), 20);
    recording.flags.extend(["--label=redshank=redshank", "--whole-command-lines"].map(String::from));
    recording.marks.push(Mark { at_us: 12_000_000, kind: MarkKind::Moment, writer: 1, text: "sanderling".to_owned() });
    recording.write(&host, &scene.path("original")).unwrap();

    let tool_output = tool_output(&scene.path("original"));
    let serials =
        tool_output.lines().filter_map(|line| Some(line.split_once("Serial Number")?.1.trim_matches([' ', ':', '\t'])));
    let uuids = tool_output.match_indices("GPU-").filter_map(|(at, _)| tool_output.get(at + 4..at + 40));
    let of_devices: Vec<String> = serials.chain(uuids).map(String::from).collect();
    assert!(!of_devices.is_empty());
    of_devices.into_iter().chain(container_id).collect()
}

fn tool_output(bundle: &Path) -> String {
    let reader = Reader::open(File::open(bundle).unwrap()).unwrap();
    reader.records::<ToolRun>().map(|run| String::from_utf8(run.unwrap().stdout).unwrap()).collect()
}

#[test]
fn no_canary_is_left_in_the_bundle_its_list_or_any_view() {
    for host in [Host::small(), Host::gpu8()] {
        let scene = Scene::new();
        let chosen = record_with_canaries(&scene, host);
        let canaries: Vec<&str> = CANARIES.into_iter().chain(chosen.iter().map(String::as_str)).collect();
        assert_eq!(found_in_bundle(&scene.path("original"), &canaries), canaries, "each must be there to start with");

        let list = scene.ok("analyzer redact original -o b.pinscope --list");
        assert_eq!(found_in_bundle(&scene.path("b.pinscope"), &canaries), [""; 0]);
        assert!(list.contains("thread\tpt_data_worker\n") && list.contains("label\tredacted=yes\n"), "{list}");
        let views = "report,report --format json,pstree --all,advise --format sh,disks,topology,info";
        let printed: String = views.split(',').map(|view| scene.ok(&format!("analyzer {view} b.pinscope"))).collect();
        assert_eq!(found_in((list + &printed + &scene.read("report.html")).as_bytes(), &canaries), [""; 0]);

        let original: Value = serde_json::from_str(&scene.ok("analyzer topology original --format json")).unwrap();
        let copy = scene.json("topology");
        assert!(["cpus", "nodes"].iter().all(|key| copy[key] == original[key]));
        let places = |topology: &Value| -> Vec<_> {
            items(&topology["devices"]).iter().map(|one| ["id", "bus_id", "node"].map(|key| one[key].clone())).collect()
        };
        assert_eq!(places(&copy), places(&original));
    }
}

#[test]
fn a_live_recording_loses_its_host_paths_and_names() {
    let scene = Scene::new();
    scene.write("woodlark/wryneck", "workload -q -d 1s --name twite -t 'acl_thread duty=10' -t siskin");
    scene.ok("cd woodlark && recorder -o ../original -i 200ms -- sh wryneck --shrike && cd .. && analyzer redact original -o b.pinscope");
    let folder = scene.path("").file_name().unwrap().to_str().unwrap().to_owned();
    let canaries = ["woodlark", "wryneck", "twite", "siskin", "shrike", &folder];
    assert_eq!(found_in_bundle(&scene.path("original"), &canaries), canaries);
    assert_eq!(found_in_bundle(&scene.path("b.pinscope"), &canaries), [""; 0]);
    assert_eq!(scene.json("info")["host"], "name1x");
    assert!(items(&scene.json("affinity")["threads"]).iter().any(|thread| thread["name"] == "acl_thread"));
}

#[test]
fn a_copy_keeps_the_pace() {
    let scene = Scene::new();
    scene.write("job", "for i in $(seq 12); do echo step $i >>$PINSCOPE_MARKS; sleep 0.1; done");
    scene.ok("recorder -o b.pinscope -i 200ms -- sh job");
    let pace = scene.json("check")["pace"].take();
    scene.ok("mv b.pinscope original && analyzer redact original -o b.pinscope");
    assert!(pace["source"] == "marks" && scene.json("check")["pace"] == pace, "{pace}");
}

#[test]
fn a_copys_notices_can_be_read_in_both_languages() {
    let scene = Scene::new();
    scene.ok("recorder -o original -i 200ms -d 1s --match '^wryn[e]ck' && analyzer redact original -o b.pinscope");
    for (language, words) in [("en", "never matched a process's name or command line"), ("zh", "命令行")] {
        let warnings = scene.json(&format!("info --lang {language}"))["warnings"].to_string();
        assert!(warnings.contains(words) && !warnings.contains("wryn"), "{warnings}");
    }
}

#[test]
fn a_trimmed_copy_holds_only_its_stretch_with_the_same_figures() {
    let scene = Scene::new();
    record_with_canaries(&scene, Host::small());
    scene.ok("analyzer redact original --from 16s --to 19s -o b.pinscope");
    assert_eq!(scene.json("info")["samples"], 4);
    assert!(scene.records::<Mark>().is_empty());
    assert!(scene.reader().thread_samples(0).all(|one| one.unwrap().sample.updated.iter().all(|it| it.pid != 812)));
    assert!(scene.records::<ProcessFact>().iter().all(|fact| fact.process.tid != 812));

    let window = scene.ok("analyzer affinity original --from 16s --to 19s --format json");
    let (original, copy): (Value, _) = (serde_json::from_str(&window).unwrap(), scene.json("affinity"));
    assert!(!items(&original["threads"]).is_empty());
    for was in items(&original["threads"]) {
        let now = only(&copy["threads"], "tid", was["tid"].clone());
        assert!(["role", "device", "allowed", "run_pct", "wait_pct"].iter().all(|key| was[key] == now[key]), "{now}");
    }
}

#[test]
fn it_overwrites_nothing_unasked_and_never_its_input() {
    let scene = Scene::new();
    scene.ok("recorder --count 1 -o original");
    scene.write("b.pinscope", "precious");
    assert!(scene.refused("analyzer redact original -o b.pinscope").contains("--force"));
    assert!(scene.refused("analyzer redact original -o ./original --force").contains("it is the input"));
    assert!(scene.refused("analyzer redact b.pinscope -o copy").contains("not a pinscope bundle"));
    assert!(scene.read("b.pinscope") == "precious" && !scene.path("copy").exists());
    assert!(scene.ok("analyzer redact original -o - | analyzer info -").contains("name1x"));
}

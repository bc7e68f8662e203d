//! Finding the job among live processes.

use fixtures::vendor_tool::{DeviceProcess, Failure, Family, VendorTool};
use serde_json::{Value, json};
use tests::{Workload, has_warning, program};

use crate::harness::{Scene, items, only};

#[test]
fn both_dies_of_a_card_keep_their_live_processes_and_a_stale_pid_matches_nothing() {
    let scene = Scene::new();
    let workloads = [(); 2].map(|()| Workload::start("60s", &["acl_thread"]).unwrap());
    let mut tool = VendorTool::new(Family::AscendA3, 2);
    for (device, workload) in tool.devices.iter_mut().zip(&workloads) {
        device.processes.push(DeviceProcess::new(workload.pid(), "python3"));
    }
    tool.devices[0].processes.push(DeviceProcess::new(4_194_303, "gone"));
    tool.install(&scene.path("bin"), program("stand-in-smi")).unwrap();
    scene.ok("recorder -o b.pinscope --count 2 -i 100ms");

    let (affinity, info) = (scene.json("affinity"), scene.json("info"));
    // Inside a container, the tool's PIDs would be the host's, and must not be taken for ours.
    let is_in_container = has_warning(&info, "inside a container");
    for (device, workload) in workloads.iter().enumerate() {
        let rank = only(&affinity["ranks"], "pid", workload.pid());
        assert_eq!(rank["devices"], if is_in_container { json!([]) } else { json!([device]) });
    }
    assert!(has_warning(&info, "4194303"), "{info}");
}

#[test]
fn a_host_without_devices_has_ranks_by_name_or_by_the_user_s_word() {
    let scene = Scene::new();
    let dispatching = Workload::start("60s", &["acl_thread", "Hccl_HeartBeat", "PlogFlush"]).unwrap();
    let unknown = Workload::start("60s", &["my_launcher_7", "ReadShard"]).unwrap();
    scene.ok("recorder -o b.pinscope --count 2 -i 100ms");
    let roles = |flags: &str, workload: &Workload| -> Vec<Value> {
        let threads = scene.json(&format!("affinity {flags}"))["threads"].take();
        items(&threads).iter().filter(|row| row["pid"] == workload.pid()).map(|row| row["role"].clone()).collect()
    };
    assert_eq!(roles("", &dispatching), ["main", "dispatch", "communication"]);
    assert_eq!(roles("--npu-process plog", &dispatching), ["main", "dispatch", "communication", "system"]);
    assert_eq!(roles("", &unknown), [""; 0]);
    assert_eq!(roles("--role 'dispatch=my_launcher_#'", &unknown), ["main", "dispatch"]);
    assert_eq!(roles(&format!("--pid {}", unknown.pid()), &unknown), ["main"]);
    assert_eq!(roles("--datawork-process nothing readshard", &unknown), ["loader"]);

    scene.ok(&format!("recorder -f -o b.pinscope --count 2 -i 100ms --pid {}", unknown.pid()));
    assert_eq!(roles("", &unknown), ["main"]);
}

#[test]
fn a_failing_tool_is_reported_with_its_cause() {
    let scene = Scene::new();
    let mut tool = VendorTool::new(Family::AscendA3, 2);
    let text = "dcmi model initialized failed, because the device is used. ret is -8020\n".to_owned();
    tool.failure = Some(Failure { text, status: 1, on_stderr: false, only_for: String::new() });
    tool.install(&scene.path("bin"), program("stand-in-smi")).unwrap();
    scene.ok("recorder -o b.pinscope --count 1");
    assert!(has_warning(&scene.json("info"), "-8020"));
}

#[test]
fn the_command_line_that_starts_the_recorder_is_not_what_it_matches() {
    let scene = Scene::new();
    scene.ok("timeout 60 recorder -o b.pinscope --count 2 -i 100ms --match no-such-job-7");
    assert!(has_warning(&scene.json("info"), "never matched"));
    assert!(scene.refused("analyzer pstree b.pinscope --match no-such-job-7").contains("no recorded process"));
}

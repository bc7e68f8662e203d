use schema::{bundle::Counters, host::NodeId};
use serde_json::json;

use super::{wording, *};
use crate::model::{
    devices::Devices,
    machine::{Machine, sample::SampleHost},
};

fn models(host: &SampleHost) -> (Machine, Devices) {
    let machine = host.machine();
    let devices = Devices::build(&machine, &host.facts(), &[], &Counters::new());
    (machine, devices)
}

fn tree(host: &SampleHost) -> String {
    let (machine, devices) = models(host);
    text(&machine, &devices)
}

fn svg(name: &str, host: &SampleHost) -> String {
    let (machine, devices) = models(host);
    Drawing::new(name, &machine, &devices).picture().to_svg().unwrap()
}

fn three_npus() -> SampleHost {
    SampleHost::regular(2, 2, 2)
        .pci("pci0000:00/0000:01:00.0", "19e5:d802:120000", 0)
        .pci("pci0000:80/0000:81:00.0", "19e5:d802:120000", 1)
        .pci("pci0000:c0/0000:c1:00.0", "19e5:d802:120000", -1)
        .file("CPU/isolated", "6-7")
}

#[test]
fn the_tree_shows_what_is_known_and_what_is_not() {
    let (mut machine, devices) = models(&three_npus());
    machine.set_node_memory(NodeId(0), 64 << 30);
    let expected = "\
2 packages, 2 nodes, 4 cores, 8 CPUs
Isolated: CPUs 6-7
3 Ascend NPUs, NPUs 0-2 numbered in bus order

In each node with CPUs
└─ 2 cores of 2 threads, siblings n/n+1
Package 0
└─ Node 0: CPUs 0-3, 64 GiB
   └─ NPU 0: Ascend 910B, 0000:01:00.0
Package 1
└─ Node 1: CPUs 4-7
   ├─ Isolated: CPUs 6-7
   └─ NPU 1: Ascend 910B, 0000:81:00.0
Node unknown
└─ NPU 2: Ascend 910B, 0000:c1:00.0

Node distances (10 is local)
         0   1
Node 0  10  20
Node 1  20  10

Device links
          0     1  2
NPU 0     ·  SYS*  ?
NPU 1  SYS*     ·  ?
NPU 2     ?     ?  ·
  SYS  PCIe and the link between nodes
  *    derived from the PCI tree, which does not show direct links
  ?    unknown
";
    assert_eq!(text(&machine, &devices), expected);
}

#[test]
fn json_keeps_the_contract() {
    let (machine, devices) = models(&three_npus());
    let value = serde_json::to_value(json(&machine, &devices)).unwrap();
    assert_eq!(value["cpus"][5], json!({"id": 5, "core": 2, "package": 1, "node": 1, "capacity": null}));
    assert_eq!((&value["nodes"][1]["id"], &value["nodes"][1]["cpus"]), (&json!(1), &json!("4-7")));
    let last = &value["devices"][2];
    assert_eq!([&last["id"], &last["bus_id"], &last["node"]], [&json!(2), &json!("0000:c1:00.0"), &json!(null)]);
    assert_eq!(value["links"], json!([{"a": 0, "b": 1, "kind": "SYS", "source": "derived"}]));
    assert_eq!((&value["isolated"], &value["simulated"]), (&json!("6-7"), &json!(false)));
}

#[test]
fn a_large_host_stays_short() {
    let host =
        (0..24).fold(SampleHost::regular(8, 40, 2), |host, n| host.file(&format!("sys/block/nvme{n}n1/size"), "2000"));
    let tree = tree(&host);
    assert!(tree.lines().count() < 40, "{tree}");
    assert!(tree.contains("Disks (24): 1.0 MB, nvme0n1 … nvme23n1"), "{tree}");
}

#[test]
fn a_node_that_spans_packages_is_shown_once() {
    let host = SampleHost::regular(3, 2, 1).files("NODE/node0/cpulist = 0-3\nNODE/node1/cpulist =");
    let tree = tree(&host);
    assert!(tree.contains("Packages 0-1\n└─ Node 0: CPUs 0-3\n"), "{tree}");
    assert!(tree.contains("Nodes without CPUs\n└─ Node 1\n"), "{tree}");
}

#[test]
fn recorded_text_stays_text() {
    let host = three_npus().files("sys/block/sda/size = 8\nsys/block/sda/device/model = <script>\x1b[2J&");
    assert!(tree(&host).contains(r"<script>\x1b[2J&"));
    let svg = svg("</text><a>", &host);
    assert!(svg.contains(r"&lt;script&gt;\x1b[2J&amp;") && !svg.contains("<a>") && !svg.contains('\x1b'));
}

#[test]
fn a_simulated_host_says_so_in_every_view() {
    let host = three_npus().file("sys/class/dmi/id/sys_vendor", "Simulated");
    let (machine, devices) = models(&host);
    assert!(tree(&host).starts_with("This host is simulated."));
    assert!(svg(&"long".repeat(60), &host).contains("[simulated] Topology of longlong"));
    assert_eq!(serde_json::to_value(json(&machine, &devices)).unwrap()["simulated"], true);
}

#[test]
fn the_picture_names_every_cpu_and_device() {
    let svg = svg("n1", &three_npus());
    for label in ["NPU 0", "NPU 2", "Node unknown", "isolated CPU", "SYS*", "3", "4", "5", "6", "7"] {
        assert!(svg.lines().any(|line| line == label), "{label}");
    }
}

#[test]
fn a_host_with_no_facts_still_has_views() {
    let (machine, devices) = models(&SampleHost::default());
    assert!(text(&machine, &devices).contains("CPUs unknown"));
    assert!(Drawing::new("", &machine, &devices).picture().to_png().unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn lists_and_sizes_are_short() {
    assert_eq!(wording::cpus(&(1..64).step_by(4).collect()), "CPUs 1,5,…,61");
    assert_eq!(wording::cpus(&"0,2,4,6,8,11".parse().unwrap()), "CPUs 0,2,4,6,8,11");
    let sizes = [0, 512 << 10, 1280 << 10, 10 << 20, 100 << 30].map(wording::binary_size);
    assert_eq!(sizes, ["0 B", "512 KiB", "1.25 MiB", "10 MiB", "100 GiB"]);
}

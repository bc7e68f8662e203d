use schema::bundle::ToolOutcome;

mod timeline;

use super::*;
use crate::model::machine::sample::SampleHost;

const A2: &str = "19e5:d802:120000";
const DUO: &str = "19e5:d500:120000";
const NVIDIA: &str = "10de:2330:030200";

fn run(command: &str, stdout: &str) -> ToolRun {
    ToolRun {
        at_us: 0,
        duration_us: 5_000_000,
        path: String::new(),
        argv: command.split(' ').map(str::to_owned).collect(),
        outcome: ToolOutcome::Exited(0),
        stdout: format!("{stdout}\n").into_bytes(),
        stderr: Vec::new(),
    }
}

/// `npu-smi info`. Each chip is its card and name, the ids under `lower_ids`, and its bus id.
fn npu_info(lower_ids: &str, chips: &[(&str, &str, &str)], processes: &[(&str, u32)]) -> ToolRun {
    let mut text = format!(
        "| npu-smi 1.0  Version: 1.0 |\n| NPU  Name | Health | Power(W) |\n\
         | {lower_ids} | Bus-Id | AICore(%)  Memory-Usage(MB) |\n"
    );
    for (card, ids, bus_id) in chips {
        text += &format!("| {card} | OK | 90.0 |\n| {ids} | {bus_id} | 7  10 / 100 |\n");
    }
    text += "| NPU  Chip | Process id | Process name | Process memory(MB) |\n";
    text.extend(processes.iter().map(|(chip, pid)| format!("| {chip} | {pid} | python | 5 |\n")));
    run("npu-smi info", &text)
}

fn two_nodes() -> SampleHost {
    SampleHost::regular(2, 4, 1)
}

fn build(host: &SampleHost, runs: &[ToolRun]) -> Devices {
    Devices::build(&host.machine(), &host.facts(), runs, &Counters::new())
}

fn each<T>(devices: &Devices, part: impl Fn(&Device) -> T) -> Vec<T> {
    devices.list.iter().map(part).collect()
}

fn links(devices: &Devices) -> Vec<String> {
    devices.links.iter().map(|link| format!("{}-{} {} {:?}", link.a, link.b, link.kind, link.source)).collect()
}

#[test]
fn both_dies_of_an_a3_card_keep_their_processes_and_no_node_is_invented() {
    let chips = [("6  Ascend910", "0  12", "0000:8A:00.0"), ("6  Ascend910", "1  13", "0000:88:00.0")];
    let host = two_nodes().pci("pci0000:80/0000:8a:00.0", "19e5:d803:120000", -1);
    let host = host.pci("pci0000:80/0000:88:00.0", "19e5:d803:120000", -1);
    let topo = run("npu-smi info -t topo", "Phy-ID12  Phy-ID13\nPhy-ID12  X  SIO\nPhy-ID13  SIO  X");
    let devices = build(&host, &[npu_info("Chip  Phy-ID", &chips, &[("6  0", 100), ("6  1", 101)]), topo]);
    assert_eq!(
        each(&devices, |d| (d.id.0, d.node.map(u32::from), d.processes[0].pid)),
        [(12, None, 100), (13, None, 101)]
    );
    assert_eq!(devices.list[1].device_files, ["/dev/davinci13"]);
    assert_eq!(links(&devices), ["12-13 SIO Tool"]);
    assert_eq!(devices.warnings, [""; 0]);

    let later = devices.read_run(&npu_info("Chip  Phy-ID", &chips, &[("6  1", 300), ("9  0", 301)])).processes;
    assert_eq!(later.iter().map(|(id, process)| (id.0, process.pid)).collect::<Vec<_>>(), [(13, 300)]);
}

#[test]
fn duo_chips_share_a_bus_id_and_their_cards_row_in_the_matrix() {
    let chips = [
        ("96  310P3", "0  0", "0000:01:00.0"),
        ("96  310P3", "1  1", "0000:01:00.0"),
        ("1  310P3", "0  2", "0000:81:00.0"),
    ];
    let host = two_nodes().pci("pci0000:00/0000:01:00.0", DUO, 0).pci("pci0000:80/0000:81:00.0", DUO, -1);
    let topo = run("npu-smi info -t topo", "NPU1  NPU96  CPU Affinity\nNPU1  X  SYS  4-7\nNPU96  SYS  X  0-3");
    let runs = [npu_info("Chip  Device", &chips, &[]), topo];
    let devices = build(&host, &runs);
    assert_eq!(
        each(&devices, |d| (d.id.0, d.card, d.node.map(u32::from))),
        [(0, Some(96), Some(0)), (1, Some(96), Some(0)), (2, Some(1), Some(1))]
    );
    assert_eq!(devices.list[2].locality_source, Some(LocalitySource::Tool));
    assert_eq!(links(&devices), ["0-1 CARD Derived", "0-2 SYS Tool", "1-2 SYS Tool"]);

    let as_root = build(&host.files("PCI/0000:01:00.0/dev_id = 4\nPCI/0000:81:00.0/dev_id = 6"), &runs);
    assert_eq!(each(&as_root, |d| (d.id.0, d.logical_id)), [(4, Some(0)), (5, Some(1)), (6, Some(2))]);
}

#[test]
fn matrix_labels_are_logical_ids_only_where_they_cannot_be_cards() {
    let chips = [("1  310P3", "0  0", "NA"), ("2  310P3", "0  1", "NA")];
    let topo = run("npu-smi info -t topo", "NPU0  NPU1  CPU Affinity\nNPU0  X  SYS  0-3\nNPU1  SYS  X  4-7");
    let devices = build(&two_nodes(), &[npu_info("Chip  Device", &chips, &[]), topo]);
    assert_eq!(each(&devices, |d| (d.card, d.node.map(u32::from))), [(Some(1), Some(0)), (Some(2), Some(1))]);
}

#[test]
fn a_container_shows_the_devices_it_lacks_without_id_collisions() {
    let host = two_nodes().pci("pci0000:00/0000:01:00.0", A2, 0).pci("pci0000:80/0000:81:00.0", A2, 1);
    let mapping =
        run("npu-smi info -m", "NPU ID  Chip ID  Chip Logic ID  Chip Name\n5  0  0  Ascend 910B3\n5  1  -  Mcu");
    let runs = [npu_info("Chip", &[("5  910B3", "0", "0000:81:00.0")], &[]), mapping];
    let summary = |device: &Device| (device.id.0, device.id_source, device.listing, device.logical_id);
    let listed = (5, IdSource::Physical, Listing::Tool, Some(0));
    assert_eq!(each(&build(&host, &runs), summary), [listed, (6, IdSource::BusOrder, Listing::NotInTool, None)]);
    let as_root = build(&host.file("PCI/0000:01:00.0/dev_id", "0"), &runs);
    assert_eq!(each(&as_root, summary), [(0, IdSource::Physical, Listing::NotInTool, None), listed]);
}

#[test]
fn a_device_without_a_bus_id_is_joined_another_way_and_never_shown_twice() {
    let host = two_nodes().pci("pci0000:80/0000:81:00.0", A2, 1);
    let info = npu_info("Chip", &[("3  910B4", "0", "NA")], &[]);
    let unjoined = build(&host, std::slice::from_ref(&info));
    assert_eq!(each(&unjoined, |d| (d.id.0, d.node.map(u32::from))), [(3, None)]);
    assert!(unjoined.warnings[0].contains("cannot be matched"));
    let board = run("npu-smi info -t board -i 3", "NPU ID   : 3\nPCIe Bus Info   : 0000:81:00.0");
    assert_eq!(each(&build(&host, &[info.clone(), board]), |d| d.node.map(u32::from)), [Some(1)]);
    assert_eq!(each(&build(&host.file("PCI/0000:81:00.0/dev_id", "3"), &[info]), |d| d.node.map(u32::from)), [Some(1)]);
}

#[test]
fn nvidia_queries_merge_and_index_minor_and_bus_order_stay_apart() {
    let host = two_nodes().pci("pci0000:00/0000:0a:00.0", NVIDIA, -1).pci("pci0000:80/0000:8b:00.0", NVIDIA, -1);
    let host = host.file("proc/driver/nvidia/gpus/0000:8b:00.0/information", "Model: \t Test\nDevice Minor: \t 3");
    let runs = [
        run(
            "nvidia-smi --query-gpu=a",
            "index, uuid, pci.bus_id\n0, GPU-b, 00000000:8B:00.0\n1, GPU-a, 00000000:0A:00.0",
        ),
        run("nvidia-smi --query-gpu=b", "index, uuid, utilization.gpu [%]\n0, GPU-b, 40 %\n1, GPU-a, [N/A]"),
        run("nvidia-smi --query-compute-apps=c", "gpu_uuid, pid\nGPU-a, 77"),
        run(
            "nvidia-smi topo -m",
            "\tGPU0\tGPU1\tCPU Affinity\tNUMA Affinity\nGPU0\t X \tNV4\t4-5\t1\nGPU1\tNV4\t X \t0-7\t0",
        ),
    ];
    let devices = build(&host, &runs);
    assert_eq!(
        each(&devices, |d| (d.label(), d.util_pct, d.processes.len())),
        [("GPU 0".into(), Some(40.0), 0), ("GPU 1".into(), None, 1)]
    );
    assert_eq!(devices.list[0].device_files, ["/dev/nvidia3"]);
    // An affinity of every CPU says nothing.
    assert_eq!(
        each(&devices, |d| (d.node.map(u32::from), d.local_cpus.clone())),
        [(Some(1), "4-7".parse().ok()), (None, None)]
    );
    assert_eq!(links(&devices), ["0-1 NV4 Tool"]);
}

#[test]
fn sysfs_gives_accelerators_and_nothing_else() {
    let others = [
        "19e5:1711:030000", // Huawei's BMC display
        "19e5:a222:020000", // its NIC
        "1a03:2000:030000", // ASPEED's BMC display
        "1002:515e:030000", // ES1000
        "10de:22ba:040300", // audio
        "10de:22a3:068000", // NVSwitch
        "8086:37c8:0b4000", // QuickAssist
    ];
    let accelerators = ["8086:56c0:038000", "1da3:1020:120000", "1002:74a1:120000", NVIDIA, A2];
    let functions = others.iter().chain(&accelerators).enumerate();
    let host =
        functions.fold(two_nodes(), |host, (bus, ids)| host.pci(&format!("pci0000:00/0000:{bus:02x}:00.0"), ids, 0));
    let host = host.pci("pci0000:00/0000:0a:00.4", NVIDIA, 0).files("PCI/0000:0a:00.4/physfn -> ../0000:0a:00.0");
    let devices = build(&host, &[]);
    let expected = [Vendor::Ascend, Vendor::Nvidia, Vendor::Amd, Vendor::Intel, Vendor::Intel];
    assert_eq!(each(&devices, |d| (d.vendor, d.id.0)), expected.into_iter().zip(0..).collect::<Vec<_>>());
    assert!(devices.list.iter().all(|d| (d.id_source, d.listing) == (IdSource::BusOrder, Listing::Sysfs)));
    assert_eq!(devices.warnings.len(), 2);
}

#[test]
fn amd_gets_its_order_files_and_links_from_kfd() {
    let kfd = "sys/class/kfd/kfd/topology/nodes";
    let host = two_nodes()
        .pci("pci0000:00/0000:03:00.0", "1002:740f:038000", 0)
        .pci("pci0000:80/0000:83:00.0", "1002:740f:038000", 1)
        .file("PCI/0000:03:00.0/mem_info_vram_total", "2097152")
        .file(&format!("{kfd}/0/properties"), "location_id 0")
        .file(&format!("{kfd}/2/properties"), "location_id 33536\ndrm_render_minor 128")
        .file(&format!("{kfd}/10/properties"), "location_id 768\ndrm_render_minor 129")
        .file(&format!("{kfd}/11/properties"), "location_id 769\ndrm_render_minor 130")
        .file(&format!("{kfd}/2/io_links/0/properties"), "type 11\nnode_to 10");
    let gauges = [("pci/0000:03:00.0/gpu_busy_percent".to_owned(), vec![55])].into();
    let devices = Devices::build(&host.machine(), &host.facts(), &[], &gauges);
    assert_eq!(
        each(&devices, |d| (d.node.map(u32::from), d.util_pct, d.memory_total_mb)),
        [(Some(1), None, None), (Some(0), Some(55.0), Some(2))]
    );
    assert_eq!(devices.list[1].device_files, ["/dev/dri/renderD129", "/dev/dri/renderD130"]);
    assert_eq!(links(&devices), ["0-1 XGMI Kfd"]);
}

#[test]
fn without_a_matrix_links_follow_the_bridges() {
    let switch = "pci0000:00/0000:00:01.0/0000:01:00.0";
    let host = two_nodes()
        .pci(&format!("{switch}/0000:02:00.0/0000:03:00.0"), NVIDIA, 0)
        .pci(&format!("{switch}/0000:02:01.0/0000:04:00.0"), NVIDIA, 0)
        .pci(&format!("{switch}/0000:02:02.0/0000:05:00.0/0000:06:00.0/0000:07:00.0"), NVIDIA, 0)
        .pci("pci0000:00/0000:00:02.0/0000:08:00.0", NVIDIA, 0)
        .pci("pci0000:40/0000:41:00.0", NVIDIA, 0)
        .pci("pci0000:80/0000:81:00.0", NVIDIA, 1)
        .pci("pci0000:c0/0000:c1:00.0", NVIDIA, -1);
    let devices = build(&host, &[]);
    let from_first: Vec<_> = (1..7)
        .map(|id| devices.link(DeviceId(id), DeviceId(0)).map_or("?".into(), |link| link.kind.to_string()))
        .collect();
    assert_eq!(from_first, ["PIX", "PXB", "PHB", "NODE", "SYS", "?"]);
}

#[test]
fn a_failed_tool_warns_once_and_an_unsupported_query_not_at_all() {
    let host = two_nodes().pci("pci0000:00/0000:01:00.0", A2, 0);
    let failed = |command| ToolRun {
        outcome: ToolOutcome::Exited(1),
        stderr: b"dcmi module initialize failed. ret is -8005\n".to_vec(),
        ..run(command, "")
    };
    let unsupported = run("npu-smi info -t topo", "This device does not support querying topo.");
    let devices = build(&host, &[failed("npu-smi info"), failed("npu-smi info -m"), unsupported]);
    assert_eq!(each(&devices, |d| (d.listing, d.node.map(u32::from))), [(Listing::Sysfs, Some(0))]);
    assert!(
        matches!(&devices.warnings[..], [only] if only.starts_with("npu-smi info: ") && only.contains("Run as root"))
    );

    let hung = ToolRun { outcome: ToolOutcome::TimedOut, ..run("npu-smi info", "") };
    assert!(build(&host, &[hung]).warnings[0].contains("did not answer in time"));
}

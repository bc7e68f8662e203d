use proptest::prelude::*;

use super::{sample::SampleHost, *};

fn host(lines: &str) -> Machine {
    SampleHost::default().files(lines).machine()
}

fn spelled(groups: &[CpuSet]) -> String {
    groups.iter().map(CpuSet::to_string).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_old_kernel_has_only_masks_and_no_online_list() {
    let machine = host(
        "CPU/cpu0/topology/thread_siblings = 00000001,00000001\0
         CPU/cpu0/topology/core_siblings = 00000001,00000007
         CPU/cpu1/online = 0
         CPU/cpu2/online = 1
         CPU/cpu2/topology/thread_siblings = 00000000,00000006
         CPU/cpu3/cpu_capacity = 1024
         CPU/cpu32/topology/thread_siblings = 00000001,00000001
         NODE/node0/cpumap = 00000001,0000000f",
    );
    assert_eq!((machine.online.to_string(), machine.offline.to_string()), ("0,2,32".into(), "1,3".into()));
    assert_eq!((spelled(&machine.cores), spelled(&machine.packages)), ("0,32 2".into(), "0,2,32".into()));
    assert_eq!(machine.nodes[0].cpus, machine.online);
}

#[test]
fn cpu0_and_node0_can_be_missing() {
    let machine = host(
        "CPU/online = 2-3
         NODE/online = 1
         NODE/possible = 0-1
         NODE/node1/cpulist = 1,3
         NODE/node1/distance = 21 10",
    );
    assert_eq!(
        machine.cpus.iter().map(|cpu| (cpu.id.0, cpu.node.map(u32::from))).collect::<Vec<_>>(),
        [(2, None), (3, Some(1))]
    );
    assert_eq!(machine.nodes[0].distances, [(0, 21), (1, 10)].map(|(to, distance)| (NodeId(to), distance)).into());
}

#[test]
fn distances_follow_sparse_ids_and_a_row_that_does_not_fit_is_unknown() {
    let mut machine = host(
        "CPU/online = 0-1
         NODE/node2/cpulist = 0
         NODE/node2/distance = 10 40 80
         NODE/node10/cpulist = 1
         NODE/node10/distance = 40 10
         NODE/node250/cpulist =",
    );
    assert_eq!(
        machine.nodes[0].distances,
        [(2, 10), (10, 40), (250, 80)].map(|(to, distance)| (NodeId(to), distance)).into()
    );
    assert!(machine.nodes[1].distances.is_empty() && machine.nodes[2].cpus.is_empty());
    assert_eq!(machine.nodes_of(&"0-7".parse().unwrap()).to_string(), "2,10");
    machine.set_node_memory(NodeId(250), 16);
    assert_eq!(machine.nodes.iter().map(|node| node.memory_bytes).collect::<Vec<_>>(), [None, None, Some(16)]);
}

#[test]
fn packages_come_from_siblings_and_else_from_ids_that_are_not_minus_one() {
    let by_siblings = host(
        "CPU/online = 0-1
         CPU/cpu0/topology/physical_package_id = -1
         CPU/cpu0/topology/core_siblings_list = 0
         CPU/cpu1/topology/physical_package_id = -1
         CPU/cpu1/topology/package_cpus_list = 1",
    );
    assert_eq!(by_siblings.package_count(), Some(2));
    let by_ids = host(
        "CPU/online = 0-3
         CPU/cpu0/topology/physical_package_id = 9000
         CPU/cpu1/topology/physical_package_id = 40
         CPU/cpu2/topology/physical_package_id = 9000
         CPU/cpu3/topology/physical_package_id = -1",
    );
    assert_eq!(by_ids.cpus.iter().map(|cpu| cpu.package).collect::<Vec<_>>(), [Some(1), Some(0), Some(1), None]);
    assert_eq!(by_ids.package_count(), None);
}

#[test]
fn without_sysfs_only_the_cpus_are_known() {
    let machine = Machine::from_facts(&HostFacts::default(), &"0-3".parse().unwrap());
    assert_eq!((machine.cpus.len(), machine.core_count(), machine.package_count()), (4, None, None));
    assert!(machine.nodes.is_empty() && machine.cpus[0].node.is_none());
}

#[test]
fn a_cache_is_known_by_its_level_and_a_cluster_must_be_a_group_of_its_own() {
    let machine = SampleHost::regular(1, 4, 2)
        .files(
            "CPU/cpu0/cache/index0/level = 3
             CPU/cpu0/cache/index0/size = 2048K
             CPU/cpu0/cache/index0/shared_cpu_list = 0-15
             CPU/cpu1/cache/index0/level = 1
             CPU/cpu1/cache/index0/type = Data
             CPU/cpu1/cache/index0/shared_cpu_map = 3
             CPU/cpu1/cache/index1/level = 3
             CPU/cpu1/cache/index1/shared_cpu_list = 0-15
             CPU/cpu0/topology/cluster_cpus_list = 0-1
             CPU/cpu4/topology/cluster_cpus_list = 4-7",
        )
        .machine();
    let caches: Vec<_> = machine.caches.iter().map(|c| format!("{} {:?} {}", c.name(), c.size_bytes, c.cpus)).collect();
    assert_eq!(caches, ["L3 Some(2097152) 0-7", "L1d None 0-1"]);
    assert_eq!(spelled(&machine.clusters), "4-7");
}

#[test]
fn boot_options_stand_in_for_missing_isolation_files() {
    let isolated = |lines| SampleHost::regular(1, 8, 1).files(lines).machine().isolated.to_string();
    assert_eq!(isolated("proc/cmdline = quiet isolcpus=2-3,6"), "2-3,6");
    assert_eq!(isolated("proc/cmdline = isolcpus=nohz,domain,4-9"), "4-7");
    assert_eq!(isolated("proc/cmdline = isolcpus=managed_irq,4-7"), "");
    assert_eq!(isolated("proc/cmdline = isolcpus=1\nCPU/isolated ="), "");
}

#[test]
fn processors_are_named_on_every_architecture() {
    let model = |path, text| SampleHost::default().file(path, text).machine().system.cpu_model.unwrap();
    let kunpeng = "model name : ARMv8 CPU\nCPU implementer\t: 0x48\nCPU part\t: 0xd01";
    assert_eq!(model("proc/cpuinfo", kunpeng), "HiSilicon Kunpeng 920");
    assert_eq!(model("proc/cpuinfo", "CPU implementer : 0x41\nCPU part : 0xfff"), "Arm part 0xfff");
    assert_eq!(model("proc/cpuinfo", "cpu : POWER8, altivec supported"), "POWER8");
    assert_eq!(model("proc/cpuinfo", "model name :   Some   Xeon\nmodel name : Some Xeon"), "Some Xeon");
    assert_eq!(model("CPU/cpu0/regs/identification/midr_el1", "0x00000000410fd4f0"), "Arm Neoverse V2");
}

#[test]
fn pci_locality_is_never_invented() {
    let machine = SampleHost::regular(2, 2, 1)
        .pci("pci0000:00/0000:00:01.0/0000:01:00.0", "1:1:020000", 1)
        .pci("pci10000:00/10000:00:02.0", "1:1:020000", -1)
        .pci("pci0000:00/0000:00:09.0", "1:1:020000", 5)
        .files(
            "PCI/10000:00:02.0/local_cpulist = 0-3
             PCI/0000:02:00.0/local_cpus = 3
             PCI/0000:03:00.0/local_cpus = f",
        )
        .machine();
    let place = |pci: &PciDevice| format!("{} {:?} {}", pci.bus_id, pci.node, spelled(pci.local_cpus.as_slice()));
    let expected = [
        "0000:00:09.0 None ",
        "0000:01:00.0 Some(NodeId(1)) 2-3",
        "0000:02:00.0 Some(NodeId(0)) 0-1",
        "0000:03:00.0 None ",
        "10000:00:02.0 None ",
    ];
    assert_eq!(machine.pci.iter().map(place).collect::<Vec<_>>(), expected);
    assert_eq!(machine.pci[1].bridges, ["0000:00:01.0".parse().unwrap()]);
}

#[test]
fn only_physical_nics_count_and_rdma_joins_its_interface() {
    let machine = SampleHost::regular(2, 1, 1)
        .pci("pci0000:80/0000:81:00.0", "15b3:1:020700", 1)
        .files(
            "sys/class/net/lo -> ../../devices/virtual/net/lo
             sys/class/net/ib0 -> ../../devices/pci0000:80/0000:81:00.0/net/ib0
             sys/class/net/ib0/speed = -1
             sys/class/infiniband/mlx5_0 -> ../../devices/pci0000:80/0000:81:00.0/infiniband/mlx5_0
             sys/class/infiniband/mlx5_0/ports/1/rate = 200 Gb/sec (4X HDR)
             sys/class/infiniband/mlx5_1 -> ../../devices/pci0000:80/0000:82:00.0/infiniband/mlx5_1
             sys/class/infiniband/rxe0 -> ../../devices/virtual/infiniband/rxe0",
        )
        .machine();
    let nics: Vec<_> = machine
        .nics
        .iter()
        .map(|n| (&*n.name, n.rdma_name.as_deref(), n.node.map(u32::from), n.speed_mbit_per_s))
        .collect();
    assert_eq!(nics, [("ib0", Some("mlx5_0"), Some(1), Some(200_000)), ("mlx5_1", Some("mlx5_1"), None, None)]);
}

#[test]
fn only_whole_physical_disks_count_and_multipath_nvme_finds_its_node() {
    let machine = SampleHost::regular(2, 1, 1)
        .pci("pci0000:80/0000:81:00.0", "144d:1:010802", 1)
        .files(
            "sys/block/nvme2n1 -> ../devices/virtual/nvme-subsystem/nvme-subsys2/nvme2n1
             sys/block/nvme2n1/size = 4
             sys/block/nvme2c5n1 -> ../devices/pci0000:80/0000:81:00.0/nvme/nvme5/nvme2c5n1
             sys/block/bcache0 -> ../devices/virtual/block/bcache0
             sys/block/dm-0/size = 8
             sys/block/sr0/size = 8
             sys/block/sdb/size = 0
             sys/block/cciss!c0d0/size = 2",
        )
        .machine();
    let disks: Vec<_> =
        machine.disks.iter().map(|disk| (&*disk.name, disk.size_bytes, disk.node.map(u32::from))).collect();
    assert_eq!(disks, [("cciss/c0d0", Some(1024), None), ("nvme2n1", Some(2048), Some(1))]);
}

proptest! {
    #[test]
    fn no_cpu_is_ever_in_two_cores(lists in prop::collection::vec("[0-5](-[0-9]|,[0-5])?|.{0,4}", 6)) {
        let host = lists.iter().enumerate().fold(SampleHost::default().file("CPU/online", "0-5"), |host, (cpu, list)| {
            host.file(&format!("CPU/cpu{cpu}/topology/thread_siblings_list"), list)
                .file(&format!("CPU/cpu{cpu}/cache/index0/size"), list)
                .file(&format!("NODE/node{cpu}/cpulist"), list)
                .file(&format!("NODE/node{cpu}/distance"), list)
        });
        let machine = host.machine();
        for cpu in &machine.cpus {
            let holders = machine.cores.iter().filter(|core| core.contains(cpu.id)).count();
            prop_assert_eq!(holders, usize::from(cpu.core.is_some()));
        }
    }
}

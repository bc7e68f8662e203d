//! A rank is held up by something that no binding can help: a quota, memory, a disk or its own code.

use super::*;
use crate::lab::{Machine, Planted, Scenario};

/// Only for one scenario, because the cpu controller changes how processes share a CPU.
pub(super) fn with_controller(scenario: Scenario, name: &str) -> Scenario {
    scenario
        .setting("$CGROUPS/cgroup.subtree_control", &format!("+{name}"), &format!("-{name}"))
        .set_up(&format!("echo +{name} >$CGROUPS/scenario/cgroup.subtree_control"))
}

/// The rank wants 70% of a CPU, and a neighbour uses the main thread's CPUs now and then.
fn over_quota() -> Scenario {
    let throttled = Planted::measured("cgroup-throttled", &[DISPATCH_0]).also_touching(&[MAIN_0, RELEASE_0]);
    Scenario::new([eager_rank_0().process(), rank_2().process(), other_process("backupd", "2", "duty=60 policy=idle")])
        .planting(throttled.on_devices(&[0]))
}

pub fn quota_in_cgroup_v2() -> Scenario {
    with_controller(over_quota(), "cpu").set_up("echo 25000 100000 >$CGROUPS/scenario/npu0/cpu.max")
}

pub fn quota_in_cgroup_v1() -> Scenario {
    let group = "/sys/fs/cgroup/cpu/job";
    over_quota()
        .on(Machine::SingleNode)
        .set_up(&format!("mkdir {group}; echo 25000 >{group}/cpu.cfs_quota_us; echo $pid_npu0 >{group}/cgroup.procs"))
        .teardown(&format!("await 'rmdir {group}'"))
}

pub fn saturated_while_device_idles() -> Scenario {
    let scenario = Scenario::new([rank_0().main("duty=100").process(), rank_2().process()]);
    Scenario { utilization_pct: 25, ..scenario }.planting(Planted::warning("host-bound", &[MAIN_0]).on_devices(&[0]))
}

/// Each step takes the rank over its `memory.high`, and there is no swap to reclaim to.
pub fn over_memory_limit() -> Scenario {
    let rank = rank_0().main("duty=8 does=touch:4MB");
    let stall = Planted::measured("memory-stall", &[]).also_touching(&[MAIN_0, DISPATCH_0, RELEASE_0]);
    with_controller(Scenario::new([rank.process(), rank_2().process()]), "memory")
        .set_up("echo 3900000 >$CGROUPS/scenario/npu0/memory.high")
        .planting(stall.on_devices(&[0]))
}

/// The rank logs to a file system that a snapshot freezes for six seconds.
pub fn frozen_file_system() -> Scenario {
    let rank = rank_0().main("duty=8 does=write:/mnt/main.log").dispatch("duty=15 cpus=2 does=write:/mnt/dispatch.log");
    let blocked = Planted::measured("dispatch-blocked", &[MAIN_0, DISPATCH_0]).on_devices(&[0]);
    Scenario::new([rank.process(), rank_2().process()])
        .lasting(12)
        .at(3.0, run("fsfreeze --freeze /mnt"))
        .at(3.0, Action::SetUtilization { device: 0, pct: 0 })
        .at(9.0, run("fsfreeze --unfreeze /mnt"))
        .at(9.0, Action::SetUtilization { device: 0, pct: 90 })
        .planting(blocked.between(3.0, 9.0).saying("percpu_rwsem_wait"))
}

/// One of three ranks reads from a disk that takes 60 ms a block. No open file shows which, since it reads the device.
pub fn straggler_on_a_slow_disk() -> Scenario {
    let ranks = [rank_0().main("duty=8 does=read:/dev/slow"), Rank::bound(1, 4), rank_2()];
    Scenario::new(ranks.map(|rank| rank.process()))
        .planting(Planted::measured("slow-disk", &[MAIN_0]).on_devices(&[0]).saying("only this disk read as much"))
        .planting(Planted::note("straggler", &[MAIN_0]).also_touching(&[DISPATCH_0]).on_devices(&[0]))
}

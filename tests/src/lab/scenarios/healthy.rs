//! Hosts with nothing wrong. Each is as close to some faulty scenario as it can be, and is the twin of its rule.

use super::*;
use crate::lab::{Machine, Scenario};

pub fn idle_host() -> Scenario {
    Scenario::new([]).clearing(&["host-settings"])
}

/// A well-bound job with local memory, beside a busy process on other cores.
pub fn well_bound_job() -> Scenario {
    let ranks = [rank_0(), rank_2()].map(|rank| rank.process().variable("CPU_AFFINITY_CONF=2").flags("--memory 48MB"));
    let others = [queue_task(0, "3", 3), queue_task(2, "11", 3), other_process("backupd", "6", "duty=80")];
    Scenario::new(ranks.into_iter().chain(others)).clearing(&[
        "critical-thread-waits",
        "sq-task-contention",
        "ranks-overlap",
        "unbound",
        "binding-not-applied",
        "remote-cpu",
        "remote-memory",
        "smt-sibling-busy",
    ])
}

/// NPUs 0 and 1 share node 0, so vllm-ascend gives NPU 1 the next node.
pub fn neighbouring_node() -> Scenario {
    Scenario::new([rank_0(), Rank::bound(1, 4), rank_2()].map(|rank| rank.process()))
        .clearing(&["remote-cpu", "straggler"])
}

pub fn spinning_while_devices_are_busy() -> Scenario {
    Scenario::new([rank_0().main("duty=100").process(), rank_2().process()]).clearing(&["host-bound"])
}

pub fn unbound_on_one_node() -> Scenario {
    Scenario::new([0, 2].map(|device| Rank::pooled(device, "0-15").process())).on(Machine::SingleNode)
}

pub fn loaders_on_their_own_cores() -> Scenario {
    let rank = rank_0().process().worker(&format!("pt_data_worker count=4 cpus=4-7 duty=20 {PACE}"));
    Scenario::new([rank, rank_2().process()]).clearing(&["mask-collapsed", "io-shares-compute"])
}

pub fn containers_on_their_own_cores() -> Scenario {
    Scenario::new([rank_0(), rank_2()].map(|rank| rank.process().in_container())).clearing(&["ranks-overlap"])
}

pub fn interrupts_on_a_spare_cpu() -> Scenario {
    let scenario = Scenario::new([rank_0().process(), other_process("logger", "13", placement::SENDING)]);
    // The flood begins late, because it can slow the recorder's start past both of its first reads of the interrupts.
    let scenario = scenario.set_up(&freeze("logger")).at(2.0, run(thaw("logger")));
    placement::with_port_interrupts_on(13, scenario).clearing(&["irq-on-critical-cpu"])
}

/// torch_npu's release threads poll by design. These switch as often as those of the storm.
pub fn polling_release_threads() -> Scenario {
    let rank = rank_0().release("count=2 cpus=4 duty=100 does=switch");
    Scenario::new([rank.process(), rank_2().process()])
        .needing(4500.0, "switches", &switches_of("release_thread"))
        .clearing(&["context-switch-storm"])
}

/// A rank that allocates and writes in each step, under limits that it never meets.
pub fn roomy_limits() -> Scenario {
    let rank = rank_0().main("duty=8 does=touch:1MB").dispatch("duty=15 cpus=2 does=write:/mnt/log");
    let scenario = limits::with_controller(Scenario::new([rank.process(), rank_2().process()]), "cpu");
    limits::with_controller(scenario, "memory")
        .set_up("echo 200000 100000 >$CGROUPS/scenario/npu0/cpu.max; echo 200M >$CGROUPS/scenario/npu0/memory.high")
        .clearing(&["cgroup-throttled", "memory-stall", "dispatch-blocked"])
}

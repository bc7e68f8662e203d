//! Nobody need wait, yet threads, memory or interrupts are in the wrong place.

use super::*;
use crate::lab::{Planted, Scenario};

/// NPU 0's rank may run anywhere, and is on the other socket.
fn adrift(rank: ProcessSpec) -> Scenario {
    Scenario::new([rank, rank_2().process()])
        .set_up("for task in /proc/$pid_npu0/task/*; do taskset -p -c 0-15 ${task##*/}; done")
}

fn rank_0_is(rule: &'static str) -> Planted {
    Planted::warning(rule, &[]).also_touching(&[MAIN_0, DISPATCH_0, RELEASE_0]).on_devices(&[0])
}

pub fn unbound_on_four_nodes() -> Scenario {
    adrift(Rank::pooled(0, "12-13").process()).planting(rank_0_is("unbound"))
}

/// The environment asks for fine-grained binding, and every thread still has the whole machine.
pub fn binding_ignored() -> Scenario {
    adrift(Rank::pooled(0, "0-3").process().variable("CPU_AFFINITY_CONF=2"))
        .planting(rank_0_is("binding-not-applied").saying("CPU_AFFINITY_CONF"))
}

pub fn rank_on_the_far_socket() -> Scenario {
    Scenario::new([Rank::bound(0, 8).process(), Rank::bound(1, 0).process()]).planting(rank_0_is("remote-cpu"))
}

/// The weights were loaded before the rank was bound.
pub fn memory_on_the_far_socket() -> Scenario {
    Scenario::new([
        rank_0().process().flags("--memory 48MB --memory-node 3"),
        rank_2().process().flags("--memory 48MB"),
    ])
    .planting(rank_0_is("remote-memory").saying("node 3"))
}

pub fn hog_on_dispatch_sibling() -> Scenario {
    let rank = rank_0().dispatch("duty=30 cpus=2").release("cpus=1 period=200ms");
    Scenario::new([rank.process(), rank_2().process(), other_process("backupd", "3", "duty=90")])
        .planting(Planted::warning("smt-sibling-busy", &[DISPATCH_0]).by(&[BACKUPD]))
}

pub fn loader_on_dispatch_sibling() -> Scenario {
    let rank = rank_0().dispatch("duty=30 cpus=2").release("cpus=1 period=200ms");
    Scenario::new([rank.process().worker(&format!("pt_data_worker cpus=3 duty=80 {PACE}")), rank_2().process()])
        .planting(Planted::warning("io-shares-compute", &[DISPATCH_0]).by(&[LOADERS_0]))
}

/// A thread with these settings drives a serial port flat out, and each byte ends in an interrupt.
/// An emulated disk's rate would depend on how busy the host is.
pub(super) const SENDING: &str = "period=0.01ms does=write:/dev/ttyS2";

pub(super) fn with_port_interrupts_on(cpu: u32, scenario: Scenario) -> Scenario {
    let count = format!("awk '/ttyS2/ {{ print ${} }}' /proc/interrupts", cpu + 2);
    scenario
        .setting("/proc/irq/5/smp_affinity_list", &cpu.to_string(), "15")
        // Under emulation, the recorder's budget spaces its reads of the interrupts out.
        .lasting(10)
        .needing(1500.0, "interrupts", &count)
}

pub fn interrupts_on_dispatch_cpu() -> Scenario {
    let rank = rank_0().dispatch(&format!("cpus=2 {SENDING}"));
    with_port_interrupts_on(2, Scenario::new([rank.process()]))
        .planting(Planted::warning("irq-on-critical-cpu", &[DISPATCH_0]).saying("ttyS2"))
}

/// Two threads of a rank do nothing but wake each other.
pub fn switching_storm() -> Scenario {
    let pair = ("npu0", "omp_worker");
    let rank = rank_0().process().thread("omp_worker count=2 cpus=4 duty=100 does=switch");
    Scenario::new([rank, rank_2().process()])
        .needing(4500.0, "switches", &switches_of("omp_worker"))
        .planting(Planted::warning("context-switch-storm", &[pair]).by(&[pair]))
}

pub fn unfit_host_settings() -> Scenario {
    Scenario::new([rank_0().process(), rank_2().process()])
        .setting("/proc/sys/kernel/numa_balancing", "1", "0")
        .setting("/proc/sys/vm/zone_reclaim_mode", "1", "0")
        .planting(Planted::note("host-settings", &[]).saying("NUMA balancing").saying("reclaim"))
}

//! The settings of the host that bear on latency.

use std::collections::{BTreeMap, BTreeSet};

use language::joined;
use schema::host::printable;

use super::Model;

pub const GOVERNOR: &str = "governor";
pub const NUMA_BALANCING: &str = "kernel.numa_balancing";
pub const ZONE_RECLAIM: &str = "vm.zone_reclaim_mode";
pub const HUGE_PAGES: &str = "transparent_hugepage/enabled";
pub const HUGE_PAGE_DEFRAG: &str = "transparent_hugepage/defrag";
pub const IRQBALANCE: &str = "irqbalance";

/// Those that the recording shows, by name, safe to print.
pub fn settings(model: &Model) -> BTreeMap<&'static str, String> {
    let (facts, machine) = (&model.hardware.facts, &model.hardware.machine);
    let governor = |cpu| facts.text(&format!("sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor"));
    let governors: BTreeSet<&str> = machine.online.iter().filter_map(governor).collect();
    let text = |path: &str| facts.text(path).map(str::to_owned);
    let chosen = |name: &str| {
        Some(facts.text(&format!("sys/kernel/mm/{name}"))?.split_once('[')?.1.split_once(']')?.0.to_owned())
    };
    let runs_irqbalance = model.processes.list.iter().any(|process| process.name == IRQBALANCE);
    let all = [
        (GOVERNOR, (!governors.is_empty()).then(|| joined(governors, ", "))),
        (NUMA_BALANCING, text("proc/sys/kernel/numa_balancing")),
        (ZONE_RECLAIM, text("proc/sys/vm/zone_reclaim_mode")),
        (HUGE_PAGES, chosen(HUGE_PAGES)),
        (HUGE_PAGE_DEFRAG, chosen(HUGE_PAGE_DEFRAG)),
        (IRQBALANCE, runs_irqbalance.then(|| "running".to_owned())),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, printable(value?)))).collect()
}

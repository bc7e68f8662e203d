//! Settings of the host that are known to add latency. Their cost cannot be seen, so this is only ever a note.

use language::{clauses_listed, enumerated};
use schema::host::CpuSet;

use super::{Finding, Rule, Severity, context::Context, finding::Cause};
use crate::{model::settings::*, thresholds::BUSY_SHARE};

pub fn judge(cx: &Context) -> Vec<Finding> {
    let settings = settings(cx.model);
    let differs = |name: &str, good: &str| settings.get(name).filter(|value| *value != good);
    let is_numa = cx.machine.nodes.len() > 1;
    let compacts = settings.get(HUGE_PAGE_DEFRAG).is_some_and(|defrag| defrag == "always");
    let remarks = [
        differs(GOVERNOR, "performance").map(|governor| {
            (
                t!("the CPU governor is {governor}", governor),
                t_str!("A slow clock delays every wake-up."),
                "cpupower frequency-set -g performance",
            )
        }),
        differs(NUMA_BALANCING, "0").filter(|_| is_numa).map(|_| {
            (
                t!("NUMA balancing is on"),
                t_str!("NUMA balancing unmaps pages to watch them, which only costs a bound job."),
                "sysctl kernel.numa_balancing=0",
            )
        }),
        differs(ZONE_RECLAIM, "0").filter(|_| is_numa).map(|_| {
            (
                t!("zone reclaim is on"),
                t_str!("Zone reclaim stalls an allocation while other nodes have free memory."),
                "sysctl vm.zone_reclaim_mode=0",
            )
        }),
        differs(HUGE_PAGES, "never").filter(|_| compacts).map(|_| {
            (
                t!("huge pages are compacted on demand"),
                t_str!("Compaction can hold a page fault for milliseconds."),
                "echo defer > /sys/kernel/mm/transparent_hugepage/defrag",
            )
        }),
        settings.get(IRQBALANCE).map(|_| {
            (
                t!("irqbalance is running"),
                t_str!("irqbalance moves interrupts onto any CPU, a dispatch thread's too."),
                "systemctl stop irqbalance",
            )
        }),
    ];
    let remarks: Vec<(String, &str, &str)> = remarks.into_iter().flatten().collect();
    let finding = (!remarks.is_empty()).then(|| {
        let summary =
            t!("On this host {settings}.", settings = clauses_listed(remarks.iter().map(|remark| remark.0.clone())));
        let commands = enumerated(remarks.iter().map(|remark| format!("`{}`", remark.2)));
        Finding::exposure(Rule::HostSettings, Severity::Note, summary)
            .with_evidence(remarks.iter().map(|remark| remark.1.to_owned()))
            .with_remedy(t!("Try {commands}, one at a time, and measure.", commands))
    });
    finding.into_iter().chain(idle_siblings(cx)).collect()
}

/// Half of the CPUs look idle when a launcher takes one CPU of each core, and users take that for a fault.
fn idle_siblings(cx: &Context) -> Option<Finding> {
    let bound = cx
        .ranks()
        .flat_map(|rank| cx.threads_of(rank))
        .fold(CpuSet::default(), |all, thread| all.union(&cx.mask(thread)));
    let cores: Vec<&CpuSet> = cx.machine.cores.iter().filter(|core| core.len() > 1).collect();
    let halved: Vec<&CpuSet> = cores.iter().copied().filter(|core| core.intersection(&bound).len() == 1).collect();
    let siblings = halved.iter().fold(CpuSet::default(), |all, core| all.union(core)).difference(&bound);
    let are_idle = cx.model.cpu_timeline.mean_pct(&siblings)? < 100.0 * BUSY_SHARE;
    (4 * halved.len() > 3 * cores.len() && are_idle).then(|| {
        let summary = t!(
            "The {count} idle CPUs ({siblings}) are the SMT siblings of those that the job is bound to.",
            count = siblings.len(),
            siblings
        );
        Finding::exposure(Rule::HostSettings, Severity::Note, summary).with_cause(Cause::IdleSiblings).with_remedy(
            t_str!("Nothing, unless the job is short of CPU: the cores are in use, and a sibling would slow them."),
        )
    })
}

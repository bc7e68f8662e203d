//! Device interrupts pile up on a dispatch thread's CPU, or an NPU's arrive among another rank's CPUs.

use std::collections::BTreeMap;

use language::listed;
use schema::host::CpuSet;

use super::{
    Finding, Rule, Severity,
    context::Context,
    waits::waits_of,
    wording::{percent, sentence},
};
use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::evidence::interrupts::InterruptLine,
    thresholds::{CULPRIT_SHARE, STRAY_INTERRUPTS_PER_S},
};

const RULE: Rule = Rule::IrqOnCriticalCpu;

pub fn judge(cx: &Context) -> Vec<Finding> {
    let measured = waits_of(cx, RULE).map(|wait| wait.finding(cx).with_evidence(sources(cx, &wait.contention.cpus)));
    let exposed = cx.dispatchers().filter(|&thread| cx.shows(thread)).filter_map(|thread| heavy_interrupts(cx, thread));
    let misplaced_lines = cx.evidence.interrupts.lines.iter().filter_map(|line| misplaced(cx, line));
    let mut findings: Vec<Finding> = measured.chain(exposed).collect();
    if findings.is_empty() {
        findings.extend(misplaced_lines);
    }
    let has_irqbalance = cx.model.processes.list.iter().any(|process| process.name == "irqbalance");
    let steer = t!("Steer these interrupts to a spare CPU of their device's node, through \
                    /proc/irq/N/smp_affinity_list");
    let steer = match has_irqbalance {
        true => t!("{steer}, and stop irqbalance, which would move them back", steer),
        false => steer,
    };
    let remedy = t!("{steer}. `analyzer advise` places an NPU's.", steer);
    findings.into_iter().map(|finding| finding.with_remedy(&remedy)).collect()
}

fn heavy_interrupts(cx: &Context, thread: ThreadIndex) -> Option<Finding> {
    let (cpu, totals) = (cx.home_cpu(thread)?, cx.totals(thread));
    let interrupts = &cx.evidence.interrupts;
    let levels = [(&interrupts.heavy, Severity::Warning), (&interrupts.frequent, Severity::Note)];
    let (heavy, severity) = levels.into_iter().find_map(|(by_cpu, severity)| {
        let incidents = by_cpu
            .get(&cpu)?
            .filtered(|incident| incident.from_us < totals.last_us && totals.first_us < incident.to_us);
        incidents.is_lasting(interrupts.measured_us).then_some((incidents, severity))
    })?;
    let is_on_cpu =
        if cx.mask(thread).len() == 1 { t!("is pinned to CPU {cpu}", cpu) } else { t!("mostly ran on CPU {cpu}", cpu) };
    let summary = t!(
        "{who} {is_on_cpu}, which took {rate} device interrupts a second, {when}.",
        who = cx.who(thread),
        is_on_cpu,
        rate = format!("{:.0}", heavy.lost_us() as f64 * 1e6 / heavy.length_us().max(1) as f64),
        when = cx.when(&heavy)
    );
    let finding = Finding::exposure(RULE, severity, sentence(summary)).with_victims([thread]).with_incidents(&heavy);
    Some(finding.with_evidence(sources(cx, &CpuSet::from_iter([cpu]))))
}

/// Which interrupts these CPUs take, and how much of all the accelerators' that is.
fn sources(cx: &Context, cpus: &CpuSet) -> Vec<String> {
    let lines = &cx.evidence.interrupts.lines;
    let rate_here = |line: &InterruptLine| cpus.iter().filter_map(|cpu| line.rate_by_cpu.get(&cpu)).sum::<f64>();
    let mut by_name = BTreeMap::<&str, (f64, Vec<u32>)>::new();
    for line in lines.iter().filter(|line| rate_here(line) > 0.0) {
        let (rate, numbers) = by_name.entry(&line.name).or_default();
        *rate += rate_here(line);
        numbers.extend(line.number);
    }
    let all_here: f64 = lines.iter().map(rate_here).sum();
    let mut ranked: Vec<_> = by_name.into_iter().filter(|(_, (rate, _))| *rate >= CULPRIT_SHARE * all_here).collect();
    ranked.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let named = listed(ranked.into_iter().map(|(name, (rate, numbers))| {
        let (number, share) = (numbers.first().unwrap_or(&0), percent(rate / all_here));
        match numbers.len() {
            0 | 1 => t!("{name} (IRQ {number}, {share})", name, number, share),
            count => tn!(
                count - 1,
                "{name} (IRQ {number} and {count} other, {share})",
                "{name} (IRQ {number} and {count} others, {share})",
                name,
                number,
                share
            ),
        }
    }));
    let of_devices = || lines.iter().filter(|line| line.device.is_some());
    let (here, everywhere): (f64, f64) =
        (of_devices().map(rate_here).sum(), of_devices().flat_map(|line| line.rate_by_cpu.values()).sum());
    let share_of_all = (here > 0.0)
        .then(|| t!("{share} of all the accelerators' interrupts arrive there.", share = percent(here / everywhere)));
    (!named.is_empty()).then(|| t!("They are {named}.", named)).into_iter().chain(share_of_all).collect()
}

/// A binder that confuses device ids sends one NPU's interrupts into the CPUs that it gave to another.
fn misplaced(cx: &Context, line: &InterruptLine) -> Option<Finding> {
    let device = cx.device(line.device?)?;
    let (&cpu, &rate) = line.rate_by_cpu.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    let pool = |process: ProcessIndex| {
        cx.process(process).threads.iter().fold(CpuSet::default(), |all, &thread| all.union(&cx.mask(thread)))
    };
    let own = cx.model.jobs.ranks.iter().find(|rank| rank.devices.contains(&device.id))?;
    // vllm-ascend keeps the two CPUs below a rank's pool for its interrupts.
    let is_in_range = |process: ProcessIndex| {
        let pool = pool(process);
        cx.machine.is_confining(&pool) && (cpu.0..=cpu.0.saturating_add(2)).any(|near| pool.contains(near))
    };
    let is_own_node = device.local_cpus.as_ref().is_some_and(|cpus| cpus.contains(cpu));
    if rate < STRAY_INTERRUPTS_PER_S || is_in_range(own.process) || !cx.machine.is_confining(&pool(own.process)) {
        return None;
    }
    let neighbour = cx.ranks().find(|rank| pool(rank.process).contains(cpu) && is_in_range(rank.process));
    let neighbour = neighbour.or_else(|| cx.ranks().find(|rank| !is_own_node && is_in_range(rank.process)))?;
    let summary = t!(
        "{device}'s {name} fires {rate} times a second on CPU {cpu}, in the range of {rank} ({cpus}) and not in its \
         own ({own_cpus}).",
        device = device.label(),
        name = line.name,
        rate = format!("{rate:.0}"),
        cpu,
        rank = cx.rank_name(neighbour),
        cpus = pool(neighbour.process),
        own_cpus = pool(own.process)
    );
    Some(
        Finding { devices: vec![device.id], ..Finding::exposure(RULE, Severity::Note, summary) }
            .with_victims(cx.threads_of(neighbour)),
    )
}

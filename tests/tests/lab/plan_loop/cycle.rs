//! One turn of the loop, in one running guest.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, ensure};
use tests::lab::{
    Capture, GuestThreads, RunningScenario, Scenario, Truth, Verdict,
    scenarios::{DISPATCH_0, LOADERS_0, MAIN_0},
    with_guest,
};

use super::{
    analyzer::{Advice, Diff, advise},
    case::Case,
    figures::{Figures, lone_wait, record_undisturbed},
    masks::Masks,
    tools::install_memory_tools,
};
use crate::judging::expect_true_verdict;

const PLAN: &str = "/run/scenario/plan.sh";
const SECOND_PLAN: &str = "/run/scenario/second-plan.sh";
const LEAST_RELIEF_PCT: f64 = 90.0;
/// Of the full pace. The emulator alone makes a thread this late.
const PACE_NOISE: f64 = 0.02;

pub fn run(case: &Case) -> Result<()> {
    let (name, scenario) = (case.name, &case.scenario());
    let counted = Vec::from_iter(case.watched().iter().map(|who| who.0).collect::<BTreeSet<_>>());
    with_guest(scenario.machine, |guest| {
        if case.opt_ins.contains(&"--move-memory") {
            install_memory_tools(guest)?;
        }
        let mut running = RunningScenario::start(guest, scenario)?;
        let before = record_undisturbed(&mut running, &counted, name, |capture| scenario.truth.disturbance(capture))?;
        expect_true_verdict(name, scenario, &before.capture)?;

        // An unthrottled real-time hog would starve the kernel's own workers wherever the plan moves it.
        running.run("echo 950000 >/proc/sys/kernel/sched_rt_runtime_us")?;
        let mut original = Masks::read(running.guest)?;
        let expectation = Advice::of(&before.capture.bundle, &case.opt_ins)?.expectation.kind;
        let is_right = expectation == "recommended" || expectation == "trial" && case.victims.is_empty();
        ensure!(is_right, "advise expects '{expectation}' of its plan");
        running.guest.put(PLAN, &advise(&before.capture.bundle, &case.opt_ins, "sh")?)?;
        apply(&mut running, &original)?;
        let has_loaders = before.capture.guest_threads.named(LOADERS_0).next().is_some();
        if has_loaders {
            // They are about to end, so their masks must be seen to come back now.
            undo(&mut running, &original)?;
            apply(&mut running, &original)?;
        }
        let workers = start_next_epoch(&mut running)?;
        before.capture.guest_threads.named(LOADERS_0).for_each(|ended| original.forget(ended.tid));
        running.run(&format!("sh {PLAN} verify >&2"))?;

        let planned = Masks::read(running.guest)?;
        ensure!(!planned.changes_since(&original).is_empty(), "apply moved nothing");
        expect_room(&planned, &before.capture, &workers)?;
        let after = record_undisturbed(&mut running, &counted, &format!("{name}-planned"), |capture| {
            Truth::starvation(capture).or_else(|| lone_wait(capture, &planned))
        })?;
        expect_pace(case, &expectation, has_loaders, &before, &after)?;
        expect_cure(scenario, &before.capture.bundle, &after.capture.bundle)?;
        expect_relief(case, &before, &after)?;
        expect_settled(&mut running, case, &after.capture.bundle, &workers)?;

        let restored = undo(&mut running, &original)?;
        let parents = original.of(before.capture.guest_threads.named(MAIN_0).next().context("no main thread")?.tid)?;
        for &worker in &workers {
            let cpus = restored.of(worker)?;
            ensure!(cpus == parents, "undo left a new worker on {cpus}, where it would have inherited {parents}");
        }
        running.stop()
    })
}

fn apply(running: &mut RunningScenario, original: &Masks) -> Result<()> {
    running.run(&format!("sh {PLAN}"))?;
    let changes = Masks::read(running.guest)?.changes_since(original);
    ensure!(changes.is_empty(), "showing the plan moved {changes:?}");
    running.run(&format!("sh {PLAN} apply >&2; sh {PLAN} verify >&2"))?;
    Ok(())
}

fn undo(running: &mut RunningScenario, original: &Masks) -> Result<Masks> {
    running.run(&format!("sh {PLAN} undo >&2"))?;
    let restored = Masks::read(running.guest)?;
    let changes = restored.changes_since(original);
    ensure!(changes.is_empty(), "undo did not move back {changes:?}");
    Ok(restored)
}

/// Ends the rank's loaders, has it fork new ones, and gives their ids.
fn start_next_epoch(running: &mut RunningScenario) -> Result<BTreeSet<u32>> {
    let loaders = |running: &mut RunningScenario| -> Result<BTreeSet<u32>> {
        Ok(GuestThreads::read(running.guest, LOADERS_0.0)?.named(LOADERS_0).map(|thread| thread.tid).collect())
    };
    let old = loaders(running)?;
    let kills: String = old.iter().map(|tid| format!("kill -KILL {tid}\n")).collect();
    running.run(&format!("{kills}kill -USR2 $pid_npu0"))?;
    // The main thread takes signals in turn, so its second answer at the latest comes after the last fork.
    running.progress("npu0")?;
    running.progress("npu0")?;
    let new = &loaders(running)? - &old;
    ensure!(!new.is_empty(), "the rank forked no worker");
    Ok(new)
}

/// Light workers would do no harm even on a wrong mask, so the mask itself is judged.
fn expect_room(masks: &Masks, capture: &Capture, workers: &BTreeSet<u32>) -> Result<()> {
    for &worker in workers {
        let cpus = masks.of(worker)?;
        ensure!(cpus.len() > 1, "a new worker inherits only CPU {cpus}");
        for thread in capture.guest_threads.critical().filter(|thread| thread.name == DISPATCH_0.1) {
            let shared = cpus.intersection(masks.of(thread.tid)?);
            ensure!(shared.is_empty(), "a new worker shares {shared} with {}'s dispatch thread", thread.process);
        }
    }
    Ok(())
}

/// The job goes at the pace of its slowest thread. It prints its pace without and with the plan.
fn expect_pace(case: &Case, expectation: &str, has_loaders: bool, before: &Figures, after: &Figures) -> Result<()> {
    let slowest = |figures: &Figures| -> Result<f64> {
        let mut threads = case.watched().into_iter().chain(has_loaders.then_some(LOADERS_0));
        threads.try_fold(1.0, |least, who| Ok(figures.pace(who)?.min(least)))
    };
    let (was, now) = (slowest(before)?, slowest(after)?);
    let row = format!("| {} | {expectation} | {:.1}% | {:.1}% |", case.name, 100.0 * was, 100.0 * now);
    println!("{row}");
    let least = was + LEAST_RELIEF_PCT / 100.0 * (1.0 - was) - PACE_NOISE;
    ensure!(expectation != "recommended" || now >= least, "the plan won back too little of the pace: {row}");
    Ok(())
}

fn expect_cure(scenario: &Scenario, before: &Path, after: &Path) -> Result<()> {
    let diff = Diff::of(before, after)?;
    let is_resolved = |rule: &str| diff.resolved.iter().any(|finding| finding.rule == rule);
    let has_problem = [&diff.new, &diff.remaining, &diff.unchecked].into_iter().flatten().any(|one| one.is_problem());
    ensure!(
        scenario.truth.planted.iter().all(|fault| is_resolved(fault.rule)) && !has_problem && !diff.regression,
        "the plan did not cure the fault:\n{}\n{}",
        Diff::printed(before, after)?,
        Verdict::printed(after, "text")?
    );
    ensure!(
        Diff::of(after, before)?.regression,
        "the gate lets the fault come back:\n{}",
        Diff::printed(after, before)?
    );
    Ok(())
}

fn expect_relief(case: &Case, before: &Figures, after: &Figures) -> Result<()> {
    for &who in &case.victims {
        let relief_pct = 100.0 * (1.0 - after.wait_pct(who)? / before.wait_pct(who)?);
        ensure!(relief_pct >= LEAST_RELIEF_PCT, "the wait of {who:?} is down by only {relief_pct:.0}%");
    }
    Ok(())
}

/// A second plan moves nothing that the first has placed, and puts the new workers where the first does.
fn expect_settled(running: &mut RunningScenario, case: &Case, bundle: &Path, workers: &BTreeSet<u32>) -> Result<()> {
    let flags = [&case.opt_ins[..], &["--force"]].concat();
    let advice = Advice::of(bundle, &flags)?;
    let moves: Vec<_> = advice.assignments.iter().filter(|one| one.now != one.cpus).collect();
    ensure!(
        advice.changes == moves.len() && moves.iter().all(|one| workers.contains(&one.tid)),
        "a second plan makes {} changes: {:?}",
        advice.changes,
        moves.iter().map(|one| format!("{} from {} to {}", one.name, one.now, one.cpus)).collect::<Vec<_>>()
    );
    running.guest.put(SECOND_PLAN, &advise(bundle, &flags, "sh")?)?;
    let script = format!("sh {PLAN} apply >&2; sh {SECOND_PLAN} verify >&2");
    running.run(&script).map(drop).context("the two plans differ on the new workers")
}

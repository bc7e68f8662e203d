//! A recording with figures that owe nothing to the analyzer: the kernel's waits and the workload's steps.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tests::lab::{Capture, RunningScenario, Shares, ThreadName};

use super::masks::Masks;
use crate::judging::MAX_ATTEMPTS;

/// A thread with CPUs to itself waits only for the emulator to wake them, which takes less than this on a quiet host.
const LONE_WAIT_PCT: f64 = 4.0;

pub struct Figures {
    pub capture: Capture,
    /// By process and thread name. A thread that made no step, or has ended, is left out.
    paces: BTreeMap<(&'static str, String), Vec<f64>>,
}

#[derive(Deserialize)]
struct Progress {
    at_s: f64,
    threads: Vec<StepCount>,
}

#[derive(Deserialize)]
struct StepCount {
    name: String,
    steps: u64,
    late_s: f64,
}

impl Figures {
    pub fn wait_pct(&self, who: ThreadName) -> Result<f64> {
        let shares = self.capture.guest_threads.named(who).find_map(|thread| self.capture.shares.get(&thread.tid));
        let &Shares { run_pct, wait_pct } = shares.with_context(|| format!("{who:?} is no critical thread"))?;
        // The kernel credits a thread that never ran with no wait yet.
        Ok(if run_pct == 0.0 { 100.0 } else { wait_pct })
    }

    /// As a share of the pace that its period sets, which it keeps when nothing is in its way.
    pub fn pace(&self, (process, name): ThreadName) -> Result<f64> {
        let paces = self.paces.get(&(process, name.to_owned())).with_context(|| format!("{process} has no {name}"))?;
        Ok(paces.iter().fold(0.0, |mean, pace| mean + pace / paces.len() as f64))
    }
}

/// `counted` are the processes whose steps are wanted.
pub fn record_undisturbed(
    running: &mut RunningScenario,
    counted: &[&'static str],
    name: &str,
    disturbance: impl Fn(&Capture) -> Option<String>,
) -> Result<Figures> {
    for _ in 0..MAX_ATTEMPTS {
        let figures = record(running, counted, name)?;
        match disturbance(&figures.capture) {
            Some(disturbance) => println!("{name}: recorded again, because {disturbance}"),
            None => return Ok(figures),
        }
    }
    bail!("the host is too busy for this scenario: all {MAX_ATTEMPTS} captures were disturbed")
}

/// Says so if a dispatch thread waited although no other thread of the scenario may use its CPUs.
/// No plan can be at fault for that.
pub fn lone_wait(capture: &Capture, masks: &Masks) -> Option<String> {
    let threads = || capture.guest_threads.0.iter().filter_map(|thread| Some((thread, masks.of(thread.tid).ok()?)));
    threads().filter(|(thread, _)| thread.name == "acl_thread").find_map(|(thread, cpus)| {
        let is_alone = threads().all(|(other, theirs)| other.tid == thread.tid || cpus.intersection(theirs).is_empty());
        let wait_pct = capture.shares.get(&thread.tid)?.wait_pct;
        (is_alone && wait_pct > LONE_WAIT_PCT)
            .then(|| format!("{}'s {} waited {wait_pct:.1}%", thread.process, thread.name))
    })
}

fn record(running: &mut RunningScenario, labels: &[&'static str], name: &str) -> Result<Figures> {
    let ask = |running: &mut RunningScenario| -> Result<Vec<Progress>> {
        labels.iter().map(|label| Ok(serde_json::from_value(running.progress(label)?)?)).collect()
    };
    let (at_start, capture, at_end) = (ask(running)?, running.record(name)?, ask(running)?);
    let mut paces = BTreeMap::<_, Vec<f64>>::new();
    for ((&label, start), end) in labels.iter().zip(at_start).zip(at_end) {
        for (then, now) in start.threads.iter().zip(end.threads) {
            // Steps differ in length, so the time that they were late is steadier than their count.
            let late_share = (now.late_s - then.late_s) / (end.at_s - start.at_s);
            paces.entry((label, now.name)).or_default().extend((now.steps > then.steps).then_some(1.0 - late_share));
        }
    }
    Ok(Figures { capture, paces })
}

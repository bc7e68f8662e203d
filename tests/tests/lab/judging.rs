//! Runs a scenario, and holds the verdict against its truth.

use anyhow::{Result, bail, ensure};
use tests::{
    ensure_same_when_redacted,
    lab::{Capture, Guest, RunningScenario, Scenario, Truth, Verdict, with_guest},
};

/// How often a scenario is run while the host's other work disturbs it. A wrong verdict gets no second try.
pub const MAX_ATTEMPTS: u32 = 4;

pub fn judge(name: &str, scenario: &Scenario) -> Result<()> {
    // The analyzer runs within the guest's turn, where it disturbs no other scenario.
    // A wrong verdict is the inner result, since it is no reason to boot another guest.
    with_guest(scenario.machine, |guest| {
        Ok(expect_true_verdict(name, scenario, &undisturbed_capture(guest, name, scenario)?))
    })?
}

pub fn expect_true_verdict(name: &str, scenario: &Scenario, capture: &Capture) -> Result<()> {
    let verdict = Verdict::of(&capture.bundle)?;
    println!("{name}: the guest lagged by {:.2} s", capture.lag_s);
    for wait in Truth::waits(capture, &verdict) {
        println!("{name}: {wait}");
    }
    let errors = scenario.truth.errors(capture, &verdict);
    ensure!(
        errors.is_empty(),
        "the verdict on {} is wrong:\n- {}\n\n{}",
        capture.bundle.display(),
        errors.join("\n- "),
        Verdict::printed(&capture.bundle, "text")?
    );
    ensure_same_when_redacted(&capture.bundle, &serde_json::from_str(&Verdict::printed(&capture.bundle, "json")?)?)
}

pub fn undisturbed_capture(guest: &mut Guest, name: &str, scenario: &Scenario) -> Result<Capture> {
    for _ in 0..MAX_ATTEMPTS {
        let mut running = RunningScenario::start(guest, scenario)?;
        let capture = running.record(name)?;
        running.stop()?;
        match scenario.truth.disturbance(&capture) {
            Some(disturbance) => println!("{name}: run again, because {disturbance}"),
            None => return Ok(capture),
        }
    }
    bail!("the host is too busy for this scenario: all {MAX_ATTEMPTS} captures were disturbed")
}

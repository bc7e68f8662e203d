//! The scenarios with a throttled disk. Besides its verdict, each must name the guest's own disk, and get the right advice.

use anyhow::{Result, ensure};
use serde_json::Value;
use tests::lab::{Scenario, Verdict, scenarios, with_guest};

use crate::judging::{expect_true_verdict, undisturbed_capture};

fn judge(name: &str, scenario: &Scenario) -> Result<()> {
    with_guest(scenario.machine, |guest| {
        let (disk, capture) = (guest.run("readlink /dev/throttled")?, undisturbed_capture(guest, name, scenario)?);
        let printed = |words: &[&str]| {
            anyhow::Ok(String::from_utf8(tests::analyzer().args(words).arg(&capture.bundle).output()?.stdout)?)
        };
        Ok(expect_true_verdict(name, scenario, &capture).and_then(|()| {
            let (disk, summary) = (disk.trim(), &Verdict::of(&capture.bundle)?.findings[0].summary);
            ensure!(summary.contains(&format!("{disk} (/data)")), "{disk} is not named in: {summary}");

            let advice = printed(&["advise"])?;
            let first = advice.split("\n## ").nth(1).unwrap_or_default();
            ensure!(first.starts_with("Binding will not help") && first.contains("input-starved"), "{advice}");

            let disks: Value = serde_json::from_str(&printed(&["disks", "--format", "json"])?)?;
            let mut rows = disks["disks"].as_array().into_iter().flatten();
            let row = rows.find(|row| row["name"] == disk).unwrap_or(&Value::Null);
            ensure!(row["used_by_job"] == true && row["rates"]["read_await_ms"].as_f64() > Some(30.0), "{disks:#}");
            Ok(())
        }))
    })?
}

#[test]
#[ignore = "needs QEMU, cpio and Debian's kernel"]
fn loader_processes_on_a_throttled_disk() -> Result<()> {
    judge("loader_processes_on_a_throttled_disk", &scenarios::loader_processes_on_a_throttled_disk())
}

#[test]
#[ignore = "needs QEMU, cpio and Debian's kernel"]
fn loader_threads_on_a_throttled_disk() -> Result<()> {
    judge("loader_threads_on_a_throttled_disk", &scenarios::loader_threads_on_a_throttled_disk())
}

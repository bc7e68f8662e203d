//! Faults that need a kernel of their own: a frozen disk, a tool that no signal kills, CPU hotplug and clock steps.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde_json::Value;
use tests::{
    analyzer,
    lab::{Machine, results_folder, with_guest},
};

/// Runs a script that leaves a bundle at `$bundle`, and gives its output and a copy of the bundle.
fn record(name: &str, bundle: &str, script: &str) -> Result<(String, PathBuf)> {
    with_guest(Machine::Numa, |guest| {
        let output = guest.run(&format!("bundle={bundle}; rm -f $bundle\n{script}"))?;
        let copy = results_folder().join(format!("{name}.pinscope"));
        fs::write(&copy, guest.get(bundle)?)?;
        guest.run(&format!("rm {bundle}"))?;
        Ok((output, copy))
    })
}

fn analyze(bundle: &Path, words: &str) -> Result<String> {
    let output = analyzer().args(words.split(' ')).arg(bundle).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Its warnings, if the recording is whole and no tick was blocked.
fn warnings_of_unbroken(bundle: &Path) -> Result<String> {
    let info: Value = serde_json::from_str(&analyze(bundle, "info --format json")?)?;
    let warnings = info["warnings"].to_string();
    ensure!(info["complete"] == true && !warnings.contains("none came"), "{info:#}");
    Ok(warnings)
}

#[test]
#[ignore = "needs QEMU, cpio and Debian's kernel"]
fn a_frozen_output_disk_delays_no_tick() -> Result<()> {
    let script = "recorder -o $bundle --min-free 0 -i 500ms -d 10s & sleep 3
        fsfreeze --freeze /mnt; sleep 5; grep -c disk.sleep /proc/$!/task/*/status | grep -c :1; fsfreeze --unfreeze /mnt
        wait $!";
    let (blocked_threads, bundle) = record("frozen_output", "/mnt/b", script)?;
    assert_eq!(blocked_threads, "1\n");
    warnings_of_unbroken(&bundle).map(drop)
}

#[test]
#[ignore = "needs QEMU, cpio and Debian's kernel"]
fn a_tool_that_cannot_be_killed_is_called_once_and_holds_up_nothing() -> Result<()> {
    // The write waits for the thaw in state D, as a call that is stuck in the driver does.
    let script =
        "mkdir -p /tmp/stuck; printf '#!/bin/sh\\necho $$ >>/tmp/stuck/calls; echo >/mnt/x' >/tmp/stuck/npu-smi
        chmod +x /tmp/stuck/npu-smi; fsfreeze --freeze /mnt
        PATH=/tmp/stuck:$PATH recorder -o $bundle -i 500ms & sleep 24; kill $!; wait $!
        for pid in $(cat /tmp/stuck/calls); do grep State /proc/$pid/status; done; fsfreeze --unfreeze /mnt";
    let (calls, bundle) = record("unkillable_tool", "/tmp/b", script)?;
    assert_eq!(calls, "State:\tD (disk sleep)\n");
    let warnings = warnings_of_unbroken(&bundle)?;
    assert!(warnings.contains("cannot be killed"), "{warnings}");
    Ok(())
}

#[test]
#[ignore = "needs QEMU, cpio and Debian's kernel"]
fn clock_steps_and_an_offline_cpu_give_no_wrong_number() -> Result<()> {
    let script = "online=/sys/devices/system/cpu/cpu13/online; step() { date -s @$(($(date +%s) + $1)); }
        recorder -o $bundle -i 500ms -d 12s & sleep 2
        step 3600; echo 0 >$online; sleep 5; step -3600; echo 1 >$online; wait $!";
    let (_, bundle) = record("hotplug_and_clock", "/tmp/b", script)?;
    let warnings = warnings_of_unbroken(&bundle)?;
    assert!(warnings.contains("stepped forward") && warnings.contains("stepped back"), "{warnings}");

    let table = analyze(&bundle, "export --table cpus")?;
    let rows = csv::Reader::from_reader(table.as_bytes()).into_deserialize().collect::<Result<Vec<CpuRow>, _>>()?;
    let known = |cpu| rows.iter().filter(|row| row.cpu == cpu && row.busy_pct.is_some()).count();
    assert!((known(12) / 3..known(12) - 5).contains(&known(13)), "{} and {} intervals", known(12), known(13));
    assert!(rows.iter().all(|row| row.time_s < 14.0 && row.busy_pct.is_none_or(|pct| (0.0..=100.0).contains(&pct))));
    let check: serde_json::Value = serde_json::from_str(&analyze(&bundle, "check --format json")?)?;
    assert!(check["severity"].is_null() || check["severity"] == "note", "{check:#}");
    Ok(())
}

#[derive(serde::Deserialize)]
struct CpuRow {
    time_s: f64,
    cpu: u32,
    busy_pct: Option<f64>,
}

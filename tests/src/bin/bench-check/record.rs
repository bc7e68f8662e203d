//! Records one stretch of time with atop and the static recorder at once.

use std::{fs, path::Path, process::Command, thread};

use anyhow::{Context, Result, anyhow};
use fixtures::vendor_tool::{DeviceProcess, Family, VendorTool};
use tests::{
    Workload,
    bench::{atop_writing, run_measured, start_crowd, start_process},
    program, static_recorder,
};

const CROWD_PROCESS_COUNT: usize = 100;
const RANK_COUNT: u32 = 8;

pub fn record_both(atop_file: &Path, bundle: &Path, samples: u32) -> Result<()> {
    let recorder = static_recorder()?;
    let _crowd = start_crowd(CROWD_PROCESS_COUNT)?;
    let shared_cpu = tests::cpus::allowed_cpus().pop().context("no CPU is allowed")?;
    let _neighbour = start_process(&[format!("neighbour cpus={shared_cpu} duty=30 period=20ms")])?;
    let ranks: Vec<Workload> = (0..RANK_COUNT).map(|rank| start_rank(rank, shared_cpu)).collect::<Result<_>>()?;

    let tool_folder = tempfile::tempdir()?;
    let mut tool = VendorTool::new(Family::Ascend910B, RANK_COUNT);
    for (device, rank) in tool.devices.iter_mut().zip(&ranks) {
        device.utilization_pct = 80;
        device.processes.push(DeviceProcess::new(rank.pid(), "workload"));
    }
    tool.install(tool_folder.path(), program("stand-in-smi"))?;

    // atop would add to an earlier file.
    if atop_file.exists() {
        fs::remove_file(atop_file)?;
    }
    let mut recorder = Command::new(recorder);
    recorder.env("PATH", tool_folder.path()).args(["--force", "--count", &samples.to_string(), "-o"]).arg(bundle);
    thread::scope(|scope| {
        let atop = scope.spawn(|| run_measured(&mut atop_writing(atop_file, samples)));
        run_measured(&mut recorder)?;
        atop.join().map_err(|_| anyhow!("waiting for atop failed"))?.map(drop)
    })
}

/// The first rank's dispatch thread shares a CPU with a busy neighbour.
fn start_rank(rank: u32, shared_cpu: usize) -> Result<Workload> {
    let dispatch = match rank {
        0 => format!("acl_thread cpus={shared_cpu} duty=20"),
        _ => "acl_thread duty=1 period=50ms".to_owned(),
    };
    start_process(&[dispatch, "release_thread period=100ms".to_owned(), "Hccl_HeartBeat period=1s".to_owned()])
}

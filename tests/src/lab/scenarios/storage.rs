//! Loaders read `/data`, which QEMU throttles, or `/mnt`, which it does not.

use super::*;
use crate::lab::{Planted, Scenario};

const STARVED_PCT: u32 = 28;

/// Two loaders, which ask for 50 reads a second.
fn loaders(name: &str, cpus: &str, folder: &str) -> String {
    format!("{name} count=2 cpus={cpus} duty=2 does=read:{folder}/shard.tar {PACE}")
}

fn starved(processes: impl IntoIterator<Item = ProcessSpec>, victims: &[ThreadName], devices: &[u32]) -> Scenario {
    let starvation = Planted::measured("input-starved", victims).critical().on_devices(devices).saying("(/data)");
    Scenario { utilization_pct: STARVED_PCT, ..Scenario::new(processes) }
        .planting(starvation)
        .clearing(&["slow-disk", "dispatch-blocked"])
}

/// As PyTorch has them.
pub fn loader_processes_on_a_throttled_disk() -> Scenario {
    let ranks = [(rank_0(), "4-7"), (rank_2(), "12-13")];
    let ranks = ranks.map(|(rank, cpus)| rank.process().worker(&loaders("pt_data_worker", cpus, "/data")));
    starved(ranks, &[MAIN_0, LOADERS_0, MAIN_2, ("npu2", "pt_data_worker")], &[0, 2])
}

/// As `tf.data` has them, and without delay accounting. The other rank reads the fast disk.
pub fn loader_threads_on_a_throttled_disk() -> Scenario {
    const NAME: &str = "tf_data_iterato";
    let spared = rank_2().process().thread(&format!("{NAME} cpus=12-13 does=read:/mnt/shard.tar period=200ms"));
    starved([rank_0().process().thread(&loaders(NAME, "4-7", "/data")), spared], &[MAIN_0, ("npu0", NAME)], &[0])
        .setting("/proc/sys/kernel/task_delayacct", "0", "1")
}

pub fn loaders_on_an_unthrottled_disk() -> Scenario {
    let ranks = [(rank_0(), "4-7"), (rank_2(), "12-13")];
    let ranks = ranks.map(|(rank, cpus)| rank.process().worker(&loaders("pt_data_worker", cpus, "/mnt")));
    Scenario { utilization_pct: 87, ..Scenario::new(ranks) }.clearing(&["input-starved"])
}

/// The device is underfed too, by loaders that mostly sleep, and the job keeps its log on the busy disk.
pub fn busy_disk_that_the_job_does_not_use() -> Scenario {
    let rank = rank_0().process().worker("pt_data_worker count=2 cpus=4-7 does=read:/mnt/shard.tar period=200ms");
    let backup =
        other_process("backupd", "12", "duty=2 does=read:/data/shard.tar").thread(&loaders("backupd", "13", "/data"));
    let scenario = Scenario::new([rank.flags("4>/data/train.log"), backup]);
    Scenario { utilization_pct: STARVED_PCT, ..scenario }
        .planting(Planted::measured("loader-bound", &[MAIN_0]).by(&[LOADERS_0]))
        .clearing(&["input-starved", "slow-disk"])
}

//! A critical thread waits for its CPU, and the question is because of whom.

use super::*;
use crate::lab::{Machine, Planted, Scenario, truth::MaskMove};

const WAITS: &str = "critical-thread-waits";

fn dispatch_waits() -> Planted {
    Planted::measured(WAITS, &[DISPATCH_0]).on_devices(&[0])
}

fn beside(others: impl IntoIterator<Item = ProcessSpec>) -> Scenario {
    Scenario::new([eager_rank_0().process(), rank_2().process()].into_iter().chain(others))
}

fn hog() -> ProcessSpec {
    other_process("backupd", "2", "duty=100")
}

/// Starts on a spare CPU, because the kernel's own threads must run on CPU 2 while the scenario is set.
fn real_time_hog() -> Scenario {
    beside([other_process("backupd", "6", "duty=100 policy=fifo")]).setting(
        "/proc/sys/kernel/sched_rt_runtime_us",
        "-1",
        "950000",
    )
}

fn move_hog(cpu: u32) -> String {
    format!("taskset -p -c {cpu} $pid_backupd")
}

pub fn hog_on_dispatch_cpu() -> Scenario {
    beside([hog()]).planting(dispatch_waits().critical().by(&[BACKUPD]))
}

/// The dispatch thread never runs, so the kernel's count of its wait stands still.
pub fn starved_by_real_time() -> Scenario {
    real_time_hog().set_up(&move_hog(2)).planting(dispatch_waits().critical().by(&[BACKUPD]))
}

/// The kernel credits the whole wait at its end.
pub fn starved_for_a_while() -> Scenario {
    real_time_hog()
        .lasting(8)
        .at(2.0, run(move_hog(2)))
        .at(6.0, run(move_hog(6)))
        .planting(dispatch_waits().by(&[BACKUPD]).between(2.0, 6.0))
}

pub fn incident_in_mid_recording() -> Scenario {
    beside([hog()])
        .set_up(&freeze("backupd"))
        .lasting(10)
        .at(3.0, run(thaw("backupd")))
        .at(7.0, run(freeze("backupd")))
        .planting(dispatch_waits().by(&[BACKUPD]).between(3.0, 7.0))
}

/// Someone moves the dispatch thread onto a busy CPU.
pub fn mask_changed() -> Scenario {
    let repin = "taskset -p -c 6 $(grep -l acl_thread /proc/$pid_npu0/task/*/comm | cut -d/ -f5)";
    let mut scenario = beside([other_process("backupd", "6", "duty=100")])
        .lasting(7)
        .at(3.0, run(repin))
        .planting(dispatch_waits().by(&[BACKUPD]).between(3.0, 7.0));
    scenario.truth.mask_change = Some(MaskMove { who: DISPATCH_0, at_s: 3.0, was: "2", now: "6" });
    scenario
}

/// The busiest process that sampling sees is innocent.
pub fn short_lived_culprits() -> Scenario {
    beside([other_process("make", "2", "duty=100 does=fork"), other_process("indexer", "6", "duty=50")])
        .planting(dispatch_waits().by_children_of(("make", "make")))
}

/// The busiest thread in the container is innocent.
pub fn culprit_outside_the_container() -> Scenario {
    let rank = eager_rank_0().process().thread(&format!("tokenizer cpus=4 duty=70 {PACE}")).in_container();
    let scenario = Scenario::new([rank, hog()]).planting(dispatch_waits().by_someone_unseen());
    Scenario { recorded_inside: Some("npu0"), ..scenario }
}

/// It samples a crowd as fast as it can, on the dispatch thread's CPU.
pub fn recorder_as_culprit() -> Scenario {
    let crowd = other_process("crowd", "6", "duty=0").thread("sleeper count=150");
    let threads = ["recorder", "rec-tick", "rec-output", "rec-reader"].map(|name| ("recorder", name));
    let scenario = beside([crowd]).planting(dispatch_waits().by(&threads).saying("recorder"));
    Scenario { recorder: "taskset -c 2 recorder -i 50ms".to_owned(), ..scenario }
}

pub fn queue_task_on_dispatch_cpu() -> Scenario {
    let task = ("dev0_sq_task", "dev0_sq_task");
    beside([queue_task(0, "2", 70)])
        .planting(Planted::measured("sq-task-contention", &[DISPATCH_0]).also_touching(&[task]).by(&[task, DISPATCH_0]))
}

pub fn queue_tasks_on_one_cpu() -> Scenario {
    let tasks = ["dev0_sq_task", "dev1_sq_task"].map(|name| (name, name));
    let ranks = [rank_0().process(), Rank::bound(1, 4).process()];
    Scenario::new(ranks.into_iter().chain([queue_task(0, "12", 55), queue_task(1, "12", 55)]))
        .planting(Planted::measured("sq-task-contention", &tasks).by(&tasks))
}

/// Both take the first slice of CPUs, as ranks do that each see one device.
fn overlapping(wrap: fn(ProcessSpec) -> ProcessSpec) -> Scenario {
    let dispatchers = [DISPATCH_0, ("npu1", "acl_thread")];
    let mains = [MAIN_0, ("npu1", "python3")];
    let ranks = [0, 1].map(|device| wrap(Rank::bound(device, 0).dispatch("duty=70 cpus=2").process()));
    let overlap = Planted::measured("ranks-overlap", &dispatchers).also_touching(&mains).on_devices(&[0, 1]);
    Scenario::new(ranks).planting(overlap.by(&[dispatchers, mains].concat()))
}

pub fn ranks_on_the_same_cpus() -> Scenario {
    overlapping(|rank| rank)
}

pub fn containers_on_the_same_cpus() -> Scenario {
    overlapping(ProcessSpec::in_container)
}

/// The main thread was pinned to one CPU before it forked its loaders.
pub fn loaders_inherit_one_cpu() -> Scenario {
    let rank = rank_0().main("duty=30 cpus=0").process().worker(&format!("pt_data_worker count=4 duty=60 {PACE}"));
    let collapse = Planted::measured("mask-collapsed", &[MAIN_0]).also_touching(&[LOADERS_0]);
    Scenario::new([rank, rank_2().process()]).planting(collapse.by(&[LOADERS_0, MAIN_0]))
}

pub fn loader_on_dispatch_cpu() -> Scenario {
    let rank = eager_rank_0().process().worker(&format!("pt_data_worker cpus=2 duty=90 {PACE}"));
    Scenario::new([rank, rank_2().process()])
        .planting(Planted::measured("io-shares-compute", &[DISPATCH_0]).by(&[LOADERS_0]))
}

/// One of three ranks has a hog on its CPU.
pub fn straggler_with_a_cause() -> Scenario {
    let ranks = [rank_0(), Rank::bound(1, 4), rank_2()];
    let ranks = ranks.map(|rank| rank.clone().dispatch(&format!("duty=35 {}", rank.dispatch)).process());
    Scenario::new(ranks.into_iter().chain([hog()]))
        .planting(dispatch_waits().by(&[BACKUPD]))
        .planting(Planted::note("straggler", &[DISPATCH_0]).also_touching(&[MAIN_0]).on_devices(&[0]).by(&[BACKUPD]))
}

/// A hog on one rank's dispatch CPU, and a loader in the other's cluster.
pub fn arm_clusters() -> Scenario {
    let first = rank_0().main("duty=2").dispatch("duty=30 cpus=2");
    let second = rank_2().main("duty=2 cpus=12").process().worker(&format!("pt_data_worker cpus=9 duty=40 {PACE}"));
    let shared_cluster = Planted::warning("io-shares-compute", &[DISPATCH_2]).by(&[("npu2", "pt_data_worker")]);
    let scenario = Scenario::new([first.process(), second, other_process("backupd", "2", "duty=60")])
        .on(Machine::Arm)
        .lasting(12)
        .planting(dispatch_waits().by(&[BACKUPD]))
        .planting(shared_cluster.saying("cluster"));
    Scenario { recorder: format!("{} -i 3s", scenario.recorder), ..scenario }
}

//! Ranks that wait for their loaders, their frontend or each other.

use fixtures::simulated::{Host, Load, Thread};

use crate::{budget::assert_parts, harness::Recorded, plant::Plant};

/// Its critical threads work only so much of their usual time, and its device is that much less busy.
pub fn slow_down(host: &mut Host, device: u32, share: f64) {
    let rank = host.process_mut(host.pid_of(device));
    for thread in rank.threads.iter_mut().filter(|thread| thread.load.run_share > 0.0) {
        thread.load = Load::running(thread.load.run_share * share);
    }
    host.accelerators.devices[device as usize].utilization_pct = (94.0 * share) as u32;
}

fn loaders_of(host: &mut Host, device: u32) -> Vec<&mut Thread> {
    let pids = host.pids_of([device]);
    let own = host.processes.iter_mut().filter(|process| pids.contains(&process.pid));
    own.map(|process| &mut process.threads[0]).filter(|main| main.name == "pt_data_worker").collect()
}

fn starved_by(load: Load) -> Host {
    let mut host = Host::small();
    (0..4).for_each(|device| slow_down(&mut host, device, 0.17));
    (0..4).for_each(|device| {
        loaders_of(&mut host, device).into_iter().for_each(|loader| loader.load = Load::running(0.05))
    });
    loaders_of(&mut host, 2).into_iter().for_each(|loader| loader.load = load);
    host
}

#[test]
fn busy_loaders_are_the_cause_and_the_ranks_that_wait_are_not_blamed() {
    let mut host = starved_by(Load::running(0.99));
    let loaders: Vec<u32> = loaders_of(&mut host, 2).iter().map(|loader| loader.tid).collect();
    let verdict = Recorded::new(&host, 20).check("");
    let finding = verdict.only_warning("loader-bound");
    finding.hits([host.pid_of(2)]).blames(loaders).has("severity", "critical").says("more workers").says("15% busy");
    assert_eq!(verdict.0["outcome"], "explained");
    assert_parts(&verdict, host.pid_of(2), &[("loaders", 85.0)]);
    assert_parts(&verdict, host.pid_of(0), &[("loaders", 0.0), ("peer", 85.0)]);
}

#[test]
fn loaders_asleep_on_a_socket_wait_for_their_source_and_those_on_their_queue_do_not() {
    let asleep_in = |wchan| starved_by(Load { wchan: Some(wchan), ..Load::running(0.02) });
    let host = asleep_in("sk_wait_data");
    Recorded::new(&host, 20).check("").only_warning("loader-bound").hits([host.pid_of(2)]).says("prefetch");
    Recorded::new(&asleep_in("futex_wait_queue"), 20).check("").only_warning("unexplained-slowdown");
}

#[test]
fn busy_loaders_that_keep_the_device_fed_are_no_problem() {
    let mut host = Host::small();
    loaders_of(&mut host, 2).into_iter().for_each(|loader| loader.load = Load::running(0.95));
    Recorded::new(&host, 20).check("").assert_healthy();
}

fn server(api_share: f64, device_pct: u32) -> (Host, u32) {
    let mut host = Host::a3_no_smt();
    host.set_utilization(device_pct);
    let api = host.processes.iter_mut().find(|process| process.threads[0].name == "vllm").unwrap();
    (api.threads[0].name, api.threads[0].load) = ("VLLM::APIServer".to_owned(), Load::running(api_share));
    let pid = api.pid;
    (host, pid)
}

#[test]
fn a_saturated_api_server_is_the_cause_although_the_workers_spin() {
    let (host, api) = server(0.99, 25);
    let verdict = Recorded::new(&host, 10).check("");
    verdict.only_warning("frontend-bound").blames([api]).says("VLLM::APIServer");
    assert_parts(&verdict, host.pid_of(0), &[("frontend", 75.0)]);
}

#[test]
fn a_server_without_requests_is_clean_whether_it_spins_or_sleeps() {
    let (mut host, _) = server(0.01, 0);
    assert_eq!(Recorded::new(&host, 10).check("").0["outcome"], "clean");
    (0..16).for_each(|device| slow_down(&mut host, device, 0.0));
    let verdict = Recorded::new(&host, 10).check("");
    assert_eq!(verdict.0["outcome"], "clean");
    assert_parts(&verdict, host.pid_of(0), &[("requests", 100.0)]);
}

#[test]
fn of_two_ranks_the_one_that_is_waited_for_is_the_straggler() {
    let mut host = Host::small();
    host.keep_ranks(&[0, 1]);
    slow_down(&mut host, 0, 0.4);
    host.accelerators.devices[1].utilization_pct = 37;
    host.main_of(1).load = Load::running(0.72);
    let verdict = Recorded::new(&host, 20).check("");
    verdict.only_warning("host-bound").hits([host.pid_of(1)]).says("37% busy");
    verdict.finding("straggler").hits([host.pid_of(1)]);
}

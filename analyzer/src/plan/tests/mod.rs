//! Particular choices on small hosts.

mod hosts;
mod invariants;

use schema::host::{CpuId, CpuSet, DeviceId, NodeId, Role};

use self::hosts::Generator;
use super::{
    Plan,
    assignments::Place,
    input::{DeviceInput, Interrupt, OtherProcess, PlanInput, RankInput, Task},
    request::PlanRequest,
    trade_off::TradeOff,
};
use crate::model::machine::sample::SampleHost;

fn tasks_mut(input: &mut PlanInput) -> impl Iterator<Item = &mut Task> {
    let of_ranks = input.ranks.iter_mut().flat_map(|rank| {
        [&mut rank.main].into_iter().chain(&mut rank.dispatchers).chain(&mut rank.helpers).chain(&mut rank.loaders)
    });
    let of_queues = input.driver_queues.iter_mut().flat_map(|queue| &mut queue.tasks);
    of_ranks.chain(of_queues).chain(input.other_processes.iter_mut().flat_map(|other_process| &mut other_process.tasks))
}

fn cpus(list: &str) -> CpuSet {
    list.parse().unwrap()
}

/// One rank on a device of node 0, with all its threads on CPU 0.
fn one_rank(host: SampleHost, loader_count: usize) -> PlanInput {
    let (machine, mut generator) = (host.machine(), Generator::new(0));
    let mut task = |name, role| Task {
        allowed: cpus("0"),
        demand_pct: Some(50.0),
        ..generator.task(None, name, Some(role), &machine.online)
    };
    let rank = RankInput {
        is_running: true,
        devices: vec![DeviceId(0)],
        main: task("python", Role::Main),
        dispatchers: vec![task("acl_thread", Role::Dispatch)],
        loaders: (0..loader_count).map(|_| task("pt_data_worker", Role::Loader)).collect(),
        ..RankInput::default()
    };
    let devices = vec![DeviceInput { id: DeviceId(0), node: Some(NodeId(0)), is_ascend: true, is_visible: true }];
    PlanInput { machine, devices, ranks: vec![rank].into(), ..PlanInput::default() }
}

fn with_hog(mut input: PlanInput, cpu: &str, demand_pct: f64) -> PlanInput {
    let hog = Generator::new(0).task(None, "hog", None, &input.machine.online);
    let tasks = vec![Task { allowed: cpus(cpu), demand_pct: Some(demand_pct), ..hog }];
    input.other_processes.push(OtherProcess { tasks, ..OtherProcess::default() });
    input
}

/// The masks of the first thread in each of these places.
fn masks<const N: usize>(input: &PlanInput, request: &PlanRequest, places: [Place; N]) -> [String; N] {
    let plan = Plan::of(input, request).unwrap();
    places.map(|place| {
        plan.assignments.iter().find(|one| one.place == place).map_or("-".into(), |one| one.cpus.to_string())
    })
}

#[test]
fn dispatch_leaves_a_pinned_hog_unless_the_hog_may_be_moved() {
    let input = with_hog(one_rank(SampleHost::regular(4, 2, 2), 1), "0", 100.0);
    let places = [Place::Dispatch, Place::Main, Place::Loader, Place::OutsideJob];
    assert_eq!(masks(&input, &PlanRequest::default(), places), ["2-3", "0-1", "4-5", "-"]);
    let request = PlanRequest { moves_others: true, ..PlanRequest::default() };
    assert_eq!(masks(&input, &request, places), ["0-1", "2-3", "3", "4-15"]);
}

#[test]
fn short_lived_children_leave_with_their_parent() {
    let mut input = with_hog(one_rank(SampleHost::regular(4, 2, 2), 0), "0", 6.0);
    input.hidden_load_pct.insert(CpuId(0), 50.0);
    let request = PlanRequest { moves_others: true, ..PlanRequest::default() };
    assert_eq!(masks(&input, &request, [Place::Dispatch]), ["2-3"]);
    input.other_processes[0].has_brief_children = true;
    assert_eq!(masks(&input, &request, [Place::Dispatch]), ["0-1"]);
}

#[test]
fn loaders_get_the_same_cpus_whichever_mask_they_inherited() {
    let loaders = ["2", "3", "2-3"].map(|inherited| {
        let mut input = one_rank(SampleHost::regular(4, 2, 2), 4);
        let rank = &mut input.ranks.raw[0];
        rank.loaders.iter_mut().chain([&mut rank.main]).for_each(|task| task.allowed = cpus(inherited));
        masks(&input, &PlanRequest::default(), [Place::Loader])
    });
    assert!(loaders.iter().all(|mask| *mask == loaders[0]), "{loaders:?}");
}

#[test]
fn dispatch_stays_beside_a_trifle_and_leaves_a_flood_of_interrupts() {
    let mut input = with_hog(one_rank(SampleHost::regular(4, 2, 2), 0), "0", 8.0);
    assert_eq!(masks(&input, &PlanRequest::default(), [Place::Dispatch]), ["0-1"]);
    input.interrupts.push(Interrupt { rate_by_cpu: [(CpuId(1), 1000.0)].into(), ..Interrupt::default() });
    assert_eq!(masks(&input, &PlanRequest::default(), [Place::Dispatch, Place::Main]), ["2-3", "0"]);
}

#[test]
fn loaders_are_sized_from_their_load_and_leave_the_node_only_if_they_must() {
    let loaders =
        |count| masks(&one_rank(SampleHost::regular(2, 8, 1), count), &PlanRequest::default(), [Place::Loader]);
    assert_eq!([loaders(2), loaders(8), loaders(12)], [["6-7"], ["2-7"], ["2-13"]]);
}

#[test]
fn overloaded_loaders_borrow_only_from_an_idle_device_that_is_ours_to_see() {
    let mut input = one_rank(SampleHost::regular(1, 4, 2), 4);
    input.devices.push(DeviceInput { id: DeviceId(1), ..input.devices[0].clone() });
    assert_eq!(masks(&input, &PlanRequest::default(), [Place::Main, Place::Loader]), ["2-7", "3-7"]);
    input.devices[1].is_visible = false;
    assert_eq!(masks(&input, &PlanRequest::default(), [Place::Main, Place::Loader]), ["2-3", "3"]);
}

#[test]
fn fewer_cores_cost_more_trade_offs() {
    let last = |cores, threads| {
        let plan = Plan::of(&one_rank(SampleHost::regular(1, cores, threads), 1), &PlanRequest::default()).unwrap();
        plan.ranks.raw[0].masks.trade_offs.iter().copied().rfind(|&made| made <= TradeOff::RanksShare)
    };
    let expected =
        [None, Some(TradeOff::LoadersBesideMain), Some(TradeOff::SiblingInUse), Some(TradeOff::DispatchShares)];
    assert_eq!([last(3, 2), last(2, 2), last(1, 2), last(1, 1)], expected);
}

#[test]
fn a_cpuset_away_from_the_device_is_divided_as_it_is() {
    let mut input = one_rank(SampleHost::regular(4, 2, 2), 0);
    tasks_mut(&mut input).for_each(|task| task.cpuset = cpus("12-15"));
    let plan = Plan::of(&input, &PlanRequest::default()).unwrap();
    assert_eq!(plan.ranks.raw[0].share.part.cpus, cpus("12-15"));
    assert!(
        [TradeOff::FarFromDevice, TradeOff::CpusetDivided]
            .iter()
            .all(|made| plan.ranks.raw[0].masks.trade_offs.contains(made))
    );
}

#[test]
fn reserved_and_isolated_cpus_are_left_out() {
    let input = one_rank(SampleHost::regular(1, 8, 2).file("CPU/isolated", "14-15"), 0);
    let plan = Plan::of(&input, &PlanRequest { reserved: cpus("0"), ..PlanRequest::default() }).unwrap();
    assert_eq!((&plan.ranks.raw[0].share.part.cpus, &plan.system), (&cpus("2-13"), &cpus("0")));
}

//! What must hold on every host.

use std::collections::BTreeMap;

use schema::host::{CpuSet, NodeId};

use super::{hosts::Generator, tasks_mut};
use crate::{
    ids::PlanRankIndex,
    plan::{
        Locality, Plan, RankPlan,
        assignments::{Assignment, Place, Target},
        input::{PlanInput, RankInput},
        layout::{Layout, overlap, union_of},
        request::PlanRequest,
        trade_off::TradeOff,
    },
};

const HOST_COUNT: u64 = 600;

/// `check` returns how many cases it could judge, so that a condition which no host meets fails too.
fn on_every_host(check: impl Fn(u64, &PlanInput, &PlanRequest, &Plan) -> usize) {
    let judge = |seed| {
        let mut generator = Generator::new(seed);
        let input = generator.input();
        let request = generator.request(&input.machine);
        check(seed, &input, &request, &Plan::of(&input, &request).unwrap())
    };
    assert!((0..HOST_COUNT).map(judge).sum::<usize>() >= HOST_COUNT as usize / 10);
}

fn cpus_of_rank(plan: &Plan, rank: PlanRankIndex) -> CpuSet {
    union_of(plan.assignments.iter().filter(|one| one.rank == Some(rank)).map(|one| &one.cpus))
}

fn is_unconfined(input: &PlanInput) -> bool {
    input.ranks.iter().all(|rank| rank.main.cpuset == input.machine.online)
}

#[test]
fn the_hosts_range_from_one_cpu_to_1024() {
    let counts: Vec<usize> = (0..HOST_COUNT).map(|seed| Generator::new(seed).input().machine.online.len()).collect();
    assert_eq!((counts.iter().min(), counts.iter().max()), (Some(&1), Some(&1024)));
}

#[test]
fn every_thread_of_a_rank_gets_online_cpus_of_its_cpuset() {
    on_every_host(|seed, input, _, plan| {
        for one in &plan.assignments {
            assert!(!one.cpus.is_empty() && one.cpus.is_subset(&one.task.cpuset), "seed {seed}: {one:?}");
        }
        for setting in plan.workqueues.iter().chain(&plan.interrupts) {
            assert!(!setting.cpus.is_empty() && setting.cpus.is_subset(&input.machine.online), "seed {seed}");
        }
        let thread_count: usize =
            input.ranks.iter().map(|rank| 1 + rank.dispatchers.len() + rank.helpers.len() + rank.loaders.len()).sum();
        let planned = plan.assignments.iter().filter(|one| one.rank.is_some() && one.place != Place::Driver);
        assert_eq!(planned.count(), thread_count, "seed {seed}");
        1
    });
}

#[test]
fn ranks_are_disjoint_if_the_cpus_go_round_and_say_so_if_not() {
    on_every_host(|seed, input, request, plan| {
        let cpuset = &input.ranks.raw[0].main.cpuset;
        let usable = cpuset.difference(&Layout::of(&input.machine).with_siblings(&request.reserved));
        let go_round = input.ranks.iter().all(|rank| rank.main.cpuset == *cpuset) && usable.len() >= plan.ranks.len();
        let cpus: Vec<CpuSet> = plan.ranks.keys().map(|rank| cpus_of_rank(plan, rank)).collect();
        for (rank, own) in cpus.iter().enumerate() {
            let is_shared = cpus.iter().enumerate().any(|(other, cpus)| other != rank && overlap(cpus, own));
            assert!(!(go_round && (is_shared || overlap(own, &request.reserved))), "seed {seed}: {cpus:?}");
            assert!(!is_shared || plan.ranks.raw[rank].masks.trade_offs.contains(&TradeOff::RanksShare), "seed {seed}");
        }
        usize::from(go_round)
    });
}

#[test]
fn a_dispatch_thread_has_a_whole_core_if_there_are_enough_and_the_plan_says_so_if_not() {
    on_every_host(|seed, input, _, plan| {
        let layout = Layout::of(&input.machine);
        let judge = |thread: &Assignment| {
            let rank = &plan.ranks[thread.rank.unwrap()];
            let others =
                plan.assignments.iter().filter(|other| other.task.id != thread.task.id).map(|other| &other.cpus);
            let settings = plan.workqueues.iter().chain(&plan.interrupts).map(|setting| &setting.cpus);
            let is_alone = layout.cores_in(&thread.cpus).len() == 1
                && !overlap(
                    &layout.with_siblings(&thread.cpus),
                    &union_of(others.chain(settings).chain([&plan.system])),
                );
            let share = &rank.share.part.cpus;
            let has_enough = layout.with_siblings(share) == *share
                && layout.cores_in(share).len() > rank.masks.dispatch.len()
                && !rank.masks.trade_offs.contains(&TradeOff::RanksShare);
            let excuses = [TradeOff::BackwardInPool, TradeOff::SiblingInUse, TradeOff::DispatchShares];
            let is_excused = !has_enough && excuses.iter().any(|excuse| rank.masks.trade_offs.contains(excuse));
            assert!(is_alone || is_excused, "seed {seed}: {thread:?} in {:?}", rank.masks);
            usize::from(has_enough)
        };
        plan.assignments.iter().filter(|one| one.place == Place::Dispatch).map(judge).sum()
    });
}

#[test]
fn a_rank_lies_in_one_node_and_near_its_device_if_that_node_has_room() {
    on_every_host(|seed, input, request, plan| {
        let (machine, layout) = (&input.machine, Layout::of(&input.machine));
        let has_room = |node: NodeId| {
            let cpus = machine.node(node).unwrap().cpus.difference(&layout.with_siblings(&request.reserved));
            layout.cores_in(&cpus).len() >= 2 * input.devices.iter().filter(|device| device.node == Some(node)).count()
        };
        let judge = |(rank, plan): (&RankInput, &RankPlan)| {
            let &[device] = rank.devices.as_slice() else { return 0 };
            assert!(machine.nodes_of(&plan.share.part.cpus).len() <= 1, "seed {seed}");
            let can_be_near = is_unconfined(input) && input.devices[device.0 as usize].node.is_some_and(has_room);
            assert!(!can_be_near || plan.locality <= Locality::Neighbour, "seed {seed}: {:?}", plan.share);
            usize::from(can_be_near)
        };
        input.ranks.iter().zip(&plan.ranks).map(judge).sum()
    });
}

#[test]
fn ranks_that_are_planned_separately_do_not_collide() {
    on_every_host(|seed, input, request, whole| {
        let layout = Layout::of(&input.machine);
        if !is_unconfined(input) || whole.device_shares.values().any(|cpus| layout.cores_in(cpus).len() < 2) {
            return 0;
        }
        let mut taken = CpuSet::default();
        let by_device: BTreeMap<_, _> =
            input.ranks.iter().filter_map(|rank| Some((*rank.devices.first()?, rank))).collect();
        for &rank in by_device.values() {
            let mut pod = PlanInput { ranks: vec![rank.clone()].into(), driver_queues: Vec::new(), ..input.clone() };
            pod.devices.iter_mut().for_each(|device| device.is_visible = rank.devices.contains(&device.id));
            let cpus = cpus_of_rank(&Plan::of(&pod, request).unwrap(), 0.into());
            assert!(!overlap(&layout.with_siblings(&cpus), &taken), "seed {seed}: {cpus} meets {taken}");
            taken = taken.union(&cpus);
        }
        usize::from(by_device.len() > 1)
    });
}

/// What the script would leave, as a new recording shows it: each load is a little different.
fn applied(input: &PlanInput, request: &PlanRequest, plan: &Plan, generator: &mut Generator) -> PlanInput {
    let mut after = input.clone();
    let masks: BTreeMap<_, _> = plan.assignments.iter().map(|one| (one.task.id, &one.cpus)).collect();
    // Loaders that were found with just enough CPUs need more as soon as their load grows at all.
    let found_fit: Vec<_> =
        plan.assignments.iter().filter(|one| one.place == Place::Loader && one.cpus == one.task.allowed).collect();
    let may_vary =
        |id| !plan.assignments.iter().any(|one| one.task.id == id && found_fit.iter().any(|fit| fit.rank == one.rank));
    for task in tasks_mut(&mut after) {
        task.allowed = masks.get(&task.id).map_or(task.allowed.clone(), |&cpus| cpus.clone());
        if may_vary(task.id) {
            task.demand_pct = task.demand_pct.map(|pct| pct * (0.97 + f64::from(generator.below(7)) / 100.0) + 0.1);
        }
    }
    for queue in &mut after.driver_queues {
        queue.workqueues[0].1 = queue.tasks[0].allowed.clone();
    }
    for setting in plan.interrupts.iter().filter(|_| request.moves_interrupts) {
        let Target::Interrupt { number, .. } = setting.target else { unreachable!() };
        let line = &mut after.interrupts[number as usize];
        line.rate_by_cpu = setting.cpus.iter().take(1).map(|cpu| (cpu, line.rate_per_s())).collect();
        line.allowed = setting.cpus.clone();
    }
    after
}

#[test]
fn a_host_that_follows_the_plan_is_left_as_it_is() {
    on_every_host(|seed, input, request, plan| {
        let again = Plan::of(&applied(input, request, plan, &mut Generator::new(seed)), request).unwrap();
        for one in &again.assignments {
            assert_eq!(one.cpus, one.task.allowed, "seed {seed}: {:?} of rank {:?}", one.place, one.rank);
        }
        for setting in again.workqueues.iter().chain(again.interrupts.iter().filter(|_| request.moves_interrupts)) {
            assert_eq!(setting.cpus, setting.now, "seed {seed}: {:?}", setting.target);
        }
        1
    });
}

//! OpenMP, BLAS or torch pools, over all ranks, exceed the CPUs or the quota.

use std::cmp::Reverse;

use super::{
    Finding, Rule,
    context::Context,
    finding::{Loss, Victim},
    masks::oversubscribed_pools,
    wording::{cpu_list, percent},
};
use crate::{
    ids::ThreadIndex,
    model::evidence::pools::{CpuLimit, Oversubscribed, POOL_VARIABLES, pool_setting},
};

pub fn judge(cx: &Context) -> Vec<Finding> {
    oversubscribed_pools(cx).filter_map(|(limit, pools)| finding(cx, limit, pools)).collect()
}

fn finding(cx: &Context, limit: &CpuLimit, pools: &Oversubscribed) -> Option<Finding> {
    let Oversubscribed { incidents, sizes, cpus, .. } = pools;
    let room = match limit {
        CpuLimit::Mask(mask) => cpu_list(mask),
        CpuLimit::Quota(_) => t!("a quota of {cpus} CPUs", cpus = (cpus * 100.0).round() / 100.0),
    };
    let summary = tn!(
        sizes.len(),
        "The thread pool of {count} process kept {threads} threads busy on {room}. They waited for a CPU {share} of the time on average, {when}.",
        "The thread pools of {count} processes kept {threads} threads busy on {room}. They waited for a CPU {share} of the time on average, {when}.",
        threads = sizes.values().sum::<usize>(),
        room,
        share = percent(incidents.share()),
        when = cx.when(incidents)
    );
    let (&largest, _) = sizes.iter().max_by_key(|&(_, size)| size)?;
    let fitting = ((cpus / sizes.len() as f64) as usize).max(1);
    let remedy = match pool_setting(cx.process(largest)) {
        Some((name, size)) if size > fitting => t!("{name} is {size}. Set {name}={fitting}.", name, size, fitting),
        Some((name, size)) => t!(
            "{name} is {size} already, so the program sizes its pool itself, as torch.set_num_threads does. Make that {fitting}.",
            name,
            size,
            fitting
        ),
        None => t!(
            "Set {name}={fitting}. Without it, each process starts a thread for every CPU.",
            name = POOL_VARIABLES[0],
            fitting
        ),
    };
    // A pool's threads wait for each other at the end of each operation, so the rank's own loses as much as any.
    let mut threads: Vec<ThreadIndex> =
        pools.wait_us_by_thread.keys().copied().filter(|&thread| cx.shows(thread)).collect();
    threads
        .sort_by_key(|&thread| Reverse((cx.model.key_threads.is_critical(thread), pools.wait_us_by_thread[&thread])));
    let victim = |&thread: &ThreadIndex| {
        let lost_us = pools.wait_us_by_thread[&thread];
        let share = (lost_us as f64 / incidents.length_us().max(1) as f64).min(1.0);
        Victim { thread, loss: Some(Loss { lost_us, share }), extent: incidents.extent() }
    };
    let finding = Finding::measured(Rule::PoolOversubscribed, cx.severity(incidents)?, summary)
        .with_incidents(incidents)
        .with_culprits(sizes.keys().map(|&process| cx.process(process).threads[0]))
        .with_remedy(remedy);
    (!threads.is_empty()).then(|| Finding { victims: threads.iter().map(victim).collect(), ..finding })
}

//! Finds the processes that do their work in threads which come and go, as a server with one for each request does.

use std::collections::{BTreeMap, HashMap};

use schema::{
    bundle::{CounterStream, Detail, Error, Reader, TaskId, keys},
    host::known_name,
};

use super::activity::{Activity, ThreadTotals};
use crate::{
    replay::{counters, process_facts::ProcessFacts, thread_pools::ThreadPool, window::Window},
    thresholds::{BUSY_SHARE, SHORT_LIFE_US},
};

/// Fewer may be the helpers of a program's start, unless much of its time was in threads that no sample met.
const LEAST_THREADS: usize = 3;

pub fn pools(
    reader: &Reader,
    window: Window,
    activity: &Activity,
    facts: &HashMap<TaskId, ProcessFacts>,
) -> Result<Vec<ThreadPool>, Error> {
    let longest_us = SHORT_LIFE_US.max(window.length_us() / 10);
    let is_short_lived = |totals: &ThreadTotals| {
        (totals.is_born || totals.exited_us.is_some())
            && totals.last_us - totals.first_us < longest_us
            && !totals.thread.is_main()
            && known_name(&totals.thread.name, false).is_none()
    };
    // A process that was read only for being busy is no part of a job.
    let may_be_in_job = |process: &TaskId| {
        facts[process].text(keys::process::DETAIL).is_some_and(|detail| detail != Detail::Busy.name())
    };
    let mut by_pid = BTreeMap::<u32, Vec<&ThreadTotals>>::new();
    activity.threads.iter().for_each(|totals| by_pid.entry(totals.thread.pid).or_default().push(totals));
    let mut pools = Vec::new();
    for process in facts.keys().copied().filter(may_be_in_job) {
        let Some(main) = activity.position(process).map(|main| &activity.threads[main]) else { continue };
        let threads = by_pid.get(&process.tid).into_iter().flatten().copied();
        let own = threads.filter(|totals| (main.first_us..=main.last_us).contains(&totals.first_us));
        let (members, others): (Vec<&ThreadTotals>, Vec<_>) = own.partition(|totals| is_short_lived(totals));
        // Threads that end together, as all do when their process exits, have not come and gone.
        let has_turnover = |member: &&&ThreadTotals| member.is_born && member.last_us < main.last_us;
        if let turnover_count @ 1.. = members.iter().filter(has_turnover).count() {
            let others_run_us: f64 = others.iter().map(|totals| totals.run_us.unwrap_or(0) as f64).sum();
            let sum_us = |of: fn(&ThreadTotals) -> Option<u64>| {
                members.iter().filter_map(|totals| of(totals)).map(|time_us| time_us as f64).sum::<f64>()
            };
            let pool = ThreadPool {
                process,
                first: members[0].thread.clone(),
                members: members.iter().map(|totals| totals.thread.id).collect(),
                mean_run_us: sum_us(|totals| totals.run_us) / members.len() as f64,
                mean_wait_us: sum_us(|totals| totals.wait_us) / members.len() as f64,
                process_cpu_us: Vec::new(),
            };
            pools.push((pool, others_run_us / main.observed_us.max(1) as f64, main.observed_us, turnover_count));
        }
    }
    if !pools.is_empty() {
        let tick_us = 1_000_000 / reader.header().ticks_per_s;
        counters::for_each_pair(reader, CounterStream::Processes, window, |before, after| {
            for (pool, ..) in &mut pools {
                let row = format!("{}/{}", pool.process, keys::process_counters::CPU_TICKS);
                let ticks = |sample: &schema::bundle::CounterSample| {
                    sample
                        .counters
                        .get(&row)
                        .map(|ticks| ticks.iter().fold(0, |sum: u64, &one| sum.saturating_add(one)))
                };
                let cpu_us =
                    ticks(after).zip(ticks(before)).map(|(now, was)| now.saturating_sub(was).saturating_mul(tick_us));
                pool.process_cpu_us.extend(cpu_us.map(|cpu_us| (before.at_us, after.at_us, cpu_us)));
            }
            Ok::<_, Error>(())
        })?;
    }
    pools.retain(|(pool, others_share, observed_us, turnover_count)| {
        let (cpu_us, length_us) = (pool.process_cpu_us.iter())
            .fold((0.0, 0.0), |(cpu, length), &(from, to, cpu_us)| (cpu + cpu_us as f64, length + (to - from) as f64));
        let seen_share = pool.mean_run_us * pool.members.len() as f64 / (*observed_us).max(1) as f64;
        let share = seen_share.max(cpu_us / f64::max(length_us, 1.0) - others_share);
        share - if *turnover_count >= LEAST_THREADS { 0.0 } else { seen_share } >= BUSY_SHARE
    });
    pools.sort_by_key(|(pool, ..)| pool.process);
    Ok(pools.into_iter().map(|(pool, ..)| pool).collect())
}

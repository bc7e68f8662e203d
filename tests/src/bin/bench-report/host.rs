//! The simulated host of the benchmark: an A3 with a crowd of threads, and one short incident.

use fixtures::simulated::{Host, Load, Process, seconds};
use schema::host::CpuSet;

pub const THREAD_COUNT: usize = 10_000;
pub const CULPRIT: &str = "short-visitor";

const THREADS_PER_PROCESS: usize = 100;
const FIRST_PID: u32 = 1_000_000;

/// A tenth of the crowd is active, spread over all but the dispatch threads' CPUs.
pub fn crowded_a3(incident_s: std::ops::Range<u64>) -> Host {
    let mut host = Host::a3();
    let dispatchers = host.threads().filter(|(_, thread)| thread.name == "acl_thread");
    let dispatch_cpus: Vec<u32> = dispatchers.map(|(_, thread)| thread.last_cpu).collect();
    let victim_cpu = dispatch_cpus[dispatch_cpus.len() / 2];
    let mut visitor = Process::new(FIRST_PID - 1, 1, CULPRIT, &CpuSet::from_iter([victim_cpu]));
    visitor.threads[0].set_load(seconds(incident_s.clone()), Load::running(1.0));
    host.processes.push(visitor);

    let taken: CpuSet = host.threads().filter(|(_, one)| one.is_active()).map(|(_, one)| one.last_cpu).collect();
    let (online, free) = (host.online_cpus(), host.online_cpus().difference(&taken).iter().collect::<Vec<_>>());
    for number in 0..THREAD_COUNT - host.threads().count() {
        if number % THREADS_PER_PROCESS == 0 {
            let name = format!("service-{}", number / THREADS_PER_PROCESS);
            host.processes.push(Process::new(FIRST_PID + number as u32, 1, &name, &online));
        } else if let Some(process) = host.processes.last_mut() {
            let thread = process.spawn(&format!("pool-{}", number % THREADS_PER_PROCESS));
            if number % 10 == 1 {
                thread.run_on(free[number / 10 % free.len()].0).load =
                    Load::running(0.02 + (number % 37) as f64 / 100.0);
            }
        }
    }
    host.share_cpu(victim_cpu, seconds(incident_s));
    host
}

//! A scenario, and what a plan may use and must achieve in it.

use std::collections::BTreeSet;

use tests::lab::{
    ProcessSpec, Scenario, ThreadName,
    scenarios::{DISPATCH_0, LOADERS_0, MAIN_0},
};

/// For a rank that had none. Any real load would make the second recording one of another job.
/// Their steps are long, because emulation adds milliseconds to each.
const LIGHT_LOADERS: &str = "count=2 duty=1 period=200ms";

pub struct Case {
    pub name: &'static str,
    scenario: Scenario,
    pub opt_ins: Vec<&'static str>,
    /// The threads that the fault keeps waiting for a CPU.
    pub victims: Vec<ThreadName>,
    next_loaders: &'static str,
}

impl Case {
    pub fn new(name: &'static str, scenario: Scenario) -> Self {
        Self { name, scenario, opt_ins: Vec::new(), victims: Vec::new(), next_loaders: LIGHT_LOADERS }
    }

    pub fn opting_in(mut self, flag: &'static str) -> Self {
        self.opt_ins.push(flag);
        self
    }

    pub fn relieving(self, victims: &[ThreadName]) -> Self {
        Self { victims: victims.to_vec(), ..self }
    }

    /// Where the scenario has loaders, their successors must be as many and as busy.
    pub fn next_loaders(self, next_loaders: &'static str) -> Self {
        Self { next_loaders, ..self }
    }

    /// The threads whose waits and steps are reported.
    pub fn watched(&self) -> BTreeSet<ThreadName> {
        self.victims.iter().copied().chain([DISPATCH_0, MAIN_0]).collect()
    }

    /// The scenario, in which NPU 0's rank forks the next epoch's loaders on SIGUSR2. They inherit its mask.
    pub fn scenario(&self) -> Scenario {
        let spec = format!("{} {} start=signal period=40ms jitter=50", LOADERS_0.1, self.next_loaders);
        let prepare = |process: &ProcessSpec| {
            if process.device == Some(0) { process.clone().worker(&spec) } else { process.clone() }
        };
        Scenario { processes: self.scenario.processes.iter().map(prepare).collect(), ..self.scenario.clone() }
    }
}

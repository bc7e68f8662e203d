//! Judges a recording or a trace: one file a rule, and one table of them. Nothing here does I/O.

mod binding_not_applied;
mod blocked_on_peer;
mod cgroup_throttled;
mod context;
mod context_switch_storm;
mod copy_bound;
mod cpu_slow;
mod cpu_stolen;
mod critical_thread_waits;
mod culprits;
mod device_unhealthy;
mod differences;
mod dispatch_blocked;
mod felt;
mod finding;
mod frontend_bound;
mod gc_pause;
mod gil_contention;
mod hindered;
mod host_bound;
mod host_settings;
mod input_starved;
mod io_shares_compute;
mod irq_on_critical_cpu;
mod loader_bound;
mod lock_wait;
mod mask_collapsed;
mod masks;
mod memory_stall;
mod merge;
mod needs;
mod outcome;
mod pool_oversubscribed;
mod ranks_overlap;
mod remote_cpu;
mod remote_memory;
mod slow_disk;
mod smt_sibling_busy;
mod sq_task_contention;
mod stack_rise;
mod stacks;
mod storage_cause;
mod straggler;
mod time_lost;
mod unbound;
mod unexplained_slowdown;
mod verdict;
mod waits;
mod wording;

use serde::{Serialize, Serializer};

use self::{context::Context, needs::Need};
pub use self::{
    copy_bound::{overlap_limit, severity as copy_bound_severity},
    differences::Difference,
    finding::{Basis, Finding, Severity},
    needs::MissingData,
    outcome::Outcome,
    time_lost::{TimeLost, stands_out},
    verdict::Verdict,
};
use crate::model::trace::Trace;

macro_rules! rules {
    ($($subject:ident { $($name:ident $id:literal $file:ident, [$($need:ident),*], [$($effect:expr),*], $binding:ident;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Rule { $($($name,)*)* }

        impl Rule {
            const ALL: &[Self] = &[$($(Self::$name,)*)*];

            fn entry(self) -> Entry {
                use Rule::*;
                match self {$($($name => Entry {
                    id: $id,
                    judge: Judge::$subject($file::judge),
                    needs: &[$(Need::$need),*],
                    explains: |_other| false $(|| $effect.as_ref().contains(&_other))*,
                    binding: Binding::$binding,
                },)*)*}
            }
        }
    };
}

// Each rule with its id, its file, the data that it needs, the rules whose findings it can explain, and whether binding
// can help. A rule is shown the findings of those that explain it, and no others. Any rule can explain a
// slowdown.
rules! {
    Recording {
        PoolOversubscribed "pool-oversubscribed" pool_oversubscribed, [Job, Waits], [CgroupThrottled, MaskCollapsed, RanksOverlap, CROWDING, STARVING, IDLING], No;
        CgroupThrottled "cgroup-throttled" cgroup_throttled, [Job, Intervals, Quotas], [SmtSiblingBusy, STARVING, IDLING], No;
        CpuStolen "cpu-stolen" cpu_stolen, [Job, Intervals, CpuTimes], [STARVING, IDLING], No;
        CpuSlow "cpu-slow" cpu_slow, [Job, Intervals, Clocks], [STARVING, IDLING], No;
        MaskCollapsed "mask-collapsed" mask_collapsed, [Waits], [IoSharesCompute, CROWDING, STARVING, IDLING], Yes;
        CriticalThreadWaits "critical-thread-waits" critical_thread_waits, [Job, Waits], [CROWDING, FrontendBound, IDLING], Yes;
        SqTaskContention "sq-task-contention" sq_task_contention, [QueueTasks], [CROWDING, IDLING], Yes;
        RanksOverlap "ranks-overlap" ranks_overlap, [Job], [CROWDING, IDLING], Yes;
        IoSharesCompute "io-shares-compute" io_shares_compute, [Job, Intervals, WaitsToPass], [CROWDING, IDLING], Yes;
        IrqOnCriticalCpu "irq-on-critical-cpu" irq_on_critical_cpu, [Job, Interrupts], [CROWDING, IDLING], Yes;
        SmtSiblingBusy "smt-sibling-busy" smt_sibling_busy, [Job, Intervals, Cores], [ContextSwitchStorm, Straggler], Yes;
        BindingNotApplied "binding-not-applied" binding_not_applied, [Job, Environment], [Unbound, Straggler], Yes;
        RemoteCpu "remote-cpu" remote_cpu, [Job, DeviceNodes], [Unbound, RemoteMemory, Straggler], Yes;
        Unbound "unbound" unbound, [Job, Intervals], [Straggler], Yes;
        RemoteMemory "remote-memory" remote_memory, [Job, MemoryByNode], [ContextSwitchStorm, Straggler], Yes;
        ContextSwitchStorm "context-switch-storm" context_switch_storm, [Job, Intervals], [Straggler], Yes;
        MemoryStall "memory-stall" memory_stall, [Job, Intervals, Reclaim, Pressure], [InputStarved, SlowDisk, STARVING, IDLING], No;
        InputStarved "input-starved" input_starved, [Job, DeviceLoad, LoadersDisks], [SlowDisk, LoaderBound, IDLING], No;
        SlowDisk "slow-disk" slow_disk, [Job, Intervals, DispatchDisks, LoadersDisks], [LoaderBound, IDLING], No;
        LoaderBound "loader-bound" loader_bound, [Job, Intervals, LoaderSleeps], [IDLING], No;
        FrontendBound "frontend-bound" frontend_bound, [Job, Intervals], [IDLING], No;
        GcPause "gc-pause" gc_pause, [Job, Intervals, PythonStacks], [IDLING], No;
        GilContention "gil-contention" gil_contention, [Job, Intervals, PythonStacks], [ContextSwitchStorm, IDLING], No;
        LockWait "lock-wait" lock_wait, [Job, Intervals, SystemCalls], [IDLING], No;
        BlockedOnPeer "blocked-on-peer" blocked_on_peer, [Job, Intervals, SystemCalls], [IDLING], No;
        DeviceUnhealthy "device-unhealthy" device_unhealthy, [DeviceHealth], [], No;
        DispatchBlocked "dispatch-blocked" dispatch_blocked, [Job, Intervals, Progress], [HostBound, Straggler], No;
        HostBound "host-bound" host_bound, [Job, DeviceLoad, Waits], [Straggler], No;
        Straggler "straggler" straggler, [Job, Waits, Peers], [], Yes;
        HostSettings "host-settings" host_settings, [Settings], [], Yes;
        UnexplainedSlowdown "unexplained-slowdown" unexplained_slowdown, [Intervals, Progress], [], No;
    }
    Trace {
        CopyBound "copy-bound" copy_bound, [], [], No;
    }
}

/// What a rank shows whenever it, or a peer, loses time.
const IDLING: [Rule; 3] = [Rule::DispatchBlocked, Rule::HostBound, Rule::Straggler];
/// What a rank shows when those that feed it lose time.
const STARVING: [Rule; 4] = [Rule::LoaderBound, Rule::FrontendBound, Rule::LockWait, Rule::BlockedOnPeer];
/// What a culprit on a thread's CPU also causes.
const CROWDING: [Rule; 2] = [Rule::SmtSiblingBusy, Rule::ContextSwitchStorm];
/// These see only the samples that caught a stall, or the sleep of a rank that also spins.
const SEEING_PART_OF_LOSS: [Rule; 2] = [Rule::DispatchBlocked, Rule::FrontendBound];

struct Entry {
    id: &'static str,
    judge: Judge,
    needs: &'static [Need],
    explains: fn(Rule) -> bool,
    binding: Binding,
}

enum Judge {
    Recording(fn(&Context) -> Vec<Finding>),
    Trace(fn(&Trace) -> Vec<Finding>),
}

#[derive(PartialEq)]
enum Binding {
    Yes,
    No,
}

impl Rule {
    pub fn id(self) -> &'static str {
        self.entry().id
    }

    fn explains(self, other: Self) -> bool {
        (self.entry().explains)(other) || other == Self::UnexplainedSlowdown && self != other
    }

    fn sees_part_of_loss(self) -> bool {
        SEEING_PART_OF_LOSS.contains(&self)
    }

    /// Whether no placement of threads can cure what it finds.
    pub fn is_beyond_binding(self) -> bool {
        self.entry().binding == Binding::No
    }
}

impl AsRef<[Rule]> for Rule {
    fn as_ref(&self) -> &[Rule] {
        std::slice::from_ref(self)
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}

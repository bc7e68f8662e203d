//! Nice values count only inside one group of the scheduler. Between groups, their own weights do.

use schema::bundle::keys::process as key;

use super::cgroups::Cgroup;
use crate::model::{Model, processes::Process};

/// From this nice value on, an autogroup has a ninth of the usual weight or less.
const YIELDING_NICE: i32 = 10;

/// Whether `other`'s lower priority makes it give way to `own`.
pub fn priorities_count(model: &Model, own: &Process, other: &Process) -> bool {
    let (own_cgroup, other_cgroup) = (cpu_cgroup(own), cpu_cgroup(other));
    // Autogroups, one for each session, divide only the root cgroup.
    let has_autogroups = model.hardware.facts.text("proc/sys/kernel/sched_autogroup_enabled") == Some("1");
    match (autogroup(own), autogroup(other)) {
        _ if own_cgroup != other_cgroup => false,
        (Some((own, _)), Some((other, nice))) if has_autogroups && own_cgroup.is_none_or(|cgroup| cgroup.is_root()) => {
            own == other || nice >= YIELDING_NICE
        }
        _ => true,
    }
}

fn cpu_cgroup(process: &Process) -> Option<Cgroup> {
    Cgroup::lineage(process, "cpu").into_iter().next()
}

/// From `/autogroup-17 nice 0`.
fn autogroup(process: &Process) -> Option<(&str, i32)> {
    let (name, nice) = process.facts.text(key::AUTOGROUP)?.trim().split_once(" nice ")?;
    Some((name, nice.parse().ok()?))
}

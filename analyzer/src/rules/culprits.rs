//! Names those who held the CPUs that a thread contended for.

use std::collections::{BTreeMap, BTreeSet};

use language::{clauses_listed, comma_separated};
use schema::bundle::Field;

use super::{Finding, context::Context, finding::Culprit, wording::percent};
use crate::{
    format::stem,
    ids::{ProcessIndex, ThreadIndex},
    model::{
        evidence::{
            contention::{Blame, Contention},
            occupancy::Holder,
        },
        key_threads::is_queue_task,
        pid_namespace::PidNamespace,
    },
    thresholds::CULPRIT_SHARE,
};

/// A longer list would hide the chief culprit.
const MOST_NAMED: usize = 3;

/// Culprits of one kind, such as the threads of a pool, the most to blame first.
pub struct CulpritGroup<'a> {
    members: Vec<(Holder, &'a Blame)>,
    /// Of all the blame.
    pub share: f64,
    /// Of one CPU, during the incidents.
    run_share: f64,
}

/// Those with enough of the blame to be named, the worst first.
pub fn culprit_groups<'a>(cx: &Context, contention: &'a Contention, victim: ThreadIndex) -> Vec<CulpritGroup<'a>> {
    let mut by_kind = BTreeMap::<_, Vec<(Holder, &Blame)>>::new();
    for (holder, blame) in contention.ranked() {
        let kind = match holder {
            Holder::Thread(thread) => {
                let process = cx.process(cx.process_of(thread));
                (None, stem(&process.name).to_owned(), stem(&cx.name(thread)).to_owned(), relation(cx, thread, victim))
            }
            other => (Some(other), String::new(), String::new(), ""),
        };
        by_kind.entry(kind).or_default().push((holder, blame));
    }
    let group = |mut members: Vec<(Holder, &'a Blame)>| {
        let share = contention.share_of(|holder, _| members.iter().any(|(member, _)| *member == holder));
        // A thread of the same name that hardly ran there is no culprit.
        let least_us = members[0].1.lost_us * CULPRIT_SHARE;
        members.retain(|(_, blame)| blame.lost_us >= least_us);
        let run_us: f64 = members.iter().map(|(_, blame)| blame.run_us).sum();
        CulpritGroup { members, share, run_share: run_us / contention.incidents.length_us().max(1) as f64 }
    };
    let mut groups: Vec<CulpritGroup> = by_kind.into_values().map(group).collect();
    groups.sort_by(|a, b| b.share.total_cmp(&a.share));
    // An inferred culprit needs twice the share. Where none has that much, the largest few are named anyway.
    let is_plain =
        |group: &CulpritGroup| group.share >= if group.is_inferred() { 2.0 * CULPRIT_SHARE } else { CULPRIT_SHARE };
    if groups.iter().filter(|group| is_plain(group)).map(|group| group.share).sum::<f64>() >= 0.5 {
        groups.retain(is_plain);
    }
    groups.truncate(MOST_NAMED);
    groups
}

impl CulpritGroup<'_> {
    pub fn leader(&self) -> Holder {
        self.members[0].0
    }

    fn is_inferred(&self) -> bool {
        self.members[0].1.is_inferred()
    }

    /// Its chief thread. `None` for interrupts, the hypervisor and unseen load.
    pub fn thread(&self, cx: &Context) -> Option<ThreadIndex> {
        thread_of(cx, self.leader())
    }

    /// What it did there, as a clause.
    pub fn clause(&self, cx: &Context, victim: ThreadIndex) -> String {
        let time = match (self.run_share, self.is_inferred()) {
            (share, true) if share > 1.05 => t!("about {cpus} CPUs' worth", cpus = format!("{share:.1}")),
            (share, false) if share > 1.05 => t!("{cpus} CPUs' worth", cpus = format!("{share:.1}")),
            (share, true) => t!("about {share} of the time", share = percent(share.min(1.0))),
            (share, false) => t!("{share} of the time", share = percent(share.min(1.0))),
        };
        match self.leader() {
            Holder::Thread(thread) => t!("{who} ran {time}", who = self.name(cx, thread, victim), time),
            Holder::ShortLived(process) => {
                let parent = cx.process(process);
                let relation = relation(cx, parent.threads[0], victim);
                t!(
                    "short-lived tasks of {name} (pid {pid}, {relation}) ran {time}",
                    name = parent.name,
                    pid = parent.pid,
                    relation,
                    time
                )
            }
            Holder::Interrupts => t!("interrupts took {time}", time),
            Holder::Hypervisor => t!("the hypervisor took {time}", time),
            Holder::Unseen if cx.model.pid_namespace == PidNamespace::Container => {
                t!("something that this container cannot see ran {time}", time)
            }
            Holder::Unseen => t!("tasks that no sample caught ran {time}", time),
            Holder::Nobody => t!("nothing ran for {share} of that wait", share = percent(self.share)),
        }
    }

    fn name(&self, cx: &Context, thread: ThreadIndex, victim: ThreadIndex) -> String {
        let (process, totals) = (cx.process(cx.process_of(thread)), cx.totals(thread));
        let processes: BTreeSet<ProcessIndex> =
            self.members.iter().filter_map(|&(holder, _)| Some(cx.process_of(thread_of(cx, holder)?))).collect();
        let is_others = cx.rank_index(thread).is_some() && cx.rank_index(thread) != cx.rank_index(victim);
        let mut name = if is_others { cx.who(thread) } else { cx.name(thread) };
        if self.members.len() > 1 {
            name = t!("{count} threads like {name}", count = self.members.len(), name);
        }
        if is_others {
            return name;
        }
        let owner = match processes.len() {
            1 if stem(&process.name) == stem(&cx.name(thread)) => format!("pid {}", process.pid),
            1 => t!("in {name}, pid {pid}", name = process.name, pid = process.pid),
            count => tn!(count - 1, "pid {pid} and {count} other", "pid {pid} and {count} others", pid = process.pid),
        };
        let policy = matches!(totals.thread.get(Field::Policy), Some(1 | 2)).then_some(t_str!("real-time"));
        let remark = comma_separated([&owner, relation(cx, thread, victim)].into_iter().chain(policy));
        t!("{name} ({remark})", name, remark)
    }
}

fn thread_of(cx: &Context, holder: Holder) -> Option<ThreadIndex> {
    match holder {
        Holder::Thread(thread) => Some(thread),
        Holder::ShortLived(process) => Some(cx.process(process).threads[0]),
        _ => None,
    }
}

/// Whether it is the recorder, or a vendor tool that the recorder runs. A wrapped command is neither.
pub fn is_recorders(cx: &Context, thread: ThreadIndex) -> bool {
    let process = cx.process(cx.process_of(thread));
    let is_tool = process.parent.is_some_and(|parent| cx.process(parent).is_recorder) && !cx.is_in_job(thread);
    process.is_recorder || is_tool
}

fn relation(cx: &Context, thread: ThreadIndex, victim: ThreadIndex) -> &'static str {
    match () {
        _ if is_recorders(cx, thread) => t_str!("pinscope's own recorder"),
        _ if is_queue_task(cx.totals(thread)) => t_str!("the driver's"),
        _ if cx.process(cx.process_of(thread)).is_kernel => t_str!("a kernel thread"),
        _ if cx.process_of(thread) == cx.process_of(victim) => t_str!("the same process"),
        _ if cx.is_in_job(thread) => t_str!("part of the job"),
        _ if cx.model.processes.lineage(cx.process_of(victim)).any(|ancestor| ancestor == cx.process_of(thread)) => {
            t_str!("which started the job")
        }
        _ => t_str!("not part of the job"),
    }
}

pub fn clauses(cx: &Context, groups: &[CulpritGroup], victim: ThreadIndex) -> String {
    clauses_listed(groups.iter().map(|group| group.clause(cx, victim)))
}

impl Finding {
    pub(super) fn with_culprit_groups(
        mut self,
        cx: &Context,
        contention: &Contention,
        groups: &[CulpritGroup],
    ) -> Self {
        let length_us = contention.incidents.length_us().max(1) as f64;
        for &(holder, blame) in groups.iter().flat_map(|group| &group.members) {
            let (is_short_lived, run_share) = (matches!(holder, Holder::ShortLived(_)), Some(blame.run_us / length_us));
            self.culprits.extend(thread_of(cx, holder).map(|thread| Culprit { thread, is_short_lived, run_share }));
        }
        self.unattributed_share =
            Some(contention.share_of(|holder, _| matches!(holder, Holder::Unseen | Holder::Nobody)));
        self
    }
}

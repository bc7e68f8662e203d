//! Names those who held the CPUs in an encounter.

use std::collections::{BTreeMap, BTreeSet};

use language::{clauses_listed, comma_separated};
use schema::bundle::Field;

use super::{Finding, case::Case, finding::Culprit, wording::percent};
use crate::{
    format::stem,
    model::{
        evidence::{
            cast::is_queue_task,
            encounter::{Blame, Encounter},
            occupancy::Holder,
        },
        viewpoint::Viewpoint,
    },
    thresholds::CULPRIT_SHARE,
};

/// More would bury the first.
const MOST_NAMED: usize = 3;

/// Holders of one kind, such as the threads of a pool, the most to blame first.
pub struct Party<'a> {
    members: Vec<(Holder, &'a Blame)>,
    /// Of all the blame.
    pub share: f64,
    /// Of one CPU, while the encounter lasted.
    run_share: f64,
}

/// Those with enough of the blame to be named, the worst first.
pub fn parties<'a>(case: &Case, encounter: &'a Encounter, victim: usize) -> Vec<Party<'a>> {
    let mut by_kind = BTreeMap::<_, Vec<(Holder, &Blame)>>::new();
    for (holder, blame) in encounter.ranked() {
        let kind = match holder {
            Holder::Thread(thread) => {
                let process = case.process(case.process_of(thread));
                (
                    None,
                    stem(&process.name).to_owned(),
                    stem(&case.name(thread)).to_owned(),
                    relation(case, thread, victim),
                )
            }
            other => (Some(other), String::new(), String::new(), ""),
        };
        by_kind.entry(kind).or_default().push((holder, blame));
    }
    let party = |mut members: Vec<(Holder, &'a Blame)>| {
        let share = encounter.share_of(|holder, _| members.iter().any(|(member, _)| *member == holder));
        // A namesake that hardly ran there is a bystander.
        let least_us = members[0].1.lost_us * CULPRIT_SHARE;
        members.retain(|(_, blame)| blame.lost_us >= least_us);
        let run_us: f64 = members.iter().map(|(_, blame)| blame.run_us).sum();
        Party { members, share, run_share: run_us / encounter.spells.length_us().max(1) as f64 }
    };
    let mut parties: Vec<Party> = by_kind.into_values().map(party).collect();
    parties.sort_by(|a, b| b.share.total_cmp(&a.share));
    // One that was only seen passing needs twice the share. Where blame is spread thin, the first few stand for the rest.
    let is_plain = |party: &Party| party.share >= if party.is_inferred() { 2.0 * CULPRIT_SHARE } else { CULPRIT_SHARE };
    if parties.iter().filter(|party| is_plain(party)).map(|party| party.share).sum::<f64>() >= 0.5 {
        parties.retain(is_plain);
    }
    parties.truncate(MOST_NAMED);
    parties
}

impl Party<'_> {
    pub fn leader(&self) -> Holder {
        self.members[0].0
    }

    fn is_inferred(&self) -> bool {
        self.members[0].1.is_inferred()
    }

    /// The thread that stands for it, if it is a program's.
    pub fn thread(&self, case: &Case) -> Option<usize> {
        thread_of(case, self.leader())
    }

    /// What it did there, as a clause.
    pub fn clause(&self, case: &Case, victim: usize) -> String {
        let time = match (self.run_share, self.is_inferred()) {
            (share, true) if share > 1.05 => t!("about {cpus} CPUs' worth", cpus = format!("{share:.1}")),
            (share, false) if share > 1.05 => t!("{cpus} CPUs' worth", cpus = format!("{share:.1}")),
            (share, true) => t!("about {share} of the time", share = percent(share.min(1.0))),
            (share, false) => t!("{share} of the time", share = percent(share.min(1.0))),
        };
        match self.leader() {
            Holder::Thread(thread) => t!("{who} ran {time}", who = self.name(case, thread, victim), time),
            Holder::ShortLived(process) => {
                let parent = case.process(process);
                let relation = relation(case, parent.threads[0], victim);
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
            Holder::Unseen if case.model.viewpoint == Viewpoint::Container => {
                t!("something that this container cannot see ran {time}", time)
            }
            Holder::Unseen => t!("tasks that no sample caught ran {time}", time),
            Holder::Nobody => t!("nothing ran for {share} of that wait", share = percent(self.share)),
        }
    }

    fn name(&self, case: &Case, thread: usize, victim: usize) -> String {
        let (process, totals) = (case.process(case.process_of(thread)), case.totals(thread));
        let processes: BTreeSet<usize> =
            self.members.iter().filter_map(|&(holder, _)| Some(case.process_of(thread_of(case, holder)?))).collect();
        let is_others = case.rank_index(thread).is_some() && case.rank_index(thread) != case.rank_index(victim);
        let mut name = if is_others { case.who(thread) } else { case.name(thread) };
        if self.members.len() > 1 {
            name = t!("{count} threads like {name}", count = self.members.len(), name);
        }
        if is_others {
            return name;
        }
        let owner = match processes.len() {
            1 if stem(&process.name) == stem(&case.name(thread)) => format!("pid {}", process.pid),
            1 => t!("in {name}, pid {pid}", name = process.name, pid = process.pid),
            count => tn!(count - 1, "pid {pid} and {count} other", "pid {pid} and {count} others", pid = process.pid),
        };
        let policy = matches!(totals.thread.get(Field::Policy), Some(1 | 2)).then_some(t_str!("real-time"));
        let remark = comma_separated([&owner, relation(case, thread, victim)].into_iter().chain(policy));
        t!("{name} ({remark})", name, remark)
    }
}

fn thread_of(case: &Case, holder: Holder) -> Option<usize> {
    match holder {
        Holder::Thread(thread) => Some(thread),
        Holder::ShortLived(process) => Some(case.process(process).threads[0]),
        _ => None,
    }
}

/// Whether it is the recorder, or a vendor tool that the recorder runs. A wrapped command is neither.
pub fn is_recorders(case: &Case, thread: usize) -> bool {
    let process = case.process(case.process_of(thread));
    let is_tool = process.parent.is_some_and(|parent| case.process(parent).is_recorder) && !case.is_in_job(thread);
    process.is_recorder || is_tool
}

fn relation(case: &Case, thread: usize, victim: usize) -> &'static str {
    match () {
        _ if is_recorders(case, thread) => t_str!("pinscope's own recorder"),
        _ if is_queue_task(case.totals(thread)) => t_str!("the driver's"),
        _ if case.process(case.process_of(thread)).is_kernel => t_str!("a kernel thread"),
        _ if case.process_of(thread) == case.process_of(victim) => t_str!("the same process"),
        _ if case.is_in_job(thread) => t_str!("part of the job"),
        _ if case
            .model
            .processes
            .lineage(case.process_of(victim))
            .any(|ancestor| ancestor == case.process_of(thread)) =>
        {
            t_str!("which started the job")
        }
        _ => t_str!("not part of the job"),
    }
}

pub fn clauses(case: &Case, parties: &[Party], victim: usize) -> String {
    clauses_listed(parties.iter().map(|party| party.clause(case, victim)))
}

impl Finding {
    pub(super) fn blaming_parties(mut self, case: &Case, encounter: &Encounter, parties: &[Party]) -> Self {
        let length_us = encounter.spells.length_us().max(1) as f64;
        for &(holder, blame) in parties.iter().flat_map(|party| &party.members) {
            let (is_short_lived, run_share) = (matches!(holder, Holder::ShortLived(_)), Some(blame.run_us / length_us));
            self.culprits.extend(thread_of(case, holder).map(|thread| Culprit { thread, is_short_lived, run_share }));
        }
        self.unattributed_share =
            Some(encounter.share_of(|holder, _| matches!(holder, Holder::Unseen | Holder::Nobody)));
        self
    }
}

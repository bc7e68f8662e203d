//! Gives each measured wait to the one rule whose cause bears most of the blame, and words it.

use std::collections::BTreeMap;

use language::sentences;
use schema::host::{Role, format_duration_us};

use super::{
    Finding, Rule, Severity,
    case::Case,
    culprits::{Party, clauses, parties},
    mask_collapsed::collapse_of,
    wording::{cpu_list, percent, sentence},
};
use crate::{
    model::evidence::{
        cast::is_queue_task,
        encounter::{Blame, Encounter},
        occupancy::Holder,
    },
    thresholds::{IDLE_CPU_WARNING_SHARE, LEAST_LOSS_US},
};

pub struct Wait<'a> {
    pub thread: usize,
    pub encounter: &'a Encounter,
    pub rule: Rule,
    pub severity: Severity,
    pub parties: Vec<Party<'a>>,
}

impl<'a> Wait<'a> {
    /// `None` if it is too short to mention.
    pub fn new(case: &Case, thread: usize, encounter: &'a Encounter) -> Option<Self> {
        let mut severity = case.severity(&encounter.spells)?;
        let mut lost_us_by_rule = BTreeMap::<Rule, f64>::new();
        for (&holder, blame) in &encounter.blame {
            *lost_us_by_rule.entry(rule_for(case, thread, encounter, holder, blame)).or_default() += blame.lost_us;
        }
        let rule = lost_us_by_rule.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?.0;
        if encounter.share_of(|holder, _| holder == Holder::Nobody) > 0.5 {
            let spells = &encounter.spells;
            let is_large = spells.share() >= IDLE_CPU_WARNING_SHARE && spells.lost_us() >= 4 * LEAST_LOSS_US;
            severity = severity.min(if is_large { Severity::Critical } else { Severity::Note });
        }
        Some(Self { thread, encounter, rule, severity, parties: parties(case, encounter, thread) })
    }

    pub fn is_mask_full(&self) -> bool {
        2 * self.encounter.full_us > self.encounter.spells.lost_us()
    }

    pub fn finding(&self, case: &Case) -> Finding {
        let Encounter { spells, mask, cpus, .. } = self.encounter;
        let waited = t!(
            "{who} waited for a CPU {share} of the time, {when}.",
            who = case.who(self.thread),
            share = percent(spells.share()),
            when = case.when(spells)
        );
        let (is_confined, others_ran) = (case.confinement(mask), clauses(case, &self.parties, self.thread));
        let place = match mask.intersection(&case.machine.online).len() {
            1 => t!("It {is_confined}, where {others_ran}.", is_confined, others_ran),
            _ if self.is_mask_full() => {
                t!("It {is_confined}, but none was free: {others_ran}.", is_confined, others_ran)
            }
            _ => t!(
                "It {is_confined}, and was seen on {cpus}, where {others_ran}.",
                is_confined,
                cpus = cpu_list(cpus),
                others_ran
            ),
        };
        let summary = sentences([waited, place]);
        let lost = t!(
            "It lost {lost} of the {measured} measured.",
            lost = format_duration_us(spells.lost_us()),
            measured = format_duration_us(case.model.activity.measured_us)
        );
        let masks = case.totals(self.thread).former_masks.iter();
        let change = masks
            .filter(|(_, was)| was != mask)
            .rfind(|(at_us, _)| spells.extent().is_some_and(|all| *at_us <= all.to_us));
        let change = change.map(|(at_us, was)| t!("Its mask was {was} until {time}.", was, time = case.at(*at_us)));
        Finding::measured(self.rule, self.severity, sentence(summary))
            .costing(self.thread, spells)
            .blaming_parties(case, self.encounter, &self.parties)
            .noting([lost].into_iter().chain(change))
    }
}

/// The selected threads' waits that went to `rule`.
pub fn waits_of<'a>(case: &'a Case, rule: Rule) -> impl Iterator<Item = &'a Wait<'a>> {
    case.waits.iter().filter(move |wait| wait.rule == rule && case.shows(wait.thread))
}

fn rule_for(case: &Case, victim: usize, encounter: &Encounter, holder: Holder, blame: &Blame) -> Rule {
    let other = match holder {
        Holder::Thread(other) => other,
        Holder::Interrupts => return Rule::IrqOnCriticalCpu,
        _ => return Rule::CriticalThreadWaits,
    };
    let role = case.model.jobs.roles[other];
    let handles_interrupts = case.process(case.process_of(other)).is_kernel
        && [&b"ksoftirqd/"[..], b"irq/"].iter().any(|prefix| case.totals(other).thread.name.starts_with(prefix));
    let delays_queue = is_queue_task(case.totals(victim)) && matches!(role, Some(Role::Main | Role::Dispatch));
    let is_in_same_collapse = collapse_of(case, &encounter.mask)
        .filter(|crowd| 2 * crowd.spells.length_us() >= encounter.spells.length_us())
        .is_some_and(|crowd| [victim, other].iter().all(|thread| crowd.wait_us_by_thread.contains_key(thread)));
    let is_of_other_rank =
        case.rank_index(victim).zip(case.rank_index(other)).is_some_and(|(own, others)| own != others);
    match () {
        _ if handles_interrupts => Rule::IrqOnCriticalCpu,
        _ if is_queue_task(case.totals(other)) || delays_queue => Rule::SqTaskContention,
        _ if is_in_same_collapse => Rule::MaskCollapsed,
        _ if role == Some(Role::Loader) => Rule::IoSharesCompute,
        _ if is_of_other_rank
            && case.machine.is_confining(&encounter.mask)
            && case.machine.is_confining(&blame.mask) =>
        {
            Rule::RanksOverlap
        }
        _ => Rule::CriticalThreadWaits,
    }
}

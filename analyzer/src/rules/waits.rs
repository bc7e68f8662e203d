//! Gives each measured wait to the one rule whose cause bears most of the blame, and words it.

use std::collections::BTreeMap;

use language::sentences;
use schema::host::{Role, format_duration_us};

use super::{
    Finding, Rule, Severity,
    context::{Context, Wait},
    culprits::{CulpritGroup, clauses, culprit_groups},
    masks::{collapsed_mask, is_heaped_on_isolated, oversubscribed_pools},
    wording::{cpu_list, percent, sentence},
};
use crate::{
    ids::ThreadIndex,
    model::{
        evidence::{
            contention::{Blame, Contention},
            occupancy::Holder,
        },
        key_threads::is_queue_task,
    },
    thresholds::{IDLE_CPU_WARNING_SHARE, LEAST_LOSS_US},
};

pub fn attribute<'a>(cx: &Context<'a>) -> Vec<Wait<'a>> {
    cx.evidence.waits.iter().filter_map(|(thread, contention)| Wait::new(cx, *thread, contention)).collect()
}

impl<'a> Wait<'a> {
    /// `None` if it is too short to mention.
    fn new(cx: &Context, thread: ThreadIndex, contention: &'a Contention) -> Option<Self> {
        let mut severity = cx.severity(&contention.incidents)?;
        let mut lost_us_by_rule = BTreeMap::<Rule, f64>::new();
        for (&holder, blame) in &contention.blame {
            *lost_us_by_rule.entry(rule_for(cx, thread, contention, holder, blame)).or_default() += blame.lost_us;
        }
        let rule = lost_us_by_rule.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?.0;
        if contention.share_of(|holder, _| holder == Holder::Nobody) > 0.5 {
            let incidents = &contention.incidents;
            let is_large = incidents.share() >= IDLE_CPU_WARNING_SHARE && incidents.lost_us() >= 4 * LEAST_LOSS_US;
            severity = severity.min(if is_large { Severity::Critical } else { Severity::Note });
        }
        Some(Self { thread, contention, rule, severity })
    }

    pub fn groups(&self, cx: &Context) -> Vec<CulpritGroup<'a>> {
        culprit_groups(cx, self.contention, self.thread)
    }

    pub fn finding(&self, cx: &Context) -> Finding {
        let Contention { incidents, mask, cpus, .. } = self.contention;
        let groups = self.groups(cx);
        let waited = t!(
            "{who} waited for a CPU {share} of the time, {when}.",
            who = cx.who(self.thread),
            share = percent(incidents.share()),
            when = cx.when(incidents)
        );
        let (is_confined, others_ran) = (cx.confinement(mask), clauses(cx, &groups, self.thread));
        let place = match mask.intersection(&cx.machine.online).len() {
            1 => t!("It {is_confined}, where {others_ran}.", is_confined, others_ran),
            _ if self.contention.is_mask_full() => {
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
            lost = format_duration_us(incidents.lost_us()),
            measured = format_duration_us(cx.model.activity.measured_us)
        );
        let masks = cx.totals(self.thread).former_masks.iter();
        let change = masks
            .filter(|(_, was)| was != mask)
            .rfind(|(at_us, _)| incidents.extent().is_some_and(|all| *at_us <= all.to_us));
        let change = change.map(|(at_us, was)| t!("Its mask was {was} until {time}.", was, time = cx.at(*at_us)));
        Finding::measured(self.rule, self.severity, sentence(summary))
            .with_loss(self.thread, incidents)
            .with_culprit_groups(cx, self.contention, &groups)
            .with_evidence([lost].into_iter().chain(change))
    }
}

/// The selected threads' waits that went to `rule`.
pub fn waits_of<'a>(cx: &'a Context, rule: Rule) -> impl Iterator<Item = &'a Wait<'a>> {
    cx.waits.iter().filter(move |wait| wait.rule == rule && cx.shows(wait.thread))
}

fn rule_for(cx: &Context, victim: ThreadIndex, contention: &Contention, holder: Holder, blame: &Blame) -> Rule {
    let other = match holder {
        Holder::Thread(other) => other,
        Holder::Interrupts => return Rule::IrqOnCriticalCpu,
        Holder::Hypervisor => return Rule::CpuStolen,
        _ => return Rule::CriticalThreadWaits,
    };
    let role = cx.model.jobs.roles[other];
    let handles_interrupts = cx.process(cx.process_of(other)).is_kernel
        && [&b"ksoftirqd/"[..], b"irq/"].iter().any(|prefix| cx.totals(other).thread.name.starts_with(prefix));
    let delays_queue = is_queue_task(cx.totals(victim)) && matches!(role, Some(Role::Main | Role::Dispatch));
    let is_in_same_collapse = collapsed_mask(cx, &contention.mask)
        .filter(|crowded| 2 * crowded.incidents.length_us() >= contention.incidents.length_us())
        .is_some_and(|crowded| [victim, other].iter().all(|thread| crowded.wait_us_by_thread.contains_key(thread)));
    let is_of_other_rank = cx.rank_index(victim).zip(cx.rank_index(other)).is_some_and(|(own, others)| own != others);
    let is_in_pool = oversubscribed_pools(cx).any(|(_, pools)| {
        pools.wait_us_by_thread.contains_key(&other) && pools.incidents.overlaps(&contention.incidents)
    });
    match () {
        _ if handles_interrupts => Rule::IrqOnCriticalCpu,
        _ if is_heaped_on_isolated(cx, contention) => Rule::CriticalThreadWaits,
        _ if is_in_pool => Rule::PoolOversubscribed,
        _ if is_queue_task(cx.totals(other)) || delays_queue => Rule::SqTaskContention,
        _ if is_in_same_collapse => Rule::MaskCollapsed,
        _ if role == Some(Role::Loader) => Rule::IoSharesCompute,
        _ if is_of_other_rank && cx.machine.is_confining(&contention.mask) && cx.machine.is_confining(&blame.mask) => {
            Rule::RanksOverlap
        }
        _ => Rule::CriticalThreadWaits,
    }
}

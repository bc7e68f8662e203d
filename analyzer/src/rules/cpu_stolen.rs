//! The hypervisor gives the job's CPUs to other guests.

use super::{
    Finding, Rule,
    context::Context,
    waits::waits_of,
    wording::{percent, sentence},
};
use crate::{ids::ThreadIndex, model::incidents::Incidents};

pub fn judge(cx: &Context) -> Vec<Finding> {
    let finding = |(&thread, incidents): (&ThreadIndex, &Incidents)| {
        let summary = t!(
            "The hypervisor took {share} of the time from {who}, {when}.",
            share = percent(incidents.share()),
            who = cx.who(thread),
            when = cx.when(incidents)
        );
        Some(
            Finding::measured(Rule::CpuStolen, cx.severity(incidents)?, sentence(summary)).with_loss(thread, incidents),
        )
    };
    let stolen = cx.budgets().flat_map(|(_, budget)| &budget.stolen).filter_map(finding);
    let remedy = t_str!(
        "Binding will not help. Ask the hypervisor's owner for dedicated CPUs, or move this virtual machine to a \
         host with room."
    );
    let queued = waits_of(cx, Rule::CpuStolen).map(|wait| wait.finding(cx));
    stolen.chain(queued).map(|finding| finding.with_remedy(remedy)).collect()
}

//! Holds a finding against the job's own speed, which has the last word on how much it matters.

use super::{Basis, Finding, Rule, Severity, context::Context, wording::percent};
use crate::{
    model::incidents::{Incident, Incidents},
    thresholds::{
        FELT_SHARE, FULLY_FED_PCT, INCIDENT_SHARE, LEAST_COMPARED_STEPS, LEAST_COMPARED_US, UNFELT_SHARE, WELL_FED_PCT,
    },
};

pub fn weigh(cx: &Context, mut finding: Finding) -> Finding {
    let jobs = || finding.victims.iter().filter_map(|victim| cx.model.jobs.rank_of(cx.process_of(victim.thread)));
    let is_of_job = jobs().next().is_none() || jobs().any(|rank| cx.pace.is_of(rank.job));
    if cx.pace.steps.is_none() || !is_of_job || finding.rule == Rule::UnexplainedSlowdown {
        return finding;
    }
    // What holds throughout is in the usual steps too, and is not why some are slow.
    finding.is_felt = cx.is_felt(&finding.incidents);
    if finding.loss().is_none() || finding.basis == Basis::Exposure {
        return finding;
    }
    if finding.is_felt
        && finding.rule != Rule::Straggler
        && let Some(severity) = cx.severity(&slow_steps_caused(cx, &finding))
    {
        finding.severity = finding.severity.max(severity);
    }
    match speed_share(cx, &finding.incidents) {
        Some(share) if share >= FELT_SHARE && !finding.is_felt => {
            finding.severity = finding.severity.min(Severity::warning_if(share < UNFELT_SHARE));
            finding.evidence.push(t!("The job's steps were about as fast then as at other times."));
        }
        Some(share) if share < FELT_SHARE => {
            finding.evidence.push(t!("Meanwhile the job made {share} of its usual speed.", share = percent(share)))
        }
        None if !finding.rule.is_beyond_binding() && are_devices_fed(cx, &finding) => {
            finding.severity = Severity::Note;
            finding.evidence.push(t!("Its device stayed well fed meanwhile."));
        }
        _ => {}
    }
    finding
}

/// The losses in the job's steps for which the finding accounts.
fn slow_steps_caused(cx: &Context, finding: &Finding) -> Incidents {
    let mut caused = Incidents::default();
    for loss in cx.pace.losses.iter().map(|loss| loss.incident()) {
        if loss.is_accounted_for_by(finding.lost_within_us(loss, cx.model.window)) {
            caused.add(loss);
        }
    }
    caused
}

/// The job's rate in these incidents against that outside. `None` unless there are enough steps on both sides.
fn speed_share(cx: &Context, incidents: &Incidents) -> Option<f64> {
    // The dates of the incidents that were dropped are unknown.
    (incidents.count() == incidents.list().len()).then_some(())?;
    let (mut inside, mut outside) = ((0.0, 0, 0), (0.0, 0, 0));
    for item in &cx.pace.progress {
        let overlap_us = incidents.overlap_us(Incident { from_us: item.from_us, to_us: item.to_us, lost_us: 0 });
        let is_other_slow_spell = overlap_us == 0 && cx.pace.is_slow_at(item.from_us.midpoint(item.to_us));
        if !is_other_slow_spell {
            let side = if 2 * overlap_us > item.length_us() { &mut inside } else { &mut outside };
            *side = (side.0 + item.amount, side.1 + item.length_us(), side.2 + 1);
        }
    }
    let rate = |(amount, length_us, count): (f64, u64, usize)| {
        (length_us >= LEAST_COMPARED_US && count >= LEAST_COMPARED_STEPS).then(|| amount / length_us as f64)
    };
    Some(rate(inside)? / rate(outside)?)
}

/// A rank that is late leaves its own device idle, whatever its peers' do. A well-fed one bounds what a small wait costs,
/// and it takes a full one to clear a large wait.
fn are_devices_fed(cx: &Context, finding: &Finding) -> bool {
    let is_small = !finding.is_felt && finding.loss().is_some_and(|loss| loss.share < INCIDENT_SHARE);
    let least_pct = if is_small { WELL_FED_PCT } else { FULLY_FED_PCT };
    finding.victims.iter().all(|victim| {
        let rank = cx.model.jobs.rank_of(cx.process_of(victim.thread));
        rank.and_then(|rank| cx.device_busy_share(rank, &finding.incidents))
            .is_some_and(|share| 100.0 * share >= least_pct)
    })
}

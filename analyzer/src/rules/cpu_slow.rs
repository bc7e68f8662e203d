//! A busy CPU runs far below its rated clock, or heat slows it.

use super::{
    Finding, Rule, Severity,
    context::Context,
    wording::{cpu_list, sentence},
};
use crate::{
    ids::ThreadIndex,
    model::evidence::clocks::{SlowClock, cpufreq_file},
    thresholds::SLOW_CLOCK_SHARE,
};

pub fn judge(cx: &Context) -> Vec<Finding> {
    let slow = cx.evidence.clocks.by_thread.iter().filter(|&(&thread, _)| cx.shows(thread) && cx.is_active(thread));
    slow.filter_map(|(&thread, slow)| finding(cx, thread, slow)).collect()
}

fn finding(cx: &Context, thread: ThreadIndex, slow: &SlowClock) -> Option<Finding> {
    let ghz = |khz: u64| format!("{:.1}", khz as f64 / 1e6);
    let summary = t!(
        "{who} ran on {cpus} at as little as {clock} GHz of {rated} GHz, {when}.",
        who = cx.who(thread),
        cpus = cpu_list(&slow.cpus),
        clock = ghz(slow.slowest.khz),
        rated = ghz(slow.slowest.rated_khz),
        when = cx.when(&slow.incidents)
    );
    let setting = |name| cx.model.hardware.facts.text(&cpufreq_file(slow.cpus.iter().next()?, name));
    let cap_khz = setting("scaling_max_freq").and_then(|khz| khz.parse::<u64>().ok());
    let cap_khz = cap_khz.filter(|&khz| khz as f64 <= SLOW_CLOCK_SHARE * slow.slowest.rated_khz as f64);
    let remedy = match (cap_khz, setting("scaling_governor").filter(|&governor| governor != "performance")) {
        _ if slow.is_hot => {
            t!("The CPU was throttled for heat. Check the cooling: fans, airflow and the room's temperature.")
        }
        (Some(khz), _) => t!(
            "The clock has a cap of {cap} GHz in scaling_max_freq. Raise it; if it falls again, look at the cooling.",
            cap = ghz(khz)
        ),
        (None, Some(governor)) => t!(
            "The governor is {governor}. Try `cpupower frequency-set -g performance`.",
            governor = schema::host::printable(governor)
        ),
        (None, None) => t!("Linux asks for the full clock. Look for a power cap in the firmware, and at the cooling."),
    };
    // Heat comes in bursts that a reading of the clock may miss.
    let finding = match cx.severity(&slow.incidents) {
        Some(severity) if severity > Severity::Note || !slow.is_hot => {
            Finding::measured(Rule::CpuSlow, severity, sentence(summary)).with_loss(thread, &slow.incidents)
        }
        _ if slow.is_hot => Finding::exposure(Rule::CpuSlow, Severity::Warning, sentence(summary))
            .with_victims([thread])
            .with_incidents(&slow.incidents),
        _ => return None,
    };
    let basis = t!("The clock is read every 10 s. The loss is what the same work would have saved at the rated one.");
    Some(finding.with_evidence([basis]).with_remedy(remedy))
}

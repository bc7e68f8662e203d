//! Copies with no kernel beside them dominate a device's busy time. This rule judges a trace, not a recording.

use language::{listed, sentences};
use parsers::traces::Route;

use super::{
    Finding, Rule, Severity,
    finding::{OverlapLimit, TraceLoss},
    wording::percent,
};
use crate::{
    model::trace::{Copies, DeviceTrace, Trace, duration, speed},
    thresholds::{COPY_BOUND_SHARE, CRITICAL_SHARE, WARNING_SHARE},
};

pub fn overlap_limit(device: &DeviceTrace) -> OverlapLimit {
    let totals = &device.totals;
    let others_ns = totals.other_than_copy_ns.max(totals.idle_ns);
    let span_ns = totals.copy_ns_by_route.into_iter().fold(others_ns, i64::max);
    let gain = |shortest_ns: i64| (device.span.length_ns() - shortest_ns) as f64 / shortest_ns.max(1) as f64;
    OverlapLimit { span_ns, gain: gain(span_ns), gain_with_one_engine: gain(others_ns.max(totals.copy_ns)) }
}

/// `None` if the device is not bound by its copies.
pub fn severity(device: &DeviceTrace) -> Option<Severity> {
    let exposed_ns = device.totals.exposed_copy_ns;
    let is_bound = exposed_ns > 0 && exposed_ns as f64 >= COPY_BOUND_SHARE * device.totals.busy_ns as f64;
    let lost = device.share_of_span(exposed_ns);
    is_bound.then(|| match lost >= CRITICAL_SHARE && overlap_limit(device).gain >= WARNING_SHARE {
        true => Severity::Critical,
        false => Severity::warning_if(lost >= WARNING_SHARE),
    })
}

/// Idle and busy times that are closer than this are alike.
const PLAINLY_LONGER_FACTOR: f64 = 1.25;

pub fn judge(trace: &Trace) -> Vec<Finding> {
    finding(trace).into_iter().collect()
}

/// It describes the worst device, and names the others.
fn finding(trace: &Trace) -> Option<Finding> {
    let bound: Vec<_> = trace.devices.iter().filter_map(|device| Some((severity(device)?, device))).collect();
    let &(severity, worst) =
        bound.iter().rev().max_by_key(|(severity, device)| (*severity, device.totals.exposed_copy_ns))?;
    // A small loss is no reason to name a device beside another's large one.
    let named = bound.iter().filter(|(own, _)| *own > Severity::Note || severity == Severity::Note).map(|one| one.1);
    let others: Vec<String> = named.clone().filter(|device| device.id != worst.id).map(DeviceTrace::label).collect();
    let (totals, ceiling) = (&worst.totals, overlap_limit(worst));
    let share = |time_ns| percent(worst.share_of_span(time_ns));
    let summary = [
        t!(
            "On {device}, copies took {copy} of the time and compute {compute}; for {exposed} a copy ran with no \
             kernel beside it.",
            device = worst.label(),
            copy = share(totals.copy_ns),
            compute = share(totals.compute_ns),
            exposed = share(totals.exposed_copy_ns)
        ),
        t!("Overlapping could give at most {gain} more throughput.", gain = percent(ceiling.gain)),
        if others.is_empty() { String::new() } else { t!("The same holds for {devices}.", devices = listed(others)) },
    ];
    let main = worst.copies.iter().max_by_key(|copies| copies.time_ns)?;
    let finding = Finding::measured(Rule::CopyBound, severity, sentences(summary));
    let lost_ns = totals.exposed_copy_ns;
    Some(Finding {
        devices: named.map(|device| device.id).collect(),
        trace_loss: Some(TraceLoss { span: worst.span, lost_ns, share: worst.share_of_span(lost_ns), limit: ceiling }),
        ..finding.with_evidence(evidence(worst, main, ceiling)).with_remedy(remedy(worst, main, ceiling))
    })
}

fn evidence(device: &DeviceTrace, main: &Copies, ceiling: OverlapLimit) -> Vec<String> {
    let limit = match ceiling.span_ns {
        span_ns if span_ns == main.time_ns => t!("the copies ({direction})", direction = main.route.label()),
        span_ns if span_ns == device.totals.idle_ns => t!("whatever the device now idles for"),
        _ => t!("the kernels"),
    };
    let best = t!(
        "With everything overlapped, {span} would shrink to {shortest}, the time of {limit}.",
        span = duration(device.span.length_ns()),
        shortest = duration(ceiling.span_ns),
        limit
    );
    let [gain, lesser_gain] = [ceiling.gain, ceiling.gain_with_one_engine].map(percent);
    let one_engine = (gain != lesser_gain)
        .then(|| t!("If the device makes only one copy at a time, the most is {gain}.", gain = lesser_gain));
    let rate = main
        .bytes_per_s()
        .map(|rate| t!("The copies ({direction}) moved {speed}.", direction = main.route.label(), speed = speed(rate)));
    let pageable = is_mostly_pageable(main).then(|| {
        t!("Most of their time went to pageable memory, which is slower than pinned memory and holds up the caller.")
    });
    [Some(best), one_engine, rate, pageable].into_iter().flatten().collect()
}

fn is_mostly_pageable(copies: &Copies) -> bool {
    copies.sizes.pageable_ns > copies.time_ns / 2
}

fn remedy(device: &DeviceTrace, main: &Copies, ceiling: OverlapLimit) -> String {
    let advice = match main.route {
        _ if device.totals.idle_ns as f64 > PLAINLY_LONGER_FACTOR * device.totals.busy_ns as f64 => {
            t!("The device idles for longer than it works, so look first at what the host does in the gaps: \
             `analyzer report BUNDLE --trace FILE`.")
        }
        Route::DeviceToDevice => {
            t!("These copies stay on the device. Avoid them: work in place, and on views instead of clones.")
        }
        _ if ceiling.gain < WARNING_SHARE => {
            t!("Overlapping has little left to give. Move fewer bytes: keep data on the device, or use smaller types.")
        }
        _ => t!(
            "Double-buffer: copy the next batch on a second stream or queue while this one is computed. Beyond that, \
             move fewer bytes."
        ),
    };
    let pinning = is_mostly_pageable(main)
        .then(|| t!("Pin the host's buffers (in PyTorch, `pin_memory=True` and `non_blocking=True`)."));
    sentences([advice].into_iter().chain(pinning))
}

//! Each device's work, its gaps and the threads that feed it, on one time axis.

use std::cmp::Reverse;

use anyhow::Result;
use schema::host::DeviceId;

use super::{Gap, explanation::label, fine_offset};
use crate::{
    analysis::Analysis,
    format::{offset, seconds},
    ids::ThreadIndex,
    model::{
        device_gaps::{Alignment, HostActivity, HostThreads},
        trace::DeviceTrace,
    },
    replay::window::Window,
    views::{
        marks::mark_rows,
        strips::{STRIP_PX, Strip},
    },
};

const DEVICE_COLUMNS: usize = 480;
const HOST_COLUMNS: u64 = 240;
const THREADS_OF_ONE_DEVICE: usize = 6;
const THREADS_OF_EACH_OF_MANY: usize = 2;
const MAX_TICKS: u64 = 10;

/// The least room between the numbers of two gaps, as a share of the axis.
const NUMBER_SHARE: f64 = 0.02;

pub fn strips(
    analysis: &Analysis,
    fed: &[(&DeviceTrace, HostThreads)],
    alignment: Alignment,
    axis: Window,
    gaps: &[Gap],
) -> Result<Vec<Strip>> {
    let edge_us = |column: u64| {
        axis.from_us + (u128::from(axis.length_us()) * u128::from(column) / u128::from(HOST_COLUMNS)) as u64
    };
    let stretch =
        |column: u64| Window { from_us: edge_us(column), to_us: edge_us(column + 1).max(edge_us(column) + 1) };
    let mut activities: Vec<HostActivity> = (fed.iter())
        .flat_map(|(_, host_threads)| {
            (0..HOST_COLUMNS).map(move |column| HostActivity::new(stretch(column), host_threads))
        })
        .collect();
    HostActivity::gather(&analysis.model, &mut activities)?;

    let mut strips = Vec::new();
    for ((device, host_threads), activities) in fed.iter().zip(activities.chunks(HOST_COLUMNS as usize)) {
        let shares = device.shares(alignment.in_trace(axis), DEVICE_COLUMNS).into_iter();
        let columns: Vec<_> =
            shares.map(|shares| shares.map(|all| [all.compute, all.communication, all.copy])).collect();
        strips.extend(numbered(gaps, device.id, axis));
        strips.push(Strip::stacked(device.label(), 2.0 * STRIP_PX, ["compute", "communication", "copying"], &columns));
        let most = if fed.len() == 1 { THREADS_OF_ONE_DEVICE } else { THREADS_OF_EACH_OF_MANY };
        strips.extend(thread_strips(analysis, host_threads, activities, most));
    }
    strips.extend(mark_rows(&analysis.model.recording, &analysis.marks, axis).into_iter().map(Strip::of_marks));
    strips.push(ticks(analysis, axis));
    Ok(strips)
}

fn share_of(axis: Window, at_us: u64) -> f64 {
    (at_us.saturating_sub(axis.from_us) as f64 / axis.length_us() as f64).min(1.0)
}

fn numbered(gaps: &[Gap], device: DeviceId, axis: Window) -> Option<Strip> {
    let (mut strip, mut taken) = (Strip::new(t!("Longest gaps"), STRIP_PX), Vec::<f64>::new());
    for (gap, number) in gaps.iter().zip(1..).filter(|(gap, _)| gap.device == device) {
        let [from, to] = [gap.window.from_us, gap.window.to_us].map(|at_us| share_of(axis, at_us));
        strip.add((from, to), (STRIP_PX - 3.0, 3.0), "idle-gap").describe(gap.explanation.host.clone());
        let middle = from.midpoint(to);
        if taken.iter().all(|other| (other - middle).abs() >= NUMBER_SHARE) {
            taken.push(middle);
            strip.write(middle, number.to_string(), "middle");
        }
    }
    (!taken.is_empty()).then_some(strip)
}

/// The critical threads that wanted a CPU most, and a loader if there is room.
fn thread_strips(
    analysis: &Analysis,
    host_threads: &HostThreads,
    activities: &[HostActivity],
    most: usize,
) -> Vec<Strip> {
    let weight = |thread: &ThreadIndex| {
        let times = activities.iter().filter_map(|activity| activity.by_thread.get(thread));
        Reverse(times.map(|one| one.run_us + 4 * (one.wait_us.unwrap_or(0) + one.blocked_us)).sum::<u64>())
    };
    let heaviest = |threads: &[ThreadIndex], count: usize| {
        let mut threads = threads.to_vec();
        threads.sort_by_cached_key(weight);
        threads.into_iter().take(count).filter(|thread| weight(thread).0 > 0)
    };
    let strip = |thread: ThreadIndex| {
        let shares = |activity: &HostActivity| {
            let one = activity.by_thread.get(&thread)?;
            let run = activity.share(one.run_us);
            let wait = activity.share(one.wait_us.unwrap_or(0)).min(1.0 - run);
            Some([run, wait, activity.share(one.blocked_nearby_us).min(1.0 - run - wait)])
        };
        Strip::stacked(
            label(analysis, thread),
            STRIP_PX + 4.0,
            ["run-soft", "wait", "blocked"],
            &Vec::from_iter(activities.iter().map(shares)),
        )
    };
    heaviest(&host_threads.critical, most).chain(heaviest(&host_threads.loaders, 2)).take(most).map(strip).collect()
}

fn ticks(analysis: &Analysis, axis: Window) -> Strip {
    let mut strip = Strip::new(String::new(), STRIP_PX);
    let decimal = (3..7).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    let mut steps_us = decimal.chain([10, 30, 60, 120, 300, 600].map(|step_s| step_s * 1_000_000));
    let step_us =
        steps_us.find(|step_us| axis.length_us() / step_us < MAX_TICKS).unwrap_or(axis.length_us() / MAX_TICKS);
    let [from_us, to_us] = [axis.from_us, axis.to_us].map(|at_us| analysis.model.recording.offset_us(at_us));
    for offset_us in (from_us.next_multiple_of(step_us)..=to_us).step_by(step_us as usize) {
        let text = if step_us < 100_000 { fine_offset(offset_us) } else { offset(seconds(offset_us)) };
        strip.write(share_of(axis, analysis.model.recording.whole.from_us + offset_us), text, "middle");
    }
    strip
}

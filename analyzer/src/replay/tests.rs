use std::fs::File;

use proptest::{prelude::*, test_runner::RngSeed};
use schema::bundle::*;

use super::{recording::Recording, threads, times::TimeSpec, window::Window};

const SECOND_US: u64 = 1_000_000;

/// One thread, sampled each second from 2026-01-01 23:59:55 at UTC+8: its state, and its total run and wait in ms.
/// The state `!` is `R` on a CPU.
fn recording(samples: &[(char, u64, u64)]) -> Recording {
    let header = Header {
        interval_us: SECOND_US,
        ticks_per_s: 100,
        start_unix_us: 1_767_283_195_000_000,
        utc_offset_s: 8 * 3600,
        ..Header::default()
    };
    let mut encoder = Encoder::new(header.clone());
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::to_stream(Box::new(file.reopen().unwrap()), &header).unwrap();
    for (second, &(state, run_ms, wait_ms)) in (0..).zip(samples) {
        let mut thread = Thread::new(TaskId { tid: 5, start_ticks: 1 }, 5);
        thread.set(Field::State, Some(if state == '!' { 'R' } else { state }.into()));
        thread.set(Field::IsOnCpu, Some((state == '!').into()));
        thread.set(Field::RunUs, Some(run_ms * 1000));
        thread.set(Field::WaitUs, Some(wait_ms * 1000));
        // Clock ticks may move later than the run time that they count.
        thread.set(Field::UserTicks, Some(second / 2));
        encoder.add_threads(ThreadSample { at_us: second * SECOND_US, exited: vec![], updated: vec![thread] });
        writer.append(encoder.take_blocks().unwrap()).unwrap();
    }
    Recording::new(Reader::open(File::open(file.path()).unwrap()).unwrap()).unwrap()
}

fn waits_ms(recording: &Recording, window: Window) -> Vec<u64> {
    let mut waits_ms = Vec::new();
    threads::ThreadReplay::prepare(&recording.reader, window, |_| {})
        .unwrap()
        .play(&recording.reader, |interval, _| {
            if interval.is_measured {
                waits_ms.push(interval.changes.first().map_or(0, |change| change.wait_us.unwrap() / 1000));
            }
            Ok::<_, Error>(())
        })
        .unwrap();
    waits_ms
}

fn all_waits_ms(samples: &[(char, u64, u64)]) -> Vec<u64> {
    let recording = recording(samples);
    waits_ms(&recording, recording.whole)
}

#[test]
fn a_lump_is_spread_backwards_even_from_past_the_window() {
    let samples = [('S', 0, 0), ('S', 0, 0), ('S', 0, 0), ('S', 0, 0), ('S', 100, 2400), ('S', 100, 2400)];
    assert_eq!(all_waits_ms(&samples), [0, 500, 1000, 900, 0]);
    assert_eq!(waits_ms(&recording(&samples), Window { from_us: SECOND_US, to_us: 3 * SECOND_US }), [500, 1000]);
}

#[test]
fn runnable_with_frozen_counters_is_waiting_and_is_not_counted_twice() {
    assert_eq!(all_waits_ms(&[('S', 0, 0), ('R', 0, 0), ('R', 0, 0), ('R', 0, 0)]), [0, 1000, 1000]);
    assert_eq!(all_waits_ms(&[('R', 0, 0), ('R', 0, 0), ('R', 0, 0), ('S', 5, 2300)]), [1000, 1000, 300]);
}

#[test]
fn running_with_frozen_counters_is_not_waiting() {
    assert_eq!(all_waits_ms(&[('!', 0, 0), ('!', 0, 0), ('!', 2000, 0)]), [0, 0]);
}

#[test]
fn wait_from_before_the_recording_is_left_out() {
    assert_eq!(all_waits_ms(&[('R', 0, 0), ('R', 0, 0), ('R', 200, 60_000)]), [1000, 800]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// A thread that sleeps, waits and runs in turn, credited as the kernel does it.
    #[test]
    fn spreading_keeps_the_total_and_fits_every_interval(phases in prop::collection::vec((0..1500u64, 0..4000u64, 1..1500u64), 1..12)) {
        let mut by_ms = vec![('S', 0, 0)];
        for (sleep_ms, wait_ms, run_ms) in phases {
            let (_, run, wait) = by_ms[by_ms.len() - 1];
            by_ms.extend((0..sleep_ms).map(|_| ('S', run, wait)).chain((0..wait_ms).map(|_| ('R', run, wait))));
            by_ms.extend((1..=run_ms).map(|ms| ('R', run + ms, wait + wait_ms)));
        }
        let (_, total_run_ms, total_wait_ms) = by_ms[by_ms.len() - 1];
        let samples: Vec<_> = by_ms.into_iter().step_by(1000).chain([('S', total_run_ms, total_wait_ms)]).collect();
        let waits_ms = all_waits_ms(&samples);
        prop_assert_eq!(waits_ms.iter().sum::<u64>(), total_wait_ms);
        prop_assert!(samples.windows(2).zip(waits_ms).all(|(pair, wait_ms)| pair[1].1 - pair[0].1 + wait_ms <= 1000));
    }
}

#[test]
fn times_are_offsets_or_the_host_s_clock() {
    let recording = recording(&[('S', 0, 0); 131]);
    let time = |text: &str| text.parse::<TimeSpec>().unwrap();
    let seconds = |window: Window| (window.from_us / SECOND_US, window.to_us / SECOND_US);
    for text in ["70", "1m10s", "1:10", "-60s", "00:01:05", "0:01:05", "2026-01-02 00:01:05", "2026-01-01T16:01:05Z"] {
        assert_eq!(seconds(Window::between(&recording, Some(time(text)), None).unwrap()), (70, 130), "{text}");
    }
    for (text, expected) in
        [("0", (0, 1)), ("60", (59, 60)), ("60.5", (60, 61)), ("23:59:58", (2, 3)), ("-0s", (129, 130))]
    {
        assert_eq!(seconds(Window::at(&recording, time(text)).unwrap()), expected, "{text}");
    }
    assert_eq!(seconds(Window::between(&recording, Some(time("23:00:00")), Some(time("1h"))).unwrap()), (0, 130));
    assert_eq!(seconds(Window::between(&recording, Some(time("3.1")), Some(time("3.2"))).unwrap()), (3, 4));
    assert!(Window::at(&recording, time("10m")).unwrap_err().to_string().contains("outside the recording"));
    assert!(Window::between(&recording, Some(time("9")), Some(time("3"))).is_err());
    assert!("soon".parse::<TimeSpec>().is_err());
}

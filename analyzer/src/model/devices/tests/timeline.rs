use std::fs::File;

use schema::{
    bundle::{CounterSample, CounterStream, Encoder, Header, Reader, Writer},
    host::DeviceId,
};

use super::*;
use crate::replay::{tool_runs, window::Window};

const SECOND_US: u64 = 1_000_000;

fn at(second: u64, run: ToolRun) -> ToolRun {
    ToolRun { at_us: second * SECOND_US, duration_us: 0, ..run }
}

/// Each card's health and load, from card 0 on.
fn npus(second: u64, cards: &[(&str, u32)]) -> ToolRun {
    let mut text = "| NPU  Name | Health |\n| Chip | Bus-Id | AICore(%) |\n".to_owned();
    for (card, (health, pct)) in cards.iter().enumerate() {
        text += &format!("| {card}  910B3 | {health} |\n| 0 | 0000:0{card}:00.0 | {pct} |\n");
    }
    at(second, run("npu-smi info", &text))
}

fn gpu_health(second: u64, rows: &str) -> ToolRun {
    let header = "index, clocks_event_reasons.active, ecc.errors.uncorrected.volatile.total";
    at(second, run("nvidia-smi --query-gpu=health", &format!("{header}\n{rows}")))
}

fn timeline_of(devices: &Devices, from_s: u64, to_s: u64, fill: impl FnOnce(&mut Encoder)) -> DeviceTimeline {
    let header = Header { interval_us: SECOND_US, ticks_per_s: 100, ..Header::default() };
    let (mut encoder, file) = (Encoder::new(header.clone()), tempfile::NamedTempFile::new().unwrap());
    fill(&mut encoder);
    let mut writer = Writer::to_stream(Box::new(file.reopen().unwrap()), &header).unwrap();
    writer.append(encoder.take_blocks().unwrap()).unwrap();
    let reader = Reader::open(File::open(file.path()).unwrap()).unwrap();
    let window = Window { from_us: from_s * SECOND_US, to_us: to_s * SECOND_US };
    let mut builder = DeviceTimelineBuilder::new(window);
    tool_runs::for_each_near(&reader, window, |run, place| builder.add_run(devices.read_run(run), place)).unwrap();
    builder.add_gauges(&reader, devices).unwrap();
    builder.finish(SECOND_US)
}

fn timeline(runs: &[ToolRun], from_s: u64, to_s: u64) -> DeviceTimeline {
    let fill = |encoder: &mut Encoder| runs.iter().for_each(|run| encoder.add_tool_run(run.clone()));
    timeline_of(&build(&two_nodes(), &runs[..1]), from_s, to_s, fill)
}

fn faults(timeline: &DeviceTimeline) -> Vec<String> {
    let describe = |fault: &DeviceFault| {
        let DeviceFault { device, kind, text, count, run_count, .. } = fault;
        let device = device.map(u32::from);
        let (first_s, last_s) = (fault.first_us / SECOND_US, fault.last_us / SECOND_US);
        format!("{device:?} {kind:?} {first_s}-{last_s} {count}/{run_count} {}", text.split([';', ',']).next().unwrap())
    };
    timeline.faults.iter().map(describe).collect()
}

fn loads(timeline: &DeviceTimeline, device: u32) -> Vec<(u64, f32)> {
    timeline.utilisation(DeviceId(device)).iter().map(|&(at_us, pct)| (at_us / SECOND_US, pct)).collect()
}

#[test]
fn load_covers_the_window_and_its_neighbours_but_no_outage() {
    let runs = [0, 2, 4, 6, 8, 60, 62].map(|second| npus(second, &[("OK", 0), ("OK", second as u32)]));
    let timeline = timeline(&runs, 3, 50);
    assert_eq!(loads(&timeline, 1), [(2, 2.0), (4, 4.0), (6, 6.0), (8, 8.0), (60, 60.0)]);
    let near = [4_900_000, 5_100_000, 14 * SECOND_US, 15 * SECOND_US]
        .map(|at_us| timeline.utilisation_near(DeviceId(1), at_us));
    assert_eq!(near, [Some(4.0), Some(6.0), Some(8.0), None]);
    assert_eq!((timeline.has_health, faults(&timeline), loads(&timeline, 7)), (true, vec![], vec![]));
}

#[test]
fn faults_are_dated_and_counted_within_the_window() {
    let runs = [
        npus(0, &[("Critical", 0), ("OK", 0)]),
        npus(2, &[("OK", 0), ("Warning", 0)]),
        npus(4, &[("Alarm", 0), ("Warning", 0)]),
        at(6, run("npu-smi info", "dcmi module initialize failed. ret is -8005")),
        npus(8, &[("OK", 0)]),
        at(8, run("npu-smi info -t topo", "This device does not support querying topo.")),
        ToolRun { outcome: ToolOutcome::Signalled(11), ..at(9, run("npu-smi info -m", "")) },
        npus(12, &[("Critical", 0), ("OK", 0)]),
    ];
    let expected = [
        "None ToolFailed 6-6 1/4 npu-smi info failed: the driver could not be opened (-8005)",
        "Some(0) Alarm 4-4 1/4 health is Alarm",
        "Some(1) Warning 2-4 2/4 health is Warning",
        "Some(1) Alarm 8-8 1/4 the vendor tool no longer lists it",
        "None ToolFailed 9-9 1/1 npu-smi info -m failed: it was ended by signal 11",
    ];
    assert_eq!(faults(&timeline(&runs, 1, 10)), expected);
}

#[test]
fn a_gpu_s_last_health_query_speaks_for_a_short_window_and_a_power_cap_is_no_fault() {
    let rows = "0, 0x0000000000000005, 0\n1, 0x0000000000000044, [N/A]\n2, 0x0000000000000000, 3\n\
                3, [GPU requires reset], [N/A]\nUnable to determine the device handle for GPU4: Unknown Error";
    let runs = [gpu_health(0, rows), gpu_health(120, "0, 0x0000000000000080, 1")];
    let expected = [
        "None ToolFailed 30-30 1/1 nvidia-smi --query-gpu failed: a GPU does not answer",
        "Some(1) Throttled 30-30 1/1 clocks are cut by hardware thermal slowdown",
        "Some(2) MemoryErrors 30-30 1/1 3 uncorrected ECC errors",
        "Some(3) Alarm 30-30 1/1 nvidia-smi shows [GPU requires reset]",
    ];
    assert_eq!(faults(&timeline(&runs, 30, 40)), expected);
    assert!(!timeline(&[gpu_health(0, "0, [N/A], [N/A]")], 0, 1).has_health);
}

#[test]
fn an_amd_gpu_s_load_comes_from_the_gauges() {
    let devices = build(&two_nodes().pci("pci0000:00/0000:03:00.0", "1002:74a1:120000", 0), &[]);
    let timeline = timeline_of(&devices, 5, 6, |encoder| {
        for second in 0..10 {
            let counters = [("pci/0000:03:00.0/gpu_busy_percent".to_owned(), vec![second * 10])].into();
            encoder.add_counters(CounterStream::Gauges, CounterSample { at_us: second * SECOND_US, counters });
        }
    });
    assert_eq!(loads(&timeline, devices.list[0].id.0), [(4, 40.0), (5, 50.0), (6, 60.0), (7, 70.0)]);
}

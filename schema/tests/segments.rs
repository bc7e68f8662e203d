//! Segments, second copies and deliberate gaps, in virtual time.

use std::{fs, io::Cursor};

use schema::bundle::*;

fn header() -> Header {
    Header { recording_id: 7, interval_us: 1_000_000, ticks_per_s: 100, ..Header::default() }
}

fn store(blocks: Vec<Block>) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::to_stream(Box::new(file.reopen().unwrap()), &header()).unwrap();
    writer.append(blocks).unwrap();
    fs::read(file).unwrap()
}

fn open(files: &[&[u8]]) -> Reader {
    Reader::open(Cursor::new(files.concat())).unwrap()
}

fn tick(encoder: &mut Encoder, second: u64) {
    let (at_us, mut thread) = (second * 1_000_000, Thread::new(TaskId { tid: 1, start_ticks: 0 }, 1));
    thread.set(Field::RunUs, Some(second));
    encoder.add_threads(ThreadSample { at_us, exited: vec![], updated: vec![thread] });
    encoder.add_counters(CounterStream::Host, CounterSample { at_us, counters: [("n".into(), vec![second])].into() });
}

fn run(second: u64, command: &str, status: i32) -> ToolRun {
    let (path, stdout, stderr) = Default::default();
    let (argv, outcome) = (vec![command.into()], ToolOutcome::Exited(status));
    ToolRun { at_us: second * 1_000_000, duration_us: 0, path, argv, outcome, stdout, stderr }
}

/// Four of ten seconds each.
fn segments() -> Vec<Vec<u8>> {
    let mut encoder = Encoder::new(header());
    encoder.replace_host_facts("s", 0, [("a".into(), FactValue::Denied)].into());
    encoder.add_tool_run(run(0, "once", 0));
    let segment = |number: u64| {
        let mut blocks = Vec::new();
        for second in number * 10..number * 10 + 10 {
            tick(&mut encoder, second);
            encoder.add_tool_run(run(second, "often", i32::from(second % 10 == 9)));
            blocks.extend(encoder.take_blocks().unwrap());
        }
        blocks.extend(encoder.end_segment(Ending { at_us: number, ..Ending::default() }).unwrap());
        store(blocks)
    };
    (0..4).map(segment).collect()
}

/// Each sample's second, negative after a gap.
fn seconds(reader: &Reader) -> Vec<i64> {
    let second = |decoded: Result<Decoded<ThreadSample>, Error>| {
        let Decoded { sample, follows_gap } = decoded.unwrap();
        assert_eq!(sample.updated[0].get(Field::RunUs), Some(sample.at_us / 1_000_000));
        sample.at_us as i64 / if follows_gap { -1_000_000 } else { 1_000_000 }
    };
    reader.thread_samples(0).map(second).collect()
}

fn all<T: Record + 'static>(reader: &Reader) -> Vec<T> {
    reader.records().map(Result::unwrap).collect()
}

#[test]
fn segments_join_in_any_order_and_each_stands_alone() {
    let [a, b, c, d] = &segments()[..] else { unreachable!() };
    let whole = open(&[d, a, c, b, a]);
    assert_eq!((seconds(&whole), whole.losses()), ((0..40).collect(), &[][..]));
    assert!(whole.counter_samples(CounterStream::Host, 0).all(|decoded| !decoded.unwrap().follows_gap));
    assert_eq!((all::<ToolRun>(&whole).len(), whole.ending().unwrap().unwrap().at_us), (41, 3));

    let alone = open(&[c]);
    assert_eq!((seconds(&alone), alone.damage()), ((20..30).collect(), Damage::default()));
    assert_eq!(all::<ToolRun>(&alone)[..3], [run(0, "once", 0), run(18, "often", 0), run(20, "often", 0)]);
    assert_eq!(all::<Fact>(&alone).len(), 1);
    assert_eq!(open(&[a, &b[..b.len() / 2]]).ending().unwrap(), None);
}

#[test]
fn absent_segments_are_one_gap() {
    let segments = segments();
    let reader = open(&[&segments[0], &segments[3]]);
    assert_eq!(seconds(&reader)[9..12], [9, -30, 31]);
    assert_eq!(reader.losses(), [Loss { what: Lost::Segments(1..=2), from_us: 9_000_000, to_us: 30_000_000 }]);
}

#[test]
fn no_flipped_byte_loses_what_is_recorded_once() {
    for intact in &segments()[..2] {
        for at in 12..intact.len() {
            let mut bytes = intact.clone();
            bytes[at] ^= 0x5a;
            let reader = open(&[&bytes]);
            assert!(reader.damage().lost_blocks <= 1 && !seconds(&reader).is_empty(), "{at}");
            assert_eq!((all::<Fact>(&reader).len(), &all::<ToolRun>(&reader)[0]), (1, &run(0, "once", 0)), "{at}");
        }
    }
}

#[test]
fn a_deliberate_gap_is_no_damage_and_dropped_blocks_cost_only_themselves() {
    let mut encoder = Encoder::new(header());
    tick(&mut encoder, 1);
    encoder.break_samples();
    tick(&mut encoder, 5);
    tick(&mut encoder, 6);
    let mut blocks = encoder.take_blocks().unwrap();
    let reader = open(&[&store(blocks.clone())]);
    assert_eq!((seconds(&reader), reader.losses()), (vec![1, -5, 6], &[][..]));

    tick(&mut encoder, 7);
    drop(encoder.take_blocks());
    encoder.restart_deltas();
    tick(&mut encoder, 8);
    blocks.extend(encoder.finish(Ending::default()).unwrap());
    assert_eq!(seconds(&open(&[&store(blocks)])), [1, -5, 6, -8]);
}

#[test]
fn two_recordings_with_one_id_are_not_mixed() {
    let mut other = Encoder::new(header());
    tick(&mut other, 99);
    let both = [segments().remove(0), store(other.take_blocks().unwrap())].concat();
    assert!(matches!(Reader::open(Cursor::new(both)), Err(Error::Mixed)));
}

#[test]
fn each_segment_has_the_latest_source_of_its_steps() {
    let mut encoder = Encoder::new(header());
    let source = StepSource { id: 3, path: Some("/log".into()), writer_pids: vec![812], ..StepSource::default() };
    encoder.update_step_source(StepSource { writer_pids: vec![], ..source.clone() });
    encoder.update_step_source(source.clone());
    let step =
        |at_us| Step { at_us, source: 3, line_count: 1, counter: Some(at_us), value: Some(2.5), ..Step::default() };
    let [first, second] = [0, 1].map(|second| {
        tick(&mut encoder, second);
        encoder.add_step(step(second));
        store(encoder.end_segment(Ending::default()).unwrap())
    });
    assert_eq!(all::<StepSource>(&open(&[&second])), [source]);
    assert_eq!(all::<Step>(&open(&[&first, &second])), [step(0), step(1)]);
}

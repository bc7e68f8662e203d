//! The recorder's parsers of /proc. Any process can choose some of that text, and `--root` all of it.
#![no_main]

use recorder::{counter_text, task_text::*};
use schema::bundle::Counters;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    Schedstat::parse(input);
    keyed_value(input, "voluntary_ctxt_switches").and_then(number);
    if let Some(stat) = Stat::parse(input) {
        let _ = (stat.state(), stat.nice_plus_20(), stat.get(Stat::BLOCK_IO_TICKS));
    }
    // Whatever a thread calls itself, its fields stay where they are.
    let line = [b"7 (", input, b") S 42"].concat();
    let stat = Stat::parse(&line).expect("the line is well formed");
    assert_eq!((stat.name, stat.get(Stat::PARENT_PID)), (input, Some(42)));

    let (text, counters) = (String::from_utf8_lossy(input), &mut Counters::new());
    counter_text::add_file(counters, "file", &text);
    counter_text::add_keyed(counters, "node/", &text, 2);
    counter_text::add_stat(counters, &text);
    counter_text::add_disks(counters, &text);
    counter_text::add_table(counters, "irq/", input);
    counter_text::nfs_rows(&text);
});

//! The CSV of cpu_binding_tools, perhaps after a spreadsheet has had it.
#![no_main]

use parsers::upstream_csv;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    upstream_csv::recognises(input);
    if let Ok(snapshot) = upstream_csv::parse(input) {
        assert!(!snapshot.warnings.concat().contains(char::is_control), "warnings are printable");
    }
});

//! The block decoder, behind the checksum and the compression, which would stop nearly every mutation.
//!
//! The input is blocks with `|||` between them. A block's first byte gives its stream, and whether it is a key.
#![no_main]

use std::io::Cursor;

use fixtures::raw_bundle::RawBundle;
use schema::bundle::*;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut bundle = RawBundle::with_header();
    let mut start = 0;
    for end in memchr::memmem::find_iter(input, b"|||").chain([input.len()]) {
        if let [kind, items @ ..] = &input[start..end] {
            bundle.add((kind & 15).into(), kind & 16 == 0, items, 0);
        }
        start = end + 3;
    }
    let Ok(reader) = Reader::open(Cursor::new(bundle.bytes)) else { return };
    let _ = reader.ending();
    read::<Header>(&reader);
    read::<Notice>(&reader);
    read::<Mark>(&reader);
    read::<StepSource>(&reader);
    read::<Step>(&reader);
    read::<Fact>(&reader);
    read::<ProcessFact>(&reader);
    read::<ToolRun>(&reader);
    for stream in CounterStream::ALL {
        reader.counter_samples(stream, 0).map_while(Result::ok).for_each(drop);
    }
    for mut cursor in [reader.thread_samples(0), reader.thread_samples(0).only([1, 2].into())] {
        let mut tids = Vec::new();
        while let Ok(Some(_)) = cursor.advance(&mut |_, now| tids.push(now.id.tid)) {
            // The replay searches these by halving.
            assert!(tids.is_sorted_by(|one, next| one < next));
            assert!(tids.drain(..).all(|tid| cursor.live()[&tid].id.tid == tid));
        }
    }
});

fn read<T: Record + 'static>(reader: &Reader) {
    reader.records::<T>().map_while(Result::ok).for_each(drop);
}

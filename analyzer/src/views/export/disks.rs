//! The disk table, with a row for every block device: partitions and the layers of a stack too.

use std::io::Write;

use anyhow::Result;
use schema::{bundle::keys, host::printable};

use super::{
    Export,
    batches::{
        Getter,
        Getter::{Real, Text, Whole},
    },
};
use crate::{
    format::rounded,
    replay::{counters, counters::DiskWork},
};

struct Row {
    name: String,
    work: DiskWork,
    length_ms: f64,
}

fn mean_ms(total_ms: u64, count: u64) -> Option<f64> {
    (count > 0).then(|| rounded(total_ms as f64 / count as f64))
}

const COLUMNS: &[Getter<Row>] = &[
    Text("disk", |row| Some(row.name.clone())),
    Whole("reads", |row| Some(row.work.reads)),
    Whole("read_bytes", |row| Some(row.work.read_bytes)),
    Real("read_await_ms", |row| mean_ms(row.work.read_ms, row.work.reads)),
    Whole("writes", |row| Some(row.work.writes)),
    Whole("write_bytes", |row| Some(row.work.write_bytes)),
    Real("write_await_ms", |row| mean_ms(row.work.write_ms, row.work.writes)),
    Whole("in_flight", |row| Some(row.work.in_flight)),
    Real("queue_size", |row| Some(rounded(row.work.queued_ms as f64 / row.length_ms))),
    Real("util_pct", |row| Some(rounded((100.0 * row.work.busy_ms as f64 / row.length_ms).min(100.0)))),
];

pub fn write(export: &Export, output: &mut dyn Write) -> Result<usize> {
    export.write_host_table(COLUMNS, output, |before, after| {
        let length_ms = (after.at_us - before.at_us) as f64 / 1000.0;
        let row = |(name, was, now)| Some(Row { name: printable(name), work: DiskWork::between(was, now)?, length_ms });
        counters::row_pairs(before, after, keys::host::DISK).filter_map(row).collect()
    })
}

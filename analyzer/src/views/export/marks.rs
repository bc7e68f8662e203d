//! The mark table.

use std::io::Write;

use anyhow::Result;
use schema::host::printable;

use super::{
    Export,
    batches::{
        Batches,
        Getter::{self, Text, Whole},
    },
};
use crate::{
    model::pace::Writers,
    replay::marks::{self, Occurrence, series_of},
};

struct Row {
    mark: Occurrence,
    pid: Option<u32>,
    rank: Option<u32>,
}

const COLUMNS: &[Getter<Row>] = &[
    Text("kind", |row| Some(row.mark.shape.name().to_owned())),
    Text("text", |row| Some(printable(&row.mark.text))),
    Text("series", |row| Some(printable(series_of(&row.mark.text)))),
    Whole("writer", |row| Some(row.mark.writer).filter(|&writer| writer != 0)),
    Whole("pid", |row| row.pid.map(u64::from)),
    Whole("rank", |row| row.rank.map(u64::from)),
];

pub fn write(export: &Export, output: &mut dyn Write) -> Result<usize> {
    let model = export.model;
    let (window, writers) = (model.window.open_ended(model.recording.whole), Writers::new(model));
    let (mut batches, mut written) = (Batches::new(export, COLUMNS, output)?, Ok(()));
    marks::for_each(&model.recording, |mark| {
        if written.is_ok() && mark.end_us >= window.from_us && mark.start_us <= window.to_us {
            let rank = writers.of(mark.writer).rank().filter(|_| mark.writer != 0).map(|rank| &model.jobs.ranks[rank]);
            let pid = rank.map(|rank| model.processes.list[rank.process].pid);
            let rank = rank.and_then(|rank| rank.global_rank);
            written = batches.push((mark.start_us, mark.end_us), Row { mark, pid, rank });
        }
    })?;
    written.and_then(|()| batches.finish())
}

//! Collects rows into polars frames of bounded size, and writes each as it fills.

use std::io::Write;

use anyhow::Result;
use polars::{
    io::{csv::write::BatchedWriter as CsvBatches, parquet::write::BatchedWriter as ParquetBatches},
    prelude::*,
};

use super::Export;
use crate::{
    format::{csv_text, seconds},
    replay::recording::Recording,
};

const ROWS_PER_BATCH: usize = 100_000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FileFormat {
    Csv,
    Parquet,
}

impl FileFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Parquet => "parquet",
        }
    }
}

/// A column: its name, and how a row gives its value. `None` is unknown.
pub enum Getter<Row> {
    Whole(&'static str, fn(&Row) -> Option<u64>),
    Real(&'static str, fn(&Row) -> Option<f64>),
    Text(&'static str, fn(&Row) -> Option<String>),
}

enum Sink<'a> {
    Csv(CsvBatches<&'a mut dyn Write>),
    Parquet(Box<ParquetBatches<&'a mut dyn Write>>),
}

pub struct Batches<'a, Row: 'static> {
    export: &'a Export<'a>,
    columns: &'static [Getter<Row>],
    /// Each with the start and the end of its interval.
    rows: Vec<((u64, u64), Row)>,
    row_count: usize,
    sink: Sink<'a>,
}

impl<'a, Row> Batches<'a, Row> {
    pub fn new(export: &'a Export, columns: &'static [Getter<Row>], output: &'a mut dyn Write) -> Result<Self> {
        let empty = frame(&export.model.recording, export.format, columns, &[])?;
        let sink = match export.format {
            FileFormat::Csv => Sink::Csv(CsvWriter::new(output).batched(empty.schema())?),
            FileFormat::Parquet => Sink::Parquet(Box::new(ParquetWriter::new(output).batched(empty.schema())?)),
        };
        Ok(Self { export, columns, rows: Vec::new(), row_count: 0, sink })
    }

    pub fn push(&mut self, interval_us: (u64, u64), row: Row) -> Result<()> {
        self.rows.push((interval_us, row));
        if self.rows.len() >= ROWS_PER_BATCH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let frame = frame(&self.export.model.recording, self.export.format, self.columns, &self.rows)?;
        self.row_count += self.rows.drain(..).len();
        match &mut self.sink {
            Sink::Csv(writer) => Ok(writer.write_batch(&frame)?),
            Sink::Parquet(writer) => Ok(writer.write_batch(&frame)?),
        }
    }

    pub fn finish(mut self) -> Result<usize> {
        self.flush()?;
        match &mut self.sink {
            Sink::Csv(writer) => writer.finish()?,
            Sink::Parquet(writer) => drop(writer.finish()?),
        }
        Ok(self.row_count)
    }
}

/// Every table starts with the end of the interval, as an offset and on the wall clock, and its length.
fn frame<Row>(
    recording: &Recording,
    format: FileFormat,
    columns: &[Getter<Row>],
    rows: &[((u64, u64), Row)],
) -> Result<DataFrame> {
    let intervals_us = || rows.iter().map(|&(interval_us, _)| interval_us);
    let times = [
        Column::new(
            "time_s".into(),
            intervals_us().map(|(_, end_us)| seconds(recording.offset_us(end_us))).collect::<Vec<_>>(),
        ),
        Column::new("unix_us".into(), intervals_us().map(|(_, end_us)| recording.unix_us(end_us)).collect::<Vec<_>>()),
        Column::new(
            "interval_us".into(),
            intervals_us().map(|(start_us, end_us)| (end_us - start_us) as i64).collect::<Vec<_>>(),
        ),
    ];
    let values = || rows.iter().map(|(_, row)| row);
    let guarded = |text: String| if format == FileFormat::Csv { csv_text(&text) } else { text };
    let others = columns.iter().map(|getter| match *getter {
        // Signed, since Spark has no unsigned type.
        Getter::Whole(name, get) => {
            Column::new(name.into(), values().map(|row| i64::try_from(get(row)?).ok()).collect::<Vec<_>>())
        }
        Getter::Real(name, get) => Column::new(name.into(), values().map(get).collect::<Vec<_>>()),
        Getter::Text(name, get) => {
            Column::new(name.into(), values().map(|row| get(row).map(guarded)).collect::<Vec<_>>())
        }
    });
    Ok(DataFrame::new(rows.len(), times.into_iter().chain(others).collect())?)
}

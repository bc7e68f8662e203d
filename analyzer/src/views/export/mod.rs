//! The recording as tables for other tools: threads, CPUs and disks by interval, and steps, marks and devices.

mod batches;
mod cpus;
mod devices;
mod disks;
mod marks;
mod steps;
mod threads;

use std::io::Write;

use anyhow::Result;
use schema::bundle::{CounterSample, CounterStream};

pub use self::batches::FileFormat;
use self::batches::{Batches, Getter};
use crate::{model::Model, replay::counters};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum TableName {
    Threads,
    Cpus,
    Disks,
    Steps,
    Marks,
    Devices,
}

impl TableName {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

pub struct Export<'a> {
    pub model: &'a Model,
    pub format: FileFormat,
    /// Leaves out the rows of threads that neither changed nor waited.
    pub active_only: bool,
}

impl Export<'_> {
    /// A table with rows for each two neighbouring samples of the host's counters.
    fn write_host_table<Row>(
        &self,
        columns: &'static [Getter<Row>],
        output: &mut dyn Write,
        rows: impl Fn(&CounterSample, &CounterSample) -> Vec<Row>,
    ) -> Result<usize> {
        let mut batches = Batches::new(self, columns, output)?;
        counters::for_each_pair(
            &self.model.recording.reader,
            CounterStream::Host,
            self.model.window,
            |before, after| {
                rows(before, after).into_iter().try_for_each(|row| batches.push((before.at_us, after.at_us), row))
            },
        )?;
        batches.finish()
    }

    /// Gives the number of rows.
    pub fn write(&self, table: TableName, output: &mut dyn Write) -> Result<usize> {
        match table {
            TableName::Threads => threads::write(self, output),
            TableName::Cpus => cpus::write(self, output),
            TableName::Disks => disks::write(self, output),
            TableName::Steps => steps::write(self, output),
            TableName::Marks => marks::write(self, output),
            TableName::Devices => devices::write(self, output),
        }
    }
}

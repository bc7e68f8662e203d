//! The CPU table.

use std::io::Write;

use anyhow::Result;
use schema::host::{CpuId, NodeId};

use super::{
    Export,
    batches::Getter::{self, Real, Whole},
};
use crate::{format::rounded, replay::counters::CpuTicks};

struct Row {
    cpu: CpuId,
    node: Option<NodeId>,
    ticks: CpuTicks,
}

impl Row {
    fn pct(&self, ticks: f64) -> Option<f64> {
        self.ticks.pct(ticks).map(rounded)
    }
}

const COLUMNS: &[Getter<Row>] = &[
    Whole("cpu", |row| Some(row.cpu.0.into())),
    Whole("node", |row| Some(row.node?.0.into())),
    Real("busy_pct", |row| row.pct(row.ticks.busy())),
    Real("user_pct", |row| row.pct(row.ticks.user)),
    Real("nice_pct", |row| row.pct(row.ticks.nice)),
    Real("system_pct", |row| row.pct(row.ticks.system)),
    Real("irq_pct", |row| row.pct(row.ticks.irq)),
    Real("softirq_pct", |row| row.pct(row.ticks.softirq)),
    Real("steal_pct", |row| row.pct(row.ticks.steal)),
    Real("iowait_pct", |row| row.pct(row.ticks.iowait)),
    Real("idle_pct", |row| row.pct(row.ticks.idle)),
];

pub fn write(export: &Export, output: &mut dyn Write) -> Result<usize> {
    let row = |(cpu, ticks)| Row { cpu, node: export.model.hardware.machine.cpu(cpu).and_then(|cpu| cpu.node), ticks };
    export.write_host_table(COLUMNS, output, |before, after| {
        export.model.cpu_ticks(before, after).into_iter().map(row).collect()
    })
}

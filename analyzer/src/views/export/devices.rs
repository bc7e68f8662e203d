//! The device table.

use std::io::Write;

use anyhow::Result;
use schema::host::DeviceId;

use super::{
    Export,
    batches::{
        Batches,
        Getter::{self, Real, Whole},
    },
};
use crate::format::rounded;

struct Row {
    device: DeviceId,
    utilisation_pct: f32,
}

const COLUMNS: &[Getter<Row>] = &[
    Whole("device", |row| Some(row.device.0.into())),
    Real("utilisation_pct", |row| Some(rounded(row.utilisation_pct.into()))),
];

pub fn write(export: &Export, output: &mut dyn Write) -> Result<usize> {
    let model = export.model;
    let window = model.window.open_ended(model.recording.whole);
    let mut batches = Batches::new(export, COLUMNS, output)?;
    for device in model.hardware.devices.list.iter().map(|device| device.id) {
        for &(at_us, utilisation_pct) in model.device_timeline.utilisation(device) {
            if (window.from_us..=window.to_us).contains(&at_us) {
                batches.push((at_us, at_us), Row { device, utilisation_pct })?;
            }
        }
    }
    batches.finish()
}

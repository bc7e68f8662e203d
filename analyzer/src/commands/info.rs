use std::path::PathBuf;

use anyhow::Result;

use super::{
    flags::{OutputFlags, TextOrJson},
    input,
    output::json,
};
use crate::{
    model::{Model, Scope},
    replay::times::TimeFlags,
    views::info::Info,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording, or - for standard input
    bundle: PathBuf,

    #[command(flatten)]
    output: OutputFlags<TextOrJson>,

    #[command(flatten)]
    time: TimeFlags,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (destination, format) = arguments.output.choose(&arguments.bundle)?;
    let bundle = input::open_bundle(&arguments.bundle)?;
    let model = Model::load(bundle.recording, &Scope { time: arguments.time, ..Scope::default() })?;
    let info = Info::new(&model, bundle.size_bytes);
    match format {
        Some(TextOrJson::Json) => destination.write(json(&info)?),
        // Here the warnings are part of what was asked for.
        _ => destination
            .write(info.warnings.iter().fold(info.text(), |text, warning| format!("{text}Warning   {warning}\n"))),
    }
}

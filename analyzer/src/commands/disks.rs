use std::path::PathBuf;

use anyhow::Result;

use super::{
    flags::{OutputFlags, TextOrJson},
    input,
    output::{json, warn_of_model},
};
use crate::{analysis::Analysis, model::Scope, views::disks::Disks};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording, or - for standard input
    bundle: PathBuf,

    #[command(flatten)]
    output: OutputFlags<TextOrJson>,

    #[command(flatten)]
    scope: Scope,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (destination, format) = arguments.output.choose(&arguments.bundle)?;
    let analysis = Analysis::new(input::open_bundle(&arguments.bundle)?.recording, &arguments.scope)?;
    let disks = Disks::new(&analysis)?;
    match format.unwrap_or(TextOrJson::Text) {
        TextOrJson::Text => destination.write(disks.text())?,
        TextOrJson::Json => destination.write(json(&disks)?)?,
    }
    warn_of_model(&analysis.model, false);
    Ok(())
}

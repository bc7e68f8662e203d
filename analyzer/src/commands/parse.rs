use std::path::PathBuf;

use anyhow::{Context, Result};
use parsers::vendor;

use super::{
    flags::{OutputFlags, TextOrJson},
    input,
    output::{json, warn_of},
};
use crate::views::vendor_text;

#[derive(clap::Args)]
pub struct Arguments {
    /// The tool's output, as it was saved or pasted, or - for standard input
    file: PathBuf,

    #[command(flatten)]
    output: OutputFlags<TextOrJson>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (destination, format) = arguments.output.choose(&arguments.file)?;
    let parsed =
        vendor::parse(&input::read_text(&arguments.file)?).with_context(|| arguments.file.display().to_string())?;
    warn_of(&parsed.warnings);
    match format {
        Some(TextOrJson::Json) => destination.write(json(&parsed)?),
        _ => destination.write(vendor_text::render(&parsed)),
    }
}

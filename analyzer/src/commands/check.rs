use std::path::PathBuf;

use anyhow::Result;

use super::{
    Gate,
    flags::{OutputFlags, TextOrJson},
    input,
    output::{json, warn_of_model},
};
use crate::{analysis::Analysis, model::Scope, rules::Severity, views::verdict::VerdictView};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording, or - for standard input
    bundle: PathBuf,

    #[command(flatten)]
    output: OutputFlags<TextOrJson>,

    /// Exit with status 1 if a finding is this severe, or worse
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,

    #[command(flatten)]
    scope: Scope,
}

pub fn run(arguments: Arguments) -> Result<Gate> {
    let (destination, format) = arguments.output.choose(&arguments.bundle)?;
    let analysis = Analysis::new(input::open_bundle(&arguments.bundle)?.recording, &arguments.scope)?;
    let verdict = VerdictView::new(&analysis);
    match format.unwrap_or(TextOrJson::Text) {
        TextOrJson::Text => destination.write(verdict.text())?,
        TextOrJson::Json => destination.write(json(&verdict.as_check(&analysis.model))?)?,
    }
    warn_of_model(&analysis.model, false);
    Ok(Gate::on_severity(verdict.severity, arguments.fail_on))
}

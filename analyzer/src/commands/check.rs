use anyhow::Result;

use super::{
    Gate,
    flags::{BundleFlags, TextOrJson},
    output::{json, warn_of_model},
};
use crate::{analysis::Analysis, model::Scope, rules::Severity, views::verdict::VerdictView};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: BundleFlags<TextOrJson>,

    /// Exit with status 1 if a finding is this severe, or worse
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,

    #[command(flatten)]
    scope: Scope,
}

pub fn run(arguments: Arguments) -> Result<Gate> {
    let (bundle, destination, format) = arguments.files.open()?;
    let analysis = Analysis::new(bundle.recording, &arguments.scope)?;
    let verdict = VerdictView::new(&analysis);
    match format.unwrap_or(TextOrJson::Text) {
        TextOrJson::Text => destination.write(verdict.text())?,
        TextOrJson::Json => destination.write(json(&verdict.as_check(&analysis.model))?)?,
    }
    warn_of_model(&analysis.model, false);
    Ok(Gate::on_severity(verdict.severity, arguments.fail_on))
}

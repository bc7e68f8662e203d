use std::path::PathBuf;

use anyhow::Result;

use super::{
    flags::OutputFlags,
    input,
    output::{json, warn_of, warn_of_model},
};
use crate::{
    analysis::Analysis,
    model::Scope,
    plan::{advice::Advice, request::PlanRequest},
    views::advice::AdviceView,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording, or - for standard input
    bundle: PathBuf,

    #[command(flatten)]
    output: OutputFlags<Format>,

    #[command(flatten)]
    request: PlanRequest,

    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(aliases = ["md", "text"])]
    Markdown,
    Json,
    Sh,
}

pub fn run(mut arguments: Arguments) -> Result<()> {
    let (destination, format) = arguments.output.choose(&arguments.bundle)?;
    arguments.scope.processes.allows_idle_devices = true;
    let analysis = Analysis::new(input::open_bundle(&arguments.bundle)?.recording, &arguments.scope)?;
    let advice = Advice::new(&analysis, &arguments.request)?;
    let view = AdviceView::new(&advice);
    warn_of_model(&analysis.model, false);
    match format.unwrap_or(Format::Markdown) {
        Format::Markdown => destination.write(view.guide(&arguments.bundle.to_string_lossy()).markdown()),
        Format::Json => destination.write(json(&view)?),
        Format::Sh => {
            warn_of(&view.cautions());
            destination.write(advice.script())
        }
    }
}

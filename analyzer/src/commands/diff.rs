use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Gate,
    flags::OutputFlags,
    input,
    output::{Destination, json, say},
    trace::{self, Content},
};
use crate::{
    analysis::Analysis,
    comparison::{Comparison, Profile, Side, traces::TraceComparison},
    model::Scope,
    replay::recording::Recording,
    views::{diff::Diff, trace::diff::TraceDiff},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording, or the profiler's trace, from before the change
    before: PathBuf,

    /// The one from after it. The job may have been restarted in between
    after: PathBuf,

    #[command(flatten)]
    output: OutputFlags<Format>,

    /// Exit with status 1 if a problem is new, a dispatch thread waits more, a device is less busy or the job is slower
    #[arg(long, value_name = "WHAT")]
    fail_on: Option<FailOn>,

    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
    #[value(alias = "markdown")]
    Md,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Regression,
}

pub fn run(arguments: Arguments) -> Result<Gate> {
    // Neither input may be overwritten.
    arguments.output.choose(&arguments.before)?;
    let (destination, format) = arguments.output.choose(&arguments.after)?;
    let format = format.unwrap_or(Format::Text);
    match [&arguments.before, &arguments.after].map(|path| trace::content_of(path)) {
        [Content::Trace, Content::Bundle] | [Content::Bundle, Content::Trace] => {
            bail!("one is a recording and the other a trace; give two of a kind, or use analyzer report --trace")
        }
        [Content::Trace, _] | [_, Content::Trace] => compare_traces(&arguments, &destination, format),
        _ => compare_recordings(&arguments, &destination, format),
    }
}

fn compare_traces(arguments: &Arguments, destination: &Destination, format: Format) -> Result<Gate> {
    ensure!(!arguments.scope.time.is_given(), "traces are compared whole, so --from, --to and --at do not apply");
    let flags = &arguments.scope.processes;
    ensure!(flags.flags().all(|(flag, _)| flag == "--device"), "a trace has no processes; only --device applies");
    let load = |path: &Path| {
        let mut trace = trace::load(path)?;
        trace::keep_devices(&mut trace, &flags.devices).with_context(|| path.display().to_string())?;
        warn_about(path, &trace.warnings);
        anyhow::Ok(trace)
    };
    let (before, after) = (load(&arguments.before)?, load(&arguments.after)?);
    let comparison = TraceComparison::of(&before, &after);
    let gate = gate(arguments, comparison.has_regression(), comparison.doubt())?;
    let diff = TraceDiff::new(&before, &after, &comparison);
    match format {
        Format::Text => destination.write(diff.text())?,
        Format::Md => destination.write(diff.markdown())?,
        Format::Json => destination.write(json(&diff)?)?,
        Format::Html => destination.write(diff.html()?)?,
    }
    Ok(gate)
}

fn compare_recordings(arguments: &Arguments, destination: &Destination, format: Format) -> Result<Gate> {
    let [before, after] = [&arguments.before, &arguments.after].map(|path| input::open_bundle(path));
    let (before, after) = (before?.recording, after?.recording);
    let (before, after) = (side(arguments, before, &arguments.before)?, side(arguments, after, &arguments.after)?);
    let comparison = Comparison::of(&before, &after);
    let gate = gate(arguments, comparison.has_regression(), comparison.doubt())?;
    let diff = Diff::new(&before, &after, comparison);
    match format {
        Format::Text => destination.write(diff.text())?,
        Format::Md => destination.write(diff.markdown())?,
        Format::Json => destination.write(json(&diff)?)?,
        Format::Html => destination.write(diff.html()?)?,
    }
    Ok(gate)
}

/// A gate that could not see must not pass.
fn gate(arguments: &Arguments, has_regression: bool, doubt: Option<impl Display>) -> Result<Gate> {
    if let Some(doubt) = doubt.filter(|_| arguments.fail_on.is_some() && !has_regression) {
        bail!("cannot tell whether there is a regression: {doubt}");
    }
    Ok(Gate::failed_if(arguments.fail_on.is_some() && has_regression))
}

fn warn_about(path: &Path, warnings: &[String]) {
    warnings.iter().for_each(|warning| say(&format!("warning: {}: {warning}", path.display())));
}

fn side(arguments: &Arguments, recording: Recording, path: &Path) -> Result<Side> {
    let load = || {
        let analysis = Analysis::new(recording, &arguments.scope)?;
        anyhow::Ok(Side { profile: Profile::gather(&analysis)?, analysis })
    };
    let side = load().with_context(|| path.display().to_string())?;
    warn_about(path, &side.analysis.model.warnings);
    Ok(side)
}

//! Builds the real binaries. Cargo tells a test only of its own crate's.

use std::{
    collections::HashMap,
    env,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use anyhow::{Result, ensure};
use serde_json::Value;

static PROGRAMS: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(|| {
    // The whole workspace, so that this is the same build as the tests' own and compiles nothing twice.
    let mut cargo = in_repository(env!("CARGO"));
    let output = cargo.args(["build", "--quiet", "--workspace", "--bins", "--message-format=json-render-diagnostics"]);
    let output = output.stderr(Stdio::inherit()).output().expect("cargo runs");
    assert!(output.status.success(), "the workspace does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map_while(Result::ok);
    let executable =
        |message: Value| Some((message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into()));
    messages.filter_map(executable).collect()
});

/// A folder of programs that were built elsewhere, for a benchmark on a node without Rust. Its recorder is the static one.
static PREBUILT_FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| env::var_os("PINSCOPE_PROGRAMS").map(|folder| path::absolute(folder).expect("it names a folder")));

/// `recorder`, `analyzer`, or one of the fixtures' programs.
pub fn program(name: &str) -> &'static Path {
    if let Some(folder) = &*PREBUILT_FOLDER {
        return Box::leak(folder.join(name).into_boxed_path());
    }
    &PROGRAMS[name]
}

/// The analyzer, which speaks English whatever the developer's locale.
pub fn analyzer() -> Command {
    let mut command = Command::new(program("analyzer"));
    command.env("LC_ALL", "C");
    command
}

/// Builds the recorder that users get, for this machine.
pub fn static_recorder() -> Result<PathBuf> {
    if PREBUILT_FOLDER.is_some() {
        return Ok(program("recorder").to_owned());
    }
    let status = in_repository(repository().join("scripts/build-recorder")).stdout(std::io::stderr()).status()?;
    ensure!(status.success(), "the static recorder does not build");
    Ok(repository().join(format!("dist/recorder-{}", env::consts::ARCH)))
}

/// Where the bundles and console logs of the last run stay: `tmp/lab` in cargo's target folder.
pub fn results_folder() -> PathBuf {
    program("workload").ancestors().nth(2).expect("binaries lie in a profile's folder").join("tmp/lab")
}

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

pub(crate) fn in_repository(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(repository());
    // Build scripts that watch these would be run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Runs the command, and gives its standard output. It panics with all output if the command fails.
pub fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    output.stdout
}

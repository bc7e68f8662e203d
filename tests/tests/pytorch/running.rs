//! Running programs on a machine that the test has to itself.

use std::{fs::File, process::Command};

use tests::program;

/// The other suites that measure the scheduler take this lock too.
pub fn have_machine_alone() -> File {
    program("recorder");
    let file = File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/machine.lock")).unwrap();
    file.lock().unwrap();
    file
}

pub fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    output.stdout
}

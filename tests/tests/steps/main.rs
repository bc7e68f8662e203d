//! `--step-log`, `--step-match` and the writers of marks, with the real recorder.

mod logs;
mod marks;
mod output;
mod real_tqdm;
mod terminal;

use schema::bundle::{Notice, Step};
use tests::harness::Scene;

const COUNTED: &str = r"--step-match 'step (?<step>\d+)'";

fn counters(scene: &Scene) -> Vec<u64> {
    scene.records::<Step>().iter().filter_map(|step| step.counter).collect()
}

fn line_count(scene: &Scene) -> u32 {
    scene.records::<Step>().iter().map(|step| step.line_count).sum()
}

/// The text must be both on the console and in the bundle.
#[track_caller]
fn assert_warned(scene: &Scene, console: &str, text: &str) {
    let notices = scene.records::<Notice>();
    assert!(console.contains(text) && notices.iter().any(|notice| notice.text.contains(text)), "{console}{notices:?}");
}

/// A shell command that waits for a file.
fn wait_for(file: &str) -> String {
    format!("until [ -e {file} ]; do sleep 0.05; done")
}

//! The named patterns against the real tqdm. `scripts/check-python` installs it and runs this.

use std::collections::BTreeMap;

use schema::bundle::Step;
use tests::harness::Scene;

/// A described bar, and then one as Hugging Face's Trainer draws it, with two nested ones of its own length.
const BARS: &str = "
import time
from tqdm import tqdm

def steps(count, seconds, **settings):
    for step in tqdm(range(count), mininterval=0, miniters=1, **settings):
        time.sleep(seconds)
        yield step
    time.sleep(0.05)

list(steps(1, 1.2, desc='Loading'))
for step in steps(3, 0.05):
    if step < 2:
        list(steps(3, 0.05, leave=step == 0))
        tqdm.write('a log line')
";

/// The counters of each series.
fn record(pattern: &str) -> (Vec<Vec<u64>>, Vec<Step>) {
    let scene = Scene::new();
    scene.write("bars.py", BARS);
    scene.ok(&format!("recorder -o b.pinscope --step-match {pattern} -- python3 bars.py"));
    let steps = scene.records::<Step>();
    let mut series = BTreeMap::<u32, Vec<u64>>::new();
    steps.iter().for_each(|step| series.entry(step.series).or_default().extend(step.counter));
    (series.into_values().collect(), steps)
}

#[test]
#[ignore = "run by scripts/check-python"]
fn bars_in_a_row_and_nested_ones_are_series_of_their_own() {
    let (series, steps) = record("tqdm");
    assert_eq!(series, [&[0, 1][..], &[0, 1, 2, 3], &[0, 1, 2, 3, 0, 1, 2, 3]]);
    assert!(steps.iter().all(|step| step.value.is_some() == (step.counter != Some(0))), "{steps:?}");
}

#[test]
#[ignore = "run by scripts/check-python"]
fn hf_trainer_takes_only_the_outer_bar() {
    assert_eq!(record("hf-trainer").0, [[0, 1, 2, 3]]);
}

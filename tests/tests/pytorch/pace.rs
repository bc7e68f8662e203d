//! The pace from the output of a script that knows nothing of pinscope.

use tests::{harness::Scene, pytorch};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pytorch/plain_training.py");

#[test]
#[ignore = "needs micromamba, and two quiet CPUs"]
fn the_pace_from_a_progress_bar_or_a_log_is_the_scripts_own() {
    let (python, scene) = (pytorch::FOLDER.join("bin/python"), Scene::alone());
    for (flags, output) in
        [("--step-match tqdm", "bar"), (r"--step-log train.log --step-match 'step (?<step>\d+)'", "log")]
    {
        let own = scene.ok(&format!("recorder -f -o b.pinscope {flags} -- {} {SCRIPT} {output}", python.display()));
        let (own_per_s, pace): (f64, _) = (own.trim().parse().unwrap(), scene.json("check")["pace"].take());
        let error_pct = 100.0 * (pace["steps_per_s"].as_f64().unwrap() / own_per_s - 1.0);
        println!("{output}: {own_per_s} steps a second by the script, and the pace is {error_pct:+.2}% off");
        assert!(pace["source"] == "log" && error_pct.abs() < 2.0, "{own_per_s} against {pace:#}");
    }
}

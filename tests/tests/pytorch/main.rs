//! Real PyTorch training with DataLoader workers, recorded with no hint of what the job is.

mod pace;

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::Value;
use tests::{cpus::two_cpus, harness::Scene, items, program, pytorch, succeed};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pytorch/train.py");

fn numbers<'a>(values: impl IntoIterator<Item = &'a Value>) -> BTreeSet<u64> {
    values.into_iter().map(|value| value.as_u64().unwrap()).collect()
}

struct Training {
    trainer: u64,
    workers: BTreeSet<u64>,
    check: Value,
}

impl Training {
    fn record(only_cpu: Option<usize>) -> Self {
        let _alone = Scene::alone();
        let mut python = pytorch::command("python");
        if let Some(cpu) = only_cpu {
            let program = python.get_program().to_owned();
            python = Command::new("taskset");
            python.args(["-c", &cpu.to_string()]).arg(program);
        }
        // A test that fails closes the script's input, which ends it.
        let mut child = python.arg(SCRIPT).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("the script trains").unwrap();
        let pids: Value = serde_json::from_str(&line).unwrap();

        let folder = tempfile::tempdir().unwrap();
        let bundle = folder.path().join("training.pinscope");
        succeed(Command::new(program("recorder")).args(["--duration", "10s", "-o"]).arg(&bundle));
        assert!(child.wait().unwrap().success());
        let check = succeed(tests::analyzer().args(["check", "--format", "json"]).arg(&bundle));
        let check: Value = serde_json::from_slice(&check).unwrap();
        println!("{}", check["verdict"]);
        Self { trainer: pids["trainer"].as_u64().unwrap(), workers: numbers(items(&pids["workers"])), check }
    }

    fn assert_roles(&self) {
        let with_role = |role: &str, id: &str| {
            let is_ours =
                |thread: &&Value| thread["pid"] == self.trainer || self.workers.iter().any(|&pid| thread["pid"] == pid);
            let threads = items(&self.check["threads"]).iter().filter(is_ours);
            numbers(threads.filter(|thread| thread["role"] == role).map(|thread| &thread[id]))
        };
        assert_eq!(self.workers.len(), 2);
        assert_eq!(with_role("main", "tid"), [self.trainer].into(), "{:#}", self.check);
        assert_eq!(with_role("loader", "pid"), self.workers, "{:#}", self.check);
    }

    fn warnings(&self) -> Vec<&Value> {
        items(&self.check["findings"]).iter().filter(|finding| finding["severity"] != "note").collect()
    }
}

#[test]
#[ignore = "needs micromamba, and two quiet CPUs"]
fn training_confined_to_one_cpu_is_a_collapsed_mask() {
    let training = Training::record(Some(two_cpus().0));
    training.assert_roles();
    let warnings = training.warnings();
    let rules: Vec<&Value> = warnings.iter().map(|finding| &finding["rule"]).collect();
    assert_eq!(rules, ["mask-collapsed"], "{warnings:#?}");
    assert!(numbers(items(&warnings[0]["tids"])).contains(&training.trainer), "{warnings:#?}");
}

#[test]
#[ignore = "needs micromamba, and two quiet CPUs"]
fn the_same_training_left_free_gives_no_warning() {
    two_cpus();
    let training = Training::record(None);
    training.assert_roles();
    assert!(training.warnings().is_empty(), "{:#?}", training.warnings());
    assert!(items(&training.check["passed"]).contains(&"mask-collapsed".into()), "{:#}", training.check);
}

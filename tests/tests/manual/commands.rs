//! Runs the commands of the README and the guides on real PyTorch, as they are written but for their durations.

use std::{os::unix::process::CommandExt, process::Child};

use rustix::process::{Pid, Signal, kill_process_group};
use tests::{harness::Scene, pytorch, repository, sshd::Cluster};

use crate::page;

const SHORTER: [(&str, &str); 5] = [
    ("-d 30s", "-d 8s"),
    ("-d 60s", "-d 4s"),
    ("-d 10m", "-d 5s"),
    ("sleep 10m", "sleep 8"),
    ("plan.sh trial", "plan.sh trial 6 2"),
];

/// Building and installing would take too long here, so CI's own scripts must hold those lines.
fn is_run_by_ci(line: &str) -> bool {
    let command = line.split(" #").next().unwrap().trim();
    if !command.starts_with("cargo ") && !command.starts_with("scripts/") {
        return false;
    }
    let scripts = page(".ci/run") + &page("scripts/check-install");
    assert!(scripts.lines().any(|own| own.trim().starts_with(command)), "CI does not run {command}");
    true
}

fn commands(path: &str) -> String {
    let text = page(path);
    let lines = tests::code_blocks(&text).flat_map(str::lines);
    let script: String = lines.filter(|line| !is_run_by_ci(line)).map(|line| format!("{line}\n")).collect();
    SHORTER.iter().fold(script, |script, (long, short)| script.replace(long, short))
}

/// The README's job and its neighbour, which the other pages take to be running.
fn slowed_job() -> String {
    let readme = commands("README.md");
    let lines = readme.lines().filter(|line| line.ends_with('&')).map(|line| format!("{line}\n"));
    lines.collect::<String>() + "until grep -q it/s train.log; do sleep 1; done\n"
}

/// Ends what a script left running.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
    }
}

/// Gives all that it printed.
fn run(scene: &Scene, script: &str) -> String {
    std::os::unix::fs::symlink(repository().join("examples"), scene.path("examples")).unwrap();
    scene.install_script("python", &format!("exec {}/bin/python \"$@\"", pytorch::FOLDER.display()));
    // The shortened recordings leave no time to read PyTorch from the disk. An optimiser imports much of it.
    scene.ok("python -c 'import torch, tqdm; torch.optim.Adam([torch.zeros(1)])'");
    scene.write("script", format!("exec >printed 2>&1\nexport PINSCOPE_STATE=$PWD/state\n{script}"));
    let mut group = Group(scene.command("sh").args(["-ex", "script"]).process_group(0).spawn().unwrap());
    let (status, printed) = (group.0.wait().unwrap(), scene.read("printed"));
    assert!(status.success(), "{printed}");
    println!("{printed}");
    printed
}

#[track_caller]
fn assert_has(printed: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(printed.contains(phrase), "{phrase:?} was not printed"));
}

#[test]
fn ci_runs_the_commands_that_build() {
    assert_eq!(page("README.md").lines().filter(|line| is_run_by_ci(line)).count(), 3);
}

#[test]
#[ignore = "needs micromamba"]
fn the_readme_finds_the_neighbour_and_keeps_the_plan() {
    // The job takes seconds to import torch, which the README's 30 s allow for.
    let script = commands("README.md").replacen("-d 8s", "-d 20s", 1);
    assert_has(&run(&Scene::alone(), &script), &["CRITICAL critical-thread-waits", "sha256sum", "Keep it"]);
}

#[test]
#[ignore = "needs micromamba"]
fn the_chinese_quick_start() {
    let printed = run(&Scene::alone(), &(slowed_job() + &commands("docs/quick-start.zh.md")));
    assert_has(&printed, &["critical-thread-waits", "保留"]);
}

const PROFILE: &str = r#"mkdir profiles; python -c '
import torch
with torch.profiler.profile() as profile:
    torch.ones(9, 9) @ torch.ones(9, 9)
profile.export_chrome_trace("profiles/rank0.json")'
"#;

#[test]
#[ignore = "needs root, micromamba and OpenSSH"]
fn the_guide() {
    let cluster = Cluster::in_scene(Scene::alone(), "");
    let scene = &cluster.scene;
    scene.install_script("ssh", &format!("exec /usr/bin/ssh -F {} \"$@\"", scene.path("config").display()));
    tests::static_recorder().unwrap();
    let printed = run(scene, &[PROFILE, &slowed_job(), &commands("docs/guide.md")].concat());
    assert_has(&printed, &["critical-thread-waits", "Keep it", "aten::", "taskset"]);
    assert!(scene.read("flame.svg").contains("train.py") && scene.read("fleet.html").contains("node2"));
}

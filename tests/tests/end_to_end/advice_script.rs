//! The plan's script on a live job.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink};

use schema::host::CpuSet;
use serde_json::Value;
use tests::{Workload, cpus::two_cpus, program};

use crate::{
    advice::cpus,
    harness::{Scene, items, only, stderr, wait_until},
};

const ODD_NAMES: [&str; 3] = ["$(touch x)", "a) b\nc", "'; touch x; '"];

/// A rank confined to one CPU. Its child starts a grandchild for each line that the `fork` pipe gets.
struct Job {
    scene: Scene,
    workload: Workload,
    advice: Value,
    /// Runs `plan.sh`.
    shell: String,
}

impl Job {
    fn start(scene: Scene, shell: &str) -> Self {
        let (first, last) = two_cpus();
        // Each ends when its pipe does, with the workload.
        let child = "while read -r _; do cat life & echo $! >>born; done <fork";
        let line = format!("mkfifo fork life; ({child}) >/dev/null & exec taskset -c {last} \"$@\" 3<>fork 4<>life");
        let mut command = scene.command("sh");
        command.args(["-c", &line, "sh"]).arg(program("workload")).args(["--duration", "120s"]);
        let named =
            [format!("acl_thread cpus={last}"), format!("release_thread cpus={first}"), "pt_data_pin start=2s".into()];
        for spec in named.iter().map(String::as_str).chain(ODD_NAMES) {
            command.args(["--thread", spec]);
        }
        let workload = Workload::start_with(command).unwrap();
        let pid = workload.pid();
        scene.ok("recorder --count 1 -o b.pinscope");
        scene.ok(&format!("analyzer advise b.pinscope --pid {pid} -o plan.sh"));
        let advice = scene.json(&format!("advise --pid {pid}"));
        Self { scene, workload, advice, shell: format!("PINSCOPE_STATE=state {shell}") }
    }

    fn run(&self, action: &str) -> (Option<i32>, String) {
        let output = self.scene.shell(&format!("{} plan.sh {action}", self.shell));
        (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned() + &stderr(&output))
    }

    #[track_caller]
    fn expect(&self, action: &str, status: i32) -> String {
        let (code, text) = self.run(action);
        assert_eq!(code, Some(status), "{action}: {text}");
        text
    }

    fn fork(&self) -> u64 {
        self.scene.ok(": >born; echo >fork");
        wait_until(|| self.scene.read("born").ends_with('\n'));
        self.scene.read("born").trim().parse().unwrap()
    }

    fn masks(&self) -> BTreeMap<u64, CpuSet> {
        let own = fs::read_dir(format!("/proc/{}/task", self.workload.pid())).unwrap();
        let own = own.map(|entry| entry.unwrap().file_name().to_string_lossy().parse().unwrap());
        let planned = items(&self.advice["assignments"]).iter().map(|row| row["tid"].as_u64().unwrap());
        own.chain(planned).map(|tid| (tid, mask_of(tid))).collect()
    }
}

fn mask_of(tid: u64) -> CpuSet {
    let status = fs::read_to_string(format!("/proc/{tid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().parse().unwrap()
}

fn show_apply_verify_undo(scene: Scene, shell: &str) {
    let mut job = Job::start(scene, shell);
    let (late_thread, late_child) = (job.workload.tid("pt_data_pin").unwrap(), job.fork());
    let (before, child_before) = (job.masks(), mask_of(late_child));
    let loaders = cpus(&job.advice["shares"][0]["loaders"]);

    assert!(job.expect("", 0).contains(" -> "));
    assert!(job.expect("verify", 1).contains("DRIFT"));
    assert_eq!(job.masks(), before);

    job.expect("apply", 0);
    for row in items(&job.advice["assignments"]) {
        assert_eq!(mask_of(row["tid"].as_u64().unwrap()), cpus(&row["cpus"]), "{row}");
    }
    assert_eq!([mask_of(late_thread), mask_of(late_child)], [loaders.clone(), loaders]);
    let born_between = job.fork();
    assert!(job.expect("apply", 0).starts_with("Changed 0 masks"));
    let born_after = job.fork();
    job.expect("verify", 0);

    let dispatcher = only(&job.advice["assignments"], "role", "dispatch")["tid"].clone();
    let main = cpus(&job.advice["shares"][0]["main"]);
    job.scene.ok(&format!("taskset -cp {main} {dispatcher}"));
    assert!(job.expect("verify", 1).contains("acl_thread"));

    job.expect("undo", 0);
    assert_eq!(job.masks(), before);
    assert!([late_child, born_between, born_after].iter().all(|&child| mask_of(child) == child_before));
    assert!(job.expect("undo", 0).contains("Nothing to undo"));
    assert!(!job.scene.path("x").exists());
}

#[test]
fn the_script_applies_verifies_and_undoes_its_plan() {
    show_apply_verify_undo(Scene::alone(), "sh");
}

#[test]
fn the_script_leaves_alone_what_it_cannot_vouch_for() {
    let job = Job::start(Scene::alone(), "sh");
    let (script, main) = (job.scene.read("plan.sh"), u64::from(job.workload.pid()));
    let masks = || {
        items(&job.advice["assignments"]).iter().map(|row| mask_of(row["tid"].as_u64().unwrap())).collect::<Vec<_>>()
    };
    let before = masks();

    job.scene.write("plan.sh", script.replace("\nboot_id='", "\nboot_id='0"));
    assert!(job.expect("apply", 2).contains("restarted"));

    // Every PID now seems to have been reused.
    let reused = script.lines().map(|line| match line.trim().strip_prefix("process ") {
        Some(rest) => format!("process {}\n", rest.replacen(' ', " 9", 1)),
        None => format!("{line}\n"),
    });
    job.scene.write("plan.sh", reused.collect::<String>());
    assert!(job.expect("apply", 0).contains("None of the planned processes"));
    job.expect("verify", 1);
    job.expect("undo", 0);

    job.scene.write("plan.sh", &script);
    job.scene.write("precious", "");
    symlink("precious", job.scene.path("state")).unwrap();
    assert!(job.expect("apply", 2).contains("not a plain file of yours"));
    fs::remove_file(job.scene.path("state")).unwrap();
    job.scene.write("state", format!("t{main}_1 $(touch x)\n"));
    assert!(job.expect("undo", 2).contains("damaged"));
    job.expect("frobnicate", 2);
    assert_eq!((masks(), job.scene.read("precious"), job.scene.path("x").exists()), (before, String::new(), false));
}

/// A plain file stands in for an interrupt's, a workload for irqbalance and a script for migratepages.
#[test]
fn the_script_restores_files_resumes_irqbalance_and_spares_shared_pages() {
    let job = Job::start(Scene::alone(), "sh");
    let (script, pid) = (job.scene.read("plan.sh"), job.workload.pid());
    let task = script.lines().find_map(|line| line.trim().strip_prefix(&format!("process {pid} "))).unwrap();
    let task = format!("{pid} {}", task.split(' ').next().unwrap());
    let lines = format!("plan() {{\nsetting mask 'IRQ 9' 1,64=10000000000000002\npause {task}\nmemory {task} 1 0\n");
    job.scene.write("plan.sh", script.replace("plan() {\n", &lines));
    job.scene.write("mask", "00000000,000000ff,ffffffff\n");
    job.scene.install_script("migratepages", r#"echo "$@" >moved; grep CapEff /proc/self/status >rights"#);
    let is_stopped = || fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("State:\tT");

    job.expect("apply", 0);
    wait_until(is_stopped);
    job.expect("verify", 0);
    assert_eq!(
        [job.scene.read("mask"), job.scene.read("moved")],
        ["1,00000000,00000002\n".to_owned(), format!("{pid} 1 0\n")]
    );
    const CAP_SYS_NICE: u64 = 1 << 23;
    let rights = u64::from_str_radix(job.scene.read("rights").trim_start_matches("CapEff:").trim(), 16).unwrap();
    assert_eq!(rights & CAP_SYS_NICE, 0, "with it, the kernel moves pages that other processes map");

    job.expect("undo", 0);
    assert_eq!((job.scene.read("mask").as_str(), is_stopped()), ("ff,ffffffff\n", false));
}

mod system {
    use super::*;

    #[test]
    #[ignore = "system suite: needs busybox"]
    fn the_script_needs_only_busybox_and_its_taskset() {
        let scene = Scene::alone();
        let busybox = scene.ok("command -v busybox");
        scene.ok(&format!("mkdir only && ln -s {0} only/sh && ln -s {0} only/taskset", busybox.trim()));
        show_apply_verify_undo(scene, "PATH=only only/sh");
    }

    #[test]
    #[ignore = "system suite: needs root and setpriv"]
    fn another_user_lacks_permission_and_that_users_state_is_refused() {
        let mut job = Job::start(Scene::alone(), "setpriv --reuid 65534 --regid 65534 --clear-groups sh");
        job.scene.ok("chmod 1777 . && chmod 644 plan.sh");
        assert!(job.expect("apply", 1).contains("no permission"));
        job.shell = "PINSCOPE_STATE=state sh".to_owned();
        assert!(job.expect("undo", 2).contains("not a plain file of yours"));
    }
}

//! For any flags, the command that the page offers makes the plan that the page draws.

use std::{collections::BTreeMap, process::Command};

use fixtures::simulated::{ALWAYS, Host, Process, seconds};
use serde_json::Value;
use tests::program;

use crate::{
    harness::{Recorded, items},
    plant::{Plant, cpus},
};

/// Each of these changes the plan: the hog leaves, a thread is bound anew, and a job shows only when it is named.
fn changing_host() -> Host {
    let mut host = Host::small();
    host.drop_affinity_conf();
    (0..4).for_each(|device| host.main_of(device).allowed = cpus("0-63"));
    host.add_hog(812, "backupd", 1, seconds(0..6));
    host.add_hog(813, "it's my-job", 40, ALWAYS);
    host.thread_of(0, "release_thread").bind_at(seconds(8..9).start, &cpus("13-14"), 13);
    host.processes.push(Process::new(814, 813, "helper", &cpus("40")));
    host
}

fn random_flags(random: &mut fastrand::Rng, rank_pid: &str) -> Vec<String> {
    let kinds: [&[&[&str]]; 5] = [
        &[&["--from", "7s"], &["--to", "5s"], &["--from", "-9s", "--to", "-2s"], &["--at", "3s"]],
        &[&["--match", "it's my|^nothing$"], &["--match=-job"], &["--pid", rank_pid], &["--pid", "813,812"]],
        &[&["--device", "0"], &["--device", "1,2"], &["--rank", "0"], &[], &[], &[]],
        &[&["--role", "dispatch=release_thread"], &["--role", "loader=acl_*", "--role", "main=backupd"]],
        &[&["--lang", "zh"]],
    ];
    let chosen = kinds.into_iter().filter_map(|kind| kind.get(random.usize(..2 * kind.len())));
    chosen.flat_map(|flags| flags.iter().map(|word| word.to_string())).collect()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn the_pages_command_makes_the_pages_plan() {
    let host = changing_host();
    let (recorded, rank_pid) = (Recorded::new(&host, 12), host.ranks()[0].pid.to_string());
    let (mut random, mut plans) = (fastrand::Rng::with_seed(14), Vec::new());
    for _ in 0..100 {
        let flags = random_flags(&mut random, &rank_pid);
        let mut report = tests::analyzer();
        report.args(["report", "b.pinscope", "--format", "html", "-o", "-"]).args(&flags);
        let mut output = report.current_dir(recorded.path("")).output().unwrap();
        if !output.status.success() && flags.ends_with(&["--lang".into(), "zh".into()]) {
            let english = tests::analyzer()
                .args(["check", "b.pinscope"])
                .args(&flags[..flags.len() - 2])
                .current_dir(recorded.path(""))
                .output();
            output = english.unwrap();
            assert!(!output.status.success(), "{flags:?}");
        }
        if String::from_utf8_lossy(&output.stderr).contains("no process passes all of the filters") {
            continue;
        }
        let page = String::from_utf8(output.stdout).unwrap();
        let Some(data) = between(&page, r#"<script id="data" type="application/json">"#, "</script>") else {
            // Roles can leave a device or a rank's number without a process.
            assert!(String::from_utf8_lossy(&output.stderr).contains("no recorded process"), "{flags:?}");
            continue;
        };
        let data: Value = serde_json::from_str(data).unwrap();
        let drawn: BTreeMap<u64, Value> = (items(&data["plan"]).iter())
            .flat_map(|group| items(&group["tids"]).iter().map(|tid| (number(tid), group["proposed"].clone())))
            .collect();

        let Some(offered) = between(&page, "<pre>analyzer advise ", "</pre>") else {
            assert!(page.contains("--job PID"), "{flags:?}");
            continue;
        };
        let offered = offered.trim_end_matches(" -o plan.sh").trim_end_matches(" --force");
        let words = offered.replace("&#x27;", "'").replace("&#x2f;", "/").replace("&quot;", "\"");
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("\"$0\" advise {words} --format json")).arg(program("analyzer"));
        let output = shell.current_dir(recorded.path("")).output().unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        let advice: Value = serde_json::from_slice(&output.stdout).unwrap();
        let made: BTreeMap<u64, Value> =
            items(&advice["assignments"]).iter().map(|row| (number(&row["tid"]), row["cpus"].clone())).collect();
        assert_eq!(drawn, made, "{flags:?} gave the command {words}");
        plans.push(format!("{drawn:?}"));
    }
    plans.sort();
    plans.dedup();
    assert!(plans.len() >= 10, "the flags made only {} different plans", plans.len());
}

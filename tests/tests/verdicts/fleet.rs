//! `analyzer fleet`, and `export` of many bundles.

use std::{fs, path::Path, process::Output, sync::LazyLock};

use fixtures::simulated::{Host, Load};
use serde_json::{Value, json};
use tempfile::TempDir;
use tests::{analyzer, column, fleet};

use crate::{harness::items, plant::Plant};

/// Four nodes that spin, and others to put among them.
static BUNDLES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let mut hosts: Vec<Host> = (0..7).map(|number| fleet::node(&Host::small(), number)).collect();
    hosts.iter_mut().for_each(fleet::spin);
    fleet::plant_straggler(&mut hosts[4], 2);
    hosts[4].kernel.release = "5.10.0-odd".to_owned();
    hosts[4].thread_of(0, "acl_thread").pin(14);
    for host in &mut hosts[5..] {
        host.thread_of(1, "acl_thread").load = Load { blocked_share: 0.4, ..Load::running(0.3) };
    }
    let folder = tempfile::tempdir().unwrap();
    fleet::record(folder.path(), &hosts[..5], 20, &["--label=stage=decode"]).unwrap();
    fleet::record(folder.path(), &hosts[5..], 20, &["--label=stage=<b>prefill"]).unwrap();
    let read = |name: String| (name.clone(), fs::read(folder.path().join(name)).unwrap());
    hosts.iter().map(|host| read(format!("{}.pinscope", host.name))).collect()
});

fn folder_of(numbers: &[usize]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("in")).unwrap();
    for (name, bytes) in numbers.iter().map(|&number| &BUNDLES[number]) {
        fs::write(folder.path().join("in").join(name), bytes).unwrap();
    }
    folder
}

fn run(folder: &Path, words: &str) -> Output {
    analyzer().args(words.split_whitespace()).current_dir(folder).output().unwrap()
}

fn text(folder: &Path, words: &str) -> String {
    let output = run(folder, words);
    assert!(output.status.success(), "{words}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn compared(folder: &TempDir, flags: &str) -> Value {
    serde_json::from_str(&text(folder.path(), &format!("fleet in --format json {flags}"))).unwrap()
}

#[test]
fn the_straggler_is_the_rank_that_loses_time_and_not_the_busiest() {
    let folder = folder_of(&[0, 1, 2, 3, 4]);
    let result = compared(&folder, "");
    assert_eq!(column(&result["stragglers"], "node"), json!(["simulated-node004"]));
    let straggler = &result["stragglers"][0];
    assert_eq!([column(&straggler["ranks"], "rank"), column(&straggler["ranks"], "device")], [json!([18]), json!([2])]);
    assert!(straggler["rule"] == "critical-thread-waits" && straggler["cause"].to_string().contains("backupd"));
    assert!(straggler["lost_pct"].as_f64() > Some(20.0) && straggler["usual_lost_pct"].as_f64() < Some(2.5));
    assert_eq!(result["nodes"][0]["node"], straggler["node"]);
    assert_eq!(compared(&folder, "--parallel 1"), result);

    let spinning = items(&result["findings"]).iter().find(|finding| finding["rule"] == "host-bound").unwrap();
    assert!(items(&spinning["nodes"]).len() >= 4, "{spinning}");
    assert_eq!(column(&result["settings"], "name"), json!(["binding", "kernel"]));
    assert_eq!(result["settings"][1]["others"], json!([{"value": "5.10.0-odd", "nodes": ["simulated-node004"]}]));
    assert!(text(folder.path(), "fleet in").contains("\n1 straggler among 5 nodes: simulated-node004."));
    assert!(text(folder.path(), "fleet in --lang zh").contains("\n5 个节点中有 1 个慢节点"));
    assert_eq!(run(folder.path(), "fleet in --fail-on critical").status.code(), Some(1));
}

#[test]
fn nodes_that_only_spin_have_no_straggler_and_one_node_is_no_fleet() {
    let result = compared(&folder_of(&[0, 1, 2, 3]), "");
    assert_eq!([&result["stragglers"], &result["settings"], &result["warnings"]], [&json!([]); 3]);
    assert!(compared(&folder_of(&[4]), "")["verdict"].as_str().unwrap().starts_with("No two nodes"));
}

#[test]
fn unlike_stages_are_kept_apart() {
    let folder = folder_of(&[0, 1, 2, 3, 5, 6]);
    assert_eq!(items(&compared(&folder, "")["stragglers"]).len(), 2);
    let result = compared(&folder, "--group-by stage");
    assert_eq!([&result["stragglers"], &column(&result["groups"], "node_count")], [&json!([]), &json!([2, 4])]);
    assert!(text(folder.path(), "fleet in --group-by stage").contains("look for a common cause"));
    let output = run(folder.path(), "fleet in --group-by stgae");
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("they have stage"));
}

#[test]
fn a_damaged_bundle_is_listed_and_the_rest_go_on() {
    let folder = folder_of(&[0, 1, 4]);
    let (_, bytes) = &BUNDLES[2];
    fs::write(folder.path().join("in/junk.pinscope"), "junk").unwrap();
    fs::write(folder.path().join("in/._junk.pinscope"), "of macOS").unwrap();
    fs::write(folder.path().join("in/cut.pinscope"), &bytes[..bytes.len() - 4096]).unwrap();
    fs::write(folder.path().join("in/again.pinscope"), &BUNDLES[0].1).unwrap();
    let result = compared(&folder, "in/node001.pinscope missing.pinscope");
    assert_eq!(column(&result["unreadable"], "file"), json!(["in/junk.pinscope", "missing.pinscope"]));
    assert_eq!((items(&result["nodes"]).len(), &result["stragglers"][0]["node"]), (5, &json!("simulated-node004")));
    assert!(result["warnings"][0].as_str().unwrap().contains("simulated-node002"), "{}", result["warnings"]);
    assert!(items(&column(&result["nodes"], "node")).contains(&json!("in/again.pinscope")));
    assert_eq!(run(folder.path(), "fleet in/junk.pinscope").status.code(), Some(2));
    assert_eq!(run(folder.path(), "fleet in -o in/junk.pinscope").status.code(), Some(2));
}

#[test]
fn the_index_links_each_node_s_report_and_keeps_text_text() {
    let folder = folder_of(&[0, 4, 5]);
    assert!(text(folder.path(), "fleet in --group-by stage -o a#b.html").contains("straggler"));
    let index = fs::read_to_string(folder.path().join("a#b.html")).unwrap().replace("&#x2f;", "/");
    assert!(index.contains("stage=&lt;b&gt;prefill") && !index.contains("<b>"));
    for name in ["node000", "node004", "node005"] {
        assert!(index.contains(&format!("href=\"a%23b-nodes/{name}.html\"")), "{name}");
        let report = fs::read_to_string(folder.path().join(format!("a#b-nodes/{name}.html"))).unwrap();
        assert!(report.contains(&format!("simulated-{name}")));
    }
}

#[test]
fn export_partitions_by_host_and_replaces_only_its_own_files() {
    let folder = folder_of(&[0, 4]);
    fs::write(folder.path().join("in/junk.pinscope"), "junk").unwrap();
    for _ in 0..2 {
        let output = run(folder.path(), "export in --format csv --active-only -o out");
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stderr).contains("junk.pinscope is left out")
        );
    }
    for table in ["threads", "cpus", "disks"] {
        let partition = folder.path().join(format!("out/{table}/host=simulated-node004"));
        let files: Vec<_> = partition.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        let alone = text(folder.path(), &format!("export in/node004.pinscope --active-only --table {table}"));
        assert!(files.len() == 1 && fs::read_to_string(&files[0]).unwrap() == alone, "{table}");
        assert!(
            table != "threads"
                || alone.lines().any(|row| row.contains("acl_thread") && row.ends_with("dispatch,18,2,python3"))
        );
    }
}

//! Prometheus's own checks, on our metrics and on the manual's alert rules.

use crate::tree;

const RULES: &str = include_str!("../../../examples/deploy/disk-alerts.yml");

#[test]
#[ignore = "needs promtool on PATH"]
fn the_metrics_are_valid_and_fire_the_example_alerts() {
    let scene = tree::scene();
    scene.ok(r#"recorder disk --root root --format prometheus -o disks.prom \
                --all /hdd /usb /home /lvm /nfs /merged /gone '/ssd/bound "here"/\'"#);
    scene.ok("promtool check metrics <disks.prom");

    scene.write("rules.yml", RULES);
    scene.ok("promtool check rules rules.yml");

    scene.ok("recorder disk --root root --format prometheus -o disks.prom /hdd /usb /home");
    let metrics = scene.read("disks.prom");
    let samples = metrics.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
    let series: Vec<_> = samples
        .map(|(series, value)| serde_json::json!({"series": series, "values": format!("{value}+0x30")}))
        .collect();
    let firing = |alert: &str, path: &str| {
        let expr = format!("count by (path) (ALERTS{{alertname='{alert}', alertstate='firing'}})");
        let labels = format!("{{path=\"{path}\"}}");
        serde_json::json!({"expr": expr, "eval_time": "20m", "exp_samples": [{"labels": labels, "value": 1}]})
    };
    let cases = [firing("DataOnHardDisk", "/hdd"), firing("DataDiskQueueShallow", "/usb")];
    let test = serde_json::json!({
        "rule_files": ["rules.yml"],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": cases}]
    });
    // JSON is YAML.
    scene.write("test.yml", test.to_string());
    scene.ok("promtool test rules test.yml >&2");
}

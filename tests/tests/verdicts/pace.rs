//! The pace from marks, from a log and from the devices, and the views that open with it.

use fixtures::simulated::{Host, Recording};
use schema::bundle::{Mark, Step, StepSource};
use serde_json::{Value, json};
use tests::{column, harness::csv_rows, program};

use crate::{
    harness::Recorded,
    marks::{moment, recorded, span},
    plant::Plant,
};

/// Through the whole minute, each `length_ms` after the one before.
pub fn steps_named(name: &str, writer: u64, mut length_ms: impl FnMut(u64) -> u64) -> Vec<Mark> {
    let (mut marks, mut at_ms) = (Vec::new(), 0);
    loop {
        let end_ms = at_ms + length_ms(at_ms);
        if end_ms > 60_000 {
            return marks;
        }
        marks.extend(span(name, writer, at_ms, end_ms));
        at_ms = end_ms;
    }
}

/// A line every `period_ms` from `from_ms` to `to_ms`, on which the counter has risen by `rise`.
fn lines(series: u32, (from_ms, to_ms): (u64, u64), period_ms: usize, rise: u64) -> impl Iterator<Item = Step> {
    (from_ms..=to_ms).step_by(period_ms).zip(0..).map(move |(at_ms, number)| Step {
        at_us: 1000 * at_ms,
        series,
        starts_run: number == 0,
        line_count: 1,
        counter: Some(rise * number),
        ..Step::default()
    })
}

fn logged(step_sources: Vec<StepSource>, steps: Vec<Step>, marks: Vec<Mark>) -> Recorded {
    Recorded::with(&Host::small(), Recording { step_sources, steps, marks, ..Recording::new(program("recorder"), 60) })
}

fn figures(pace: &Value) -> Value {
    json!([pace["source"], pace["steps"], pace["median_ms"], pace["p95_ms"]])
}

#[test]
fn marks_are_kept_apart_by_rank_and_the_slowest_sets_the_pace() {
    let host = Host::small();
    let pids = [0, 1, 2].map(|device| u64::from(host.pid_of(device)));
    let marks = pids.into_iter().zip([100, 250, 200]).flat_map(|(pid, ms)| steps_named("step", pid, move |_| ms));
    let recorded = recorded(&host, marks.collect());
    let pace = recorded.check("").0["pace"].take();
    assert_eq!(figures(&pace), json!(["marks", 240, 250.0, 250.0]));
    assert_eq!(column(&pace["ranks"], "pid"), json!([pids[1], pids[2], pids[0]]));
    assert_eq!(recorded.json("check --device 0")["pace"]["median_ms"], 100.0);
    assert_eq!(recorded.json("check --from 10 --to 20")["pace"]["steps"], 40);

    let rows = csv_rows(&recorded.text("export --table steps --device 2"));
    assert_eq!((rows.len(), &*rows[7]["step_us"], &rows[7]["pid"]), (300, "200000", &pids[2].to_string()));
    let rows = csv_rows(&recorded.text("export --table marks"));
    assert_eq!((rows.len(), &*rows[0]["kind"], &*rows[0]["interval_us"]), (600 + 240 + 300, "span", "100000"));
}

#[test]
fn a_writer_may_be_a_rank_number() {
    let host = Host::small();
    let rank = host.ranks()[1].clone();
    let number = recorded(&host, Vec::new()).json("pstree")["ranks"][1]["rank"].as_u64().unwrap();
    let pace = recorded(&host, steps_named("train_iter 7", number, |_| 500)).check("").0["pace"].take();
    assert_eq!(json!([pace["name"], pace["ranks"][0]["pid"]]), json!(["train_iter", rank.pid]));
}

#[test]
fn every_view_opens_with_the_pace_and_its_slow_stretch() {
    let marks = steps_named("step", 0, |at_ms| if (20_000..30_000).contains(&at_ms) { 200 } else { 100 });
    let recorded = recorded(&Host::small(), marks);
    let stretches = json!([{"from_s": 20.0, "to_s": 30.0, "speed_pct": 50.0, "lost_s": 5.0}]);
    for command in ["check", "report", "fleet"] {
        assert_eq!(recorded.json(command)["pace"]["slow_stretches"], stretches, "{command}");
        let text = recorded.text(&format!("{command} --format text"));
        assert!(text.starts_with("Pace: 100 ms a step (median of 550), 95th percentile 200 ms"), "{command}: {text}");
    }
    for (command, format) in [("report", "md"), ("report", "html"), ("fleet", "html")] {
        let text = recorded.text(&format!("{command} --format {format} -o result"));
        let result = std::fs::read_to_string(recorded.path("result")).unwrap();
        assert!(result.contains("Pace: 100 ms a step"), "{command} as {format}: {text}");
    }
}

#[test]
fn of_a_log_the_training_bar_counts_and_not_a_loading_bar_or_the_epochs() {
    let loading = lines(0, (0, 5000), 100, 4000);
    let epochs = lines(1, (6000, 60_000), 27_000, 1);
    let training = lines(2, (6000, 30_000), 120, 3).chain(lines(2, (36_000, 60_000), 120, 3));
    let recorded = logged(vec![StepSource::default()], loading.chain(epochs).chain(training).collect(), Vec::new());
    let pace = recorded.check("").0["pace"].take();
    assert_eq!(figures(&pace), json!(["log", 1200, 40.0, 40.0]));
    assert_eq!(json!([pace["averaged"], pace["steps_per_s"], pace["slow_stretches"]]), json!([true, 25.0, []]));
}

#[test]
fn a_log_belongs_to_the_rank_that_holds_it() {
    let pids = [0, 3].map(|device| Host::small().pid_of(device));
    let source = |id: u32| StepSource { id, writer_pids: vec![pids[id as usize]], ..StepSource::default() };
    let slower = lines(0, (0, 60_000), 300, 1).map(|step| Step { source: 1, ..step });
    let recorded =
        logged(vec![source(0), source(1)], lines(0, (0, 60_000), 200, 1).chain(slower).collect(), Vec::new());
    let pace = recorded.check("").0["pace"].take();
    assert_eq!(column(&pace["ranks"], "pid"), json!([pids[1], pids[0]]));
    assert_eq!(column(&pace["ranks"], "median_ms"), json!([300.0, 200.0]));
}

#[test]
fn a_servers_lines_give_the_sum_of_its_engines_and_no_steps() {
    let source = StepSource { is_periodic: true, value_unit: Some("tokens/s".to_owned()), ..StepSource::default() };
    let engine =
        |series, rate| lines(series, (0, 60_000), 10_000, 1).map(move |step| Step { value: Some(rate), ..step });
    let recorded = logged(vec![source], engine(0, 800.0).chain(engine(1, 450.0)).collect(), Vec::new());
    let pace = recorded.check("").0["pace"].take();
    assert_eq!(json!([figures(&pace), pace["value"]]), json!([["log", null, null, null], 1250.0]));
    assert!(recorded.text("check").starts_with("Pace: 1250 tokens/s, from the job's log."));
}

#[test]
fn marks_named_as_steps_come_before_the_log_and_others_after_it() {
    let source_with = |marks| {
        logged(vec![StepSource::default()], lines(0, (0, 60_000), 200, 1).collect(), marks).json("check")["pace"].take()
    };
    assert_eq!(source_with(steps_named("step", 0, |_| 400))["source"], "marks");
    assert_eq!(source_with(steps_named("request", 0, |_| 400))["source"], "log");
    let requests = recorded(&Host::small(), steps_named("request", 0, |_| 400));
    assert_eq!(figures(&requests.check("").0["pace"]), json!(["marks", 150, 400.0, 400.0]));
}

#[test]
fn without_steps_the_devices_stand_in_and_without_those_one_line_says_what_to_do() {
    let mut host = Host::small();
    host.set_utilization(83);
    let recorded = recorded(&host, [10_000, 30_000, 50_000].map(|at_ms| moment("saved", at_ms)).into());
    let pace = recorded.check("").0["pace"].take();
    assert_eq!(figures(&pace), json!(["device", null, null, null]));
    assert_eq!(column(&pace["devices"], "mean_pct"), json!([83.0, 83.0, 83.0, 83.0]));
    assert!(recorded.text("check").contains("weaker source"));
    let rows = csv_rows(&recorded.text("export --table devices"));
    assert!(rows.len() > 4 * 20 && rows.iter().all(|row| row["utilisation_pct"] == "83.0"), "{rows:?}");

    let blind = Recorded::with(&host, Recording { has_vendor_tool: false, ..Recording::new(program("recorder"), 10) });
    assert_eq!(figures(&blind.json("check")["pace"]), json!([null, null, null, null]));
    let text = blind.text("check");
    let lines: Vec<&str> = text.lines().collect();
    assert!(lines[0].contains("--step-match") && lines[1].starts_with("Verdict"), "{text}");
}

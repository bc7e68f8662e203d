//! A scenario that is running in a guest, where it can be recorded and changed any number of times.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fixtures::vendor_tool::{DeviceProcess, VendorTool};
use schema::bundle::Reader;
use serde_json::Value;

use super::{Action, Capture, Guest, GuestThreads, ProcessSpec, Scenario, results_folder, schedstat_log};

/// Waits up to 30 s for a shell condition.
const AWAIT: &str = r#"await() {
    IFS=. read -r since _ </proc/uptime
    until eval "$1"; do
        IFS=. read -r now _ </proc/uptime
        [ $((now - since)) -lt 30 ] || { echo "never true: $1" >&2; tail /run/scenario/*.log >&2; return 1; }
        usleep 50000
    done
}"#;

pub struct RunningScenario<'a> {
    pub guest: &'a mut Guest,
    scenario: &'a Scenario,
    /// Each process's PID, by its label.
    pids: BTreeMap<&'static str, u32>,
    tool: VendorTool,
}

impl<'a> RunningScenario<'a> {
    /// Starts the processes, and returns once the scenario's faults are in place.
    pub fn start(guest: &'a mut Guest, scenario: &'a Scenario) -> Result<Self> {
        let tool = guest.machine.vendor_tool();
        let mut running = Self { guest, scenario, pids: BTreeMap::new(), tool };
        let pids = running.run(&start_script(&scenario.processes))?;
        for (process, pid) in scenario.processes.iter().zip(pids.lines()) {
            let pid = pid.parse().with_context(|| format!("{} has no process", process.label))?;
            running.pids.insert(process.label, pid);
            if let Some(device) = process.device {
                let device = &mut running.tool.devices[device as usize];
                device.processes.push(DeviceProcess::new(pid, "python3"));
                device.utilization_pct = scenario.utilization_pct;
            }
        }
        running.publish_tool()?;
        running.run(&scenario.set_up)?;
        Ok(running)
    }

    /// Like [`Guest::run`], with `$pid_LABEL` for each process and `await CONDITION`.
    pub fn run(&mut self, script: &str) -> Result<String> {
        let pids: String = self.pids.iter().map(|(label, pid)| format!("pid_{label}={pid}\n")).collect();
        self.guest.run(&format!("{AWAIT}\n{pids}{script}"))
    }

    pub fn set_utilization(&mut self, device: u32, pct: u32) -> Result<()> {
        self.tool.devices[device as usize].utilization_pct = pct;
        self.publish_tool()
    }

    /// Records while the scenario's timeline runs, to `NAME.pinscope` in the [`results_folder`].
    pub fn record(&mut self, name: &str) -> Result<Capture> {
        let Scenario { recorder, duration_s, recorded_inside, timeline, .. } = self.scenario;
        let enter = recorded_inside.map(|label| format!("nsenter -t $pid_{label} -p -m")).unwrap_or_default();
        let mut guest_threads = GuestThreads::read(self.guest, "*")?;
        let tids: Vec<u32> = guest_threads.critical().map(|thread| thread.tid).collect();
        let slowness = self.guest.machine.slowness();
        let count_before = self.count()?;
        self.run(&format!(
            "cd /run/scenario; rm -f bundle status schedstat_log stop stopped
            ({}; touch stopped) >schedstat_log &
            await '[ -s schedstat_log ]'
            (
                echo 0 >$CGROUPS/scenario/recorder/cgroup.procs
                {enter} {recorder} -d {duration_s}s -o /run/scenario/bundle && status=0 || status=$?
                echo $status >status
            ) >recorder.log 2>&1 &
            await '[ -e bundle ]'",
            schedstat_log::script(&tids, schedstat_log::PAUSE_S * slowness, "stop")
        ))?;
        let start = Instant::now();
        let sleep_until = |time_s: f64| thread::sleep(Duration::from_secs_f64(time_s).saturating_sub(start.elapsed()));
        let mut done_unix_s = Vec::new();
        for (time_s, action) in timeline {
            sleep_until(*time_s);
            done_unix_s.push(self.act(action)?);
        }
        sleep_until(f64::from(*duration_s) - 1.0);
        guest_threads.0.extend(GuestThreads::read(self.guest, "recorder")?.0);
        sleep_until(f64::from(*duration_s));
        let log = self.run(
            "cd /run/scenario; await '[ -s status ]'; touch stop; await '[ -e stopped ]'
            cat recorder.log >&2; cat schedstat_log; exit $(cat status)",
        )?;
        let pace_per_s =
            count_before.zip(self.count()?).map(|((then, was), (at, now))| (now - was) / (at - then).as_secs_f64());
        let bundle = results_folder().join(format!("{name}.pinscope"));
        fs::write(&bundle, self.guest.get("/run/scenario/bundle")?)?;
        let span = span_unix_s(&bundle)?;
        let schedstat_log::LogSummary { shares, round_s } = schedstat_log::read(&log, &tids, span)?;
        Ok(Capture {
            bundle,
            guest_threads,
            shares,
            lag_s: round_s / slowness - schedstat_log::PAUSE_S,
            pace_per_s,
            action_times_s: timeline
                .iter()
                .zip(done_unix_s)
                .map(|((due_s, _), done_s)| (*due_s, done_s - span.0))
                .collect(),
            inner_tids: recorded_inside.map(|label| self.inner_tids(label)).transpose()?,
        })
    }

    /// Asks a workload for its `progress` line: `at_s`, and `threads` with `name`, `tid`, `steps` and `late_s`.
    pub fn progress(&mut self, label: &str) -> Result<Value> {
        let log = format!("/run/scenario/{label}.log");
        let line = self.run(&format!(
            "count=$(wc -l <{log}); kill -USR1 $pid_{label}; await '[ $(wc -l <{log}) -gt $count ]'; tail -n 1 {log}"
        ))?;
        Ok(serde_json::from_str(&line)?)
    }

    /// Ends the processes, and leaves the guest fit for another scenario.
    pub fn stop(mut self) -> Result<()> {
        self.run(&format!(
            "end() {{
                [ ! -e $CGROUPS/scenario/cgroup.kill ] || {{ echo 1 >$CGROUPS/scenario/cgroup.kill; return; }}
                kill -KILL $(cat $CGROUPS/scenario/*/cgroup.procs) 2>/dev/null
            }}
            await 'end; grep -q \"populated 0\" $CGROUPS/scenario/cgroup.events'
            rmdir $CGROUPS/scenario/*/ $CGROUPS/scenario
            {}
            rm -r /run/scenario",
            self.scenario.teardown
        ))
        .map(drop)
    }

    /// Gives the guest's Unix time right after the action.
    fn act(&mut self, action: &Action) -> Result<f64> {
        let script = match action {
            Action::Run(script) => script,
            Action::SetUtilization { device, pct } => self.set_utilization(*device, *pct).map(|()| "true")?,
        };
        Ok(self.run(&format!("{{ {script}\n}} >/dev/null; echo $EPOCHREALTIME"))?.trim().parse()?)
    }

    fn count(&mut self) -> Result<Option<(Instant, f64)>> {
        let Some(pace) = &self.scenario.truth.pace else { return Ok(None) };
        let count = self.run(&pace.counter)?.trim().parse().with_context(|| format!("cannot count {}", pace.what))?;
        Ok(Some((Instant::now(), count)))
    }

    fn publish_tool(&mut self) -> Result<()> {
        self.guest.put("/usr/local/bin/npu-smi.json", &serde_json::to_vec(&self.tool)?)
    }

    fn inner_tids(&mut self, label: &str) -> Result<BTreeMap<u32, u32>> {
        let lines = self.run(&format!("grep -h ^NSpid /proc/$pid_{label}/task/*/status"))?;
        let pair = |line: &str| {
            let mut ids = line.split_whitespace().filter_map(|word| word.parse().ok());
            ids.next().zip(ids.next()).with_context(|| format!("{label} is in no container"))
        };
        lines.lines().map(pair).collect()
    }
}

/// From the first sample to the last.
fn span_unix_s(bundle: &Path) -> Result<(f64, f64)> {
    let reader = Reader::open(File::open(bundle)?)?;
    let (from_us, to_us) = reader.sampled_span_us().context("the bundle has no sample")?;
    let unix_s = |at_us: u64| (reader.header().start_unix_us as f64 + at_us as f64) / 1e6;
    Ok((unix_s(from_us), unix_s(to_us)))
}

/// Prints each process's PID once all are ready. Ranks get a launcher as under torchrun.
fn start_script(processes: &[ProcessSpec]) -> String {
    let (mut launched, mut others, mut pids) = (String::new(), String::new(), String::new());
    let mut rank = 0;
    for ProcessSpec { label, cpus, command, variables, device, is_in_container } in processes {
        let mut command = format!("env {} taskset -c {cpus} {command}", variables.join(" "));
        if *is_in_container {
            command = format!("unshare --pid --fork --mount-proc {command}");
        }
        if let Some(device) = device {
            command = format!("env RANK={rank} LOCAL_RANK={rank} {command} 3</dev/davinci{device}");
            rank += u32::from(!is_in_container);
        }
        let (group, log) = (format!("$CGROUPS/scenario/{label}"), format!("/run/scenario/{label}.log"));
        *(if device.is_some() && !is_in_container { &mut launched } else { &mut others }) += &format!(
            "mkdir {group}; (echo 0 >{group}/cgroup.procs; exec {command}) >{log} 2>&1 &
            echo $! >/run/scenario/{label}.pid\n"
        );
        pids += &format!(
            "await '[ -s {log} ]'; grep -q ready {log} || {{ cat {log} >&2; exit 1; }}\nread -r pid </run/scenario/{label}.pid\n"
        );
        pids += if *is_in_container { "echo $(cat /proc/$pid/task/$pid/children)\n" } else { "echo $pid\n" };
    }
    if !launched.is_empty() {
        others += &format!(
            "cat >/run/scenario/launch <<'END'
echo 0 >$CGROUPS/scenario/launcher/cgroup.procs
{launched}printf pt_elastic >/proc/$$/comm
taskset -p -c 0-15 $$
wait
END
sh /run/scenario/launch >/run/scenario/launcher.log 2>&1 &
"
        );
    }
    format!(
        "mkdir /run/scenario $CGROUPS/scenario $CGROUPS/scenario/launcher $CGROUPS/scenario/recorder\n{others}{pids}"
    )
}

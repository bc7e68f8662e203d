//! What recording costs the job: pinned dispatch loops' pace and worst stall, with and without the static recorder.

mod table;

use std::{
    fs,
    io::Cursor,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use rustix::thread::sched_setaffinity;
use schema::{
    bundle::{ProcessFact, Reader, keys::process as key},
    host::shell_quoted,
};
use tests::{
    bench::start_crowd,
    cpus::{allowed_cpus, mask_of, two_cpus},
    lab::{Guest, Machine},
    program, static_recorder,
};

const ROUNDS_SCRIPT: &str = include_str!("rounds.sh");
const LAUNCH_LOOP: &str = include_str!("launch_loop.py");

/// Where there are this many CPUs for each, loops run side by side, as ranks do.
const CPUS_A_LOOP: usize = 4;
const GUEST_LOOP_CPU: usize = 2;
/// About as busy as the recorder is in the guest, and reads nothing. What it costs the loop is the emulator's doing.
const SHAM_RECORDER: &str = "workload --quiet --thread 'sham duty=15 period=1s' >/dev/null";
/// Its loss is plain to see.
const CONTROL_PAIRS: u64 = 4;

/// Needs two CPUs.
#[derive(Parser)]
struct Options {
    /// What to measure
    #[arg(default_values = ["small", "remapping", "guest", "control"])]
    cases: Vec<Case>,

    /// Rounds with the recorder, and as many without
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u64).range(4..))]
    pairs: u64,

    /// The length of a round. Each has the recorder's start and end in it, so a short one is hard on the recorder
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=60))]
    round_s: u64,

    /// Also print each round, to standard error
    #[arg(long)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// A loop that only computes
    Small,
    /// One that holds 8 GB, and maps and unmaps memory
    Remapping,
    /// One that launches CUDA kernels; needs a GPU, and PyTorch for python3
    Cuda,
    /// One like `remapping` with 1 GB on the lab's older kernel; needs what the lab needs
    Guest,
    /// The small one with the recorder forced onto its CPU, to show that a loss is seen
    Control,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let folder = tempfile::tempdir()?;
    let bundle = folder.path().join("bundle");
    let recorder = format!("{} --force -o {}", quoted(&static_recorder()?), quoted(&bundle));
    let (cpus, (first, last)) = (allowed_cpus(), two_cpus());
    let launch_loop = folder.path().join("launch_loop.py");
    fs::write(&launch_loop, LAUNCH_LOOP)?;
    let dispatch_loop = quoted(program("dispatch-loop"));
    let mut loops = vec![
        (Case::Small, "Small", format!("{dispatch_loop} --cpu")),
        (Case::Remapping, "8 GB, remapping", format!("{dispatch_loop} --memory 8GB --cpu")),
        (Case::Cuda, "CUDA launches", format!("python3 {}", quoted(&launch_loop))),
    ];
    loops.retain(|(case, ..)| options.cases.contains(case));

    println!("{}", table::HEAD);
    sched_setaffinity(None, &mask_of([first]))?;
    let crowd = start_crowd(10)?;
    sched_setaffinity(None, &mask_of(cpus.clone()))?;
    for group in loops.chunks((cpus.len() / CPUS_A_LOOP).max(1)) {
        let places = cpus.iter().rev().step_by(CPUS_A_LOOP);
        let commands: Vec<String> =
            group.iter().zip(places).map(|((.., start), cpu)| format!("{start} {cpu}")).collect();
        let lines = play_here(&options.script(options.pairs, &recorder, &commands))?;
        if group.iter().any(|(case, ..)| *case == Case::Remapping) {
            ensure_memory_was_sampled(fs::read(&bundle)?)?;
        }
        for (number, (_, name, _)) in (1..).zip(group) {
            options.show(name, number, &lines)?;
        }
    }
    if options.cases.contains(&Case::Control) {
        let forced = format!("{recorder} --cpus {last}");
        let script = options.script(CONTROL_PAIRS, &forced, &[format!("{dispatch_loop} --cpu {last}")]);
        options.show("Control: small, with the recorder forced onto its CPU", 1, &play_here(&script)?)?;
    }
    drop(crowd);

    if options.cases.contains(&Case::Guest) {
        let mut guest = Guest::boot(Machine::Numa)?;
        // Or the guest's other CPUs would take the loop's turns on the host, which real ones cannot.
        guest.dedicate(GUEST_LOOP_CPU, last)?;
        guest.put("/usr/local/bin/npu-smi.json", &serde_json::to_vec(&guest.machine.vendor_tool())?)?;
        let name = format!("1 GB, remapping, on emulated Linux {}", guest.run("uname -r")?.trim());
        let loops = [format!("dispatch-loop --memory 1GB --cpu {GUEST_LOOP_CPU}")];
        guest.allow_silence(Duration::from_secs(4 * options.pairs * options.round_s))?;
        let lines = guest.run(&options.script(options.pairs, "recorder --force -o /tmp/bundle", &loops))?;
        ensure_memory_was_sampled(guest.get("/tmp/bundle")?)?;
        options.show(&name, 1, &lines)?;
        let lines = guest.run(&options.script(options.pairs, SHAM_RECORDER, &loops))?;
        options.show("Control: the same, beside a program that only spins", 1, &lines)?;
    }
    Ok(())
}

impl Options {
    fn show(&self, name: &str, number: usize, lines: &str) -> Result<()> {
        let own_lines = lines.lines().filter_map(|line| line.strip_prefix(&format!("{number} ")));
        own_lines.filter(|_| self.verbose).for_each(|line| eprintln!("{name}: {line}"));
        println!("{}", table::row(name, number, lines)?);
        Ok(())
    }

    fn script(&self, pairs: u64, recorder: &str, loops: &[String]) -> String {
        let commands: Vec<_> =
            [recorder].into_iter().chain(loops.iter().map(String::as_str)).map(shell_quoted).collect();
        format!("set -- {pairs} {} {}\n{ROUNDS_SCRIPT}", self.round_s, commands.join(" "))
    }
}

fn play_here(script: &str) -> Result<String> {
    let output = Command::new("sh").args(["-c", script]).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "a loop or the recorder failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// Where `move_pages` is forbidden the recorder leaves a large process alone, and would look harmless for that.
fn ensure_memory_was_sampled(bundle: Vec<u8>) -> Result<()> {
    let is_sample = |fact: ProcessFact| {
        fact.name == key::NUMA_MAPS && fact.value.content() == Some(key::NUMA_MAPS_SAMPLED.as_bytes())
    };
    let reader = Reader::open(Cursor::new(bundle))?;
    ensure!(reader.records().flatten().any(is_sample), "the recorder could not sample the loop's memory here");
    Ok(())
}

fn quoted(path: &Path) -> String {
    shell_quoted(&path.to_string_lossy())
}

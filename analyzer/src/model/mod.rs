//! What a recording shows of a host. [`Model::load`] streams the replay into the parts here, which open no file.

pub mod activity;
pub mod binders;
pub mod columns;
pub mod cpu_timeline;
pub mod deep;
pub mod device_gaps;
mod device_users;
pub mod devices;
pub mod evidence;
pub mod incidents;
pub mod jobs;
pub mod key_threads;
mod limits;
pub mod machine;
pub mod marks;
pub mod pace;
mod passing_tasks;
pub mod pid_namespace;
pub mod processes;
pub mod roles;
pub mod selection;
pub mod settings;
pub mod setup;
mod short_lived_threads;
pub mod storage;
pub mod timelines;
pub mod trace;

use anyhow::Result;
use schema::{
    bundle::{CounterSample, CounterStream, keys},
    host::CpuId,
};

use self::{
    activity::Activity,
    cpu_timeline::CpuTimeline,
    deep::Deep,
    device_users::DeviceUsers,
    devices::{DeviceTimeline, DeviceTimelineBuilder, Devices},
    jobs::{Jobs, Rank},
    key_threads::KeyThreads,
    machine::Machine,
    pid_namespace::PidNamespace,
    processes::Processes,
    selection::{ProcessFlags, ProcessSet},
};
use crate::{
    format::seconds,
    ids::{ProcessIndex, ThreadIndex},
    replay::{
        counters::{self, CpuTicks},
        facts::HostFacts,
        process_facts::ProcessFacts,
        recording::Recording,
        threads::ThreadReplay,
        times::TimeFlags,
        tool_runs::{self, Place},
        window::Window,
    },
};

// The part of a recording that the user asks about.
#[derive(Clone, Default, clap::Args)]
pub struct Scope {
    #[command(flatten)]
    pub time: TimeFlags,
    #[command(flatten)]
    pub processes: ProcessFlags,
}

/// The machine and its devices, which need no replay of the threads.
pub struct Hardware {
    pub machine: Machine,
    pub devices: Devices,
    pub memory_bytes: Option<u64>,
    pub facts: HostFacts,
}

impl Hardware {
    pub fn load(recording: &Recording, at_us: u64) -> Result<Self> {
        let reader = &recording.reader;
        let facts = HostFacts::at(reader, at_us)?;
        let host = counters::sample_at(reader, CounterStream::Host, at_us)?;
        let sampled_cpus =
            counters::rows(&host, keys::host::CPU).filter_map(|(cpu, _)| cpu.parse::<CpuId>().ok()).collect();
        let mut machine = Machine::from_facts(&facts, &sampled_cpus);
        for (name, values) in counters::rows(&host, keys::host::NODE) {
            if let (Some(Ok(node)), [kib, ..]) = (name.strip_suffix("/MemTotal").map(str::parse), values) {
                machine.set_node_memory(node, kib.saturating_mul(1024));
            }
        }
        let gauges = counters::sample_at(reader, CounterStream::Gauges, at_us)?;
        let devices = Devices::build(&machine, &facts, &recording.tool_runs_at(at_us)?, &gauges);
        let memory_kib = host.get(&[keys::host::MEMINFO, "MemTotal"].concat()).and_then(|row| row.first());
        let memory_bytes = memory_kib.map(|kib| kib.saturating_mul(1024));
        Ok(Self { machine, devices, memory_bytes, facts })
    }
}

/// One window of one recording.
pub struct Model {
    pub recording: Recording,
    pub scope: Scope,
    pub window: Window,
    /// The processes that the scope chooses. `None` is all.
    pub selection: Option<ProcessSet>,
    pub hardware: Hardware,
    /// For whoever needs the intervals again.
    pub thread_replay: ThreadReplay,
    pub activity: Activity,
    pub cpu_timeline: CpuTimeline,
    pub device_timeline: DeviceTimeline,
    pub processes: Processes,
    pub jobs: Jobs,
    pub key_threads: KeyThreads,
    pub pid_namespace: PidNamespace,
    pub deep: Deep,
    /// Whether lxcfs shows the CPUs under other numbers than threads do.
    pub has_false_cpu_numbers: bool,
    /// Likewise their times. Some versions renumber only those.
    pub has_false_cpu_times: bool,
    /// What the recording lacks or could not see, each with its remedy.
    pub warnings: Vec<String>,
}

impl Model {
    pub fn load(mut recording: Recording, scope: &Scope) -> Result<Self> {
        let window = scope.time.window(&recording)?;
        recording.reader.keep_process_facts_near(window.from_us, window.to_us);
        let reader = &recording.reader;
        let hardware = Hardware::load(&recording, window.to_us)?;
        let (mut activity, mut thread_replay) = Activity::load(reader, window)?;
        let machine = &hardware.machine;
        // A container whose CPUs are the host's first is shown the real numbers.
        let has_false_cpu_numbers = machine.is_under_lxcfs
            && activity.threads.iter().any(|totals| !totals.thread.allowed.is_subset(&machine.online));
        let starts_at_zero = machine.online.iter().zip(0..).all(|(cpu, number)| cpu.0 == number);
        let has_false_cpu_times = has_false_cpu_numbers || machine.is_under_lxcfs && !starts_at_zero;

        let facts = ProcessFacts::all_at(reader, window.to_us, |process| activity.position(process).is_some())?;
        let pools = short_lived_threads::pools(reader, window, &activity, &facts)?;
        if !pools.is_empty() {
            thread_replay.pools = pools;
            activity = Activity::replayed(reader, window, &thread_replay)?;
        }
        let processes = Processes::build(&activity, facts, recording.header().recorder_pid);

        let pid_namespace = PidNamespace::of(recording.header(), &hardware.facts, &processes);
        let mut users =
            DeviceUsers::new(&hardware.devices, &processes, pid_namespace, window, recording.header().interval_us);
        let mut timeline = DeviceTimelineBuilder::new(window);
        tool_runs::for_each_near(reader, window, |run, place| {
            let reading = hardware.devices.read_run(run);
            if place != Place::Next {
                users.add(&reading);
            }
            timeline.add_run(reading, place);
        })?;
        timeline.add_gauges(reader, &hardware.devices)?;
        let device_timeline = timeline.finish(recording.header().interval_us);
        let (devices_by_process, unmatched) = users.finish();
        let jobs = Jobs::find(&processes, &activity, &hardware.devices.list, devices_by_process, &scope.processes)?;
        let key_threads = KeyThreads::find(&activity, &processes, &jobs);

        let deep = Deep::load(reader, window, &activity, &processes)?;

        let mut warnings = limits::of_bundle(&recording, &activity);
        warnings.extend(limits::of_events(&deep.schedule));
        warnings.extend(limits::of_sight(recording.header(), &hardware.facts, pid_namespace, &processes, &activity));
        warnings.extend(has_false_cpu_times.then(limits::of_lxcfs));
        let mut warnings = recording.paste_caveats().unwrap_or(warnings);
        warnings.extend(hardware.devices.warnings.iter().cloned().chain(unmatched));
        let mut model = Self {
            recording,
            scope: scope.clone(),
            window,
            selection: None,
            hardware,
            thread_replay,
            activity,
            cpu_timeline: CpuTimeline::default(),
            device_timeline,
            processes,
            jobs,
            key_threads,
            pid_namespace,
            deep,
            has_false_cpu_numbers,
            has_false_cpu_times,
            warnings,
        };
        model.cpu_timeline = CpuTimeline::of(&model)?;
        model.selection = scope.processes.select(&model)?;
        Ok(model)
    }

    /// Empty where lxcfs would put them down to the wrong CPUs.
    pub fn cpu_ticks(&self, before: &CounterSample, after: &CounterSample) -> Vec<(CpuId, CpuTicks)> {
        if self.has_false_cpu_times { Vec::new() } else { CpuTicks::between(before, after) }
    }

    pub fn process_of(&self, thread: ThreadIndex) -> ProcessIndex {
        self.processes.by_thread[thread]
    }

    pub fn is_selected(&self, process: ProcessIndex) -> bool {
        self.selection.as_ref().is_none_or(|selection| selection.contains(&process))
    }

    pub fn selected_ranks(&self) -> impl Iterator<Item = &Rank> {
        self.jobs.ranks.iter().filter(|rank| self.is_selected(rank.process))
    }

    /// As views give times: in seconds from the first sample.
    pub fn offset_s(&self, at_us: u64) -> f64 {
        seconds(self.recording.offset_us(at_us))
    }
}

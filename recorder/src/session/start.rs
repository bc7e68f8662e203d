//! Checks what was asked for, and starts every thread.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use schema::bundle::Encoder;

use super::{Session, State};
use crate::{
    command::{self, Wrapped},
    console,
    cpus::CpuChoice,
    header,
    host_files::HostFiles,
    inherited::Inherited,
    marks::Marks,
    messages::{Message, Outbox},
    options::Options,
    output::{Bound, Destination, Output, Rotation, Store},
    shared_state::SharedState,
    signals,
    slow::{InstalledTools, SlowSources},
    steps::StepReaders,
    task_text::{keyed_value, number},
    tick,
};

impl Session {
    pub(super) fn start(options: Options) -> Result<Self> {
        ensure!(options.rotate.is_none_or(|period| period >= options.interval), "--rotate is shorter than --interval");
        ensure!(
            options.step_match.is_none() || !options.step_logs.is_empty() || !options.command.is_empty(),
            "--step-match needs --step-log FILE, or a command after --"
        );
        options.cpus.iter().try_for_each(CpuChoice::apply)?;
        let files = HostFiles::open(options.root.as_deref())?;
        options.pids.iter().try_for_each(|&pid| check_pid(&files, pid))?;
        Wrapped::check(&options.command)?;
        let tools = InstalledTools::find();
        if let Some(unix_time) = options.start_at {
            Destination::check(&options)?;
            wait_until(unix_time)?;
        }
        let (outbox, inbox) = Outbox::new();
        let header = header::describe(&options, &files, header::unix_now_us());
        let marks = Marks::open(options.marks.as_deref())?;
        let open_steps = |pattern| StepReaders::open(pattern, &options.step_logs, &outbox);
        let mut steps = options.step_match.as_ref().map(open_steps).transpose()?;
        let store = Store::open(&options, &header);

        // Until here a signal simply kills us, whatever we wait for.
        let blocked_signals = signals::blocked_set();
        let inherited = Inherited::take_over(&blocked_signals);
        let store = match (store, options.command.split_first()) {
            // A full disk is no reason to keep the job from running.
            (Err(error), Some((program, arguments))) if Bound::behind(&error).is_some() => {
                console::say(&format!("{error:#}; the command runs unrecorded"));
                drop(marks);
                return Err(command::run_unrecorded(program, arguments, options.writes_to_stdout(), inherited));
            }
            (store, _) => store?,
        };
        let shared = Arc::<SharedState>::default();
        tick::start(&options, &header, files.clone(), shared.clone(), &outbox)?;
        outbox.spawn("signals", move |outbox| {
            loop {
                outbox.send(Message::Signal(signals::receive(&blocked_signals)));
            }
        })?;
        let destination = store.destination.clone();
        let (output, write) = Output::new(store);
        outbox.spawn("output", |outbox| {
            outbox.send(Message::OutputDone(write(&|bound| outbox.send(Message::OutputFull(bound)))));
        })?;
        steps.iter_mut().try_for_each(|steps| steps.follow_logs(files.clone(), shared.clone()))?;
        Ok(Self {
            steps,
            slow_sources: SlowSources::new(files, shared, tools, &outbox),
            marks: marks.follow(&outbox)?,
            destination,
            output,
            rotation: Rotation::new(&options),
            encoder: Encoder::new(header),
            options: Arc::new(options),
            inherited,
            outbox,
            inbox,
            state: State::default(),
        })
    }
}

/// A time that has passed starts the recording at once.
fn wait_until(unix_time: Duration) -> Result<()> {
    let wait = unix_time.saturating_sub(Duration::from_micros(header::unix_now_us() as u64));
    // Milliseconds given for seconds would wait for ever, and in silence.
    ensure!(wait.as_secs() <= 7 * 24 * 3600, "--start-at is over a week away; give seconds after 1970");
    std::thread::sleep(wait);
    Ok(())
}

fn check_pid(files: &HostFiles, pid: u32) -> Result<()> {
    ensure!(files.path(&format!("proc/{pid}")).exists(), "--pid {pid}: there is no such process");
    let status = files.read(&format!("proc/{pid}/status")).unwrap_or_default();
    let owner = keyed_value(&status, "Tgid").and_then(number).unwrap_or(pid.into());
    ensure!(owner == u64::from(pid), "--pid {pid} is a thread of process {owner}; give that");
    Ok(())
}

//! What a recording lacks or could not see, in words, with the remedy where there is one.

use std::collections::BTreeSet;

use language::{joined, phrasebook::ANALYZER};
use schema::{
    bundle::{CounterStream, Field, Header, Loss, Lost, keys::process as key},
    host::{format_duration_us, printable},
};

use super::{
    activity::Activity, deep::Schedule, passing_tasks::LeftOut, pid_namespace::PidNamespace, processes::Processes,
};
use crate::replay::{facts::HostFacts, recording::Recording};

/// Beyond this many, notices say the same of ever more processes.
const MAX_NOTICES: usize = 8;

/// Of each kind. A badly damaged file has hundreds.
const MAX_LOSSES: usize = 12;

const MAX_NAMED_FILES: usize = 3;

/// What happened to the file, and what the recorder noted.
pub fn of_bundle(recording: &Recording, activity: &Activity) -> Vec<String> {
    let offset = |at_us| format_duration_us(recording.offset_us(at_us));
    let mut warnings = Vec::new();
    if recording.ending.is_none() {
        let last = offset(recording.whole.to_us);
        warnings.push(t!(
            "The bundle stops after {last} with no ending: the recorder is still running or was killed, or the copy \
             is cut short.",
            last
        ));
    }
    warnings.extend(of_losses(recording, activity));
    if let Some(last_us) = recording.reader.restarts_us().last() {
        warnings.push(t!(
            "The recorder or its host was restarted in between, last at {time}. `--from {time}` reads only what came since.",
            time = recording.wall_time(last_us).strftime("%FT%T").to_string()
        ));
    }
    if let Some(LeftOut { count, from_us, life_us }) = activity.left_out {
        warnings.push(t!(
            "From {from} on, {count} tasks that lived under {life} and ran little are in the totals of their CPUs only. \
             A shorter window shows each of them.",
            from = offset(from_us),
            count,
            life = format_duration_us(life_us)
        ));
    }
    if !recording.reader.unknown_streams().is_empty() {
        warnings.push(t!("A newer recorder stored data that this analyzer skips."));
    }
    let notices = recording.notices.iter().take(MAX_NOTICES);
    warnings.extend(notices.map(|notice| {
        t!(
            "At {time} the recorder noted, of {source}: {text}.",
            time = offset(notice.at_us),
            source = printable(ANALYZER.retell(&notice.source)),
            text = printable(ANALYZER.retell(&notice.text))
        )
    }));
    if recording.notices.len() > MAX_NOTICES {
        warnings.push(tn!(
            recording.notices.len() - MAX_NOTICES,
            "The recorder made {count} more such note.",
            "The recorder made {count} more such notes."
        ));
    }
    warnings
}

/// What is missing, and from when. Gaps in the threads' data are those of the window.
fn of_losses(recording: &Recording, activity: &Activity) -> Vec<String> {
    let offset = |at_us| format_duration_us(recording.offset_us(at_us));
    let (causes, effects): (Vec<&Loss>, Vec<&Loss>) =
        recording.reader.losses().iter().partition(|loss| matches!(loss.what, Lost::Segments(_) | Lost::Blocks(_)));
    let in_words = |losses: Vec<&Loss>| losses.into_iter().filter_map(|loss| describe(recording, loss)).collect();
    let gaps = (activity.gaps_us.iter())
        .map(|&(from_us, to_us)| t!("No thread data from {from} to {to}.", from = offset(from_us), to = offset(to_us)));
    let shorten = |mut lines: Vec<String>| {
        lines.dedup();
        if let more @ 1.. = lines.len().saturating_sub(MAX_LOSSES) {
            lines.truncate(MAX_LOSSES);
            lines.push(tn!(more, "There is {count} more such stretch.", "There are {count} more such stretches."));
        }
        lines
    };
    [in_words(causes), gaps.collect(), in_words(effects)].into_iter().flat_map(shorten).collect()
}

fn describe(recording: &Recording, loss: &Loss) -> Option<String> {
    let [from, to] = [loss.from_us, loss.to_us].map(|at_us| format_duration_us(recording.offset_us(at_us)));
    Some(match &loss.what {
        Lost::Segments(numbers) => t!(
            "The run lacks {segments}, from {from} to {to}.",
            segments = tn!(u64::from(numbers.end() - numbers.start()) + 1, "{count} segment", "{count} segments"),
            from,
            to
        ),
        Lost::Blocks(count) => t!(
            "The bundle has lost {blocks} to damage or a slow output, between {from} and {to}; copy it again if you can.",
            blocks = tn!(*count, "{count} block", "{count} blocks"),
            from,
            to
        ),
        // Offsets count from the first sample that is left, and end with the last.
        Lost::Threads if loss.to_us <= recording.whole.from_us => t!(
            "No thread data for the first {length}, so times count from {start}.",
            length = format_duration_us(loss.to_us.saturating_sub(loss.from_us)),
            start = recording.wall_time(recording.whole.from_us).strftime("%F %T").to_string()
        ),
        Lost::Threads if loss.from_us >= recording.whole.to_us => t!("No thread data from {from} to {to}.", from, to),
        Lost::Threads => return None,
        Lost::Counters(CounterStream::Host) => {
            t!("No CPU, memory, disk or cgroup counters from {from} to {to}.", from, to)
        }
        Lost::Counters(CounterStream::Interrupts) => t!("No interrupt counts from {from} to {to}.", from, to),
        Lost::Counters(CounterStream::Gauges) => {
            t!("No CPU frequencies or device gauges from {from} to {to}.", from, to)
        }
        Lost::Counters(CounterStream::Processes) => t!("No process counters from {from} to {to}.", from, to),
        Lost::Facts => t!("Facts about the host or its processes are missing between {from} and {to}.", from, to),
        Lost::ToolRuns => t!("Vendor tool output is missing between {from} and {to}.", from, to),
        Lost::Deep => t!("Stacks or scheduler events are missing between {from} and {to}.", from, to),
        Lost::Notes => t!("Marks or the recorder's notes are missing between {from} and {to}.", from, to),
    })
}

/// How far the scheduler's events fall short of all.
pub fn of_events(schedule: &Schedule) -> impl Iterator<Item = String> {
    let observed_pct = 100 * schedule.observed_us / schedule.length_us.max(1);
    let shed = (schedule.observed_us < schedule.length_us).then(|| {
        t!("There were too many scheduler events, so they were taken for {share} of the time, which stands for the rest.", share = format!("{observed_pct}%"))
    });
    let lost = (schedule.lost_event_count > 0).then(|| {
        tn!(
            schedule.lost_event_count,
            "The kernel dropped {count} scheduler event.",
            "The kernel dropped {count} scheduler events."
        )
    });
    shed.into_iter().chain(lost)
}

/// What the recorder's place, its user and the kernel hid from it.
pub fn of_sight(
    header: &Header,
    facts: &HostFacts,
    pid_namespace: PidNamespace,
    processes: &Processes,
    activity: &Activity,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if pid_namespace == PidNamespace::Container {
        warnings.push(t!(
            "Recorded inside a container (a PID namespace): the host's other processes and the driver's \
                          kernel threads are hidden, although their load shows in CPU time. Record on the host, or \
                          with --root and the host's /proc."
        ));
    }
    let mounts =
        ["proc/1/mountinfo", "proc/self/mountinfo", "proc/mounts"].into_iter().find_map(|path| facts.text(path));
    let hides_pids =
        mounts.unwrap_or_default().lines().any(|line| line.contains(" /proc ") && line.contains("hidepid="));
    if hides_pids && header.recorder_uid != 0 {
        warnings.push(t!("/proc is mounted with hidepid, so other users' processes may be missing. Record as root."));
    }
    let any_fact = |name: &str, holds: &dyn Fn(&str) -> bool| {
        processes.list.iter().any(|process| process.facts.text(name).is_some_and(holds))
    };
    if any_fact(key::CGROUP, &|cgroups| cgroups.contains(":/..")) {
        warnings.push(t!("Some cgroups lie outside the recorder's cgroup namespace, so their cpusets and limits are \
                          unknown. Run its container with --cgroupns=host."));
    }

    warnings.extend(of_denials(header.recorder_uid, facts, processes));
    if activity.threads.is_empty() {
        warnings.push(t!("The recorded /proc shows no process."));
    } else if activity.threads.iter().all(|totals| totals.thread.get(Field::WaitUs).is_none()) {
        warnings
            .push(t!("This kernel gives no schedstat (CONFIG_SCHED_INFO), so waiting for a CPU is unknown and run \
                          time is coarse."));
    }
    if activity.sample_count == 1 {
        warnings.push(t!("There is only one sample, so run and wait times are unknown. Record for a few seconds."));
    }
    warnings
}

/// Each names the files, and the right that reading them takes.
fn of_denials(uid: u32, facts: &HostFacts, processes: &Processes) -> Vec<String> {
    let mut warnings = Vec::new();
    let file_of = |fact: &str| match fact {
        key::DEVICES | key::FILES | key::CHANNELS => "/proc/PID/fd".to_owned(),
        key::LIBRARIES | key::PACKAGES => "/proc/PID/maps".to_owned(),
        key::CPUSET_CPUS | key::CPUSET_MEMS => fact.to_owned(),
        _ if fact.starts_with(key::VERSION) => "/proc/PID/root".to_owned(),
        _ => format!("/proc/PID/{}", printable(fact)),
    };
    let files: BTreeSet<String> =
        processes.list.iter().flat_map(|process| process.facts.denied()).map(file_of).collect();
    if !files.is_empty() {
        let count = processes.list.iter().filter(|process| process.facts.denied().next().is_some()).count();
        warnings.push(t!(
            "The recorder (uid {uid}) was not allowed to read {files} of {processes}. That takes the process's own user, \
             or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH. {remedy}.",
            uid,
            files = joined(&files, ", "),
            processes = tn!(count, "{count} process", "{count} processes"),
            remedy = match uid {
                0 => t_str!("Start its container with --cap-add for both, or look for a security policy"),
                _ => t_str!("Record as root to see them"),
            }
        ));
    }
    let mut files: Vec<String> = facts.denied().map(|path| format!("/{}", printable(path))).collect();
    if let count @ 1.. = files.len() {
        files.splice(count.min(MAX_NAMED_FILES).., (count > MAX_NAMED_FILES).then(|| "...".to_owned()));
        warnings.push(t!(
            "The recorder (uid {uid}) was not allowed to read {count} ({files}). That takes root, or \
             CAP_DAC_READ_SEARCH. {remedy}.",
            uid,
            count = tn!(count, "{count} host file", "{count} host files"),
            files = joined(&files, ", "),
            remedy =
                if uid == 0 { t_str!("A security policy may forbid it") } else { t_str!("Record as root to see them") }
        ));
    }
    warnings
}

pub fn of_lxcfs() -> String {
    t!("lxcfs numbers this container's CPUs from 0, unlike its threads' masks, so the CPUs' load cannot be \
        matched to threads. Record on the host.")
}

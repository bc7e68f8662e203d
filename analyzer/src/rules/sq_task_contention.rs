//! The driver's real-time `devN_sq_task` threads share a CPU with each other, or with dispatch threads.

use language::listed;
use schema::host::Role;

use super::{
    Finding, Judgement, Lack, Rule, Severity,
    case::Case,
    contention::{Wait, waits_of},
    wording::{advised, cpu_list, sentence},
};
use crate::model::{devices::Vendor, evidence::cast::is_queue_task};

const RULE: Rule = Rule::SqTaskContention;

pub fn judge(case: &Case) -> Judgement {
    let tasks: Vec<usize> =
        case.evidence.cast.critical.iter().copied().filter(|&thread| is_queue_task(case.totals(thread))).collect();
    if tasks.is_empty() && case.model.hardware.devices.list.iter().any(|device| device.vendor == Vendor::Ascend) {
        return Err(Lack {
            reason: t_str!("no devN_sq_task thread is visible"),
            remedy: t_str!("Record in the host's PID namespace; some drivers have no such thread"),
        });
    }
    let remedy = advised(t!("Give each devN_sq_task a CPU of its own on its NPU's node, apart from dispatch threads."));
    // Where a task and a dispatch thread keep each other waiting, the task is the one to move.
    let blames = |wait: &Wait, thread: usize| wait.parties.iter().any(|party| party.thread(case) == Some(thread));
    let is_culprit = |task: &Wait| {
        let mut of_dispatchers = waits_of(case, RULE).filter(|wait| !tasks.contains(&wait.thread));
        of_dispatchers.any(|wait| blames(wait, task.thread) && blames(task, wait.thread))
    };
    let measured = waits_of(case, RULE).filter(|wait| !is_culprit(wait)).map(|wait| wait.finding(case));
    let dispatchers: Vec<usize> = case.dispatchers().collect();
    let exposed = tasks.iter().chain(&dispatchers).filter(|&&thread| case.shows(thread));
    let exposed = exposed
        .filter_map(|&thread| pinned_together(case, thread, &tasks).or_else(|| seen_together(case, thread, &tasks)));
    Ok(measured.chain(exposed).map(|finding| finding.remedy(&remedy)).collect())
}

fn rivals<'a>(case: &'a Case, thread: usize, tasks: &'a [usize]) -> impl Iterator<Item = usize> + 'a {
    tasks.iter().copied().filter(move |&task| task != thread && case.lived_together(task, thread))
}

/// With as many tasks inside its mask as the mask has CPUs, none is left for the thread.
fn pinned_together(case: &Case, thread: usize, tasks: &[usize]) -> Option<Finding> {
    let mask = Some(case.mask(thread)).filter(|mask| case.machine.is_confining(mask))?;
    let inside: Vec<usize> = rivals(case, thread, tasks)
        .filter(|&task| !case.mask(task).is_empty() && case.mask(task).is_subset(&mask))
        .collect();
    (inside.len() >= mask.len()).then(|| {
        let summary = t!(
            "{who} has to share {cpus} with {tasks}, which pre-empts ordinary threads every few milliseconds.",
            who = case.who(thread),
            cpus = cpu_list(&mask),
            tasks = names(case, &inside)
        );
        Finding::exposure(RULE, Severity::Warning, sentence(summary)).touching([thread]).blaming(inside)
    })
}

/// A real-time thread tends to stay where it last ran, but nothing holds it there.
fn seen_together(case: &Case, thread: usize, tasks: &[usize]) -> Option<Finding> {
    let cpu = case.home_cpu(thread)?;
    // A main thread with other CPUs uses a pinned task's while that sleeps, so there only its wait counts.
    let has_other_cpus = case.model.jobs.roles[thread] == Some(Role::Main) && case.mask(thread).len() > 1;
    let is_there = |&task: &usize| case.home_cpu(task) == Some(cpu) && !(has_other_cpus && case.mask(task).len() == 1);
    let there: Vec<usize> = rivals(case, thread, tasks).filter(is_there).collect();
    (!there.is_empty()).then(|| {
        let summary = t!(
            "{who} mostly ran on CPU {cpu}, and so did {tasks}.",
            who = case.who(thread),
            cpu,
            tasks = names(case, &there)
        );
        Finding::exposure(RULE, Severity::Note, sentence(summary)).touching([thread]).blaming(there)
    })
}

fn names(case: &Case, tasks: &[usize]) -> String {
    match tasks {
        [first, rest @ ..] if rest.len() > 2 => {
            t!("{name} and {count} more of its kind", name = case.name(*first), count = rest.len())
        }
        _ => listed(tasks.iter().map(|&task| case.name(task))),
    }
}

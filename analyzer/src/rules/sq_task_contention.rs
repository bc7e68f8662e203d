//! The driver's real-time `devN_sq_task` threads share a CPU with each other, or with dispatch threads.

use language::listed;
use schema::host::Role;

use super::{
    Finding, Rule, Severity,
    context::{Context, Wait},
    waits::waits_of,
    wording::{advised, cpu_list, sentence},
};
use crate::ids::ThreadIndex;

const RULE: Rule = Rule::SqTaskContention;

pub fn judge(cx: &Context) -> Vec<Finding> {
    let tasks = cx.queue_tasks();
    let remedy = advised(t!("Give each devN_sq_task a CPU of its own on its NPU's node, apart from dispatch threads."));
    // Where a task and a dispatch thread keep each other waiting, the task is the one to move.
    let blames =
        |wait: &Wait, thread: ThreadIndex| wait.groups(cx).iter().any(|group| group.thread(cx) == Some(thread));
    let is_culprit = |task: &Wait| {
        let mut of_dispatchers = waits_of(cx, RULE).filter(|wait| !tasks.contains(&wait.thread));
        of_dispatchers.any(|wait| blames(wait, task.thread) && blames(task, wait.thread))
    };
    let measured = waits_of(cx, RULE).filter(|wait| !is_culprit(wait)).map(|wait| wait.finding(cx));
    let dispatchers: Vec<ThreadIndex> = cx.dispatchers().collect();
    let exposed = tasks.iter().chain(&dispatchers).filter(|&&thread| cx.shows(thread));
    let exposed =
        exposed.filter_map(|&thread| pinned_together(cx, thread, &tasks).or_else(|| seen_together(cx, thread, &tasks)));
    measured.chain(exposed).map(|finding| finding.with_remedy(&remedy)).collect()
}

fn rivals<'a>(
    cx: &'a Context,
    thread: ThreadIndex,
    tasks: &'a [ThreadIndex],
) -> impl Iterator<Item = ThreadIndex> + 'a {
    tasks.iter().copied().filter(move |&task| task != thread && cx.lived_together(task, thread))
}

/// With as many tasks inside its mask as the mask has CPUs, none is left for the thread.
fn pinned_together(cx: &Context, thread: ThreadIndex, tasks: &[ThreadIndex]) -> Option<Finding> {
    let mask = Some(cx.mask(thread)).filter(|mask| cx.machine.is_confining(mask))?;
    let inside: Vec<ThreadIndex> =
        rivals(cx, thread, tasks).filter(|&task| !cx.mask(task).is_empty() && cx.mask(task).is_subset(&mask)).collect();
    (inside.len() >= mask.len()).then(|| {
        let summary = t!(
            "{who} has to share {cpus} with {tasks}, which pre-empts ordinary threads every few milliseconds.",
            who = cx.who(thread),
            cpus = cpu_list(&mask),
            tasks = names(cx, &inside)
        );
        Finding::exposure(RULE, Severity::Warning, sentence(summary)).with_victims([thread]).with_culprits(inside)
    })
}

/// A real-time thread tends to stay where it last ran, but nothing holds it there.
fn seen_together(cx: &Context, thread: ThreadIndex, tasks: &[ThreadIndex]) -> Option<Finding> {
    let cpu = cx.home_cpu(thread)?;
    // A main thread with other CPUs uses a pinned task's while that sleeps, so there only its wait counts.
    let has_other_cpus = cx.model.jobs.roles[thread] == Some(Role::Main) && cx.mask(thread).len() > 1;
    let is_there =
        |&task: &ThreadIndex| cx.home_cpu(task) == Some(cpu) && !(has_other_cpus && cx.mask(task).len() == 1);
    let there: Vec<ThreadIndex> = rivals(cx, thread, tasks).filter(is_there).collect();
    (!there.is_empty()).then(|| {
        let summary = t!(
            "{who} mostly ran on CPU {cpu}, and so did {tasks}.",
            who = cx.who(thread),
            cpu,
            tasks = names(cx, &there)
        );
        Finding::exposure(RULE, Severity::Note, sentence(summary)).with_victims([thread]).with_culprits(there)
    })
}

fn names(cx: &Context, tasks: &[ThreadIndex]) -> String {
    match tasks {
        [first, rest @ ..] if rest.len() > 2 => {
            t!("{name} and {count} more of its kind", name = cx.name(*first), count = rest.len())
        }
        _ => listed(tasks.iter().map(|&task| cx.name(task))),
    }
}

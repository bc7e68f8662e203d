//! The plan as lines for `plan.sh`, whose head describes them. No recorded text gets in but as a quoted pattern.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use language::joined;
use schema::{
    bundle::TaskId,
    host::{CpuSet, Role, patterns_of},
};

use super::rows::{SettingRow, label};
use crate::{
    model::Model,
    plan::{
        advice::Advice,
        assignments::{Assignment, Place},
    },
};

const TEMPLATE: &str = include_str!("plan.sh");
const BEGIN: &str = "# PLAN BEGIN\n";
const END: &str = "# PLAN END\n";

impl Advice<'_> {
    pub fn script(&self) -> String {
        let mut by_process = BTreeMap::<TaskId, Vec<&Assignment>>::new();
        self.plan.assignments.iter().for_each(|one| by_process.entry(one.task.process).or_default().push(one));
        let mut lines: Vec<String> = by_process.values().flat_map(|threads| self.process_lines(threads)).collect();
        lines.extend(self.host_lines());
        let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();

        let boot_id = self.input.machine.system.boot_id.as_deref().unwrap_or_default();
        let newest_start = self.analysis.model.activity.threads.iter().map(|totals| totals.thread.id.start_ticks).max();
        let mut hasher = DefaultHasher::new();
        (boot_id, newest_start, &body).hash(&mut hasher);
        // Ranks that were not chosen are listed too, so that none is taken for a new child.
        let ranks = self.input.ranks.iter().filter(|rank| rank.is_running).map(|rank| &rank.main.process);
        let pids = by_process.keys().chain(ranks.filter(|rank| !by_process.contains_key(rank)));
        let data = format!(
            "boot_id={}\nplan_id={:016x}\nnewest_start={}\nplanned_pids='{}'\nplan() {{\n{body}    :\n}}\n",
            pattern(boot_id.as_bytes()),
            hasher.finish(),
            newest_start.unwrap_or(0),
            joined(pids.map(|process| process.tid), " "),
        );
        let (head, rest) = TEMPLATE.split_once(BEGIN).unwrap_or_default();
        [head, &data, rest.split_once(END).unwrap_or_default().1].concat()
    }

    fn process_lines(&self, threads: &[&Assignment]) -> Vec<String> {
        let first = threads.iter().find(|one| one.place != Place::Driver).unwrap_or(&threads[0]);
        let (process, cpuset) = (first.task.process, &first.task.cpuset);
        let mask = |cpus: &CpuSet| mask_word(&cpus.intersection(cpuset));
        let rank = first.rank.map(|rank| (&self.input.ranks[rank], &self.plan.ranks[rank].masks));
        let mut rules = Vec::new();
        let (title, [others, children, inherited]) = match (first.place, rank) {
            (Place::Driver, _) => ("driver".to_owned(), ["-"; 3].map(str::to_owned)),
            (_, Some((rank, masks))) if rank.main.process == process => {
                for (role, cpus) in [(Role::Release, &masks.release), (Role::Loader, &masks.loaders)] {
                    let globs = patterns_of(role).map(|known| known.replace('#', "[0-9]*"));
                    rules.extend(globs.map(|glob| format!("named '{glob}' {}", mask(cpus))));
                }
                // Names that the user gave a role.
                let placed = threads.iter().filter(|one| matches!(one.place, Place::Release | Place::Loader));
                rules.extend(placed.map(|one| format!("named {} {}", pattern(&one.task.name), mask(&one.cpus))));
                rules.sort();
                rules.dedup();
                (label(rank), [&masks.others, &masks.loaders, &masks.main].map(mask))
            }
            (_, Some((rank, masks))) => {
                (format!("worker of {}", label(rank)), [&masks.loaders, &masks.loaders, &masks.main].map(mask))
            }
            (place, None) => {
                let mut other_processes = self.input.other_processes.iter();
                let starts_ranks = other_processes.any(|one| one.starts_ranks && one.tasks[0].process == process);
                let children = if starts_ranks { "-".to_owned() } else { mask(&first.cpus) };
                let title = if place == Place::JobServer { "server of the job" } else { "outside the job" };
                (title.to_owned(), [mask(&first.cpus), children, "-".to_owned()])
            }
        };
        let head = format!("process {} {} '{title}' {others} {children} {inherited}", process.tid, process.start_ticks);
        let thread = |one: &&Assignment| {
            let id = one.task.id;
            format!("  thread {} {} {} {}", id.tid, id.start_ticks, pattern(&one.task.name), mask_word(&one.cpus))
        };
        let rules = rules.into_iter().map(|rule| format!("  {rule}"));
        [head].into_iter().chain(threads.iter().map(thread)).chain(rules).collect()
    }

    /// irqbalance goes first, or it could undo the interrupts at once. Pages go last, after the threads that use them.
    fn host_lines(&self) -> Vec<String> {
        let paused = irqbalance(&self.analysis.model).filter(|_| self.request.pauses_irqbalance);
        let mut lines: Vec<String> = paused.iter().map(|id| format!("pause {} {}", id.tid, id.start_ticks)).collect();
        let interrupts = self.plan.interrupts.iter().filter(|_| self.request.moves_interrupts);
        for row in self.plan.workqueues.iter().chain(interrupts).map(|setting| SettingRow::new(setting, true)) {
            let title = row.irq.map_or(format!("workqueue {}", row.name), |irq| format!("IRQ {irq} {}", row.name));
            lines.push(format!("setting {} {} {}", row.file, pattern(title.as_bytes()), mask_word(&row.cpus)));
        }
        let ranks = self.input.ranks.iter().zip(&self.plan.ranks);
        for (rank, plan) in ranks.filter(|(_, plan)| plan.is_selected && self.request.moves_memory) {
            let id = rank.main.process;
            let stray = plan.stray_memory.iter().filter(|stray| stray.is_movable());
            lines.extend(
                stray.map(|stray| {
                    format!("memory {} {} {} {}", id.tid, id.start_ticks, stray.from_nodes, stray.to_nodes)
                }),
            );
        }
        lines
    }
}

pub fn irqbalance(model: &Model) -> Option<TaskId> {
    let processes = model.processes.list.iter().filter(|process| process.name == "irqbalance");
    let mut mains = processes.map(|process| &model.activity.threads[process.threads[0]]);
    mains.find(|totals| totals.exited_us.is_none()).map(|totals| totals.thread.id)
}

/// A quoted shell pattern that fits `name`, with `?` for every byte that could mean something to a shell.
fn pattern(name: &[u8]) -> String {
    let plain =
        |&byte: &u8| if byte.is_ascii_alphanumeric() || b" _-:./@".contains(&byte) { char::from(byte) } else { '?' };
    format!("'{}'", name.iter().map(plain).collect::<String>())
}

fn mask_word(cpus: &CpuSet) -> String {
    if cpus.is_empty() { "-".to_owned() } else { format!("{cpus}={}", hex_mask(cpus)) }
}

/// One number of any length, as `taskset` takes it.
fn hex_mask(cpus: &CpuSet) -> String {
    let digit = |place: u32| (0..4).filter(|bit| cpus.contains(4 * place + bit)).map(|bit| 1 << bit).sum::<u32>();
    (0..=cpus.numbers().last().unwrap_or(0) / 4).rev().filter_map(|place| char::from_digit(digit(place), 16)).collect()
}

/// With a comma after every 32 CPUs, as the kernel's files take it.
pub fn kernel_mask(cpus: &CpuSet) -> String {
    joined(hex_mask(cpus).as_bytes().rchunks(8).rev().map(String::from_utf8_lossy), ",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_reach_beyond_64_cpus() {
        let cpus: CpuSet = "0-2,65,1023".parse().unwrap();
        assert_eq!(hex_mask(&"1,64".parse().unwrap()), "10000000000000002");
        assert_eq!(CpuSet::from_hex_mask(&kernel_mask(&cpus)), Ok(cpus));
    }

    #[test]
    fn names_lose_every_byte_that_a_shell_reads() {
        assert_eq!(pattern(b"a'$(b)\n*`c`\\\xff"), "'a???b????c???'");
    }
}

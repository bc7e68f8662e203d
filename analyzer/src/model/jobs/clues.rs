//! What is known of each process before anything is concluded, and how two of them are related.

use schema::{
    bundle::{Channel, ChannelKind, Detail, keys::process as key},
    host::{KnownName, Role, has_framework, known_name},
};
use typed_index_collections::TiVec;

use crate::{
    ids::{ProcessIndex, ThreadIndex},
    model::{
        activity::Activity,
        device_users::DevicesByProcess,
        processes::{Process, Processes},
        selection::ProcessPattern,
    },
};

/// Below this share of one CPU a process only waits for others, as shells, agents and fork servers do.
const WORKING_SHARE: f64 = 0.015;

pub struct Clues<'a> {
    pub process: &'a Process,
    /// Kernel threads and the recorder have no part in a job.
    pub is_outsider: bool,
    /// The table's row for its main thread's name.
    pub known: Option<&'static KnownName>,
    /// The role of that name, which the user may have given.
    pub named_role: Option<Role>,
    pub has_dispatch_thread: bool,
    pub has_communication_thread: bool,
    pub drives_device: bool,
    pub has_framework: bool,
    /// By `--pid` or `--match`, of either program.
    pub is_named: bool,
    pub is_wrapped: bool,
    /// Of one CPU, in the later half of the time that it was seen: even a launcher is busy while it starts.
    pub late_run_share: f64,
}

impl Clues<'_> {
    /// The rules that need channels are all off without them, so that an older bundle keeps its answers.
    pub fn has_channels(&self) -> bool {
        self.process.facts.channels.is_some()
    }

    /// Whether the user or its title says that the process and all below it belong to a job.
    pub fn heads_job(&self) -> bool {
        self.is_named || self.is_wrapped || self.known.is_some_and(|known| known.is_title && known.marks_job())
    }

    pub fn works(&self) -> bool {
        self.late_run_share >= WORKING_SHARE
    }

    pub fn is_loader(&self) -> bool {
        self.named_role == Some(Role::Loader)
    }

    pub fn listens(&self) -> bool {
        self.held(ChannelKind::Listens).next().is_some()
    }

    pub fn has_socket(&self) -> bool {
        [ChannelKind::Socket, ChannelKind::Connection].into_iter().any(|kind| self.held(kind).next().is_some())
    }

    /// Standard output does not count: whoever collects it is no party to the work.
    pub fn writes_to(&self, other: &Self) -> bool {
        self.held(ChannelKind::Writes).any(|number| other.holds(ChannelKind::Reads, number))
    }

    pub fn shares_queue_with(&self, other: &Self) -> bool {
        self.writes_to(other) && other.writes_to(self)
    }

    pub fn is_connected_to(&self, other: &Self) -> bool {
        self.held(ChannelKind::Connection).any(|number| other.holds(ChannelKind::Connection, number))
    }

    pub fn runs_program_of(&self, other: &Self) -> bool {
        self.process.facts.link(key::EXE).is_some_and(|program| other.process.facts.link(key::EXE) == Some(program))
    }

    pub fn held(&self, kind: ChannelKind) -> impl Iterator<Item = u64> {
        let of_kind = Channel { kind, number: 0 }..=Channel { kind, number: u64::MAX };
        self.process
            .facts
            .channels
            .iter()
            .flat_map(move |channels| channels.range(of_kind.clone()))
            .map(|channel| channel.number)
    }

    fn holds(&self, kind: ChannelKind, number: u64) -> bool {
        self.process.facts.channels.as_ref().is_some_and(|channels| channels.contains(&Channel { kind, number }))
    }
}

/// The clues of a host's processes, with their family ties.
pub struct Tree<'a> {
    pub list: TiVec<ProcessIndex, Clues<'a>>,
    processes: &'a Processes,
}

impl<'a> Tree<'a> {
    pub fn new(
        processes: &'a Processes,
        activity: &Activity,
        named_roles: &TiVec<ThreadIndex, Option<Role>>,
        devices: &DevicesByProcess,
        named: &[ProcessPattern],
    ) -> Self {
        let clues = |(position, process): (ProcessIndex, &'a Process)| Clues {
            process,
            is_outsider: process.is_kernel || process.is_recorder,
            known: known_name(&activity.threads[process.threads[0]].thread.name, true),
            named_role: named_roles[process.threads[0]],
            has_dispatch_thread: process.threads.iter().any(|&thread| named_roles[thread] == Some(Role::Dispatch)),
            has_communication_thread: process
                .threads
                .iter()
                .any(|&thread| named_roles[thread] == Some(Role::Communication)),
            drives_device: devices.contains_key(&position),
            has_framework: process.facts.listing(key::LIBRARIES).is_some_and(has_framework),
            is_named: process.was_recorded_as(Detail::Named) || named.iter().any(|pattern| pattern.matches(process)),
            is_wrapped: process.was_recorded_as(Detail::Command),
            late_run_share: activity.late_run_share(&process.threads),
        };
        Self { list: processes.list.iter_enumerated().map(clues).collect(), processes }
    }

    pub fn all(&self) -> impl Iterator<Item = ProcessIndex> {
        self.list.keys()
    }

    pub fn children(&self, process: ProcessIndex) -> impl Iterator<Item = ProcessIndex> {
        self.processes.list[process].children.iter().copied()
    }

    /// The process, then its ancestors.
    pub fn lineage(&self, process: ProcessIndex) -> impl Iterator<Item = ProcessIndex> {
        self.processes.lineage(process)
    }

    pub fn ancestors(&self, process: ProcessIndex) -> impl Iterator<Item = ProcessIndex> {
        self.lineage(process).skip(1)
    }

    pub fn subtree(&self, process: ProcessIndex) -> impl Iterator<Item = ProcessIndex> {
        self.processes.subtree(process)
    }

    /// The highest processes at or below `top` that pass the test.
    pub fn topmost(&self, top: ProcessIndex, passes: impl Fn(ProcessIndex) -> bool) -> Vec<ProcessIndex> {
        let (mut found, mut pending) = (Vec::new(), vec![top]);
        while let Some(next) = pending.pop() {
            if passes(next) { found.push(next) } else { pending.extend(self.children(next)) }
        }
        found
    }
}

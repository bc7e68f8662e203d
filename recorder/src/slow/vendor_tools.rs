//! Which vendor commands are captured, and how often. Their output is stored as it is, never parsed.

use std::{
    collections::{BTreeSet, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use schema::bundle::ToolOutcome;

use super::{Cadence, Source, tool_call::Caller};
use crate::{
    command::find_program,
    inherited::Inherited,
    messages::{Message, Outbox},
    shared_state::SharedState,
};

struct Vendor {
    name: &'static str,
    /// Where drivers install the tool, for when it is not on PATH, as under sudo.
    folders: &'static [&'static str],
    /// The last one lists the processes.
    every_pass: &'static [&'static str],
    /// What seldom or never changes.
    occasional: [&'static str; 2],
    occasional_period_us: u64,
}

const NPU_MAPPING: &str = "info -m";

const VENDORS: [Vendor; 2] = [
    Vendor {
        name: "npu-smi",
        folders: &["/usr/local/sbin", "/usr/local/bin", "/usr/local/Ascend/driver/tools"],
        every_pass: &["info"],
        occasional: [NPU_MAPPING, "info -t topo"],
        occasional_period_us: 600_000_000,
    },
    Vendor {
        name: "nvidia-smi",
        folders: &["/usr/bin", "/usr/local/nvidia/bin", "/run/nvidia/driver/usr/bin", "/usr/lib/wsl/lib"],
        every_pass: &[
            "--query-gpu=index,uuid,pci.bus_id,name,driver_version,utilization.gpu,utilization.memory,memory.used,memory.total,\
             temperature.gpu,power.draw --format=csv",
            "--query-compute-apps=gpu_uuid,gpu_bus_id,pid,process_name,used_memory --format=csv",
        ],
        // Health has a query of its own, because one field that a driver does not know fails a whole query.
        occasional: [
            "topo -m",
            "--query-gpu=index,uuid,pci.bus_id,pstate,clocks.sm,clocks_throttle_reasons.active,\
             ecc.errors.uncorrected.volatile.total --format=csv",
        ],
        occasional_period_us: 120_000_000,
    },
];

/// These tools query the driver that the job is using.
const SHORTEST_PERIOD: Duration = Duration::from_secs(2);

/// The period doubles with each failed pass, up to this many times.
const MAX_DOUBLINGS: u32 = 6;

const MAX_ATTEMPTS: u32 = 3;

const BOARD_TIME_PER_PASS_US: u64 = 1_000_000;

pub struct VendorTool {
    /// Its place in [`VENDORS`] and in the shared state.
    index: usize,
    caller: Caller,
    shared: Arc<SharedState>,
    period: Duration,
    failed_passes: u32,
    /// The length of the last pass, if it failed. The back-off counts from its end.
    failed_after: Duration,
    /// For each occasional command: when it is due, and how often it has failed.
    occasional: [(u64, u32); 2],
    /// Asked over several passes, since each call can take as long as the whole table. `None` until the cards are known.
    unasked_cards: Option<VecDeque<u32>>,
}

/// Where each of [`VENDORS`] lies. Look before signals are blocked: a folder on PATH may be on a dead NFS server.
#[derive(Default)]
pub struct InstalledTools([Option<PathBuf>; 2]);

impl InstalledTools {
    pub fn find() -> Self {
        Self(VENDORS.each_ref().map(|vendor| {
            let installed = vendor.folders.iter().map(|folder| format!("{folder}/{}", vendor.name));
            [vendor.name.to_owned()].into_iter().chain(installed).find_map(|name| find_program(name.as_ref()))
        }))
    }

    pub(super) fn into_sources(
        self,
        interval: Duration,
        inherited: Inherited,
        shared: &Arc<SharedState>,
    ) -> Vec<VendorTool> {
        let source = |(index, path): (usize, Option<PathBuf>)| {
            Some(VendorTool {
                index,
                caller: Caller::new(VENDORS[index].name, path?, inherited),
                shared: shared.clone(),
                period: interval.max(SHORTEST_PERIOD),
                failed_passes: 0,
                failed_after: Duration::ZERO,
                occasional: Default::default(),
                unasked_cards: None,
            })
        };
        self.0.into_iter().enumerate().filter_map(source).collect()
    }
}

impl VendorTool {
    /// Stores one call. Gives its output if it succeeded, and `Err` if the tool should be left alone for now.
    fn capture(&mut self, arguments: &str, outbox: &Outbox) -> Result<Option<String>, Unresponsive> {
        let run = self.caller.call(arguments, &self.shared.tool_groups[self.index], outbox).ok_or(Unresponsive)?;
        let result = match run.outcome {
            ToolOutcome::Exited(status) => Ok((status == 0).then(|| String::from_utf8_lossy(&run.stdout).into_owned())),
            _ => Err(Unresponsive),
        };
        outbox.send(Message::ToolRun(run));
        result
    }

    /// Tells whether the tool works.
    fn capture_due(&mut self, outbox: &Outbox) -> Result<bool, Unresponsive> {
        let vendor = &VENDORS[self.index];
        let mut works = false;
        for arguments in vendor.every_pass {
            let output = self.capture(arguments, outbox)?;
            works |= output.is_some();
            let numbers = output.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_digit()));
            self.shared.tool_numbers[self.index].set(numbers.filter_map(|word| word.parse().ok()).collect());
        }
        for (index, arguments) in vendor.occasional.into_iter().enumerate() {
            let (due_us, failures) = self.occasional[index];
            if outbox.now_us() < due_us {
                continue;
            }
            let output = self.capture(arguments, outbox);
            let failures = failures + u32::from(works && !matches!(output, Ok(Some(_))));
            // One failure may be chance. Several, while the tool works otherwise, mean that it lacks this query.
            let is_settled = matches!(output, Ok(Some(_))) || failures >= MAX_ATTEMPTS;
            self.occasional[index] =
                (if is_settled { outbox.now_us() + vendor.occasional_period_us } else { 0 }, failures);
            if let Some(mapping) = output?.filter(|_| arguments == NPU_MAPPING) {
                self.unasked_cards.get_or_insert_with(|| leading_numbers(&mapping).into_iter().collect());
            }
        }
        let boards_end_us = outbox.now_us() + BOARD_TIME_PER_PASS_US;
        while outbox.now_us() < boards_end_us
            && let Some(card) = self.unasked_cards.as_mut().and_then(VecDeque::pop_front)
        {
            self.capture(&format!("info -t board -i {card}"), outbox)?;
        }
        Ok(works)
    }
}

struct Unresponsive;

impl Source for VendorTool {
    const COSTS_WALL_TIME: bool = true;

    fn cadence(&self) -> Cadence {
        let period = self.failed_after + self.period * (1 << self.failed_passes.min(MAX_DOUBLINGS));
        Cadence { name: self.caller.name, period, duty: 0.2 }
    }

    fn pass(&mut self, outbox: &Outbox) {
        let started = Instant::now();
        (self.failed_passes, self.failed_after) = match self.capture_due(outbox) {
            Ok(true) => (0, Duration::ZERO),
            _ => (self.failed_passes + 1, started.elapsed()),
        };
    }
}

/// Each row of `npu-smi info -m` starts with its card's id, and ids are too sparse to guess.
fn leading_numbers(text: &str) -> BTreeSet<u32> {
    text.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
}

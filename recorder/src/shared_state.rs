//! What the tick thread and the slow sources leave for each other. Values are swapped whole, so nobody waits on a read.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicI32},
    },
};

use schema::bundle::TaskId;

#[derive(Default)]
pub struct SharedState {
    /// The user processes of the last tick.
    pub processes: Slot<Vec<ProcessSummary>>,
    pub has_last_tick: AtomicBool,
    /// Whether the slow sources have been through them once.
    pub has_read_processes: AtomicBool,
    pub job_pids: Slot<BTreeSet<u32>>,
    /// The cgroup files to read at every tick.
    pub cgroup_files: Slot<BTreeSet<CgroupFile>>,
    /// The numbers in the latest output of npu-smi and of nvidia-smi. Some of them are PIDs.
    pub tool_numbers: [Slot<BTreeSet<u32>>; 2],
    /// The process group of each tool's running call, or 0.
    pub tool_groups: [AtomicI32; 2],
}

#[derive(Clone, Debug, Default)]
pub struct ProcessSummary {
    pub id: TaskId,
    pub parent_pid: u32,
    pub name: Arc<[u8]>,
    /// With that of exited threads where the CPU clock tells: some servers start one for each request.
    pub cpu_us: u64,
    pub resident_bytes: u64,
    pub has_job_thread: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CgroupFile {
    /// The name of its counter row.
    pub key: String,
    pub path: String,
}

#[derive(Default)]
pub struct Slot<T>(Mutex<Arc<T>>);

impl<T> Slot<T> {
    pub fn get(&self) -> Arc<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, value: T) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(value);
    }
}

//! The threads of a scenario as the guest's kernel shows them, read without the recorder.

use anyhow::{Context, Result};

use super::Guest;

/// Threads of a scenario: a process's label and a thread's name.
pub type ThreadName = (&'static str, &'static str);

#[derive(Clone, Debug)]
pub struct GuestThread {
    pub process: String,
    pub name: String,
    /// In the guest's first PID namespace.
    pub tid: u32,
}

#[derive(Clone, Debug)]
pub struct GuestThreads(pub Vec<GuestThread>);

impl GuestThreads {
    /// Of the processes whose labels fit a shell pattern.
    pub fn read(guest: &mut Guest, labels: &str) -> Result<Self> {
        let output = guest.run(&format!(
            r#"cd "$CGROUPS/scenario"
            for label in {labels}/; do
                label=${{label%/}}
                for tid in $(cat "$label/cgroup.threads"); do
                    read -r name 2>/dev/null </proc/$tid/comm && echo "$label $tid $name" || true
                done
            done"#
        ))?;
        let thread = |line: &str| {
            let [process, tid, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
            Some(GuestThread { process: process.to_owned(), name: name.to_owned(), tid: tid.parse().ok()? })
        };
        let threads = output.lines().map(|line| thread(line).with_context(|| format!("{line:?} is no thread")));
        threads.collect::<Result<_>>().map(Self)
    }

    pub fn named(&self, (process, name): ThreadName) -> impl Iterator<Item = &GuestThread> {
        self.0.iter().filter(move |thread| thread.process == process && thread.name == name)
    }

    /// The main, dispatch and queue threads.
    pub fn critical(&self) -> impl Iterator<Item = &GuestThread> {
        let is_critical = |name: &str| ["python3", "acl_thread"].contains(&name) || name.ends_with("_sq_task");
        self.0.iter().filter(move |thread| is_critical(&thread.name))
    }
}

//! `--cpus`: the user's choice of CPUs for the recorder.

use std::{os::unix::process::CommandExt, process::Command, sync::OnceLock};

use anyhow::{Context, Result};
use schema::host::CpuSet;

use super::mask::{CALLING_THREAD, Mask};

/// Set once the recorder has left it.
static CALLERS_MASK: OnceLock<Mask> = OnceLock::new();

#[derive(Clone)]
pub enum CpuChoice {
    Only(CpuSet),
    AllBut(CpuSet),
}

impl CpuChoice {
    pub fn parse(text: &str) -> Result<Self, String> {
        let cpus: CpuSet = text.strip_prefix('^').unwrap_or(text).parse().map_err(|error| format!("{error}"))?;
        match text.starts_with('^') {
            _ if cpus.is_empty() => Err("expected a list such as 0-1,8".to_owned()),
            true => Ok(Self::AllBut(cpus)),
            false => Ok(Self::Only(cpus)),
        }
    }

    /// Call it before any thread starts, so that all inherit the mask.
    pub fn apply(&self) -> Result<()> {
        let callers = Mask::current().context("--cpus: cannot read the recorder's own CPUs")?;
        let allowed = callers.cpus();
        let chosen = match self {
            Self::Only(cpus) => cpus.clone(),
            Self::AllBut(cpus) => allowed.difference(cpus),
        };
        Mask::of(&chosen)
            .give_to(CALLING_THREAD)
            .ok()
            .with_context(|| format!("--cpus leaves no CPU to run on; here there are {allowed}"))?;
        CALLERS_MASK.get_or_init(|| callers);
        Ok(())
    }
}

/// Gives `command` the CPUs that the recorder's caller had.
pub fn release_in(command: &mut Command) {
    if let Some(mask) = CALLERS_MASK.get() {
        // SAFETY: one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| mask.give_to(CALLING_THREAD)) };
    }
}

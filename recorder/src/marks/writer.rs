//! The writer that `recorder mark` gives: the process of the rank that it was called from.

use std::fs;

use crate::task_text::Stat;

const RANK_VARIABLES: [&str; 6] = ["RANK", "LOCAL_RANK", "RANK_ID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];

/// The outermost ancestor that has our rank variables, or else the caller.
///
/// Outside a rank it is `None`, so that a span which is started in one shell can be ended in another.
pub fn rank_pid() -> Option<u64> {
    let own_rank = Some(rank_variables(std::process::id().into())).filter(|variables| !variables.is_empty())?;
    let mut pid = std::os::unix::process::parent_id().into();
    if runs_one_command(pid) {
        pid = parent_of(pid)?;
    }
    while let Some(parent) = parent_of(pid).filter(|&parent| rank_variables(parent) == own_rank) {
        pid = parent;
    }
    Some(pid)
}

fn words(pid: u64, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

fn rank_variables(pid: u64) -> Vec<String> {
    let environment = words(pid, "environ");
    let entry_of = |name| environment.iter().find(|entry| entry.split('=').next() == Some(name)).cloned();
    RANK_VARIABLES.into_iter().filter_map(entry_of).collect()
}

fn parent_of(pid: u64) -> Option<u64> {
    Stat::parse(&fs::read(format!("/proc/{pid}/stat")).ok()?)?.get(Stat::PARENT_PID)
}

/// Whether it is the shell of a `system()` call, which is another for every mark.
fn runs_one_command(pid: u64) -> bool {
    matches!(&words(pid, "cmdline")[..], [shell, flag, .., script]
        if shell.ends_with("sh") && flag == "-c" && !script.contains([';', '&', '|', '\n']))
}

//! Finds the job processes that hold a log open for writing, so that its steps can be tied to a rank.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use schema::bundle::StepSource;

use crate::{
    host_files::HostFiles,
    messages::{Message, Outbox},
    shared_state::SharedState,
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Looks less and less often, since it reads a link for every descriptor of the job.
pub fn follow(mut logs: Vec<(PathBuf, StepSource)>, files: &HostFiles, shared: &SharedState, outbox: &Outbox) {
    let mut pause = FIRST_PAUSE;
    while outbox.sleep(pause) {
        pause = (pause * 2).min(LONGEST_PAUSE);
        let paths: Vec<_> = logs.iter().map(|(path, _)| fs::canonicalize(path).unwrap_or_default()).collect();
        for ((_, source), pids) in logs.iter_mut().zip(writer_pids(&paths, files, &shared.job_pids.get())) {
            if !pids.is_empty() && pids != source.writer_pids {
                (source.at_us, source.writer_pids) = (outbox.now_us(), pids);
                outbox.send(Message::StepSource(source.clone()));
            }
        }
    }
}

/// For each of `logs`.
fn writer_pids(logs: &[PathBuf], files: &HostFiles, job_pids: &BTreeSet<u32>) -> Vec<Vec<u32>> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    // A descriptor's link has the permissions that it was opened with.
    let is_writable = |link: &Path| fs::symlink_metadata(link).is_ok_and(|link| link.mode() & libc::S_IWUSR != 0);
    let mut writers = vec![Vec::new(); logs.len()];
    for &pid in job_pids {
        for entry in fs::read_dir(files.path(&format!("proc/{pid}/fd"))).into_iter().flatten().flatten() {
            let link = entry.path();
            let Ok(target) = fs::read_link(&link) else { continue };
            // By name first, since the job's other files may lie on a dead server. In a container the folder differs.
            for (log, pids) in logs.iter().zip(&mut writers).filter(|(log, _)| log.file_name() == target.file_name()) {
                let is_same = || identity(log).is_some_and(|log| identity(&link) == Some(log));
                if pids.last() != Some(&pid) && is_writable(&link) && is_same() {
                    pids.push(pid);
                }
            }
        }
    }
    writers
}

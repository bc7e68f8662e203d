//! The wrapped COMMAND. Nothing that happens to the recording ends it.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use anyhow::{Context, Result, bail};
use rustix::{
    fs::Access,
    io::retry_on_intr,
    process::{Pid, Signal, WaitId, WaitIdOptions},
};

use crate::{
    inherited::Inherited,
    messages::{Message, Outbox},
    signals::Received,
};

pub struct Wrapped {
    child: Child,
}

impl Wrapped {
    /// Refuses a command that cannot start, before any file is made.
    pub fn check(argv: &[OsString]) -> Result<()> {
        match argv.first() {
            Some(program) if find_program(program).is_none() => {
                bail!("cannot run {}: no such program, or it is not executable", program.display())
            }
            _ => Ok(()),
        }
    }

    /// Starts a command that [`prepare`] made, and reports its end with [`Message::CommandEnded`].
    pub fn start(mut command: Command, outbox: &Outbox) -> Result<Self> {
        let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let pid = Pid::from_child(&child);
        outbox.spawn("command", move |outbox| {
            // Left unreaped: its PID stays its own, and its CPU time stays out of the vendor tools' total.
            let _ = retry_on_intr(|| {
                rustix::process::waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
            });
            outbox.send(Message::CommandEnded);
        })?;
        Ok(Self { child })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn forward(&self, received: Received) {
        if let Some(signal) = Signal::from_named_raw(received.number).filter(|_| !received.is_from_terminal) {
            // It may have ended, or changed its user.
            let _ = rustix::process::kill_process(Pid::from_child(&self.child), signal);
        }
    }

    /// Its exit status as a shell would give it.
    pub fn reap(mut self) -> Result<u8> {
        let status = self.child.wait().context("cannot wait for the command")?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }
}

/// Becomes the command, where no recording can be made. It returns only if that fails.
pub fn run_unrecorded(
    program: &OsStr,
    arguments: &[OsString],
    stdout_is_taken: bool,
    inherited: Inherited,
) -> anyhow::Error {
    let error = prepare(program, arguments, stdout_is_taken, inherited).exec();
    anyhow::Error::new(error).context(format!("cannot run {}", program.display()))
}

pub fn prepare(program: &OsStr, arguments: &[OsString], stdout_is_taken: bool, inherited: Inherited) -> Command {
    let mut command = Command::new(program);
    command.args(arguments);
    if stdout_is_taken {
        command.stdout(std::io::stderr());
    }
    inherited.restore_in_job(&mut command);
    command
}

/// A name is looked up on PATH; a path stands for itself.
pub fn find_program(program: &OsStr) -> Option<PathBuf> {
    let is_runnable = |path: &PathBuf| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
    if Path::new(program).components().count() > 1 {
        return Some(program.into()).filter(is_runnable);
    }
    let folders = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    env::split_paths(&folders).map(|folder| folder.join(program)).find(is_runnable)
}

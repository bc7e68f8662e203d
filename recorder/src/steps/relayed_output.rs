//! Puts a [relay](super::relay) between the wrapped command and a terminal or pipe, and reads its copy.

use std::{
    ffi::OsStr,
    io::{self, IsTerminal, PipeReader, Read},
    mem::zeroed,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::{ffi::OsStrExt, process::CommandExt},
    },
    process::{Child, Command},
    ptr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};

use super::{
    input::{Input, wait_for_any},
    lines::Arrival,
    parser::StepParser,
    relay::{self, Frame},
};
use crate::{cpus::Movable, messages::Outbox};

/// How much of the copy waits for a recorder that is stopped. It is the most that an ordinary user may ask for.
const COPY_PIPE_BYTES: libc::c_int = 1 << 20;

/// A running relay. It is never reaped, so its PID stays its own, and it outlives the recorder if the output does.
pub struct Relay {
    process: Child,
    is_flushed: Arc<AtomicBool>,
    _movable: Movable,
}

/// The reading end of a relay's copy.
pub struct RelayCopy {
    pipe: PipeReader,
    unread: Vec<u8>,
    has_ended: bool,
    is_flushed: Arc<AtomicBool>,
}

impl Relay {
    /// Also gives what the command is to write to in place of `destination`.
    pub fn start(destination: BorrowedFd) -> io::Result<(Self, RelayCopy, OwnedFd)> {
        let (source, commands_end) = match destination.is_terminal() {
            true => terminal_like(destination)?,
            false => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
        };
        let (pipe, copy_writer) = io::pipe()?;
        ioctl_fionbio(&pipe, true)?;
        ioctl_fionbio(&copy_writer, true)?;
        // SAFETY: the call takes no pointer. Where it fails, the pipe works at its usual size.
        unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, COPY_PIPE_BYTES) };
        let mut command = Command::new("/proc/self/exe");
        command.arg0(OsStr::from_bytes(schema::host::RELAY_NAME.to_bytes()));
        command.stdin(source).stdout(destination.try_clone_to_owned()?).stderr(copy_writer);
        // SAFETY: both calls are safe between fork and exec, and the pointers are to a live local.
        unsafe {
            command.pre_exec(|| {
                let mut all = zeroed();
                libc::sigfillset(&mut all);
                libc::sigprocmask(libc::SIG_SETMASK, &all, ptr::null_mut());
                Ok(())
            })
        };
        let process = command.spawn()?;
        let is_flushed = Arc::<AtomicBool>::default();
        let copy = RelayCopy { pipe, unread: Vec::new(), has_ended: false, is_flushed: is_flushed.clone() };
        Ok((Self { _movable: Movable::register_child(&process), process, is_flushed }, copy, commands_end))
    }

    /// The end of the output cannot be waited for: the command may have left children that keep it open.
    pub fn ask_to_flush(&self) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::kill(self.process.id() as libc::pid_t, relay::flush_signal()) };
    }

    pub fn is_flushed(&self) -> bool {
        self.is_flushed.load(SeqCst)
    }
}

impl RelayCopy {
    /// Once the recording is over, only the answer to a flush matters.
    pub fn discard_until_flushed(&mut self) {
        while !self.is_flushed.load(SeqCst) {
            wait_for_any(&[self.pipe.as_fd()], Duration::from_secs(60));
            if !self.read_frames(&mut |_| {}) {
                std::thread::sleep(self.min_pause());
            }
        }
    }

    /// Tells whether more is waiting.
    fn read_frames(&mut self, on_frame: &mut dyn FnMut(Frame)) -> bool {
        const BYTES_PER_READ: u64 = 64 << 10;
        let result = (&self.pipe).take(BYTES_PER_READ).read_to_end(&mut self.unread);
        let has_more = result.as_ref().is_ok_and(|&length| length as u64 == BYTES_PER_READ);
        self.has_ended = result.is_ok() && !has_more;
        let (mut rest, mut is_flushed) = (&self.unread[..], self.has_ended);
        while let Some((frame, after)) = Frame::decode(rest) {
            is_flushed |= frame.text.is_empty();
            on_frame(frame);
            rest = after;
        }
        self.unread = rest.to_vec();
        self.is_flushed.fetch_or(is_flushed, SeqCst);
        has_more
    }
}

impl Input for RelayCopy {
    /// The times are the relay's, so a pause costs no accuracy.
    fn min_pause(&self) -> Duration {
        Duration::from_millis(20)
    }

    fn wait(&mut self, stop: BorrowedFd) {
        wait_for_any(&[stop, if self.has_ended { stop } else { self.pipe.as_fd() }], Duration::from_secs(1));
    }

    fn read(&mut self, parser: &mut StepParser, outbox: &Outbox) -> bool {
        self.read_frames(&mut |frame| {
            if frame.follows_loss {
                parser.note_lost_text();
            }
            let at_us = frame.monotonic_us.saturating_sub(outbox.start_monotonic_us());
            parser.push(frame.text, Arrival { at_us, max_delay_us: 0 });
        })
    }
}

/// The two ends of a new terminal with the settings and size of `real`, which stays the command's controlling one.
fn terminal_like(real: BorrowedFd) -> io::Result<(OwnedFd, OwnedFd)> {
    // SAFETY: all-zero is a valid termios, each pointer is null or to a live local, and the descriptors are new.
    let (master, slave) = unsafe {
        let (mut master, mut slave, mut settings) = (0, 0, zeroed::<libc::termios>());
        if libc::tcgetattr(real.as_raw_fd(), &mut settings) != 0 {
            return Err(io::Error::last_os_error());
        }
        // The real terminal turns LF into CRLF, and that must happen only once.
        settings.c_oflag &= !libc::OPOST;
        if libc::openpty(&mut master, &mut slave, ptr::null_mut(), &settings, ptr::null()) != 0 {
            return Err(io::Error::last_os_error());
        }
        (OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
    };
    fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    fcntl_setfd(&slave, FdFlags::CLOEXEC)?;
    relay::copy_window_size(real, master.as_fd());
    Ok((master, slave))
}

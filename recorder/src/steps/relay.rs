//! The relay: a small process that passes a wrapped command's output on, and gives the recorder a timed copy.
//!
//! It is a process of its own, with its own name and every signal blocked, so that nothing that happens to the recorder
//! reaches the command. It never waits for the recorder: a copy that does not fit is dropped.
//!
//! Its stdin is the command's output, its stdout the place where that was going, and its stderr the pipe for the copy.

use std::{
    io,
    mem::zeroed,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
};

use libc::c_int;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};

use crate::clocks::monotonic_us;

/// A pipe takes a write of up to this size whole or not at all.
const MAX_FRAME_BYTES: usize = libc::PIPE_BUF;

const HEADER_BYTES: usize = 11;

/// More than the command can have left in a pipe. It ends a flush while other processes go on printing.
const MAX_FLUSH_BYTES: usize = 1 << 20;

/// Asks the relay to pass on what it has been given, and then to send an empty frame.
pub fn flush_signal() -> c_int {
    libc::SIGRTMAX() - 2
}

/// A piece of the copy.
pub struct Frame<'a> {
    pub monotonic_us: u64,
    pub follows_loss: bool,
    pub text: &'a [u8],
}

impl<'a> Frame<'a> {
    fn encode(&self) -> Vec<u8> {
        let length = self.text.len() as u16;
        [&self.monotonic_us.to_le_bytes()[..], &length.to_le_bytes(), &[self.follows_loss.into()], self.text].concat()
    }

    /// The first frame, if it is whole, and what follows it.
    pub fn decode(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&[time @ .., low, high, loss], rest) = bytes.split_first_chunk::<HEADER_BYTES>()?;
        let (text, rest) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
        Some((Self { monotonic_us: u64::from_le_bytes(time), follows_loss: loss != 0, text }, rest))
    }
}

struct CopyWriter {
    has_dropped: bool,
}

impl CopyWriter {
    /// Tells whether the pipe was full.
    fn send(&mut self, monotonic_us: u64, text: &[u8]) -> bool {
        let frame = Frame { monotonic_us, follows_loss: self.has_dropped, text };
        self.has_dropped = rustix::io::write(io::stderr(), &frame.encode()) == Err(Errno::AGAIN);
        self.has_dropped
    }
}

pub fn run() {
    let _ = rustix::thread::set_name(schema::host::RELAY_NAME);
    let mut copy = CopyWriter { has_dropped: false };
    pass_all_on(&mut copy);
    // SAFETY: neither is used again. Whoever is at their other ends must not wait for the recorder.
    unsafe {
        libc::close(libc::STDIN_FILENO);
        libc::close(libc::STDOUT_FILENO);
    }
    // Otherwise the recorder would not learn that the last of the copy is missing.
    while copy.has_dropped {
        let _ = poll(&mut [PollFd::new(&io::stderr(), PollFlags::OUT)], None);
        copy.send(0, &[]);
    }
}

/// Runs until the command's output ends or its reader has gone. In the second case our end tells the command so, by
/// the same SIGPIPE or EIO that it would have had without us.
fn pass_all_on(copy: &mut CopyWriter) {
    let (source, destination, copy_pipe) = (io::stdin(), io::stdout(), io::stderr());
    let signals = signal_descriptor();
    let mut buffer = vec![0; 64 << 10];
    let (mut flush_bytes_left, mut owes_answer) = (None::<usize>, false);
    loop {
        let mut awaited = vec![PollFd::new(&source, PollFlags::IN), PollFd::new(&destination, PollFlags::empty())];
        awaited.extend(signals.as_ref().map(|signals| PollFd::new(signals, PollFlags::IN)));
        awaited.extend(owes_answer.then(|| PollFd::new(&copy_pipe, PollFlags::OUT)));
        let _ = poll(&mut awaited, flush_bytes_left.map(|_| Timespec::default()).as_ref());
        if !awaited[1].revents().is_empty() {
            return;
        }
        if awaited[0].revents().is_empty() {
            flush_bytes_left = flush_bytes_left.and(Some(0));
        } else {
            let length = match rustix::io::read(&source, &mut buffer[..]) {
                Ok(length @ 1..) => length,
                Err(Errno::INTR | Errno::AGAIN) => continue,
                _ => return,
            };
            let now_us = monotonic_us();
            for text in buffer[..length].chunks(MAX_FRAME_BYTES - HEADER_BYTES) {
                copy.send(now_us, text);
            }
            if !pass_on(destination.as_fd(), &buffer[..length]) {
                return;
            }
            flush_bytes_left = flush_bytes_left.map(|left| left.saturating_sub(length));
        }
        if flush_bytes_left.take_if(|left| *left == 0).is_some() || owes_answer {
            owes_answer = copy.send(0, &[]);
        }
        match signals.as_ref().filter(|_| !awaited[2].revents().is_empty()).and_then(next_signal) {
            Some(signal) if signal == flush_signal() => flush_bytes_left = Some(MAX_FLUSH_BYTES),
            // The command may have had the terminal's signal before its size was right, so it gets another.
            // SAFETY: the call takes no pointer.
            Some(_) if copy_window_size(destination.as_fd(), source.as_fd()) => unsafe {
                libc::kill(0, libc::SIGWINCH);
            },
            _ => {}
        }
    }
}

/// Tells whether the destination still has a reader. Text that it refuses for another reason is dropped.
fn pass_on(destination: BorrowedFd, mut text: &[u8]) -> bool {
    while !text.is_empty() {
        match rustix::io::write(destination, text) {
            Ok(length @ 1..) => text = &text[length..],
            Err(Errno::INTR | Errno::AGAIN) => drop(poll(&mut [PollFd::new(&destination, PollFlags::OUT)], None)),
            result => return result != Err(Errno::PIPE),
        }
    }
    true
}

/// Tells whether that changed anything.
pub fn copy_window_size(from: BorrowedFd, to: BorrowedFd) -> bool {
    // A `winsize` is four 16-bit numbers.
    let size_of = |terminal: BorrowedFd| {
        let mut size = [0u16; 4];
        // SAFETY: the pointer is to a live local with that layout.
        (unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCGWINSZ, &mut size) } == 0).then_some(size)
    };
    // SAFETY: likewise.
    let set = |size: [u16; 4]| unsafe { libc::ioctl(to.as_raw_fd(), libc::TIOCSWINSZ, &size) } == 0;
    size_of(from).filter(|&size| size_of(to) != Some(size)).is_some_and(set)
}

/// SIGCONT is among them because a job in the background hears of no resizing.
fn signal_descriptor() -> Option<OwnedFd> {
    // SAFETY: all-zero is a valid set, the pointers are to it, and the new descriptor has no other owner.
    unsafe {
        let mut set = zeroed();
        for signal in [libc::SIGWINCH, libc::SIGCONT, flush_signal()] {
            libc::sigaddset(&mut set, signal);
        }
        Some(libc::signalfd(-1, &set, libc::SFD_NONBLOCK)).filter(|&fd| fd >= 0).map(|fd| OwnedFd::from_raw_fd(fd))
    }
}

fn next_signal(signals: &OwnedFd) -> Option<c_int> {
    let mut info = [0; size_of::<libc::signalfd_siginfo>()];
    rustix::io::read(signals, &mut info).ok()?;
    Some(c_int::from_ne_bytes(*info.first_chunk()?))
}

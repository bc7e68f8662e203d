//! What the recorder tells its user. It all goes to stderr, and a closed or stalled terminal holds nothing up.

use std::{
    io::{IsTerminal, Write, stderr},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use schema::host::printable;

/// The exit status for bad usage, unreadable input or unwritable output.
pub const FAILURE: u8 = 2;

const ERASE_LINE: &str = "\r\x1b[K";

static IS_PROGRESS_SHOWN: AtomicBool = AtomicBool::new(false);

pub fn say(message: &str) {
    let erase = if IS_PROGRESS_SHOWN.swap(false, Relaxed) { ERASE_LINE } else { "" };
    write_within(2, &format!("{erase}recorder: {}\n", printable(message)));
}

/// Drops the text if stderr has no room for it in time, as after Ctrl-S or behind a dead ssh connection.
fn write_within(timeout_s: i64, text: &str) {
    let timeout = Timespec { tv_sec: timeout_s, tv_nsec: 0 };
    if poll(&mut [PollFd::new(&stderr(), PollFlags::OUT)], Some(&timeout)) != Ok(0) {
        let _ = stderr().write_all(text.as_bytes());
    }
}

/// Rewrites the progress line, if stderr is a terminal and we are in its foreground.
pub fn show_progress(line: &str) {
    // SAFETY: neither call takes a pointer.
    let is_foreground = unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() };
    if is_foreground && stderr().is_terminal() {
        IS_PROGRESS_SHOWN.store(true, Relaxed);
        write_within(0, &format!("{ERASE_LINE}{line}"));
    }
}

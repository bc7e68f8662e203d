//! Reads what has been appended to a marks file.

use std::{
    fs::{File, OpenOptions},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
};

use rustix::fs::{FallocateFlags, fallocate};
use schema::bundle::Mark;

use super::line::Line;
use crate::{
    header::unix_now_us,
    messages::{Message, Outbox},
};

/// The rest of a longer line is left out.
const MAX_LINE_BYTES: usize = 4 << 10;

/// A writer that gets this far ahead loses the marks between.
const MAX_BACKLOG_BYTES: u64 = 4 << 20;

/// Whole pages of any size.
const FREED_BYTES_AT_A_TIME: u64 = 64 << 10;

/// A time this far ahead is taken for a slip of units, not for a clock that was stepped.
const FUTURE_SLACK_US: i64 = 1_000_000;
/// A time that is older is taken for a mistake of units.
const LONGEST_SPAN_US: i64 = 86_400_000_000;

pub struct Tail {
    file: File,
    /// Only our own file may be changed.
    is_own: bool,
    offset: u64,
    freed_offset: u64,
    line: Vec<u8>,
    last_text_us: u64,
    is_in_skipped_line: bool,
    has_told_of_flood: bool,
    has_told_of_time: bool,
}

impl Tail {
    pub fn of_own(file: File) -> Self {
        Self {
            file,
            is_own: true,
            offset: 0,
            freed_offset: 0,
            line: Vec::new(),
            last_text_us: 0,
            is_in_skipped_line: false,
            has_told_of_flood: false,
            has_told_of_time: false,
        }
    }

    /// The file is made if it is absent. What it holds already is from before the recording.
    pub fn of_named(path: &Path) -> io::Result<Self> {
        // Opening a FIFO would wait for its writer.
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path).or_else(|error| {
            let mut options = OpenOptions::new();
            let is_absent = error.kind() == io::ErrorKind::NotFound;
            if is_absent { options.read(true).append(true).create(true).open(path) } else { Err(error) }
        })?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        Ok(Self { is_own: false, offset: metadata.len(), ..Self::of_own(file) })
    }

    /// Sends the marks in the next `max_bytes`, and tells how many bytes there were.
    pub fn read(&mut self, max_bytes: u64, outbox: &Outbox) -> u64 {
        let end = self.end();
        if end < self.offset {
            // Somebody emptied the file.
            (self.offset, self.freed_offset) = (0, 0);
            self.end_last_line(outbox);
        }
        if end - self.offset > MAX_BACKLOG_BYTES {
            // From the last byte, which tells whether a line ends there.
            (self.offset, self.is_in_skipped_line) = (end - 1, true);
            tell_once(&mut self.has_told_of_flood, "came faster than 200 KB a second, so some were left out", outbox);
        }
        let mut bytes = vec![0; (end - self.offset).min(max_bytes) as usize];
        let length = self.file.read_at(&mut bytes, self.offset).unwrap_or(0);
        for &byte in &bytes[..length] {
            if matches!(byte, b'\n' | b'\r') {
                self.end_line(outbox.now_us(), outbox);
            } else if self.line.len() < MAX_LINE_BYTES {
                self.line.push(byte);
            }
        }
        if length > 0 {
            self.last_text_us = outbox.now_us();
        }
        self.offset += length as u64;
        self.free_what_was_read();
        length as u64
    }

    /// Keeps a mark that lacks its newline.
    pub fn end_last_line(&mut self, outbox: &Outbox) {
        self.end_line(self.last_text_us, outbox);
    }

    pub fn skip_to_end(&mut self) {
        self.offset = self.end();
        self.free_what_was_read();
    }

    fn end(&self) -> u64 {
        self.file.metadata().map_or(self.offset, |metadata| metadata.len())
    }

    fn end_line(&mut self, arrival_us: u64, outbox: &Outbox) {
        if let Some(Line { unix_us, writer, kind, text }) = Line::parse(&self.line).filter(|_| !self.is_in_skipped_line)
        {
            // By its age, so that a step of the wall clock earlier in the recording does not move it.
            let age_us = unix_us.map_or(0, |unix_us| unix_now_us().saturating_sub(unix_us));
            let now_us = outbox.now_us();
            let at_us = now_us.checked_sub(age_us.max(0) as u64).filter(|_| age_us > -FUTURE_SLACK_US);
            let is_just_before = at_us.is_none() && (0..LONGEST_SPAN_US).contains(&age_us);
            if at_us.is_none() && !is_just_before {
                let text = "gave times outside the recording, and got those of their arrival; @ takes Unix seconds";
                tell_once(&mut self.has_told_of_time, text, outbox);
            }
            // A job that writes a span when it ends has one that began before the recording.
            if !is_just_before {
                outbox.send(Message::Mark(Mark {
                    at_us: unix_us.and(at_us).unwrap_or(arrival_us),
                    kind,
                    writer,
                    text,
                }));
            }
        }
        self.line.clear();
        self.is_in_skipped_line = false;
    }

    /// A hole, because cutting the file would lose a line that is being appended.
    fn free_what_was_read(&mut self) {
        let offset = self.offset - self.offset % FREED_BYTES_AT_A_TIME;
        if self.is_own && offset > self.freed_offset {
            let _ = fallocate(&self.file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, 0, offset);
            self.freed_offset = offset;
        }
    }
}

fn tell_once(has_told: &mut bool, text: &str, outbox: &Outbox) {
    if !std::mem::replace(has_told, true) {
        outbox.notice("marks", text.to_owned());
    }
}

//! Follows a log that a job appends to, through its creation, rotation and truncation.

use std::{
    fs::{self, File, OpenOptions},
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::{
    input::{Input, wait_for_any},
    lines::Arrival,
    parser::StepParser,
};
use crate::messages::Outbox;

/// inotify says nothing of writes from other hosts, and may be used up.
const SLOW_POLL: Duration = Duration::from_millis(250);

/// Once text has come that inotify did not announce.
const FAST_POLL: Duration = Duration::from_millis(20);

/// A shorter wait found that text had come before it.
const SHORTEST_SLEEP: Duration = Duration::from_micros(500);

/// A smaller delay is not worth storing.
const TOLERATED_DELAY_US: u64 = 5000;

const BYTES_PER_READ: usize = 64 << 10;

/// A job that gets this far ahead loses the lines between.
const MAX_BACKLOG_BYTES: u64 = 4 << 20;

/// So many bytes are read a second time, which shows a file that was emptied and has grown back.
const OVERLAP_BYTES: usize = 64;

/// A device and an inode.
type FileId = (u64, u64);

pub struct LogFile {
    path: PathBuf,
    open: Option<OpenLog>,
    changes: Option<OwnedFd>,
    watched: Option<FileId>,
    is_folder_watched: bool,
    is_polled: bool,
    /// Whether the last wait slept until inotify ended it, so that the next text is fresh.
    was_woken: bool,
    /// When everything had last been read.
    caught_up_us: u64,
    buffer: Vec<u8>,
}

struct OpenLog {
    file: File,
    id: FileId,
    offset: u64,
    /// The bytes just before `offset`.
    overlap: Vec<u8>,
}

impl LogFile {
    /// What the file holds already is from before the recording. It need not exist yet.
    pub fn open(path: &Path, parser: &mut StepParser) -> io::Result<Self> {
        let mut open = match OpenLog::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened?),
        };
        if let Some(log) = &mut open {
            log.skip_to_end();
            if log.overlap.last().is_some_and(|byte| !b"\r\n".contains(byte)) {
                parser.skip_line();
            }
        }
        Ok(Self {
            path: path.to_owned(),
            open,
            changes: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
            watched: None,
            is_folder_watched: false,
            is_polled: false,
            was_woken: false,
            caught_up_us: 0,
            buffer: vec![0; OVERLAP_BYTES + BYTES_PER_READ],
        })
    }

    fn watch(&self, path: &Path, flags: WatchFlags) -> bool {
        self.changes.as_ref().is_some_and(|changes| inotify::add_watch(changes, path, flags).is_ok())
    }

    /// Tells whether there were any.
    fn discard_events(&self) -> bool {
        self.changes.as_ref().is_some_and(|changes| rustix::io::read(changes, &mut [0; 4096]).is_ok())
    }

    /// What the path names now, if that is another file and has text. A job may write on to a log that was renamed.
    fn replacement(&mut self) -> Option<OpenLog> {
        if !self.is_folder_watched {
            let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO;
            self.is_folder_watched = self.path.parent().is_some_and(|folder| self.watch(folder, flags));
        }
        // Opening it also makes NFS ask the server for its size.
        let current = OpenLog::open(&self.path).ok()?;
        if self.watched != Some(current.id) && self.watch(&self.path, WatchFlags::MODIFY) {
            self.watched = Some(current.id);
        }
        Some(current).filter(|new| self.open.as_ref().is_none_or(|old| old.id != new.id && new.size_bytes() > 0))
    }
}

impl Input for LogFile {
    fn min_pause(&self) -> Duration {
        Duration::from_millis(2)
    }

    fn wait(&mut self, stop: BorrowedFd) {
        let timeout = if self.is_polled { FAST_POLL } else { SLOW_POLL };
        let started = Instant::now();
        let is_announced = wait_for_any(&[stop, self.changes.as_ref().map_or(stop, AsFd::as_fd)], timeout);
        // A wait that outlasts its timeout means that the recorder was stopped.
        self.was_woken = is_announced && (SHORTEST_SLEEP..timeout + FAST_POLL).contains(&started.elapsed());
    }

    fn read(&mut self, parser: &mut StepParser, outbox: &Outbox) -> bool {
        let is_announced = self.discard_events();
        let replacement = self.replacement();
        parser.totals.was_opened |= self.open.is_some();
        let started_us = outbox.now_us();
        let text = self.open.as_mut().map_or(&[][..], |log| log.read(&mut self.buffer, parser));
        let (at_us, length) = (outbox.now_us(), text.len());
        let delay_us = at_us - if self.was_woken { started_us } else { self.caught_up_us };
        parser.push(text, Arrival { at_us, max_delay_us: if delay_us > TOLERATED_DELAY_US { delay_us } else { 0 } });
        if length >= BYTES_PER_READ {
            self.was_woken = false;
            return true;
        }
        if replacement.is_some() {
            parser.end_line();
            self.open = replacement;
            // At once, since a pause would make the new file's first line late.
            return self.read(parser, outbox);
        }
        if length > 0 {
            self.is_polled = !is_announced;
        }
        (self.caught_up_us, self.was_woken) = (started_us, false);
        false
    }
}

impl OpenLog {
    fn open(path: &Path) -> io::Result<Self> {
        // Reading a FIFO or a terminal would take text from its real reader.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let metadata = file.metadata()?;
        Ok(Self { file, id: (metadata.dev(), metadata.ino()), offset: 0, overlap: Vec::new() })
    }

    fn size_bytes(&self) -> u64 {
        self.file.metadata().map_or(self.offset, |metadata| metadata.len())
    }

    fn skip_to_end(&mut self) {
        self.offset = self.size_bytes();
        self.overlap = vec![0; self.offset.min(OVERLAP_BYTES as u64) as usize];
        let start = self.offset - self.overlap.len() as u64;
        if self.file.read_exact_at(&mut self.overlap, start).is_err() {
            self.overlap.clear();
        }
    }

    fn read<'a>(&mut self, buffer: &'a mut [u8], parser: &mut StepParser) -> &'a [u8] {
        if self.size_bytes().saturating_sub(self.offset) > MAX_BACKLOG_BYTES {
            self.skip_to_end();
            parser.note_lost_text();
        }
        let Ok(length) = self.file.read_at(buffer, self.offset - self.overlap.len() as u64) else { return &[] };
        if !buffer[..length].starts_with(&self.overlap) {
            parser.end_line();
            self.offset = 0;
            self.overlap.clear();
            return self.read(buffer, parser);
        }
        let text = &buffer[self.overlap.len()..length];
        self.offset += text.len() as u64;
        self.overlap = buffer[length.saturating_sub(OVERLAP_BYTES)..length].to_vec();
        text
    }
}

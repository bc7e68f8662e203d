//! The thread that reads one log or output, within a budget of CPU time.

use std::{
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::parser::StepParser;
use crate::{
    clocks::thread_cpu_time,
    messages::{Message, Outbox},
};

/// The largest share of one CPU that reading may take. An input that needs more loses text.
const DUTY: f64 = 0.1;

/// How long the end reads what is left.
pub const LAST_READ_TIME: Duration = Duration::from_secs(1);

/// Where text comes from.
pub trait Input: Send + 'static {
    /// The least time between reads, so that a job which prints much does not wake us for every line.
    fn min_pause(&self) -> Duration;

    /// Returns when there may be more to read, or `stop` is readable.
    fn wait(&mut self, stop: BorrowedFd);

    /// Hands on a bounded amount of text, and tells whether more is waiting.
    fn read(&mut self, parser: &mut StepParser, outbox: &Outbox) -> bool;
}

/// Sends steps until `stop` is readable.
pub fn follow(input: &mut dyn Input, parser: &mut StepParser, stop: &OwnedFd, outbox: &Outbox) {
    let send = |steps: Vec<_>| steps.into_iter().for_each(|step| outbox.send(Message::Step(step)));
    let mut cpu_before = thread_cpu_time();
    while !wait_for_any(&[stop.as_fd()], Duration::ZERO) {
        let has_more = input.read(parser, outbox);
        send(parser.take_steps(outbox.now_us()));
        let cpu_now = thread_cpu_time();
        let cost = cpu_now - std::mem::replace(&mut cpu_before, cpu_now);
        wait_for_any(&[stop.as_fd()], cost.mul_f64(1.0 / DUTY - 1.0).max(input.min_pause()));
        if !has_more {
            input.wait(stop.as_fd());
        }
    }
    let stopped_at = Instant::now();
    while input.read(parser, outbox) {
        if stopped_at.elapsed() > LAST_READ_TIME {
            parser.note_lost_text();
            break;
        }
    }
    parser.end_line();
    send(parser.take_steps(u64::MAX));
}

/// Tells whether one of them became readable in time.
pub fn wait_for_any(descriptors: &[BorrowedFd], timeout: Duration) -> bool {
    let mut awaited: Vec<_> = descriptors.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    poll(&mut awaited, Timespec::try_from(timeout).ok().as_ref()).is_ok_and(|count| count > 0)
}

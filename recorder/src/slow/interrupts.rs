//! Interrupt counts by CPU. The file is megabytes on a large host, and nearly all zeros.

use std::{io::BufReader, time::Duration};

use schema::bundle::{CounterStream, Counters, keys::interrupts as key};

use super::{Cadence, Source};
use crate::{counter_text::add_table, host_files::HostFiles, messages::Outbox};

/// A read that takes longer was held up, and its counts no longer belong to the time at which it began.
const LONGEST_READ_US: u64 = 500_000;

pub struct Interrupts {
    pub files: HostFiles,
    pub interval: Duration,
}

impl Interrupts {
    fn read(&self) -> Counters {
        let mut counters = Counters::new();
        for (path, prefix) in [("proc/interrupts", key::IRQ), ("proc/softirqs", key::SOFTIRQ)] {
            if let Ok(reader) = self.files.reader(path) {
                add_table(&mut counters, prefix, BufReader::with_capacity(64 << 10, reader));
            }
        }
        counters
    }
}

impl Source for Interrupts {
    const HAS_FINISH: bool = true;

    fn cadence(&self) -> Cadence {
        Cadence { name: "interrupts", period: self.interval.max(Duration::from_secs(1)), duty: 0.01 }
    }

    fn pass(&mut self, outbox: &Outbox) {
        let (mut at_us, mut counters) = (outbox.now_us(), self.read());
        if outbox.now_us() - at_us > LONGEST_READ_US {
            (at_us, counters) = (outbox.now_us(), self.read());
        }
        outbox.send_counters(CounterStream::Interrupts, at_us, counters);
    }

    /// Where a read is dear, the budget would leave much of a short recording without counts.
    fn finish(&mut self, outbox: &Outbox) {
        self.pass(outbox);
    }
}

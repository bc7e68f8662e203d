//! Blocks: a few seconds of one stream, as zstd(bincode(items)) behind a small plain header.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Error, limits};

/// zstd's default: compression runs on the host under study, so it has to be cheap.
const ZSTD_LEVEL: i32 = 3;

/// One kind of recorded data. A stream's id is never reused, and its version rises when its stored type changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    /// What blocks carry.
    pub id: u16,
    /// What the `frames` table shows.
    pub name: &'static str,
    /// The version that this build writes, and the newest that it reads.
    pub version: u8,
}

impl Stream {
    pub(super) const HEADER: Self = Self::new(1, "header");
    pub(super) const ENDING: Self = Self::new(2, "ending");
    pub(super) const NOTICES: Self = Self::new(3, "notices");
    pub(super) const HOST_FACTS: Self = Self::new(4, "host_facts");
    pub(super) const PROCESS_FACTS: Self = Self::new(5, "process_facts");
    pub(super) const TOOL_RUNS: Self = Self::new(6, "tool_runs");
    pub(super) const THREADS: Self = Self::new(7, "threads");
    pub(super) const MARKS: Self = Self::new(12, "marks");
    pub(super) const SEGMENT: Self = Self::new(13, "segment");
    pub(super) const STEP_SOURCES: Self = Self::new(14, "step_sources");
    pub(super) const STEPS: Self = Self::new(15, "steps");

    const fn new(id: u16, name: &'static str) -> Self {
        Self { id, name, version: 1 }
    }

    /// The stream with this id, unless a later pinscope introduced it.
    pub(super) fn with_id(id: u16) -> Option<Self> {
        let records = [Self::HEADER, Self::ENDING, Self::NOTICES, Self::MARKS, Self::HOST_FACTS, Self::PROCESS_FACTS];
        let counters = CounterStream::ALL.map(CounterStream::stream);
        let others = [Self::TOOL_RUNS, Self::THREADS, Self::SEGMENT, Self::STEP_SOURCES, Self::STEPS];
        records.into_iter().chain(others).chain(counters).find(|stream| stream.id == id)
    }

    /// Whether it holds delta-coded samples, and not records.
    pub(super) fn is_sampled(self) -> bool {
        self == Self::THREADS || CounterStream::ALL.map(CounterStream::stream).contains(&self)
    }
}

/// The streams that hold [`Counters`](super::Counters). Each is sampled at its own pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CounterStream {
    /// CPU time, memory, disks, pressure and cgroups, at every tick.
    Host,
    /// Interrupts and soft interrupts by CPU.
    Interrupts,
    /// CPU frequencies, and what devices show in sysfs.
    Gauges,
    /// CPU time and I/O of whole processes, their memory per node, and NFS mounts.
    Processes,
}

impl CounterStream {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Host, Self::Interrupts, Self::Gauges, Self::Processes];

    pub(super) fn stream(self) -> Stream {
        match self {
            Self::Host => Stream::new(8, "host_counters"),
            Self::Interrupts => Stream::new(9, "interrupts"),
            Self::Gauges => Stream::new(10, "gauges"),
            Self::Processes => Stream::new(11, "process_counters"),
        }
    }
}

/// What can be known of a block without decompressing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct BlockHeader {
    pub stream_id: u16,
    pub stream_version: u8,
    /// Counts this stream's blocks from 0. A delta block needs the one before it.
    pub sequence: u32,
    /// Whether the block decodes without an earlier one. Records that are no key repeat an earlier segment's.
    pub is_key: bool,
    pub first_us: u64,
    pub last_us: u64,
}

impl BlockHeader {
    /// Splits a block's bytes into its header and its compressed body.
    pub fn split(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        let (header, length) = bincode::serde::decode_from_slice(bytes, config()).map_err(Error::malformed)?;
        Ok((header, &bytes[length..]))
    }
}

/// An encoded block, ready for a [`Writer`](super::Writer).
#[derive(Clone, Debug)]
pub struct Block {
    /// Counts the recording's blocks from 0, so that a reader notices a missing one.
    pub(super) number: u32,
    pub(super) header: BlockHeader,
    pub(super) bytes: Vec<u8>,
}

impl Block {
    pub(super) fn encode<T: Serialize>(number: u32, header: BlockHeader, items: &[T]) -> Result<Self, Error> {
        let mut bytes = bincode::serde::encode_to_vec(header, config()).map_err(Error::malformed)?;
        let body = bincode::serde::encode_to_vec(items, config()).map_err(Error::malformed)?;
        bytes.extend(zstd::bulk::compress(&body, ZSTD_LEVEL)?);
        Ok(Self { number, header, bytes })
    }

    /// Its size before framing.
    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }
}

/// The size of `item` before compression.
pub(super) fn encoded_bytes(item: &impl Serialize) -> usize {
    let mut counter = bincode::enc::write::SizeWriter::default();
    bincode::serde::encode_into_writer(item, &mut counter, config()).map_or(0, |()| counter.bytes_written)
}

/// The size that a compressed body says it has. Decompression gives no more than this.
pub(super) fn claimed_bytes(compressed: &[u8]) -> Option<u64> {
    zstd::zstd_safe::get_frame_content_size(compressed).ok()?
}

/// The items in the bytes of a whole block.
pub(super) fn decode_items<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>, Error> {
    let (_, compressed) = BlockHeader::split(bytes)?;
    let size_bytes = claimed_bytes(compressed).ok_or_else(|| Error::malformed("its decoded size is missing"))?;
    limits::BLOCK_BYTES.check(size_bytes)?;
    let body = zstd::bulk::decompress(compressed, size_bytes as usize).map_err(Error::malformed)?;
    match bincode::serde::decode_from_slice(&body, config()) {
        Ok((items, _)) => Ok(items),
        Err(bincode::error::DecodeError::LimitExceeded) => {
            Err(Error::OverLimit { what: "bytes of numbers in one block", most: limits::BLOCK_BYTES_IN_MEMORY as u64 })
        }
        Err(error) => Err(Error::malformed(error)),
    }
}

/// The limit counts decoded integers at their full width: up to 8 bytes for each stored one.
fn config() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<{ limits::BLOCK_BYTES_IN_MEMORY }>()
}

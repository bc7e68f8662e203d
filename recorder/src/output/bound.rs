//! Why an output takes no more.

use std::{fmt, io};

use rustix::fs::StatVfs;
use schema::{bundle, host::format_bytes};

/// The floor is this, or a twentieth of the filesystem if that is less.
const DEFAULT_FLOOR_BYTES: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug)]
pub enum Bound {
    Size {
        limit_bytes: u64,
    },
    /// Only segments that are kept from rotation are left to delete.
    KeptSize {
        limit_bytes: u64,
    },
    Floor {
        free_bytes: u64,
        floor_bytes: u64,
    },
    Full,
}

impl Bound {
    /// The floor, if writing `needed_bytes` would break it.
    pub fn of_free_space(filesystem: &StatVfs, floor_bytes: Option<u64>, needed_bytes: u64) -> Option<Self> {
        let in_bytes = |blocks: u64| blocks.saturating_mul(filesystem.f_frsize);
        let floor_bytes = floor_bytes.unwrap_or(DEFAULT_FLOOR_BYTES.min(in_bytes(filesystem.f_blocks) / 20));
        let free_bytes = in_bytes(filesystem.f_bavail);
        (free_bytes < floor_bytes.saturating_add(needed_bytes)).then_some(Self::Floor { free_bytes, floor_bytes })
    }

    /// The bound behind an error, if there is one.
    pub fn behind(error: &anyhow::Error) -> Option<Self> {
        let cause = match error.downcast_ref() {
            Some(bundle::Error::Io(cause)) => Some(cause),
            _ => error.downcast_ref::<io::Error>(),
        };
        let is_full =
            |cause: &io::Error| matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        error.downcast_ref().copied().or(cause.is_some_and(is_full).then_some(Self::Full))
    }

    /// For the bundle's ending.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Size { .. } | Self::KeptSize { .. } => "--max-size",
            Self::Floor { .. } | Self::Full => "lack of disk space",
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&match *self {
            Self::Size { limit_bytes } => format!("more would exceed --max-size ({})", format_bytes(limit_bytes)),
            Self::KeptSize { limit_bytes } => {
                format!("the kept segments leave no room within --max-size ({})", format_bytes(limit_bytes))
            }
            Self::Floor { free_bytes, floor_bytes } => format!(
                "the disk is nearly full: it has {} free, and --min-free leaves {} to others",
                format_bytes(free_bytes),
                format_bytes(floor_bytes)
            ),
            Self::Full => "the disk is full".to_owned(),
        })
    }
}

impl std::error::Error for Bound {}

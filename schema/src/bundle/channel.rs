//! What a process holds open to talk to others. Only numbers are stored: no path, address or content.

use std::fmt;

/// An entry of the [`CHANNELS`](super::keys::process::CHANNELS) fact, stored as in `reads 4711`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Channel {
    /// What it is, and which end.
    pub kind: ChannelKind,
    /// An inode, which is the same for all who hold that channel; for [`ChannelKind::Listens`], the port.
    pub number: u64,
}

/// What kind of thing a [`Channel`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChannelKind {
    /// The reading end of a pipe.
    Reads,
    /// The writing end of a pipe.
    Writes,
    /// A pipe that is standard output or error. Unrelated programs inherit the same one.
    Prints,
    /// A listening TCP socket.
    Listens,
    /// A TCP connection with both ends in one network namespace. Both go by the lower of their two inodes.
    Connection,
    /// Any other socket. /proc does not tell who is at the other end of a Unix one.
    Socket,
    /// Shared memory that is held by a descriptor.
    Memory,
}

impl ChannelKind {
    const ALL: [Self; 7] =
        [Self::Reads, Self::Writes, Self::Prints, Self::Listens, Self::Connection, Self::Socket, Self::Memory];

    fn name(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Prints => "prints",
            Self::Listens => "listens",
            Self::Connection => "connection",
            Self::Socket => "socket",
            Self::Memory => "memory",
        }
    }
}

impl Channel {
    /// `None` for anything but a stored entry, which includes the kinds that a later release adds.
    pub fn parse(entry: &str) -> Option<Self> {
        let (name, number) = entry.split_once(' ')?;
        Some(Self {
            kind: ChannelKind::ALL.into_iter().find(|kind| kind.name() == name)?,
            number: number.parse().ok()?,
        })
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_is_read_back_and_nothing_else_is() {
        for channel in ChannelKind::ALL.map(|kind| Channel { kind, number: u64::MAX }) {
            assert_eq!(Channel::parse(&channel.to_string()), Some(channel));
        }
        assert_eq!(["", "reads", "reads x", "reads 1 2", "signals 7"].map(Channel::parse), [None; 5]);
    }
}

//! Which TCP sockets of a network namespace listen, and which are connected to each other. Addresses go no further.

use std::{collections::HashMap, io::Read};

use schema::bundle::{Channel, ChannelKind};

use crate::host_files::HostFiles;

/// About 7,000 sockets. The kernel prints the listening ones first.
const MAX_TABLE_BYTES: u64 = 1 << 20;

const LISTEN_STATE: &str = "0A";

/// How an IPv6 socket shows an IPv4 address: `::ffff:`, in little-endian words.
const MAPPED_PREFIX: &str = "0000000000000000FFFF0000";

/// By the socket's inode.
#[derive(Default)]
pub struct TcpTable(HashMap<u64, Channel>);

impl TcpTable {
    /// That of the process's namespace. It takes none of the process's locks.
    pub fn read(files: &HostFiles, pid: u32) -> Self {
        let mut text = String::new();
        for name in ["tcp", "tcp6"] {
            if let Ok(table) = files.reader(&format!("proc/{pid}/net/{name}")) {
                // The lines before an error are as good as any.
                let _ = table.take(MAX_TABLE_BYTES).read_to_string(&mut text);
                text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
            }
        }
        Self::parse(&text)
    }

    fn parse(text: &str) -> Self {
        let mut table = HashMap::new();
        let mut unpaired = HashMap::new();
        for (local, remote, state, inode) in text.lines().filter_map(socket_row) {
            if state == LISTEN_STATE {
                if let Some(port) = local.rsplit(':').next().and_then(|port| u64::from_str_radix(port, 16).ok()) {
                    table.insert(inode, Channel { kind: ChannelKind::Listens, number: port });
                }
            } else if let Some(peer) = unpaired.get(&(remote, local)).copied() {
                let connection = Channel { kind: ChannelKind::Connection, number: inode.min(peer) };
                table.insert(inode, connection);
                table.insert(peer, connection);
            } else {
                unpaired.insert((local, remote), inode);
            }
        }
        Self(table)
    }

    pub fn get(&self, inode: u64) -> Option<Channel> {
        self.0.get(&inode).copied()
    }
}

/// The two addresses, the state and the inode. A socket that no process holds has none.
fn socket_row(line: &str) -> Option<(&str, &str, &str, u64)> {
    let mut fields = line.split_ascii_whitespace().skip(1);
    let mut address = || fields.next().map(|address| address.strip_prefix(MAPPED_PREFIX).unwrap_or(address));
    Some((address()?, address()?, fields.next()?, fields.nth(5)?.parse().ok().filter(|&inode| inode != 0)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ends_are_paired_across_address_families_and_a_remote_peer_is_not() {
        let row = |local: &str, remote: &str, state: &str, inode: u64| {
            format!("   0: {local} {remote} {state} 00000000:00000000 00:00000000 00000000  1000  0 {inode} 1 0\n")
        };
        let mapped = |port: &str| format!("{MAPPED_PREFIX}0100007F:{port}");
        let rows = [
            "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n".into(),
            row("0100007F:1F40", "00000000:0000", "0A", 10),
            row("0100007F:C001", "0100007F:1F40", "01", 12),
            row("0100007F:C002", "0100007F:1F40", "01", 13),
            row("0100007F:1F40", "0100007F:C002", "01", 0),
            row("0502A8C0:C003", "0602A8C0:1F40", "01", 14),
            row(&mapped("1F40"), &mapped("C001"), "01", 11),
            "   9: cut".into(),
        ];
        let table = TcpTable::parse(&rows.concat());
        let found: Vec<String> = (0..20).filter_map(|inode| Some(format!("{inode}: {}", table.get(inode)?))).collect();
        assert_eq!(found, ["10: listens 8000", "11: connection 11", "12: connection 11"]);
    }
}

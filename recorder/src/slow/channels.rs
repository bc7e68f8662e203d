//! The pipes, sockets and shared memory among a process's descriptors. Nothing is opened, so no data is taken.

use std::{collections::BTreeSet, fs::DirEntry, os::unix::fs::MetadataExt};

use schema::bundle::{Channel, ChannelKind};

use super::tcp_table::TcpTable;

/// A server holds a socket for each client. The lowest descriptors are those that it set itself up with.
const MAX_OF_KIND: usize = 128;

/// What the descriptor at `entry`, which links to `target`, is to other processes. A socket is told apart later.
pub fn channel_behind(entry: &DirEntry, target: &str) -> Option<Channel> {
    let inode_after = |prefix| target.strip_prefix(prefix)?.strip_suffix(']')?.parse().ok();
    if let Some(number) = inode_after("socket:[") {
        Some(Channel { kind: ChannelKind::Socket, number })
    } else if let Some(number) = inode_after("pipe:[") {
        // The link's own permissions are the mode in which the descriptor was opened.
        let kind = match entry.metadata().ok()?.mode() & libc::S_IWUSR {
            0 => ChannelKind::Reads,
            _ if entry.file_name() == "1" || entry.file_name() == "2" => ChannelKind::Prints,
            _ => ChannelKind::Writes,
        };
        Some(Channel { kind, number })
    } else if target.starts_with("/dev/shm/") || target.starts_with("/memfd:") {
        Some(Channel { kind: ChannelKind::Memory, number: entry.path().metadata().ok()?.ino() })
    } else {
        None
    }
}

/// The stored form of `held`, which is in the order of the descriptors.
pub fn listing(held: &[Channel], tcp: &TcpTable) -> Vec<String> {
    let mut counts = [0; ChannelKind::Memory as usize + 1];
    let mut entries = BTreeSet::new();
    for &channel in held {
        let channel = Some(channel)
            .filter(|_| channel.kind == ChannelKind::Socket)
            .and_then(|socket| tcp.get(socket.number))
            .unwrap_or(channel);
        let count = &mut counts[channel.kind as usize];
        if *count < MAX_OF_KIND && entries.insert(channel.to_string()) {
            *count += 1;
        }
    }
    entries.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::{
        fs::File,
        net::{TcpListener, TcpStream},
        os::fd::{AsRawFd, RawFd},
    };

    use super::*;
    use crate::{host_files::HostFiles, slow::open_files::OpenFiles};

    #[test]
    fn our_own_pipe_port_and_connection_are_found() {
        let inode = |fd: RawFd| std::fs::metadata(format!("/proc/self/fd/{fd}")).unwrap().ino();
        let ((reader, _), (_, writer)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (server, _) = listener.accept().unwrap();
        let file = File::open("/proc/self/stat").unwrap();

        let (files, pid) = (HostFiles::open(None).unwrap(), std::process::id());
        let found = listing(&OpenFiles::read(&files, pid).unwrap().channels, &TcpTable::read(&files, pid));
        let has = |entry: String| found.contains(&entry);
        let [reader, writer, client, server, file] =
            [reader.as_raw_fd(), writer.as_raw_fd(), client.as_raw_fd(), server.as_raw_fd(), file.as_raw_fd()]
                .map(inode);
        assert!(has(format!("reads {reader}")) && !has(format!("writes {reader}")), "{found:?}");
        assert!(has(format!("writes {writer}")) && !has(format!("reads {writer}")), "{found:?}");
        assert!(has(format!("listens {}", listener.local_addr().unwrap().port())), "{found:?}");
        assert!(has(format!("connection {}", client.min(server))), "{found:?}");
        assert!(!found.iter().any(|entry| entry.ends_with(&format!(" {file}"))), "{found:?}");
    }

    #[test]
    fn a_crowd_of_clients_leaves_room_for_pipes() {
        let mut held: Vec<Channel> = (0..1000).map(|number| Channel { kind: ChannelKind::Socket, number }).collect();
        held.push(Channel { kind: ChannelKind::Reads, number: 5000 });
        let found = listing(&held, &TcpTable::default());
        assert_eq!((found.len(), found[0].as_str()), (MAX_OF_KIND + 1, "reads 5000"));
    }
}

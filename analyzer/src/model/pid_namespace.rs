//! The PID namespace that the recorder saw, which decides what its PIDs mean.

use schema::bundle::Header;

use super::processes::Processes;
use crate::replay::facts::HostFacts;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PidNamespace {
    /// On the host, in its PID namespace.
    Host,
    /// It read the host's /proc through `--root`, while its vendor tools ran somewhere else.
    HostThroughRoot,
    /// Its /proc was that of a container.
    Container,
}

impl PidNamespace {
    pub fn of(header: &Header, facts: &HostFacts, processes: &Processes) -> Self {
        // The kernel gives the first PID namespace this fixed number, and shows its own threads only there.
        const HOST_NAMESPACE: &str = "pid:[4026531836]";
        let own_namespace = facts.link("proc/self/ns/pid");
        let shows_kernel = processes.list.iter().any(|process| process.is_kernel);
        let is_nested = !shows_kernel
            && facts.link("proc/1/ns/pid").or(own_namespace).is_some_and(|namespace| namespace != HOST_NAMESPACE);
        match own_namespace {
            _ if is_nested => Self::Container,
            Some(HOST_NAMESPACE) => Self::Host,
            None if header.root.is_none() => Self::Host,
            _ => Self::HostThroughRoot,
        }
    }
}

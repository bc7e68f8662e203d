//! The numbers of CPUs, NUMA nodes and devices. Each kind has a type, so that none can stand in for another.

use derive_more::{Display, From, FromStr, Into};
use serde::Serialize;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, From, FromStr, Into, Serialize)]
        #[serde(transparent)]
        pub struct $name(pub u32);
    )*};
}

ids! {
    /// A CPU, as the kernel numbers it.
    CpuId,
    /// A NUMA node, as the kernel numbers it.
    NodeId,
    /// An accelerator, by the number that its users call it.
    DeviceId,
}

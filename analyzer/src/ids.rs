//! The numbers by which things are referred to. Each kind has a type, so that none can stand in for another.

use derive_more::{From, Into};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, From, Into)]
        pub struct $name(usize);
    )*};
}

indices! {
    /// A thread of the model. Unlike a tid, it is never reused.
    ThreadIndex,
    /// A process of the model. Unlike a PID, it is never reused.
    ProcessIndex,
    /// A rank of the model, whatever number its job gives it.
    RankIndex,
    /// A rank of a plan, which leaves out those that have exited and may hold those of the next launch.
    PlanRankIndex,
}

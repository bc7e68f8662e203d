//! The numbers by which things are referred to. Each kind has a type, so that none can stand in for another.

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(usize);

        impl From<usize> for $name {
            fn from(position: usize) -> Self {
                Self(position)
            }
        }

        impl From<$name> for usize {
            fn from(index: $name) -> Self {
                index.0
            }
        }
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

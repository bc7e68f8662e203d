//! Where the recorder itself runs.

mod auto_affinity;
mod choice;
mod mask;
mod own_threads;

pub use self::{
    auto_affinity::{AutoAffinity, ReservedCpus},
    choice::{CpuChoice, release_in},
    own_threads::Movable,
};

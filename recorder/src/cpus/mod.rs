//! Where the recorder itself runs.

mod aside;
mod choice;
mod mask;
mod own_threads;

pub use self::{
    aside::{Claims, SteppingAside},
    choice::{CpuChoice, release_in},
    own_threads::Movable,
};

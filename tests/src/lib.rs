//! What the end-to-end tests and the benchmarks share: the real binaries, and a running workload.

pub mod bench;
pub mod cpus;
pub mod fleet;
mod json;
pub mod lab;
mod programs;
mod redacted;
mod workload;

pub use json::{column, has_warning, items};
pub use programs::{analyzer, program, repository, static_recorder};
pub use redacted::ensure_same_when_redacted;
pub use workload::Workload;

//! What the end-to-end tests and the benchmarks share: the real binaries, and a running workload.

pub mod bench;
pub mod cpus;
pub mod fleet;
pub mod harness;
mod json;
pub mod lab;
mod programs;
pub mod pytorch;
mod redacted;
mod translation;
mod workload;

pub use json::{column, has_warning, items};
pub use programs::{analyzer, program, repository, static_recorder, succeed};
pub use redacted::ensure_same_when_redacted;
pub use translation::{assert_no_english, assert_translates};
pub use workload::Workload;

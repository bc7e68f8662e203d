//! Replays a pinscope bundle: what ran where, and who waited for a CPU.
//!
//! Data flows one way: `replay` and the parsers feed `model`, which `rules` judge. The result is one `Analysis`, from
//! which `plan`, `comparison`, `fleet` and `views` all start. `commands` does the I/O.
//! The host is known only through the bundle, and nothing here needs Linux.

#[macro_use]
extern crate language;

mod analysis;
mod commands;
mod comparison;
mod fleet;
mod format;
mod ids;
mod model;

mod plan;
mod redaction;
mod replay;
mod rules;
mod thresholds;
mod views;

#[doc(hidden)]
pub use commands::command_line;
pub use commands::run;

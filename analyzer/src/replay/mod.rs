//! Plays a bundle back, a block at a time, and turns its counters into what happened in each interval.

pub mod ancestry;
pub mod counters;
pub mod facts;
mod late_wait;
pub mod marks;
pub mod process_facts;
pub mod progress;
pub mod recording;

#[cfg(test)]
mod tests;
mod thread_changes;
pub mod thread_pools;
pub mod threads;
pub mod ticks;
pub mod times;
pub mod tool_runs;
pub mod window;

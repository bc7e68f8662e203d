//! Ways to show the model. Each result is one typed value, which its text, JSON, CSV and HTML forms all draw on.

pub mod advice;
pub mod affinity;
pub mod aligned;
mod before_after;
pub mod diff;
pub mod disks;
pub mod export;
pub mod fleet;
pub mod heatmap;
pub mod info;
mod jobs;
mod lettering;
pub mod marks;
mod pace;
pub mod picture;
pub mod process_tree;
mod ranks;
pub mod report;
mod strips;
pub mod table;
mod template;
mod thread_row;
pub mod topology;
pub mod trace;
pub mod vendor_text;
pub mod verdict;
mod waiters;

//! Nothing is lost that was stored whole, and no bundle can hurt the machine that opens it.
//!
//! The tests marked `ignore` run 200 seeded cases of each kind of loss. The others run a few of the same.

mod archives;
mod frames;
mod harness;
mod interrupted;
mod mangled;
mod segments;
mod strangers;

use fixtures::raw_bundle as raw;

//! Runs the driver in a child process, so that a crash or a hang is a result and not the end.

mod allocator;
mod child;
mod launch;
mod outputs;
mod prepare;
pub(crate) mod process;
mod protocol;
mod runner;
mod serve;

pub use allocator::Allocator;
pub use child::{Event, Stall, Worker};
pub use launch::{Launch, parse_time};
pub use protocol::{Batch, BatchEnd, Reply, Request};
pub(crate) use runner::place;
pub use runner::{Halt, Patience, Runner, Tally, Trial};
pub use serve::{WORKER_ARGUMENT, serve};

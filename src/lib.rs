//! A record-and-replay command-trace fuzzer for OpenCL drivers.
//!
//! Data flows one way: bytes → [`generate`] → [`trace`] → [`validate`] → ([`model`] ‖ [`device`]) →
//! [`verdict`] → [`minimize`] → [`report`]. A [`campaign`] sits on top, and runs the driver in [`worker`]s.
//!
//! ```
//! use clshake::device::{Selection, Session};
//! use clshake::generate::{Feature, Generator, Options};
//! use clshake::{model::Model, validate::validate, verdict::Verdict};
//!
//! # fn main() -> anyhow::Result<()> {
//! let mut session = Session::open(&Selection::default())?;
//! let options = Options::default().selecting(&[Feature::Read, Feature::Write, Feature::Copy], &[]);
//! let trace = Generator::new(&options, &session.info().profile).numbered(1, 0);
//! let plan = validate(&trace)?;
//! assert_eq!(session.run(&plan, &Model::of(&plan)), Verdict::Agrees);
//! # Ok(())
//! # }
//! ```

pub mod campaign;
pub mod device;
pub mod edit;
pub mod file;
pub mod finding;
pub mod generate;
pub mod harness;
pub mod interrupt;
pub mod lower;
pub mod minimize;
pub mod model;
pub mod profile;
pub mod record;
pub mod report;
pub mod rule;
pub mod survey;
pub mod trace;
pub mod trigger;
pub mod validate;
pub mod verdict;
pub mod worker;

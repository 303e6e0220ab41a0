//! Decides whether a trace is a defined OpenCL program, and resolves it into a [`Plan`].
//!
//! `steps` checks each call in file order and builds the happens-before graph; `ordering` then checks
//! what depends on that graph. Nothing here is shared with the generator.

mod effect;
mod epilogue;
mod objects;
mod ordering;
mod plan;
mod steps;

pub use effect::{Bound, Effect, Launch, Region, Storage};
pub use objects::{Actor, Class, Event, Kernel, Kind, Mapping, Memory, Object, Objects, Queue, Role};
pub use plan::Plan;

use std::fmt;

use enumset::EnumSet;

use crate::rule::Rule;
use crate::trace::{Case, Trace};

/// The largest memory object or block of host memory.
pub const MAX_OBJECT_BYTES: u32 = 256 << 20;
/// The most memory that one trace may allocate and check, in all.
pub const MAX_TRACE_BYTES: u64 = 2 << 30;

/// Why a trace is not a defined program.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Violation {
    pub rule: Rule,
    /// Steps past the trace's own are those of the epilogue.
    pub step: usize,
    /// The step that it conflicts with.
    pub other: Option<usize>,
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "step {} breaks {}: {}", self.step, self.rule, self.message)
    }
}

type Checked<T = ()> = Result<T, Box<Violation>>;

#[cold]
fn violation<T>(rule: Rule, step: usize, other: Option<usize>, message: impl fmt::Display) -> Checked<T> {
    Err(Box::new(Violation { rule, step, other, message: message.to_string() }))
}

/// The grey areas that any trace of a case enters.
pub fn validate_case(case: &Case) -> Result<EnumSet<Rule>, Box<Violation>> {
    case.traces().try_fold(EnumSet::new(), |grey, trace| validate(trace).map(|plan| grey | plan.grey))
}

/// A legal or grey trace gives a plan; an undefined one gives the first rule that it breaks.
pub fn validate(trace: &Trace) -> Result<Plan<'_>, Box<Violation>> {
    let mut walk = steps::Walk::new(trace);
    for step in &trace.steps {
        walk.step(step)?;
    }
    let epilogue = epilogue::closing_steps(&walk);
    walk.in_epilogue = true;
    for step in &epilogue {
        walk.step(step)?;
    }
    ordering::check(trace, epilogue, walk)
}

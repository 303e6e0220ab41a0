//! Decides whether a trace is a defined OpenCL program, and resolves it into a [`Plan`].
//!
//! `steps` checks each call in file order and builds the happens-before graph; `ordering` then checks
//! what depends on that graph. Nothing here is shared with the generator.

mod complaints;
mod effect;
mod epilogue;
mod objects;
mod ordering;
mod plan;
mod steps;

pub use complaints::Complaints;
pub use effect::{Bound, Effect, Launch, Region, Storage};
pub use objects::{
    Actor, Class, Event, ForeignKernel, Kernel, Kind, MAX_FEEDERS, Mapping, Memory, Object, Objects, Queue,
    Role,
};
pub use plan::{Analysis, Plan};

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
    examine(trace, false).map(|(plan, _)| plan)
}

/// Every fault of a trace, not only the first.
pub struct Diagnosis<'t> {
    pub complaints: Complaints,
    /// For naming steps, and never to be run. A trace that deadlocks has none.
    plan: Option<Plan<'t>>,
    /// The steps that the plan knows nothing of.
    omitted: Vec<usize>,
}

impl Diagnosis<'_> {
    pub fn of(trace: &Trace) -> Diagnosis<'_> {
        match examine(trace, true) {
            Ok((plan, (complaints, omitted))) => Diagnosis { complaints, plan: Some(plan), omitted },
            Err(violation) => {
                let first = examine(trace, false).err().unwrap_or(violation);
                Diagnosis {
                    complaints: Complaints { certain: vec![*first], ..Complaints::default() },
                    plan: None,
                    omitted: Vec::new(),
                }
            }
        }
    }

    /// A plan that is good for describing this step.
    pub(crate) fn plan_for(&self, step: usize) -> Option<&Plan<'_>> {
        self.plan.as_ref().filter(|_| self.omitted.binary_search(&step).is_err())
    }

    pub fn grey(&self) -> EnumSet<Rule> {
        self.plan.as_ref().map_or(EnumSet::new(), |plan| plan.grey)
    }
}

fn examine(trace: &Trace, wants_all: bool) -> Checked<(Plan<'_>, (Complaints, Vec<usize>))> {
    let mut walk = steps::Walk::new(trace, wants_all);
    for step in &trace.steps {
        walk.step(step)?;
    }
    let epilogue = epilogue::closing_steps(&walk);
    walk.in_epilogue = true;
    for step in &epilogue {
        walk.step(step)?;
    }
    let (mut complaints, omitted) = (std::mem::take(&mut walk.complaints), std::mem::take(&mut walk.omitted));
    Ok((ordering::check(trace, epilogue, walk, &mut complaints)?, (complaints, omitted)))
}

//! What sets a bug off, in a form that can be recognized in other traces and steered round.

mod facts;
mod learn;
mod title;
mod vocabulary;

pub use facts::facts;
pub use learn::learn;
pub use title::title;
pub use vocabulary::{Fact, Facts};

use serde::{Deserialize, Serialize};

use crate::edit;
use crate::lower::api_of;
use crate::trace::{Api, Flaw, Op, Trace};
use crate::validate::{Plan, Violation, validate};

/// Matches the steps that make a call with at least some facts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    /// `None` stands for any enqueue.
    pub call: Option<Api>,
    /// The call that made the object which a query or callback is about.
    pub subject: Option<Api>,
    pub flaw: Option<Flaw>,
    pub facts: Facts,
}

impl Pattern {
    pub fn of(plan: &Plan, step: usize) -> Pattern {
        Pattern {
            call: api_of(plan, step),
            subject: subject_call(plan, step),
            flaw: flaw_of(plan, step),
            facts: facts(plan, step),
        }
    }

    fn matches(&self, plan: &Plan, step: usize, call: Api) -> bool {
        let enqueues = || matches!(plan.step(step).op.inner(), Op::Enqueue(_));
        self.call.map_or_else(enqueues, |wanted| wanted == call || plain_call(plan, step) == Some(wanted))
            // A call that fails when it is valid may fail before its flaw is looked at.
            && self.flaw.is_none_or(|flaw| Some(flaw) == flaw_of(plan, step))
            && self.subject.is_none_or(|wanted| Some(wanted) == subject_call(plan, step))
            && (self.facts.is_empty() || facts(plan, step).is_superset(self.facts))
    }
}

/// A bug in a command is there when that command is recorded too, and one in launches is there in tasks.
fn plain_call(plan: &Plan, step: usize) -> Option<Api> {
    plan.command_api(step)
        .map(|api| if api == Api::clEnqueueTask { Api::clEnqueueNDRangeKernel } else { api })
}

/// The epilogue's releases are many, and cannot be steered round.
fn is_closing_release(plan: &Plan, step: usize) -> bool {
    step >= plan.trace.steps.len() && matches!(plan.step(step).op, Op::Release(_))
}

fn flaw_of(plan: &Plan, step: usize) -> Option<Flaw> {
    if let Op::Invalid(flaw, _) = plan.step(step).op { Some(flaw) } else { None }
}

fn subject_call(plan: &Plan, step: usize) -> Option<Api> {
    api_of(plan, plan.creator(facts::subject(&plan.step(step).op)?)?)
}

/// A trace has the trigger if a step matches `key` and other steps match each of `company`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub key: Pattern,
    pub company: Vec<Pattern>,
}

/// The steps of a plan that call OpenCL, found once for all triggers.
pub struct Calls<'a> {
    plan: &'a Plan<'a>,
    steps: Vec<(usize, Api)>,
    /// A bit for each function, so that most triggers are ruled out at once.
    present: u128,
}

const _: () = assert!(<Api as strum::EnumCount>::COUNT <= u128::BITS as usize);

impl<'a> Calls<'a> {
    pub fn of(plan: &'a Plan) -> Calls<'a> {
        let wanted = plan.steps().filter(|&(step, _)| !is_closing_release(plan, step));
        let steps: Vec<_> = wanted.filter_map(|(step, _)| Some((step, api_of(plan, step)?))).collect();
        let bit = |api: Api| 1 << api as u32;
        let present = steps
            .iter()
            .fold(0, |set, &(step, call)| set | bit(call) | plain_call(plan, step).map_or(0, bit));
        Calls { plan, steps, present }
    }

    fn matching(&self, pattern: &Pattern) -> impl Iterator<Item = usize> {
        self.steps
            .iter()
            .filter(|&&(step, call)| pattern.matches(self.plan, step, call))
            .map(|&(step, _)| step)
    }
}

impl Trigger {
    /// The steps at which the trigger fires.
    pub fn find(&self, calls: &Calls) -> Vec<usize> {
        if self
            .company
            .iter()
            .chain([&self.key])
            .filter_map(|pattern| pattern.call)
            .any(|call| calls.present >> call as u32 & 1 == 0)
        {
            return Vec::new();
        }
        let mut keys: Vec<usize> = calls.matching(&self.key).collect();
        for pattern in self.company.iter().take(if keys.is_empty() { 0 } else { usize::MAX }) {
            let others: Vec<usize> = calls.matching(pattern).take(2).collect();
            keys.retain(|key| others.iter().any(|other| other != key));
        }
        keys
    }
}

/// The triggers of known findings, each with the number of its finding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steering(pub Vec<(usize, Trigger)>);

impl Steering {
    /// The findings whose triggers the plan has, each with a step that fires it.
    pub fn matches(&self, plan: &Plan) -> Vec<(usize, usize)> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let calls = Calls::of(plan);
        self.0
            .iter()
            .flat_map(|(finding, trigger)| trigger.find(&calls).into_iter().map(|step| (*finding, step)))
            .collect()
    }

    /// Plans a trace with the known triggers taken out, and tells `avoided` of each finding concerned.
    /// Gives `None` if nothing legal is left.
    pub fn plan(
        &self,
        trace: Trace,
        mut avoided: impl FnMut(usize),
    ) -> Result<Option<Plan<'static>>, Box<Violation>> {
        let mut plan = validate(&trace)?.detached().attach(trace);
        let grey = plan.grey;
        // What takes the place of one trigger can make another.
        for round in 0..6 {
            let mut matches = self.matches(&plan);
            if matches.is_empty() {
                return Ok(Some(plan));
            }
            let steered = edit::neutralized(&plan, matches.iter().map(|&(_, step)| step));
            if round == 0 {
                matches.dedup_by_key(|&mut (finding, _)| finding);
                matches.iter().for_each(|&(finding, _)| avoided(finding));
            }
            let Some(mended) = edit::mended(steered, grey) else { break };
            plan = mended;
        }
        Ok(None)
    }
}

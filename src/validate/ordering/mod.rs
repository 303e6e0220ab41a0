//! The rules that depend on happens-before. An enqueue is two nodes, its call and its execution, and a
//! third for the return of a blocking call.

mod graph;
mod lifetimes;
mod progress;
mod races;

pub(super) use graph::{Graph, Node, Order};

use std::borrow::Cow;
use std::collections::HashMap;

use super::plan::Analysis;
use super::steps::Walk;
use super::{Checked, Complaints, Plan, violation};
use crate::rule::Rule;
use crate::trace::{Id, Op, Step, Trace};

/// What the walk could not decide without the finished graph. Numbers are steps.
#[derive(Default)]
pub(super) struct Obligations {
    pub precedences: Vec<Precedence>,
    pub flushes: Vec<FlushDemand>,
    /// User events, and the commands that list them.
    pub gate_waiters: Vec<(Id, u32)>,
    /// Releases of anything but events.
    pub releases: Vec<u32>,
    /// Each `Finish` and its queue's log, in a trace with threads.
    pub finishes: Vec<(u32, u32)>,
    /// Every use of a handle, in a trace with threads.
    pub handle_uses: Vec<(Id, u32)>,
    /// The first must be released after the second.
    pub outlives: Vec<(Id, Id, Rule)>,
    /// Memory objects, and the first nodes of their destructor callbacks.
    pub destructors: Vec<(Id, Node)>,
    /// By storage.
    pub last_map_call: HashMap<u32, u32>,
    /// The end of the latest unmap, by storage and start address.
    pub last_unmap: HashMap<(u32, u32), Node>,
    /// The ends of an unmap and of the next map at its address.
    pub remaps: Vec<(Node, Node)>,
    /// Kernels on which `clSetKernelArg` has been refused.
    pub spoiled_kernels: Vec<Id>,
    pub threads: usize,
}

pub(super) struct Precedence {
    pub first: Node,
    pub second: Node,
    pub rule: Rule,
}

/// An event whose queue must be flushed for the sake of a command in another queue, or of a callback.
pub(super) struct FlushDemand {
    pub event: Id,
    pub waiter: Node,
    pub command: Option<u32>,
}

pub(super) fn check<'t>(
    trace: &'t Trace,
    epilogue: Vec<Step>,
    walk: Walk,
    complaints: &mut Complaints,
) -> Checked<Plan<'t>> {
    let Walk {
        objects,
        mut graph,
        info,
        effects,
        uses,
        storages,
        needs,
        grey,
        obligations,
        logs,
        recordings,
        failed_event,
        foreign_launch,
        ..
    } = walk;
    for &(memory, destructor) in &obligations.destructors {
        if let Some(release) = objects[memory].released {
            graph.link(info[release as usize].call, destructor);
        }
    }
    let order = graph.into_order().or_else(|cycle| {
        let op = |step: usize| trace.steps.get(step).map(|step| &step.op);
        let blocks = |&&step: &&usize| match op(step) {
            Some(Op::Enqueue(enqueue)) => enqueue.blocking,
            op => matches!(op, None | Some(Op::Wait(_) | Op::Finish(_) | Op::Await(_))),
        };
        let step = *cycle.iter().filter(blocks).min().unwrap_or(&cycle[0]);
        violation(Rule::Ord8, step, None, "it waits for a user event that is set only after it")
    })?;
    let trace = Cow::Borrowed(trace);
    let mut plan = Plan {
        trace,
        analysis: Analysis {
            objects,
            needs,
            grey,
            storages,
            failed_event,
            foreign_launch,
            gap: complaints.gap,
            epilogue,
            info,
            effects,
            uses,
            order,
        },
    };

    for &Precedence { first, second, rule } in &obligations.precedences {
        complaints.note(plan.require_order(first, second, rule))?;
    }
    if obligations.remaps.iter().any(|&(unmap, map)| !plan.order.reaches(unmap, map)) {
        plan.grey |= Rule::G10;
    }
    let grey = progress::check(&plan, &obligations, &logs, complaints)?
        | races::check(&plan, complaints)?
        | lifetimes::check(&plan, &obligations, &logs, &recordings, complaints)?;
    plan.grey |= grey;
    Ok(plan)
}

impl Plan<'_> {
    fn require_order(&self, first: Node, second: Node, rule: Rule) -> Checked {
        if self.order.reaches(first, second) {
            return Ok(());
        }
        let (earlier, step) = (self.order.step_of(first), self.order.step_of(second));
        violation(rule, step, Some(earlier), format_args!("nothing orders it after step {earlier}"))
    }

    /// Whether the call of step `first` has returned before that of `second` is made.
    fn called_before(&self, first: u32, second: u32) -> bool {
        let (a, b) = (&self.info[first as usize], &self.info[second as usize]);
        if a.by == b.by { first < second } else { self.order.reaches(a.end, b.call) }
    }
}

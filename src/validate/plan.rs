//! A validated trace with all that the model, the executor and the reports need to know of it.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};

use enumset::EnumSet;

use super::effect::Use;
use super::ordering::{Node, Order};
use super::{Effect, Objects, Role};
use crate::profile::Needs;
use crate::rule::Rule;
use crate::trace::{Api, Id, Op, Step, Trace};
use crate::verdict::Symptom;

#[derive(Clone, Debug)]
pub(super) struct StepInfo {
    pub by: Id,
    pub call: Node,
    /// Where its effects happen: the execution of a command, else the call.
    pub done: Node,
    /// Where its thread goes on from.
    pub end: Node,
    pub effects: Range<u32>,
    pub uses: Range<u32>,
    /// The `clEnqueue*` function of its command, even where it is recorded.
    pub api: Option<Api>,
    /// How many earlier steps of its thread can block.
    pub blocks_before: u32,
}

pub struct Plan<'t> {
    pub trace: Cow<'t, Trace>,
    pub(super) analysis: Analysis,
}

/// The part of a plan that does not borrow its trace. A plan dereferences to it.
pub struct Analysis {
    pub objects: Objects,
    pub needs: Needs,
    /// The grey areas that the trace enters. Only a trace with none can prove a violation.
    pub grey: EnumSet<Rule>,
    /// The size of each [`Storage`](super::Storage).
    pub storages: Vec<u32>,
    /// The user event that is set to an error, after which the process is of no further use.
    pub failed_event: Option<Id>,
    /// The first step that launches a recorded kernel.
    pub foreign_launch: Option<usize>,
    /// The first step that stands for a missing call. No bytes are judged after it.
    pub gap: Option<usize>,
    pub(super) epilogue: Vec<Step>,
    pub(super) info: Vec<StepInfo>,
    pub(super) effects: Vec<Effect>,
    pub(super) uses: Vec<Use>,
    pub(super) order: Order,
}

impl Deref for Plan<'_> {
    type Target = Analysis;

    fn deref(&self) -> &Analysis {
        &self.analysis
    }
}

impl DerefMut for Plan<'_> {
    fn deref_mut(&mut self) -> &mut Analysis {
        &mut self.analysis
    }
}

impl Analysis {
    /// `trace` must be the one that was planned.
    pub(crate) fn attach(self, trace: Trace) -> Plan<'static> {
        Plan { trace: Cow::Owned(trace), analysis: self }
    }
}

impl Plan<'_> {
    /// Lets go of the trace, so that it can be moved into the plan.
    pub(crate) fn detached(self) -> Analysis {
        self.analysis
    }

    /// Whether a failure of this kind is a violation of the spec. A recorded kernel may be the one at fault for
    /// wrong bytes, a crash or a hang, since nothing checks what it does.
    pub fn proves(&self, symptom: &Symptom) -> bool {
        let could_be_a_kernel =
            matches!(symptom.kind(), "bytes" | "crash" | "hang") || *symptom == Symptom::BadStatus;
        self.grey.is_empty() && !(self.foreign_launch.is_some() && could_be_a_kernel)
    }

    /// The number of steps, with those of the epilogue.
    pub fn step_count(&self) -> usize {
        self.info.len()
    }

    pub fn step(&self, index: usize) -> &Step {
        self.trace.steps.get(index).unwrap_or_else(|| &self.epilogue[index - self.trace.steps.len()])
    }

    /// The trace's steps, then the epilogue's.
    pub fn steps(&self) -> impl Iterator<Item = (usize, &Step)> + Clone {
        self.trace.steps.iter().chain(&self.epilogue).enumerate()
    }

    /// A copy of the trace, to edit.
    pub fn to_trace(&self) -> Trace {
        Trace::clone(&self.trace)
    }

    /// The `clEnqueue*` function of a step's command, whether enqueued or recorded.
    pub fn command_api(&self, step: usize) -> Option<Api> {
        self.info[step].api
    }

    pub fn effects(&self, step: usize) -> &[Effect] {
        let Range { start, end } = self.info[step].effects;
        &self.effects[start as usize..end as usize]
    }

    /// The memories that a step uses, through kernel arguments too, each with whether it writes.
    pub fn memories(&self, step: usize) -> impl Iterator<Item = (Id, bool)> {
        let Range { start, end } = self.info[step].uses;
        self.uses[start as usize..end as usize].iter().map(|used| (used.object, used.mode.writes()))
    }

    /// The step that defines `id`.
    pub fn creator(&self, id: Id) -> Option<usize> {
        self.objects[id].created.map(|step| step as usize)
    }

    /// The steps in one legal order of their effects.
    pub fn schedule(&self) -> impl Iterator<Item = usize> + Clone {
        self.steps_of(self.order.sorted().iter().copied())
    }

    /// Another legal order, in which `pick(n)` chooses among the `n` things that could happen next.
    pub fn random_schedule(&self, pick: impl FnMut(usize) -> usize) -> Vec<usize> {
        self.steps_of(self.order.shuffled(pick).into_iter()).collect()
    }

    fn steps_of(&self, nodes: impl Iterator<Item = Node> + Clone) -> impl Iterator<Item = usize> + Clone {
        nodes.filter_map(|node| {
            Some(self.order.step_of(node))
                .filter(|&step| self.info.get(step).is_some_and(|info| info.done == node))
        })
    }

    /// Whether the effect of step `first` always comes before that of `second`.
    pub fn ordered(&self, first: usize, second: usize) -> bool {
        self.order.reaches(self.info[first].done, self.info[second].done)
    }

    /// Whether the host knows, when it takes step `at`, that the command of step `command` has ended.
    pub fn done_before_call(&self, command: usize, at: usize) -> bool {
        self.order.reaches(self.info[command].done, self.info[at].call)
    }

    /// Whether the command of step `command` cannot start until the host has taken step `at`.
    pub fn held_until(&self, command: usize, at: usize) -> bool {
        self.order.reaches(self.info[at].call, self.info[command].done)
    }

    /// Whether a command is sure to be waiting for a user event when its call returns.
    pub fn is_gated(&self, step: usize) -> bool {
        let info = &self.info[step];
        info.done != info.call && self.order.follows_later_host_step(info.done, info.call)
    }

    fn completion(&self, id: Id) -> Node {
        match (self.objects.event(id), self.objects.actor(id).map(|actor| actor.role)) {
            (Some(event), _) => event.completion,
            (_, Some(Role::Callback { event, .. })) => self.completion(event),
            (_, Some(Role::Destructor { .. })) => self.objects.actor(id).expect("has a role").first,
            (_, Some(Role::Freer { completion })) => completion,
            _ => unreachable!("only events and callbacks are polled"),
        }
    }

    /// Whether an event must be complete at step `at`.
    pub fn complete_at(&self, event: Id, at: usize) -> bool {
        self.order.reaches(self.completion(event), self.info[at].call)
    }

    /// Whether an event's command, or what a callback is registered on, cannot have started at step `at`.
    pub fn held_at(&self, id: Id, at: usize) -> bool {
        self.order.reaches(self.info[at].call, self.completion(id))
    }

    pub fn event_precedes(&self, first: Id, second: Id) -> bool {
        self.order.reaches(self.completion(first), self.completion(second))
    }

    /// The destructor callback that is registered next on the same object, and so must run before this one.
    pub fn next_destructor(&self, id: Id) -> Option<Id> {
        let Role::Destructor { memory } = self.objects.actor(id)?.role else { return None };
        self.trace.steps[self.creator(id)? + 1..].iter().find_map(|step| match step.op {
            Op::Destructor { id, memory: other } if other == memory => Some(id),
            _ => None,
        })
    }

    /// The wait list of the command behind an event.
    pub fn wait_list_of(&self, event: Id) -> &[Id] {
        match self.creator(event).map(|step| &self.step(step).op) {
            Some(Op::Enqueue(enqueue)) => &enqueue.wait,
            _ => &[],
        }
    }

    /// Whether the order between an event and a command that lists it rests on that entry alone.
    pub fn bears_load(&self, event: Id, step: usize) -> bool {
        let source = self.completion(event);
        let sources = || self.order.predecessors(self.info[step].done);
        sources().filter(|&node| node == source).count() == 1
            && !sources().any(|node| self.order.reaches(source, node))
    }

    /// The steps with an edge straight to this step's effect, leaving out program order.
    pub fn prerequisites(&self, step: usize) -> Vec<usize> {
        let info = &self.info[step];
        let sources = self.order.predecessors(info.done).flat_map(|node| {
            let source = self.order.step_of(node);
            match &self.step(source).op {
                Op::UserEvent { id, .. } if node != self.info[source].call => {
                    self.objects.event(*id)?.set_by.map(|set| set as usize)
                }
                Op::Enqueue(_) if node == self.info[source].done => Some(source),
                _ => (self.info[source].by != info.by).then_some(source),
            }
        });
        sources.filter(|&source| source != step).collect()
    }
}

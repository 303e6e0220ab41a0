//! Edits that keep what a trace computes and change its timing.

use super::{mended, remove};
use crate::trace::{Enqueue, Id, Op, Step, Trace};
use crate::validate::Plan;

/// The trace on one thread, with every gate open from the start and a finish after each command.
pub fn serialized(plan: &Plan) -> Option<Trace> {
    let is_thread = |id: Id| plan.creator(id).is_some_and(|step| matches!(plan.step(step).op, Op::Thread(_)));
    let mut trace = Trace { devices: plan.trace.devices, steps: Vec::new() };
    for step in &plan.trace.steps {
        if matches!(step.op, Op::Thread(_) | Op::Signal(_) | Op::SetEvent { .. }) {
            continue;
        }
        trace
            .steps
            .push(Step { by: if is_thread(step.by) { Id::MAIN } else { step.by }, op: step.op.clone() });
        match step.op {
            Op::UserEvent { id, .. } => trace.steps.push(Op::SetEvent { event: id, status: 0 }.into()),
            Op::Enqueue(Enqueue { queue, .. }) => trace.steps.push(Op::Finish(queue).into()),
            _ => {}
        }
    }
    remove(&mut trace, |_, _| false);
    mended(trace, plan.grey).map(|plan| plan.trace.into_owned())
}

/// The trace with its first command held back until the host next blocks or releases, so that the
/// driver gets all the commands in between at once.
pub fn gated(plan: &Plan) -> Option<Trace> {
    let mut trace = plan.to_trace();
    let (gate, first) =
        (trace.unused_id(), trace.steps.iter().position(|step| matches!(step.op, Op::Enqueue(_)))?);
    let ends_batch = |step: &Step| match &step.op {
        Op::Enqueue(enqueue) => enqueue.blocking,
        op => matches!(op, Op::Wait(_) | Op::Finish(_) | Op::Await(_) | Op::Release(_)),
    };
    let end = first + trace.steps[first..].iter().take_while(|step| !ends_batch(step)).count();
    let Op::Enqueue(enqueue) = &mut trace.steps[first].op else { return None };
    enqueue.wait.push(gate);
    let queue = enqueue.queue;
    trace.steps.splice(
        end..end,
        [Op::Flush(queue), Op::Settle, Op::SetEvent { event: gate, status: 0 }].map(Step::from),
    );
    trace.steps.insert(first, Op::UserEvent { id: gate, context: plan.objects[queue].context }.into());
    crate::validate::validate(&trace).is_ok_and(|gated| gated.grey == plan.grey).then_some(trace)
}

//! Edits that keep what a trace computes, and change its timing or what it leaves to chance.

use super::{mended, remove};
use crate::trace::{Data, Enqueue, HostUse, Id, Ids, Op, Pointer, Step, Trace};
use crate::validate::Plan;

const MAX_GATED_STEPS: usize = 256;

/// The trace on one thread, with every gate open from the start and a finish after each command.
pub fn serialized(plan: &Plan) -> Option<Trace> {
    let is_thread = |id: Id| plan.creator(id).is_some_and(|step| matches!(plan.step(step).op, Op::Thread(_)));
    let mut trace = Trace { devices: plan.trace.devices, steps: Vec::new() };
    for step in &plan.trace.steps {
        if matches!(step.op, Op::Thread(_) | Op::Signal(_) | Op::SetEvent { .. }) {
            continue;
        }
        let moves = is_thread(step.by) || matches!(step.op, Op::Enqueue(_) | Op::Flush(_));
        trace.steps.push(Step { by: if moves { Id::MAIN } else { step.by }, op: step.op.clone() });
        match step.op {
            Op::UserEvent { id, .. } => trace.steps.push(Op::SetEvent { event: id, status: 0 }.into()),
            Op::Enqueue(Enqueue { queue, .. }) => trace.steps.push(Op::Finish(queue).into()),
            _ => {}
        }
    }
    remove(&mut trace, |_, _| false);
    mended(trace, plan.grey).map(|plan| plan.trace.into_owned())
}

/// The trace with the command of step `held` behind a gate until the host next blocks or releases. The
/// driver then gets the commands in between at once, and a poll shows any that it starts too soon.
pub fn gated(plan: &Plan, held: usize) -> Option<Trace> {
    let mut trace = plan.to_trace();
    let mut unused = (trace.unused_id().0..).map(Id);
    let ends_batch = |step: &Step| match &step.op {
        Op::Enqueue(enqueue) => enqueue.blocking,
        &Op::Release(id) => plan.objects.event(id).is_none(),
        op => matches!(op, Op::Wait(_) | Op::Finish(_) | Op::Await(_)),
    };
    let end =
        held + trace.steps[held..].iter().take_while(|step| !ends_batch(step)).take(MAX_GATED_STEPS).count();
    let (gate, mut events, mut queues) = (unused.next()?, Ids::new(), Vec::new());
    for step in trace.steps[held..end].iter_mut().rev() {
        // The poll needs the events, and the epilogue releases them.
        if let Op::Release(_) = step.op {
            step.op = Op::nothing();
        }
        if let Op::Enqueue(enqueue) = &mut step.op {
            events.push(*enqueue.event.get_or_insert(unused.next()?));
            queues.extend((!queues.contains(&enqueue.queue)).then_some(enqueue.queue));
        }
    }
    let Op::Enqueue(enqueue) = &mut trace.steps[held].op else { return None };
    enqueue.wait.push(gate);
    let context = plan.objects[enqueue.queue].context;
    let probe = queues.into_iter().map(Op::Flush).chain([
        Op::Settle,
        Op::Poll(events),
        Op::SetEvent { event: gate, status: 0 },
    ]);
    trace.steps.splice(end..end, probe.map(Step::from));
    trace.steps.insert(held, Op::UserEvent { id: gate, context }.into());
    crate::validate::validate(&trace).is_ok_and(|gated| gated.grey == plan.grey).then_some(trace)
}

/// The trace with known contents in each object that starts with none. Recycled memory often holds the
/// right result of the pass before, which would hide a lost write.
pub fn initialized(trace: &Trace, contents: impl Fn(Id) -> Data) -> Option<Trace> {
    let (mut steps, mut memory) = (Vec::new(), trace.unused_id());
    for mut step in trace.steps.iter().cloned() {
        let blank = match &mut step.op {
            Op::Buffer { size, flags, host: host @ None, .. } => Some((*size, flags, host)),
            Op::Image { spec, flags, host: host @ None, buffer: None, .. } => {
                Some((spec.packed().bytes() as u32, flags, host))
            }
            _ => None,
        };
        if let Some((size, flags, host)) = blank {
            steps.push(Step { by: step.by, op: Op::Host { id: memory, size, data: contents(memory) } });
            flags.host_ptr = Some(if flags.host_ptr.is_some() { HostUse::AllocCopy } else { HostUse::Copy });
            *host = Some(Pointer { memory, offset: 0 });
            memory.0 += 1;
        }
        steps.push(step);
    }
    let changed = steps.len() > trace.steps.len();
    Some(Trace { steps, ..*trace }).filter(|trace| changed && crate::validate::validate(trace).is_ok())
}

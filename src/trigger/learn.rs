//! Draws a trigger from a minimized trace. What is left after shrinking is needed for the failure; a few
//! experiments decide whether its plain traits are needed too.

use super::{Fact, Pattern, Trigger};
use crate::trace::{Api, Argument, Command, Data, Enqueue, Id, Op, Place, Strided, Trace};
use crate::validate::{Plan, validate};
use crate::verdict::{Divergence, Symptom};

/// More are left only by a trace that did not shrink, and no other trace would match them all.
const MAX_COMPANY: usize = 6;

/// `still_fails` runs a variation of the trace. It may say yes without trying, which gives a wider trigger.
pub fn learn(
    plan: &Plan,
    divergence: &Divergence,
    still_fails: &mut dyn FnMut(&Trace) -> bool,
) -> Option<Trigger> {
    let in_play = |&(index, step): &(usize, &crate::trace::Step)| {
        let sets_up = step.op.command().is_none()
            && step.op.defines().next().is_some()
            && !matches!(step.op, Op::Callback { .. } | Op::Destructor { .. });
        index == divergence.step
            || index < plan.trace.steps.len()
                && !sets_up
                && !matches!(step.op, Op::SetArg { .. } | Op::SetBytes { .. } | Op::Finalize(_))
    };
    let patterns = plan.steps().filter(in_play).map(|(step, _)| (step, Pattern::of(plan, step)));
    let patterns: Vec<_> = patterns.filter(|(_, pattern)| pattern.call.is_some()).collect();
    let (key_step, mut key) =
        patterns.iter().max_by_key(|(step, pattern)| suspicion(plan, divergence, *step, pattern))?.clone();

    let mut is_needed = |varied: Option<Trace>| {
        varied.is_some_and(|trace| {
            validate(&trace).is_ok_and(|other| other.grey == plan.grey) && !still_fails(&trace)
        })
    };
    let command_step =
        super::facts::subject(&plan.step(key_step).op).and_then(|id| plan.creator(id)).unwrap_or(key_step);
    for fact in key.facts & Fact::PLAIN {
        if !is_needed(without(plan, command_step, fact)) {
            key.facts -= fact;
        }
    }
    // These only put the flaw, or the gate, in place.
    if key.flaw.is_some() {
        key.facts -= Fact::INCIDENTAL | Fact::HostAccessFlags | Fact::Pitched;
    } else if key.subject.is_some() && key.facts.contains(Fact::Gated) {
        key.facts -= Fact::WaitList;
    }
    // Shrinking turns every command that it can into a marker.
    for call in [&mut key.call, &mut key.subject] {
        if *call == Some(Api::clEnqueueMarkerWithWaitList)
            && !key.facts.contains(Fact::Collects)
            && !is_needed(with_fill_for_marker(plan, command_step))
        {
            *call = None;
        }
    }

    let mut company = Vec::new();
    for (_, pattern) in patterns.into_iter().filter(|(step, pattern)| {
        *step != key_step
            && *step != command_step
            && is_notable(pattern)
            && !super::is_closing_release(plan, *step)
    }) {
        let pattern = Pattern { facts: pattern.facts - Fact::INCIDENTAL, ..pattern };
        if !company.contains(&pattern) && company.len() < MAX_COMPANY {
            company.push(pattern);
        }
    }
    Some(Trigger { key, company })
}

/// Whether the call is one that shrinking would have replaced if it could, and that not every trace makes.
fn is_notable(pattern: &Pattern) -> bool {
    use Api::*;
    let everyday = matches!(
        pattern.call,
        Some(
            clEnqueueMarkerWithWaitList
                | clEnqueueFillBuffer
                | clEnqueueReadBuffer
                | clEnqueueWriteBuffer
                | clEnqueueReadImage
                | clEnqueueUnmapMemObject
                | clFlush
                | clFinish
                | clWaitForEvents
                | clSetUserEventStatus
                | clGetEventInfo
        )
    );
    !everyday
        || pattern.flaw.is_some()
        || !pattern.facts.is_disjoint(
            Fact::Failed
                | Fact::InCallback
                | Fact::InThread
                | Fact::Blocking
                | Fact::Collects
                | Fact::AfterFlush,
        )
}

/// How likely a step is to be what the driver gets wrong.
fn suspicion(plan: &Plan, divergence: &Divergence, step: usize, pattern: &Pattern) -> usize {
    use Symptom::*;
    let (failing, blamed) = (step == divergence.step, Some(step) == divergence.culprit);
    let waits = matches!(pattern.call, Some(Api::clFinish | Api::clWaitForEvents | Api::clFlush));
    let pointed_at = match divergence.symptom {
        // These fail in the very call that is wrong.
        Refused { .. }
        | NotRefused { .. }
        | NoResult { .. }
        | WrongInfo { .. }
        | Timestamps
        | MappedPointer
        | MappedPitch => 100 * usize::from(failing && !waits),
        CallbackEarly | CallbackArgument | CallbackRepeated | CallbackMissing | DestructorOrder => {
            100 * usize::from(matches!(plan.step(step).op, Op::Callback { .. } | Op::Destructor { .. }))
                + 50 * usize::from(blamed)
        }
        // A refused call that had to stay has left the driver in a bad state.
        Crash { .. } | Hang if pattern.flaw.is_some() => 100,
        Hang if failing && pattern.facts.contains(Fact::InCallback) => 100,
        Hang if failing && pattern.facts.contains(Fact::WhileHeld) => 6,
        // With nothing else to go by, steer round looking at the status, not round the commands.
        NotComplete | Overtook | StatusRose => 4 * usize::from(failing),
        Crash { .. } | Hang => usize::from(failing && !waits),
        WrongBytes | OrderMatters | OtherResult | StartedEarly | BadStatus => 2 * usize::from(blamed),
    };
    let traits = (pattern.facts - Fact::INCIDENTAL).len();
    // A recorded command says more than the run of its buffer does.
    let telling = pattern.facts.contains(Fact::InFlight) || matches!(plan.step(step).op, Op::Record { .. });
    2 * (pointed_at + 4 * usize::from(is_notable(pattern)) + traits + 2 * usize::from(telling))
        + usize::from(!waits)
}

/// The trace with one plain trait of a step taken away.
fn without(plan: &Plan, step: usize, fact: Fact) -> Option<Trace> {
    let (mut trace, unused) = (plan.to_trace(), plan.trace.unused_id());
    match (fact, trace.steps.get_mut(step)?.op.inner_mut()) {
        (Fact::NoEvent, Op::Enqueue(enqueue)) => enqueue.event = Some(unused),
        (Fact::NullArgument, _) => {
            for step in &mut trace.steps {
                if let Op::SetArg { value: value @ (Argument::Null | Argument::NullHandle), .. } =
                    &mut step.op
                {
                    *value = Argument::Memory(unused);
                }
            }
            trace
                .steps
                .insert(0, Op::plain_buffer(unused, Id::CONTEXT, plan.needs.object_bytes.max(4)).into());
        }
        (Fact::DefaultPitch, op) => {
            let Command::Transfer { from, to, region, .. } = op.command_mut()? else { return None };
            for place in [from, to] {
                let shape = Strided::new(*region, 1, place.row_pitch, place.slice_pitch);
                (place.row_pitch, place.slice_pitch) = (shape.row_pitch as u32, shape.slice_pitch as u32);
            }
        }
        _ => return None,
    }
    Some(trace)
}

fn with_fill_for_marker(plan: &Plan, step: usize) -> Option<Trace> {
    let (mut trace, id): (_, Id) = (plan.to_trace(), plan.trace.unused_id());
    let by = trace.steps.get(step)?.by;
    let Op::Enqueue(Enqueue { queue, command, .. }) = trace.steps[step].op.inner_mut() else { return None };
    *command =
        Command::Fill { to: Place::at(id, 0), region: [4, 1, 1], pattern: Data::Noise(1), pattern_size: 4 };
    let op = Op::plain_buffer(id, plan.objects[*queue].context, 4);
    trace.steps.insert(step, crate::trace::Step { by, op });
    Some(trace)
}

//! Makes an edited trace legal again, by acting on each complaint of the validator in turn.

use enumset::EnumSet;

use super::remove;
use crate::rule::Rule;
use crate::trace::{Enqueue, Id, Ids, Op, Step, Trace};
use crate::validate::{Plan, Violation, validate};

/// The plan of the mended trace, if it is defined and in no grey area but those of `allowed`.
pub fn mended(mut trace: Trace, allowed: EnumSet<Rule>) -> Option<Plan<'static>> {
    let mut last_added = None;
    for _ in 0..64 + trace.steps.len() {
        let violation = match validate(&trace).map(Plan::detached) {
            Ok(plan) => return Some(plan.attach(trace)).filter(|plan| allowed.is_superset(plan.grey)),
            Err(violation) if violation.step >= trace.steps.len() => return None,
            Err(violation) => violation,
        };
        // An edge that did not help is not added again.
        let complaint =
            Some((violation.rule, trace.steps[violation.step].op.defines().next(), violation.other));
        if complaint == last_added || add_order(&mut trace, &violation).is_none() {
            remove(&mut trace, |index, _| index == violation.step);
            last_added = None;
        } else {
            last_added = complaint;
        }
    }
    None
}

/// Adds the flush, edge or wait whose lack the violation names.
fn add_order(trace: &mut Trace, violation: &Violation) -> Option<()> {
    let (step, other) = (violation.step, violation.other.filter(|&other| other < violation.step)?);
    let (Step { by: other_by, op: Op::Enqueue(Enqueue { queue, event, .. }) }, by) =
        (&trace.steps[other], trace.steps[step].by)
    else {
        return None;
    };
    let (queue, flush) = (*queue, Step { by: *other_by, op: Op::Flush(*queue) });
    match violation.rule {
        Rule::Ord6 | Rule::Ord7 => trace.steps.insert(other + 1, flush),
        Rule::Race1
        | Rule::Race2
        | Rule::Race5
        | Rule::Map1
        | Rule::Map3
        | Rule::Map4
        | Rule::Svm4
        | Rule::Cb5 => {
            let event = event.unwrap_or_else(|| trace.unused_id());
            keep_event(trace, other, event);
            match &mut trace.steps[step].op {
                Op::Enqueue(later)
                    if !matches!(violation.rule, Rule::Race5 | Rule::Cb5) && !later.wait.contains(&event) =>
                {
                    later.wait.push(event);
                    if later.queue != queue {
                        trace.steps.insert(other + 1, flush);
                    }
                }
                _ => trace.steps.insert(step, Step { by, op: Op::Wait(Ids::from_slice(&[event])) }),
            }
        }
        _ => return None,
    }
    Some(())
}

/// Gives the command of `step` an event that is never released early.
fn keep_event(trace: &mut Trace, step: usize, event: Id) {
    if let Op::Enqueue(enqueue) = &mut trace.steps[step].op {
        enqueue.event = Some(event);
    }
    trace
        .steps
        .iter_mut()
        .filter(|step| step.op == Op::Release(event))
        .for_each(|step| step.op = Op::nothing());
}

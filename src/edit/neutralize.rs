//! Takes steps out of a trace with the least change to the rest.

use std::collections::HashMap;

use super::remove;
use crate::trace::{Command, Enqueue, Id, Ids, Op, Step, Trace};
use crate::validate::Plan;

/// The trace without the `chosen` steps, which may be in its epilogue. A command leaves a marker that holds
/// its place in the graph, unless it was no more than that, and a finish becomes a wait for a marker. The
/// result may need mending.
pub fn neutralized(plan: &Plan, chosen: impl Iterator<Item = usize>) -> Trace {
    let mut doomed = vec![false; plan.step_count()];
    for step in chosen {
        doomed[step] = true;
        // The epilogue would unmap it all the same.
        if let Some(&Command::Unmap(mapping)) = plan.step(step).op.command() {
            plan.creator(mapping).into_iter().for_each(|map| doomed[map] = true);
        }
    }
    let kept =
        doomed.iter().rposition(|&doomed| doomed).map_or(0, |last| last + 1).max(plan.trace.steps.len());
    let (mut steps, mut removed) = (Vec::with_capacity(kept + 4), Vec::with_capacity(kept + 4));
    // An invalid call's ids are not in the plan, but they define nothing either.
    let mut unused = (plan.objects.id_limit() as u32..).map(Id);
    let mut fresh_id = || unused.next().expect("ids do not run out");
    // By queue: the marker that later commands must list, in place of a barrier.
    let mut stand_ins: HashMap<Id, Id> = HashMap::new();
    for (index, step) in plan.steps().take(kept) {
        let mut add = |op: Op, is_removed: bool| {
            steps.push(Step { by: step.by, op });
            removed.push(is_removed);
        };
        match &step.op {
            Op::Enqueue(enqueue) => {
                let mut enqueue = enqueue.clone();
                let collects =
                    enqueue.wait.is_empty() && matches!(enqueue.command, Command::Marker | Command::Barrier);
                enqueue.wait.extend(stand_ins.get(&enqueue.queue).copied().filter(|_| !collects));
                if enqueue.command == Command::Barrier && doomed[index] {
                    stand_ins.insert(enqueue.queue, *enqueue.event.get_or_insert_with(&mut fresh_id));
                } else if enqueue.command == Command::Barrier {
                    stand_ins.remove(&enqueue.queue);
                }
                let Enqueue { queue, event, blocking, .. } = enqueue;
                if !doomed[index] || enqueue.command == Command::Marker {
                    add(Op::Enqueue(enqueue), doomed[index]);
                    continue;
                }
                add(Op::Enqueue(Enqueue { command: Command::Marker, blocking: false, ..enqueue }), false);
                if blocking {
                    add(event.map_or(Op::Finish(queue), |event| Op::Wait(Ids::from_slice(&[event]))), false);
                }
            }
            Op::Release(id) if stand_ins.values().any(|event| event == id) => {}
            &Op::Finish(queue) if doomed[index] => {
                let event = Some(fresh_id());
                add(Op::Enqueue(Enqueue { event, ..Enqueue::new(queue, Command::Marker) }), false);
                add(Op::Wait(event.into_iter().collect()), false);
            }
            op => add(op.clone(), doomed[index]),
        }
    }
    let mut trace = Trace { devices: plan.trace.devices, steps };
    remove(&mut trace, |index, _| removed[index]);
    trace
}

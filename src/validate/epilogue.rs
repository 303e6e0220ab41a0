//! The steps that close whatever a trace leaves open: they open gates, wait for all work, unmap, check
//! what was read and release. Short traces stay short, and every edit of a trace still ends cleanly.

use super::steps::Walk;
use super::{Class, Event, Kind, Role};
use crate::trace::{Command, Enqueue, Id, Op, Step};

pub(super) fn closing_steps(walk: &Walk) -> Vec<Step> {
    let objects = &walk.objects;
    let live = || objects.iter().skip(Id::FIRST.index()).filter(|(_, object)| object.released.is_none());
    let pending = |wanted: &dyn Fn(Role) -> bool| -> Vec<Op> {
        let open = |id: &&Id| objects.actor(**id).is_some_and(|actor| !actor.awaited && wanted(actor.role));
        walk.actors.iter().filter(open).map(|&id| Op::Await(id)).collect()
    };
    if let Some(failed) = walk.failed_event {
        let callbacks = pending(&|role| matches!(role, Role::Callback { event, .. } if event == failed));
        return callbacks.into_iter().map(Step::from).collect();
    }

    let mut ops = Vec::with_capacity(objects.id_limit() + 8);
    let (mut queues, mut mappings, mut checks) = (Vec::new(), Vec::new(), Vec::new());
    for (id, object) in live() {
        match &object.kind {
            Kind::Event(Event { queue: None, set_by: None, .. }) => {
                ops.push(Op::SetEvent { event: id, status: 0 })
            }
            Kind::Queue(_) => queues.push(id),
            Kind::Memory(memory) => match memory.class {
                Class::Mapping(mapping) if objects[mapping.of].released.is_none() => mappings.push(id),
                Class::Host { lent: false, unchecked: true } => {
                    checks.push(Op::Check { memory: id, part: None })
                }
                _ => {}
            },
            _ => {}
        }
    }
    ops.extend(pending(&|role| role == Role::Thread));
    ops.extend(queues.iter().filter(|&&queue| walk.is_unfinished(queue)).map(|&queue| Op::Finish(queue)));
    ops.extend(pending(&|role| matches!(role, Role::Callback { .. } | Role::Freer { .. })));
    for mapping in mappings {
        if let Some(&queue) = queues.iter().find(|&&queue| objects[queue].context == objects[mapping].context)
        {
            ops.extend([Op::Enqueue(Enqueue::new(queue, Command::Unmap(mapping))), Op::Finish(queue)]);
        }
    }
    ops.extend(checks);

    // Command buffers go before what they use; everything else goes before what it was made from.
    let mut release = |id: Id| ops.extend((0..objects[id].references).map(|_| Op::Release(id)));
    walk.recordings.iter().for_each(|recording| release(recording.id));
    walk.defined
        .iter()
        .rev()
        .filter(|&&id| !matches!(objects[id].kind, Kind::CommandBuffer(_)))
        .for_each(|&id| release(id));
    ops.extend(pending(&|role| matches!(role, Role::Destructor { .. })));
    ops.into_iter().map(Step::from).collect()
}

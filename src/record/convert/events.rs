//! User events, callbacks, waits and queries.

use cl3::layer as cl;

use super::super::log::Call;
use super::super::wire::Function::*;
use super::actors::Callback;
use super::handles::{Class, Object};
use super::knowledge::Node;
use super::{Converted, Converter, Outcome, Unfit};
use crate::trace::{Id, Ids, Op, Stage, Step};

impl Converter<'_> {
    pub(super) fn synchronize(&mut self, call: &Call, outcome: &mut Outcome) -> Converted {
        if call.function == clWaitForEvents {
            let (events, nodes) = self.wait_list(call.arguments[1]);
            outcome.completes = nodes;
            Some(events)
                .filter(|events| !events.is_empty())
                .into_iter()
                .for_each(|events| self.push(Op::Wait(events)));
            return Ok(());
        }
        let Object { id, class, .. } = self.handles.object(call.arguments[0])?;
        match (call.function, class) {
            (clCreateUserEvent, _) => {
                let (event, node) = (
                    self.define(|event| Op::UserEvent { id: event, context: id }),
                    self.knowledge.add_gate(),
                );
                let handle = call.success().map_or(0, |end| end.result);
                self.handles.gates.insert(event, handle);
                outcome.made.push((handle, Object::new(event, Class::Event { node, queue: None })));
            }
            (clSetUserEventStatus, Class::Event { node, .. }) => {
                self.knowledge.set_gate(node);
                self.handles.gates.remove(&id);
                // After an error a trace could do nothing more (EVT-4).
                if call.arguments[1] != 0 {
                    self.name_unrecorded("clSetUserEventStatus with an error".into());
                }
                self.push(Op::SetEvent { event: id, status: 0 });
            }
            (clSetEventCallback, Class::Event { node, queue }) => {
                let stage = *[Stage::Complete, Stage::Running, Stage::Submitted]
                    .get(call.arguments[1])
                    .ok_or(Unfit)?;
                let callback = self.define(|callback| Op::Callback { id: callback, event: id, stage });
                if stage == Stage::Complete {
                    self.actors.register(Callback {
                        id: callback,
                        registration: call.at,
                        event: call.arguments[0],
                        node,
                        queue,
                        thread: None,
                    });
                }
            }
            (clFlush | clFinish, _) => {
                self.knowledge.flush(id);
                self.push(if call.function == clFlush { Op::Flush(id) } else { Op::Finish(id) });
                outcome.completes =
                    if call.function == clFlush { Default::default() } else { self.knowledge.unfinished(id) };
            }
            _ => return Err(Unfit),
        }
        Ok(())
    }

    /// The events of a list. Those of calls that the trace does not hold are left out.
    pub(super) fn wait_list(&mut self, list: usize) -> (Ids, smallvec::SmallVec<[Node; 2]>) {
        let handles = self.log.words(list);
        let found = handles.iter().filter_map(|&handle| match self.handles.find(handle)? {
            Object { id, class: Class::Event { node, .. }, .. } => Some((id, node)),
            _ => None,
        });
        let (events, nodes): (Ids, _) = found.unzip();
        if events.len() < handles.len() && self.unrecorded.is_empty() {
            self.name_unrecorded("the call that made an event".into());
        }
        (events, nodes)
    }

    pub(super) fn query(&mut self, call: &Call, outcome: &mut Outcome) -> Converted {
        let (parameter, answer) = (call.arguments[1] as u32, call.success().and_then(|end| end.output));
        if matches!(
            parameter,
            cl::CL_EVENT_COMMAND_QUEUE | cl::CL_MEM_ASSOCIATED_MEMOBJECT | cl::CL_IMAGE_BUFFER
        ) {
            answer.into_iter().for_each(|handle| self.revive(handle));
        }
        let Ok(Object { id, class, .. }) = self.handles.object(call.arguments[0]) else { return Ok(()) };
        let op = match (call.function, class) {
            (clGetEventInfo, Class::Event { node, .. })
                if parameter == cl::CL_EVENT_COMMAND_EXECUTION_STATUS =>
            {
                outcome.polled = (answer == Some(0)).then_some((id, node));
                Op::Poll(Ids::from_slice(&[id]))
            }
            (clGetEventProfilingInfo, _) => Op::Timestamps(id),
            _ => Op::Query(id),
        };
        // One step asks all there is to ask, and a loop that waits for a status needs only one turn.
        let (step, last) = (Step { by: self.by, op }, self.steps.last());
        if last != Some(&step) {
            let has_settled = last.is_some_and(|last| last.by == self.by && matches!(last.op, Op::Poll(_)));
            if matches!(step.op, Op::Poll(_)) && !has_settled && !self.is_in_callback() {
                self.push(Op::Settle);
            }
            self.push(step.op);
        }
        Ok(())
    }

    /// A program that has seen COMPLETE may rely on it, so the trace waits for as long as that takes.
    pub(super) fn saw_complete(&mut self, event: Id, node: Node) {
        if !self.knowledge.is_complete(node) && !self.knowledge.is_held(node) && !self.is_in_callback() {
            self.push(Op::Wait(Ids::from_slice(&[event])));
            self.learn(&[node]);
        }
    }
}

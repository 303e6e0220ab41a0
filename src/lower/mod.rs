//! The one lowering from steps to API calls and checks. The executor performs these actions; the C
//! export and the listing print them, so that none can drift from the others.

mod action;
mod commands;
mod constants;
mod objects;
mod observations;

pub use action::{Action, Answer, Arg, Availability, Call, Color, Info, PitchBound, Returns, Status, View};
pub use constants::{Constant, Flags, ImageDescription};
pub use objects::release;

use crate::trace::{Api, Flaw, Id, Op, Span, Strided};
use crate::validate::{Class, Plan};
use action::call;
use constants::constant;

/// Receives the actions of a step, and may stop at any of them.
pub trait Sink {
    type Stop;

    fn take(&mut self, action: Action) -> Result<(), Self::Stop>;
}

impl<E, F: FnMut(Action) -> Result<(), E>> Sink for F {
    type Stop = E;

    fn take(&mut self, action: Action) -> Result<(), E> {
        self(action)
    }
}

/// Gives `sink` the actions of one step.
pub fn lower<S: Sink>(plan: &Plan, step: usize, sink: &mut S) -> Result<(), S::Stop> {
    Lowering { plan, step, flaw: None, sink }.op(&plan.step(step).op)
}

/// Visits the actions of one step.
pub fn each_action(plan: &Plan, step: usize, mut visit: impl FnMut(Action)) {
    let Ok(()) = lower(plan, step, &mut |action: Action| {
        visit(action);
        Ok::<(), std::convert::Infallible>(())
    });
}

/// The function that a step calls first, if any.
pub fn api_of(plan: &Plan, step: usize) -> Option<Api> {
    match (&plan.step(step).op, plan.command_api(step)) {
        (Op::Record { .. }, Some(api)) => return api.recorder(),
        (_, Some(api)) => return Some(api),
        (_, None) => {}
    }
    let first = lower(plan, step, &mut |action: Action| match action {
        Action::Call(call) => Err(call.api),
        Action::Info(info) => Err(info.api),
        Action::Status { .. } => Err(Api::clGetEventInfo),
        Action::Timestamps { .. } => Err(Api::clGetEventProfilingInfo),
        _ => Ok(()),
    });
    first.err()
}

struct Lowering<'a, S> {
    plan: &'a Plan<'a>,
    step: usize,
    flaw: Option<Flaw>,
    sink: &'a mut S,
}

impl<'a, S: Sink> Lowering<'a, S> {
    fn op(&mut self, op: &'a Op) -> Result<(), S::Stop> {
        use Arg::*;
        match op {
            Op::Context(_)
            | Op::Queue { .. }
            | Op::Buffer { .. }
            | Op::SubBuffer { .. }
            | Op::Image { .. }
            | Op::Svm { .. }
            | Op::Program { .. }
            | Op::Kernel { .. }
            | Op::UserEvent { .. }
            | Op::CommandBuffer { .. }
            | Op::ForeignProgram { .. }
            | Op::ForeignKernel { .. }
            | Op::Sampler { .. } => self.create(op),
            &Op::SetBytes { kernel, index, ref bytes } => self.call(&mut call!(
                clSetKernelArg,
                Handle(kernel),
                Number(index.into()),
                Number(bytes.len() as u64),
                Bytes(bytes)
            )),
            Op::Host { id, size, data } => {
                let lent = self
                    .plan
                    .objects
                    .memory(*id)
                    .is_some_and(|host| matches!(host.class, Class::Host { lent: true, .. }));
                self.sink.take(Action::Allocate { id: *id, size: *size, data, lent })
            }
            &Op::SetArg { kernel, index, value } => self.set_argument(kernel, index, value),
            &Op::SetEvent { event, status } => {
                let status = if status == 0 { Name(constant!(CL_COMPLETE)) } else { Signed(status) };
                self.call(&mut call!(clSetUserEventStatus, Handle(event), status))
            }
            Op::Record { into, command, wait, point } => self.record(*into, command, wait, *point),
            &Op::Finalize(buffer) => self.call(&mut call!(clFinalizeCommandBufferKHR, Handle(buffer))),
            Op::Enqueue(enqueue) => self.enqueue(enqueue),
            &Op::Flush(queue) => self.call(&mut call!(clFlush, Handle(queue))),
            &Op::Finish(queue) => self.call(&mut call!(clFinish, Handle(queue))),
            Op::Wait(events) => {
                let mut wait = call!(clWaitForEvents, Number(events.len() as u64), Handles(events));
                if self.after_failure() {
                    wait.refusals = &[cl3::layer::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST];
                }
                self.call(&mut wait)
            }
            Op::Poll(ids) => self.poll(ids),
            Op::Settle => self.sink.take(Action::Settle),
            &Op::Query(id) => self.query(id),
            &Op::Timestamps(event) => self.timestamps(event),
            Op::Store { memory, data, part } => {
                self.sink.take(Action::Store(self.view(*memory, *part), data))
            }
            Op::Check { .. } | Op::Saw { .. } if self.plan.gap.is_some_and(|gap| gap < self.step) => Ok(()),
            &Op::Check { memory, part } | &Op::Saw { memory, part, .. } => {
                self.sink.take(Action::Check(self.view(memory, part)))
            }
            &Op::Retain(id) => self.call(&mut objects::retain(self.plan, id)),
            &Op::Release(id) => self.call(&mut release(self.plan, id)),
            &Op::Thread(id) => self.sink.take(Action::Spawn(id)),
            &Op::Callback { id, event, stage } => self.call(&mut call!(
                clSetEventCallback,
                Handle(event),
                Name(constants::stage(stage)),
                Routine(id),
                Ticket(id)
            )),
            &Op::Destructor { id, memory } => self.call(&mut call!(
                clSetMemObjectDestructorCallback,
                Handle(memory),
                Routine(id),
                Ticket(id)
            )),
            &Op::Signal(id) => self.sink.take(Action::Signal(id)),
            &Op::Await(id) => self.sink.take(Action::Await(id)),
            Op::Invalid(flaw, op) => {
                self.flaw = Some(*flaw);
                self.op(op)
            }
            Op::Closing | Op::Unrecorded(_) => Ok(()),
        }
    }

    fn call(&mut self, call: &mut Call) -> Result<(), S::Stop> {
        if let Some(flaw) = self.flaw {
            call.refusals = constants::refusals(flaw, call.api);
            if call.returns != Returns::Code {
                call.returns = Returns::Discarded;
            }
        }
        self.sink.take(Action::Call(call))
    }

    /// Whether a user event has been set to an error before this step.
    fn after_failure(&self) -> bool {
        let failed = self.plan.failed_event.and_then(|event| self.plan.objects.event(event)?.set_by);
        failed.is_some_and(|set| (set as usize) < self.step)
    }

    fn view(&self, memory: Id, part: Option<Span>) -> View {
        match self.plan.objects.mapped_pixels(memory) {
            Some((shape, spec)) => View { memory, shape, image: Some(spec.kind) },
            None => {
                let size = self.plan.objects.memory(memory).map_or(0, |memory| memory.span.size);
                let Span { offset, size } = part.unwrap_or(Span::whole(size));
                View { memory, shape: Strided::linear(offset.into(), size.into()), image: None }
            }
        }
    }
}

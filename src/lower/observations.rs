//! Polls and queries, each with the answer that the plan proves to be right.

use super::Arg::{self, *};
use super::constants::{command_type, constant, memory_flags, queue_flags};
use super::{Action, Answer, Availability, Constant, ImageDescription, Info, Lowering, Sink, Status};
use crate::trace::{Access, Api, Id, ImageSpec, KernelOrigin, MemFlags, Op, Stage};
use crate::validate::{Event, Kind, Memory, Role};

impl<S: Sink> Lowering<'_, S> {
    pub(super) fn poll(&mut self, ids: &[Id]) -> Result<(), S::Stop> {
        let (plan, failed) = (self.plan, self.plan.failed_event.filter(|_| self.after_failure()));
        let mut previous = None;
        for &id in ids {
            let Some(event) = plan.objects.event(id) else {
                // A held command may already be SUBMITTED.
                let may_run = matches!(
                    plan.objects.actor(id).map(|actor| actor.role),
                    Some(Role::Callback { stage: Stage::Submitted, .. })
                );
                if failed.is_none() && !may_run && plan.held_at(id, self.step) {
                    self.sink.take(Action::NotRun(id))?;
                }
                continue;
            };
            let wanted = match failed {
                Some(failed) if id == failed => Status::Failed,
                Some(failed) if plan.wait_list_of(id).contains(&failed) => Status::Doomed,
                Some(_) => continue,
                None if plan.complete_at(id, self.step) => Status::Complete,
                None if !plan.held_at(id, self.step) => Status::Any,
                None if event.queue.is_some() => Status::Held,
                None => Status::Unset,
            };
            // RUNNING proves only the wait list complete: an in-order queue need merely look ordered.
            let dependant = previous.filter(|&later| wanted == Status::Any && plan.event_precedes(id, later));
            let dependant = dependant.map(|later| (later, plan.wait_list_of(later).contains(&id).into()));
            self.sink.take(Action::Status { event: id, wanted, dependant })?;
            previous = Some(id);
        }
        Ok(())
    }

    pub(super) fn timestamps(&mut self, event: Id) -> Result<(), S::Stop> {
        let plan = self.plan;
        let profiled = plan
            .objects
            .event(event)
            .and_then(|event| plan.objects.queue(event.queue?))
            .is_some_and(|queue| queue.profiling);
        // Before 3.0, an enqueued free need not have timestamps.
        let exempt =
            plan.creator(event).and_then(|step| plan.command_api(step)) == Some(Api::clEnqueueSVMFree);
        if !profiled || plan.held_at(event, self.step) {
            self.sink.take(Action::Timestamps { event, available: Availability::No })
        } else if exempt {
            Ok(())
        } else {
            let is_complete = plan.complete_at(event, self.step);
            let available = if is_complete { Availability::Yes } else { Availability::IfComplete };
            self.sink.take(Action::Timestamps { event, available })
        }
    }

    fn ask(
        &mut self,
        api: Api,
        object: Id,
        answers: impl IntoIterator<Item = Option<(Constant, Answer)>>,
    ) -> Result<(), S::Stop> {
        answers.into_iter().flatten().try_for_each(|(parameter, answer)| {
            self.sink.take(Action::Info(Info { api, object, parameter, answer }))
        })
    }

    /// A handle is the right answer only while the program can still name it.
    fn handle(&self, parameter: Constant, id: Id) -> Option<(Constant, Answer)> {
        let released = self.plan.objects[id]
            .released
            .is_some_and(|release| !self.plan.ordered(self.step, release as usize));
        (!released).then_some((parameter, Answer::Wide(Handle(id))))
    }

    pub(super) fn query(&mut self, id: Id) -> Result<(), S::Stop> {
        let object = &self.plan.objects[id];
        let context = |this: &Self, parameter| this.handle(parameter, object.context);
        match &object.kind {
            Kind::Context => {
                self.ask(Api::clGetContextInfo, id, [word(constant!(CL_CONTEXT_NUM_DEVICES), DeviceCount)])
            }
            Kind::Queue(queue) => {
                let answers = [
                    context(self, constant!(CL_QUEUE_CONTEXT)),
                    wide(constant!(CL_QUEUE_DEVICE), Device(queue.device)),
                    wide(
                        constant!(CL_QUEUE_PROPERTIES),
                        Bits(queue_flags(queue.out_of_order, queue.profiling)),
                    ),
                ];
                self.ask(Api::clGetCommandQueueInfo, id, answers)
            }
            Kind::Program(_) => {
                let answers = [
                    context(self, constant!(CL_PROGRAM_CONTEXT)),
                    word(constant!(CL_PROGRAM_NUM_DEVICES), DeviceCount),
                ];
                self.ask(Api::clGetProgramInfo, id, answers)
            }
            Kind::Kernel(kernel) => {
                let program = self.plan.creator(id).and_then(|step| match self.plan.step(step).op {
                    Op::Kernel { origin: KernelOrigin::Program(program), .. } => {
                        self.handle(constant!(CL_KERNEL_PROGRAM), program)
                    }
                    _ => None,
                });
                let count =
                    word(constant!(CL_KERNEL_NUM_ARGS), Number(kernel.function.parameters().len() as u64));
                self.ask(
                    Api::clGetKernelInfo,
                    id,
                    [context(self, constant!(CL_KERNEL_CONTEXT)), count, program],
                )
            }
            &Kind::Event(Event { queue, .. }) => {
                let api = self.plan.creator(id).and_then(|step| self.plan.command_api(step));
                let kind = api.map_or(Some(constant!(CL_COMMAND_USER)), command_type);
                let owner = constant!(CL_EVENT_COMMAND_QUEUE);
                let answers = [
                    kind.and_then(|kind| word(constant!(CL_EVENT_COMMAND_TYPE), Name(kind))),
                    queue.map_or(wide(owner, Null), |queue| self.handle(owner, queue)),
                    context(self, constant!(CL_EVENT_CONTEXT)),
                ];
                self.ask(Api::clGetEventInfo, id, answers)
            }
            Kind::Memory(memory) => self.query_memory(id, memory),
            Kind::Undefined
            | Kind::ForeignKernel(_)
            | Kind::Sampler
            | Kind::Actor(_)
            | Kind::Signal(_)
            | Kind::CommandBuffer(_)
            | Kind::SyncPoint { .. } => Ok(()),
        }
    }

    fn query_memory(&mut self, id: Id, memory: &Memory) -> Result<(), S::Stop> {
        let kind = memory.image().map_or(constant!(CL_MEM_OBJECT_BUFFER), |spec| spec.kind.constant());
        // The spec does not say which of a buffer's flags and pointer an image made from it reports.
        let plain = memory.is_buffer() || memory.parent.is_none();
        // Flags of 0 mean READ_WRITE, and either may be reported.
        let implied = MemFlags {
            access: memory.flags.access.is_none().then_some(Access::ReadWrite),
            ..MemFlags::default()
        };
        let flags = Answer::Masked {
            flags: memory_flags(memory.flags, false),
            ignored: memory_flags(implied, false),
        };
        let parent = constant!(CL_MEM_ASSOCIATED_MEMOBJECT);
        let offset = if memory.is_buffer() { memory.span.offset } else { 0 };
        let answers = [
            word(constant!(CL_MEM_TYPE), Name(kind)),
            plain.then_some((constant!(CL_MEM_FLAGS), flags)),
            size(constant!(CL_MEM_SIZE), memory.span.size).filter(|_| memory.is_buffer()),
            wide(constant!(CL_MEM_HOST_PTR), memory.host.map_or(Null, Address)).filter(|_| plain),
            self.handle(constant!(CL_MEM_CONTEXT), self.plan.objects[id].context),
            memory.parent.map_or(wide(parent, Null), |id| self.handle(parent, id)),
            size(constant!(CL_MEM_OFFSET), offset),
        ];
        self.ask(Api::clGetMemObjectInfo, id, answers)?;
        memory.image().map_or(Ok(()), |spec| self.query_image(id, memory, spec))
    }

    fn query_image(&mut self, id: Id, memory: &Memory, spec: &ImageSpec) -> Result<(), S::Stop> {
        let ImageDescription([width, height, depth, layers, row_pitch, slice_pitch]) =
            ImageDescription::of(spec);
        // Older texts let a driver report its own pitches for storage that it lays out itself.
        let kept = |pitch: u32| pitch != 0 && (memory.uses_host_ptr() || memory.parent.is_some());
        let answers = [
            Some((constant!(CL_IMAGE_FORMAT), Answer::Format(spec.format))),
            size(constant!(CL_IMAGE_ELEMENT_SIZE), spec.format.pixel_bytes()),
            size(constant!(CL_IMAGE_WIDTH), width),
            size(constant!(CL_IMAGE_HEIGHT), height),
            size(constant!(CL_IMAGE_DEPTH), depth),
            size(constant!(CL_IMAGE_ARRAY_SIZE), layers),
            size(constant!(CL_IMAGE_ROW_PITCH), row_pitch).filter(|_| kept(row_pitch)),
            size(constant!(CL_IMAGE_SLICE_PITCH), slice_pitch).filter(|_| kept(slice_pitch)),
        ];
        self.ask(Api::clGetImageInfo, id, answers)
    }
}

fn word(parameter: Constant, value: Arg<'static>) -> Option<(Constant, Answer)> {
    Some((parameter, Answer::Word(value)))
}

fn wide(parameter: Constant, value: Arg<'static>) -> Option<(Constant, Answer)> {
    Some((parameter, Answer::Wide(value)))
}

fn size(parameter: Constant, value: u32) -> Option<(Constant, Answer)> {
    wide(parameter, Number(value.into()))
}

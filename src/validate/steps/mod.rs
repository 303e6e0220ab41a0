//! The walk through a trace in file order: checks each call's own rules, and collects the graph, the
//! uses of memory and the orderings that `ordering` must then prove.

/// Fails the current step unless the condition holds.
macro_rules! require {
    ($walk:expr, $condition:expr, $rule:ident, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return $walk.fail(Rule::$rule, format_args!($($message)+));
        }
    }};
}

/// As `require!`, for an error that the spec lists: a step may declare it as its one flaw.
macro_rules! require_or_flaw {
    ($walk:expr, $condition:expr, $flaw:ident, $rule:ident, $($message:tt)+) => {{
        let holds: bool = $condition;
        require!($walk, holds || $walk.excuses(Flaw::$flaw), $rule, $($message)+)
    }};
}

mod actors;
mod commands;
mod create;
mod foreign;
mod host;
mod ids;
mod invalid;
mod kernels;
mod lifetime;
mod maps;
mod queues;
mod recording;
mod transfers;

pub(super) use queues::QueueLog;
pub(super) use recording::Recording;

use std::fmt::Display;

use enumset::EnumSet;

use super::effect::{Mode, Use};
use super::objects::Name;
use super::ordering::{Graph, Node, Obligations, Precedence};
use super::plan::StepInfo;
use super::{
    Actor, Checked, Complaints, Effect, Kind, MAX_TRACE_BYTES, Memory, Object, Objects, Queue, Region, Role,
    Storage, violation,
};

use crate::profile::{Capability, Needs};
use crate::rule::Rule;
use crate::trace::{Api, Argument, Devices, Flaw, Id, Op, Step, Trace};

pub(super) struct Walk {
    pub objects: Objects,
    pub graph: Graph,
    pub info: Vec<StepInfo>,
    pub effects: Vec<Effect>,
    pub uses: Vec<Use>,
    pub storages: Vec<u32>,
    pub needs: Needs,
    pub grey: EnumSet<Rule>,
    pub obligations: Obligations,
    pub logs: Vec<QueueLog>,
    pub recordings: Vec<Recording>,
    /// Every id with a reference to release, in order of creation.
    pub defined: Vec<Id>,
    /// Threads other than the main one, and callbacks.
    pub actors: Vec<Id>,
    pub failed_event: Option<Id>,
    pub in_epilogue: bool,
    pub omitted: Vec<usize>,
    pub complaints: Complaints,
    /// The first step that launches a recorded kernel.
    pub foreign_launch: Option<usize>,
    devices: Devices,
    /// Whether any step belongs to another actor than the main thread.
    threaded: bool,
    /// Tables are indexed by id, so ids must be about as dense as steps.
    max_id: usize,
    feeders: u8,
    total_bytes: u64,
    cached_kernels: Vec<crate::trace::Function>,
    /// Mappings whose unmap has not been called.
    open_maps: Vec<Id>,
    /// The last blocking write, until its thread has waited for it (G-1).
    unconfirmed_write: Option<(Id, Id, Option<Id>)>,
    /// The flaw that the current step declares, and whether a check has met it.
    flaw: Option<(Flaw, bool)>,
    current: StepInfo,
}

impl Walk {
    pub fn new(trace: &Trace, wants_all: bool) -> Walk {
        let size = trace.steps.len() * 3 / 2 + 8;
        let mut graph = Graph::with_capacity(size * 3 / 2);
        let start = graph.add(0, Id::MAIN);
        let mut objects = Vec::with_capacity(trace.steps.len() + 8);
        objects.push(Object {
            kind: Actor::starting_at(Role::Thread, start, Default::default()),
            ..Object::default()
        });
        objects.push(Object { kind: Kind::Context, context: Id::CONTEXT, ..Object::default() });
        let mut needs = Needs::default();
        match trace.devices {
            Devices::One => {}
            Devices::Halves => needs.capabilities |= Capability::Halves,
            Devices::Pair => needs.capabilities |= Capability::Pair,
        }
        Walk {
            objects: Objects(objects),
            graph,
            info: Vec::with_capacity(size),
            effects: Vec::with_capacity(trace.steps.len()),
            uses: Vec::with_capacity(size),
            storages: Vec::with_capacity(32),
            needs,
            grey: EnumSet::new(),
            obligations: Obligations::default(),
            logs: Vec::new(),
            recordings: Vec::new(),
            defined: Vec::with_capacity(trace.steps.len()),
            actors: Vec::new(),
            failed_event: None,
            in_epilogue: false,
            omitted: Vec::new(),
            complaints: Complaints { wants_all, ..Complaints::default() },
            foreign_launch: None,
            devices: trace.devices,
            threaded: trace.steps.iter().any(|step| step.by != Id::MAIN),
            max_id: (1 << 14) + 4 * trace.steps.len(),
            feeders: 0,
            total_bytes: 0,
            cached_kernels: Vec::new(),
            open_maps: Vec::new(),
            unconfirmed_write: None,
            flaw: None,
            current: Walk::blank_step(Id::MAIN, start, 0),
        }
    }

    fn blank_step(by: Id, call: Node, blocks_before: u32) -> StepInfo {
        StepInfo { by, call, done: call, end: call, effects: 0..0, uses: 0..0, api: None, blocks_before }
    }

    /// Where all faults are wanted, a step that has one is left out, and the walk goes on.
    pub fn step(&mut self, step: &Step) -> Checked {
        let marks = (self.effects.len(), self.uses.len());
        match self.take(step) {
            Err(violation) if self.complaints.wants_all => {
                // One fault is enough for a step, and what an omitted step would have defined is not missed.
                let mut lacks_id = false;
                step.op.uses(&mut |&id| lacks_id |= matches!(self.objects.kind(id), Kind::Undefined));
                let is_noted = self.complaints.certain.last().is_some_and(|last| last.step == violation.step);
                let follows_omission = lacks_id && !self.omitted.is_empty();
                if !is_noted && !follows_omission {
                    self.complaints.certain.push(*violation);
                }
                self.omit(step, marks);
                Ok(())
            }
            result => result,
        }
    }

    #[cold]
    fn omit(&mut self, step: &Step, (effects, uses): (usize, usize)) {
        self.effects.truncate(effects);
        self.uses.truncate(uses);
        self.flaw = None;
        if !matches!(step.op, Op::Retain(_) | Op::Release(_)) {
            self.complaints.gap.get_or_insert(self.info.len());
        }
        self.omitted.push(self.info.len());
        let (call, actor) = (self.graph.add(self.index(), Id::MAIN), self.objects.actor_mut(Id::MAIN));
        self.graph.link(std::mem::replace(&mut actor.last, call), call);
        self.info.push(Walk::blank_step(Id::MAIN, call, actor.blocks));
    }

    fn take(&mut self, step: &Step) -> Checked {
        let (last, blocks) = self.enter(step)?;
        let call = self.graph.add(self.index(), step.by);
        self.graph.link(last, call);
        self.current = Walk::blank_step(step.by, call, blocks);
        let (effects, uses) = (self.effects.len() as u32, self.uses.len() as u32);
        self.confirm_write(step);
        self.op(&step.op)?;
        self.current.effects = effects..self.effects.len() as u32;
        self.current.uses = uses..self.uses.len() as u32;
        self.objects.actor_mut(step.by).last = self.current.end;
        self.info.push(self.current.clone());
        Ok(())
    }

    fn op(&mut self, op: &Op) -> Checked {
        match op {
            &Op::Context(id) => self.define(id, id, Kind::Context),
            &Op::Queue { id, context, device, out_of_order, profiling, with_properties } => {
                let log = self.logs.len() as u32;
                self.create_queue(
                    id,
                    context,
                    Queue { device, out_of_order, profiling, log },
                    with_properties,
                )
            }
            Op::Host { id, size, data } => self.create_host(*id, *size, data),
            &Op::Buffer { id, context, size, flags, host } => {
                self.create_buffer(id, context, size, flags, host)
            }
            &Op::SubBuffer { id, parent, origin, size, flags } => {
                self.create_sub_buffer(id, parent, origin, size, flags)
            }
            &Op::Image { id, context, spec, flags, host, buffer } => {
                self.create_image(id, context, spec, flags, host, buffer)
            }
            &Op::Svm { id, context, size, fine } => self.create_svm(id, context, size, fine),
            &Op::Program { id, context, source } => self.create_program(id, context, source),
            &Op::Kernel { id, function, origin } => self.create_kernel(id, function, origin),
            &Op::SetArg { kernel, index, value } => self.set_argument(kernel, index, value),
            &Op::UserEvent { id, context } => self.create_user_event(id, context),
            &Op::SetEvent { event, status } => self.set_event(event, status),
            &Op::CommandBuffer { id, queue, simultaneous } => {
                self.create_command_buffer(id, queue, simultaneous)
            }
            Op::Record { into, command, wait, point } => self.record(*into, command, wait, *point),
            &Op::Finalize(buffer) => self.finalize(buffer),
            Op::Enqueue(enqueue) => self.enqueue(enqueue),
            &Op::Flush(queue) => self.queue(queue).map(|queue| self.flush(queue)),
            &Op::Finish(queue) => self.finish(queue),
            Op::Wait(events) => self.wait(events),
            Op::Poll(ids) => self.poll(ids),
            &Op::Query(id) => self.query(id),
            &Op::Timestamps(event) => self.event(event).map(drop),
            Op::Store { memory, data, part } => self.host_access(*memory, *part, Some(data)),
            &Op::Check { memory, part } | &Op::Saw { memory, part, .. } => {
                self.host_access(memory, part, None)
            }
            &Op::Retain(id) => self.retain(id),
            &Op::Release(id) => self.release(id),
            &Op::Thread(id) => self.start_actor(id, Role::Thread),
            &Op::Callback { id, event, stage } => self.start_actor(id, Role::Callback { event, stage }),
            &Op::Destructor { id, memory } => self.start_actor(id, Role::Destructor { memory }),
            &Op::Signal(id) => self.define(id, Id::CONTEXT, Kind::Signal(Box::new(self.host_clock()))),
            &Op::Await(id) => self.await_actor_or_signal(id),
            Op::Invalid(flaw, op) => self.invalid(*flaw, op),
            Op::Settle | Op::Closing => Ok(()),
            Op::ForeignProgram { id, context, program } => {
                self.create_foreign_program(*id, *context, program)
            }
            Op::ForeignKernel { id, program, signature } => {
                self.create_foreign_kernel(*id, *program, signature)
            }
            // Which bytes they are is of no account here.
            &Op::SetBytes { kernel, index, .. } => self.set_foreign_argument(kernel, index, Argument::Null),
            &Op::Sampler { id, context, .. } => {
                self.context(context)?;
                self.need_images();
                self.define(id, context, Kind::Sampler)
            }
            Op::Unrecorded(_) => {
                self.complaints.gap.get_or_insert(self.info.len());
                self.grey |= Rule::G19;
                Ok(())
            }
        }
    }

    fn index(&self) -> u32 {
        self.info.len() as u32
    }

    #[cold]
    fn fail<T>(&self, rule: Rule, message: impl Display) -> Checked<T> {
        violation(rule, self.info.len(), None, message)
    }

    fn name(&self, id: Id) -> Name {
        self.objects.name(id)
    }

    fn need(&mut self, capability: Capability) {
        self.needs.capabilities |= capability;
    }

    fn set_api(&mut self, api: Api) {
        self.current.api = Some(api);
    }

    /// This step must come after `earlier` on the host, which file order shows only within one thread.
    fn follow(&mut self, earlier: Option<u32>, rule: Rule) {
        if let Some(earlier) = earlier
            && let Some(info) = self.info.get(earlier as usize)
            && info.by != self.current.by
        {
            self.must_precede(info.end, self.current.call, rule);
        }
    }

    fn must_precede(&mut self, first: Node, second: Node, rule: Rule) {
        self.obligations.precedences.push(Precedence { first, second, rule });
    }

    fn allocate(&mut self, size: u32) -> Checked<Storage> {
        self.spend(size.into())?;
        self.storages.push(size);
        Ok(Storage(self.storages.len() as u32 - 1))
    }

    fn spend(&mut self, bytes: u64) -> Checked {
        self.total_bytes += bytes;
        let limit = MAX_TRACE_BYTES >> 30;
        require!(
            self,
            self.total_bytes <= MAX_TRACE_BYTES,
            Limit,
            "the trace allocates and checks over {limit} GiB"
        );
        Ok(())
    }

    /// Notes that this step reads or writes `region` of `memory`.
    fn touch(&mut self, object: Id, memory: &Memory, region: &Region, mode: Mode, from_call: bool) {
        use super::Class;
        let bytes = region.span();
        let (history, claim) = match memory.class {
            Class::Mapping(mapping) => (mapping.history, bytes),
            Class::Host { .. } | Class::Svm { fine: true } => (memory.storage, bytes),
            Class::Buffer | Class::Image(_) | Class::Svm { fine: false } => (memory.storage, memory.span),
        };
        self.uses.push(Use { object, history, claim, bytes, mode, from_call });
    }

    /// Notes a use of the whole of `memory`.
    fn claim(&mut self, object: Id, memory: &Memory, mode: Mode) {
        let (claim, history) = (memory.span, memory.storage);
        self.uses.push(Use { object, history, claim, bytes: claim, mode, from_call: false });
    }

    /// Adds an effect, and for an image of floats the loss of its inexact values.
    fn write(&mut self, memory: &Memory, effect: Effect) {
        let image = memory.mapping().map_or(memory.image(), |mapping| self.objects.image(mapping.of));
        let floats = image.map(|spec| spec.format.1).filter(|channel| channel.is_float());
        let blur = floats.and_then(|channel| Some(Effect::Blur(*effect.written()?, channel)));
        self.effects.push(effect);
        self.effects.extend(blur);
    }
}

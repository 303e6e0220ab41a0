//! From a log to a trace.
//!
//! Each call becomes steps where it began, and what it told the host takes effect where it returned. The
//! validator then says which calls a trace cannot hold, and the log is converted again without them.

mod actors;
mod arguments;
mod commands;
mod events;
mod handles;
mod host;
mod kernels;
mod knowledge;
mod objects;
mod pending;

use std::collections::{HashMap, HashSet};

use smallvec::SmallVec;

use super::log::{Call, Log};
use super::wire::{Function, Kind, Word};
use crate::file::{MAX_FILE_BYTES, MAX_STEPS};
use crate::rule::Rule;
use crate::trace::{Devices, Id, Op, Step, Trace};
use crate::validate::{Diagnosis, MAX_TRACE_BYTES, Violation};
use actors::Actors;
use handles::{Handles, Object};
use host::Hosts;
use kernels::Kernels;
use knowledge::{Knowledge, Node};

/// The call is one that a trace cannot hold.
struct Unfit;

type Converted<T = ()> = Result<T, Unfit>;

pub fn convert(log: &Log) -> Trace {
    let mut refused = HashSet::new();
    loop {
        let (trace, origins) = Converter::new(*log, &refused).run();
        let complaints = Diagnosis::of(&trace).complaints;
        let origin = |step: usize| origins.get(step).and_then(|&at| log.call(at));
        let before = refused.len();
        for violation in complaints.certain.iter().chain(&complaints.possible) {
            let calls = [Some(violation.step), violation.other].map(|step| origin(step?));
            // A call that the driver refused is kept only where it is sure to be valid.
            let failed = calls.iter().flatten().find(|call| call.has_failed());
            refused.extend(
                failed.or(calls[0].as_ref().filter(|_| is_own_limit(violation, &trace))).map(|call| call.at),
            );
        }
        if refused.len() == before {
            return trace;
        }
    }
}

/// Whether a rule asks more of a trace than the spec does of a program.
fn is_own_limit(violation: &Violation, trace: &Trace) -> bool {
    use Rule::*;
    let releases = |step: usize| matches!(trace.steps.get(step), Some(Step { op: Op::Release(_), .. }));
    match violation.rule {
        Form | Limit | G12 | Img2 | Img3 | Img6 | Mem4 | Mem5 | Buf3 | Cb2 | Svm2 => true,
        // Drivers keep what a command buffer or a mapping uses.
        Cb4 | Map1 | Rel2 | Rel3 => releases(violation.step),
        // A call that is still under way has its own reference.
        Rel1 => releases(violation.step) && !violation.other.is_some_and(releases),
        _ => false,
    }
}

/// What takes effect when a call returns.
#[derive(Default)]
struct Outcome {
    /// Handles of the objects that it makes.
    made: SmallVec<[(Word, Object); 1]>,
    enqueued: Option<knowledge::Enqueued>,
    /// Commands that the host then knows to be complete.
    completes: SmallVec<[Node; 2]>,
    /// An event whose status it finds to be COMPLETE.
    polled: Option<(Id, Node)>,
}

struct Converter<'a> {
    log: Log<'a>,
    refused: &'a HashSet<Word>,
    steps: Vec<Step>,
    /// For each step, the call that it stands for; 0 for those that were added.
    origins: Vec<Word>,
    devices: Devices,
    next_id: u32,
    /// Who takes the steps that are being made.
    by: Id,
    actors: Actors,
    handles: Handles,
    knowledge: Knowledge,
    hosts: Hosts,
    kernels: Kernels,
    unrecorded: HashSet<String>,
    /// The next call must say that the source of a held write has changed.
    has_late_store: bool,
    /// The calls that have not returned, each with its actor.
    open: HashMap<Word, (Id, Outcome)>,
}

impl<'a> Converter<'a> {
    fn new(log: Log<'a>, refused: &'a HashSet<Word>) -> Converter<'a> {
        let (steps, origins, actors, handles, knowledge, hosts, kernels, unrecorded, open) =
            Default::default();
        let (devices, next_id, by) = (Devices::One, Id::FIRST.0, Id::MAIN);
        Converter {
            log,
            refused,
            steps,
            origins,
            devices,
            next_id,
            by,
            actors,
            handles,
            knowledge,
            hosts,
            kernels,
            unrecorded,
            has_late_store: false,
            open,
        }
    }

    fn run(mut self) -> (Trace, Vec<Word>) {
        let mut is_cut_short = self.log.is_cut_short;
        for (record, kind) in self.log.records(0) {
            match (kind, self.log.words(record)) {
                (Kind::Enter, _) if self.is_full() => {
                    is_cut_short = true;
                    break;
                }
                (Kind::Enter, _) => self.log.call(record).into_iter().for_each(|call| self.enter(&call)),
                (Kind::Return, &[call, ..]) => self.leave(call),
                (Kind::Delivered, &[call, bytes]) => self.note_delivery(call, bytes),
                (Kind::Called, &[registration, thread, status]) => {
                    self.start_callback(registration, thread, status as i32)
                }
                (Kind::Left, &[registration, thread, _]) => self.actors.end_callback(registration, thread),
                _ => {}
            }
        }
        if !self.steps.is_empty() {
            self.close(is_cut_short);
        }
        let threads = self.actors.threads();
        let origins = threads.iter().map(|_| 0).chain(self.origins).collect();
        self.steps.splice(..0, threads.into_iter().map(|thread| Op::Thread(thread).into()));
        (Trace { devices: self.devices, steps: self.steps }, origins)
    }

    /// Whether a limit of trace files is near. A step takes under 40 bytes, and the closing adds a few.
    fn is_full(&self) -> bool {
        self.steps.len() > MAX_STEPS / 8 * 7
            || self.hosts.packed_bytes + 40 * self.steps.len() as u64 > MAX_FILE_BYTES / 8 * 7
            || self.hosts.unpacked_bytes > crate::file::MAX_BLOB_BYTES / 4 * 3
            || self.hosts.modelled_bytes > MAX_TRACE_BYTES / 4 * 3
    }

    fn enter(&mut self, call: &Call) {
        let is_refused = self.refused.contains(&call.at);
        if call.has_failed() && (is_refused || !commands::is_worth_keeping(call)) {
            return;
        }
        self.begin(call);
        if std::mem::take(&mut self.has_late_store) {
            self.name_unrecorded("a store to the source of a write that a user event held back".into());
        }
        let (mut outcome, first) = (Outcome::default(), self.steps.len());
        if is_refused || self.call(call, &mut outcome).is_err() {
            outcome = Outcome::default();
            self.stand_in(call, &mut outcome);
        }
        self.origins[first..].fill(call.at);
        self.open.insert(call.at, (self.by, outcome));
    }

    fn call(&mut self, call: &Call, outcome: &mut Outcome) -> Converted {
        use Function::*;
        match call.function {
            clRetainContext
            | clRetainCommandQueue
            | clRetainMemObject
            | clRetainSampler
            | clRetainKernel
            | clRetainEvent
            | clRetainCommandBufferKHR => self.retain(call),
            clReleaseContext
            | clReleaseCommandQueue
            | clReleaseMemObject
            | clReleaseSampler
            | clReleaseKernel
            | clReleaseEvent
            | clReleaseCommandBufferKHR => self.release(call),
            clCreateKernel | clCreateKernelsInProgram | clCloneKernel => self.create_kernels(call, outcome),
            clBuildProgram | clLinkProgram => self.kernels.note_build(call),
            clSetContextDestructorCallback => Ok(()),
            clSetKernelArg | clSetKernelArgSVMPointer => self.set_argument(call),
            clCreateUserEvent | clSetUserEventStatus | clSetEventCallback | clWaitForEvents | clFlush
            | clFinish => self.synchronize(call, outcome),
            clGetEventInfo
            | clGetEventProfilingInfo
            | clGetMemObjectInfo
            | clGetImageInfo
            | clGetCommandQueueInfo => self.query(call, outcome),
            _ if call.lettered(b'S').is_some() => self.record(call),
            _ if commands::enqueues(call) => self.enqueue(call, outcome),
            _ => self.object(call, outcome),
        }
    }

    /// Names a call that the trace cannot hold. A command leaves a marker, which keeps its place in the graph.
    fn stand_in(&mut self, call: &Call, outcome: &mut Outcome) {
        let name = match call.function {
            Function::Unknown => self.log.text(call.attachment),
            function => format!("{function:?}"),
        };
        // A release that is left out is made by the epilogue.
        if call.has_failed() || name.starts_with("clRelease") {
            return;
        }
        self.name_unrecorded(name);
        self.kernels.spoil(call, &self.handles);
        if commands::enqueues(call) {
            _ = self.enqueue_marker_for(call, outcome);
        } else if let Some(end) = call.success().filter(|_| call.lettered(b'R').is_some()) {
            outcome.made.push((end.result, Object::LOST));
        }
    }

    fn name_unrecorded(&mut self, name: String) {
        if self.unrecorded.insert(name.clone()) {
            self.push(Op::Unrecorded(name));
        }
    }

    fn leave(&mut self, call: Word) {
        let Some((actor, Outcome { made, enqueued, completes, polled })) = self.open.remove(&call) else {
            return;
        };
        self.by = actor;
        made.into_iter().for_each(|(handle, object)| self.handles.bind(handle, object));
        enqueued.into_iter().for_each(|enqueued| self.knowledge.append(enqueued));
        polled.into_iter().for_each(|(event, node)| self.saw_complete(event, node));
        self.learn(&completes);
        self.actors.end_call(actor);
    }

    /// Ends the trace so that the epilogue can close it, however the program ended.
    fn close(&mut self, is_cut_short: bool) {
        self.join_actors();
        if is_cut_short {
            self.name_unrecorded("the rest of the run, which is past a limit of size or of the disk".into());
        }
        for event in self.handles.unset_gates() {
            self.push(Op::SetEvent { event, status: 0 });
        }
        for event in std::mem::take(&mut self.handles.farewells) {
            self.push(Op::Wait([event].into_iter().collect()));
        }
        for context in self.hosts.mapped_contexts() {
            self.define(|id| Op::plain_queue(id, context));
        }
    }

    fn push(&mut self, op: Op) {
        self.steps.push(Step { by: self.by, op });
        self.origins.push(0);
    }

    fn fresh_id(&mut self) -> Id {
        self.next_id += 1;
        Id(self.next_id - 1)
    }

    fn define(&mut self, op: impl FnOnce(Id) -> Op) -> Id {
        let id = self.fresh_id();
        self.push(op(id));
        id
    }
}

//! Everything that a step can do.

use serde::{Deserialize, Serialize};

use super::{
    Argument, Blob, Command, Data, Enqueue, ForeignProgram, Function, Id, Ids, ImageSpec, KernelOrigin,
    MemFlags, Pointer, Signature, Source, Span,
};
use crate::file::{limits, omit};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(deny_unknown_fields)]
pub enum Op {
    /// Creates a context of the trace's own.
    Context(Id),
    Queue {
        id: Id,
        #[serde(default = "omit::cached_context", skip_serializing_if = "omit::context")]
        context: Id,
        #[serde(default, skip_serializing_if = "omit::default")]
        device: u8,
        #[serde(default, skip_serializing_if = "omit::default")]
        out_of_order: bool,
        #[serde(default, skip_serializing_if = "omit::default")]
        profiling: bool,
        /// Uses the OpenCL 2.0 entry point.
        #[serde(default, skip_serializing_if = "omit::default")]
        with_properties: bool,
    },
    /// Allocates aligned host memory that lives to the end of the trace.
    Host {
        id: Id,
        size: u32,
        data: Data,
    },
    Buffer {
        id: Id,
        #[serde(default = "omit::cached_context", skip_serializing_if = "omit::context")]
        context: Id,
        size: u32,
        #[serde(default, skip_serializing_if = "omit::default")]
        flags: MemFlags,
        #[serde(default, skip_serializing_if = "omit::default")]
        host: Option<Pointer>,
    },
    SubBuffer {
        id: Id,
        parent: Id,
        origin: u32,
        size: u32,
        #[serde(default, skip_serializing_if = "omit::default")]
        flags: MemFlags,
    },
    Image {
        id: Id,
        #[serde(default = "omit::cached_context", skip_serializing_if = "omit::context")]
        context: Id,
        spec: ImageSpec,
        #[serde(default, skip_serializing_if = "omit::default")]
        flags: MemFlags,
        #[serde(default, skip_serializing_if = "omit::default")]
        host: Option<Pointer>,
        #[serde(default, skip_serializing_if = "omit::default")]
        buffer: Option<Id>,
    },
    /// Allocates shared virtual memory. Its `Release` is `clSVMFree`.
    Svm {
        id: Id,
        #[serde(default = "omit::cached_context", skip_serializing_if = "omit::context")]
        context: Id,
        size: u32,
        #[serde(default, skip_serializing_if = "omit::default")]
        fine: bool,
    },
    /// Creates and builds a program.
    Program {
        id: Id,
        #[serde(default = "omit::cached_context", skip_serializing_if = "omit::context")]
        context: Id,
        source: Source,
    },
    Kernel {
        id: Id,
        function: Function,
        #[serde(default, skip_serializing_if = "omit::default")]
        origin: KernelOrigin,
    },
    SetArg {
        kernel: Id,
        index: u8,
        value: Argument,
    },
    UserEvent {
        id: Id,
        #[serde(default = "omit::cached_context", skip_serializing_if = "omit::context")]
        context: Id,
    },
    /// Sets a user event to `CL_COMPLETE` (0) or to an error.
    SetEvent {
        event: Id,
        #[serde(default, skip_serializing_if = "omit::default")]
        status: i32,
    },
    CommandBuffer {
        id: Id,
        queue: Id,
        /// May be enqueued again before the host has seen it finish.
        #[serde(default, skip_serializing_if = "omit::default")]
        simultaneous: bool,
    },
    Record {
        into: Id,
        command: Command,
        #[serde(default, skip_serializing_if = "omit::default")]
        wait: Ids,
        #[serde(default, skip_serializing_if = "omit::default")]
        point: Option<Id>,
    },
    Finalize(Id),
    Enqueue(Enqueue),
    Flush(Id),
    Finish(Id),
    Wait(Ids),
    /// Judges, in order, the status of each event, or that each callback has not run too soon.
    Poll(Ids),
    /// Gives the driver time to start whatever it takes to be ready.
    Settle,
    /// Judges the answers of an object's `clGet*Info` call.
    Query(Id),
    /// Judges an event's profiling information.
    Timestamps(Id),
    /// The host writes to host memory, a mapping or fine-grained SVM.
    Store {
        memory: Id,
        data: Data,
        #[serde(default, skip_serializing_if = "omit::default")]
        part: Option<Span>,
    },
    /// The host reads such memory, and the bytes are judged.
    Check {
        memory: Id,
        #[serde(default, skip_serializing_if = "omit::default")]
        part: Option<Span>,
    },
    Retain(Id),
    Release(Id),
    /// Starts a thread, which takes the steps marked with its id.
    Thread(Id),
    /// Registers an event callback, which takes the steps marked with its id.
    Callback {
        id: Id,
        event: Id,
        stage: Stage,
    },
    /// Registers a destructor callback.
    Destructor {
        id: Id,
        memory: Id,
    },
    /// Raises a flag that other threads can await.
    Signal(Id),
    /// Blocks until a flag is raised, or until a thread or callback has ended.
    Await(Id),
    /// A call with exactly one flaw, which the driver must refuse.
    Invalid(Flaw, #[serde(deserialize_with = "limits::unnested")] Box<Op>),
    /// Marks where the closing read-backs begin, so that they are not counted as commands.
    Closing,
    /// Creates and builds a program of a recorded application.
    ForeignProgram {
        id: Id,
        context: Id,
        program: Box<ForeignProgram>,
    },
    ForeignKernel {
        id: Id,
        program: Id,
        signature: Box<Signature>,
    },
    /// Sets a by-value argument of such a kernel.
    SetBytes {
        kernel: Id,
        index: u8,
        bytes: Blob,
    },
    /// The modes are OpenCL's own numbers.
    Sampler {
        id: Id,
        context: Id,
        normalized: bool,
        addressing: u32,
        filter: u32,
    },
    /// A `Check`, with the bytes that the recorded program found there.
    Saw {
        memory: Id,
        data: Data,
        #[serde(default, skip_serializing_if = "omit::default")]
        part: Option<Span>,
    },
    /// Names a call of the recorded program that a trace cannot hold.
    Unrecorded(String),
}

impl Op {
    /// The call inside `Invalid`, or else this step.
    pub fn inner(&self) -> &Op {
        match self {
            Op::Invalid(_, op) => op,
            op => op,
        }
    }

    pub fn inner_mut(&mut self) -> &mut Op {
        match self {
            Op::Invalid(_, op) => op,
            op => op,
        }
    }

    /// The command that this step enqueues or records.
    pub fn command(&self) -> Option<&Command> {
        match self {
            Op::Enqueue(Enqueue { command, .. }) | Op::Record { command, .. } => Some(command),
            _ => None,
        }
    }

    pub fn command_mut(&mut self) -> Option<&mut Command> {
        match self {
            Op::Enqueue(Enqueue { command, .. }) | Op::Record { command, .. } => Some(command),
            _ => None,
        }
    }

    /// The bytes that this step supplies, or saw.
    pub fn data(&self) -> Option<&Data> {
        match (self, self.command()) {
            (Op::Host { data, .. } | Op::Store { data, .. } | Op::Saw { data, .. }, _)
            | (_, Some(Command::Fill { pattern: data, .. })) => Some(data),
            _ => None,
        }
    }

    /// A step that does nothing, and so keeps the others where they are.
    pub fn nothing() -> Op {
        Op::Poll(Ids::new())
    }

    /// A buffer with no flags.
    pub fn plain_buffer(id: Id, context: Id, size: u32) -> Op {
        Op::Buffer { id, context, size, flags: MemFlags::default(), host: None }
    }

    /// An in-order queue with no properties.
    pub fn plain_queue(id: Id, context: Id) -> Op {
        Op::Queue { id, context, device: 0, out_of_order: false, profiling: false, with_properties: false }
    }
}

/// The event status that a callback is registered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Complete = 0,
    Running = 1,
    Submitted = 2,
}

/// What is wrong with an invalid call. The first three are applied when the call is made; the others
/// are in the step's own values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::VariantArray)]
pub enum Flaw {
    NullPointer,
    /// The wait list's count and pointer disagree.
    WaitListCount,
    ConflictingFlags,
    OutOfBounds,
    EmptyRegion,
    BadPattern,
    Overlap,
    HostAccess,
    MixedContexts,
    EmptyBuffer,
    MisalignedOrigin,
    FormatMismatch,
    UnsetArgument,
    ArgumentSize,
    SetTwice,
}

//! The actions that steps lower to.

use arrayvec::ArrayVec;

use super::constants::{Constant, Flags};
use crate::trace::{
    Api, Data, Format, Function, Id, ImageKind, ImageSpec, Pointer, Scalar, Source, Span, Strided,
};

pub enum Action<'a> {
    Call(&'a Call<'a>),
    Info(Info),
    /// Samples an event. If `dependant` was sampled just before with at most the given status, this event
    /// must be complete.
    Status {
        event: Id,
        wanted: Status,
        dependant: Option<(Id, i32)>,
    },
    /// A callback must not have run yet.
    NotRun(Id),
    Timestamps {
        event: Id,
        available: Availability,
    },
    Allocate {
        id: Id,
        size: u32,
        data: &'a Data,
        lent: bool,
    },
    /// `size` bytes at `host` are the object's until it is destroyed, and are then scribbled over (MEM-4).
    Lend {
        host: Pointer,
        size: u32,
        object: Id,
    },
    Store(View, &'a Data),
    Check(View),
    /// Gives `id` to the cached kernel object.
    Cached {
        id: Id,
        function: Function,
    },
    /// A mapping of SVM is the address itself.
    Alias {
        mapping: Id,
        pointer: Pointer,
    },
    /// The map must have returned this address.
    MappedAt {
        mapping: Id,
        pointer: Pointer,
    },
    /// The map of an image must have returned pitches that hold its box.
    Pitches(View),
    Settle,
    Spawn(Id),
    Signal(Id),
    Await(Id),
}

/// Whether an event must have timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    No,
    Yes,
    /// If its status, sampled just before, is COMPLETE.
    IfComplete,
}

/// Bytes that the host can reach. For a mapped image, the driver's pitches replace those of `shape`.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub memory: Id,
    pub shape: Strided,
    pub image: Option<ImageKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PitchBound {
    Zero,
    AtLeast(u64),
}

impl View {
    /// What the row and slice pitch of a mapped image must be. One that is never stepped over need only
    /// have been written.
    pub fn pitch_bounds(&self) -> [PitchBound; 2] {
        let Strided { width, rows, slices, .. } = self.shape;
        let holds = |steps: u64, bytes: u64| PitchBound::AtLeast(if steps > 1 { bytes } else { 0 });
        match self.image {
            Some(ImageKind::D1Array) => [PitchBound::AtLeast(0), holds(rows, width)],
            Some(kind) if kind.has_slice_pitch() => [holds(rows, width), holds(slices, rows * width)],
            _ => [holds(rows, width), PitchBound::Zero],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Any,
    Complete,
    /// QUEUED or SUBMITTED.
    Held,
    /// SUBMITTED, as a user event starts.
    Unset,
    Failed,
    /// Anything but COMPLETE, for a command that waits on a failed event.
    Doomed,
}

impl Status {
    pub fn allows(self, status: i32) -> bool {
        match self {
            Status::Any => (0..=3).contains(&status),
            Status::Complete => status == 0,
            Status::Held => (2..=3).contains(&status),
            Status::Unset => status == 2,
            Status::Failed => status < 0,
            Status::Doomed => status != 0,
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Status::Any => "in a valid state",
            Status::Complete => "CL_COMPLETE",
            Status::Held => "CL_QUEUED or CL_SUBMITTED",
            Status::Unset => "CL_SUBMITTED",
            Status::Failed => "in error",
            Status::Doomed => "not CL_COMPLETE",
        }
    }
}

/// One `clGet*Info` call and its right answer.
#[derive(Clone, Copy)]
pub struct Info {
    pub api: Api,
    pub object: Id,
    pub parameter: Constant,
    pub answer: Answer,
}

#[derive(Clone, Copy)]
pub enum Answer {
    /// A `cl_uint`.
    Word(Arg<'static>),
    /// A pointer, `size_t` or bitfield.
    Wide(Arg<'static>),
    /// A bitfield in which some bits may be either way.
    Masked {
        flags: Flags,
        ignored: Flags,
    },
    Format(Format),
}

pub struct Call<'a> {
    pub api: Api,
    pub args: ArrayVec<Arg<'a>, 16>,
    pub returns: Returns,
    /// The codes of which the call must return one. If there are none, it must succeed.
    pub refusals: &'static [i32],
}

macro_rules! call {
    ($api:ident $(, $arg:expr)* $(,)?) => {{
        let mut call = $crate::lower::Call::new($crate::trace::Api::$api);
        $(call.args.push($arg);)*
        call
    }};
}
pub(super) use call;

impl Call<'_> {
    pub(super) fn new(api: Api) -> Self {
        Call { api, args: ArrayVec::new(), returns: Returns::Code, refusals: &[] }
    }

    /// Makes this a call that returns `id`, and takes a last argument for its code.
    pub(super) fn creating(&mut self, id: Id) -> &mut Self {
        self.args.push(Arg::CodeOut);
        self.returns = Returns::Object(id);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Code,
    /// A handle or a mapped pointer, with the code in [`Arg::CodeOut`].
    Object(Id),
    /// As `Object`, from a call that must fail.
    Discarded,
    /// An address, or NULL for lack of memory.
    Allocation(Id),
    Nothing,
}

/// One argument. Each becomes one machine word, or none.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Null,
    Number(u64),
    Signed(i32),
    Blocking(bool),
    Name(Constant),
    Bits(Flags),
    Text(&'a str),
    /// The bytes of a recorded argument.
    Bytes(&'a [u8]),
    /// The code of the recorded program with this id, or a pointer to it for each device.
    Code(Id, &'a [u8]),
    CodeList(Id, &'a [u8]),
    /// This size, for each device.
    SizeList(usize),
    Handle(Id),
    /// A pointer to a handle, or to NULL.
    HandleAt(Option<Id>),
    /// An array of handles or SVM pointers; NULL if empty.
    Handles(&'a [Id]),
    /// An array of one handle.
    OneHandle(Id),
    SyncPoints(&'a [Id]),
    Address(Pointer),
    /// The first `n` of three sizes.
    Sizes([u64; 3], u8),
    Pattern(&'a Data, u32),
    Color(Color),
    Value(Scalar),
    Region(Span),
    Format(Format),
    Description(&'a ImageSpec, Option<Id>),
    QueueProperties(Flags),
    /// The properties that allow simultaneous use, which are NULL from version 0.9.8.
    SimultaneousUse,
    /// The NULL properties of a recording call, which are absent before version 0.9.5.
    RecordProperties,
    Device(u8),
    DeviceCount,
    Devices,
    ErrorCallback,
    SourceText(Source),
    CachedProgram(Source),
    /// The function, and the user data, of a callback.
    Routine(Id),
    Ticket(Id),
    EventOut(Id),
    SyncPointOut(Id),
    RowPitchOut(Id),
    SlicePitchOut(Id),
    /// A `size_t` that nothing reads.
    SpareOut,
    /// Room for the event that a refused call must not make.
    SpareEvent,
    CodeOut,
}

/// A fill colour in RGBA order.
#[derive(Clone, Copy, Debug)]
pub enum Color {
    Unsigned([u32; 4]),
    Signed([i32; 4]),
    Float([f32; 4]),
}

impl Color {
    pub fn bits(self) -> [u32; 4] {
        match self {
            Color::Unsigned(channels) => channels,
            Color::Signed(channels) => channels.map(i32::cast_unsigned),
            Color::Float(channels) => channels.map(f32::to_bits),
        }
    }
}

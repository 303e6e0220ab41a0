//! Commands: what is enqueued, or recorded in a command buffer.

use serde::{Deserialize, Serialize};

use super::{Api, Data, Id, Ids};
use crate::file::omit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enqueue {
    pub queue: Id,
    pub command: Command,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub blocking: bool,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub wait: Ids,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub event: Option<Id>,
}

impl Enqueue {
    /// A non-blocking call with no wait list and no event.
    pub fn new(queue: Id, command: Command) -> Enqueue {
        Enqueue { queue, command, blocking: false, wait: Ids::new(), event: None }
    }
}

/// A `region` counts pixels if an image takes part, else bytes, rows and slices. The kind of memory
/// decides which entry point a fill, map, unmap or migration uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Command {
    Transfer {
        call: TransferCall,
        from: Place,
        to: Place,
        region: [u32; 3],
    },
    /// For an image, the pattern is one pixel as it is stored.
    Fill {
        to: Place,
        region: [u32; 3],
        pattern: Data,
        pattern_size: u32,
    },
    /// `id` names the mapping, which is then used like host memory.
    Map {
        id: Id,
        of: Place,
        region: [u32; 3],
        mode: MapMode,
    },
    Unmap(Id),
    Migrate {
        objects: Ids,
        #[serde(default, skip_serializing_if = "omit::default")]
        to_host: bool,
        #[serde(default, skip_serializing_if = "omit::default")]
        discard: bool,
    },
    Launch {
        kernel: Id,
        range: NdRange,
    },
    Marker,
    Barrier,
    /// Enqueues a command buffer.
    Run(Id),
    /// Frees SVM allocations.
    Free(Ids),
    /// Launches one work-item, with `clEnqueueTask`.
    Task(Id),
    /// Has the driver call a function, named by `callback`, that frees these SVM allocations.
    FreeWith {
        callback: Id,
        allocations: Ids,
    },
}

impl Command {
    /// A transfer of `size` consecutive bytes.
    pub fn linear(call: TransferCall, from: Place, to: Place, size: u32) -> Command {
        Command::Transfer { call, from, to, region: [size, 1, 1] }
    }

    /// The kernel and the index space of a launch or a task.
    pub fn launched(&self) -> Option<(Id, NdRange)> {
        match *self {
            Command::Launch { kernel, range } => Some((kernel, range)),
            Command::Task(kernel) => Some((kernel, NdRange::line(1, Some(1)))),
            _ => None,
        }
    }

    /// Whether the entry point takes a blocking flag.
    pub fn can_block(&self) -> bool {
        match self {
            Command::Transfer { call, .. } => call.forms().into_iter().any(Form::is_pointer),
            Command::Map { .. } => true,
            _ => false,
        }
    }
}

/// One side of a transfer. Its [`Form`] says which fields count; the others must be zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    pub memory: Id,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub offset: u32,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub origin: [u32; 3],
    #[serde(default, skip_serializing_if = "omit::default")]
    pub row_pitch: u32,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub slice_pitch: u32,
}

impl Place {
    pub fn at(memory: Id, offset: u32) -> Place {
        Place { memory, offset, ..Place::default() }
    }

    pub fn origin(memory: Id, origin: [u32; 3]) -> Place {
        Place { memory, origin, ..Place::default() }
    }
}

/// How an entry point addresses one side of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A buffer and an offset; rows, if any, are tightly packed.
    Buffer,
    /// A buffer, an origin and pitches.
    BufferRect,
    /// An image and an origin.
    Image,
    /// A host pointer.
    Host,
    /// A host pointer, an origin and pitches.
    HostRect,
    /// A host pointer and pitches.
    HostRows,
    /// A pointer to SVM or to host memory.
    Svm,
}

impl Form {
    pub fn is_pointer(self) -> bool {
        !matches!(self, Form::Buffer | Form::BufferRect | Form::Image)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
pub enum TransferCall {
    ReadBuffer,
    WriteBuffer,
    CopyBuffer,
    ReadBufferRect,
    WriteBufferRect,
    CopyBufferRect,
    ReadImage,
    WriteImage,
    CopyImage,
    CopyImageToBuffer,
    CopyBufferToImage,
    SvmMemcpy,
}

impl TransferCall {
    const fn row(self) -> (Api, [Form; 2]) {
        use Form::*;
        match self {
            Self::ReadBuffer => (Api::clEnqueueReadBuffer, [Buffer, Host]),
            Self::WriteBuffer => (Api::clEnqueueWriteBuffer, [Host, Buffer]),
            Self::CopyBuffer => (Api::clEnqueueCopyBuffer, [Buffer, Buffer]),
            Self::ReadBufferRect => (Api::clEnqueueReadBufferRect, [BufferRect, HostRect]),
            Self::WriteBufferRect => (Api::clEnqueueWriteBufferRect, [HostRect, BufferRect]),
            Self::CopyBufferRect => (Api::clEnqueueCopyBufferRect, [BufferRect, BufferRect]),
            Self::ReadImage => (Api::clEnqueueReadImage, [Image, HostRows]),
            Self::WriteImage => (Api::clEnqueueWriteImage, [HostRows, Image]),
            Self::CopyImage => (Api::clEnqueueCopyImage, [Image, Image]),
            Self::CopyImageToBuffer => (Api::clEnqueueCopyImageToBuffer, [Image, Buffer]),
            Self::CopyBufferToImage => (Api::clEnqueueCopyBufferToImage, [Buffer, Image]),
            Self::SvmMemcpy => (Api::clEnqueueSVMMemcpy, [Svm, Svm]),
        }
    }

    pub const fn api(self) -> Api {
        self.row().0
    }

    /// The forms of the source and of the destination.
    pub const fn forms(self) -> [Form; 2] {
        self.row().1
    }

    pub fn is_rect(self) -> bool {
        self.forms().contains(&Form::BufferRect)
    }

    /// Whether this is a write from the host, whose blocking form means completion only from 3.0 (G-1).
    pub fn is_host_write(self) -> bool {
        let [from, to] = self.forms();
        from.is_pointer() && !to.is_pointer()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MapMode {
    Read,
    Write,
    ReadWrite,
    Invalidate,
}

impl MapMode {
    pub fn reads(self) -> bool {
        matches!(self, MapMode::Read | MapMode::ReadWrite)
    }

    pub fn writes(self) -> bool {
        self != MapMode::Read
    }
}

/// The index space of a launch. Entries past `dimensions` are 1 in sizes and 0 in the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NdRange {
    pub dimensions: u8,
    pub global: [u32; 3],
    #[serde(default, skip_serializing_if = "omit::default")]
    pub offset: Option<[u64; 3]>,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub local: Option<[u32; 3]>,
}

impl NdRange {
    /// The most work-items that a trace may put in one group.
    pub const MAX_GROUP: u32 = 64;

    pub fn line(items: u32, group: Option<u32>) -> NdRange {
        NdRange { dimensions: 1, global: [items, 1, 1], offset: None, local: group.map(|size| [size, 1, 1]) }
    }

    pub fn items(&self) -> u64 {
        self.global.iter().fold(1, |items: u64, &size| items.saturating_mul(size.into()))
    }
}

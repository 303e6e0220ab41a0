//! What steps do to memory, with every object resolved to bytes of its storage.

use smallvec::SmallVec;

use crate::trace::{ChannelType, Data, Format, Function, Id, NdRange, Span, Strided};

/// One allocation. A buffer shares its storage with its sub-buffers, images and mappings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage(pub u32);

impl Storage {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub storage: Storage,
    pub shape: Strided,
}

impl Region {
    pub fn span(&self) -> Span {
        Span { offset: self.shape.start as u32, size: (self.shape.end() - self.shape.start) as u32 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Store {
        to: Region,
        data: Data,
    },
    Copy {
        from: Region,
        to: Region,
    },
    Fill {
        to: Region,
        pattern: Data,
        pattern_size: u32,
    },
    /// The bytes become unknown.
    Forget(Region),
    /// NaNs and denormals among these channels become unknown (G-13).
    Blur(Region, ChannelType),
    Launch(Box<Launch>),
    Check(Region),
}

impl Effect {
    pub fn written(&self) -> Option<&Region> {
        match self {
            Effect::Store { to, .. }
            | Effect::Copy { to, .. }
            | Effect::Fill { to, .. }
            | Effect::Forget(to)
            | Effect::Blur(to, _) => Some(to),
            Effect::Launch(launch) => launch.arguments[0].region(),
            Effect::Check(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub function: Function,
    pub range: NdRange,
    pub arguments: SmallVec<[Bound; 5]>,
}

/// A kernel argument as a launch sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Array(Region),
    /// The box of pixels that the launch covers.
    Pixels(Region, Format),
    Value([u32; 4]),
    /// A NULL pointer or local memory.
    Nothing,
}

impl Bound {
    pub fn region(&self) -> Option<&Region> {
        match self {
            Bound::Array(region) | Bound::Pixels(region, _) => Some(region),
            Bound::Value(_) | Bound::Nothing => None,
        }
    }
}

/// One use of memory, for the race check.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub object: Id,
    /// The history that the use belongs to. A mapping has one of its own.
    pub history: Storage,
    /// What the use claims: all of a memory object, but only the touched bytes of host memory.
    pub claim: Span,
    /// The bytes of a transfer, which is all it claims under G-7.
    pub bytes: Span,
    pub mode: Mode,
    /// A command may touch host memory at any time from its call (RACE-5).
    pub from_call: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
    /// A recorded kernel has it as an argument that it is free to write.
    MayWrite,
    /// Host memory goes to a memory object for good.
    Lend,
    Map {
        mapping: Id,
        writes: bool,
    },
    Unmap {
        mapping: Id,
        writes: bool,
    },
}

impl Mode {
    pub fn writes(self) -> bool {
        match self {
            Mode::Read => false,
            Mode::Write | Mode::MayWrite | Mode::Lend => true,
            Mode::Map { writes, .. } | Mode::Unmap { writes, .. } => writes,
        }
    }
}

impl Use {
    pub fn conflicts_with(&self, other: &Use) -> bool {
        self.history == other.history
            && self.claim.overlaps(other.claim)
            && (self.mode.writes() || other.mode.writes())
    }
}

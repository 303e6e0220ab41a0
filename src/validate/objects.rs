//! What each id of a trace stands for.

use std::fmt;
use std::ops::{Index, IndexMut};

use super::ordering::Node;
use super::{Region, Storage};
use crate::trace::{
    Argument, Function, HostUse, Id, ImageSpec, MapMode, MemFlags, Pointer, Signature, Source, Span, Stage,
    Strided,
};

/// The most threads that may enqueue commands in one trace.
pub const MAX_FEEDERS: usize = 8;

/// For each thread that enqueues, how many steps of the file are known to be behind it.
pub type HostClock = [u32; MAX_FEEDERS];

#[derive(Debug, Default)]
pub struct Object {
    pub kind: Kind,
    pub context: Id,
    /// The step that made it; `None` for the main thread and the cached context.
    pub created: Option<u32>,
    /// The step that dropped its last reference, unmapped it or freed it.
    pub released: Option<u32>,
    pub(super) references: u32,
    /// The last step that retained or altered it, which later ones on other threads must follow.
    pub(super) changed: Option<u32>,
}

#[derive(Debug, Default)]
pub enum Kind {
    #[default]
    Undefined,
    Actor(Box<Actor>),
    Signal(Box<HostClock>),
    Context,
    Queue(Queue),
    Memory(Memory),

    /// `None` for a recorded one.
    Program(Option<Source>),
    Kernel(Box<Kernel>),
    ForeignKernel(Box<ForeignKernel>),
    Sampler,
    Event(Event),
    /// An index into the walk's recordings.
    CommandBuffer(u32),
    SyncPoint {
        buffer: Id,
        position: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Thread,
    Callback {
        event: Id,
        stage: Stage,
    },
    Destructor {
        memory: Id,
    },
    /// The callback of an enqueued free, which runs as part of the command that ends at this node.
    Freer {
        completion: Node,
    },
}

#[derive(Debug)]
pub struct Actor {
    pub role: Role,
    pub(super) first: Node,
    pub(super) last: Node,
    pub(super) feeder: Option<u8>,
    pub(super) clock: HostClock,
    /// How many of its steps so far can block.
    pub(super) blocks: u32,
    pub(super) awaited: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub device: u8,
    pub out_of_order: bool,
    pub profiling: bool,
    pub(super) log: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// `None` for a user event.
    pub queue: Option<Id>,
    /// The step that sets a user event.
    pub set_by: Option<u32>,
    pub(super) completion: Node,
    pub(super) awaited: bool,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub function: Function,
    pub cached: bool,
    pub(super) arguments: [Option<Argument>; Function::MAX_PARAMETERS],
    /// Launches and clones since the last change, in a trace with threads.
    pub(super) readers: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct ForeignKernel {
    pub signature: Signature,
    pub(super) arguments: Vec<Option<Argument>>,
}

impl Kernel {
    /// The memory that its first argument was last set to.
    pub fn last_target(&self) -> Option<Id> {
        self.arguments[0]?.memory()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub class: Class,
    pub storage: Storage,
    /// Its place in the storage. For an image made from a buffer, that of the whole buffer.
    pub span: Span,
    /// With those inherited.
    pub flags: MemFlags,
    pub parent: Option<Id>,
    /// A sub-buffer or an image is made from it at some point.
    pub has_views: bool,
    /// Where its first byte lies in host memory, under USE_HOST_PTR.
    pub host: Option<Pointer>,
}

#[derive(Clone, Copy, Debug)]
pub enum Class {
    Host {
        /// Part of it backs a USE_HOST_PTR object.
        lent: bool,
        /// A command has written to it since its last whole check.
        unchecked: bool,
    },
    Buffer,
    Image(ImageSpec),
    Svm {
        fine: bool,
    },
    Mapping(Mapping),
}

#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub of: Id,
    pub mode: MapMode,
    pub(super) history: Storage,
    pub(super) origin: [u32; 3],
    pub(super) region: [u32; 3],
}

impl Memory {
    pub fn image(&self) -> Option<&ImageSpec> {
        if let Class::Image(spec) = &self.class { Some(spec) } else { None }
    }

    pub fn mapping(&self) -> Option<&Mapping> {
        if let Class::Mapping(mapping) = &self.class { Some(mapping) } else { None }
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.class, Class::Buffer)
    }

    pub fn is_svm(&self) -> bool {
        matches!(self.class, Class::Svm { .. })
    }

    /// Whether it is a `cl_mem`.
    pub fn is_object(&self) -> bool {
        matches!(self.class, Class::Buffer | Class::Image(_))
    }

    pub fn uses_host_ptr(&self) -> bool {
        self.flags.host_ptr == Some(HostUse::Use)
    }

    /// How far its first byte lies past an aligned address.
    pub(super) fn misalignment(&self) -> u32 {
        self.host.map_or(0, |pointer| pointer.offset)
    }

    /// Places a box that is given relative to this memory.
    pub(super) fn region(&self, shape: Strided) -> Region {
        Region { storage: self.storage, shape: shape.shifted(self.span.offset.into()) }
    }

    /// A box of an image's pixels. Images with storage of their own are modelled without padding.
    pub(super) fn pixels(&self, spec: &ImageSpec, origin: [u32; 3], region: [u32; 3]) -> Region {
        let layout = if self.parent.is_some() { spec.pitched() } else { spec.packed() };
        self.region(layout.part(origin, region, spec.format.pixel_bytes()))
    }
}

/// The objects of a trace, by id.
#[derive(Debug)]
pub struct Objects(pub(super) Vec<Object>);

impl Index<Id> for Objects {
    type Output = Object;

    fn index(&self, id: Id) -> &Object {
        &self.0[id.index()]
    }
}

impl IndexMut<Id> for Objects {
    fn index_mut(&mut self, id: Id) -> &mut Object {
        &mut self.0[id.index()]
    }
}

impl Objects {
    /// One more than the highest id.
    pub fn id_limit(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Id, &Object)> {
        self.0.iter().enumerate().map(|(index, object)| (Id(index as u32), object))
    }

    pub fn kind(&self, id: Id) -> &Kind {
        self.0.get(id.index()).map_or(&Kind::Undefined, |object| &object.kind)
    }

    pub fn memory(&self, id: Id) -> Option<&Memory> {
        if let Kind::Memory(memory) = self.kind(id) { Some(memory) } else { None }
    }

    pub fn image(&self, id: Id) -> Option<&ImageSpec> {
        self.memory(id)?.image()
    }

    pub fn queue(&self, id: Id) -> Option<&Queue> {
        if let Kind::Queue(queue) = self.kind(id) { Some(queue) } else { None }
    }

    pub fn event(&self, id: Id) -> Option<&Event> {
        if let Kind::Event(event) = self.kind(id) { Some(event) } else { None }
    }

    pub fn kernel(&self, id: Id) -> Option<&Kernel> {
        if let Kind::Kernel(kernel) = self.kind(id) { Some(kernel) } else { None }
    }

    pub fn foreign_kernel(&self, id: Id) -> Option<&ForeignKernel> {
        if let Kind::ForeignKernel(kernel) = self.kind(id) { Some(kernel) } else { None }
    }

    pub fn actor(&self, id: Id) -> Option<&Actor> {
        if let Kind::Actor(actor) = self.kind(id) { Some(actor) } else { None }
    }

    pub(super) fn actor_mut(&mut self, id: Id) -> &mut Actor {
        let Kind::Actor(actor) = &mut self[id].kind else { unreachable!("checked to be an actor") };
        actor
    }

    pub(super) fn event_mut(&mut self, id: Id) -> &mut Event {
        let Kind::Event(event) = &mut self[id].kind else { unreachable!("checked to be an event") };
        event
    }

    /// For a mapping of an image: its box, tightly packed, and the image.
    pub fn mapped_pixels(&self, id: Id) -> Option<(Strided, &ImageSpec)> {
        let mapping = self.memory(id)?.mapping()?;
        let spec = self.image(mapping.of)?;
        Some((Strided::new(mapping.region, spec.format.pixel_bytes(), 0, 0), spec))
    }

    /// The name that listings, messages and C programs give to an id.
    pub fn name(&self, id: Id) -> Name {
        let prefix = match self.kind(id) {
            Kind::Undefined => "id",
            Kind::Actor(actor) => match actor.role {
                Role::Thread => "thread",
                Role::Callback { .. } => "callback",
                Role::Destructor { .. } => "destructor",
                Role::Freer { .. } => "freer",
            },
            Kind::Signal(_) => "flag",
            Kind::Context => "context",
            Kind::Queue(_) => "queue",
            Kind::Memory(memory) => match memory.class {
                Class::Host { .. } => "host",
                Class::Buffer if memory.parent.is_some() => "sub",
                Class::Buffer => "buffer",
                Class::Image(_) => "image",
                Class::Svm { .. } => "svm",
                Class::Mapping(_) => "map",
            },
            Kind::Program(_) => "program",
            Kind::Kernel(_) | Kind::ForeignKernel(_) => "kernel",
            Kind::Sampler => "sampler",
            Kind::Event(Event { queue: None, .. }) => "gate",
            Kind::Event(_) => "event",
            Kind::CommandBuffer(_) => "commands",
            Kind::SyncPoint { .. } => "point",
        };
        Name { prefix, id }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Name {
    pub prefix: &'static str,
    id: Id,
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.id {
            Id::MAIN => out.write_str("main"),
            Id::CONTEXT => out.write_str("context"),
            Id(number) => write!(out, "{}{number}", self.prefix),
        }
    }
}

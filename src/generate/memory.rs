//! The generator's memory objects: making them, choosing them, and knowing who last used them.

use smallvec::SmallVec;

use super::Feature;
use super::builder::Builder;
use super::mix::Mix;
use super::set::Set;
use crate::profile::Capability;
use crate::trace::{Access, Devices, HostAccess, HostUse, Id, ImageSpec, MemFlags, Op, Pointer, Span};

const MAX_MEMORIES: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Buffer,
    Image(ImageSpec),
    Svm { fine: bool },
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub id: Id,
    pub class: Class,
    pub root: usize,
    pub span: Span,
    /// With those inherited.
    pub flags: MemFlags,
    /// How far its first byte lies past an aligned address.
    pub misalignment: u32,
    pub parent: Option<usize>,
    pub references: u32,
    /// A command buffer uses it.
    pub pinned: bool,
    pub last_mapped: Option<Span>,
}

impl Memory {
    pub fn size(&self) -> u32 {
        self.span.size
    }

    pub fn is_buffer(&self) -> bool {
        self.class == Class::Buffer
    }

    pub fn is_svm(&self) -> bool {
        matches!(self.class, Class::Svm { .. })
    }

    pub fn image(&self) -> Option<ImageSpec> {
        if let Class::Image(spec) = self.class { Some(spec) } else { None }
    }
}

/// One allocation, shared by its views.
pub struct Root {
    /// What later commands may have to follow: the span, whether it was written, and the node.
    pub uses: SmallVec<[(Span, bool, u16); 4]>,
    /// Written since it was last read whole.
    pub dirty: bool,
    /// While threads run: the one that may use it, or `None` if all may read it.
    pub owner: Option<Id>,
    /// The host memory that it has taken over, and the part of it.
    pub lent: Option<(Id, Span)>,
}

impl Builder<'_> {
    /// The span that a use of a memory claims. Across devices, siblings count as overlapping (G-7).
    fn claim(&self, memory: &Memory) -> Span {
        if self.devices == Devices::One { memory.span } else { Span::whole(u32::MAX) }
    }

    pub fn aliases(&self, first: usize, second: usize) -> bool {
        let (a, b) = (&self.memories[first], &self.memories[second]);
        a.root == b.root && self.claim(a).overlaps(self.claim(b))
    }

    pub fn conflicts(&self, uses: &[(usize, bool)]) -> Set {
        let mut nodes = Set::default();
        for &(index, writes) in uses {
            let memory = &self.memories[index];
            for &(span, written, node) in &self.roots[memory.root].uses {
                if (writes || written) && span.overlaps(self.claim(memory)) {
                    nodes.insert(node.into());
                }
            }
        }
        nodes
    }

    pub fn note_uses(&mut self, node: usize, uses: &[(usize, bool)]) {
        for &(index, writes) in uses {
            let claim = self.claim(&self.memories[index]);
            let root = &mut self.roots[self.memories[index].root];
            if writes {
                root.uses.retain(|(span, ..)| span.offset < claim.offset || span.end() > claim.end());
                (root.dirty, self.last_written) = (true, index);
            }
            root.uses.push((claim, writes, node as u16));
        }
    }

    /// Whether this thread may name the memory in a command that reads or writes it, maps aside.
    pub fn owns(&self, index: usize, writes: bool) -> bool {
        let memory = &self.memories[index];
        memory.references > 0
            && (!self.forked || self.roots[memory.root].owner.map_or(!writes, |owner| owner == self.actor))
    }

    pub fn is_usable(&self, index: usize, writes: bool) -> bool {
        self.owns(index, writes)
            && !self
                .mappings
                .iter()
                .any(|mapping| (writes || mapping.mode.writes()) && self.aliases(mapping.memory, index))
    }

    /// A memory that passes `test`. What was written last is favoured for reading, so that writes are seen.
    pub fn choose(
        &mut self,
        writes: bool,
        test: impl Fn(&Self, usize, &Memory) -> bool,
    ) -> Option<(usize, Memory)> {
        let mut dice = self.dice;
        let suits = |index: usize| test(self, index, &self.memories[index]) && self.is_usable(index, writes);
        let favoured = Some(self.last_written).filter(|&last| !writes && dice.one_in(2) && suits(last));
        let index = favoured.or_else(|| dice.find(self.memories.len(), suits));
        self.dice = dice;
        index.map(|index| (index, self.memories[index]))
    }

    /// New host memory for `size` bytes, often with guard bytes round them, at a multiple of `alignment`.
    pub fn host_block(&mut self, size: u32, alignment: u32) -> Pointer {
        let offset = match self.dice.below(4) {
            0 | 1 => 0,
            2 => self.dice.between(1, 32).next_multiple_of(alignment),
            _ => 128,
        };
        let (size, data) = (offset + size + 16, self.noise());
        self.work += u64::from(size);
        Pointer { memory: self.define(|id| Op::Host { id, size, data }), offset }
    }

    pub fn create_memory(&mut self) -> Option<()> {
        if self.memories.len() >= MAX_MEMORIES
            || self.memories.iter().filter(|memory| memory.references > 0).count() >= 10
        {
            return None;
        }
        let made = match self.dice.below(8) {
            0..3 if self.has(Feature::Images) => self.create_image(),
            3..6 if self.has(Feature::Svm) => Some(self.create_svm()),
            _ if self.has(Feature::SubBuffers) && self.dice.percent(65) => self.create_sub_buffer(),
            _ => None,
        };
        let index = made.unwrap_or_else(|| self.create_buffer());
        if self.has(Feature::Queries) && !self.memories[index].is_svm() && self.dice.one_in(3) {
            self.push(Op::Query(self.memories[index].id));
        }
        Some(())
    }

    pub fn object_size(&mut self) -> u32 {
        let scale = self.mix.scale;
        let size = match self.dice.below(8) {
            // Large objects sit on and just past the sizes at which drivers change their ways.
            _ if scale > Mix::SMALL && self.dice.percent(85) => {
                scale - self.dice.pick(&[0, 0, 1, 1024, Mix::SMALL - 1, Mix::SMALL]).min(scale - 1)
            }
            0 => self.dice.length(64),
            1 | 2 => self.dice.length(Mix::SMALL),
            3 => Mix::SMALL,
            _ => self.dice.between(2, 32) * 64,
        };
        size.min(scale)
    }

    pub fn access_flags(&mut self, parent: MemFlags) -> MemFlags {
        if !self.has(Feature::AccessFlags) {
            return MemFlags::default();
        }
        let access = self.dice.pick(&[
            None,
            None,
            Some(Access::ReadWrite),
            Some(Access::ReadOnly),
            Some(Access::WriteOnly),
        ]);
        let host_access = [HostAccess::ReadOnly, HostAccess::WriteOnly, HostAccess::NoAccess]
            .get(self.dice.index(7))
            .copied();
        MemFlags {
            access: access.filter(|&access| parent.allows(access)),
            host_access: host_access.filter(|&wanted| {
                wanted == HostAccess::NoAccess || parent.host_access.is_none_or(|had| had == wanted)
            }),
            host_ptr: None,
        }
    }

    pub fn object_flags(&mut self) -> MemFlags {
        use HostUse::*;
        let choices: &[_] = match self.has(Feature::HostPtr) {
            true => &[None, Some(Copy), Some(Use), Some(Use), Some(Use), Some(Alloc), Some(AllocCopy)],
            false => &[None, Some(Copy), Some(Copy)],
        };
        MemFlags { host_ptr: self.dice.pick(choices), ..self.access_flags(MemFlags::default()) }
    }

    /// Makes an object with storage of its own. `create` gives its step from its id and host pointer; the
    /// host memory has `host_bytes`, at a multiple of `alignment`.
    pub fn create_root(
        &mut self,
        class: Class,
        size: u32,
        flags: MemFlags,
        [host_bytes, alignment]: [u32; 2],
        create: impl FnOnce(Id, Option<Pointer>) -> Op,
    ) -> usize {
        let host = flags
            .host_ptr
            .is_some_and(HostUse::takes_pointer)
            .then(|| self.host_block(host_bytes, alignment));
        let id = self.define(|id| create(id, host));
        let lent = host.filter(|_| flags.host_ptr == Some(HostUse::Use));
        if let Some(Pointer { memory, .. }) = host.filter(|_| lent.is_none() && self.dice.one_in(2)) {
            let data = self.noise();
            self.push(Op::Store { memory, data, part: None });
        }
        self.work += u64::from(size);
        let (root, misalignment) = (self.roots.len(), lent.map_or(0, |pointer| pointer.offset));
        let lent = lent.map(|pointer| (pointer.memory, Span { offset: pointer.offset, size: host_bytes }));
        self.roots.push(Root { uses: SmallVec::new(), dirty: host.is_some(), owner: Some(self.actor), lent });
        let index = self.add_memory(Memory {
            id,
            class,
            root,
            span: Span::whole(size),
            flags,
            misalignment,
            parent: None,
            references: 1,
            pinned: false,
            last_mapped: None,
        });
        // Unknown bytes spread and hide faults, so few objects are left with them.
        if host.is_none() && !self.closing && !self.dice.one_in(12) {
            self.initialize(index);
        }
        index
    }

    pub fn add_memory(&mut self, memory: Memory) -> usize {
        self.memories.push(memory);
        self.memories.len() - 1
    }

    pub fn create_buffer(&mut self) -> usize {
        let (size, flags) = (self.object_size(), self.object_flags());
        self.create_buffer_of(size, flags)
    }

    pub fn create_buffer_of(&mut self, size: u32, flags: MemFlags) -> usize {
        let (context, alignment) = (self.context, self.dice.pick(&[1, 4, 16]));
        self.create_root(Class::Buffer, size, flags, [size, alignment], |id, host| Op::Buffer {
            id,
            context,
            size,
            flags,
            host,
        })
    }

    fn create_svm(&mut self) -> usize {
        let (context, size) = (self.context, self.object_size());
        let fine = self.profile.has(Capability::FineSvm) && self.dice.one_in(2);
        self.create_root(Class::Svm { fine }, size, MemFlags::default(), [0, 1], |id, _| Op::Svm {
            id,
            context,
            size,
            fine,
        })
    }

    pub fn create_sub_buffer(&mut self) -> Option<usize> {
        let (parent_index, parent) =
            self.choose(true, |_, _, memory| memory.is_buffer() && memory.parent.is_none())?;
        // Origins that are multiples of 512 replay on nearly every device.
        let alignment = if parent.size() > 1024 && self.dice.percent(70) {
            self.profile.alignment.max(512)
        } else {
            self.profile.alignment
        };
        let origin = self.dice.between(0, (parent.size() - 1) / alignment) * alignment;
        let room = parent.size() - origin;
        let size = if self.dice.one_in(2) { room.min(alignment) } else { self.dice.length(room) };
        let flags = self.access_flags(parent.flags);
        let id = self.define(|id| Op::SubBuffer { id, parent: parent.id, origin, size, flags });
        Some(self.add_view(id, Class::Buffer, parent_index, Span { offset: origin, size }, flags))
    }

    pub fn add_view(
        &mut self,
        id: Id,
        class: Class,
        parent_index: usize,
        span: Span,
        flags: MemFlags,
    ) -> usize {
        let parent = self.memories[parent_index];
        self.add_memory(Memory {
            id,
            class,
            span: Span { offset: parent.span.offset + span.offset, ..span },
            flags: flags.inherit(parent.flags),
            misalignment: parent.misalignment + span.offset,
            parent: Some(parent_index),
            references: 1,
            pinned: false,
            last_mapped: None,
            root: parent.root,
        })
    }
}

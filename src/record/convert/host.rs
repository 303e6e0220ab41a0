//! Host memory and mappings. Each box of host memory that a thread names is a block of the trace, which is
//! stored to whenever the program's bytes there have changed.

use std::collections::{BTreeSet, HashMap};

use super::super::log::Call;
use super::super::wire::Word;
use super::arguments::narrow;
use super::knowledge::Node;
use super::pending::Pending;
use super::{Converted, Converter, Unfit};
use crate::trace::{Blob, Data, Id, MapMode, Op, Pointer, Span, Strided};
use crate::validate::MAX_OBJECT_BYTES;

/// A block keeps its pointer's distance from a multiple of this.
const ALIGNMENT: u64 = 128;
/// So that a program with very many unfinished reads does not take quadratic time.
const MAX_CROSSED: usize = 1024;

#[derive(Default)]
pub struct Hosts {
    /// What the trace will take of the limits of a file and of the model.
    pub packed_bytes: u64,
    pub unpacked_bytes: u64,
    pub modelled_bytes: u64,
    /// By record, and by the pitches that it is spread out to.
    blobs: HashMap<(Word, [u64; 3]), Blob>,
    blocks: Vec<Block>,
    /// By thread, pointer and box.
    places: HashMap<(Id, u64, [u64; 6]), usize>,
    pending: Pending,
    /// Reads and maps that the host has not yet seen complete, each with its call.
    awaited: HashMap<Node, Awaited>,
    /// The calls of writes that a user event holds back.
    pub held_writes: HashMap<Word, Node>,
    /// The bytes that such a call has brought.
    delivered: HashMap<Word, Word>,
    /// By object and pointer.
    mappings: HashMap<(Word, Word), Vec<Mapping>>,
}

struct Block {
    pointer: Pointer,
    address: u64,
    /// From the pointer.
    shape: Strided,
    /// The record of the bytes that it is known to hold.
    contents: Word,
    pending_reads: u32,
}

#[derive(Clone, Copy)]
pub enum Delivery {
    Block(usize),

    /// With its box, at the program's own addresses.
    Mapping(Id, Strided),
}

struct Awaited {
    call: Word,
    delivery: Delivery,
    shape: Strided,
    /// Another read has been aimed at part of the same memory, so the bytes there may be that one's.
    is_overwritten: bool,
}

#[derive(Clone, Copy)]
pub struct Mapping {
    pub id: Id,
    pub context: Id,
    pub mode: MapMode,
    pub node: Node,
    pub shape: Strided,
}

impl Hosts {
    pub fn expect(&mut self, node: Node, call: &Call, delivery: Delivery) {
        let shape = match delivery {
            Delivery::Mapping(_, shape) => shape,
            Delivery::Block(index) => {
                let block = &mut self.blocks[index];
                (block.contents, block.pending_reads) = (0, block.pending_reads + 1);
                block.shape.shifted(block.address)
            }
        };
        for earlier in self.pending.crossing(shape).take(MAX_CROSSED) {
            self.awaited.entry(earlier).and_modify(|earlier| earlier.is_overwritten = true);
        }
        self.pending.add(node, shape);
        self.awaited.insert(node, Awaited { call: call.at, delivery, shape, is_overwritten: false });
    }

    fn stop_awaiting(&mut self, node: Node) -> Option<Awaited> {
        self.awaited.remove(&node).inspect(|awaited| self.pending.remove(node, awaited.shape))
    }

    /// Whether a command is yet to bring bytes to this box, so that those which the layer saw there are stale.
    fn is_stale(&self, shape: Strided) -> bool {
        self.pending.has(shape) || self.pending.crossing(shape).next().is_some()
    }

    pub fn add_mapping(&mut self, object: Word, address: Word, mapping: Mapping) {
        self.mappings.entry((object, address)).or_default().push(mapping);
    }

    /// The contexts in which the program has left something mapped.
    pub fn mapped_contexts(&self) -> BTreeSet<Id> {
        self.mappings.values().flatten().map(|mapping| mapping.context).collect()
    }
}

impl Block {
    fn part(&self) -> Option<Span> {
        Some(Span {
            offset: self.pointer.offset + self.shape.start as u32,
            size: (self.shape.end() - self.shape.start) as u32,
        })
    }
}

impl Converter<'_> {
    pub(super) fn blob(&mut self, record: Word) -> Blob {
        self.spread(record, Strided::linear(0, 0))
    }

    /// The packed bytes of a box, with zeros in its gaps.
    fn spread(&mut self, record: Word, shape: Strided) -> Blob {
        let (hosts, packed) = (&mut self.hosts, self.log.bytes(record));
        let has_gaps = !shape.is_contiguous() && shape.bytes() == packed.len() as u64;
        let key = if has_gaps { [shape.width, shape.row_pitch, shape.slice_pitch] } else { [0; 3] };
        let make = || {
            let mut bytes =
                if has_gaps { vec![0; (shape.end() - shape.start) as usize] } else { packed.to_vec() };
            for (row, start) in packed
                .chunks(shape.width.max(1) as usize)
                .zip(Strided { start: 0, ..shape }.row_starts())
                .take_while(|_| has_gaps)
            {
                bytes[start..][..row.len()].copy_from_slice(row);
            }
            let blob = Blob::new(bytes);
            hosts.packed_bytes += blob.packed().len() as u64;
            hosts.unpacked_bytes += blob.len() as u64;
            blob
        };
        hosts.blobs.entry((record, key)).or_insert_with(make).clone()
    }

    fn block(&mut self, address: u64, shape: Strided, is_private: bool) -> Converted<usize> {
        let Strided { start, width, rows, slices, row_pitch, slice_pitch } = shape;
        let key = (self.by, address, [start, width, rows, slices, row_pitch, slice_pitch]);
        if let Some(&index) = self.hosts.places.get(&key).filter(|_| !is_private) {
            return Ok(index);
        }
        let offset = address % ALIGNMENT;
        // The room for the last row's padding costs nothing, and keeps the trace out of G-9.
        let size = shape.padded_end().max(shape.end()).saturating_add(offset);
        if address == 0 || shape.bytes() == 0 || size > MAX_OBJECT_BYTES.into() {
            return Err(Unfit);
        }
        self.hosts.modelled_bytes += size;
        let size = narrow(size as Word)?;
        let pointer = Pointer {
            memory: self.define(|id| Op::Host { id, size, data: Data::Noise(id.0) }),
            offset: offset as u32,
        };
        self.hosts.blocks.push(Block { pointer, address, shape, contents: 0, pending_reads: 0 });
        self.hosts.places.extend((!is_private).then_some((key, self.hosts.blocks.len() - 1)));
        Ok(self.hosts.blocks.len() - 1)
    }

    /// Memory that holds what the call took from the host. An object that keeps its memory has a private block.
    pub(super) fn source(
        &mut self,
        call: &Call,
        address: u64,
        shape: Strided,
        is_private: bool,
    ) -> Converted<Pointer> {
        let index = self.block(address, shape, is_private)?;
        let (block, bytes) = (&self.hosts.blocks[index], call.end.map_or(0, |end| end.attachment));
        let (pointer, part) = (block.pointer, block.part());
        // Its bytes are yet to come from a read.
        if block.pending_reads > 0 {
            return Ok(pointer);
        }
        if self.hosts.is_stale(shape.shifted(address)) {
            return Err(Unfit);
        } else if bytes != 0 && block.contents != bytes {
            self.hosts.blocks[index].contents = bytes;
            let data = Data::Blob(self.spread(bytes, shape));
            self.push(Op::Store { memory: pointer.memory, data, part });
        }
        Ok(pointer)
    }

    pub(super) fn target(&mut self, address: u64, shape: Strided) -> Converted<(Pointer, Delivery)> {
        let index = self.block(address, shape, false)?;
        Ok((self.hosts.blocks[index].pointer, Delivery::Block(index)))
    }

    /// Stores what the program has left in a mapping, and gives its id.
    pub(super) fn close_mapping(&mut self, call: &Call, object: Word, address: Word) -> Converted<Id> {
        let Mapping { id, mode, node, shape, .. } =
            self.hosts.mappings.get_mut(&(object, address)).and_then(Vec::pop).ok_or(Unfit)?;
        self.hosts.stop_awaiting(node);
        if mode.writes() && self.hosts.is_stale(shape) {
            self.name_unrecorded("an unmap of memory that an unfinished read is filling".into());
        } else if mode.writes() && call.attachment != 0 && self.knowledge.is_complete(node) {
            let data = Data::Blob(self.blob(call.attachment));
            self.push(Op::Store { memory: id, data, part: None });
        }
        Ok(id)
    }

    /// The layer has seen these bytes in the host memory of a read or a map, or new ones in that of a write.
    pub(super) fn note_delivery(&mut self, call: Word, bytes: Word) {
        match self.hosts.held_writes.remove(&call) {
            Some(write) if self.knowledge.is_complete(write) => {}
            Some(_) => self.has_late_store = true,
            None => _ = self.hosts.delivered.insert(call, bytes),
        }
    }

    /// The host now knows these commands to be complete, and so may look at what they have brought.
    pub(super) fn learn(&mut self, complete: &[Node]) {
        for node in self.knowledge.learn(complete) {
            let Some(Awaited { call, delivery, is_overwritten, .. }) = self.hosts.stop_awaiting(node) else {
                continue;
            };
            let bytes = self.hosts.delivered.remove(&call).filter(|_| !is_overwritten).unwrap_or(0);
            let (memory, part, shape) = match delivery {
                Delivery::Mapping(id, _) => {
                    (id, None, Strided::linear(0, self.log.bytes(bytes).len() as u64))
                }
                Delivery::Block(index) => {
                    let block = &mut self.hosts.blocks[index];
                    block.pending_reads -= 1;
                    if block.pending_reads > 0 {
                        continue;
                    }
                    block.contents = bytes;

                    (block.pointer.memory, block.part(), block.shape)
                }
            };
            self.hosts.modelled_bytes += shape.end() - shape.start;
            let op = if bytes == 0 {
                Op::Check { memory, part }
            } else {
                Op::Saw { memory, data: Data::Blob(self.spread(bytes, shape)), part }
            };
            self.push(op);
        }
    }
}

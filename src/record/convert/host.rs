//! Host memory and mappings. Each box of host memory that a thread names is a block of the trace, which is
//! stored to whenever the program's bytes there have changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::super::log::Call;
use super::super::wire::Word;
use super::arguments::narrow;
use super::knowledge::Node;
use super::{Converted, Converter, Unfit};
use crate::trace::{Blob, Data, Id, MapMode, Op, Pointer, Span, Strided};
use crate::validate::MAX_OBJECT_BYTES;

/// A block keeps its pointer's distance from a multiple of this.
const ALIGNMENT: u64 = 128;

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
    /// The start and end of each block without gaps that a read is filling.
    filling: BTreeMap<(u64, usize), u64>,
    /// Reads and maps that the host has not yet seen complete, each with its call.
    awaited: HashMap<Node, (Word, Delivery)>,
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
    Mapping(Id),
}

#[derive(Clone, Copy)]
pub struct Mapping {
    pub id: Id,
    pub context: Id,
    pub mode: MapMode,
    pub node: Node,
}

impl Hosts {
    pub fn note_delivery(&mut self, call: Word, bytes: Word) {
        self.delivered.insert(call, bytes);
    }

    pub fn expect(&mut self, node: Node, call: &Call, delivery: Delivery) {
        if let Delivery::Block(index) = delivery {
            let block = &mut self.blocks[index];
            (block.contents, block.pending_reads) = (0, block.pending_reads + 1);
            self.filling.extend(
                block.shape.is_contiguous().then_some((
                    (block.address + block.shape.start, index),
                    block.address + block.shape.end(),
                )),
            );
        }
        self.awaited.insert(node, (call.at, delivery));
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
        let before_end = self.hosts.filling.range(..(address + shape.end(), 0)).next_back();
        if shape.is_contiguous() && before_end.is_some_and(|(_, &end)| end > address + shape.start) {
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
        let Mapping { id, mode, node, .. } =
            self.hosts.mappings.get_mut(&(object, address)).and_then(Vec::pop).ok_or(Unfit)?;
        self.hosts.awaited.remove(&node);
        if mode.writes() && call.attachment != 0 && self.knowledge.is_complete(node) {
            let data = Data::Blob(self.blob(call.attachment));
            self.push(Op::Store { memory: id, data, part: None });
        }
        Ok(id)
    }

    /// The host now knows these commands to be complete, and so may look at what they have brought.
    pub(super) fn learn(&mut self, complete: &[Node]) {
        for node in self.knowledge.learn(complete) {
            let Some((call, delivery)) = self.hosts.awaited.remove(&node) else { continue };
            let bytes = self.hosts.delivered.remove(&call).unwrap_or(0);
            let (memory, part, shape) = match delivery {
                Delivery::Mapping(id) => (id, None, Strided::linear(0, self.log.bytes(bytes).len() as u64)),
                Delivery::Block(index) => {
                    let block = &mut self.hosts.blocks[index];
                    block.pending_reads -= 1;
                    if block.pending_reads > 0 {
                        continue;
                    }
                    block.contents = bytes;
                    self.hosts.filling.remove(&(block.address + block.shape.start, index));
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

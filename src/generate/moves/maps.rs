//! Maps, unmaps, and what the host does in between.

use crate::generate::Feature;
use crate::generate::builder::Builder;
use crate::generate::memory::Memory;
use crate::generate::order::Made;
use crate::generate::set::Set;
use crate::trace::{Command, Id, MapMode, Op, Place, Span, Strided, TransferCall};

#[derive(Clone, Copy)]
pub struct Mapping {
    pub id: Id,
    pub memory: usize,
    pub mode: MapMode,
    /// Its bytes within the root, from first to last.
    span: Span,
    /// The map, or a later transfer through the mapping: what the host must wait for before it looks.
    pub node: usize,
    used: bool,
}

impl Builder<'_> {
    /// A map that can be open alongside those that are.
    pub fn make_map(&mut self, mode: MapMode) -> Option<(Made, Mapping)> {
        let allows = |memory: &Memory| {
            (!mode.reads() || memory.flags.host_reads()) && (!mode.writes() || memory.flags.host_writes())
        };
        // Often an object that is mapped already.
        let again = self
            .mappings
            .last()
            .map(|open| open.memory)
            .filter(|&index| self.dice.one_in(2) && allows(&self.memories[index]));
        let index = again.or_else(|| {
            self.dice.find(self.memories.len(), |index| {
                self.memories[index].references > 0 && allows(&self.memories[index])
            })
        })?;
        let memory = self.memories[index];
        let (of, region, shape);
        if let Some(spec) = memory.image() {
            region = self.image_region(&[spec]);
            of = self.image_place(memory.id, &spec, region);
            shape = if memory.parent.is_some() { spec.pitched() } else { spec.packed() }.part(
                of.origin,
                region,
                spec.format.pixel_bytes(),
            );
        } else {
            // Programs map the same bytes again and again, and drivers keep what they staged for them.
            let run = memory
                .last_mapped
                .filter(|_| self.dice.one_in(2))
                .unwrap_or_else(|| self.byte_run(memory.size()));
            self.memories[index].last_mapped = Some(run);
            (of, region) = (Place::at(memory.id, run.offset), [run.size, 1, 1]);
            shape = Strided::linear(of.offset.into(), region[0].into());
        }
        let span = Span {
            offset: memory.span.offset + shape.start as u32,
            size: (shape.end() - shape.start) as u32,
        };
        let coexists = |open: &Mapping| {
            let alike = open.mode.writes() == mode.writes() && !memory.is_svm();
            self.memories[open.memory].root != memory.root
                || open.span.offset != span.offset
                    && (!self.aliases(open.memory, index)
                        || alike && !(mode.writes() && open.span.overlaps(span)))
        };
        if self.mappings.len() >= 4 || !self.mappings.iter().all(coexists) {
            return None;
        }
        let id = self.fresh_id();
        let made = Made::new(Command::Map { id, of, region, mode }, &[(index, mode.writes())]);
        Some((made, Mapping { id, memory: index, mode, span, node: 0, used: false }))
    }

    pub fn map(&mut self) -> Option<()> {
        let mode = self.dice.pick(&[
            MapMode::Read,
            MapMode::Read,
            MapMode::Write,
            MapMode::ReadWrite,
            MapMode::Invalidate,
        ]);
        let (made, mapping) = self.make_map(mode)?;
        let node = self.submit(made);
        self.mappings.push(Mapping { node, ..mapping });
        if self.known.done.contains(node) {
            self.use_mapping(self.mappings.len() - 1);
        }
        Some(())
    }

    pub fn use_some_mapping(&mut self) -> Option<()> {
        // Blocking is slow, so prefer a mapping that is ready.
        let index = self
            .dice
            .find(self.mappings.len(), |index| self.known.done.contains(self.mappings[index].node))?;
        self.use_mapping(index);
        Some(())
    }

    fn use_mapping(&mut self, index: usize) {
        let Mapping { id, memory, mode, span, node, used } = self.mappings[index];
        self.wait_for(node);
        self.mappings[index].used = true;
        let discarded = mode == MapMode::Invalidate && !used;
        if !discarded {
            self.push(Op::Check { memory: id, part: None });
        }
        if mode.writes() {
            let partial =
                self.memories[memory].image().is_none() && self.dice.one_in(if discarded { 16 } else { 2 });
            let size = self.dice.length(span.size);
            let (part, data) =
                (partial.then(|| Span { offset: self.dice.offset(span.size - size), size }), self.noise());
            self.push(Op::Store { memory: id, data, part });
        }
    }

    pub fn unmap(&mut self) -> Option<()> {
        let index = self.dice.find(self.mappings.len(), |_| true)?;
        let Mapping { mode, used, node, .. } = self.mappings[index];
        // Some unmaps follow their map in the queue alone, with the host never waiting.
        if used && !self.known.done.contains(node)
            || !used && (mode == MapMode::Invalidate || !self.dice.one_in(5))
        {
            self.use_mapping(index);
        }
        let made = self.make_unmap(index);
        self.submit(made);
        Some(())
    }

    /// An unmap counts as a write, so that no later map is live at the same address as this one (G-10).
    pub fn make_unmap(&mut self, index: usize) -> Made {
        let mapping = self.mappings.swap_remove(index);
        Made {
            after: Set::of(mapping.node),
            ..Made::new(Command::Unmap(mapping.id), &[(mapping.memory, true)])
        }
    }

    /// A read into a mapping, or a write from one.
    pub fn mapped_transfer(&mut self) -> Option<()> {
        let index = self
            .dice
            .find(self.mappings.len(), |index| self.memories[self.mappings[index].memory].is_buffer())?;
        let mapping = self.mappings[index];
        let (root, writes) =
            (self.memories[mapping.memory].root, !mapping.mode.writes() || self.dice.one_in(2));
        let buffer = self.choose_for_host(writes, |memory| memory.is_buffer() && memory.root != root)?;
        self.use_mapping(index);
        let made = self.transfer_through(mapping.id, mapping.span.size, buffer, writes);
        self.mappings[index].node = self.submit(made);
        Some(())
    }

    /// A read or write of a buffer whose host side is existing memory of `size` bytes.
    pub fn transfer_through(
        &mut self,
        host: Id,
        size: u32,
        (index, buffer): (usize, Memory),
        writes: bool,
    ) -> Made {
        use TransferCall::*;
        let (most, sides) = (buffer.size().min(size), [(host, size), (buffer.id, buffer.size())]);
        let rect = self.has(Feature::Rect) && self.dice.one_in(3);
        let region = if rect { self.rect_region(most) } else { [self.byte_count(most), 1, 1] };
        let [host, place] = sides.map(|(id, size)| {
            if rect {
                self.rect_in(id, region, size)
            } else {
                Place::at(id, self.dice.offset(size - region[0]))
            }
        });
        let command = match writes {
            true => Command::Transfer {
                call: if rect { WriteBufferRect } else { WriteBuffer },
                from: host,
                to: place,
                region,
            },
            false => Command::Transfer {
                call: if rect { ReadBufferRect } else { ReadBuffer },
                from: place,
                to: host,
                region,
            },
        };
        Made::new(command, &[(index, writes)])
    }
}

//! Commands on buffers.

use crate::generate::Feature;
use crate::generate::builder::Builder;
use crate::generate::memory::Memory;
use crate::generate::mix::Mix;
use crate::generate::order::Made;
use crate::profile::Capability;
use crate::trace::{Command, Id, Ids, Op, Place, Pointer, Span, Strided, TransferCall};

impl Builder<'_> {
    /// A transfer between `memories[index]` at `place` and new host memory, which has `host_bytes` and is
    /// addressed like `host`.
    pub fn host_transfer(
        &mut self,
        call: TransferCall,
        (index, place): (usize, Place),
        host: Place,
        region: [u32; 3],
        host_bytes: u32,
        writes: bool,
    ) -> Made {
        let alignment = self.memories[index].image().map_or(1, |spec| spec.format.pixel_bytes());
        let shared = (writes && host_bytes <= Mix::SMALL && self.dice.percent(70))
            .then(|| self.shared_source(host_bytes, alignment));
        let Pointer { memory, offset } = shared.unwrap_or_else(|| self.host_block(host_bytes, alignment));
        let host = Place { memory, offset, ..host };
        let (from, to) = if writes { (host, place) } else { (place, host) };
        let made = Made::new(Command::Transfer { call, from, to, region }, &[(index, writes)]);
        Made {
            read_into: (!writes).then_some(memory),
            source: (writes && shared.is_none()).then_some(memory),
            ..made
        }
    }

    fn shared_source(&mut self, bytes: u32, alignment: u32) -> Pointer {
        let size = Mix::SMALL + 256;
        let memory = self.known.shared_source.unwrap_or_else(|| {
            let data = self.noise();
            self.define(|id| Op::Host { id, size, data })
        });
        self.known.shared_source = Some(memory);
        Pointer { memory, offset: self.dice.between(0, (size - bytes) / alignment) * alignment }
    }

    /// Reads or writes all of any kind of memory.
    pub fn whole_transfer(&mut self, index: usize, writes: bool) -> Made {
        use TransferCall::*;
        let memory = self.memories[index];
        let (call, region, bytes) = match memory.image() {
            Some(spec) => {
                (if writes { WriteImage } else { ReadImage }, spec.size, spec.packed().bytes() as u32)
            }
            None if memory.is_svm() => (SvmMemcpy, [memory.size(), 1, 1], memory.size()),
            None => (if writes { WriteBuffer } else { ReadBuffer }, [memory.size(), 1, 1], memory.size()),
        };
        self.host_transfer(call, (index, Place::at(memory.id, 0)), Place::default(), region, bytes, writes)
    }

    /// Gives new memory known contents, if the mix has a command that can.
    pub fn initialize(&mut self, index: usize) {
        let memory = self.memories[index];
        let made = if memory.flags.host_writes() && self.has(Feature::Write) {
            self.whole_transfer(index, true)
        } else if self.has(Feature::Fill) {
            let (region, pattern_size) = match memory.image() {
                Some(spec) => (spec.size, spec.format.pixel_bytes()),
                None => ([memory.size(), 1, 1], 1 << memory.size().trailing_zeros().min(7)),
            };
            Made::new(
                Command::Fill { to: Place::at(memory.id, 0), region, pattern: self.noise(), pattern_size },
                &[(index, true)],
            )
        } else {
            return;
        };
        self.submit(made);
    }

    /// Memory that a read or write command may use.
    pub fn choose_for_host(
        &mut self,
        writes: bool,
        test: impl Fn(&Memory) -> bool,
    ) -> Option<(usize, Memory)> {
        self.choose(writes, |this, _, memory| {
            this.transfers(writes)
                && test(memory)
                && if writes { memory.flags.host_writes() } else { memory.flags.host_reads() }
        })
    }

    pub fn linear_host_transfer(
        &mut self,
        call: TransferCall,
        (index, memory): (usize, Memory),
        writes: bool,
    ) -> Made {
        let Span { offset, size } = if !writes && self.dice.one_in(2) {
            Span::whole(memory.size())
        } else {
            self.byte_run(memory.size())
        };
        let place = Place::at(memory.id, offset);
        self.host_transfer(call, (index, place), Place::default(), [size, 1, 1], size, writes)
    }

    pub fn read(&mut self) -> Option<Made> {
        let chosen = self.choose_for_host(false, Memory::is_buffer)?;
        Some(self.linear_host_transfer(TransferCall::ReadBuffer, chosen, false))
    }

    pub fn write(&mut self) -> Option<Made> {
        let chosen = self.choose_for_host(true, Memory::is_buffer)?;
        Some(self.linear_host_transfer(TransferCall::WriteBuffer, chosen, true))
    }

    /// A source and a destination that are one object, or share no memory.
    pub fn choose_pair(&mut self, test: impl Fn(&Memory) -> bool) -> Option<[(usize, Memory); 2]> {
        let source = self.choose(false, |_, _, memory| test(memory))?;
        let same = self.dice.one_in(5) && self.is_usable(source.0, true);
        let apart = |this: &Self, index, memory: &Memory| test(memory) && !this.aliases(index, source.0);
        let target = if same { source } else { self.choose(true, apart)? };
        Some([source, target])
    }

    pub fn linear_copy(&mut self, call: TransferCall, test: impl Fn(&Memory) -> bool) -> Option<Made> {
        let [(from_index, source), (to_index, target)] = self.choose_pair(test)?;
        let (size, offsets);
        if from_index == to_index {
            size = self.byte_count(Some(source.size() / 2).filter(|&half| half > 0)?);
            let low = self.dice.offset(source.size() - 2 * size);
            let high = low + size + self.dice.offset(source.size() - 2 * size - low);
            offsets = self.dice.pick(&[[low, high], [high, low]]);
        } else {
            size = self.byte_count(source.size().min(target.size()));
            offsets = [source, target].map(|memory| self.dice.offset(memory.size() - size));
        }
        let command =
            Command::linear(call, Place::at(source.id, offsets[0]), Place::at(target.id, offsets[1]), size);
        Some(Made::new(command, &[(from_index, false), (to_index, true)]))
    }

    pub fn copy(&mut self) -> Option<Made> {
        self.linear_copy(TransferCall::CopyBuffer, Memory::is_buffer)
    }

    pub fn linear_fill(&mut self, test: impl Fn(&Memory) -> bool) -> Option<Made> {
        let (index, memory) = self.choose(true, |this, _, memory| this.has(Feature::Fill) && test(memory))?;
        let pattern_size = 1 << self.dice.between(0, memory.size().ilog2().min(7));
        let patterns = memory.size() / pattern_size;
        let count = (self.byte_count(memory.size()) / pattern_size).max(1);
        let to = Place::at(memory.id, self.dice.offset(patterns - count) * pattern_size);
        // Drivers look for patterns that a memset can write.
        let pattern = match self.dice.below(16) {
            0 => crate::trace::Data::Bytes([0].into()),
            1 => crate::trace::Data::Bytes(self.noise().to_vec(self.dice.pick(&[1, 2, 4])).into()),
            _ => self.noise(),
        };
        Some(Made::new(
            Command::Fill { to, region: [count * pattern_size, 1, 1], pattern, pattern_size },
            &[(index, true)],
        ))
    }

    pub fn fill(&mut self) -> Option<Made> {
        self.linear_fill(Memory::is_buffer)
    }

    fn host_rect(&mut self, call: TransferCall, writes: bool) -> Option<Made> {
        let (index, memory) = self.choose_for_host(writes, Memory::is_buffer)?;
        let region = self.rect_region(memory.size());
        let place = self.rect_in(memory.id, region, memory.size());
        let pitches = self.pitches(region, 1);
        let shape = Strided::new(region, 1, pitches.0, pitches.1);
        let spare = if shape.slice_pitch <= 512 {
            self.dice.pick(&[0, 2 * shape.slice_pitch])
        } else {
            2 * shape.row_pitch.min(512)
        };
        let bytes = (shape.padded_end() + spare) as u32;
        let host = self.rect_at(Id::MAIN, region, pitches, bytes)?;
        Some(self.host_transfer(call, (index, place), host, region, bytes, writes))
    }

    pub fn read_rect(&mut self) -> Option<Made> {
        self.host_rect(TransferCall::ReadBufferRect, false)
    }

    pub fn write_rect(&mut self) -> Option<Made> {
        self.host_rect(TransferCall::WriteBufferRect, true)
    }

    pub fn copy_rect(&mut self) -> Option<Made> {
        let [(from_index, source), (to_index, target)] = self.choose_pair(Memory::is_buffer)?;
        let (region, from, to);
        if from_index == to_index {
            region = self.rect_region(source.size().div_ceil(2));
            (from, to) = (0..8).find_map(|_| {
                let pitches = self.pitches(region, 1);
                let [from, to] = [(); 2].map(|()| self.rect_at(source.id, region, pitches, source.size()));
                let shape = |place: Place| Strided::new(region, 1, pitches.0, pitches.1).at(place.origin, 1);
                from.zip(to).filter(|&(from, to)| shape(from).surely_disjoint(&shape(to)))
            })?;
        } else {
            region = self.rect_region(source.size().min(target.size()));
            [from, to] = [source, target].map(|memory| self.rect_in(memory.id, region, memory.size()));
        }
        let command = Command::Transfer { call: TransferCall::CopyBufferRect, from, to, region };
        Some(Made::new(command, &[(from_index, false), (to_index, true)]))
    }

    pub fn migrate(&mut self) -> Option<Made> {
        let migrates_svm = self.profile.has(Capability::OpenCl21);
        let (first, memory) = self.choose(true, |_, _, memory| migrates_svm || !memory.is_svm())?;
        let mut uses = vec![(first, true)];
        for _ in 0..self.dice.below(3) {
            let fits = |this: &Self, index, other: &Memory| {
                other.is_svm() == memory.is_svm() && uses.iter().all(|&(used, _)| !this.aliases(used, index))
            };
            let another = self.choose(true, fits);
            uses.extend(another.map(|(index, _)| (index, true)));
        }
        let objects: Ids = uses.iter().map(|&(index, _)| self.memories[index].id).collect();
        // Discarding leaves nothing to check, except in the rest of a sub-buffer's parent.
        let discard = self.dice.one_in(if memory.parent.is_some() { 6 } else { 24 });
        Some(Made::new(Command::Migrate { objects, to_host: self.dice.one_in(2), discard }, &uses))
    }
}

//! Calls with exactly one flaw. Each starts as a valid call, and then one thing is broken.

use strum::VariantArray;

use crate::generate::Feature;
use crate::generate::builder::Builder;
use crate::generate::memory::Memory;
use crate::trace::{
    Argument, Command, Enqueue, Flaw, Form, Function, Id, KernelOrigin, MapMode, MemFlags, NdRange, Op,
    Place, Scalar, TransferCall,
};

impl Builder<'_> {
    pub fn invalid_call(&mut self) -> Option<()> {
        // The flaws that most entry points have are drawn more often.
        let common = [Flaw::OutOfBounds, Flaw::OutOfBounds, Flaw::HostAccess, Flaw::Overlap];
        let flaw = if self.dice.one_in(3) { self.dice.pick(&common) } else { self.dice.pick(Flaw::VARIANTS) };
        let op = match flaw {
            Flaw::ConflictingFlags | Flaw::EmptyBuffer | Flaw::MisalignedOrigin => {
                self.invalid_creation(flaw)?
            }
            Flaw::OutOfBounds if self.has(Feature::SubBuffers) && self.dice.one_in(8) => {
                self.invalid_creation(flaw)?
            }
            Flaw::SetTwice => {
                let context = self.has(Feature::UserEvents).then_some(self.context)?;
                let event = self.define(|id| Op::UserEvent { id, context });
                self.push(Op::SetEvent { event, status: 0 });
                Op::SetEvent { event, status: 0 }
            }
            Flaw::ArgumentSize => {
                let value = self.dice.pick(&[Scalar::Ushort(1), Scalar::Ulong(1), Scalar::Double(1)]);
                Op::SetArg { kernel: self.spare_kernel()?, index: 2, value: Argument::Value(value) }
            }
            _ => {
                let (command, queue) = (self.invalid_command(flaw)?, self.any_queue());
                let mut enqueue = Enqueue::new(self.queues[queue].id, command);
                enqueue.event = self.dice.one_in(2).then(|| self.fresh_id());
                if flaw == Flaw::MixedContexts {
                    enqueue.wait.push(self.foreign_event());
                } else if self.dice.one_in(2) {
                    enqueue.wait.extend(self.some_event().map(|node| self.event_of(node)));
                }
                Op::Enqueue(enqueue)
            }
        };
        self.push(Op::Invalid(flaw, Box::new(op)));
        Some(())
    }

    /// A kernel with no arguments set, which nothing else uses.
    fn spare_kernel(&mut self) -> Option<Id> {
        let usable = self.has(Feature::Kernels) && self.context == Id::CONTEXT;
        usable.then(|| {
            self.define(|id| Op::Kernel { id, function: Function::Blend, origin: KernelOrigin::New })
        })
    }

    fn foreign_event(&mut self) -> Id {
        let context = if self.context == Id::CONTEXT { self.define(Op::Context) } else { Id::CONTEXT };
        let event = self.define(|id| Op::UserEvent { id, context });
        self.push(Op::SetEvent { event, status: 0 });
        event
    }

    fn invalid_creation(&mut self, flaw: Flaw) -> Option<Op> {
        let (id, context, flags) = (self.fresh_id(), self.context, MemFlags::default());
        if flaw == Flaw::ConflictingFlags || flaw == Flaw::EmptyBuffer && self.dice.one_in(2) {
            return Some(Op::Buffer {
                id,
                context,
                size: if flaw == Flaw::EmptyBuffer { 0 } else { 1 },
                flags,
                host: None,
            });
        }
        let wanted = self.has(Feature::SubBuffers);
        let (_, parent) = self.choose(false, |_, _, memory| {
            wanted && memory.is_buffer() && memory.parent.is_none() && memory.size() > 32
        })?;
        let (origin, size) = match flaw {
            Flaw::EmptyBuffer => (0, 0),
            Flaw::MisalignedOrigin => (self.dice.pick(&[1, 4, 16, 32]), 1),
            _ => {
                let origin = self.dice.between(0, (parent.size() - 1) / self.profile.alignment)
                    * self.profile.alignment;
                (origin, parent.size() - origin + 1)
            }
        };
        Some(Op::SubBuffer { id, parent: parent.id, origin, size, flags })
    }

    fn valid_command(&mut self) -> Option<Command> {
        let made = match self.dice.below(13) {
            0 => self.read(),
            1 => self.write(),
            2 if self.has(Feature::Copy) => self.copy(),
            3 => self.fill(),
            4 if self.has(Feature::Rect) => self.read_rect(),
            5 if self.has(Feature::Rect) => self.write_rect(),
            6 if self.has(Feature::Rect) => self.copy_rect(),
            7 if self.has(Feature::Map) && self.mappings.is_empty() => {
                self.make_map(MapMode::Read).map(|(made, _)| made)
            }
            8 => self.read_image(),
            9 => self.write_image(),
            10 if self.has(Feature::Copy) => self.copy_image(),
            11 if self.has(Feature::Copy) => self.copy_image_and_buffer(),
            12 if self.has(Feature::Fill) => self.fill_image(),
            _ => None,
        };
        // The driver cannot be asked to know the bounds of SVM.
        made.filter(|made| made.uses.iter().all(|&(index, _)| !self.memories[index].is_svm()))
            .map(|made| made.command)
    }

    fn invalid_command(&mut self, flaw: Flaw) -> Option<Command> {
        match flaw {
            Flaw::UnsetArgument => {
                return Some(Command::Launch {
                    kernel: self.spare_kernel()?,
                    range: NdRange::line(16, Some(16)),
                });
            }
            Flaw::HostAccess => return self.forbidden_host_access(),
            Flaw::FormatMismatch if !self.has(Feature::Copy) => return None,
            Flaw::FormatMismatch => {
                let (source_index, source, spec) = self.choose_image(false, |_, _| true)?;
                let root = self.memories[source_index].root;
                let (_, target, _) = self
                    .choose_image(true, |memory, other| other.format != spec.format && memory.root != root)?;
                return Some(Command::linear(
                    TransferCall::CopyImage,
                    Place::at(source.id, 0),
                    Place::at(target.id, 0),
                    1,
                ));
            }
            // A new context costs as much as many traces.
            Flaw::MixedContexts
                if !self.has(Feature::UserEvents) || self.context == Id::CONTEXT && !self.dice.one_in(16) =>
            {
                return None;
            }
            Flaw::WaitListCount if self.has(Feature::Markers) && self.dice.one_in(8) => {
                return Some(Command::Marker);
            }
            Flaw::WaitListCount if self.has(Feature::Barriers) && self.dice.one_in(8) => {
                return Some(Command::Barrier);
            }
            _ => {}
        }
        (0..4).find_map(|_| {
            let command = self.valid_command()?;
            self.break_command(flaw, command)
        })
    }

    fn forbidden_host_access(&mut self) -> Option<Command> {
        let writes = self.dice.one_in(2);
        let forbids =
            |memory: &Memory| if writes { !memory.flags.host_writes() } else { !memory.flags.host_reads() };
        let (index, memory) =
            self.choose(true, |this, _, memory| this.transfers(writes) && forbids(memory))?;
        if self.has(Feature::Map) && self.dice.one_in(3) && self.mappings.is_empty() {
            let mode =
                if writes { self.dice.pick(&[MapMode::Write, MapMode::Invalidate]) } else { MapMode::Read };
            return Some(Command::Map {
                id: self.fresh_id(),
                of: Place::at(memory.id, 0),
                region: [1; 3],
                mode,
            });
        }
        let mut command = self.whole_transfer(index, writes).command;
        if let Command::Transfer { call, .. } = &mut command
            && memory.is_buffer()
            && self.has(Feature::Rect)
            && self.dice.one_in(2)
        {
            *call = if writes { TransferCall::WriteBufferRect } else { TransferCall::ReadBufferRect };
        }
        Some(command)
    }

    fn break_command(&mut self, flaw: Flaw, mut command: Command) -> Option<Command> {
        let can_be_null = matches!(command, Command::Fill { .. })
            || matches!(command, Command::Transfer { .. }) && command.can_block();
        match (flaw, &mut command) {
            (Flaw::WaitListCount | Flaw::MixedContexts, _) => {}
            (Flaw::NullPointer, _) if can_be_null => {}
            (Flaw::OutOfBounds, Command::Transfer { call, from, to, region }) if from.memory != to.memory => {
                let side = self.dice.find(2, |side| !call.forms()[side].is_pointer())?;
                let element = [*from, *to]
                    .iter()
                    .find_map(|place| self.memory_named(place.memory)?.image())
                    .map_or(1, |spec| spec.format.pixel_bytes());
                self.push_past_end(
                    if side == 0 { from } else { to },
                    call.forms()[side] == Form::BufferRect,
                    *region,
                    element,
                    element,
                )?;
            }
            (Flaw::OutOfBounds, Command::Fill { to, region, pattern_size, .. }) => {
                self.push_past_end(to, false, *region, 1, *pattern_size)?
            }
            (Flaw::OutOfBounds, Command::Map { of, region, .. }) => {
                self.push_past_end(of, false, *region, 1, 1)?
            }
            (Flaw::EmptyRegion, Command::Transfer { call, from, to, region })
                if call.is_rect() && from.memory != to.memory =>
            {
                // With no width, a default row pitch would be 0 and make a given slice pitch wrong too.
                let first_axis = u32::from(from.slice_pitch | to.slice_pitch != 0);
                region[self.dice.between(first_axis, 2) as usize] = 0;
            }
            (
                Flaw::EmptyRegion,
                Command::Transfer {
                    call: TransferCall::ReadImage | TransferCall::WriteImage, region, ..
                }
                | Command::Map { region, .. },
            ) => region[0] = 0,
            (Flaw::BadPattern, Command::Fill { to, region, pattern_size, .. })
                if self.memory_named(to.memory)?.is_buffer() =>
            {
                match self.dice.below(3) {
                    0 if *pattern_size > 1 => region[0] -= 1,
                    1 if *pattern_size > 1 && to.offset > 0 => to.offset -= 1,
                    _ => {
                        *pattern_size =
                            Some(self.dice.pick(&[3, 12, 256])).filter(|size| *size <= region[0])?;
                        (to.offset, region[0]) = (0, *pattern_size);
                    }
                }
            }
            (
                Flaw::Overlap,
                Command::Transfer {
                    call:
                        call @ (TransferCall::CopyBuffer | TransferCall::CopyBufferRect | TransferCall::CopyImage),
                    from,
                    to,
                    region,
                },
            ) => {
                let (size, shift) = (self.memory_named(from.memory)?.size(), self.dice.offset(region[0] - 1));
                *to = *from;
                if *call == TransferCall::CopyBuffer {
                    let shifted = if from.offset + region[0] + shift <= size {
                        from.offset + shift
                    } else {
                        from.offset.saturating_sub(shift)
                    };
                    (if self.dice.one_in(2) { to } else { from }).offset = shifted;
                }
            }
            _ => return None,
        }
        Some(command)
    }

    fn memory_named(&self, id: Id) -> Option<Memory> {
        self.memories.iter().find(|memory| memory.id == id).copied()
    }

    /// Moves a place so that its region ends as little past the end as a multiple of `step` allows.
    fn push_past_end(
        &mut self,
        place: &mut Place,
        rect: bool,
        region: [u32; 3],
        element: u32,
        step: u32,
    ) -> Option<()> {
        let memory = self.memory_named(place.memory)?;
        if let Some(spec) = memory.image() {
            let axis = self.dice.index(spec.kind.axes());
            place.origin[axis] = spec.size[axis] - region[axis] + 1;
            return Some(());
        }
        let end = crate::trace::Strided::new(region, element, place.row_pitch, place.slice_pitch)
            .at(place.origin, 1)
            .end() as u32;
        let shift = (memory.size() - end + 1).next_multiple_of(step);
        if rect {
            place.origin[0] += shift;
        } else {
            place.offset = shift;
        }
        Some(())
    }
}

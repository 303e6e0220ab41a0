//! Commands, whether they are enqueued or recorded in a command buffer.

use cl3::layer as cl;

use super::super::log::Call;
use super::super::wire::Function::*;
use super::super::wire::Word;
use super::arguments::{Arguments, narrow};
use super::handles::{Class, Object};
use super::host::{Delivery, Mapping};
use super::{Converted, Converter, Outcome, Unfit};
use crate::trace::{
    Blob, ChannelType, Command, Data, Enqueue, Format, Id, Ids, MapMode, NdRange, Op, Place, Pointer,
    Strided, TransferCall,
};

pub fn enqueues(call: &Call) -> bool {
    call.lettered(b'E').is_some() || matches!(call.function, clEnqueueBarrier | clEnqueueWaitForEvents)
}

/// Whether the validator knows every reason for which this call may be refused. If it then finds none, the
/// refusal is the very thing to replay.
pub fn is_worth_keeping(call: &Call) -> bool {
    let is_of_arguments =
        call.end.is_some_and(|end| matches!(end.code, cl::CL_INVALID_VALUE | cl::CL_MEM_COPY_OVERLAP));
    is_of_arguments
        && matches!(call.function, clEnqueueCopyBuffer | clEnqueueCopyBufferRect | clEnqueueCopyImage)
}

impl Converter<'_> {
    pub(super) fn enqueue(&mut self, call: &Call, outcome: &mut Outcome) -> Converted {
        let queue = self.queue_of(call)?;
        let mut arguments = Arguments::of(call, self.log);
        arguments.word();
        let mut delivery = None;
        let command = self.command(call, arguments, &mut delivery)?;
        let mapped =
            if let Command::Map { id, mode, region, .. } = command { Some((id, mode, region)) } else { None };
        let writes = matches!(command, Command::Transfer { .. })
            && call.success().is_some_and(|end| end.attachment != 0);
        let node = self.submit(call, queue, command, outcome);
        if writes && self.knowledge.is_held(node) {
            self.hosts.held_writes.insert(call.at, node);
        }
        if let (Some((id, mode, region)), Class::Queue { context }) = (mapped, queue.class) {
            let (object, address) = match call.function {
                clEnqueueSVMMap => (0, call.arguments[3]),
                _ => (call.arguments[1], call.end.map_or(0, |end| end.result)),
            };
            // The pitches of a mapped image are the driver's, so this is the least that it covers.
            let element = if let Some(Object { class: Class::Image(format), .. }) = self.handles.find(object)
            {
                format.pixel_bytes()
            } else {
                1
            };
            let shape = Strided::linear(address as u64, Strided::new(region, element, 0, 0).bytes());
            self.hosts.add_mapping(object, address, Mapping { id, context, mode, node, shape });
            delivery = (mode != MapMode::Invalidate).then_some(Delivery::Mapping(id, shape));
        }
        delivery.into_iter().for_each(|delivery| self.hosts.expect(node, call, delivery));
        Ok(())
    }

    pub(super) fn enqueue_marker_for(&mut self, call: &Call, outcome: &mut Outcome) -> Converted {
        outcome.made.extend(call.success().and_then(|end| end.output).map(|event| (event, Object::LOST)));
        self.submit(call, self.queue_of(call)?, Command::Marker, outcome);
        Ok(())
    }

    fn queue_of(&self, call: &Call) -> Converted<Object> {
        match call.function {
            clEnqueueCommandBufferKHR => {
                match (self.log.words(call.arguments[1]), self.handles.object(call.arguments[2])?.class) {
                    (&[queue], _) | ([], Class::CommandBuffer { queue }) => self.handles.object(queue),
                    _ => Err(Unfit),
                }
            }
            _ => self.handles.object(call.arguments[0]),
        }
    }

    fn submit(&mut self, call: &Call, queue: Object, command: Command, outcome: &mut Outcome) -> usize {
        let (wait, nodes) = self.wait_list(call.lettered(b'L').unwrap_or(0));
        let (blocks, handle) =
            (call.lettered(b'b').is_some_and(|flag| flag != 0), call.lettered(b'E').filter(|&out| out != 0));
        let waits_after = blocks && !command.can_block();
        let event = (handle.is_some() || waits_after).then(|| self.fresh_id());
        let enqueued = self.knowledge.enqueue(queue.id, &command, nodes);
        self.push(Op::Enqueue(Enqueue {
            queue: queue.id,
            command,
            blocking: blocks && !waits_after,
            wait,
            event,
        }));
        if waits_after {
            self.push(Op::Wait(event.into_iter().collect()));
        }
        let node = enqueued.node;
        if let Some((handle, event)) = handle.and(call.success()).and_then(|end| end.output).zip(event) {
            outcome.made.push((handle, Object::new(event, Class::Event { node, queue: Some(queue.id) })));
        }
        outcome.completes.extend(blocks.then_some(node));
        outcome.enqueued = Some(enqueued);
        node
    }

    pub(super) fn record(&mut self, call: &Call) -> Converted {
        let mut arguments = Arguments::of(call, self.log);
        let into = self.handles.id(arguments.word())?;
        let command = self.command(call, arguments, &mut None)?;
        let points = self.log.bytes(call.lettered(b'l').unwrap_or(0)).as_chunks().0.iter();
        let wait = points.map(|&point| {
            self.handles.sync_points.get(&(into, u32::from_le_bytes(point) as Word)).copied().ok_or(Unfit)
        });
        let wait = wait.collect::<Converted<Ids>>()?;
        let point = call.success().and_then(|end| end.output).map(|number| {
            let id = self.fresh_id();
            self.handles.sync_points.insert((into, number), id);
            id
        });
        self.push(Op::Record { into, command, wait, point });
        Ok(())
    }

    /// `arguments` starts after the queue or the command buffer.
    fn command(
        &mut self,
        call: &Call,
        mut arguments: Arguments,
        delivery: &mut Option<Delivery>,
    ) -> Converted<Command> {
        let a = &mut arguments;
        Ok(match call.function {
            clEnqueueFillBuffer | clCommandFillBufferKHR | clEnqueueSVMMemFill | clCommandSVMMemFillKHR => {
                let (target, pattern, pattern_size) = (a.word(), Data::Blob(self.blob(a.word())), a.size()?);
                let to = match call.function {
                    clEnqueueFillBuffer | clCommandFillBufferKHR => {
                        Place::at(self.handles.id(target)?, a.size()?)
                    }
                    _ => self.svm_place(target)?,
                };
                match a.size()? {
                    0 => Command::Marker,
                    size => Command::Fill { to, region: [size, 1, 1], pattern, pattern_size },
                }
            }
            clEnqueueFillImage | clCommandFillImageKHR => {
                let Object { id, class: Class::Image(format), .. } = self.handles.object(a.word())? else {
                    return Err(Unfit);
                };
                let pattern = Data::Blob(Blob::new(pixel(format, bytemuck::cast_slice(a.list()))?));
                Command::Fill {
                    to: Place::origin(id, a.triple()?),
                    region: a.triple()?,
                    pattern,
                    pattern_size: format.pixel_bytes(),
                }
            }
            clEnqueueMapBuffer | clEnqueueMapImage | clEnqueueSVMMap => {
                let object =
                    (call.function != clEnqueueSVMMap).then(|| self.handles.id(a.word())).transpose()?;
                let mode = match a.word() as u64 {
                    cl::CL_MAP_READ => MapMode::Read,
                    cl::CL_MAP_WRITE => MapMode::Write,
                    cl::CL_MAP_WRITE_INVALIDATE_REGION => MapMode::Invalidate,
                    _ => MapMode::ReadWrite,
                };
                let (of, region) = match object {
                    Some(image) if call.function == clEnqueueMapImage => {
                        (Place::origin(image, a.triple()?), a.triple()?)
                    }
                    Some(buffer) => (Place::at(buffer, a.size()?), [a.size()?, 1, 1]),
                    None => (self.svm_place(a.word())?, [a.size()?, 1, 1]),
                };
                Command::Map { id: self.fresh_id(), of, region, mode }
            }
            clEnqueueUnmapMemObject => Command::Unmap(self.close_mapping(call, a.word(), a.word())?),
            clEnqueueSVMUnmap => Command::Unmap(self.close_mapping(call, 0, a.word())?),
            clEnqueueMigrateMemObjects | clEnqueueSVMMigrateMem => {
                let is_svm = call.function == clEnqueueSVMMigrateMem;
                let id = |&word: &Word| {
                    if is_svm { Ok(self.svm_place(word)?.memory) } else { self.handles.id(word) }
                };
                let (objects, flags) = (a.list().iter().map(id).collect::<Converted<_>>()?, a.word() as u64);
                // A trace migrates whole allocations, and must not discard more than the program did.
                let discard = !is_svm && flags & cl::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0;
                Command::Migrate { objects, to_host: flags & cl::CL_MIGRATE_MEM_OBJECT_HOST != 0, discard }
            }
            clEnqueueNDRangeKernel | clCommandNDRangeKernelKHR => {
                Command::Launch { kernel: self.launchable(a.word())?, range: range(a)? }
            }
            clEnqueueTask => Command::Task(self.launchable(a.word())?),
            clEnqueueMarker | clEnqueueMarkerWithWaitList => Command::Marker,
            clEnqueueBarrier
            | clEnqueueWaitForEvents
            | clEnqueueBarrierWithWaitList
            | clCommandBarrierWithWaitListKHR => Command::Barrier,
            clEnqueueCommandBufferKHR => Command::Run(self.handles.id(a.word())?),
            clEnqueueSVMFree => match (a.list(), a.word()) {
                (addresses, 0) => Command::Free(
                    addresses
                        .iter()
                        .map(|address| self.handles.svm.remove(address).and_then(|(id, _)| id).ok_or(Unfit))
                        .collect::<Converted<_>>()?,
                ),
                _ => return Err(Unfit),
            },
            _ => self.transfer(call, a, delivery)?,
        })
    }

    fn svm_place(&self, address: Word) -> Converted<Place> {
        let Pointer { memory, offset } = self.handles.svm_pointer(address)?.ok_or(Unfit)?;
        Ok(Place::at(memory, offset))
    }

    fn transfer(
        &mut self,
        call: &Call,
        a: &mut Arguments,
        delivery: &mut Option<Delivery>,
    ) -> Converted<Command> {
        use TransferCall::*;
        let kind = match call.function {
            clEnqueueSVMMemcpy | clCommandSVMMemcpyKHR => return self.svm_copy(call, a, delivery),
            function => {
                let name = format!("{function:?}");
                let is_it = |kind: &&TransferCall| {
                    [Some(kind.api()), kind.api().recorder()].iter().flatten().any(|api| api.name() == name)
                };
                *<TransferCall as strum::VariantArray>::VARIANTS.iter().find(is_it).ok_or(Unfit)?
            }
        };
        let first = self.handles.object(a.word())?;
        let on_host = kind.forms().iter().any(|form| form.is_pointer());
        let second = if on_host { Id::MAIN } else { self.handles.id(a.word())? };
        let (mut object, mut other) = (Place::at(first.id, 0), Place::at(second, 0));
        let region;
        match kind {
            ReadBuffer | WriteBuffer => (object.offset, region) = (a.size()?, [a.size()?, 1, 1]),
            CopyBuffer => (object.offset, other.offset, region) = (a.size()?, a.size()?, [a.size()?, 1, 1]),
            ReadBufferRect | WriteBufferRect | CopyBufferRect | CopyImage => {
                (object.origin, other.origin, region) = (a.triple()?, a.triple()?, a.triple()?)
            }
            ReadImage | WriteImage => (object.origin, region) = (a.triple()?, a.triple()?),
            CopyImageToBuffer => {
                (object.origin, region, other.offset) = (a.triple()?, a.triple()?, a.size()?)
            }
            CopyBufferToImage => {
                (object.offset, other.origin, region) = (a.size()?, a.triple()?, a.triple()?)
            }
            SvmMemcpy => return Err(Unfit),
        }
        if kind.is_rect() {
            (object.row_pitch, object.slice_pitch) = (a.size()?, a.size()?);
        }
        if kind.is_rect() || matches!(kind, ReadImage | WriteImage) {
            (other.row_pitch, other.slice_pitch) = (a.size()?, a.size()?);
        }
        if region[0] == 0 {
            return if call.has_failed() { Err(Unfit) } else { Ok(Command::Marker) };
        } else if on_host {
            let element = if let Class::Image(format) = first.class { format.pixel_bytes() } else { 1 };
            let (address, shape) = (
                a.word() as u64,
                Strided::new(region, element, other.row_pitch, other.slice_pitch).at(other.origin, 1),
            );
            Pointer { memory: other.memory, offset: other.offset } =
                self.host_side(call, address, shape, kind.is_host_write(), delivery)?;
        }
        let (from, to) = if kind.is_host_write() { (other, object) } else { (object, other) };
        Ok(Command::Transfer { call: kind, from, to, region })
    }

    fn host_side(
        &mut self,
        call: &Call,
        address: u64,
        shape: Strided,
        supplies: bool,
        delivery: &mut Option<Delivery>,
    ) -> Converted<Pointer> {
        if supplies {
            return self.source(call, address, shape, false);
        }
        let (pointer, target) = self.target(address, shape)?;
        *delivery = Some(target);
        Ok(pointer)
    }

    fn svm_copy(
        &mut self,
        call: &Call,
        a: &mut Arguments,
        delivery: &mut Option<Delivery>,
    ) -> Converted<Command> {
        let (to, from, size) = (a.word(), a.word(), a.size()?);
        let (target, source) = (self.handles.svm_pointer(to)?, self.handles.svm_pointer(from)?);
        if size == 0 {
            return Ok(Command::Marker);
        } else if target.or(source).is_none() {
            return Err(Unfit);
        }
        let mut side = |pointer: Option<Pointer>, address: Word, supplies: bool| {
            let on_host =
                || self.host_side(call, address as u64, Strided::linear(0, size.into()), supplies, delivery);
            pointer.map_or_else(on_host, Ok).map(|Pointer { memory, offset }| Place::at(memory, offset))
        };
        Ok(Command::linear(
            TransferCall::SvmMemcpy,
            side(source, from, true)?,
            side(target, to, false)?,
            size,
        ))
    }
}

fn range(a: &mut Arguments) -> Converted<NdRange> {
    let dimensions = u8::try_from(a.word()).map_err(|_| Unfit)?;
    let offset = Some(a.list())
        .filter(|list| !list.is_empty())
        .map(|list| [0, 1, 2].map(|axis| list.get(axis).map_or(0, |&offset| offset as u64)));
    let mut sizes = || {
        let list = a.list();
        let size = |axis: usize| list.get(axis).map_or(Ok(1), |&size| narrow(size));
        Ok((!list.is_empty()).then_some([size(0)?, size(1)?, size(2)?]))
    };
    Ok(NdRange { dimensions, global: sizes()?.unwrap_or([0, 1, 1]), offset, local: sizes()? })
}

/// A fill colour as it is stored.
fn pixel(format: Format, color: &[u32]) -> Converted<Vec<u8>> {
    let (channel, mut bytes) = (format.1, Vec::new());
    for &place in format.channels() {
        let bits = *color.get(place).ok_or(Unfit)?;
        let (float, most) = (f32::from_bits(bits), (channel.mask() >> 1).cast_signed());
        let stored = match channel {
            ChannelType::Uint8 | ChannelType::Uint16 | ChannelType::Uint32 => bits.min(channel.mask()),
            ChannelType::Int8 | ChannelType::Int16 | ChannelType::Int32 => {
                bits.cast_signed().clamp(-most - 1, most).cast_unsigned()
            }
            ChannelType::Unorm8 | ChannelType::Unorm16 => {
                (float.clamp(0.0, 1.0) * channel.mask() as f32).round_ties_even() as u32
            }
            // A trace fills with no other floats than these.
            ChannelType::Half | ChannelType::Float if !float.is_normal() && bits != 0 => return Err(Unfit),
            ChannelType::Half => half::f16::from_f32(float).to_bits().into(),
            ChannelType::Float => bits,
        };
        bytes.extend(&stored.to_le_bytes()[..channel.bytes() as usize]);
    }
    Ok(bytes)
}

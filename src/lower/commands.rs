//! Commands. An enqueue and a recording share the arguments between their heads and their wait lists.

use super::Arg::{self, *};
use super::constants::{map_flags, migration_flags};
use super::{Action, Call, Lowering, Sink};
use crate::trace::{
    self, Api, ChannelType, Command, Data, Enqueue, Flaw, Id, NdRange, Place, Pointer, TransferCall,
};

macro_rules! push {
    ($call:ident: $($arg:expr),+) => {{ $($call.args.push($arg);)+ }};
}

impl<'a, S: Sink> Lowering<'a, S> {
    fn api(&self) -> Api {
        self.plan.command_api(self.step).expect("the step has a command")
    }

    pub(super) fn enqueue(&mut self, enqueue: &'a Enqueue) -> Result<(), S::Stop> {
        let Enqueue { queue, ref command, blocking, ref wait, event } = *enqueue;
        let mut call = Call::new(self.api());
        if !matches!(command, Command::Run(_)) {
            push!(call: Handle(queue));
        }
        self.command(&mut call, command, Some(blocking));
        let count =
            if self.flaw == Some(Flaw::WaitListCount) { wait.is_empty().into() } else { wait.len() as u64 };
        push!(call: Number(count), Handles(wait), event.map_or(Null, |event| if self.flaw.is_some() { SpareEvent } else { EventOut(event) }));

        let &Command::Map { id: mapping, of, .. } = command else { return self.call(&mut call) };
        let mapped = self.plan.objects.memory(of.memory).expect("was validated");
        self.call(if mapped.is_svm() { &mut call } else { call.creating(mapping) })?;
        match mapped.host {
            _ if self.flaw.is_some() => Ok(()),
            _ if mapped.is_svm() => self.sink.take(Action::Alias { mapping, pointer: pointer_to(of) }),
            _ if mapped.image().is_some() => self.sink.take(Action::Pitches(self.view(mapping, None))),
            Some(host) => {
                let pointer = Pointer { offset: host.offset + of.offset, ..host };
                self.sink.take(Action::MappedAt { mapping, pointer })
            }
            None => Ok(()),
        }
    }

    pub(super) fn record(
        &mut self,
        into: Id,
        command: &'a Command,
        wait: &'a [Id],
        point: Option<Id>,
    ) -> Result<(), S::Stop> {
        let mut call = Call::new(self.api().recorder().expect("was validated"));
        // The launch has had its properties in every version.
        push!(call: Handle(into), Null, if matches!(command, Command::Launch { .. }) { Null } else { RecordProperties });
        self.command(&mut call, command, None);
        push!(call: Number(wait.len() as u64), SyncPoints(wait), point.map_or(Null, SyncPointOut), Null);
        self.call(&mut call)
    }

    /// `blocking` is `None` for a recording.
    fn command(&self, call: &mut Call<'a>, command: &'a Command, blocking: Option<bool>) {
        let api = self.api();
        match command {
            &Command::Transfer { call: kind, from, to, region } => {
                self.transfer(call, kind, from, to, region, blocking)
            }
            &Command::Fill { to, region, ref pattern, pattern_size } => {
                match self.plan.objects.image(to.memory) {
                    Some(spec) => {
                        let color = self.nullable(Color(color(spec.format, pattern)));
                        push!(call: Handle(to.memory), color, triple(to.origin), triple(region));
                    }
                    None => {
                        let (pattern, size) =
                            (self.nullable(Pattern(pattern, pattern_size)), number(pattern_size));
                        match api {
                            Api::clEnqueueSVMMemFill => push!(call: Address(pointer_to(to)), pattern, size),
                            _ => push!(call: Handle(to.memory), pattern, size, number(to.offset)),
                        }
                        push!(call: number(region[0]));
                    }
                }
            }
            &Command::Map { id, of, region, mode } => {
                let (blocking, flags) = (Blocking(blocking == Some(true)), Bits(map_flags(mode)));
                match api {
                    Api::clEnqueueSVMMap => {
                        push!(call: blocking, flags, Address(pointer_to(of)), number(region[0]))
                    }
                    Api::clEnqueueMapImage => {
                        push!(call: Handle(of.memory), blocking, flags, triple(of.origin), triple(region));
                        call.args.extend(if self.flaw.is_some() {
                            [SpareOut; 2]
                        } else {
                            [RowPitchOut(id), SlicePitchOut(id)]
                        });
                    }
                    _ => {
                        push!(call: Handle(of.memory), blocking, flags, number(of.offset), number(region[0]))
                    }
                }
            }
            &Command::Unmap(id) => {
                let mapping =
                    self.plan.objects.memory(id).and_then(|view| view.mapping()).expect("was validated");
                if api == Api::clEnqueueUnmapMemObject {
                    push!(call: Handle(mapping.of));
                }
                push!(call: Handle(id));
            }
            Command::Migrate { objects, to_host, discard } => {
                push!(call: Number(objects.len() as u64), Handles(objects));
                if api == Api::clEnqueueSVMMigrateMem {
                    push!(call: Null);
                }
                push!(call: Bits(migration_flags(*to_host, *discard)));
            }
            &Command::Launch { kernel, range: NdRange { dimensions, global, offset, local } } => {
                let (global, local) = (global.map(u64::from), local.map(|local| local.map(u64::from)));
                let sizes = |sizes: Option<[u64; 3]>| sizes.map_or(Null, |sizes| Sizes(sizes, dimensions));
                push!(call: Handle(kernel), number(dimensions.into()), sizes(offset), sizes(Some(global)), sizes(local));
            }
            &Command::Task(kernel) => push!(call: Handle(kernel)),
            Command::FreeWith { callback, allocations } => {
                push!(call: Number(allocations.len() as u64), Handles(allocations), Routine(*callback), Ticket(*callback))
            }
            Command::Marker | Command::Barrier => {}
            &Command::Run(buffer) => push!(call: Number(0), Null, Handle(buffer)),
            Command::Free(allocations) => {
                push!(call: Number(allocations.len() as u64), Handles(allocations), Null, Null)
            }
        }
    }

    fn transfer(
        &self,
        call: &mut Call<'a>,
        kind: TransferCall,
        from: Place,
        to: Place,
        region: [u32; 3],
        blocking: Option<bool>,
    ) {
        use TransferCall::*;
        let (object, host) = if kind.is_host_write() { (to, from) } else { (from, to) };
        let pointer = self.nullable(Address(pointer_to(host)));
        let (source, target, size) = (Handle(from.memory), Handle(to.memory), number(region[0]));
        let (handle, blocks) = (Handle(object.memory), Blocking(blocking == Some(true)));
        match kind {
            ReadBuffer | WriteBuffer => push!(call: handle, blocks, number(object.offset), size, pointer),
            ReadBufferRect | WriteBufferRect => {
                push!(call: handle, blocks, triple(object.origin), triple(host.origin), triple(region));
                push!(call: number(object.row_pitch), number(object.slice_pitch));
                push!(call: number(host.row_pitch), number(host.slice_pitch), pointer);
            }
            ReadImage | WriteImage => {
                push!(call: handle, blocks, triple(object.origin), triple(region));
                push!(call: number(host.row_pitch), number(host.slice_pitch), pointer);
            }
            CopyBuffer => push!(call: source, target, number(from.offset), number(to.offset), size),
            CopyBufferRect => {
                push!(call: source, target, triple(from.origin), triple(to.origin), triple(region));
                push!(call: number(from.row_pitch), number(from.slice_pitch), number(to.row_pitch), number(to.slice_pitch));
            }
            CopyImage => push!(call: source, target, triple(from.origin), triple(to.origin), triple(region)),
            CopyImageToBuffer => {
                push!(call: source, target, triple(from.origin), triple(region), number(to.offset))
            }
            CopyBufferToImage => {
                push!(call: source, target, number(from.offset), triple(to.origin), triple(region))
            }
            SvmMemcpy => {
                call.args.extend(blocking.map(Blocking));
                push!(call: pointer, Address(pointer_to(from)), size);
            }
        }
    }

    fn nullable(&self, arg: Arg<'a>) -> Arg<'a> {
        if self.flaw == Some(Flaw::NullPointer) { Null } else { arg }
    }
}

fn number(value: u32) -> Arg<'static> {
    Number(value.into())
}

fn triple(values: [u32; 3]) -> Arg<'static> {
    Sizes(values.map(u64::from), 3)
}

fn pointer_to(place: Place) -> Pointer {
    Pointer { memory: place.memory, offset: place.offset }
}

/// The colour that is stored as `pixel`. A float that need not survive is unknown to the model, and is
/// passed as 1, unless it is 0, so that the colour stays in range.
fn color(format: trace::Format, pixel: &Data) -> super::Color {
    use super::Color;
    let bits = format.unpack(&pixel.to_vec(format.pixel_bytes() as usize));
    let (channel, spare) = (format.1, 32 - 8 * format.1.bytes());
    match channel {
        ChannelType::Uint8 | ChannelType::Uint16 | ChannelType::Uint32 => Color::Unsigned(bits),
        ChannelType::Int8 | ChannelType::Int16 | ChannelType::Int32 => {
            Color::Signed(bits.map(|bits| (bits << spare).cast_signed() >> spare))
        }
        ChannelType::Unorm8 | ChannelType::Unorm16 => {
            Color::Float(bits.map(|bits| bits as f32 / channel.mask() as f32))
        }
        ChannelType::Half => Color::Float(
            bits.map(|bits| half::f16::from_bits(bits as u16))
                .map(|half| if half.is_normal() || half.to_bits() == 0 { half.to_f32() } else { 1.0 }),
        ),
        ChannelType::Float => Color::Float(
            bits.map(f32::from_bits)
                .map(|float| if float.is_normal() || float.to_bits() == 0 { float } else { 1.0 }),
        ),
    }
}

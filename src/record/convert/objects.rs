//! Creating contexts, queues, memory, samplers and command buffers.

use cl3::layer as cl;
use strum::VariantArray;

use super::super::log::Call;
use super::super::wire::Function::*;
use super::super::wire::Word;
use super::arguments::{Arguments, narrow};
use super::handles::{Class, Object};
use super::{Converted, Converter, Outcome, Unfit};
use crate::trace::{Devices, HostUse, Id, ImageKind, ImageSpec, MemFlags, Op, Pointer, Strided};

impl Converter<'_> {
    pub(super) fn object(&mut self, call: &Call, outcome: &mut Outcome) -> Converted {
        let mut arguments = Arguments::of(call, self.log);
        let (id, class) = match call.function {
            clCreateContext | clCreateContextFromType => (self.define(Op::Context), Class::Context),
            clCreateCommandQueue | clCreateCommandQueueWithProperties => self.queue(call, arguments)?,
            clCreateBuffer | clCreateBufferWithProperties => {
                let context = self.handles.id(arguments.word())?;
                if call.function == clCreateBufferWithProperties {
                    arguments.properties([])?;
                }
                let (flags, size) = (arguments.memory_flags()?, arguments.size()?);
                let host =
                    self.first_contents(call, flags, Strided::linear(arguments.word() as u64, size.into()))?;
                (self.define(|id| Op::Buffer { id, context, size, flags, host }), Class::Buffer)
            }
            clCreateSubBuffer => {
                let (parent, flags, _) =
                    (self.handles.id(arguments.word())?, arguments.memory_flags()?, arguments.word());
                let &[origin, size] = arguments.list() else { return Err(Unfit) };
                let (origin, size) = (narrow(origin)?, narrow(size)?);
                (self.define(|id| Op::SubBuffer { id, parent, origin, size, flags }), Class::Buffer)
            }
            clCreateImage | clCreateImageWithProperties | clCreateImage2D | clCreateImage3D => {
                self.image(call, arguments)?
            }
            clCreateSampler | clCreateSamplerWithProperties => {
                (self.sampler(call, arguments)?, Class::Sampler)
            }
            clCreateCommandBufferKHR => {
                let &[handle] = arguments.list() else { return Err(Unfit) };
                let (queue, [flags]) = (
                    self.handles.id(handle)?,
                    arguments.properties([cl::CL_COMMAND_BUFFER_FLAGS_KHR as u32])?,
                );
                let simultaneous = flags.unwrap_or(0) & 1 != 0;
                (
                    self.define(|id| Op::CommandBuffer { id, queue, simultaneous }),
                    Class::CommandBuffer { queue: handle },
                )
            }
            _ => return self.alter(call, arguments),
        };
        outcome.made.extend(call.success().map(|end| (end.result, Object::new(id, class))));
        Ok(())
    }

    fn alter(&mut self, call: &Call, mut arguments: Arguments) -> Converted {
        match call.function {
            clFinalizeCommandBufferKHR => self.push(Op::Finalize(self.handles.id(arguments.word())?)),
            clSetMemObjectDestructorCallback => {
                let memory = self.handles.id(arguments.word())?;
                self.define(|id| Op::Destructor { id, memory });
            }
            clSVMAlloc => {
                let (context, flags, size) =
                    (self.handles.id(arguments.word())?, arguments.word() as u64, arguments.word());
                // The host's stores to fine-grained memory cannot be seen.
                let kept = narrow(size).ok().filter(|_| flags & cl::CL_MEM_SVM_FINE_GRAIN_BUFFER == 0);
                let id = kept.map(|size| self.define(|id| Op::Svm { id, context, size, fine: false }));
                self.hosts.modelled_bytes += size as u64;
                self.handles.svm.extend(call.success().map(|end| (end.result, (id, size))));
                id.ok_or(Unfit)?;
            }
            clSVMFree => {
                if let Some((Some(id), _)) = self.handles.svm.remove(&call.arguments[1]) {
                    self.push(Op::Release(id));
                }
            }
            _ => return Err(Unfit),
        }
        Ok(())
    }

    fn queue(&mut self, call: &Call, mut arguments: Arguments) -> Converted<(Id, Class)> {
        let (context, handle) = (self.handles.id(arguments.word())?, arguments.word());
        let with_properties = call.function == clCreateCommandQueueWithProperties;
        // The other properties are hints.
        let listed = |list: &[Word]| {
            list.as_chunks()
                .0
                .iter()
                .find(|[name, _]| *name == cl::CL_QUEUE_PROPERTIES as Word)
                .map_or(0, |[_, bits]| *bits)
        };
        let bits = if with_properties { listed(arguments.list()) } else { arguments.word() } as u64;
        let devices = self.handles.devices.entry(context).or_default();
        let device = devices.iter().position(|&device| device == handle).unwrap_or(devices.len());
        if bits & cl::CL_QUEUE_ON_DEVICE != 0 || device > 1 {
            return Err(Unfit);
        }
        devices.extend((device == devices.len()).then_some(handle));
        if device == 1 {
            self.devices = Devices::Pair;
        }
        let [out_of_order, profiling] =
            [cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, cl::CL_QUEUE_PROFILING_ENABLE]
                .map(|bit| bits & bit != 0);
        let id = self.define(|id| Op::Queue {
            id,
            context,
            device: device as u8,
            out_of_order,
            profiling,
            with_properties,
        });
        self.knowledge.add_queue(id, out_of_order);
        Ok((id, Class::Queue { context }))
    }

    fn first_contents(&mut self, call: &Call, flags: MemFlags, shape: Strided) -> Converted<Option<Pointer>> {
        self.hosts.modelled_bytes += shape.bytes();
        match flags.host_ptr.filter(|host| host.takes_pointer()) {
            None => Ok(None),
            Some(_) if self.handles.svm_pointer(shape.start as Word)?.is_some() => Err(Unfit),
            Some(host) => {
                self.source(call, shape.start, Strided { start: 0, ..shape }, host == HostUse::Use).map(Some)
            }
        }
    }

    fn image(&mut self, call: &Call, mut arguments: Arguments) -> Converted<(Id, Class)> {
        let context = self.handles.id(arguments.word())?;
        if call.function == clCreateImageWithProperties {
            arguments.properties([])?;
        }
        let (flags, format) = (arguments.memory_flags()?, arguments.format()?);
        let mut next = || arguments.word();
        let (kind, size, pitches, buffer) = match call.function {
            clCreateImage2D => (ImageKind::D2, [next(), next(), 1], [next(), 0], 0),
            clCreateImage3D => (ImageKind::D3, [next(), next(), next()], [next(), next()], 0),
            _ => {
                let &[kind, width, height, depth, layers, row, slice, 0, buffer] = self.log.words(next())
                else {
                    return Err(Unfit);
                };
                let kind = *ImageKind::VARIANTS
                    .iter()
                    .find(|known| known.constant().value() as u32 == kind as u32)
                    .ok_or(Unfit)?;
                let size = match kind {
                    ImageKind::D1 | ImageKind::D1Buffer => [width, 1, 1],
                    ImageKind::D1Array => [width, layers, 1],
                    ImageKind::D2 => [width, height, 1],
                    ImageKind::D2Array => [width, height, layers],
                    ImageKind::D3 => [width, height, depth],
                };
                (kind, size, [row, if kind.has_slice_pitch() { slice } else { 0 }], buffer)
            }
        };
        let size = [narrow(size[0])?, narrow(size[1])?, narrow(size[2])?];
        let spec = ImageSpec {
            kind,
            format,
            size,
            row_pitch: narrow(pitches[0])?,
            slice_pitch: narrow(pitches[1])?,
        };
        let buffer = (buffer != 0).then(|| self.handles.id(buffer)).transpose()?;
        let host = self.first_contents(call, flags, spec.pitched().shifted(next() as u64))?;
        Ok((self.define(|id| Op::Image { id, context, spec, flags, host, buffer }), Class::Image(format)))
    }

    fn sampler(&mut self, call: &Call, mut arguments: Arguments) -> Converted<Id> {
        let context = self.handles.id(arguments.word())?;
        let [normalized, addressing, filter] = match call.function {
            clCreateSampler => [(); 3].map(|()| Some(arguments.word())),
            _ => arguments.properties([
                cl::CL_SAMPLER_NORMALIZED_COORDS,
                cl::CL_SAMPLER_ADDRESSING_MODE,
                cl::CL_SAMPLER_FILTER_MODE,
            ])?,
        };
        let (addressing, filter) = (
            addressing.map_or(Ok(cl::CL_ADDRESS_CLAMP), narrow)?,
            filter.map_or(Ok(cl::CL_FILTER_NEAREST), narrow)?,
        );
        Ok(self.define(|id| Op::Sampler {
            id,
            context,
            normalized: normalized != Some(0),
            addressing,
            filter,
        }))
    }
}

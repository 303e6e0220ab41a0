//! Creating, setting up, retaining and releasing objects.

use super::Arg::*;
use super::action::call;
use super::constants::{constant, memory_flags, queue_flags, svm_flags};
use super::{Action, Call, Lowering, Returns, Sink};
use crate::trace::{Api, Argument, CodeForm, Flaw, HostUse, Id, KernelOrigin, MemFlags, Op, Pointer, Span};
use crate::validate::{Kind, Plan};

impl<'a, S: Sink> Lowering<'a, S> {
    pub(super) fn create(&mut self, op: &'a Op) -> Result<(), S::Stop> {
        let conflicting = self.flaw == Some(Flaw::ConflictingFlags);
        let bits = |flags| Bits(memory_flags(flags, conflicting));
        match *op {
            Op::Context(id) => self
                .call(call!(clCreateContext, Null, DeviceCount, Devices, ErrorCallback, Null).creating(id)),
            Op::Queue { id, context, device, out_of_order, profiling, with_properties } => {
                let (context, device, flags) =
                    (Handle(context), Device(device), queue_flags(out_of_order, profiling));
                let mut create = match with_properties {
                    true => {
                        call!(clCreateCommandQueueWithProperties, context, device, QueueProperties(flags))
                    }
                    false => call!(clCreateCommandQueue, context, device, Bits(flags)),
                };
                self.call(create.creating(id))
            }
            Op::Buffer { id, context, size, flags, host } => {
                let mut create = call!(
                    clCreateBuffer,
                    Handle(context),
                    bits(flags),
                    Number(size.into()),
                    host.map_or(Null, Address)
                );
                self.call(create.creating(id))?;
                self.lend(id, flags, host, size)
            }
            Op::SubBuffer { id, parent, origin, size, flags } => {
                let (kind, region) =
                    (Name(constant!(CL_BUFFER_CREATE_TYPE_REGION)), Region(Span { offset: origin, size }));
                self.call(call!(clCreateSubBuffer, Handle(parent), bits(flags), kind, region).creating(id))
            }
            Op::Image { id, context, ref spec, flags, host, buffer } => {
                let (format, description) = (Format(spec.format), Description(spec, buffer));
                let mut create = call!(
                    clCreateImage,
                    Handle(context),
                    bits(flags),
                    format,
                    description,
                    host.map_or(Null, Address)
                );
                self.call(create.creating(id))?;
                self.lend(id, flags, host, spec.pitched().padded_end() as u32)
            }
            Op::Svm { id, context, size, fine } => {
                let mut allocate =
                    call!(clSVMAlloc, Handle(context), Bits(svm_flags(fine)), Number(size.into()), Number(0));
                allocate.returns = Returns::Allocation(id);
                self.call(&mut allocate)
            }
            Op::Program { id, context, source } => {
                self.call(
                    call!(clCreateProgramWithSource, Handle(context), Number(1), SourceText(source), Null)
                        .creating(id),
                )?;
                self.call(&mut call!(clBuildProgram, Handle(id), Number(0), Null, Text(""), Null, Null))
            }
            Op::Kernel { id, function, origin } => {
                let mut create = match origin {
                    KernelOrigin::Cached => return self.sink.take(Action::Cached { id, function }),
                    KernelOrigin::New => {
                        call!(clCreateKernel, CachedProgram(function.source()), Text(function.name()))
                    }
                    KernelOrigin::Program(program) => {
                        call!(clCreateKernel, Handle(program), Text(function.name()))
                    }
                    KernelOrigin::Clone(original) => call!(clCloneKernel, Handle(original)),
                };
                self.call(create.creating(id))
            }
            Op::UserEvent { id, context } => {
                self.call(call!(clCreateUserEvent, Handle(context)).creating(id))
            }
            Op::CommandBuffer { id, queue, simultaneous } => {
                let properties = if simultaneous { SimultaneousUse } else { Null };
                self.call(
                    call!(clCreateCommandBufferKHR, Number(1), OneHandle(queue), properties).creating(id),
                )
            }
            Op::ForeignProgram { id, context, ref program } => {
                let (context, code) = (Handle(context), &*program.code);
                let mut create = match program.form {
                    CodeForm::Source => call!(
                        clCreateProgramWithSource,
                        context,
                        Number(1),
                        CodeList(id, code),
                        SizeList(code.len())
                    ),
                    CodeForm::Il => {
                        call!(clCreateProgramWithIL, context, Code(id, code), Number(code.len() as u64))
                    }
                    CodeForm::Binary(_) => call!(
                        clCreateProgramWithBinary,
                        context,
                        DeviceCount,
                        Devices,
                        SizeList(code.len()),
                        CodeList(id, code),
                        Null
                    ),
                };
                self.call(create.creating(id))?;
                self.call(&mut call!(
                    clBuildProgram,
                    Handle(id),
                    Number(0),
                    Null,
                    Text(&program.options),
                    Null,
                    Null
                ))
            }
            Op::ForeignKernel { id, program, ref signature } => {
                self.call(call!(clCreateKernel, Handle(program), Text(&signature.name)).creating(id))
            }
            Op::Sampler { id, context, normalized, addressing, filter } => {
                let [normalized, addressing, filter] =
                    [normalized.into(), addressing, filter].map(|mode| Number(mode.into()));
                self.call(
                    call!(clCreateSampler, Handle(context), normalized, addressing, filter).creating(id),
                )
            }
            _ => unreachable!("not a creation"),
        }
    }

    fn lend(&mut self, object: Id, flags: MemFlags, host: Option<Pointer>, size: u32) -> Result<(), S::Stop> {
        match host.filter(|_| flags.host_ptr == Some(HostUse::Use) && self.flaw.is_none()) {
            Some(host) => self.sink.take(Action::Lend { host, size, object }),
            None => Ok(()),
        }
    }

    pub(super) fn set_argument(&mut self, kernel: Id, index: u8, value: Argument) -> Result<(), S::Stop> {
        let (kernel, index) = (Handle(kernel), Number(index.into()));
        let handle_size = Name(super::Constant(&(size_of::<usize>() as u64, "sizeof(cl_mem)")));
        let (size, value) = match value {
            Argument::Svm(pointer) => {
                return self.call(&mut call!(clSetKernelArgSVMPointer, kernel, index, Address(pointer)));
            }
            Argument::Memory(id) | Argument::Sampler(id) => (handle_size, HandleAt(Some(id))),
            Argument::NullHandle => (handle_size, HandleAt(None)),
            Argument::Null => (handle_size, Null),
            Argument::Local(bytes) => (Number(bytes.into()), Null),
            Argument::Value(scalar) => (Number(scalar.bytes().len() as u64), Value(scalar)),
        };
        self.call(&mut call!(clSetKernelArg, kernel, index, size, value))
    }
}

/// The functions that retain and release an object.
fn counting(plan: &Plan, id: Id) -> [Api; 2] {
    match plan.objects[id].kind {
        Kind::Context => [Api::clRetainContext, Api::clReleaseContext],
        Kind::Queue(_) => [Api::clRetainCommandQueue, Api::clReleaseCommandQueue],
        Kind::Memory(_) => [Api::clRetainMemObject, Api::clReleaseMemObject],
        Kind::Program(_) => [Api::clRetainProgram, Api::clReleaseProgram],
        Kind::Sampler => [Api::clRetainSampler, Api::clReleaseSampler],
        Kind::Kernel(_) | Kind::ForeignKernel(_) => [Api::clRetainKernel, Api::clReleaseKernel],
        Kind::Event(_) => [Api::clRetainEvent, Api::clReleaseEvent],
        Kind::CommandBuffer(_) => [Api::clRetainCommandBufferKHR, Api::clReleaseCommandBufferKHR],
        Kind::Undefined | Kind::Actor(_) | Kind::Signal(_) | Kind::SyncPoint { .. } => {
            unreachable!("has no count")
        }
    }
}

fn on_handle(api: Api, id: Id) -> Call<'static> {
    let mut call = Call::new(api);
    call.args.push(Handle(id));
    call
}

pub(super) fn retain(plan: &Plan, id: Id) -> Call<'static> {
    on_handle(counting(plan, id)[0], id)
}

/// The call that drops one reference to `id`.
pub fn release(plan: &Plan, id: Id) -> Call<'static> {
    if plan.objects.memory(id).is_some_and(|memory| memory.is_svm()) {
        let free = call!(clSVMFree, Handle(plan.objects[id].context), Handle(id));
        return Call { returns: Returns::Nothing, ..free };
    }
    on_handle(counting(plan, id)[1], id)
}

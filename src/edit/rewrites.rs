//! Simplifications that reach beyond one step.

use super::{remove, substitute};
use crate::trace::{
    Argument, Command, Data, Devices, Enqueue, Form, Format, Function, HostUse, Id, ImageKind, ImageSpec,
    KernelOrigin, MemFlags, Op, Place, Pointer, Scalar, Step, Trace, TransferCall,
};
use crate::validate::{Plan, validate};

/// The trace on one device, and with all its images of the plainest format and type.
pub fn overall_simplifications(trace: &Trace) -> impl Iterator<Item = Trace> + use<> {
    let mut single = Trace { devices: Devices::One, ..trace.clone() };
    for step in &mut single.steps {
        if let Op::Queue { device, .. } = &mut step.op {
            *device = 0;
        }
    }
    let mut flat = trace.clone();
    for step in &mut flat.steps {
        match &mut step.op {
            Op::Image { spec, buffer, .. } => {
                (spec.kind, spec.slice_pitch, *buffer) = (ImageKind::D2, 0, None)
            }
            Op::Kernel { function: Function::Load(kind) | Function::Store(kind), .. } => {
                *kind = ImageKind::D2
            }
            _ => {}
        }
    }
    [single, flat].into_iter().chain(validate(trace).ok().and_then(|plan| in_plain_format(&plan)))
}

/// Every pitch and offset keeps its number of pixels, and all other memory grows to make room.
fn in_plain_format(plan: &Plan) -> Option<Trace> {
    plan.needs.images.iter().find(|spec| spec.format != Format::RGBA8)?;
    let mut trace = plan.to_trace();
    let pixel_of = |id: Id| plan.objects.image(id).map(|spec| spec.format.pixel_bytes());
    let rescale = |bytes: &mut u32, pixel: u32| *bytes = (*bytes / pixel).saturating_mul(4);
    for step in &mut trace.steps {
        match step.op.inner_mut() {
            Op::Host { size, .. } | Op::Buffer { size, .. } | Op::SubBuffer { size, .. } => {
                *size = size.saturating_mul(4)
            }
            Op::Image { spec, host, .. } => {
                let pixel = std::mem::replace(&mut spec.format, Format::RGBA8).pixel_bytes();
                let offset = host.as_mut().map(|pointer| &mut pointer.offset);
                [&mut spec.row_pitch, &mut spec.slice_pitch]
                    .into_iter()
                    .chain(offset)
                    .for_each(|bytes| rescale(bytes, pixel));
            }
            Op::SetArg { kernel, index: 3, value }
                if matches!(plan.objects.kernel(*kernel)?.function, Function::Store(_)) =>
            {
                *value = Argument::Value(Scalar::Uint(0xff));
            }
            op => match op.command_mut() {
                Some(Command::Fill { to, pattern_size, .. }) if pixel_of(to.memory).is_some() => {
                    *pattern_size = 4
                }
                Some(Command::Transfer { from, to, .. })
                    if let Some(pixel) = pixel_of(from.memory).or(pixel_of(to.memory)) =>
                {
                    for place in [from, to] {
                        [&mut place.offset, &mut place.row_pitch, &mut place.slice_pitch]
                            .into_iter()
                            .for_each(|bytes| rescale(bytes, pixel));
                    }
                }
                _ => {}
            },
        }
    }
    Some(trace)
}

/// Traces in which step `index` is simpler, with the changes that this takes elsewhere.
pub(super) fn rewrites(plan: &Plan, index: usize) -> Vec<Trace> {
    let edited = |edit: &dyn Fn(&mut Trace)| {
        let mut trace = plan.to_trace();
        edit(&mut trace);
        trace
    };
    let earlier_queues = || {
        plan.trace.steps[..index]
            .iter()
            .filter_map(|step| if let Op::Queue { id, .. } = step.op { Some(id) } else { None })
    };
    match plan.trace.steps[index].op {
        Op::Record { .. } => with_own_source(plan, index).into_iter().collect(),
        Op::Context(id) => vec![edited(&|trace| substitute(trace, id, Id::CONTEXT))],
        Op::Queue { id, .. } => {
            earlier_queues().map(|other| edited(&|trace| substitute(trace, id, other))).collect()
        }
        Op::SubBuffer { id, parent, .. } => vec![edited(&|trace| substitute(trace, id, parent))],
        Op::Kernel { id, origin: KernelOrigin::Clone(original), .. } => {
            vec![edited(&|trace| substitute(trace, id, original))]
        }
        Op::Thread(id) | Op::Callback { id, .. } => vec![edited(&|trace| {
            trace.steps.iter_mut().filter(|step| step.by == id).for_each(|step| step.by = Id::MAIN);
            trace.steps.remove(index);
        })],
        Op::Enqueue(Enqueue { command: Command::Run(buffer), .. }) => {
            vec![edited(&|trace| unroll(trace, index, buffer))]
        }
        Op::Enqueue(Enqueue { ref command, blocking, queue, .. }) => {
            let unblocked = blocking.then(|| {
                edited(&|trace| {
                    if let Op::Enqueue(enqueue) = &mut trace.steps[index].op {
                        enqueue.blocking = false;
                    }
                    trace.steps.insert(index + 1, Step { by: trace.steps[index].by, op: Op::Finish(queue) });
                })
            });
            let memories = plan
                .memories(index)
                .filter(|_| !is_plain_read(command))
                .filter_map(|(id, _)| whole_read(plan, id, plan.trace.unused_id()));
            let instead = |(read, host): (Command, Op)| {
                edited(&|trace| {
                    trace.steps[index]
                        .op
                        .command_mut()
                        .into_iter()
                        .for_each(|command| *command = read.clone());
                    trace.steps.insert(index, Step { by: trace.steps[index].by, op: host.clone() });
                })
            };
            unblocked.into_iter().chain(memories.map(instead)).chain(with_own_source(plan, index)).collect()
        }
        _ => Vec::new(),
    }
}

/// For a copy within one object: the same copy from a new, plain object.
fn with_own_source(plan: &Plan, index: usize) -> Option<Trace> {
    let mut trace = plan.to_trace();
    let (host, by) = (trace.unused_id(), trace.steps[index].by);
    let Command::Transfer { from, to, .. } = trace.steps[index].op.command_mut()? else { return None };
    let (memory, id) = (
        plan.objects.memory(from.memory).filter(|memory| from.memory == to.memory && memory.is_object())?,
        Id(host.0 + 1),
    );
    let (context, flags) = (
        plan.objects[from.memory].context,
        MemFlags { host_ptr: Some(HostUse::Copy), ..MemFlags::default() },
    );
    let (size, pointer) = (memory.span.size, Some(Pointer { memory: host, offset: 0 }));
    let create = match memory.image() {
        Some(spec) => {
            let kind = if spec.kind == ImageKind::D1Buffer { ImageKind::D1 } else { spec.kind };
            Op::Image {
                id,
                context,
                spec: ImageSpec::tight(kind, spec.format, spec.size),
                flags,
                host: pointer,
                buffer: None,
            }
        }
        None => Op::Buffer { id, context, size, flags, host: pointer },
    };
    from.memory = id;
    trace.steps.splice(
        index..index,
        [Op::Host { id: host, size, data: Data::Noise(2) }, create].map(|op| Step { by, op }),
    );
    Some(trace)
}

fn is_plain_read(command: &Command) -> bool {
    matches!(command, Command::Transfer { call, .. } if matches!(call.forms(), [Form::Buffer | Form::Image, Form::Host | Form::HostRows]))
}

/// A read of all of a memory object into new host memory. If it fails as another command did, the fault
/// lies with the object, and every command on such an object shrinks to this one.
fn whole_read(plan: &Plan, id: Id, host: Id) -> Option<(Command, Op)> {
    let memory = plan.objects.memory(id).filter(|memory| memory.is_object())?;
    let (call, region, size) = match memory.image() {
        Some(spec) => (TransferCall::ReadImage, spec.size, spec.packed().bytes() as u32),
        None => (TransferCall::ReadBuffer, [memory.span.size, 1, 1], memory.span.size),
    };
    let read = Command::Transfer { call, from: Place::at(id, 0), to: Place::at(host, 0), region };
    Some((read, Op::Host { id: host, size, data: Data::Noise(0) }))
}

/// Enqueues the commands of a command buffer one by one.
fn unroll(trace: &mut Trace, index: usize, buffer: Id) {
    let Step { by, op: Op::Enqueue(run) } = trace.steps[index].clone() else { return };
    let commands: Vec<Step> = (trace.steps.iter())
        .filter_map(|step| match &step.op {
            Op::Record { into, command, .. } if *into == buffer => {
                Some(Op::Enqueue(Enqueue { command: command.clone(), event: None, ..run.clone() }))
            }
            _ => None,
        })
        .map(|op| Step { by, op })
        .collect();
    let marker = run.event.map(|_| Step { by, op: Op::Enqueue(Enqueue { command: Command::Marker, ..run }) });
    trace.steps.splice(index..=index, commands.into_iter().chain(marker));
    if !trace.steps.iter().any(|step| step.op.command() == Some(&Command::Run(buffer))) {
        remove(trace, |_, op| matches!(op, Op::CommandBuffer { id, .. } if *id == buffer));
    }
}

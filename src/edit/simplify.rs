//! Simpler forms of one step. Each leads towards a plainest form, so that the many traces of one bug
//! shrink to nearly the same program.

use super::remove;
use super::rewrites::rewrites;
use crate::trace::{
    Argument, Command, Data, Enqueue, Format, HostUse, Ids, ImageKind, ImageSpec, KernelOrigin, MapMode,
    MemFlags, NdRange, Op, Place, Stage, Trace, TransferCall,
};
use crate::validate::{Objects, Plan, validate};

/// Traces in which step `index` is simpler, the boldest first. They may need mending.
pub fn simplifications(plan: &Plan, index: usize) -> Vec<Trace> {
    let (trace, op) = (&*plan.trace, &plan.trace.steps[index].op);
    let mut candidates = rewrites(plan, index);
    for simpler in forms(op.inner(), &plan.objects).into_iter().filter(|simpler| simpler != op.inner()) {
        let mut candidate = trace.clone();
        *candidate.steps[index].op.inner_mut() = simpler;
        // Mending would give a marker the edges of the barrier that it replaces, and hide the barrier's part.
        if op.command() != Some(&Command::Barrier) || validate(&candidate).is_ok() {
            candidates.push(candidate);
        }
    }
    candidates.iter_mut().for_each(|candidate| remove(candidate, |_, _| false));
    candidates
}

/// Copies of `value` with one change each.
macro_rules! vary {
    ($value:expr, $pattern:pat, $($change:expr),+ $(,)?) => {
        vec![$({
            let mut copy = $value.clone();
            #[allow(unused_variables, irrefutable_let_patterns)]
            if let $pattern = &mut copy {
                $change;
            }
            copy
        }),+]
    };
}

fn without_one(ids: &Ids) -> impl Iterator<Item = Ids> {
    (0..ids.len()).map(|skipped| {
        ids.iter().enumerate().filter(|&(index, _)| index != skipped).map(|(_, &id)| id).collect()
    })
}

/// Each entry alone, and the list less each entry.
fn shorter(ids: &Ids) -> impl Iterator<Item = Ids> {
    ids.iter().map(|&id| Ids::from_slice(&[id])).chain(without_one(ids))
}

fn plainer_flags(flags: MemFlags) -> [MemFlags; 4] {
    let copied = flags.host_ptr.filter(|host| host.takes_pointer()).map(|_| HostUse::Copy);
    [
        MemFlags { host_ptr: copied, ..MemFlags::default() },
        MemFlags { access: None, ..flags },
        MemFlags { host_access: None, ..flags },
        MemFlags { host_ptr: copied, ..flags },
    ]
}

fn forms(op: &Op, objects: &Objects) -> Vec<Op> {
    let mut forms = match op {
        Op::Queue { .. } => vary!(
            op,
            Op::Queue { device, out_of_order, profiling, with_properties, .. },
            (*out_of_order, *profiling, *with_properties) = (false, false, false),
            *out_of_order = false,
            *profiling = false,
            *with_properties = false,
            *device = 0,
        ),
        Op::Buffer { .. } => {
            vary!(op, Op::Buffer { flags, host, .. }, (flags.host_ptr, *host) = (None, None))
        }
        &Op::SubBuffer { id, parent, size, flags, .. } => {
            vec![Op::Buffer { id, context: objects[parent].context, size, flags, host: None }]
        }
        Op::Image { .. } => vary!(
            op,
            Op::Image { spec, flags, host, buffer, .. },
            (flags.host_ptr, *host, *spec) =
                (None, None, ImageSpec::tight(spec.kind, spec.format, spec.size)),
            (*buffer, *spec) = (None, ImageSpec::tight(ImageKind::D2, spec.format, spec.size)),
            spec.kind = ImageKind::D2,
            spec.format = Format::RGBA8,
        ),
        Op::Svm { .. } => vary!(op, Op::Svm { fine, .. }, *fine = false),
        Op::Kernel { .. } => vary!(op, Op::Kernel { origin, .. }, *origin = KernelOrigin::Cached),
        Op::SetArg { value: Argument::Memory(_) | Argument::Svm(_) | Argument::NullHandle, .. } => {
            vary!(op, Op::SetArg { value, .. }, *value = Argument::Null)
        }
        Op::CommandBuffer { .. } => vary!(op, Op::CommandBuffer { simultaneous, .. }, *simultaneous = false),
        Op::Callback { .. } => vary!(op, Op::Callback { stage, .. }, *stage = Stage::Complete),
        Op::SetEvent { .. } => {
            vary!(op, Op::SetEvent { status, .. }, *status = 0, *status = (*status).max(-1))
        }
        Op::Wait(ids) => shorter(ids).map(Op::Wait).collect(),
        Op::Poll(ids) => shorter(ids).map(Op::Poll).collect(),
        Op::Record { wait, .. } => {
            let fewer = without_one(wait).flat_map(|ids| vary!(op, Op::Record { wait, .. }, *wait = ids));
            fewer.chain(vary!(op, Op::Record { point, .. }, *point = None)).collect()
        }
        Op::Enqueue(enqueue) => {
            let lists = [Ids::new()]
                .into_iter()
                .chain(shorter(&enqueue.wait))
                .map(|wait| Enqueue { wait, ..enqueue.clone() });
            let plainer = vary!(
                enqueue,
                Enqueue { command, blocking, event, .. },
                (*command, *blocking) = (Command::Marker, false),
                *event = None,
                *blocking = false
            );
            plainer.into_iter().chain(lists).map(Op::Enqueue).collect()
        }
        _ => Vec::new(),
    };
    if let Op::Buffer { flags, .. } | Op::SubBuffer { flags, .. } | Op::Image { flags, .. } = op {
        let with = |plainer| {
            vary!(
                op,
                Op::Buffer { flags, .. } | Op::SubBuffer { flags, .. } | Op::Image { flags, .. },
                *flags = plainer
            )
        };
        forms.extend(plainer_flags(*flags).into_iter().flat_map(with));
    }
    for plainer in op.command().map_or(Vec::new(), |command| commands(command, objects)) {
        let mut form = op.clone();
        if let Op::Enqueue(enqueue) = &mut form {
            enqueue.blocking &= plainer.can_block();
        }
        form.command_mut().into_iter().for_each(|command| *command = plainer.clone());
        forms.push(form);
    }
    forms
}

/// The plainest command that writes to a memory.
fn plain_fill(to: Place, region: [u32; 3], objects: &Objects) -> Command {
    let pattern = Data::Noise(1);
    match objects.image(to.memory) {
        Some(spec) => Command::Fill { to, region, pattern, pattern_size: spec.format.pixel_bytes() },
        None => {
            Command::Fill { to: first_byte(to, region), region: [region[0], 1, 1], pattern, pattern_size: 1 }
        }
    }
}

fn first_byte(place: Place, region: [u32; 3]) -> Place {
    let shape = crate::trace::Strided::new(region, 1, place.row_pitch, place.slice_pitch);
    Place::at(place.memory, shape.at(place.origin, 1).shifted(place.offset.into()).start as u32)
}

fn commands(command: &Command, objects: &Objects) -> Vec<Command> {
    match *command {
        Command::Transfer { call, from, to, region } => {
            let linear = match call {
                TransferCall::ReadBufferRect => Some(TransferCall::ReadBuffer),
                TransferCall::WriteBufferRect => Some(TransferCall::WriteBuffer),
                TransferCall::CopyBufferRect => Some(TransferCall::CopyBuffer),
                _ => None,
            };
            let linear = linear.map(|call| {
                Command::linear(call, first_byte(from, region), first_byte(to, region), region[0])
            });
            let bare = |place: Place| Place::at(place.memory, 0);
            let tight = |place: Place| Place { row_pitch: 0, slice_pitch: 0, ..place };
            let mut forms: Vec<_> = (!call.forms()[1].is_pointer() || call == TransferCall::SvmMemcpy)
                .then(|| plain_fill(to, region, objects))
                .into_iter()
                .collect();
            forms.extend(linear);
            forms.extend(vary!(
                command,
                Command::Transfer { from, to, region, .. },
                (*from, *to, *region) = (bare(*from), bare(*to), [1; 3]),
                (*from, *to) = (bare(*from), bare(*to)),
                (*from, *to) = (tight(*from), tight(*to)),
                // Two boxes in one object, side by side.
                (*from, *to, *region) = (bare(*from), Place::origin(to.memory, [1, 0, 0]), [1; 3]),
            ));
            forms
        }
        Command::Fill { .. } => vary!(
            command,
            Command::Fill { to, region, pattern_size, .. },
            (*to, *region, *pattern_size) = (Place::at(to.memory, 0), [1; 3], 1)
        ),
        Command::Map { .. } => vary!(
            command,
            Command::Map { of, region, mode, .. },
            (*of, *region) = (Place::at(of.memory, 0), [1; 3]),
            *mode = MapMode::Read
        ),
        Command::Migrate { ref objects, .. } => {
            let fewer = shorter(objects)
                .flat_map(|ids| vary!(command, Command::Migrate { objects, .. }, *objects = ids));
            fewer
                .chain(vary!(
                    command,
                    Command::Migrate { to_host, discard, .. },
                    *to_host = false,
                    *discard = false
                ))
                .collect()
        }
        Command::Launch { kernel, .. } => {
            let target = objects
                .kernel(kernel)
                .and_then(|kernel| kernel.last_target())
                .and_then(|id| Some((id, objects.memory(id)?)));
            let fill = target.map(|(id, memory)| {
                plain_fill(
                    Place::at(id, 0),
                    memory.image().map_or([memory.span.size, 1, 1], |spec| spec.size),
                    objects,
                )
            });
            let smaller = vary!(
                command,
                Command::Launch { range, .. },
                *range = NdRange::line(1, Some(1)),
                range.offset = None,
                range.global = range.local.unwrap_or(range.global),
                range.dimensions = 1,
            );
            fill.into_iter().chain(smaller).collect()
        }
        Command::Task(kernel) => vec![Command::Launch { kernel, range: NdRange::line(1, Some(1)) }],
        Command::FreeWith { callback, ref allocations } => {
            let fewer = shorter(allocations).map(|allocations| Command::FreeWith { callback, allocations });
            [Command::Free(allocations.clone())].into_iter().chain(fewer).collect()
        }
        Command::Free(ref allocations) => shorter(allocations).map(Command::Free).collect(),
        Command::Unmap(_) | Command::Marker | Command::Barrier | Command::Run(_) => Vec::new(),
    }
}

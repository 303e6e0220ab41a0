//! Finds the facts that hold of a step.

use super::{Fact, Facts};
use crate::trace::{
    Argument, Command, Devices, Enqueue, Format, Function, HostUse, Id, ImageKind, KernelOrigin, MapMode,
    NdRange, Op, Place, Stage, Strided,
};
use crate::validate::{Class, Plan, Role};

macro_rules! facts {
    ($($fact:ident if $condition:expr),* $(,)?) => {
        Facts::new() $(| if $condition { Fact::$fact.into() } else { Facts::new() })*
    };
}

/// The event or object that a query, callback or release is about.
pub fn subject(op: &Op) -> Option<Id> {
    match *op {
        Op::Query(id)
        | Op::Timestamps(id)
        | Op::Callback { event: id, .. }
        | Op::Destructor { memory: id, .. } => Some(id),
        _ => None,
    }
}

pub fn facts(plan: &Plan, index: usize) -> Facts {
    let step = plan.step(index);
    let role = plan.objects.actor(step.by).map(|actor| actor.role);
    let setting = facts! {
        InThread if step.by != Id::MAIN && role == Some(Role::Thread),
        InCallback if role != Some(Role::Thread),
        TwoDevices if plan.trace.devices != Devices::One,
    };
    let inherited = subject(&step.op)
        .and_then(|id| plan.creator(id))
        .map_or(Facts::new(), |creator| own_facts(plan, creator));
    setting | inherited | own_facts(plan, index)
}

fn own_facts(plan: &Plan, index: usize) -> Facts {
    let op = plan.step(index).op.inner();
    match op {
        Op::Enqueue(enqueue) => of_enqueue(plan, index, enqueue) | of_command(plan, index, &enqueue.command),
        Op::Record { into, command, wait, .. } => {
            let queue = plan.creator(*into).map_or(Facts::new(), |creator| own_facts(plan, creator));
            queue | of_command(plan, index, command) | facts!(WaitList if !wait.is_empty())
        }
        &Op::CommandBuffer { queue, simultaneous, .. } => {
            of_queue(plan, queue) | facts!(Simultaneous if simultaneous)
        }
        &Op::Queue { id, .. } => of_queue(plan, id),
        &Op::Flush(queue) | &Op::Finish(queue) => {
            let last_use = (0..index).rev().map(|step| &plan.step(step).op).find(|op| op.refers_to(queue));
            of_queue(plan, queue)
                | facts!(WhileHeld if holds_a_gate(plan, index, Some(queue)), AfterFlush if *op == Op::Finish(queue) && last_use == Some(&Op::Flush(queue)))
        }
        &Op::Buffer { id, .. } | &Op::SubBuffer { id, .. } | &Op::Image { id, .. } | &Op::Svm { id, .. } => {
            of_memory(plan, id) | of_size(plan.objects.memory(id).map_or(0, |memory| memory.span.size.into()))
        }
        &Op::Retain(id) | &Op::Release(id) => {
            let uses_it = |step: usize| {
                plan.step(step).op.refers_to(id)
                    || plan.memories(step).any(|(used, _)| used == id)
                    || plan.creator(id) == Some(step)
            };
            let pending = |step: usize| {
                matches!(plan.step(step).op, Op::Enqueue(_))
                    && uses_it(step)
                    && !plan.done_before_call(step, index)
            };
            let in_flight =
                index < plan.trace.steps.len() && (plan.creator(id).unwrap_or(0)..index).rev().any(pending);
            of_memory(plan, id) | of_queue(plan, id) | facts!(InFlight if in_flight)
        }
        Op::SetArg { value, .. } => {
            value.memory().map_or(Facts::new(), |id| of_memory(plan, id))
                | facts!(NullArgument if matches!(value, Argument::Null | Argument::NullHandle), LocalMemory if matches!(value, Argument::Local(_)))
        }
        Op::Wait(events) => {
            (of_list(plan, events, None) - Fact::WaitList)
                | facts!(WhileHeld if holds_a_gate(plan, index, None))
        }
        Op::UserEvent { .. } => Fact::UserEvent.into(),
        &Op::SetEvent { status, .. } => facts!(Failed if status < 0),
        &Op::Callback { event, stage, .. } => {
            facts!(EarlyStage if stage != Stage::Complete, Failed if plan.failed_event == Some(event))
        }
        Op::Poll(ids) => {
            let is_awaited = |&id: &Id| {
                plan.objects.event(id).is_some_and(|event| event.queue.is_some())
                    && plan.complete_at(id, index)
            };
            facts!(Status if true, AfterWait if plan.step(index).by == Id::MAIN && ids.first().is_some_and(is_awaited))
        }
        Op::Context(_) => Fact::OwnContext.into(),
        _ => Facts::new(),
    }
}

/// Whether an earlier command, of `queue` if one is given, is still held at this step.
fn holds_a_gate(plan: &Plan, index: usize, queue: Option<Id>) -> bool {
    let in_queue = |step: usize| matches!(&plan.step(step).op, Op::Enqueue(enqueue) if queue.is_none_or(|queue| queue == enqueue.queue));
    (0..index).rev().filter(|&step| in_queue(step)).take(16).any(|step| {
        plan.is_gated(step) && !plan.done_before_call(step, index) || plan.held_until(step, index)
    })
}

fn of_queue(plan: &Plan, id: Id) -> Facts {
    let Some(queue) = plan.objects.queue(id) else { return Facts::new() };
    facts! {
        OutOfOrder if queue.out_of_order,
        InOrder if !queue.out_of_order,
        Profiling if queue.profiling,
        OwnContext if plan.objects[id].context != Id::CONTEXT,
    }
}

fn of_list(plan: &Plan, events: &[Id], queue: Option<Id>) -> Facts {
    let queues = || events.iter().filter_map(|&id| plan.objects.event(id)?.queue);
    let home = queue.or_else(|| queues().next());
    facts! {
        WaitList if !events.is_empty(),
        SeveralEvents if events.len() > 1,
        LongList if events.len() > 4,
        CrossQueue if queues().any(|other| Some(other) != home),
    }
}

fn of_enqueue(plan: &Plan, index: usize, enqueue: &Enqueue) -> Facts {
    let is_open_barrier = |step: usize| {
        let in_queue = matches!(&plan.step(step).op, Op::Enqueue(Enqueue { queue, command: Command::Barrier, .. }) if *queue == enqueue.queue);
        in_queue && !plan.done_before_call(step, index)
    };
    // Another thread's call may come first, wherever the file has it.
    let alongside = (index + 1..plan.trace.steps.len())
        .filter(|&step| plan.step(step).by != plan.step(index).by && !plan.held_until(step, index));
    let fences = matches!(enqueue.command, Command::Marker | Command::Barrier) && enqueue.wait.is_empty();
    let is_out_of_order = plan.objects.queue(enqueue.queue).is_some_and(|queue| queue.out_of_order);
    of_queue(plan, enqueue.queue)
        | of_list(plan, &enqueue.wait, Some(enqueue.queue))
        | facts! {
            Blocking if enqueue.blocking,
            NoEvent if enqueue.event.is_none(),
            Gated if plan.is_gated(index),
            Collects if fences && is_out_of_order && plan.prerequisites(index).into_iter().any(|step| !plan.done_before_call(step, index)),
            AfterBarrier if enqueue.command == Command::Barrier && (0..index).rev().chain(alongside).any(is_open_barrier),
        }
}

fn of_size(bytes: u64) -> Facts {
    facts!(Bytes256 if bytes >= 256, Bytes4K if bytes >= 4 << 10, Bytes64K if bytes >= 64 << 10, Bytes1M if bytes >= 1 << 20)
}

fn of_memory(plan: &Plan, id: Id) -> Facts {
    let Some(memory) = plan.objects.memory(id) else { return Facts::new() };
    let is_sub_buffer =
        |id: Id| plan.objects.memory(id).is_some_and(|memory| memory.is_buffer() && memory.parent.is_some());
    let by_class = match memory.class {
        Class::Host { .. } => Facts::new(),
        Class::Mapping(_) => Fact::ThroughMapping.into(),
        Class::Buffer => facts!(SubBuffer if is_sub_buffer(id), HasViews if memory.has_views),
        Class::Svm { fine } => facts!(Svm if true, FineGrain if fine),
        Class::Image(spec) => facts! {
            Image if true,
            Image1d if spec.kind == ImageKind::D1,
            Image1dBuffer if spec.kind == ImageKind::D1Buffer,
            Image1dArray if spec.kind == ImageKind::D1Array,
            Image2dArray if spec.kind == ImageKind::D2Array,
            Image3d if spec.kind == ImageKind::D3,
            ImageFromBuffer if spec.kind == ImageKind::D2 && memory.parent.is_some(),
            SubBuffer if memory.parent.is_some_and(is_sub_buffer),
            PaddedImage if spec.row_pitch | spec.slice_pitch != 0,
            PixelSize if spec.format.pixel_bytes() != 4,
            OtherFormat if spec.format != Format::RGBA8,
        },
    };
    by_class
        | facts! {
            UseHostPtr if memory.uses_host_ptr(),
            Unaligned if memory.host.is_some_and(|pointer| !pointer.offset.is_multiple_of(128)),
            AllocHostPtr if matches!(memory.flags.host_ptr, Some(HostUse::Alloc | HostUse::AllocCopy)),
            AccessFlags if memory.flags.access.is_some(),
            HostAccessFlags if memory.flags.host_access.is_some(),
        }
}

fn is_moved(place: &Place) -> bool {
    place.offset != 0 || place.origin != [0; 3]
}

fn of_region(plan: &Plan, memories: [Id; 2], region: [u32; 3]) -> Facts {
    let element =
        memories.iter().find_map(|&id| plan.objects.image(id)).map_or(1, |spec| spec.format.pixel_bytes());
    of_size(Strided::new(region, element, 0, 0).bytes())
        | facts!(Rows if region[1] > 1, Slices if region[2] > 1)
}

fn of_command(plan: &Plan, index: usize, command: &Command) -> Facts {
    let memory = |id| of_memory(plan, id);
    match *command {
        Command::Transfer { call, from, to, region } => {
            let (source, target) = (memory(from.memory), memory(to.memory));
            let pitches = [from.row_pitch, from.slice_pitch, to.row_pitch, to.slice_pitch];
            let own = facts! {
                SameObject if from.memory == to.memory,
                FromSubBuffer if source.contains(Fact::SubBuffer),
                IntoSubBuffer if target.contains(Fact::SubBuffer),
                // Within one object one side must be moved, and which is of no account.
                SourceOffset if is_moved(&from) && from.memory != to.memory,
                Offset if is_moved(&to) && from.memory != to.memory,
                Pitched if pitches != [0; 4],
                DefaultPitch if call.is_rect() && pitches.contains(&0),
            };
            own | source | target | of_region(plan, [from.memory, to.memory], region)
        }
        Command::Fill { to, region, pattern_size, .. } => {
            let pattern_size = if plan.objects.image(to.memory).is_some() { 1 } else { pattern_size };
            memory(to.memory)
                | of_region(plan, [to.memory; 2], region)
                | facts!(Offset if is_moved(&to), Pattern2 if pattern_size >= 2, Pattern16 if pattern_size >= 16)
        }
        Command::Map { of, region, mode, .. } => {
            memory(of.memory)
                | of_region(plan, [of.memory; 2], region)
                | facts!(Offset if is_moved(&of), MapWrite if mode.writes(), MapInvalidate if mode == MapMode::Invalidate)
        }
        Command::Unmap(mapping) => {
            let map = plan.creator(mapping).and_then(|step| Some((step, plan.step(step).op.command()?)));
            map.map_or(Facts::new(), |(step, map)| of_command(plan, step, map))
        }
        Command::Migrate { ref objects, to_host, discard } => objects.iter().fold(
            facts!(ToHost if to_host, Discard if discard, SeveralObjects if objects.len() > 1),
            |all, &id| all | memory(id),
        ),
        Command::Launch { .. } | Command::Task(_) => {
            let (kernel, range) = command.launched().expect("is a launch");
            plan.memories(index).fold(of_launch(plan, index, kernel, &range), |all, (id, _)| all | memory(id))
        }
        Command::Run(buffer) => {
            let made = plan.creator(buffer).unwrap_or(0);
            let earlier = (made..index).rev().any(|step| plan.step(step).op.command() == Some(command));
            own_facts(plan, made) | facts!(RunAgain if earlier)
        }
        Command::Free(ref allocations) => facts!(SeveralObjects if allocations.len() > 1),
        Command::FreeWith { ref allocations, .. } => {
            facts!(WithCallback if true, SeveralObjects if allocations.len() > 1)
        }
        Command::Marker | Command::Barrier => Facts::new(),
    }
}

/// What a kernel's argument is at a step, if the trace has set it.
fn argument_at(plan: &Plan, step: usize, mut kernel: Id, position: u8) -> Option<Argument> {
    for op in (0..step).rev().map(|step| &plan.step(step).op) {
        match *op {
            Op::SetArg { kernel: set, index, value } if (set, index) == (kernel, position) => {
                return Some(value);
            }
            Op::Kernel { id, origin: KernelOrigin::Clone(original), .. } if id == kernel => kernel = original,
            _ => {}
        }
    }
    None
}

fn of_launch(plan: &Plan, index: usize, kernel: Id, range: &NdRange) -> Facts {
    let is_recorded = matches!(plan.step(index).op, Op::Record { .. });
    let change = (index..plan.step_count())
        .find(|&step| matches!(plan.step(step).op, Op::SetArg { kernel: set, .. } if set == kernel));
    let made = plan.creator(kernel).map(|step| &plan.step(step).op);
    let function = plan.objects.kernel(kernel).map(|kernel| kernel.function);
    let has_null_source = function == Some(Function::Blend)
        && matches!(argument_at(plan, index, kernel, 1), Some(Argument::Null | Argument::NullHandle));
    of_size(range.items())
        | facts! {
            Offset if range.offset.is_some_and(|offset| offset != [0; 3]),
            Rows if range.dimensions > 1,
            Slices if range.dimensions > 2,
            ArgumentsChange if change.is_some_and(|step| is_recorded || !plan.done_before_call(index, step)),
            WideOffset if range.offset.is_some_and(|offset| offset.iter().any(|offset| offset >> 31 != 0)),
            ManyArguments if function == Some(Function::Churn),
            NullArgument if has_null_source,
            NoItems if range.items() == 0,
            FreeLocalSize if range.local.is_none(),
            LocalMemory if matches!(function, Some(Function::Mirror | Function::Spread)),
            Cloned if matches!(made, Some(Op::Kernel { origin: KernelOrigin::Clone(_), .. })),
        }
}

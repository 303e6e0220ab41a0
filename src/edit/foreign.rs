//! Edits that take a recorded program's kernels and data out of a trace.

use std::collections::{BTreeMap, HashSet};

use super::{initialized, mended, remove, substitute, sweep};
use crate::trace::{
    Argument, Blob, Command, Data, Function, Id, KernelOrigin, NdRange, Op, Scalar, Step, Trace,
};
use crate::validate::Plan;

/// Enough to be seen, and few enough to be quick.
const MAX_ITEMS: u32 = 1 << 14;

/// The trace without the bytes that the program saw, which no longer hold once anything is edited.
pub fn without_sightings(mut trace: Trace, kept: impl Fn(usize) -> bool) -> Trace {
    for (_, step) in trace.steps.iter_mut().enumerate().filter(|(index, _)| !kept(*index)) {
        if let Op::Saw { memory, part, .. } = step.op {
            step.op = Op::Check { memory, part };
        }
    }
    trace
}

/// The trace with these bytes as what its checks saw.
pub fn with_sightings(trace: Trace, mut seen: BTreeMap<usize, Vec<u8>>) -> Trace {
    let mut trace = without_sightings(trace, |_| false);
    for (index, step) in trace.steps.iter_mut().enumerate() {
        if let (&Op::Check { memory, part }, Some(bytes)) = (&step.op, seen.remove(&index)) {
            step.op = Op::Saw { memory, data: Data::Blob(Blob::new(bytes)), part };
        }
    }
    trace
}

/// The trace with noise in place of the program's data.
pub fn with_noise(trace: &Trace) -> Trace {
    let mut trace = without_sightings(trace.clone(), |_| false);
    for (index, step) in trace.steps.iter_mut().enumerate() {
        let data = match &mut step.op {
            Op::Host { data, .. } | Op::Store { data, .. } => data,
            op => match op.command_mut() {
                Some(Command::Fill { pattern, .. }) => pattern,
                _ => continue,
            },
        };
        if let Data::Blob(_) = data {
            *data = Data::Noise(index as u32);
        }
    }
    trace
}

/// The trace with each recorded launch replaced by one of `blend` on the same buffers. Where a kernel may
/// write several, it is taken to write the first or the last.
pub fn with_own_kernels(plan: &Plan, writes_last: bool) -> Option<Trace> {
    let kernel = plan.trace.unused_id();
    let mut steps =
        vec![Step::from(Op::Kernel { id: kernel, function: Function::Blend, origin: KernelOrigin::Cached })];
    for (index, step) in plan.trace.steps.iter().enumerate() {
        let mut step = step.clone();
        if let Op::Buffer { flags, .. } | Op::SubBuffer { flags, .. } = &mut step.op {
            flags.access = None;
        }
        let is_recorded = matches!(step.op, Op::Record { .. });
        let is_foreign = |command: &&mut Command| {
            command.launched().is_some_and(|(kernel, _)| plan.objects.foreign_kernel(kernel).is_some())
        };
        if let Some(command) = step.op.command_mut().filter(is_foreign) {
            let words = |id: Id| {
                plan.objects
                    .memory(id)
                    .filter(|memory| memory.is_buffer())
                    .map_or(0, |memory| memory.span.size / 4)
            };
            let buffers: Vec<_> = plan.memories(index).filter(|&(id, _)| words(id) > 0).collect();
            let mut written = buffers.iter().filter(|(_, writes)| *writes).map(|&(id, _)| id);
            *command = match if writes_last { written.next_back() } else { written.next() } {
                None if is_recorded => Command::Barrier,
                None => Command::Marker,
                Some(target) => {
                    let storage = |id: Id| plan.objects.memory(id).map(|memory| memory.storage);
                    let source = buffers.iter().map(|&(id, _)| id).find(|&id| storage(id) != storage(target));
                    let values = [
                        Argument::Memory(target),
                        source.map_or(Argument::Null, Argument::Memory),
                        Argument::Value(Scalar::Uint(index as u32)),
                    ];
                    steps.extend(
                        (0..).zip(values).map(|(index, value)| Step {
                            by: step.by,
                            op: Op::SetArg { kernel, index, value },
                        }),
                    );
                    Command::Launch {
                        kernel,
                        range: NdRange::line(
                            words(target).min(source.map_or(MAX_ITEMS, words)).min(MAX_ITEMS),
                            Some(1),
                        ),
                    }
                }
            };
        }
        steps.push(step);
    }
    let mut trace = without_sightings(Trace { devices: plan.trace.devices, steps }, |_| false);
    remove(&mut trace, |_, op| matches!(op, Op::ForeignProgram { .. } | Op::Sampler { .. }));
    let contexts: Vec<Id> = trace
        .steps
        .iter()
        .filter_map(|step| if let Op::Context(id) = step.op { Some(id) } else { None })
        .collect();
    contexts.into_iter().for_each(|context| substitute(&mut trace, context, Id::CONTEXT));
    let trace = mended(trace, plan.grey)?.trace.into_owned();
    Some(initialized(&trace, |id| Data::Noise(id.0)).unwrap_or(trace))
}

/// The trace with only those commands and stores whose bytes can reach the check at `step`.
pub fn slice(plan: &Plan, step: usize) -> Option<Trace> {
    let before: Vec<usize> = plan.schedule().take_while(|&other| other != step).collect();
    let storages =
        |step: usize| plan.memories(step).filter_map(|(id, _)| Some(plan.objects.memory(id)?.storage.0));
    let (mut needed, mut kept): (HashSet<u32>, _) = (storages(step).collect(), HashSet::from([step]));
    for &earlier in before.iter().rev() {
        let mut written = plan.effects(earlier).iter().filter_map(|effect| effect.written()).peekable();
        let maps = matches!(plan.step(earlier).op.command(), Some(Command::Map { .. } | Command::Unmap(_)));
        if written.peek().is_some() && written.any(|region| needed.contains(&region.storage.0))
            || maps && storages(earlier).any(|storage| needed.contains(&storage))
        {
            needed.extend(storages(earlier));
            kept.insert(earlier);
        }
    }
    let mut trace = without_sightings(plan.to_trace(), |index| index == step);
    let acts = |op: &Op| {
        matches!(
            op,
            Op::Enqueue(_)
                | Op::Store { .. }
                | Op::Check { .. }
                | Op::Poll(_)
                | Op::Settle
                | Op::Query(_)
                | Op::Timestamps(_)
                | Op::Callback { .. }
        )
    };
    remove(&mut trace, |index, op| acts(op) && !kept.contains(&index));
    let mut trace = mended(trace, plan.grey)?.trace.into_owned();
    sweep(&mut trace);
    // Mending drops what it cannot order, and the bytes would then be others.
    let commands = kept.iter().filter(|&&step| matches!(plan.step(step).op, Op::Enqueue(_))).count();
    let is_whole = trace.steps.iter().filter(|step| matches!(step.op, Op::Enqueue(_))).count() == commands;
    mended(trace, plan.grey).map(|plan| plan.trace.into_owned()).filter(|_| is_whole)
}

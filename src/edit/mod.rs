//! Edits of traces, for the minimizer, for steering and for `replay --serialize`. An edit may leave a
//! trace undefined; [`mended`] then makes it legal again, so the edits themselves stay simple.

mod foreign;
mod mend;
mod neutralize;
mod numbers;
mod rewrites;
mod simplify;
mod variations;

pub use foreign::{slice, with_noise, with_own_kernels, with_sightings, without_sightings};
pub use mend::mended;
pub use neutralize::neutralized;
pub use numbers::{each_number, smaller_values};
pub use rewrites::overall_simplifications;
pub use simplify::simplifications;
pub use variations::{gated, initialized, serialized};

use std::collections::HashMap;

use crate::trace::{Command, Enqueue, Id, Ids, KernelOrigin, Op, Trace};

/// Removes the chosen steps and all that cannot do without them. Whatever waited for a removed command
/// now waits for what that command waited for.
pub fn remove(trace: &mut Trace, mut chosen: impl FnMut(usize, &Op) -> bool) {
    let mut defined = vec![false; trace.unused_id().index()];
    defined[..Id::FIRST.index()].fill(true);
    let mut bypasses: HashMap<Id, Ids> = HashMap::new();
    let mut index = 0;
    trace.steps.retain_mut(|step| {
        let is_chosen = chosen(index, &step.op);
        index += 1;
        let exists = |id: &Id| defined.get(id.index()) == Some(&true);
        let mut complete = !is_chosen && exists(&step.by);
        if let Some(wait) = wait_list(step.op.inner_mut()).filter(|wait| !wait.iter().all(exists)) {
            let mut mended = Ids::new();
            for id in
                wait.iter().flat_map(|id| bypasses.get(id).map_or(std::slice::from_ref(id), |list| list))
            {
                if exists(id) && !mended.contains(id) {
                    mended.push(*id);
                }
            }
            *wait = mended;
        }
        if let Some(list) = subjects(step.op.inner_mut()) {
            list.retain(|id| exists(id));
            complete &= !list.is_empty();
        }
        step.op.uses(&mut |id| complete &= exists(id));
        if complete {
            step.op.defines().for_each(|id| defined[id.index()] = true);
        } else if let Op::Enqueue(Enqueue { event: Some(id), wait, .. })
        | Op::Record { point: Some(id), wait, .. } = &step.op
        {
            bypasses.insert(*id, wait.clone());
        }
        complete
    });
}

fn wait_list(op: &mut Op) -> Option<&mut Ids> {
    match op {
        Op::Enqueue(Enqueue { wait, .. }) | Op::Record { wait, .. } => Some(wait),
        _ => None,
    }
}

/// A list without which the step has no point.
fn subjects(op: &mut Op) -> Option<&mut Ids> {
    match op {
        Op::Wait(ids) | Op::Poll(ids) => Some(ids),
        Op::Enqueue(Enqueue {
            command:
                Command::Migrate { objects: ids, .. }
                | Command::Free(ids)
                | Command::FreeWith { allocations: ids, .. },
            ..
        }) => Some(ids),
        _ => None,
    }
}

/// Removes the objects that no command or check needs, with the steps that only set them up.
pub fn sweep(trace: &mut Trace) {
    let mut needed = vec![false; trace.unused_id().index()];
    let mut unneeded = vec![false; trace.steps.len()];
    let is_needed = |needed: &[bool], id: Id| needed.get(id.index()) == Some(&true);
    // A launch needs only the last setting of each argument before it.
    let mut settled: Vec<(Id, u8)> = Vec::new();
    let mut written_to = Vec::new();
    for command in trace.steps.iter().filter_map(|step| step.op.inner().command()) {
        command.uses(&mut |id| written_to.push(*id));
    }
    for (index, step) in trace.steps.iter().enumerate().rev() {
        let op = &step.op;
        unneeded[index] = match op {
            _ if let Some(id) = op.made_object() => !is_needed(&needed, id),
            Op::SetArg { kernel, index, .. } | Op::SetBytes { kernel, index, .. } => {
                !is_needed(&needed, *kernel) || settled.contains(&(*kernel, *index))
            }
            // These go when their object does.
            Op::Flush(_)
            | Op::Finish(_)
            | Op::SetEvent { .. }
            | Op::Retain(_)
            | Op::Release(_)
            | Op::Finalize(_)
            | Op::Store { .. } => continue,
            Op::Check { memory, .. } | Op::Saw { memory, .. } if !written_to.contains(memory) => continue,
            _ => false,
        };
        match (op, op.inner().command()) {
            (&Op::SetArg { kernel, index, .. } | &Op::SetBytes { kernel, index, .. }, _) => {
                settled.push((kernel, index))
            }
            (&Op::Kernel { origin: KernelOrigin::Clone(kernel), .. }, _)
            | (_, Some(&Command::Launch { kernel, .. } | &Command::Task(kernel))) => {
                settled.retain(|&(other, _)| other != kernel)
            }
            _ => {}
        }
        if !unneeded[index] {
            op.uses(&mut |id| needed.get_mut(id.index()).into_iter().for_each(|needed| *needed = true));
        }
    }
    remove(trace, |index, _| unneeded[index]);
}

/// Makes every use of `old` one of `new`, and removes `old` with its retains and releases.
pub fn substitute(trace: &mut Trace, old: Id, new: Id) {
    trace.steps.retain(|step| {
        step.op != Op::Retain(old) && step.op != Op::Release(old) && step.op.defines().all(|id| id != old)
    });
    for step in &mut trace.steps {
        step.op.uses_mut(&mut |id| *id = if *id == old { new } else { *id });
    }
}

/// Numbers the ids in order of definition, so that equal programs are equal traces.
pub fn renumber(trace: &mut Trace) {
    let mut numbers: HashMap<Id, Id> = HashMap::new();
    for step in &mut trace.steps {
        step.by = *numbers.get(&step.by).unwrap_or(&step.by);
        step.op.uses_mut(&mut |id| *id = *numbers.get(id).unwrap_or(id));
        for id in step.op.inner_mut().defines_mut() {
            let next = Id(Id::FIRST.0 + numbers.len() as u32);
            *id = *numbers.entry(*id).or_insert(next);
        }
    }
}

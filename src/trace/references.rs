//! Which ids a step defines and which it uses.

use super::{Argument, Command, Enqueue, Id, KernelOrigin, Op, Pointer};

/// Writes one traversal for both shared and mutable references.
macro_rules! traversals {
    ($defined:ident, $used:ident, $command_uses:ident, $as_ref:ident, $iter:ident $(, $mutable:tt)?) => {
        impl Op {
            fn $defined(&$($mutable)? self) -> [Option<&$($mutable)? Id>; 2] {
                match self {
                    Op::Context(id)
                    | Op::Queue { id, .. }
                    | Op::Host { id, .. }
                    | Op::Buffer { id, .. }
                    | Op::SubBuffer { id, .. }
                    | Op::Image { id, .. }
                    | Op::Svm { id, .. }
                    | Op::Program { id, .. }
                    | Op::Kernel { id, .. }
                    | Op::UserEvent { id, .. }
                    | Op::CommandBuffer { id, .. }
                    | Op::ForeignProgram { id, .. }
                    | Op::ForeignKernel { id, .. }
                    | Op::Sampler { id, .. }
                    | Op::Thread(id)
                    | Op::Callback { id, .. }
                    | Op::Destructor { id, .. }
                    | Op::Signal(id) => [Some(id), None],
                    Op::Enqueue(Enqueue {
                        command: Command::Map { id, .. } | Command::FreeWith { callback: id, .. },
                        event,
                        ..
                    }) => {
                        [Some(id), event.$as_ref()]
                    }
                    Op::Enqueue(Enqueue { event: id, .. }) | Op::Record { point: id, .. } => {
                        [None, id.$as_ref()]
                    }
                    Op::SetArg { .. }
                    | Op::SetEvent { .. }
                    | Op::Finalize(_)
                    | Op::Flush(_)
                    | Op::Finish(_)
                    | Op::Wait(_)
                    | Op::Poll(_)
                    | Op::Settle
                    | Op::Query(_)
                    | Op::Timestamps(_)
                    | Op::Store { .. }
                    | Op::Check { .. }
                    | Op::Retain(_)
                    | Op::Release(_)
                    | Op::Await(_)
                    | Op::Invalid(..)
                    | Op::SetBytes { .. }
                    | Op::Saw { .. }
                    | Op::Unrecorded(_)
                    | Op::Closing => [None, None],
                }
            }

            /// Visits each id that the step refers to.
            pub fn $used(&$($mutable)? self, visit: &mut impl FnMut(&$($mutable)? Id)) {
                match self {
                    Op::Queue { context: id, .. }
                    | Op::Svm { context: id, .. }
                    | Op::Program { context: id, .. }
                    | Op::UserEvent { context: id, .. }
                    | Op::SubBuffer { parent: id, .. }
                    | Op::Kernel { origin: KernelOrigin::Program(id) | KernelOrigin::Clone(id), .. }
                    | Op::SetEvent { event: id, .. }
                    | Op::CommandBuffer { queue: id, .. }
                    | Op::Finalize(id)
                    | Op::Flush(id)
                    | Op::Finish(id)
                    | Op::Query(id)
                    | Op::Timestamps(id)
                    | Op::Store { memory: id, .. }
                    | Op::Check { memory: id, .. }
                    | Op::Retain(id)
                    | Op::Release(id)
                    | Op::Callback { event: id, .. }
                    | Op::Destructor { memory: id, .. }
                    | Op::ForeignProgram { context: id, .. }
                    | Op::ForeignKernel { program: id, .. }
                    | Op::SetBytes { kernel: id, .. }
                    | Op::Sampler { context: id, .. }
                    | Op::Saw { memory: id, .. }
                    | Op::Await(id) => visit(id),
                    Op::Buffer { context, host, .. } => {
                        visit(context);
                        host.$iter().for_each(|Pointer { memory, .. }| visit(memory));
                    }
                    Op::Image { context, host, buffer, .. } => {
                        visit(context);
                        host.$iter().for_each(|Pointer { memory, .. }| visit(memory));
                        buffer.$iter().for_each(visit);
                    }
                    Op::SetArg { kernel, value, .. } => {
                        visit(kernel);
                        if let Argument::Memory(id)
                        | Argument::Svm(Pointer { memory: id, .. })
                        | Argument::Sampler(id) = value
                        {
                            visit(id);
                        }
                    }
                    Op::Record { into: target, command, wait, .. }
                    | Op::Enqueue(Enqueue { queue: target, command, wait, .. }) => {
                        visit(target);
                        command.$command_uses(visit);
                        wait.$iter().for_each(visit);
                    }
                    Op::Wait(ids) | Op::Poll(ids) => ids.$iter().for_each(visit),
                    Op::Invalid(_, op) => op.$used(visit),
                    Op::Kernel { origin: KernelOrigin::Cached | KernelOrigin::New, .. }
                    | Op::Context(_)
                    | Op::Host { .. }
                    | Op::Settle
                    | Op::Thread(_)
                    | Op::Signal(_)
                    | Op::Unrecorded(_)
                    | Op::Closing => {}
                }
            }
        }

        impl Command {
            pub fn $command_uses(&$($mutable)? self, visit: &mut impl FnMut(&$($mutable)? Id)) {
                match self {
                    Command::Transfer { from, to, .. } => {
                        visit(&$($mutable)? from.memory);
                        visit(&$($mutable)? to.memory);
                    }
                    Command::Fill { to: place, .. } | Command::Map { of: place, .. } => {
                        visit(&$($mutable)? place.memory);
                    }
                    Command::Unmap(id) | Command::Launch { kernel: id, .. } => visit(id),
                    Command::Task(id) | Command::Run(id) => visit(id),
                    Command::FreeWith { allocations, .. } => allocations.$iter().for_each(visit),
                    Command::Migrate { objects: ids, .. } | Command::Free(ids) => ids.$iter().for_each(visit),
                    Command::Marker | Command::Barrier => {}
                }
            }
        }
    };
}

traversals!(defined, uses, uses, as_ref, iter);
traversals!(defined_mut, uses_mut, uses_mut, as_mut, iter_mut, mut);

impl Op {
    /// The ids that the step brings into being. An invalid call defines none.
    pub fn defines(&self) -> impl Iterator<Item = Id> {
        self.defined().into_iter().flatten().copied()
    }

    pub fn defines_mut(&mut self) -> impl Iterator<Item = &mut Id> {
        self.defined_mut().into_iter().flatten()
    }

    /// What the step makes, if it does nothing else: an object, host memory or a flag.
    pub fn made_object(&self) -> Option<Id> {
        let acts = matches!(
            self,
            Op::Enqueue(_) | Op::Record { .. } | Op::Thread(_) | Op::Callback { .. } | Op::Destructor { .. }
        );
        self.defines().next().filter(|_| !acts)
    }

    pub fn refers_to(&self, id: Id) -> bool {
        let mut found = false;
        self.uses(&mut |used| found |= *used == id);
        found
    }
}

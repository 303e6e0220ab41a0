//! Kernel objects, and the arguments that they keep from one launch to the next.

use crate::generate::Feature;
use crate::generate::builder::Builder;
use crate::profile::Capability;
use crate::trace::{Argument, Function, Id, KernelOrigin, Op, Scalar};

#[derive(Clone)]
pub struct KernelObject {
    pub id: Id,
    pub function: Function,
    pub arguments: [Option<Argument>; Function::MAX_PARAMETERS],
    /// The thread that may use it while threads run.
    pub owner: Id,
    pub cached: bool,
    pub pinned: bool,
}

impl Builder<'_> {
    pub(super) fn kernel(&mut self, function: Function) -> usize {
        // A clone is launched soon, while it still has arguments that it was never given.
        let is_new_clone =
            |kernel: &KernelObject| Some(kernel.id) == self.unlaunched_clone && kernel.function == function;
        if let Some(clone) = self.kernels.iter().position(is_new_clone).filter(|_| !self.forked) {
            self.unlaunched_clone = None;
            return clone;
        }
        let found = self.dice.find(self.kernels.len(), |index| {
            self.kernels[index].function == function
                && (!self.forked || self.kernels[index].owner == self.actor)
        });
        let own = self.has(Feature::OwnObjects);
        if let Some(index) = found.filter(|_| !own || self.kernels.len() > 12 || !self.dice.one_in(8)) {
            return index;
        }
        let origin = match self.program {
            Some(program) => KernelOrigin::Program(program),
            None if self.builds_programs && (self.kernels.is_empty() || self.context != Id::CONTEXT) => {
                let (context, source) = (self.context, function.source());
                self.program = Some(self.define(|id| Op::Program { id, context, source }));
                KernelOrigin::Program(self.program.expect("was just made"))
            }
            None if own || self.forked || self.kernels.iter().any(|kernel| kernel.function == function) => {
                KernelOrigin::New
            }
            None => KernelOrigin::Cached,
        };
        let (id, cached) =
            (self.define(|id| Op::Kernel { id, function, origin }), origin == KernelOrigin::Cached);
        self.kernels.push(KernelObject {
            id,
            function,
            arguments: Default::default(),
            owner: self.actor,
            cached,
            pinned: false,
        });
        // A kernel keeps its program alive.
        if let Some(program) = self
            .program
            .take_if(|_| self.context == Id::CONTEXT && self.gates.are_settled() && self.dice.one_in(2))
        {
            self.push(Op::Release(program));
        }
        self.kernels.len() - 1
    }

    pub fn clone_kernel(&mut self) -> Option<()> {
        let is_live = |argument: &Argument| {
            argument
                .memory()
                .is_none_or(|id| self.memories.iter().any(|memory| memory.id == id && memory.references > 0))
        };
        let ready = |kernel: &KernelObject| {
            kernel.arguments[..kernel.function.parameters().len()]
                .iter()
                .all(|argument| argument.as_ref().is_some_and(is_live))
        };
        let index = self.dice.find(self.kernels.len(), |index| ready(&self.kernels[index]));
        let original = self.kernels
            [index.filter(|_| self.profile.has(Capability::OpenCl21) && self.kernels.len() < 16)?]
        .clone();
        let id = self.define(|id| Op::Kernel {
            id,
            function: original.function,
            origin: KernelOrigin::Clone(original.id),
        });
        self.kernels.push(KernelObject { id, cached: false, pinned: false, ..original });
        self.unlaunched_clone = Some(id);
        Some(())
    }

    /// Sets the arguments that differ, so that the rest must have been kept.
    pub(super) fn set_arguments(&mut self, kernel: usize, arguments: &[Argument]) {
        for (index, &value) in arguments.iter().enumerate() {
            if self.kernels[kernel].arguments[index].replace(value) != Some(value) {
                self.push(Op::SetArg { kernel: self.kernels[kernel].id, index: index as u8, value });
            }
        }
    }

    /// The value that the argument has, or a new one.
    pub(super) fn value(
        &mut self,
        kernel: usize,
        index: usize,
        fresh: impl FnOnce(&mut Self) -> Scalar,
    ) -> Argument {
        self.kernels[kernel].arguments[index]
            .filter(|_| self.dice.one_in(2))
            .unwrap_or_else(|| Argument::Value(fresh(self)))
    }

    pub(super) fn salt(&mut self, kernel: usize, index: usize) -> Argument {
        self.value(kernel, index, |this| Scalar::Uint(this.dice.word()))
    }

    /// Changes an argument that an enqueued or recorded launch has captured.
    pub fn disturb_kernel(&mut self, id: Id) {
        let Some(kernel) = self.kernels.iter_mut().find(|kernel| kernel.id == id) else { return };
        if let Some(Argument::Value(scalar)) = &mut kernel.arguments[2] {
            *scalar = match *scalar {
                Scalar::Uint(word) => Scalar::Uint(!word),
                Scalar::Ushort(word) => Scalar::Ushort(!word),
                _ => return,
            };
            let value = Argument::Value(*scalar);
            self.push(Op::SetArg { kernel: id, index: 2, value });
        }
    }
}

//! What is particular to shared virtual memory. Maps, migrations and launches treat it as any memory.

use crate::generate::Feature;
use crate::generate::builder::Builder;
use crate::generate::memory::{Class, Memory};
use crate::generate::order::Made;
use crate::trace::{Command, Id, Ids, Op, Span, TransferCall};

impl Builder<'_> {
    pub fn svm_copy(&mut self) -> Option<Made> {
        if self.dice.one_in(2) {
            return self.svm_to_svm();
        }
        let writes = self.dice.one_in(2);
        let chosen = self.choose_for_host(writes, Memory::is_svm)?;
        Some(self.linear_host_transfer(TransferCall::SvmMemcpy, chosen, writes))
    }

    pub fn svm_to_svm(&mut self) -> Option<Made> {
        self.linear_copy(TransferCall::SvmMemcpy, Memory::is_svm)
    }

    pub fn svm_fill(&mut self) -> Option<Made> {
        self.linear_fill(Memory::is_svm)
    }

    /// Blocks until no command can be using a memory.
    pub fn wait_until_unused(&mut self, index: usize) {
        for node in self.conflicts(&[(index, true)]).descending() {
            self.wait_for(node);
        }
    }

    /// The host reads and writes fine-grained memory with no map.
    pub fn touch_fine_svm(&mut self) -> Option<()> {
        let (index, memory) = self.choose(true, |_, _, memory| memory.class == Class::Svm { fine: true })?;
        self.wait_until_unused(index);
        self.push(Op::Check { memory: memory.id, part: None });
        let size = self.dice.length(memory.size());
        let (part, data) =
            (Some(Span { offset: self.dice.offset(memory.size() - size), size }), self.noise());
        self.push(Op::Store { memory: memory.id, data, part });
        // It is host memory to a transfer too.
        let writes = self.dice.one_in(2);
        if let Some(buffer) = self.choose_for_host(writes, Memory::is_buffer).filter(|_| self.dice.one_in(2))
        {
            let mut made = self.transfer_through(memory.id, memory.size(), buffer, writes);
            made.uses.push((index, !writes));
            self.submit(made);
        }
        Some(())
    }

    pub fn free_svm(&mut self) -> Option<()> {
        let (mut allocations, mut uses) = (Ids::new(), Vec::new());
        for _ in 0..self.dice.between(1, 2) {
            let Some((index, memory)) = self.choose(true, |_, _, memory| memory.is_svm() && !memory.pinned)
            else {
                break;
            };
            self.read_back(index);
            self.memories[index].references = 0;
            allocations.push(memory.id);
            uses.push((index, true));
        }
        if uses.is_empty() {
            return None;
        }
        let calls_back = self.has(Feature::Callbacks) && self.context == Id::CONTEXT && !self.dice.one_in(4);
        let callback = calls_back.then(|| self.fresh_id());
        let command = match callback {
            Some(callback) => Command::FreeWith { callback, allocations },
            None => Command::Free(allocations),
        };
        let node = self.submit(Made::new(command, &uses));
        self.gates.watched.extend(callback.map(|callback| (node, callback)));
        Some(())
    }
}

//! Retaining objects, and releasing them while commands still use them.

use crate::generate::Feature;
use crate::generate::builder::Builder;
use crate::generate::order::{MAX_QUEUES, Made};
use crate::generate::set::Set;
use crate::trace::{Command, Id, Op};

impl Builder<'_> {
    pub fn release_memory(&mut self) -> Option<()> {
        let live = self.memories.iter().filter(|memory| memory.references > 0).count();
        let (index, _) = self.choose(true, |this, index, memory| {
            // A buffer stays for as long as an image made from it (G-15).
            let backs_image = this
                .memories
                .iter()
                .any(|other| other.parent == Some(index) && other.references > 0 && other.image().is_some());
            live > 1 && !memory.pinned && !backs_image
        })?;
        self.release(index);
        // Its address is now free for the next object to take.
        if live <= 3 || self.dice.one_in(2) {
            self.create_memory();
        }
        Some(())
    }

    fn release(&mut self, index: usize) {
        let memory = self.memories[index];
        if memory.references == 1 {
            self.read_back(index);
        }
        if memory.is_svm() {
            self.wait_until_unused(index);
        }
        self.settle_gates();
        self.push(Op::Release(memory.id));
        self.memories[index].references -= 1;
    }

    /// Sub-buffers that each live for one command, as in programs that work through a buffer in tiles.
    pub fn short_lived_sub_buffers(&mut self) -> Option<()> {
        for _ in 0..self.dice.between(1, 6) {
            let index = (self.memories.len() < 48 && self.has_room()).then(|| self.create_sub_buffer())??;
            let id = self.memories[index].id;
            let made =
                match self.memories[index].flags.host_writes() && self.transfers(true) && self.dice.one_in(3)
                {
                    true => Some(self.whole_transfer(index, true)),
                    false => self.linear_fill(|memory| memory.id == id),
                };
            made.map(|made: Made| self.submit(made));
            self.release(index);
        }
        Some(())
    }

    pub fn release_event(&mut self) -> Option<()> {
        let node = self
            .some_event()
            .filter(|&node| !self.nodes[node].pinned && !self.gates.unset().contains(node))?;
        self.push(Op::Release(self.event_of(node)));
        self.nodes[node].event = None;
        self.known.events.remove(node);
        Some(())
    }

    pub fn release_other(&mut self) -> Option<()> {
        let id = match self.dice.below(4) {
            0 | 1 => return self.replace_queue(),
            2 if self.context == Id::CONTEXT && self.program.is_some() => self.program.take()?,
            _ => {
                let index = self.dice.find(self.kernels.len(), |index| {
                    !self.kernels[index].cached && !self.kernels[index].pinned
                })?;
                self.kernels.swap_remove(index).id
            }
        };
        self.settle_gates();
        self.push(Op::Release(id));
        Some(())
    }

    /// Releases a queue with work in it, which flushes it, and makes another.
    fn replace_queue(&mut self) -> Option<()> {
        let queue = Some(self.any_queue()).filter(|&queue| {
            self.has(Feature::Markers) && !self.queues[queue].pinned && self.queues.len() < MAX_QUEUES
        })?;
        let farewell = self.enqueue(Command::Marker, queue, &[], true, false);
        self.nodes[farewell].pinned = true;
        self.settle_gates();
        self.push(Op::Release(self.queues[queue].id));
        self.queues[queue].farewell = Some(farewell);
        self.known.queues[queue].unflushed = Set::default();
        self.create_queue();
        Some(())
    }

    /// Takes a reference, and either drops it at once or leaves it for later.
    pub fn retain(&mut self) -> Option<()> {
        let id = match self.dice.below(8) {
            0..3 => {
                let (index, memory) = self.choose(false, |_, _, memory| !memory.is_svm())?;
                self.memories[index].references += 1;
                self.push(Op::Retain(memory.id));
                return Some(());
            }
            3 | 4 => self.some_event().map(|node| self.event_of(node))?,
            5 => Some(self.any_queue()).map(|queue| self.queues[queue].id)?,
            6 => self.kernels.iter().find(|kernel| !kernel.cached)?.id,
            _ => self.program.or((self.context != Id::CONTEXT).then_some(self.context))?,
        };
        self.settle_gates();
        self.push(Op::Retain(id));
        self.push(Op::Release(id));
        Some(())
    }
}

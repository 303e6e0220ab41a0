//! Moves into grey areas. The others are variations of ordinary moves.

use crate::generate::builder::Builder;
use crate::generate::memory::Memory;
use crate::generate::order::Made;
use crate::trace::{Command, MapMode, Op, Place, TransferCall};

impl Builder<'_> {
    /// Two writes to the two halves of a buffer, with nothing to order them (G-7).
    pub fn disjoint_writes(&mut self) -> Option<()> {
        let (index, memory) = self.choose_for_host(true, |memory| memory.is_buffer() && memory.size() > 1)?;
        let (cut, earlier) = (self.dice.between(1, memory.size() - 1), self.conflicts(&[(index, true)]));
        let nodes = [(0, cut), (cut, memory.size() - cut)].map(|(offset, size)| {
            let place = (index, Place::at(memory.id, offset));
            let write = self.host_transfer(
                TransferCall::WriteBuffer,
                place,
                Place::default(),
                [size, 1, 1],
                size,
                true,
            );
            let queue = Some(self.any_queue());
            self.submit(Made { uses: Default::default(), after: earlier, queue, ..write })
        });
        self.note_uses(nodes[0], &[(index, true)]);
        let uses = &mut self.roots[memory.root].uses;
        uses.push((uses.last()?.0, true, nodes[1] as u16));
        Some(())
    }

    fn submit_gated(&mut self, made: Made) {
        let queue = self.next_queue();
        let mut waits = self.route(self.conflicts(&made.uses) | made.after, queue);
        waits.push(self.new_gate());
        self.issue(made, queue, waits, false);
    }

    /// Fills in a write's source after it is enqueued (G-16).
    pub fn late_source(&mut self) -> Option<()> {
        let chosen = self.choose_for_host(true, Memory::is_buffer)?;
        let write = self.linear_host_transfer(TransferCall::WriteBuffer, chosen, true);
        let (memory, data) = (write.source?, self.noise());
        self.submit_gated(write);
        self.push(Op::Store { memory, data, part: None });
        Some(())
    }

    /// Writes to a mapping after its unmap is enqueued (G-16).
    pub fn late_mapped_store(&mut self) -> Option<()> {
        self.unblock();
        let (map, mapping) = self.make_map(MapMode::Write)?;
        let queue = self.next_queue();
        let waits = self.route(self.conflicts(&map.uses), queue);
        let node = self.enqueue(map.command, queue, &waits, true, false);
        self.note_uses(node, &map.uses);
        self.submit_gated(Made::new(Command::Unmap(mapping.id), &map.uses));
        if self.can_pass_gates(node) && !self.gates.is_idle() {
            self.wait(&[node]);
            let data = self.noise();
            self.push(Op::Store { memory: mapping.id, data, part: None });
        }
        Some(())
    }
}

//! The end of a trace: every write that could still be seen is read back.

use super::builder::Builder;
use super::order::{Made, Waits};
use super::set::Set;
use super::{Feature, Grey};
use crate::trace::{Command, Id, MemFlags, Op, Place, Span, Stage, Trace, TransferCall};

impl Builder<'_> {
    pub fn close(mut self) -> Trace {
        if self.mix.grey.contains(Grey::FailedEvents) {
            self.fail_an_event();
        } else {
            self.read_everything_back();
        }
        Trace { devices: self.devices, steps: self.steps }
    }

    fn read_everything_back(&mut self) {
        while !self.mappings.is_empty() {
            self.unmap();
        }
        self.closing = true;
        self.push(Op::Closing);
        self.settle_gates();
        for index in 0..self.memories.len() {
            self.read_back(index);
        }
        self.flush_all();
        let has_svm = self.memories.iter().any(|memory| memory.is_svm() && memory.references > 0);
        if self.context != Id::CONTEXT && !has_svm && self.dice.one_in(2) {
            self.push(Op::Release(self.context));
        }
        // The epilogue would finish the queues too, but it polls nothing.
        for queue in 0..self.queues.len() {
            self.drain(queue);
        }
        if self.has(Feature::Profiling) {
            for node in self.known.events.descending().step_by(3).take(6) {
                self.push(Op::Timestamps(self.event_of(node)));
            }
        }
        for index in 0..self.roots.len() {
            let Some((memory, lent)) = self.roots[index].lent else { continue };
            let guards = [Span::whole(lent.offset), Span { offset: lent.offset + lent.size, size: 16 }];
            guards
                .into_iter()
                .filter(|guard| guard.size > 0)
                .for_each(|guard| self.push(Op::Check { memory, part: Some(guard) }));
        }
    }

    fn drain(&mut self, queue: usize) {
        match self.queues[queue].farewell {
            Some(farewell) => self.wait_for(farewell),
            None if (self.known.queues[queue].all - self.known.done).is_empty() => {}
            None => self.finish(queue),
        }
    }

    /// Reads a whole memory, unless it is unchanged or its parent will show it.
    pub fn read_back(&mut self, index: usize) {
        let memory = self.memories[index];
        let covered = memory.parent.is_some_and(|parent| self.memories[parent].references > 0);
        if memory.references == 0 || covered || !self.roots[memory.root].dirty {
            return;
        }
        let readable = if memory.flags.host_reads() { index } else { self.copy_to_readable(index) };
        let read = self.whole_transfer(readable, false);
        self.submit(read);
        self.roots[self.memories[readable].root].dirty = memory.parent.is_some() && readable == index;
    }

    fn copy_to_readable(&mut self, index: usize) -> usize {
        let memory = self.memories[index];
        let (call, region, size) = match memory.image() {
            Some(spec) => (TransferCall::CopyImageToBuffer, spec.size, spec.packed().bytes() as u32),
            None => (TransferCall::CopyBuffer, [memory.size(), 1, 1], memory.size()),
        };
        let was_closing = std::mem::replace(&mut self.closing, true);
        let copy = self.create_buffer_of(size, MemFlags::default());
        let (from, to) = (Place::at(memory.id, 0), Place::at(self.memories[copy].id, 0));
        self.submit(Made::new(Command::Transfer { call, from, to, region }, &[(index, false), (copy, true)]));
        self.closing = was_closing;
        copy
    }

    /// Holds a few commands behind a user event, and sets it to an error.
    fn fail_an_event(&mut self) {
        self.settle_gates();
        for queue in 0..self.queues.len() {
            self.drain(queue);
        }
        let (gate, mut waiters) = (self.user_event(Set::default(), true), Set::default());
        let event = self.event_of(gate);
        if self.dice.one_in(2) {
            self.define(|id| Op::Callback { id, event, stage: Stage::Complete });
        }
        self.mix.event = self.dice.pick(&[0, 50, 100]);
        for _ in 0..self.dice.below(5) {
            let made =
                self.dice.one_in(2).then(|| self.fill()).flatten().unwrap_or(Made::new(Command::Marker, &[]));
            let queue = self.next_queue();
            // A fill that would race with an earlier waiter becomes a marker.
            let made = if (self.conflicts(&made.uses) & waiters).is_empty() {
                made
            } else {
                Made::new(Command::Marker, &[])
            };
            waiters.insert(self.issue(made, queue, Waits::from_slice(&[gate]), false));
        }
        if self.dice.one_in(2) {
            self.flush_all();
        }
        let status = -(self.dice.pick(&[1, 5, 30, 1000]));
        self.push(Op::SetEvent { event, status });
        if self.dice.one_in(2) {
            self.push(Op::Wait([event].into_iter().collect()));
        }
        self.push(Op::Settle);
        self.poll((waiters | Set::of(gate)) & self.known.events, &[]);
    }
}

//! Event and destructor callbacks.

use crate::generate::Feature;
use crate::generate::builder::Builder;
use crate::trace::{Command, Enqueue, Ids, Op, Stage};

impl Builder<'_> {
    pub fn callback(&mut self) -> Option<()> {
        let node = self.some_event()?;
        let event = self.event_of(node);
        let stage = self.dice.pick(&[Stage::Complete, Stage::Complete, Stage::Running, Stage::Submitted]);
        let callback = self.define(|id| Op::Callback { id, event, stage });
        self.gates.watched.push((node, callback));
        match self.dice.below(4) {
            0 => self.push_by(callback, Op::Poll(Ids::from_slice(&[event]))),
            1 => self.push_by(callback, Op::Query(event)),
            2 if stage == Stage::Complete && self.has(Feature::Profiling) => {
                self.push_by(callback, Op::Timestamps(event))
            }
            _ => {}
        }
        self.nodes[node].pinned |= self.steps.last().is_some_and(|step| step.by == callback);
        if stage != Stage::Complete {
            return Some(());
        }
        if let Some(index) =
            self.known.reads.iter().rposition(|&(read, _)| self.nodes[node].after.contains(read))
        {
            let (_, memory) = self.known.reads.remove(index);
            self.push_by(callback, Op::Check { memory, part: None });
        }
        // A callback is one more way for the host to learn that a command is complete (ORD-5).
        if self.dice.one_in(8) {
            self.flush_for(node);
            self.unblock();
            self.push(Op::Await(callback));
            self.learn(self.nodes[node].after);
        }
        Some(())
    }

    /// A callback that enqueues. It has a queue of its own, since the host cannot tell when it will.
    pub fn enqueuing_callback(&mut self) -> Option<()> {
        let node = self.some_event().filter(|_| self.threads_started == 0)?;
        self.threads_started += 1;
        let (context, event) = (self.context, self.event_of(node));
        let queue = self.define(|id| Op::plain_queue(id, context));
        let callback = self.define(|id| Op::Callback { id, event, stage: Stage::Complete });
        self.push_by(callback, Op::Enqueue(Enqueue::new(queue, Command::Marker)));
        self.push_by(callback, Op::Flush(queue));
        self.flush_for(node);
        self.gates.helpers.push(callback);
        Some(())
    }

    pub fn destructor(&mut self) -> Option<()> {
        let (_, memory) = self.choose(false, |_, _, memory| !memory.is_svm())?;
        let callbacks: Ids = (0..self.dice.between(1, 3))
            .map(|_| self.define(|id| Op::Destructor { id, memory: memory.id }))
            .collect();
        if self.dice.one_in(2) {
            self.settle_gates();
            self.push(Op::Retain(memory.id));
            self.push(Op::Release(memory.id));
        }
        self.push(Op::Poll(callbacks));
        Some(())
    }
}

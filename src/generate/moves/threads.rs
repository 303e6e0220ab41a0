//! Threads that run side by side on shared queues, events and read-only memory.

use crate::generate::builder::Builder;
use crate::generate::order::Knowledge;
use crate::trace::{Id, Op};

impl Builder<'_> {
    /// Each thread's steps are made in turn, from what was known at the fork.
    pub fn fork(&mut self) -> Option<()> {
        let others = self.dice.between(1, 3) as usize;
        if self.threads_started + others > 6 {
            return None;
        }
        self.threads_started += others;
        self.settle_gates();
        self.flush_all();
        (0..others).for_each(|_| _ = self.clone_kernel());
        let mut threads = vec![Id::MAIN];
        threads.extend((0..others).map(|_| self.define(Op::Thread)));
        for root in &mut self.roots {
            root.owner = threads.get(self.dice.index(threads.len() + 1)).copied();
        }
        self.kernels.iter_mut().zip(threads.iter().cycle()).for_each(|(kernel, &owner)| kernel.owner = owner);

        let at_fork = Knowledge { reads: Vec::new(), sources: Vec::new(), ..self.known.clone() };
        let mut merged = std::mem::take(&mut self.known);
        let mut handed_over: Option<(Id, Knowledge)> = None;
        self.forked = true;
        for &thread in &threads {
            self.actor = thread;
            self.known = at_fork.clone();
            if let Some((flag, known)) = handed_over.take() {
                self.push(Op::Await(flag));
                self.known = known;
            }
            self.thread_body(&mut handed_over);
            merged.absorb(std::mem::take(&mut self.known));
        }
        (self.forked, self.actor, self.known) = (false, Id::MAIN, merged);
        threads[1..].iter().for_each(|&thread| self.push(Op::Await(thread)));
        Some(())
    }

    fn thread_body(&mut self, handed_over: &mut Option<(Id, Knowledge)>) {
        if !self.roots.iter().any(|root| root.owner == Some(self.actor)) && self.has_room() {
            self.create_buffer();
        }
        let moves = self.dice.between(4, 24);
        let signal_after = self.dice.below(3 * moves);
        for made in 0..moves {
            if self.has_room() {
                self.any_move();
            }
            if made == signal_after {
                let known = Knowledge { reads: Vec::new(), sources: Vec::new(), ..self.known.clone() };
                *handed_over = Some((self.define(Op::Signal), known));
            }
        }
    }
}

impl Knowledge {
    /// Adds what a thread knew when it ended.
    fn absorb(&mut self, other: Knowledge) {
        self.done |= other.done;
        self.events |= other.events;
        self.reads.extend(other.reads);
        self.sources.extend(other.sources);
        for (mine, theirs) in self.queues.iter_mut().zip(other.queues) {
            mine.implied |= theirs.implied;
            mine.all |= theirs.all;
            mine.unflushed |= theirs.unflushed;
        }
    }
}

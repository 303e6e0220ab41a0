//! Fences, and host steps that wait and look.

use crate::generate::builder::Builder;
use crate::generate::order::{Made, Waits};
use crate::generate::set::Set;
use crate::trace::{Command, Op};

impl Builder<'_> {
    pub fn marker(&mut self) -> Option<Made> {
        Some(Made::new(Command::Marker, &[]))
    }

    pub fn barrier(&mut self) -> Option<Made> {
        Some(Made::new(Command::Barrier, &[]))
    }

    /// A marker or barrier whose list is a few recent events, finished or not.
    pub fn listed_fence(&mut self, command: Command) -> Option<()> {
        let waits: Waits =
            (0..self.dice.pick(&[1, 1, 2, 3])).map(|_| self.some_event()).collect::<Option<_>>()?;
        let queue = self.next_queue();
        self.issue(Made::new(command, &[]), queue, waits, false);
        Some(())
    }

    pub fn listed_marker(&mut self) -> Option<()> {
        self.listed_fence(Command::Marker)
    }

    pub fn listed_barrier(&mut self) -> Option<()> {
        self.listed_fence(Command::Barrier)
    }

    pub fn flush_some(&mut self) -> Option<()> {
        let queue = self.any_queue();
        self.flush(queue);
        Some(())
    }

    pub fn finish_some(&mut self) -> Option<()> {
        let queue = self.any_queue();
        self.finish(queue);
        Some(())
    }

    pub fn wait_some(&mut self) -> Option<()> {
        let nodes: Waits =
            (0..self.dice.pick(&[1, 1, 2, 3, 9])).map(|_| self.some_event()).collect::<Option<_>>()?;
        self.wait(&nodes);
        Some(())
    }

    /// Samples events that may be in any state.
    pub fn poll_some(&mut self) -> Option<()> {
        let recent =
            self.known.events.descending().take(6).fold(Set::default(), |set, node| set | Set::of(node));
        self.poll(recent, &[]);
        if self.has(crate::generate::Feature::Profiling) {
            recent.descending().for_each(|node| self.push(Op::Timestamps(self.event_of(node))));
        }
        Some(())
    }

    /// A run of like commands on one queue, which drivers batch and merge, and then a wait for the last.
    pub fn burst(&mut self) -> Option<()> {
        use crate::generate::Feature::{Copy, Fill, Kernels, Write};
        type Make = fn(&mut Builder) -> Option<Made>;
        let makers: [(_, Make); 4] =
            [(Fill, |b| b.fill()), (Write, |b| b.write()), (Copy, |b| b.copy()), (Kernels, |b| b.launch())];
        let (_, make) = makers[self.dice.find(makers.len(), |index| self.mix.has(makers[index].0))?];
        let (queue, mut last) = (Some(self.next_queue()), None);
        for _ in 0..self.dice.between(4, 24) {
            if let Some(made) = self.has_room().then(|| make(self)).flatten() {
                last = Some(self.submit(Made { queue, ..made }));
            }
        }
        last.map(|last| self.wait_for(last))
    }

    pub fn query(&mut self) -> Option<()> {
        let id = match self.dice.below(12) {
            0..7 => self.some_event().map(|node| self.event_of(node))?,
            7..9 => self.choose(false, |_, _, memory| !memory.is_svm())?.1.id,
            9 => Some(self.any_queue()).map(|queue| self.queues[queue].id)?,
            _ if self.forked => return None,
            10 => self.kernels.get(self.dice.index(self.kernels.len()))?.id,
            _ => self.program.unwrap_or(self.context),
        };
        self.push(Op::Query(id));
        Some(())
    }

    pub fn timestamps(&mut self) -> Option<()> {
        let node = self.some_event()?;
        self.push(Op::Timestamps(self.event_of(node)));
        Some(())
    }
}

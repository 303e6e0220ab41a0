//! Ordering by construction: each command is given just the edges that it needs, by a randomly chosen
//! route, so that most edges bear load and a lost one shows.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::builder::Builder;
use super::set::Set;
use super::{Feature, Grey};
use crate::profile::Capability;
use crate::trace::{Command, Enqueue, Id, Ids, Op};

pub const MAX_QUEUES: usize = 6;

/// A command or a user event.
pub struct Node {
    /// `None` for a user event.
    pub queue: Option<usize>,
    pub event: Option<Id>,
    /// Itself and all that it follows.
    pub after: Set,
    /// Its event must not be released.
    pub pinned: bool,
}

pub struct Queue {
    pub id: Id,
    pub out_of_order: bool,
    pub profiling: bool,
    /// The marker that stands for all its commands once it has been released.
    pub farewell: Option<usize>,
    pub pinned: bool,
}

/// What the current thread can rely on.
#[derive(Clone, Default)]
pub struct Knowledge {
    /// Known to the host to be complete.
    pub done: Set,
    /// Nodes whose events it holds.
    pub events: Set,
    pub queues: ArrayVec<QueueView, MAX_QUEUES>,
    pub current_queue: usize,
    /// Host memory to check once its read is done.
    pub reads: Vec<(usize, Id)>,
    /// Host memory to scribble over as soon as its write is done.
    pub sources: Vec<(usize, Id)>,
    /// Noise that any small write may take its bytes from.
    pub shared_source: Option<Id>,
}

#[derive(Clone, Copy, Default)]
pub struct QueueView {
    /// What a new command follows with no wait list.
    pub implied: Set,
    /// All its commands, and what they follow.
    pub all: Set,
    pub unflushed: Set,
}

/// A command, and the memories that it uses, each with whether it writes.
#[derive(Clone)]
pub struct Made {
    pub command: Command,
    pub uses: SmallVec<[(usize, bool); 4]>,
    /// Further nodes that it must follow.
    pub after: Set,
    pub queue: Option<usize>,
    /// Host memory to check afterwards.
    pub read_into: Option<Id>,
    /// Host memory of its own that it writes from.
    pub source: Option<Id>,
}

impl Made {
    pub fn new(command: Command, uses: &[(usize, bool)]) -> Made {
        Made {
            command,
            uses: SmallVec::from_slice(uses),
            after: Set::default(),
            queue: None,
            read_into: None,
            source: None,
        }
    }
}

/// The nodes of a wait list.
pub type Waits = SmallVec<[usize; 4]>;

impl Builder<'_> {
    pub fn create_queue(&mut self) {
        let out_of_order = self.has(Feature::OutOfOrder) && self.dice.percent(70);
        let profiling = self.has(Feature::Profiling) && self.dice.percent(70);
        let with_properties = self.profile.has(Capability::OpenCl20) && self.dice.one_in(2);
        let (context, device) = (self.context, self.queues.len() as u8 % self.devices.count());
        let id =
            self.define(|id| Op::Queue { id, context, device, out_of_order, profiling, with_properties });
        self.queues.push(Queue { id, out_of_order, profiling, farewell: None, pinned: false });
        self.known.queues.push(QueueView::default());
    }

    pub fn any_queue(&mut self) -> usize {
        self.dice
            .find(self.queues.len(), |queue| self.queues[queue].farewell.is_none())
            .expect("one queue always stays")
    }

    pub fn next_queue(&mut self) -> usize {
        if self.queues[self.known.current_queue].farewell.is_some()
            || !self.closing && self.dice.percent(self.mix.switch_queue)
        {
            self.known.current_queue = self.any_queue();
        }
        self.known.current_queue
    }

    /// One of the last few nodes with an event, or sometimes any.
    pub fn some_event(&mut self) -> Option<usize> {
        let reach = if self.dice.one_in(4) { 24 } else { 3 };
        self.known.events.descending().take(1 + self.dice.index(reach)).last()
    }

    pub fn event_of(&self, node: usize) -> Id {
        self.nodes[node].event.expect("only nodes with events are chosen")
    }

    /// Enqueues a command in a random form, after all that it conflicts with.
    pub fn submit(&mut self, made: Made) -> usize {
        self.remember_for_echo(&made);
        let queue = made.queue.unwrap_or_else(|| self.next_queue());
        // The host mostly waits for a map anyway.
        let chance = self.mix.blocking * if matches!(made.command, Command::Map { .. }) { 6 } else { 1 };
        let blocking = made.command.can_block() && !self.closing && self.dice.percent(chance);
        if blocking {
            self.unblock();
        }
        let mut waits = self.route(self.conflicts(&made.uses) | made.after, queue);
        if !self.closing {
            self.embellish(&mut waits, !blocking);
        }
        self.issue(made, queue, waits, blocking)
    }

    /// Adds a gate, or edges that no data needs, and puts the list in random order.
    fn embellish(&mut self, waits: &mut Waits, may_gate: bool) {
        if self.dice.one_in(12) {
            let count = if self.dice.one_in(8) { self.dice.between(4, 40) } else { self.dice.between(1, 3) };
            // Long lists are mostly of finished events, so that one entry still bears the load.
            let pool = if count > 3 { self.known.events - self.gated_nodes() } else { self.known.events };
            let skip = self.dice.index(2);
            waits.extend(pool.descending().skip(skip).take(count as usize));
            if self.dice.one_in(8) {
                waits.extend(waits.first().copied());
            }
        }
        if may_gate && !self.forked && self.dice.percent(self.mix.gate) {
            waits.push(self.some_gate());
        }
        for index in 1..waits.len() {
            waits.swap(index, self.dice.index(index + 1));
        }
    }

    /// Enqueues a command with exactly this wait list.
    pub fn issue(&mut self, made: Made, queue: usize, waits: Waits, blocking: bool) -> usize {
        // Before 3.0 a blocking write proves nothing, so its event is waited for too (G-1).
        let is_write = matches!(made.command, Command::Transfer { call, .. } if call.is_host_write());
        let confirm = blocking && is_write && !self.profile.has(Capability::OpenCl30);
        let with_event = confirm || !self.closing && self.dice.percent(self.mix.event);
        let node = self.enqueue(made.command, queue, &waits, with_event, blocking);
        self.note_uses(node, &made.uses);
        self.known.reads.extend(made.read_into.map(|host| (node, host)));
        self.known.sources.extend(made.source.map(|host| (node, host)));
        if confirm {
            self.push(Op::Wait(Ids::from_slice(&[self.event_of(node)])));
        }
        if blocking {
            self.learn(self.nodes[node].after);
        }
        node
    }

    pub fn enqueue(
        &mut self,
        command: Command,
        queue: usize,
        waits: &[usize],
        with_event: bool,
        blocking: bool,
    ) -> usize {
        let node = self.nodes.len();
        let mut after = self.known.queues[queue].implied | self.known.done;
        after.insert(node);
        for &waited in waits {
            after |= self.nodes[waited].after;
            match self.nodes[waited].queue {
                Some(other) if other != queue && !self.mix.grey.contains(Grey::LateFlush) => {
                    self.flush_for(waited)
                }
                Some(_) => {}
                None => self.gates.note_waiter(waited, node),
            }
        }
        let view = &mut self.known.queues[queue];
        if waits.is_empty() && matches!(command, Command::Marker | Command::Barrier) {
            after |= view.all;
        }
        view.all |= after;
        if blocking {
            view.unflushed = Set::default();
        } else {
            view.unflushed.insert(node);
        }
        if !self.queues[queue].out_of_order || matches!(command, Command::Barrier) {
            view.implied = after;
        }
        if blocking && self.mix.grey.contains(Grey::LateFlush) {
            self.flush_all();
        }
        let wait = waits.iter().map(|&waited| self.event_of(waited)).collect();
        let event = with_event.then(|| self.fresh_id());
        self.push(Op::Enqueue(Enqueue { queue: self.queues[queue].id, command, blocking, wait, event }));
        self.add_node(Node { queue: Some(queue), event, after, pinned: false })
    }

    pub fn add_node(&mut self, node: Node) -> usize {
        if node.event.is_some() {
            self.known.events.insert(self.nodes.len());
        }
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Makes the next command of `queue` follow `needs`, and gives the wait list that it must have.
    pub fn route(&mut self, needs: Set, queue: usize) -> Waits {
        let (mut waits, mut listed) = (Waits::new(), Set::default());
        while let Some(node) = (needs - self.known.done - self.known.queues[queue].implied - listed).last() {
            let crowded = self.nodes.len() + 100 > Set::CAPACITY;
            let fences = self.has(Feature::Barriers) && !self.closing;
            let roll = self.dice.below(100);
            if crowded
                || roll < self.mix.host_route && self.gates.is_idle()
                || self.nodes[node].event.is_none() && !self.has(Feature::Markers) && !fences
            {
                self.wait_for(node);
            } else if fences
                && self.nodes[node].queue == Some(queue)
                && (roll < 30 || self.nodes[node].event.is_none() && roll < 80)
            {
                let with_event = self.dice.one_in(2);
                self.enqueue(Command::Barrier, queue, &[], with_event, false);
            } else {
                let mut link = self.with_event(node);
                if roll >= 88 && fences {
                    self.enqueue(Command::Barrier, queue, &[link], roll >= 94, false);
                    continue;
                } else if (80..88).contains(&roll) && self.has(Feature::Markers) && !self.closing {
                    let relay_queue = self.any_queue();
                    link = self.enqueue(Command::Marker, relay_queue, &[link], true, false);
                } else if (60..80).contains(&roll)
                    && self.has(Feature::Callbacks)
                    && self.has(Feature::UserEvents)
                    && !self.forked
                    && !self.closing
                {
                    link = self.relay(link);
                }
                listed |= self.nodes[link].after;
                waits.push(link);
            }
        }
        waits
    }

    /// The node itself if its event is at hand, else a later one that follows it.
    pub fn with_event(&mut self, node: usize) -> usize {
        let Some(queue) = self.nodes[node].queue.filter(|_| !self.known.events.contains(node)) else {
            return node;
        };
        let fence = if self.has(Feature::Barriers) && !self.has(Feature::Markers) {
            Command::Barrier
        } else {
            Command::Marker
        };
        self.queues[queue].farewell.unwrap_or_else(|| self.enqueue(fence, queue, &[], true, false))
    }

    pub fn flush(&mut self, queue: usize) {
        self.push(Op::Flush(self.queues[queue].id));
        self.known.queues[queue].unflushed = Set::default();
    }

    pub fn flush_for(&mut self, node: usize) {
        if let Some(queue) =
            self.nodes[node].queue.filter(|&queue| self.known.queues[queue].unflushed.contains(node))
        {
            self.flush(queue);
        }
    }

    pub fn flush_all(&mut self) {
        for queue in 0..self.queues.len() {
            if !self.known.queues[queue].unflushed.is_empty() {
                self.flush(queue);
            }
        }
    }

    /// Blocks until the command `node` is complete.
    pub fn wait_for(&mut self, node: usize) {
        let Some(queue) = self.nodes[node].queue.filter(|_| !self.known.done.contains(node)) else { return };
        match self.queues[queue].farewell {
            _ if self.known.events.contains(node) && !self.dice.one_in(4) => self.wait(&[node]),
            Some(farewell) => self.wait(&[farewell]),
            None => self.finish(queue),
        }
    }

    pub fn wait(&mut self, nodes: &[usize]) {
        if !nodes.iter().all(|&node| self.can_pass_gates(node)) {
            self.unblock();
        } else if self.mix.grey.contains(Grey::LateFlush) {
            self.flush_all();
        }
        self.push(Op::Wait(nodes.iter().map(|&node| self.event_of(node)).collect()));
        let mut done = Set::default();
        for &node in nodes {
            done |= self.nodes[node].after;
            if let Some(queue) = self.nodes[node].queue {
                self.known.queues[queue].unflushed = Set::default();
            }
        }
        self.learn(done);
    }

    pub fn finish(&mut self, queue: usize) {
        self.unblock();
        self.push(Op::Finish(self.queues[queue].id));
        self.known.queues[queue].unflushed = Set::default();
        self.learn(self.known.queues[queue].all);
    }

    /// The host now knows these nodes to be complete, and at once acts on it, while a driver that has let
    /// it go too early is still at work.
    pub fn learn(&mut self, done: Set) {
        let news = (done - self.known.done) & self.known.events;
        self.known.done |= done;
        self.poll(news, &[]);
        while let Some(index) = self.known.sources.iter().rposition(|&(node, _)| done.contains(node)) {
            let ((_, memory), data) = (self.known.sources.swap_remove(index), self.noise());
            self.push(Op::Store { memory, data, part: None });
        }
        while let Some(index) = self.known.reads.iter().rposition(|&(node, _)| done.contains(node)) {
            let (_, memory) = self.known.reads.remove(index);
            self.push(Op::Check { memory, part: None });
        }
    }

    /// Samples events, dependants first (EVT-1), and then callbacks.
    pub fn poll(&mut self, nodes: Set, callbacks: &[Id]) {
        let mut ids: Ids = nodes.descending().take(32).map(|node| self.event_of(node)).collect();
        ids.extend_from_slice(callbacks);
        if !ids.is_empty() {
            self.push(Op::Poll(ids));
        }
    }
}

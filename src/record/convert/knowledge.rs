//! Which commands the host knows to be complete, and so when it may look at what they have read.

use std::collections::{HashMap, HashSet};

use smallvec::SmallVec;

use crate::trace::{Command, Id};

/// A command or a user event.
pub type Node = usize;

#[derive(Default)]
pub struct Knowledge {
    /// Each node's prerequisites, until it is known to be complete.
    nodes: Vec<Option<SmallVec<[Node; 2]>>>,
    unset_gates: HashSet<Node>,
    queues: HashMap<Id, Queue>,
}

#[derive(Default)]
struct Queue {
    out_of_order: bool,
    is_unflushed: bool,
    commands: Frontier,
    barriers: Frontier,
}

/// Nodes of which only those from `start` on are not followed by a later one.
#[derive(Default)]
struct Frontier {
    nodes: Vec<Node>,
    start: usize,
}

impl Frontier {
    fn latest(&self) -> &[Node] {
        &self.nodes[self.start..]
    }

    fn add(&mut self, node: Node, follows: usize) {
        self.start = self.start.max(follows);
        self.nodes.push(node);
    }
}

/// A command whose call is under way. Later ones follow it only once that has returned.
pub struct Enqueued {
    pub node: Node,
    queue: Id,
    /// How many of the queue's commands it follows, and for a barrier how many of its barriers.
    commands: usize,
    barriers: Option<usize>,
}

impl Knowledge {
    pub fn add_queue(&mut self, id: Id, out_of_order: bool) {
        self.queues.insert(id, Queue { out_of_order, ..Queue::default() });
    }

    pub fn add_gate(&mut self) -> Node {
        self.unset_gates.insert(self.nodes.len());
        self.nodes.push(Some(SmallVec::new()));
        self.nodes.len() - 1
    }

    pub fn set_gate(&mut self, gate: Node) {
        self.unset_gates.remove(&gate);
    }

    pub fn enqueue(&mut self, id: Id, command: &Command, mut waits: SmallVec<[Node; 2]>) -> Enqueued {
        let queue = self.queues.entry(id).or_default();
        let is_barrier = *command == Command::Barrier;
        let collects = !queue.out_of_order || waits.is_empty() && (is_barrier || *command == Command::Marker);
        waits.extend_from_slice(if collects { queue.commands.latest() } else { queue.barriers.latest() });
        queue.is_unflushed = true;
        self.nodes.push(Some(waits));
        let commands = if collects { queue.commands.nodes.len() } else { 0 };
        Enqueued {
            node: self.nodes.len() - 1,
            queue: id,
            commands,
            barriers: is_barrier.then_some(queue.barriers.nodes.len()),
        }
    }

    pub fn append(&mut self, Enqueued { node, queue, commands, barriers }: Enqueued) {
        let queue = self.queues.entry(queue).or_default();
        queue.commands.add(node, commands);
        barriers.into_iter().for_each(|barriers| queue.barriers.add(node, barriers));
    }

    /// Gives whether there was anything to flush.
    pub fn flush(&mut self, queue: Id) -> bool {
        std::mem::take(&mut self.queues.entry(queue).or_default().is_unflushed)
    }

    /// The commands that a finish of the queue would have to wait for.
    pub fn unfinished(&mut self, queue: Id) -> SmallVec<[Node; 2]> {
        let commands = &mut self.queues.entry(queue).or_default().commands;
        commands.start += commands.latest().iter().take_while(|&&node| self.nodes[node].is_none()).count();
        commands.latest().into()
    }

    pub fn is_complete(&self, node: Node) -> bool {
        self.nodes[node].is_none()
    }

    /// Whether it follows an unset user event, so that only a faulty driver can call it complete.
    pub fn is_held(&self, node: Node) -> bool {
        let (mut path, mut seen) = (vec![node], HashSet::new());
        while let Some(node) = path.pop().filter(|_| !self.unset_gates.is_empty()) {
            if self.unset_gates.contains(&node) {
                return true;
            }
            path.extend(self.nodes[node].iter().flatten().filter(|&&earlier| seen.insert(earlier)));
        }
        false
    }

    /// Gives the nodes of which this is news, the earliest first.
    pub fn learn(&mut self, complete: &[Node]) -> Vec<Node> {
        let (mut path, mut news) = (complete.to_vec(), Vec::new());
        while let Some(node) = path.pop() {
            if let Some(earlier) = self.nodes[node].take() {
                path.extend(earlier);
                news.push(node);
            }
        }
        news.sort_unstable();
        news
    }
}

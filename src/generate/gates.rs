//! User events, which make a lost edge certain to show: hold one, let the driver settle, and see that
//! nothing behind it has started.

use arrayvec::ArrayVec;

use super::builder::Builder;
use super::order::Node;
use super::set::Set;
use super::{Feature, Grey};
use crate::trace::{Id, Op, Stage};

#[derive(Default)]
pub struct Gates {
    /// Each unset gate, and the first command that waits on it.
    held: ArrayVec<(usize, Option<usize>), 4>,
    /// Threads and callbacks that will set a gate or enqueue, and have not been awaited.
    pub helpers: Vec<Id>,
    /// Callbacks to poll while their nodes are held.
    pub watched: Vec<(usize, Id)>,
}

impl Gates {
    pub fn is_idle(&self) -> bool {
        self.held.is_empty()
    }

    /// Whether objects may be released.
    pub fn are_settled(&self) -> bool {
        self.is_idle() && self.helpers.is_empty()
    }

    pub fn note_waiter(&mut self, gate: usize, command: usize) {
        self.held
            .iter_mut()
            .filter(|(held, _)| *held == gate)
            .for_each(|(_, first)| _ = first.get_or_insert(command));
    }

    pub fn unset(&self) -> Set {
        self.held.iter().fold(Set::default(), |set, &(gate, _)| set | Set::of(gate))
    }
}

impl Builder<'_> {
    pub fn user_event(&mut self, after: Set, pinned: bool) -> usize {
        let context = self.context;
        let event = Some(self.define(|id| Op::UserEvent { id, context }));
        self.add_node(Node { queue: None, event, after: after | Set::of(self.nodes.len()), pinned })
    }

    pub fn new_gate(&mut self) -> usize {
        if self.gates.held.is_full() {
            self.open_one_gate();
        }
        let gate = self.user_event(Set::default(), false);
        self.gates.held.push((gate, None));
        gate
    }

    /// Mostly a new gate; sometimes one that is held already, or one that is set before it is used.
    pub fn some_gate(&mut self) -> usize {
        match self.dice.below(8) {
            0 => {
                let gate = self.user_event(Set::default(), false);
                self.push(Op::SetEvent { event: self.event_of(gate), status: 0 });
                gate
            }
            roll if self.gates.held.is_full() || roll == 1 && !self.gates.is_idle() => {
                self.dice.pick(&self.gates.held).0
            }
            _ => self.new_gate(),
        }
    }

    /// A user event that a callback sets when `node` completes.
    pub fn relay(&mut self, node: usize) -> usize {
        let relay = self.user_event(self.nodes[node].after, true);
        let event = self.event_of(node);
        let callback = self.define(|id| Op::Callback { id, event, stage: Stage::Complete });
        self.push_by(callback, Op::SetEvent { event: self.event_of(relay), status: 0 });
        self.flush_for(node);
        self.gates.helpers.push(callback);
        relay
    }

    /// The held gates and everything behind them.
    pub fn gated_nodes(&self) -> Set {
        let unset = self.gates.unset();
        let first = self.gates.held.iter().map(|&(gate, _)| gate).min().unwrap_or(self.nodes.len());
        let mut gated = Set::default();
        (first..self.nodes.len())
            .filter(|&node| !(self.nodes[node].after & unset).is_empty())
            .for_each(|node| gated.insert(node));
        gated
    }

    /// Whether the host may block on `node` while the gates stay shut. Strictly, only if it was enqueued
    /// before anything that they hold (G-3).
    pub fn can_pass_gates(&self, node: usize) -> bool {
        let earlier = self.gates.held.iter().all(|&(_, first)| first.is_none_or(|first| node < first));
        (earlier || self.mix.grey.contains(Grey::Overtaking))
            && (self.nodes[node].after & self.gates.unset()).is_empty()
    }

    /// Gives the driver every chance to run what it must not, and looks.
    fn probe(&mut self) {
        let gated = self.gated_nodes();
        self.push(Op::Settle);
        let callbacks: Vec<Id> =
            self.gates.watched.iter().filter(|&&(node, _)| gated.contains(node)).map(|&(_, id)| id).collect();
        self.poll(gated & self.known.events, &callbacks);
    }

    fn set_gate(&mut self, index: usize) {
        let (gate, _) = self.gates.held.remove(index);
        self.push(Op::SetEvent { event: self.event_of(gate), status: 0 });
    }

    /// Mostly the latest, so that whatever has lost its edge to an earlier one runs ahead of it.
    pub fn open_one_gate(&mut self) -> Option<()> {
        let latest = self.gates.held.len().checked_sub(1)?;
        // Unflushed work behind a gate is a case of its own, but it proves nothing about edges.
        if !self.dice.one_in(8) {
            self.flush_all();
            self.probe();
        }
        let index = if self.dice.one_in(3) { self.dice.index(latest + 1) } else { latest };
        self.set_gate(index);
        Some(())
    }

    /// Makes it safe for the host to block on anything.
    pub fn unblock(&mut self) {
        if self.mix.grey.contains(Grey::LateFlush) {
            self.flush_all();
        }
        if !self.gates.is_idle()
            && self.has(Feature::Threads)
            && !self.closing
            && self.gates.helpers.len() < 3
            && self.threads_started < 32
        {
            self.open_gates_from_thread();
        }
        while self.open_one_gate().is_some() {}
    }

    /// The main thread goes on to block, so a wait that returns early is sure to be caught.
    fn open_gates_from_thread(&mut self) {
        self.flush_all();
        (self.gated_nodes() & self.known.events).descending().for_each(|node| self.nodes[node].pinned = true);
        self.actor = self.define(Op::Thread);
        self.threads_started += 1;
        self.probe();
        while let Some(latest) = self.gates.held.len().checked_sub(1) {
            self.set_gate(latest);
        }
        self.gates.helpers.push(std::mem::replace(&mut self.actor, Id::MAIN));
    }

    /// Makes it safe to release objects (EVT-3).
    pub fn settle_gates(&mut self) {
        while self.open_one_gate().is_some() {}
        if !self.gates.helpers.is_empty() {
            self.unblock();
        }
        for helper in std::mem::take(&mut self.gates.helpers) {
            self.push(Op::Await(helper));
        }
    }
}

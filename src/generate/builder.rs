//! The state of a trace being generated.

use super::dice::Dice;
use super::gates::Gates;
use super::memory::{Memory, Root};
use super::mix::Mix;
use super::moves::{KernelObject, MOVES, Mapping, Recorded};
use super::order::{Knowledge, Made, Node, Queue};
use super::set::Set;
use super::{Feature, Options};
use crate::profile::{Capability, Profile};
use crate::trace::{Data, Devices, Format, Id, Op, Step};

/// What a trace may allocate before it closes, which keeps a worker well under 1 GiB.
const BYTE_BUDGET: u64 = 96 << 20;
/// Nodes kept for the last move and for the closing.
const SPARE_NODES: usize = 140;

pub struct Builder<'a> {
    pub profile: &'a Profile,
    pub mix: Mix,
    pub dice: Dice,
    pub steps: Vec<Step>,
    pub devices: Devices,
    pub context: Id,
    /// The thread whose steps are being made.
    pub actor: Id,
    /// While threads run side by side, each keeps to what it owns and opens no gates.
    pub forked: bool,
    /// The closing takes no risks and adds no frills.
    pub closing: bool,
    pub nodes: Vec<Node>,
    pub queues: Vec<Queue>,
    pub known: Knowledge,
    pub gates: Gates,
    pub memories: Vec<Memory>,
    pub roots: Vec<Root>,
    pub last_written: usize,
    /// A command to enqueue once more.
    pub echo: Option<Made>,
    pub mappings: Vec<Mapping>,
    pub kernels: Vec<KernelObject>,
    pub unlaunched_clone: Option<Id>,
    pub builds_programs: bool,
    pub program: Option<Id>,
    pub recorded: Vec<Recorded>,
    /// Most images of a trace share a format, so that they can be copied to each other.
    pub favourite_format: Option<Format>,
    pub threads_started: usize,
    /// Bytes that commands and allocations have moved so far.
    pub work: u64,
    next_id: u32,
}

impl<'a> Builder<'a> {
    pub fn new(options: &Options, profile: &'a Profile, mut dice: Dice) -> Builder<'a> {
        let mix = Mix::draw(options, &mut dice);
        let devices = match (profile.has(Capability::Halves), profile.has(Capability::Pair)) {
            _ if !mix.has(Feature::MultiDevice) => Devices::One,
            (true, true) => dice.pick(&[Devices::Halves, Devices::Pair]),
            (true, false) => Devices::Halves,
            _ => Devices::Pair,
        };
        let mut builder = Builder {
            profile,
            mix,
            dice,
            steps: Vec::with_capacity(256),
            devices,
            context: Id::CONTEXT,
            actor: Id::MAIN,
            forked: false,
            closing: false,
            nodes: Vec::with_capacity(96),
            queues: Vec::new(),
            known: Knowledge::default(),
            gates: Gates::default(),
            memories: Vec::with_capacity(16),
            roots: Vec::with_capacity(8),
            last_written: 0,
            echo: None,
            mappings: Vec::new(),
            kernels: Vec::new(),
            unlaunched_clone: None,
            builds_programs: false,
            program: None,
            recorded: Vec::new(),
            favourite_format: None,
            threads_started: 0,
            work: 0,
            next_id: Id::FIRST.0,
        };
        builder.open();
        builder
    }

    fn open(&mut self) {
        // Building a program can take a thousand traces' time, so few traces do, and they build only one.
        self.builds_programs =
            self.has(Feature::OwnObjects) && self.has(Feature::Kernels) && self.dice.one_in(200);
        if self.builds_programs {
            self.mix.features -= Feature::Images | Feature::Threads;
        }
        if self.has(Feature::OwnObjects) && self.dice.one_in(if self.builds_programs { 2 } else { 50 }) {
            self.context = self.define(Op::Context);
            if !self.builds_programs {
                self.mix.features -= Feature::Kernels;
            }
        }
        let queues = if self.has(Feature::Queues) || self.devices != Devices::One {
            self.dice.pick(&[2, 2, 2, 3, 4])
        } else {
            1
        };
        (0..queues).for_each(|_| self.create_queue());
        self.create_buffer();
        for _ in 0..self.dice.between(1, if self.mix.scale > Mix::LARGE { 1 } else { 4 }) {
            self.create_memory();
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.mix.has(feature)
    }

    /// Whether the mix has writes from the host, or else reads to it.
    pub fn transfers(&self, writes: bool) -> bool {
        self.has(if writes { Feature::Write } else { Feature::Read })
    }

    pub fn has_room(&self) -> bool {
        // A few commands show what large objects can, and take as long as thousands of small ones.
        let enough_work = u64::from(self.mix.scale.max(Mix::LARGE / 4)) * 12;
        self.nodes.len() + SPARE_NODES < Set::CAPACITY
            && self.steps.len() < 4000
            && self.work < enough_work.min(BYTE_BUDGET)
    }

    pub fn make_move(&mut self, dice: Dice) {
        self.dice = dice;
        self.any_move();
    }

    /// Draws moves until one can be made.
    pub fn any_move(&mut self) {
        for _ in 0..4 {
            let row = &MOVES[self.mix.pick_move(&mut self.dice)];
            if (row.in_threads || !self.forked)
                && self.mix.features.is_superset(row.features)
                && (row.make)(self).is_some()
            {
                return;
            }
        }
    }

    pub fn push(&mut self, op: Op) {
        self.push_by(self.actor, op);
    }

    pub fn push_by(&mut self, by: Id, op: Op) {
        self.steps.push(Step { by, op });
    }

    pub fn fresh_id(&mut self) -> Id {
        self.next_id += 1;
        Id(self.next_id - 1)
    }

    /// Adds a step that defines a new id.
    pub fn define(&mut self, op: impl FnOnce(Id) -> Op) -> Id {
        let id = self.fresh_id();
        self.push(op(id));
        id
    }

    pub fn noise(&mut self) -> Data {
        Data::Noise(self.dice.word() >> 16)
    }
}

//! Command buffers.

use crate::generate::Feature;
use crate::generate::builder::Builder;
use crate::generate::order::Made;
use crate::generate::set::Set;
use crate::profile::Capability;
use crate::trace::{Command, Id, Ids, Op};

pub struct Recorded {
    id: Id,
    queue: usize,
    simultaneous: bool,
    uses: Vec<(usize, bool)>,
    last_run: Option<usize>,
}

impl Builder<'_> {
    fn recordable(&mut self) -> Option<Made> {
        let svm = self.profile.has(Capability::RecordSvm);
        match self.dice.below(10) {
            0 if self.has(Feature::Copy) => self.copy(),
            1 if self.has(Feature::Rect) => self.copy_rect(),
            2 if self.has(Feature::Fill) => self.fill(),
            3 if self.has(Feature::Kernels) => self.launch(),
            4 if self.has(Feature::Kernels) => self.launch_on_image(),
            5 if self.has(Feature::Copy) => self.copy_image(),
            6 if self.has(Feature::Copy) => self.copy_image_and_buffer(),
            7 if self.has(Feature::Fill) => self.fill_image(),
            8 if self.has(Feature::Copy) && svm => self.svm_to_svm(),
            9 if self.has(Feature::Fill) && svm => self.svm_fill(),
            _ => None,
        }
    }

    pub fn record(&mut self) -> Option<()> {
        let offers = |capability| self.profile.has(capability);
        let queue = self.dice.find(self.queues.len(), |index| {
            let queue = &self.queues[index];
            let profiling = offers(if queue.profiling {
                Capability::RecordProfiling
            } else {
                Capability::RecordUnprofiled
            });
            queue.farewell.is_none()
                && profiling
                && (!queue.out_of_order || offers(Capability::RecordOutOfOrder))
        });
        let queue = queue.filter(|_| self.recorded.len() < 4)?;
        let implicit =
            !self.queues[queue].out_of_order && offers(Capability::RecordInOrder) && self.dice.one_in(2);
        let simultaneous = offers(Capability::SimultaneousUse) && self.dice.one_in(2);
        self.queues[queue].pinned = true;
        let queue_id = self.queues[queue].id;
        let into = self.define(|id| Op::CommandBuffer { id, queue: queue_id, simultaneous });

        // What each recorded command uses, with its sync point; `fenced` of them lie behind a barrier.
        let (mut earlier, mut fenced): (Vec<(usize, bool, Id)>, usize) = (Vec::new(), 0);
        for _ in 0..self.dice.between(3, 20) {
            let Some(Made { command, uses, .. }) = self.recordable() else { continue };
            let conflicts = |&&(used, written, _): &&(usize, bool, Id)| {
                uses.iter().any(|&(index, writes)| (writes || written) && self.aliases(index, used))
            };
            let mut wait: Ids = earlier[fenced..]
                .iter()
                .filter(conflicts)
                .map(|&(.., point)| point)
                .filter(|_| !implicit)
                .collect();
            wait.dedup();
            if !wait.is_empty() && self.has(Feature::Barriers) && self.dice.one_in(3) {
                if self.dice.one_in(2) {
                    (wait, fenced) = (Ids::new(), earlier.len());
                }
                self.push(Op::Record {
                    into,
                    command: Command::Barrier,
                    wait: std::mem::take(&mut wait),
                    point: None,
                });
            }
            let kernel = if let Command::Launch { kernel, .. } = command { Some(kernel) } else { None };
            let point = self.define(|id| Op::Record { into, command, wait, point: Some(id) });
            earlier.extend(uses.iter().map(|&(index, writes)| (index, writes, point)));
            if let Some(id) = kernel {
                self.kernels
                    .iter_mut()
                    .filter(|kernel| kernel.id == id)
                    .for_each(|kernel| kernel.pinned = true);
                self.disturb_kernel(id);
            }
        }
        self.push(Op::Finalize(into));
        earlier.iter().for_each(|&(index, ..)| self.memories[index].pinned = true);
        let uses = earlier.into_iter().map(|(index, writes, _)| (index, writes)).collect();
        self.recorded.push(Recorded { id: into, queue, simultaneous, uses, last_run: None });
        self.run(self.recorded.len() - 1);
        Some(())
    }

    pub fn run_recorded(&mut self) -> Option<()> {
        let index = self.dice.find(self.recorded.len(), |_| true)?;
        self.run(index)
    }

    fn run(&mut self, index: usize) -> Option<()> {
        let Recorded { id, queue, simultaneous, ref uses, last_run } = self.recorded[index];
        if !uses.iter().all(|&(memory, writes)| self.is_usable(memory, writes)) {
            return None;
        }
        self.work += uses.iter().map(|&(memory, _)| u64::from(self.memories[memory].size())).sum::<u64>();
        let made = Made {
            after: last_run.map_or(Set::default(), Set::of),
            queue: Some(queue),
            ..Made::new(Command::Run(id), uses)
        };
        if let Some(node) = last_run.filter(|_| !simultaneous) {
            self.wait_for(node);
        }
        self.recorded[index].last_run = Some(self.submit(made));
        Some(())
    }
}

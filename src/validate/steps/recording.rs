//! Command buffers: recording, finalizing and running them.

use super::Walk;
use crate::profile::Capability;
use crate::rule::Rule;
use crate::trace::{Api, Command, Id};
use crate::validate::effect::Use;
use crate::validate::{Checked, Effect, Kind};

/// So that a word holds the set of a command's ancestors.
const MAX_RECORDED: usize = 64;

pub struct Recording {
    pub id: Id,
    /// The step of its latest run.
    pub last_run: Option<u32>,
    queue: Id,
    simultaneous: bool,
    finalized: bool,
    /// For each command, the set of itself and those that it follows.
    ancestors: Vec<u64>,
    after_barriers: u64,
    effects: Vec<Effect>,
    /// With the position of the command that has each.
    uses: Vec<(usize, Use)>,
}

impl Walk {
    pub(super) fn create_command_buffer(&mut self, id: Id, queue_id: Id, simultaneous: bool) -> Checked {
        let queue = self.queue(queue_id)?;
        self.need(Capability::CommandBuffers);
        self.need(if queue.profiling { Capability::RecordProfiling } else { Capability::RecordUnprofiled });
        if queue.out_of_order {
            self.need(Capability::RecordOutOfOrder);
        }
        if simultaneous {
            self.need(Capability::SimultaneousUse);
        }
        self.define(id, self.objects[queue_id].context, Kind::CommandBuffer(self.recordings.len() as u32))?;
        self.obligations.outlives.push((queue_id, id, Rule::Cb4));
        self.recordings.push(Recording {
            id,
            last_run: None,
            queue: queue_id,
            simultaneous,
            finalized: false,
            ancestors: Vec::new(),
            after_barriers: 0,
            effects: Vec::new(),
            uses: Vec::new(),
        });
        Ok(())
    }

    /// The index of a command buffer that must, or must not, be finalized.
    fn recording(&mut self, id: Id, finalized: bool) -> Checked<usize> {
        self.live(id)?;
        let Kind::CommandBuffer(index) = self.objects[id].kind else {
            return self.wrong_kind(id, "a command buffer");
        };
        let earlier = self.objects[id].changed.replace(self.info.len() as u32);
        self.follow(earlier, Rule::Ker8);
        let state = if finalized { "not yet" } else { "already" };
        require!(
            self,
            self.recordings[index as usize].finalized == finalized,
            Cb2,
            "{} is {state} finalized",
            self.name(id)
        );
        Ok(index as usize)
    }

    pub(super) fn finalize(&mut self, id: Id) -> Checked {
        let index = self.recording(id, false)?;
        self.recordings[index].finalized = true;
        Ok(())
    }

    pub(super) fn record(&mut self, into: Id, command: &Command, wait: &[Id], point: Option<Id>) -> Checked {
        let index = self.recording(into, false)?;
        let (queue, position) = (self.recordings[index].queue, self.recordings[index].ancestors.len());
        require!(
            self,
            position < MAX_RECORDED,
            Limit,
            "a command buffer holds at most {MAX_RECORDED} commands"
        );
        let recordable = matches!(
            command,
            Command::Transfer { .. } | Command::Fill { .. } | Command::Launch { .. } | Command::Barrier
        );
        require!(self, recordable, Cb2, "this command cannot be recorded");
        let (first_effect, first_use) = (self.effects.len(), self.uses.len());
        self.command(command, queue)?;
        let (effects, uses) = (self.effects.split_off(first_effect), self.uses.split_off(first_use));
        let on_device = uses.iter().all(|used| !used.from_call);
        require!(
            self,
            on_device && self.current.api.and_then(Api::recorder).is_some(),
            Cb2,
            "this command cannot be recorded"
        );
        if let Command::Launch { kernel, range } = command {
            require!(self, range.items() > 0, Cb2, "a recorded launch has work-items");
            self.obligations.outlives.push((*kernel, into, Rule::Cb4));
        }
        if matches!(self.current.api, Some(Api::clEnqueueSVMMemcpy | Api::clEnqueueSVMMemFill)) {
            self.need(Capability::RecordSvm);
        }

        let is_barrier = matches!(command, Command::Barrier);
        let mut ancestors = self.recordings[index].after_barriers | 1 << position;
        if is_barrier && wait.is_empty() {
            ancestors |= (1 << position) - 1;
        }
        for &id in wait {
            match *self.objects.kind(id) {
                Kind::SyncPoint { buffer, position } if buffer == into => {
                    ancestors |= self.recordings[index].ancestors[usize::from(position)];
                }
                _ => return self.wrong_kind(id, "a sync point of this command buffer"),
            }
        }
        let races = |(earlier, other): &(usize, Use)| {
            ancestors >> earlier & 1 == 0 && uses.iter().any(|used| used.conflicts_with(other))
        };
        if let Some((_, other)) = self.recordings[index].uses.iter().find(|entry| races(entry)) {
            let in_order = self.objects.queue(queue).is_some_and(|queue| !queue.out_of_order);
            require!(
                self,
                in_order,
                Cb3,
                "it races with an earlier recorded use of {}",
                self.name(other.object)
            );
            self.need(Capability::RecordInOrder);
        }

        self.obligations.outlives.extend(uses.iter().map(|used| (used.object, into, Rule::Cb4)));
        let recording = &mut self.recordings[index];
        recording.ancestors.push(ancestors);
        if is_barrier {
            recording.after_barriers = ancestors;
        }
        recording.effects.extend(effects);
        recording.uses.extend(uses.into_iter().map(|used| (position, used)));
        let made = Kind::SyncPoint { buffer: into, position: position as u8 };
        point.map_or(Ok(()), |id| self.define(id, Id::CONTEXT, made))
    }

    pub(super) fn run(&mut self, id: Id, queue: Id) -> Checked {
        self.set_api(Api::clEnqueueCommandBufferKHR);
        let index = self.recording(id, true)?;
        require!(
            self,
            self.recordings[index].queue == queue,
            Cb2,
            "{} was made for another queue",
            self.name(id)
        );
        let room = self.effects.len() + self.uses.len() < 4 * crate::file::MAX_STEPS;
        require!(self, room, Limit, "the runs of command buffers add up to too many commands");
        if let Some(earlier) = self.recordings[index].last_run.replace(self.info.len() as u32) {
            let next =
                if self.recordings[index].simultaneous { self.current.done } else { self.current.call };
            self.must_precede(self.info[earlier as usize].done, next, Rule::Cb5);
        }
        let recording = &self.recordings[index];
        self.effects.extend_from_slice(&recording.effects);
        self.uses.extend(recording.uses.iter().map(|&(_, used)| used));
        Ok(())
    }
}

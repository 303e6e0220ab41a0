//! Queues: enqueueing, flushing and finishing, and the edges that these give.

use smallvec::SmallVec;

use super::Walk;
use crate::profile::Capability;
use crate::rule::Rule;
use crate::trace::{Command, Enqueue, Id, Op, Step};
use crate::validate::objects::{HostClock, MAX_FEEDERS};
use crate::validate::ordering::{FlushDemand, Node};
use crate::validate::{Checked, Event, Kind, Queue};

/// The steps that have used one queue.
#[derive(Default)]
pub struct QueueLog {
    /// By thread. Commands of different threads are ordered only where their calls are.
    pub feeds: SmallVec<[Feed; 1]>,
    pub flushes: Vec<u32>,
    unfinished: bool,
}

#[derive(Default)]
pub struct Feed {
    pub commands: Vec<u32>,
    barriers: Vec<u32>,
    /// This thread's last node that waited for the whole queue, and how many of each feed it covers.
    collector: Option<Node>,
    collected: [u32; MAX_FEEDERS],
}

impl Walk {
    pub(super) fn create_queue(
        &mut self,
        id: Id,
        context: Id,
        queue: Queue,
        with_properties: bool,
    ) -> Checked {
        self.context(context)?;
        require!(
            self,
            queue.device < self.devices.count(),
            Form,
            "the context has no device {}",
            queue.device
        );
        if queue.out_of_order {
            self.need(Capability::OutOfOrder);
        }
        if with_properties {
            self.need(Capability::OpenCl20);
        }
        self.logs.push(QueueLog::default());
        self.define(id, context, Kind::Queue(queue))
    }

    pub fn is_unfinished(&self, queue: Id) -> bool {
        self.objects.queue(queue).is_some_and(|queue| self.logs[queue.log as usize].unfinished)
    }

    pub(super) fn flush(&mut self, queue: Queue) {
        self.logs[queue.log as usize].flushes.push(self.info.len() as u32);
    }

    pub(super) fn finish(&mut self, id: Id) -> Checked {
        let queue = self.queue(id)?;
        let feeder = self.feeder(queue)?;
        self.flush(queue);
        self.collect(queue, feeder, self.current.call);
        self.objects.actor_mut(self.current.by).blocks += 1;
        self.logs[queue.log as usize].unfinished &= self.threaded;
        if self.threaded {
            self.obligations.finishes.push((self.index(), queue.log));
        }
        Ok(())
    }

    /// Before 3.0 a blocking write need not be complete on return, so a trace that goes on without
    /// waiting for it needs 3.0 (G-1).
    pub(super) fn confirm_write(&mut self, step: &Step) {
        if let Some((by, queue, event)) = self.unconfirmed_write.take() {
            let waits = match &step.op {
                Op::Finish(finished) => *finished == queue,
                Op::Wait(events) => event.is_some_and(|event| events.contains(&event)),
                _ => false,
            };
            if !waits || step.by != by {
                self.need(Capability::OpenCl30);
            }
        }
    }

    pub(super) fn enqueue(&mut self, enqueue: &Enqueue) -> Checked {
        let Enqueue { queue: queue_id, ref command, blocking, ref wait, event } = *enqueue;
        let queue = self.queue(queue_id)?;
        let context = self.objects[queue_id].context;
        require!(self, !blocking || command.can_block(), Form, "this command has no blocking form");
        if !self.is_invalid_call() {
            self.current.done = self.graph.add(self.index(), queue_id);
            self.graph.link(self.current.call, self.current.done);
        }
        let done = self.current.done;
        self.command(command, queue_id)?;
        for &id in wait {
            let waited = self.event(id)?;
            self.same_context(id, context)?;
            if !self.is_invalid_call() {
                self.wait_for(id, waited, queue_id);
            }
        }
        if self.is_invalid_call() {
            return Ok(());
        }

        let feeder = self.feeder(queue)?;
        if wait.is_empty() && matches!(command, Command::Launch { range, .. } if range.items() == 0) {
            self.grey |= Rule::G14;
        }
        if queue.out_of_order {
            self.link_latest(queue, |feed| &feed.barriers, done);
        }
        if !queue.out_of_order || wait.is_empty() && matches!(command, Command::Marker | Command::Barrier) {
            self.collect(queue, feeder, done);
        }
        let index = self.index();
        let log = &mut self.logs[queue.log as usize];
        log.unfinished = true;
        log.feeds[feeder].commands.push(index);
        if queue.out_of_order && matches!(command, Command::Barrier) {
            log.feeds[feeder].barriers.push(index);
        }
        if blocking {
            self.flush(queue);
            self.current.end = self.graph.add(index, self.current.by);
            self.graph.link(done, self.current.end);
            self.objects.actor_mut(self.current.by).blocks += 1;
            if matches!(command, Command::Transfer { call, .. } if call.is_host_write()) {
                self.unconfirmed_write = Some((self.current.by, queue_id, event));
            }
        }
        let made = Event { queue: Some(queue_id), set_by: None, completion: done, awaited: false };
        event.map_or(Ok(()), |id| self.define(id, context, Kind::Event(made)))
    }

    fn wait_for(&mut self, id: Id, event: Event, queue: Id) {
        self.graph.link(event.completion, self.current.done);
        match event.queue {
            None => {
                self.objects.event_mut(id).awaited = true;
                self.obligations.gate_waiters.push((id, self.index()));
            }
            Some(other) if other != queue => {
                let log = &self.logs[self.objects.queue(other).expect("made the event").log as usize];
                if self.threaded || log.flushes.last().copied() < self.objects[id].created {
                    let demand =
                        FlushDemand { event: id, waiter: self.current.done, command: Some(self.index()) };
                    self.obligations.flushes.push(demand);
                }
            }
            Some(_) => {}
        }
    }

    /// The index of this thread's feed, which is made if need be.
    fn feeder(&mut self, queue: Queue) -> Checked<usize> {
        let feeder = *self.objects.actor_mut(self.current.by).feeder.get_or_insert(self.feeders);
        self.feeders = self.feeders.max(feeder + 1);
        let feeder = usize::from(feeder);
        require!(self, feeder < MAX_FEEDERS, Limit, "more than {MAX_FEEDERS} threads enqueue or finish");
        let feeds = &mut self.logs[queue.log as usize].feeds;
        if feeds.len() <= feeder {
            feeds.resize_with(feeder + 1, Feed::default);
        }
        Ok(feeder)
    }

    /// Links to `node` the latest of each thread's `steps` whose call is behind this one.
    fn link_latest(&mut self, queue: Queue, steps: impl Fn(&Feed) -> &Vec<u32>, node: Node) {
        let clock = self.host_clock();
        for (feeder, feed) in self.logs[queue.log as usize].feeds.iter().enumerate() {
            if let Some(&latest) = visible(steps(feed), &clock, feeder).last() {
                self.graph.link(self.info[latest as usize].done, node);
            }
        }
    }

    /// Makes `node` wait for everything in the queue so far.
    fn collect(&mut self, queue: Queue, own: usize, node: Node) {
        if !queue.out_of_order {
            return self.link_latest(queue, |feed| &feed.commands, node);
        }
        let clock = self.host_clock();
        let feeds = &mut self.logs[queue.log as usize].feeds;
        if let Some(collector) = feeds[own].collector.replace(node) {
            self.graph.link(collector, node);
        }
        for feeder in 0..feeds.len() {
            let commands = visible(&feeds[feeder].commands, &clock, feeder);
            for &step in &commands[feeds[own].collected[feeder] as usize..] {
                self.graph.link(self.info[step as usize].done, node);
            }
            feeds[own].collected[feeder] = commands.len() as u32;
        }
    }
}

fn visible<'a>(steps: &'a [u32], clock: &HostClock, feeder: usize) -> &'a [u32] {
    match steps.last() {
        Some(&last) if last >= clock[feeder] => &steps[..steps.partition_point(|&step| step < clock[feeder])],
        _ => steps,
    }
}

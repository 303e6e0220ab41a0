//! Threads, callbacks and what they may do.

use super::Walk;
use crate::rule::Rule;
use crate::trace::{Enqueue, Id, Op, Stage, Step};
use crate::validate::objects::HostClock;
use crate::validate::ordering::{FlushDemand, Node};
use crate::validate::{Actor, Checked, Kind, Role};

const MAX_THREADS: usize = 256;

impl Actor {
    pub(super) fn starting_at(role: Role, first: Node, clock: HostClock) -> Kind {
        Kind::Actor(Box::new(Actor {
            role,
            first,
            last: first,
            feeder: None,
            clock,
            blocks: 0,
            awaited: false,
        }))
    }
}

impl Walk {
    /// Checks that the step's actor may take it. Gives that actor's last node and its count of blocking steps.
    pub(super) fn enter(&mut self, step: &Step) -> Checked<(Node, u32)> {
        let Some(actor) = self.objects.actor(step.by) else {
            return self.fail(
                Rule::Form,
                format_args!("id {} is not a thread or callback that has been started", step.by.0),
            );
        };
        require!(self, !actor.awaited, Form, "{} takes a step after it was awaited", self.name(step.by));
        let observes = matches!(step.op, Op::Poll(_) | Op::Query(_));
        match actor.role {
            Role::Thread => {}
            Role::Callback { stage: Stage::Complete, .. } => {
                let allowed = matches!(
                    step.op,
                    Op::Check { .. }
                        | Op::Saw { .. }
                        | Op::Store { .. }
                        | Op::SetEvent { .. }
                        | Op::Timestamps(_)
                        | Op::Flush(_)
                        | Op::Enqueue(Enqueue { blocking: false, .. })
                );
                require!(
                    self,
                    observes || allowed,
                    Evt6,
                    "a callback may only query, check, store, set user events, flush and enqueue without blocking"
                );
            }
            Role::Callback { .. } => {
                require!(self, observes, Evt5, "only a COMPLETE callback may do more than query")
            }
            Role::Destructor { .. } => return self.fail(Rule::Rel3, "a destructor callback takes no steps"),
            Role::Freer { .. } => return self.fail(Rule::Form, "the callback of a free takes no steps"),
        }
        if let Some(failed) = self.failed_event {
            let on_failed = |role| matches!(role, Role::Callback { event, .. } if event == failed);
            let allowed = match step.op {
                Op::Await(id) => self.objects.actor(id).is_some_and(|actor| on_failed(actor.role)),
                Op::Wait(ref events) => events[..] == [failed],
                Op::Poll(_) | Op::Settle | Op::Closing => true,
                _ => false,
            };
            require!(
                self,
                allowed,
                Evt4,
                "after a failed event, a trace only polls and waits for that event"
            );
        }
        Ok((actor.last, actor.blocks))
    }

    /// What this step's thread knows of the threads that enqueue, itself included.
    pub(super) fn host_clock(&self) -> HostClock {
        let actor = self.objects.actor(self.current.by).expect("checked on entry");
        let mut clock = actor.clock;
        if let Some(feeder) = actor.feeder {
            clock[usize::from(feeder)] = self.index();
        }
        clock
    }

    pub(super) fn start_actor(&mut self, id: Id, role: Role) -> Checked {
        let first = self.graph.add(self.index(), id);
        self.graph.link(self.current.call, first);
        match role {
            Role::Thread => {
                self.obligations.threads += 1;
                require!(
                    self,
                    self.obligations.threads <= MAX_THREADS,
                    Limit,
                    "more than {MAX_THREADS} threads"
                );
            }
            Role::Callback { event: event_id, stage } => {
                let event = self.event(event_id)?;
                self.objects.event_mut(event_id).awaited = true;
                if stage == Stage::Complete {
                    self.graph.link(event.completion, first);
                }
                if event.queue.is_some() {
                    self.obligations.flushes.push(FlushDemand {
                        event: event_id,
                        waiter: first,
                        command: None,
                    });
                }
            }
            Role::Destructor { memory } => {
                if !self.memory(memory)?.is_object() {
                    return self.wrong_kind(memory, "a buffer or an image");
                }
                let earlier = self.objects[memory].changed.replace(self.info.len() as u32);
                self.follow(earlier, Rule::Rel3);
                self.obligations.destructors.push((memory, first));
            }
            Role::Freer { .. } => {}
        }
        self.actors.push(id);
        self.define(id, Id::CONTEXT, Actor::starting_at(role, first, self.host_clock()))
    }

    pub(super) fn await_actor_or_signal(&mut self, id: Id) -> Checked {
        require!(
            self,
            id != Id::MAIN && id != self.current.by,
            Ord8,
            "{} cannot be awaited here",
            self.name(id)
        );
        let (node, clock) = match self.objects.kind(id) {
            Kind::Signal(clock) => (self.info[self.objects[id].created.unwrap_or(0) as usize].end, **clock),
            Kind::Actor(actor) => {
                let (mut clock, last, role) = (actor.clock, actor.last, actor.role);
                if let Some(feeder) = actor.feeder {
                    clock[usize::from(feeder)] = self.index();
                }
                self.await_callback(role)?;
                self.follow(self.objects[id].created, Rule::Form);
                self.objects.actor_mut(id).awaited = true;
                (last, clock)
            }
            _ => return self.wrong_kind(id, "a flag, thread or callback"),
        };
        self.graph.link(node, self.current.call);
        let actor = self.objects.actor_mut(self.current.by);
        actor.blocks += 1;
        actor.clock.iter_mut().zip(clock).for_each(|(known, told)| *known = told.max(*known));
        Ok(())
    }

    fn await_callback(&mut self, role: Role) -> Checked {
        match role {
            Role::Thread | Role::Callback { stage: Stage::Complete, .. } => {}
            // It may run as late as the completion, yet it tells the host nothing.
            Role::Callback { event, .. } => {
                let completion = self.objects.event_mut(event).completion;
                self.must_precede(completion, self.current.call, Rule::Ord8);
            }
            Role::Freer { completion } => self.must_precede(completion, self.current.call, Rule::Ord8),
            // Events and queues may keep an object alive, so the wait is safe only once all are gone.
            Role::Destructor { .. } => {
                let all_gone = || self.defined.iter().all(|&id| self.objects[id].released.is_some());
                require!(
                    self,
                    self.in_epilogue || all_gone(),
                    Rel3,
                    "a destructor is awaited before every object is released"
                );
            }
        }
        Ok(())
    }
}

//! Host steps on events and on memory.

use super::Walk;
use crate::rule::Rule;
use crate::trace::{Data, Flaw, Id, Span, Strided};
use crate::validate::effect::Mode;
use crate::validate::{Checked, Class, Effect, Event, Kind, Memory, Role};

impl Walk {
    pub(super) fn create_user_event(&mut self, id: Id, context: Id) -> Checked {
        self.context(context)?;
        let completion = self.graph.add(self.index(), id);
        self.graph.link(self.current.call, completion);
        self.define(id, context, Kind::Event(Event { queue: None, set_by: None, completion, awaited: false }))
    }

    pub(super) fn set_event(&mut self, id: Id, status: i32) -> Checked {
        let event = self.event(id)?;
        require!(self, event.queue.is_none(), Evt2, "{} is not a user event", self.name(id));
        require_or_flaw!(
            self,
            event.set_by.is_none(),
            SetTwice,
            Evt2,
            "{} is set a second time",
            self.name(id)
        );
        if self.is_invalid_call() {
            self.follow(event.set_by, Rule::Evt2);
            return Ok(());
        }
        require!(self, status <= 0, Evt2, "a user event is set to 0 or to a negative status");
        if status < 0 {
            require!(
                self,
                !self.threaded,
                Evt4,
                "a trace that fails an event takes all its steps on the main thread"
            );
            self.grey |= Rule::G4;
            self.failed_event = Some(id);
        }
        self.objects.event_mut(id).set_by = Some(self.index());
        self.graph.link(self.current.call, event.completion);
        Ok(())
    }

    pub(super) fn wait(&mut self, events: &[Id]) -> Checked {
        require!(self, !events.is_empty(), Form, "a wait needs at least one event");
        for &id in events {
            let event = self.event(id)?;
            self.same_context(id, self.objects[events[0]].context)?;
            self.objects.event_mut(id).awaited = true;
            self.graph.link(event.completion, self.current.call);
            if let Some(queue) = event.queue.and_then(|queue| self.objects.queue(queue)) {
                self.flush(*queue);
            }
        }
        self.objects.actor_mut(self.current.by).blocks += 1;
        Ok(())
    }

    pub(super) fn poll(&mut self, ids: &[Id]) -> Checked {
        for &id in ids {
            self.live(id)?;
            let is_callback = self.objects.actor(id).is_some_and(|actor| actor.role != Role::Thread);
            if !is_callback && self.objects.event(id).is_none() {
                return self.wrong_kind(id, "an event or a callback");
            }
        }
        Ok(())
    }

    pub(super) fn query(&mut self, id: Id) -> Checked {
        self.live(id)?;
        match &self.objects[id].kind {
            Kind::Context
            | Kind::Queue(_)
            | Kind::Program(_)
            | Kind::Kernel(_)
            | Kind::ForeignKernel(_)
            | Kind::Event(_) => Ok(()),
            Kind::Memory(memory) if memory.is_object() => Ok(()),
            _ => self.wrong_kind(id, "an object with a query"),
        }
    }

    /// A store of `data`, or else a check.
    pub(super) fn host_access(&mut self, id: Id, part: Option<Span>, data: Option<&Data>) -> Checked {
        let mode = if data.is_some() { Mode::Write } else { Mode::Read };
        let memory = match self.objects.memory(id).copied() {
            // A store that an enqueued unmap is still bound to follow.
            Some(memory)
                if memory.mapping().is_some()
                    && data.is_some()
                    && let Some(unmap) = self.objects[id].released =>
            {
                self.must_precede(self.current.call, self.info[unmap as usize].done, Rule::Map1);
                memory
            }
            _ => self.memory(id)?,
        };
        self.host_reaches(id, &memory, mode)?;
        let mapped_image = memory.mapping().and_then(|mapping| {
            let image = self.objects.memory(mapping.of)?;
            Some(image.pixels(image.image()?, mapping.origin, mapping.region))
        });
        let region = match (mapped_image, part) {
            (Some(pixels), None) => pixels,
            (Some(_), Some(_)) => return self.fail(Rule::Form, "the mapping of an image is used whole"),
            (None, part) => {
                let part = part.unwrap_or(Span::whole(memory.span.size));
                let inside = part.size > 0 && part.end() <= memory.span.size.into();
                require!(self, inside, Buf1, "the bytes are not within {}", self.name(id));
                memory.region(Strided::linear(part.offset.into(), part.size.into()))
            }
        };
        self.touch(id, &memory, &region, mode, false);
        match data {
            Some(data) => self.write(&memory, Effect::Store { to: region, data: data.clone() }),
            None => {
                self.spend(region.shape.bytes())?;
                self.effects.push(Effect::Check(region));
                if part.is_none() {
                    self.set_unchecked(id, false);
                }
            }
        }
        Ok(())
    }

    /// Checks that the host may read or write `memory` at this call.
    pub(super) fn host_reaches(&mut self, id: Id, memory: &Memory, mode: Mode) -> Checked {
        match memory.class {
            Class::Host { .. } | Class::Svm { fine: true } => Ok(()),
            Class::Svm { fine: false } => {
                self.fail(Rule::Svm2, format_args!("{} is not mapped", self.name(id)))
            }
            Class::Buffer | Class::Image(_) => self.wrong_kind(id, "memory that the host can reach"),
            Class::Mapping(mapping) => {
                require!(
                    self,
                    mapping.mode.writes() || !mode.writes(),
                    Map2,
                    "{} is mapped for reading",
                    self.name(id)
                );
                let map = &self.info[self.objects[id].created.unwrap_or(0) as usize];
                self.must_precede(map.done, self.current.call, Rule::Map1);
                Ok(())
            }
        }
    }

    pub(super) fn set_unchecked(&mut self, id: Id, value: bool) {
        if let Kind::Memory(Memory { class: Class::Host { unchecked, .. }, .. }) = &mut self.objects[id].kind
        {
            *unchecked = value;
        }
    }
}

//! Defining ids, and checking that a step may use one as an object of some kind.

use super::Walk;
use crate::rule::Rule;
use crate::trace::{Flaw, Id};
use crate::validate::{Checked, Event, Kind, Memory, Object, Queue, violation};

impl Walk {
    pub(super) fn define(&mut self, id: Id, context: Id, kind: Kind) -> Checked {
        if self.is_invalid_call() {
            return Ok(());
        }
        require!(
            self,
            id.index() <= self.max_id,
            Limit,
            "id {} is above {}, the most for a trace of this length",
            id.0,
            self.max_id
        );
        require!(
            self,
            matches!(self.objects.kind(id), Kind::Undefined),
            Form,
            "id {} is already taken",
            id.0
        );
        if self.objects.id_limit() <= id.index() {
            self.objects.0.resize_with(id.index() + 1, Object::default);
        }
        let counted = match &kind {
            Kind::Memory(memory) => memory.is_object() || memory.is_svm(),
            Kind::Kernel(kernel) => !kernel.cached,
            Kind::Context
            | Kind::Queue(_)
            | Kind::ForeignKernel(_)
            | Kind::Sampler
            | Kind::Program(_)
            | Kind::Event(_)
            | Kind::CommandBuffer(_) => true,
            Kind::Undefined | Kind::Actor(_) | Kind::Signal(_) | Kind::SyncPoint { .. } => false,
        };
        if counted {
            self.defined.push(id);
        }
        let created = Some(self.index());
        self.objects[id] = Object { kind, context, created, references: counted.into(), ..Object::default() };
        Ok(())
    }

    /// Checks that this step may use `id`.
    pub(super) fn live(&mut self, id: Id) -> Checked {
        require!(
            self,
            !matches!(self.objects.kind(id), Kind::Undefined),
            Form,
            "no earlier step defines id {}",
            id.0
        );
        let Object { created, released, .. } = self.objects[id];
        if let Some(step) = released {
            let is_mapping = self.objects.memory(id).is_some_and(|memory| memory.mapping().is_some());
            let (rule, verb) = if is_mapping { (Rule::Map1, "unmapped") } else { (Rule::Rel1, "released") };
            return self.used_after(step, rule, format!("{} was {verb} at step {step}", self.name(id)));
        }
        if self.threaded {
            self.follow(created, Rule::Form);
            self.obligations.handle_uses.push((id, self.index()));
        }
        Ok(())
    }

    /// The step can still be followed, since the object's kind is known.
    #[cold]
    pub(super) fn used_after(&mut self, release: u32, rule: Rule, message: String) -> Checked {
        let other = self.complaints.wants_all.then_some(release as usize);
        self.complaints.note(violation(rule, self.info.len(), other, message))
    }

    pub(super) fn wrong_kind<T>(&self, id: Id, wanted: &str) -> Checked<T> {
        self.fail(Rule::Form, format_args!("{} is not {wanted}", self.name(id)))
    }

    pub(super) fn context(&mut self, id: Id) -> Checked {
        self.live(id)?;
        if matches!(self.objects[id].kind, Kind::Context) { Ok(()) } else { self.wrong_kind(id, "a context") }
    }

    pub(super) fn queue(&mut self, id: Id) -> Checked<Queue> {
        self.live(id)?;
        self.objects.queue(id).copied().map_or_else(|| self.wrong_kind(id, "a queue"), Ok)
    }

    pub(super) fn event(&mut self, id: Id) -> Checked<Event> {
        self.live(id)?;
        self.objects.event(id).copied().map_or_else(|| self.wrong_kind(id, "an event"), Ok)
    }

    pub(super) fn memory(&mut self, id: Id) -> Checked<Memory> {
        self.live(id)?;
        self.objects.memory(id).copied().map_or_else(|| self.wrong_kind(id, "memory"), Ok)
    }

    pub(super) fn same_context(&mut self, id: Id, context: Id) -> Checked {
        let same = self.objects[id].context == context;
        // For SVM a foreign context is undefined, not an error.
        let is_svm = self.objects.memory(id).is_some_and(Memory::is_svm);
        let accepted = same || !is_svm && self.excuses(Flaw::MixedContexts);
        require!(self, accepted, Err1, "{} belongs to another context", self.name(id));
        Ok(())
    }
}

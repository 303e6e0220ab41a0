//! Reference counts.

use super::Walk;
use crate::rule::Rule;
use crate::trace::Id;
use crate::validate::effect::Mode;
use crate::validate::{Checked, Kind, Memory};

impl Walk {
    fn counted(&mut self, id: Id) -> Checked {
        self.live(id)?;
        if self.objects[id].references == 0 {
            return self.wrong_kind(id, "an object that the trace owns");
        }
        self.follow(self.objects[id].changed, Rule::Rel1);
        Ok(())
    }

    pub(super) fn retain(&mut self, id: Id) -> Checked {
        self.counted(id)?;
        require!(
            self,
            !self.objects.memory(id).is_some_and(Memory::is_svm),
            Form,
            "SVM has no reference count"
        );
        self.objects[id].references += 1;
        self.objects[id].changed = Some(self.index());
        Ok(())
    }

    pub(super) fn release(&mut self, id: Id) -> Checked {
        self.counted(id)?;
        match self.objects[id].kind {
            Kind::Queue(queue) => self.flush(queue),
            Kind::Memory(memory) if memory.is_svm() => self.claim(id, &memory, Mode::Write),
            _ => {}
        }
        let index = self.index();
        let object = &mut self.objects[id];
        object.references -= 1;
        if object.references == 0 {
            object.released = Some(index);
        }
        match object.kind {
            Kind::Event(event) => {
                let stranded = object.references == 0
                    && event.queue.is_none()
                    && event.set_by.is_none()
                    && event.awaited;
                require!(self, !stranded, Ord8, "{} is released unset while it has waiters", self.name(id));
            }
            _ => self.obligations.releases.push(index),
        }
        Ok(())
    }
}

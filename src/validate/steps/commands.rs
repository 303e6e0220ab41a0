//! The rules of each command, whether it is enqueued or recorded.

use super::Walk;
use crate::profile::Capability;
use crate::rule::Rule;
use crate::trace::{Api, Command, Data, Flaw, Id, NdRange, Place, Strided};
use crate::validate::effect::Mode;
use crate::validate::{Checked, Class, Effect, Role};

impl Walk {
    pub(super) fn command(&mut self, command: &Command, queue: Id) -> Checked {
        let context = self.objects[queue].context;
        match command {
            &Command::Transfer { call, from, to, region } => self.transfer(call, from, to, region, context),
            Command::Fill { to, region, pattern, pattern_size } => {
                self.fill(*to, *region, pattern, *pattern_size, context)
            }
            &Command::Map { id, of, region, mode } => self.map(id, of, region, mode, context),
            &Command::Unmap(mapping) => self.unmap(mapping, context),
            Command::Migrate { objects, discard, .. } => self.migrate(objects, *discard, context),
            Command::Launch { kernel, range } => self.launch(*kernel, range, context),
            Command::Marker | Command::Barrier => {
                let is_marker = matches!(command, Command::Marker);
                self.set_api(if is_marker {
                    Api::clEnqueueMarkerWithWaitList
                } else {
                    Api::clEnqueueBarrierWithWaitList
                });
                Ok(())
            }
            &Command::Run(buffer) => self.run(buffer, queue),
            Command::Free(allocations) => self.free(allocations, context),
            &Command::Task(kernel) => {
                self.launch(kernel, &NdRange::line(1, Some(1)), context)?;
                self.set_api(Api::clEnqueueTask);
                Ok(())
            }
            Command::FreeWith { callback, allocations } => {
                // The callback needs the context's handle, at a time that the trace does not choose.
                require!(
                    self,
                    context == Id::CONTEXT,
                    Svm4,
                    "only the cached context is sure to outlive the callback"
                );
                self.free(allocations, context)?;
                self.start_actor(*callback, Role::Freer { completion: self.current.done })
            }
        }
    }

    fn fill(
        &mut self,
        to: Place,
        region: [u32; 3],
        pattern: &Data,
        pattern_size: u32,
        context: Id,
    ) -> Checked {
        let (memory, target) = self.target(to, region, context)?;
        if let Some(spec) = memory.image() {
            self.set_api(Api::clEnqueueFillImage);
            require!(
                self,
                pattern_size == spec.format.pixel_bytes(),
                Form,
                "the pattern of an image is one pixel"
            );
        } else {
            self.set_api(if memory.is_svm() { Api::clEnqueueSVMMemFill } else { Api::clEnqueueFillBuffer });
            require!(self, region[0] > 0, Buf1, "a fill of no bytes is not defined");
            require!(
                self,
                (1..=256).contains(&pattern_size),
                Buf5,
                "a pattern cannot have {pattern_size} bytes"
            );
            let known_size = pattern_size.is_power_of_two() && pattern_size <= 128;
            let divides = to.offset.is_multiple_of(pattern_size) && region[0].is_multiple_of(pattern_size);
            require_or_flaw!(
                self,
                known_size && divides,
                BadPattern,
                Buf5,
                "a pattern of {pattern_size} bytes does not suit this fill"
            );
        }
        self.touch(to.memory, &memory, &target, Mode::Write, false);
        self.write(&memory, Effect::Fill { to: target, pattern: pattern.clone(), pattern_size });
        Ok(())
    }

    fn migrate(&mut self, objects: &[Id], discard: bool, context: Id) -> Checked {
        require!(self, (1..=64).contains(&objects.len()), Form, "a migration lists 1 to 64 objects");
        let svm = self.memory(objects[0])?.is_svm();
        self.set_api(if svm { Api::clEnqueueSVMMigrateMem } else { Api::clEnqueueMigrateMemObjects });
        if svm {
            self.need(Capability::OpenCl21);
        }
        let first_use = self.uses.len();
        for &id in objects {
            let memory = self.memory(id)?;
            if !(if svm { memory.is_svm() } else { memory.is_object() }) {
                return self.wrong_kind(id, "of the kind that this migration moves");
            }
            self.same_context(id, context)?;
            self.claim(id, &memory, Mode::Write);
            if discard {
                self.effects.push(Effect::Forget(memory.region(Strided::linear(0, memory.span.size.into()))));
            }
        }
        self.no_aliased_uses(first_use, false)
    }

    /// The uses of one command must not conflict through different objects, nor through one unless `shared`.
    pub(super) fn no_aliased_uses(&self, first_use: usize, shared: bool) -> Checked {
        let uses = &self.uses[first_use..];
        for (index, first) in uses.iter().enumerate() {
            for second in &uses[index + 1..] {
                let aliased = first.conflicts_with(second) && !(shared && first.object == second.object);
                require!(
                    self,
                    !aliased,
                    Race2,
                    "{} and {} share memory",
                    self.name(first.object),
                    self.name(second.object)
                );
            }
        }
        Ok(())
    }

    fn free(&mut self, allocations: &[Id], context: Id) -> Checked {
        self.set_api(Api::clEnqueueSVMFree);
        require!(self, !allocations.is_empty(), Form, "a free lists at least one allocation");
        for &id in allocations {
            let memory = self.memory(id)?;
            if !matches!(memory.class, Class::Svm { .. }) {
                return self.wrong_kind(id, "an SVM allocation");
            }
            self.same_context(id, context)?;
            self.claim(id, &memory, Mode::Write);
            self.objects[id].references = 0;
            self.objects[id].released = Some(self.index());
        }
        Ok(())
    }
}

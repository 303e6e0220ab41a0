//! Maps and unmaps.

use super::Walk;
use crate::rule::Rule;
use crate::trace::{Api, Flaw, Id, MapMode, MemFlags, Place};
use crate::validate::effect::{Mode, Use};
use crate::validate::{Checked, Class, Effect, Kind, Mapping, Memory};

const MAX_OPEN_MAPS: usize = 1024;

impl Walk {
    pub(super) fn map(&mut self, id: Id, of: Place, region: [u32; 3], mode: MapMode, context: Id) -> Checked {
        let (memory, mapped) = self.target(of, region, context)?;
        self.set_api(match memory.class {
            Class::Image(_) => Api::clEnqueueMapImage,
            Class::Svm { .. } => Api::clEnqueueSVMMap,
            _ => Api::clEnqueueMapBuffer,
        });
        let allowed =
            (!mode.reads() || memory.flags.host_reads()) && (!mode.writes() || memory.flags.host_writes());
        require_or_flaw!(
            self,
            allowed,
            HostAccess,
            Mem2,
            "the host may not map {} for {mode:?}",
            self.name(of.memory)
        );

        let span = mapped.span();
        for &other_id in &self.open_maps {
            let other = self.objects.memory(other_id).expect("is a mapping");
            let Some(mapping) = other.mapping().filter(|_| other.storage == memory.storage) else { continue };
            let aliased =
                self.objects.memory(mapping.of).is_some_and(|object| object.span.overlaps(memory.span));
            let writes = mode.writes() || mapping.mode.writes();
            require!(
                self,
                !(writes && other.span.overlaps(span)),
                Map4,
                "it overlaps {}",
                self.name(other_id)
            );
            if other.span.offset == span.offset
                || aliased && mode.writes() != mapping.mode.writes()
                || memory.is_svm()
            {
                self.grey |= Rule::G10;
            }
        }
        if self.is_invalid_call() {
            return Ok(());
        }
        require!(
            self,
            self.open_maps.len() < MAX_OPEN_MAPS,
            Limit,
            "more than {MAX_OPEN_MAPS} mappings are open"
        );
        self.order_map_calls(&memory);
        if let Some(&unmap) = self.obligations.last_unmap.get(&(memory.storage.0, span.offset)) {
            self.obligations.remaps.push((unmap, self.current.done));
        }
        self.claim(of.memory, &memory, Mode::Map { mapping: id, writes: mode.writes() });
        if mode == MapMode::Invalidate {
            self.effects.push(Effect::Forget(mapped));
        }
        self.open_maps.push(id);
        self.obligations.outlives.push((of.memory, id, Rule::Map1));
        let mapping = Mapping { of: of.memory, mode, history: self.allocate(0)?, origin: of.origin, region };
        let view = Memory {
            class: Class::Mapping(mapping),
            span,
            flags: MemFlags::default(),
            parent: None,
            host: None,
            ..memory
        };
        self.define(id, context, Kind::Memory(view))
    }

    pub(super) fn unmap(&mut self, id: Id, context: Id) -> Checked {
        let view = self.memory(id)?;
        let Some(&mapping) = view.mapping() else { return self.wrong_kind(id, "a mapping") };
        let memory = self.memory(mapping.of)?;
        self.same_context(mapping.of, context)?;
        self.set_api(if memory.is_svm() { Api::clEnqueueSVMUnmap } else { Api::clEnqueueUnmapMemObject });
        let map = &self.info[self.objects[id].created.unwrap_or(0) as usize];
        self.must_precede(map.done, self.current.done, Rule::Map1);
        self.order_map_calls(&memory);
        self.claim(mapping.of, &memory, Mode::Unmap { mapping: id, writes: mapping.mode.writes() });
        let (history, claim) = (mapping.history, view.span);
        self.uses.push(Use { object: id, history, claim, bytes: claim, mode: Mode::Write, from_call: true });
        self.obligations.last_unmap.insert((memory.storage.0, view.span.offset), self.current.done);
        self.open_maps.retain(|&open| open != id);
        self.objects[id].released = Some(self.index());
        Ok(())
    }

    /// Overlap is judged here in file order, so threads must keep that order for the maps of one storage.
    fn order_map_calls(&mut self, memory: &Memory) {
        if self.threaded {
            let earlier = self.obligations.last_map_call.insert(memory.storage.0, self.info.len() as u32);
            self.follow(earlier, Rule::Map4);
        }
    }
}

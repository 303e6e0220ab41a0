//! What each of the program's handles stands for, and its count of references.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::super::log::Call;
use super::super::wire::Word;
use super::knowledge::Node;
use super::{Converted, Converter, Unfit};
use crate::trace::{Command, Enqueue, Format, Id, Op, Pointer};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Context,
    Queue {
        context: Id,
    },
    Buffer,
    Image(Format),
    Sampler,
    Kernel,
    /// `queue` is `None` for a user event.
    Event {
        node: Node,
        queue: Option<Id>,
    },
    CommandBuffer {
        queue: Word,
    },
    /// It was made by a call that the trace does not hold.
    Lost,
}

#[derive(Clone, Copy)]
pub struct Object {
    pub id: Id,
    pub class: Class,
    pub references: u32,
    /// The step that dropped the last one.
    last_release: Option<usize>,
}

impl Object {
    pub const LOST: Object = Object::new(Id::MAIN, Class::Lost);

    pub const fn new(id: Id, class: Class) -> Object {
        Object { id, class, references: 1, last_release: None }
    }
}

#[derive(Default)]
pub struct Handles {
    /// A released object stays until its handle is given out again, so that a use of it can be reported.
    objects: HashMap<Word, Object>,
    /// The id and the size of each SVM allocation, by address.
    pub svm: BTreeMap<Word, (Option<Id>, usize)>,
    /// By command buffer and number.
    pub sync_points: HashMap<(Id, Word), Id>,
    /// The devices that each context has queues on.
    pub devices: HashMap<Id, Vec<Word>>,
    /// The handles of the user events that are not set.
    pub gates: BTreeMap<Id, Word>,
    /// The events of markers that stand for the work left in released queues.
    pub farewells: Vec<Id>,
    queues: HashMap<Id, Word>,
    /// The memory objects and samplers that have lost their last reference.
    pub released: HashSet<Id>,
}

impl Handles {
    pub fn bind(&mut self, handle: Word, object: Object) {
        if let Class::Queue { .. } = object.class {
            self.queues.insert(object.id, handle);
        }
        self.objects.insert(handle, object);
    }

    pub fn find(&self, handle: Word) -> Option<Object> {
        self.objects.get(&handle).copied()
    }

    pub(super) fn object(&self, handle: Word) -> Converted<Object> {
        self.find(handle).filter(|object| object.class != Class::Lost).ok_or(Unfit)
    }

    pub(super) fn id(&self, handle: Word) -> Converted<Id> {
        self.object(handle).map(|object| object.id)
    }

    fn holds(&self, handle: Word, id: Id) -> bool {
        self.find(handle).is_some_and(|object| object.id == id && object.references > 0)
    }

    /// `None` for an address in no allocation.
    pub(super) fn svm_pointer(&self, address: Word) -> Converted<Option<Pointer>> {
        let found =
            self.svm.range(..=address).next_back().filter(|(start, (_, size))| address - **start < *size);
        found
            .map(|(start, (id, _))| {
                Ok(Pointer { memory: id.ok_or(Unfit)?, offset: (address - start) as u32 })
            })
            .transpose()
    }

    pub fn unset_gates(&self) -> Vec<Id> {
        self.gates.iter().filter(|&(&id, &handle)| self.holds(handle, id)).map(|(&id, _)| id).collect()
    }
}

impl Converter<'_> {
    /// Contexts are kept to the end: programs let them go with commands still running.
    fn counted(&mut self, call: &Call) -> Option<&mut Object> {
        self.handles
            .objects
            .get_mut(&call.arguments[0])
            .filter(|object| !matches!(object.class, Class::Context | Class::Lost))
    }

    pub(super) fn retain(&mut self, call: &Call) -> Converted {
        if let Some(object) = self.counted(call) {
            object.references += u32::from(object.references > 0 || object.last_release.is_none());
            let id = object.id;
            self.push(Op::Retain(id));
        }
        Ok(())
    }

    pub(super) fn release(&mut self, call: &Call) -> Converted {
        let Some(&mut Object { id, class, references, .. }) = self.counted(call) else { return Ok(()) };
        if let Class::Queue { .. } = class {
            self.knowledge.flush(id);
            if references == 1 && !self.knowledge.unfinished(id).is_empty() {
                let event = Some(self.fresh_id());
                self.push(Op::Enqueue(Enqueue { event, ..Enqueue::new(id, Command::Marker) }));
                self.handles.farewells.extend(event);
            }
        }
        if references == 1 && matches!(class, Class::Buffer | Class::Image(_) | Class::Sampler) {
            self.handles.released.insert(id);
        }
        let step = self.steps.len();
        self.push(Op::Release(id));
        if let Some(object) = self.counted(call).filter(|object| object.references > 0) {
            object.references -= 1;
            object.last_release = (object.references == 0).then_some(step);
        }
        Ok(())
    }

    /// The driver has handed out a handle of which the program had let go, so the object is still there. Its
    /// last release is left to the epilogue.
    pub(super) fn revive(&mut self, handle: Word) {
        let Some(object) = self.handles.objects.get_mut(&handle) else { return };
        if let Some(step) = object.last_release.take() {
            object.references = 1;
            self.handles.released.remove(&object.id);
            self.steps[step].op =
                if let Class::Queue { .. } = object.class { Op::Flush(object.id) } else { Op::nothing() };
        }
    }

    pub(super) fn flush_if_needed(&mut self, queue: Id) {
        if self.knowledge.flush(queue)
            && self.handles.queues.get(&queue).is_some_and(|&handle| self.handles.holds(handle, queue))
        {
            self.push(Op::Flush(queue));
        }
    }
}

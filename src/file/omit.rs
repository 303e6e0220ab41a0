//! Leaves default values out of the text form. The binary form has no field names, so it keeps them all;
//! serde gives a skip predicate no view of the serializer, hence the thread-local switch.

use std::cell::Cell;

use crate::trace::Id;

thread_local! {
    static WRITING_TEXT: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn while_writing_text<T>(write: impl FnOnce() -> T) -> T {
    WRITING_TEXT.set(true);
    let written = crate::trace::sharing(write);
    WRITING_TEXT.set(false);
    written
}

pub fn default<T: Default + PartialEq>(value: &T) -> bool {
    WRITING_TEXT.get() && *value == T::default()
}

pub fn none<T>(value: &Option<T>) -> bool {
    WRITING_TEXT.get() && value.is_none()
}

pub fn context(id: &Id) -> bool {
    WRITING_TEXT.get() && *id == Id::CONTEXT
}

pub fn cached_context() -> Id {
    Id::CONTEXT
}

//! The arguments that place a command in the graph: its queue, wait list and event.

use std::ptr;
use std::rc::Rc;

use opencl_sys::*;

use super::pointees::read_array;
use super::{Command, Handle};
use crate::driver::{self, Owned};

#[derive(Clone)]
pub struct Order {
    pub queue: Handle,
    pub waits: Vec<Handle>,
    /// A count and a pointer that disagree, kept so that the driver can refuse them.
    pub malformed_waits: Option<(cl_uint, *const Handle)>,
    pub event: *mut Handle,
    /// Objects that the fault made for this call. The driver retains what it needs beyond it.
    held: Vec<Rc<Owned>>,
}

impl Order {
    /// No wait list and no event.
    pub fn on(queue: Handle) -> Self {
        Self { queue, waits: Vec::new(), malformed_waits: None, event: ptr::null_mut(), held: Vec::new() }
    }

    /// # Safety
    /// `list` is null or has `count` entries.
    pub(super) unsafe fn decode(
        queue: Handle,
        count: cl_uint,
        list: *const Handle,
        event: *mut Handle,
    ) -> Self {
        // SAFETY: the caller's promise.
        let waits = unsafe { read_array(list, count as usize) };
        let malformed_waits = (list.is_null() != (count == 0)).then_some((count, list));
        Self { waits, malformed_waits, event, ..Self::on(queue) }
    }

    pub(super) fn raw_wait_list(&self) -> (cl_uint, *const Handle) {
        let list = if self.waits.is_empty() { ptr::null() } else { self.waits.as_ptr() };
        self.malformed_waits.unwrap_or((self.waits.len() as cl_uint, list))
    }

    pub fn wants_event(&self) -> bool {
        !self.event.is_null()
    }

    /// The event that a successful enqueue has returned, if it was asked for one.
    pub fn returned_event(&self) -> Option<Handle> {
        // SAFETY: the out-parameter is null or valid.
        unsafe { self.event.as_ref().copied() }
    }

    /// Keeps an object alive until the call returns.
    pub fn hold(&mut self, object: Owned) -> Handle {
        let handle = object.handle;
        self.held.push(Rc::new(object));
        handle
    }

    /// Removes the entries that `lost` picks, given each one's index and event.
    pub fn drop_waits(&mut self, mut lost: impl FnMut(usize, Handle) -> bool) {
        let listed = std::mem::take(&mut self.waits);
        self.waits.extend(listed.iter().enumerate().filter(|&(i, &event)| !lost(i, event)).map(|(_, &e)| e));
        if self.waits.is_empty() && !listed.is_empty() {
            self.wait_for_nothing();
        }
    }

    /// An empty list won't do, as it makes a marker or barrier wait for its whole queue.
    pub fn wait_for_nothing(&mut self) {
        let done = driver::completed_event(driver::queue_context(self.queue));
        self.waits = done.map(|event| self.hold(event)).into_iter().collect();
    }

    /// Enqueues `extra` and makes this command wait for it.
    pub fn run_first(&mut self, mut extra: impl Command) {
        if let Ok(event) = driver::enqueue(&mut extra) {
            let event = self.hold(event);
            self.waits.push(event);
        }
    }

    /// A scratch buffer of the same size. Aiming a command at it loses the effect but keeps the event right.
    pub fn decoy_for(&mut self, buffer: Handle) -> Handle {
        driver::buffer_like(buffer).map_or(buffer, |decoy| self.hold(decoy))
    }
}

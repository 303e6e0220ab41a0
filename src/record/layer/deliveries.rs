//! What reads and maps bring to the host. The bytes are taken within the call by which the program learns
//! that they are there, before it can change them.

use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::super::wire::Function::{clGetEventInfo, clReleaseEvent, clRetainEvent};
use super::super::wire::{Function, Kind, Word};
use super::driver::{self, Info};
use super::host::Access;
use super::log;

struct Pending {
    enter: Word,
    access: Access,
    /// The layer holds a reference to it.
    event: Word,
}

impl Drop for Pending {
    fn drop(&mut self) {
        // SAFETY: this is the layer's own reference.
        unsafe { driver::call(clReleaseEvent, &[self.event]) };
    }
}

/// No driver call may be made while this is held, so no entry is dropped under it.
fn pending() -> MutexGuard<'static, Vec<Arc<Pending>>> {
    static PENDING: Mutex<Vec<Arc<Pending>>> = Mutex::new(Vec::new());
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn deliver(enter: Word, bytes: Option<&[u8]>) {
    if let Some(bytes) = bytes {
        let mut log = log::lock();
        let record = log.shared(bytes);
        log.words(Kind::Delivered, &[enter, record]);
    }
}

pub fn deliver_now(enter: Word, access: &Access) {
    deliver(enter, access.read().as_deref());
}

pub fn expect(enter: Word, access: Access, event: Word, is_own: bool) {
    if !is_own {
        // SAFETY: the driver has just made the event.
        unsafe { driver::call(clRetainEvent, &[event]) };
    }
    let mut pending = pending();
    let place = pending.partition_point(|entry| entry.enter < enter);
    pending.insert(place, Arc::new(Pending { enter, access, event }));
}

/// The writes that were enqueued while a user event was unset, each with the record of its bytes.
static SOURCES: Mutex<Vec<(Word, Access, Word)>> = Mutex::new(Vec::new());
static UNSET_EVENTS: AtomicIsize = AtomicIsize::new(0);
static AWAITS_CONTEXTS: AtomicBool = AtomicBool::new(false);
/// Each is read again whenever a user event is set.
const MAX_SOURCES: usize = 256;

/// Programs fill in the source of a write that a user event holds back.
pub fn watch_source(enter: Word, access: Access, bytes: Word) {
    if UNSET_EVENTS.load(Relaxed) > 0 {
        let mut sources = SOURCES.lock().unwrap_or_else(PoisonError::into_inner);
        if sources.len() == MAX_SOURCES {
            sources.remove(0);
        }
        sources.push((enter, access, bytes));
    }
}

/// What has to be done before a call of this function is passed on.
pub fn before(function: Function) {
    match function {
        Function::clCreateUserEvent => _ = UNSET_EVENTS.fetch_add(1, Relaxed),
        Function::clSetUserEventStatus => {
            let is_last = UNSET_EVENTS.fetch_sub(1, Relaxed) <= 1;
            SOURCES.lock().unwrap_or_else(PoisonError::into_inner).retain(|&(enter, access, bytes)| {
                let changed = access.read_if_there().filter(|now| log::lock().shared(now) != bytes);
                deliver(enter, changed.as_deref());
                changed.is_none() && !is_last
            });
        }
        Function::clSetContextDestructorCallback => AWAITS_CONTEXTS.store(true, Relaxed),
        // The layer's events would keep the context alive, and a program may be waiting for its end.
        Function::clReleaseCommandQueue | Function::clReleaseContext => {
            collect(None);
            if function == Function::clReleaseContext && AWAITS_CONTEXTS.load(Relaxed) {
                let abandoned = std::mem::take(&mut *pending());
                drop(abandoned);
            }
        }
        _ => {}
    }
}

/// A mapping is about to go.
pub fn cancel(address: u64) {
    let cancelled: Vec<_> = pending().extract_if(.., |entry| entry.access.shape.start == address).collect();
    drop(cancelled);
}

/// Takes the bytes of each command that is complete. `done` is an event that is known to be.
pub fn collect(done: Option<Word>) {
    const EXECUTION_STATUS: Word = 0x11D3;
    let mut complete = pending().clone();
    complete.retain(|entry| {
        Some(entry.event) == done
            || Info(clGetEventInfo, &[entry.event])
                .number(EXECUTION_STATUS, 4)
                .is_none_or(|status| status as i32 <= 0)
    });
    let mut waiting = complete.iter().peekable();
    // The lock keeps another thread from going on before the bytes that it has waited for are taken.
    pending().retain(|entry| {
        while waiting.next_if(|done| done.enter < entry.enter).is_some() {}
        let is_done = waiting.next_if(|done| Arc::ptr_eq(done, entry)).is_some();
        if is_done {
            deliver(entry.enter, entry.access.read_if_there().as_deref());
        }
        !is_done
    });
}

//! The functions that drivers call back. A driver may call late or twice, so user data is a ticket that
//! names a run and a callback, never a pointer; a ticket of a finished run is ignored.

use std::sync::atomic::Ordering::{AcqRel, Acquire, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Run;
use super::calls::POISON;
use crate::device::host_memory::Block;
use crate::device::library::Word;
use crate::profile::Capability;
use crate::trace::{Api, Command, Id, Pointer};
use crate::validate::Role;
use crate::verdict::{Divergence, Symptom, status_name};

/// The number of runs so far. Its lock keeps the runs of one process apart.
static RUNS: Mutex<u32> = Mutex::new(0);
static CURRENT: AtomicPtr<Run<'static>> = AtomicPtr::new(std::ptr::null_mut());
/// How many callbacks may be looking at `CURRENT`.
static VISITORS: AtomicUsize = AtomicUsize::new(0);

/// The right to be the run that callbacks reach.
pub struct Turn {
    pub serial: u32,
    _lock: MutexGuard<'static, u32>,
}

impl Turn {
    pub fn take() -> Turn {
        let mut runs = RUNS.lock().unwrap_or_else(PoisonError::into_inner);
        *runs = runs.wrapping_add(1);
        Turn { serial: *runs, _lock: runs }
    }

    /// Lets callbacks reach `run` during `work`. Dropping `self` ends that, on a panic too.
    pub(super) fn serve<T>(self, run: &Run, work: impl FnOnce() -> T) -> T {
        CURRENT.store(std::ptr::from_ref(run).cast_mut().cast(), SeqCst);
        work()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        CURRENT.store(std::ptr::null_mut(), SeqCst);
        while VISITORS.load(SeqCst) != 0 {
            std::thread::yield_now();
        }
    }
}

pub(super) fn ticket(run: &Run, callback: Id) -> Word {
    (run.serial as Word) << 32 | callback.index()
}

pub(super) fn routine(run: &Run, callback: Id) -> Word {
    extern "C" fn on_event(event: Word, status: i32, ticket: Word) {
        visit(ticket, |run, id| run.call_back(id, event, status));
    }
    extern "C" fn on_destruction(memory: Word, ticket: Word) {
        visit(ticket, |run, id| run.call_back(id, memory, 0));
    }
    extern "C" fn on_free(_queue: Word, count: u32, pointers: *const Word, ticket: Word) {
        visit(ticket, |run, id| run.free(id, count, pointers));
    }
    match run.role(callback) {
        Some(Role::Destructor { .. }) => on_destruction as *const () as Word,
        Some(Role::Freer { .. }) => on_free as *const () as Word,
        _ => on_event as *const () as Word,
    }
}

fn visit(ticket: Word, call: impl FnOnce(&Run, Id)) {
    VISITORS.fetch_add(1, SeqCst);
    // SAFETY: a run clears `CURRENT` and then waits for all visitors before it is dropped.
    let current = unsafe { CURRENT.load(SeqCst).as_ref() };
    if let Some(run) = current.filter(|run| ticket >> 32 == run.serial as Word) {
        call(run, Id(ticket as u32));
    }
    VISITORS.fetch_sub(1, SeqCst);
}

/// Keeps host memory allocated until the driver has destroyed `object`, and then reuses it at once.
pub(super) fn lend(run: &Run, host: Pointer, size: u32, object: Id) {
    struct Loan {
        ticket: Word,
        address: Word,
        size: u32,
        _block: Arc<Block>,
    }
    /// By ticket, so that a driver that calls twice frees nothing twice.
    static LOANS: Mutex<Vec<Loan>> = Mutex::new(Vec::new());
    extern "C" fn let_go(_: Word, ticket: Word) {
        let mut loans = LOANS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = loans.iter().rposition(|loan| loan.ticket == ticket) {
            let loan = loans.swap_remove(index);
            // SAFETY: the bytes lie in the block that the loan holds, and the driver has given them back.
            unsafe { std::ptr::write_bytes(loan.address as *mut u8, POISON as u8, loan.size as usize) };
        }
    }
    let ticket = ticket(run, object);
    let loan = Loan { ticket, address: run.address(host), size, _block: run.lent[&host.memory].clone() };
    LOANS.lock().unwrap_or_else(PoisonError::into_inner).push(loan);
    // SAFETY: the object was just made, and the callback has the type that the spec gives.
    unsafe {
        run.driver.library.status(
            Api::clSetMemObjectDestructorCallback,
            &[run.value(object), let_go as *const () as Word, ticket],
        )
    };
}

impl Run<'_> {
    fn role(&self, id: Id) -> Option<Role> {
        self.plan.objects.actor(id).map(|actor| actor.role)
    }

    fn enter_once(&self, id: Id, culprit: Option<usize>) -> bool {
        let is_first = self.slot(id).entered.fetch_add(1, AcqRel) == 0;
        if !is_first {
            let (step, expected) =
                (self.plan.creator(id).unwrap_or(0), format!("one call of {}", self.plan.objects.name(id)));
            self.diverge(
                Divergence::new(step, Symptom::CallbackRepeated, expected, "a second").blaming(culprit),
            );
        }
        is_first
    }

    fn free(&self, id: Id, count: u32, pointers: *const Word) {
        let step = self.plan.creator(id).unwrap_or(0);
        let Some(Command::FreeWith { allocations, .. }) = self.plan.step(step).op.command() else { return };
        if !self.enter_once(id, None) {
            return;
        }
        // SAFETY: the driver passes an array of `count` pointers.
        let is_given =
            |(index, &allocation): (usize, &Id)| unsafe { *pointers.add(index) } == self.value(allocation);
        if count as usize != allocations.len()
            || pointers.is_null()
            || !allocations.iter().enumerate().all(is_given)
        {
            let expected =
                format!("{} to receive its {} pointer(s)", self.plan.objects.name(id), allocations.len());
            self.diverge(Divergence::new(
                step,
                Symptom::CallbackArgument,
                expected,
                format!("{count} other(s)"),
            ));
        }
        for &allocation in allocations {
            _ = self.call(step, &crate::lower::release(self.plan, allocation));
        }
        self.raise(id);
    }

    fn call_back(&self, id: Id, handle: Word, status: i32) {
        let (subject, right_status) = match self.role(id) {
            Some(Role::Callback { event, stage }) => (event, stage as i32),
            Some(Role::Destructor { memory }) => (memory, 0),
            Some(Role::Thread | Role::Freer { .. }) | None => return,
        };
        let (step, name) = (self.plan.creator(id).unwrap_or(0), |id| self.plan.objects.name(id));
        let wrong = |symptom, expected: String, actual: String| {
            self.diverge(
                Divergence::new(step, symptom, expected, actual).blaming(self.plan.creator(subject)),
            );
        };
        if !self.enter_once(id, self.plan.creator(subject)) {
            return;
        }
        let failed = self.plan.failed_event.filter(|&event| self.slot(event).entered.load(Acquire) > 0);
        // The text of 1.2 can be read as passing the current status instead.
        let lowest_status =
            if self.driver.found.info.profile.has(Capability::OpenCl20) { right_status } else { 0 };
        if handle != self.value(subject) {
            wrong(
                Symptom::CallbackArgument,
                format!("{} to receive {}", name(id), name(subject)),
                "another handle".into(),
            );
        } else if failed == Some(subject) && right_status == 0 && status >= 0 {
            wrong(
                Symptom::CallbackArgument,
                format!("{} to receive the error", name(id)),
                status_name(status),
            );
        } else if super::calls::is_shortage(status) && failed.is_none() {
            self.give_up(format!("{} received {}", name(id), status_name(status)));
            self.stop();
        } else if !(lowest_status..=right_status).contains(&status) && failed.is_none() {
            wrong(
                Symptom::CallbackArgument,
                format!("{} to receive {}", name(id), status_name(right_status)),
                status_name(status),
            );
        } else if let Some(later) = self
            .plan
            .next_destructor(id)
            .filter(|&later| self.slot(later).entered.load(Acquire) == 0 && !self.stopped.load(Acquire))
        {
            wrong(
                Symptom::DestructorOrder,
                format!("{} to run before {}", name(later), name(id)),
                "the other order".into(),
            );
        }
        self.perform(id, self.script(id), None);
    }
}

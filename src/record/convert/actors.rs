//! Threads and callbacks. The locks by which a program orders its threads cannot be seen, so each call is
//! made to follow every call that had returned, and every callback that had started, when it began.

use std::collections::HashMap;

use super::super::log::Call;
use super::super::wire::{Function, Word};
use super::Converter;
use super::knowledge::Node;
use crate::trace::{Id, Op};
use crate::validate::MAX_FEEDERS;

#[derive(Default)]
pub struct Actors {
    threads: Vec<Thread>,
    /// Callbacks for COMPLETE that have not started, by the call that registered them.
    registered: HashMap<Word, Callback>,
    /// Those that have started, and that no thread has yet been made to follow.
    started: Vec<Callback>,
    /// The thread and the event of each callback that is running, for any status.
    running: Vec<(Word, Word)>,
}

struct Thread {
    id: Id,
    /// The program's thread that it stands for. Past the limit of threads, one that is idle serves another.
    owner: Word,
    open_calls: u32,
    /// Its latest flag, and whether it has ended a call since.
    flag: Option<Id>,
    is_ahead: bool,
    /// The latest flag of each other thread that it has awaited.
    awaited: [Option<Id>; MAX_FEEDERS],
}

#[derive(Clone, Copy)]
pub struct Callback {
    pub id: Id,
    pub registration: Word,
    pub event: Word,
    pub node: Node,
    pub queue: Option<Id>,
    /// The thread that it is running on.
    pub thread: Option<Word>,
}

impl Actors {
    /// All but the main one.
    pub fn threads(&self) -> Vec<Id> {
        self.threads.iter().skip(1).map(|thread| thread.id).collect()
    }

    pub fn register(&mut self, callback: Callback) {
        self.registered.insert(callback.registration, callback);
    }

    pub fn end_callback(&mut self, registration: Word, thread: Word) {
        if let Some(innermost) = self.running.iter().rposition(|&(on, _)| on == thread) {
            self.running.remove(innermost);
        }
        self.started
            .iter_mut()
            .filter(|callback| callback.registration == registration)
            .for_each(|callback| callback.thread = None);
    }

    pub fn end_call(&mut self, actor: Id) {
        if let Some(thread) = self.threads.iter_mut().find(|thread| thread.id == actor) {
            (thread.open_calls, thread.is_ahead) = (thread.open_calls - 1, true);
        }
    }
}

impl Converter<'_> {
    /// Chooses who makes a call, and orders it after the others.
    pub(super) fn begin(&mut self, call: &Call) {
        // A callback is handed its event even after the program's last release.
        if let Some(&event) =
            call.arguments.first().filter(|&&event| self.actors.running.contains(&(call.thread, event)))
        {
            self.revive(event);
        }
        let looks = matches!(call.function, Function::clGetEventInfo | Function::clGetEventProfilingInfo);
        let is_inside = |callback: &&Callback| {
            looks && (callback.thread, callback.event) == (Some(call.thread), call.arguments[0])
        };
        if let Some(callback) = self.actors.started.iter().find(is_inside) {
            self.by = callback.id;
            return;
        }
        let index = self.thread_for(call.thread);
        self.catch_up(index);
        // Others must be able to follow what came before this call while it is under way.
        if call.is_overlapped {
            self.raise_flag(index);
        }
        self.actors.threads[index].open_calls += 1;
    }

    pub(super) fn is_in_callback(&self) -> bool {
        self.actors.threads.iter().all(|thread| thread.id != self.by)
    }

    fn thread_for(&mut self, owner: Word) -> usize {
        let threads = &self.actors.threads;
        if let Some(own) = threads.iter().position(|thread| thread.owner == owner && thread.open_calls == 0) {
            return own;
        } else if threads.len() == MAX_FEEDERS {
            return threads.iter().rposition(|thread| thread.open_calls == 0).unwrap_or(0);
        }
        let id = if threads.is_empty() { Id::MAIN } else { self.fresh_id() };
        self.actors.threads.push(Thread {
            id,
            owner,
            open_calls: 0,
            flag: None,
            is_ahead: false,
            awaited: Default::default(),
        });
        self.actors.threads.len() - 1
    }

    fn raise_flag(&mut self, index: usize) {
        if std::mem::take(&mut self.actors.threads[index].is_ahead) {
            let by = std::mem::replace(&mut self.by, self.actors.threads[index].id);
            self.actors.threads[index].flag = Some(self.define(Op::Signal));
            self.by = by;
        }
    }

    fn catch_up(&mut self, index: usize) {
        self.by = self.actors.threads[index].id;
        for other in (0..self.actors.threads.len()).filter(|&other| other != index) {
            self.raise_flag(other);
            let flag = self.actors.threads[other].flag;
            if std::mem::replace(&mut self.actors.threads[index].awaited[other], flag) != flag {
                flag.into_iter().for_each(|flag| self.push(Op::Await(flag)));
            }
        }
        for callback in std::mem::take(&mut self.actors.started) {
            // The program may not have waited at all, so it cannot be asked for the flush that this wait needs.
            callback.queue.into_iter().for_each(|queue| self.flush_if_needed(queue));
            self.push(Op::Await(callback.id));
            self.actors.threads[index].is_ahead = true;
        }
    }

    pub(super) fn join_actors(&mut self) {
        self.catch_up(0);
    }

    pub(super) fn start_callback(&mut self, registration: Word, thread: Word, status: i32) {
        self.actors.running.extend(self.log.call(registration).map(|call| (thread, call.arguments[0])));
        let Some(callback) = self.actors.registered.remove(&registration) else { return };
        if status == 0 && !self.knowledge.is_held(callback.node) {
            self.by = callback.id;
            self.learn(&[callback.node]);
            self.actors.started.push(Callback { thread: Some(thread), ..callback });
        }
    }
}

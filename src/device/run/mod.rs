//! One run of a plan: performs each step's actions on its thread, and judges them as it goes.
//!
//! The `unsafe` calls here rest on one argument: the plan is valid, and a run stops at the first call
//! that fails, so every handle and address that a step names is live and in bounds when it is used.

mod bytes;
mod callbacks;
mod calls;
mod judge;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::Scope;

use super::Progress;
use super::host_memory::{self, Block};
use super::library::Word;
use super::session::{Driver, Setting};
use crate::lower::{self, Action};
use crate::model::Model;
use crate::trace::{Api, Id, Pointer};
use crate::validate::{Class, Kind, Plan};
use crate::verdict::{Divergence, Verdict};

pub struct Outcome {
    pub verdict: Verdict,
    /// Whether the driver is known to have finished with the trace and its memory.
    pub quiet: bool,
    pub outputs: Outputs,
}

/// By step: what the checks found that follow a recorded kernel, and of which the model knows only part.
pub type Outputs = BTreeMap<usize, Vec<u8>>;

/// The run cannot go on.
struct Stop;

/// What one id stands for in this run.
#[derive(Default)]
struct Slot {
    /// A handle or an address.
    value: AtomicUsize,
    row_pitch: AtomicUsize,
    slice_pitch: AtomicUsize,
    references: AtomicI32,
    /// How far below QUEUED the status has been seen.
    fallen: AtomicI32,
    /// How often a callback has been entered, or a user event set.
    entered: AtomicU32,
    /// A flag is raised, or a thread or callback has ended.
    ended: AtomicBool,
}

struct Run<'a> {
    driver: &'a Driver,
    setting: &'a Setting,
    plan: &'a Plan<'a>,
    model: &'a Model,
    progress: &'a Progress,
    alert: &'a (dyn Fn(&Divergence) + Sync),
    serial: u32,
    slots: Vec<Slot>,
    /// The steps of each actor but the main thread.
    scripts: HashMap<Id, Vec<usize>>,
    lent: HashMap<Id, Arc<Block>>,
    stopped: AtomicBool,
    shared: Mutex<Shared>,
    changed: Condvar,
}

#[derive(Default)]
struct Shared {
    verdict: Option<Verdict>,
    /// The driver has accepted what it had to refuse, or run out of something.
    tainted: bool,
    /// Drivers may read a fill colour late (G-12), so each keeps its address to the end.
    colors: Vec<Arc<[u32; 4]>>,
    outputs: Outputs,
}

pub fn run(
    driver: &Driver,
    setting: &Setting,
    arena: &mut Block,
    plan: &Plan,
    model: &Model,
    progress: &Progress,
    alert: &(dyn Fn(&Divergence) + Sync),
) -> Outcome {
    let mut scripts: HashMap<Id, Vec<usize>> = HashMap::new();
    for (index, step) in plan.trace.steps.iter().enumerate().filter(|(_, step)| step.by != Id::MAIN) {
        scripts.entry(step.by).or_default().push(index);
    }
    let mut slots: Vec<Slot> = std::iter::repeat_with(Slot::default).take(plan.objects.id_limit()).collect();
    *slots[Id::CONTEXT.index()].value.get_mut() = setting.context;
    let lent = place_host_memory(plan, arena, &mut slots);
    let turn = callbacks::Turn::take();
    let (stopped, shared, changed) = Default::default();
    let run = Run {
        driver,
        setting,
        plan,
        model,
        progress,
        alert,
        serial: turn.serial,
        slots,
        scripts,
        lent,
        stopped,
        shared,
        changed,
    };

    let quiet = turn.serve(&run, || {
        std::thread::scope(|scope| {
            let steps = plan.steps().filter(|(_, step)| step.by == Id::MAIN).map(|(index, _)| index);
            run.perform(Id::MAIN, steps, Some(scope));
        });
        plan.failed_event.is_none() && (!run.stopped.load(Acquire) || run.wind_down())
    });
    let Shared { verdict, tainted, colors, outputs } = std::mem::take(&mut *run.shared());
    if !quiet {
        std::mem::forget((colors, run.lent));
    }
    Outcome { verdict: verdict.unwrap_or(Verdict::Agrees), quiet: quiet && !tainted, outputs }
}

/// Gives each block of host memory its address. Lent ones may outlive the run, so they are on their own.
fn place_host_memory(plan: &Plan, arena: &mut Block, slots: &mut [Slot]) -> HashMap<Id, Arc<Block>> {
    let blocks = || {
        plan.objects.iter().filter_map(|(id, object)| match &object.kind {
            Kind::Memory(memory) if let Class::Host { lent, .. } = memory.class => {
                Some((id, memory.span.size, lent))
            }
            _ => None,
        })
    };
    let needed =
        blocks().filter(|(.., lent)| !lent).fold(0, |used, (_, size, _)| host_memory::place(used, size).1);
    if arena.size() < needed {
        *arena = Block::new(2 * needed);
    }
    let (mut used, mut own) = (0, HashMap::new());
    for (id, size, lent) in blocks() {
        *slots[id.index()].value.get_mut() = if lent {
            own.entry(id).or_insert_with(|| Arc::new(Block::new(host_memory::place(0, size).1))).address()
        } else {
            let (start, end) = host_memory::place(used, size);
            used = end;
            arena.address() + start
        };
    }
    own
}

impl<'a> Run<'a> {
    /// Takes an actor's steps. Callbacks have no `scope`, as they start no threads.
    fn perform<'s>(
        &'s self,
        actor: Id,
        steps: impl Iterator<Item = usize>,
        scope: Option<&'s Scope<'s, '_>>,
    ) {
        for step in steps {
            if self.stopped.load(Acquire) {
                break;
            }
            self.progress.start_step(step, actor == Id::MAIN);
            let result = lower::lower(self.plan, step, &mut |action: Action| self.act(step, action, scope));
            if actor != Id::MAIN {
                self.progress.end_other_step(step);
            }
            if result.is_err() {
                self.stop();
            }
        }
        if actor != Id::MAIN {
            self.raise(actor);
        }
    }

    fn script(&self, actor: Id) -> impl Iterator<Item = usize> {
        self.scripts.get(&actor).into_iter().flatten().copied()
    }

    #[inline]
    fn act<'s>(&'s self, step: usize, action: Action, scope: Option<&'s Scope<'s, '_>>) -> Result<(), Stop> {
        match action {
            Action::Call(call) => return self.call(step, call),
            Action::Info(info) => return self.judge_info(step, &info),
            Action::Status { event, wanted, dependant } => {
                return self.judge_status(step, event, wanted, dependant);
            }
            Action::NotRun(callback) => self.judge_not_run(step, callback),
            Action::Timestamps { event, available } => return self.judge_timestamps(step, event, available),
            Action::Allocate { id, size, data, .. } => self.fill_new(id, size, data),
            Action::Lend { host, size, object } => callbacks::lend(self, host, size, object),
            Action::Store(view, data) => self.store(&view, data),
            Action::Check(view) => self.judge_bytes(step, &view),
            Action::Cached { id, function } => self
                .bind(id, self.set_up(self.setting.kernel(&self.driver.library, self.progress, function))?),
            Action::Alias { mapping, pointer } => self.bind(mapping, self.address(pointer)),
            Action::MappedAt { mapping, pointer } => {
                return self.judge_mapped_pointer(step, mapping, pointer);
            }
            Action::Pitches(view) => return self.judge_pitches(step, &view),
            Action::Settle => return self.set_up(self.setting.settle(&self.driver.library)),
            Action::Spawn(thread) => {
                let scope = scope.expect("only threads start threads");
                let spawned = std::thread::Builder::new()
                    .spawn_scoped(scope, move || self.perform(thread, self.script(thread), Some(scope)));
                self.set_up(spawned.map_err(|error| format!("cannot start a thread: {error}")))?;
            }
            Action::Signal(flag) => self.raise(flag),
            Action::Await(id) => {
                let waiting =
                    |_: &mut Shared| !self.slot(id).ended.load(Acquire) && !self.stopped.load(Acquire);
                drop(self.changed.wait_while(self.shared(), waiting));
            }
        }
        Ok(())
    }

    fn slot(&self, id: Id) -> &Slot {
        &self.slots[id.index()]
    }

    fn value(&self, id: Id) -> Word {
        self.slot(id).value.load(Acquire)
    }

    fn bind(&self, id: Id, value: Word) {
        self.slot(id).value.store(value, Release);
    }

    fn address(&self, pointer: Pointer) -> Word {
        self.value(pointer.memory) + pointer.offset as Word
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn raise(&self, id: Id) {
        let _guard = self.shared();
        self.slot(id).ended.store(true, Release);
        self.changed.notify_all();
    }

    /// Keeps the first divergence. The run goes on unless the caller stops it.
    #[cold]
    fn diverge(&self, divergence: Divergence) {
        let mut shared = self.shared();
        if shared.verdict.is_none() {
            (self.alert)(&divergence);
            shared.verdict = Some(Verdict::Diverges(Box::new(divergence)));
        }
    }

    #[cold]
    fn give_up(&self, reason: String) -> Stop {
        let mut shared = self.shared();
        shared.verdict.get_or_insert(Verdict::Inconclusive(reason));
        shared.tainted = true;
        Stop
    }

    /// The result of work that is clshake's own, and so is not judged.
    fn set_up<T>(&self, result: Result<T, String>) -> Result<T, Stop> {
        result.map_err(|reason| self.give_up(reason))
    }

    fn held(&self, wanted: impl Fn(&Kind) -> bool) -> impl Iterator<Item = Id> {
        let held =
            self.plan.objects.iter().filter(move |(id, object)| {
                wanted(&object.kind) && self.slot(*id).references.load(Acquire) > 0
            });
        held.map(|(id, _)| id)
    }

    /// Ends every actor after its current step, and opens the gates that any of them may be blocked on.
    #[cold]
    fn stop(&self) {
        self.stopped.store(true, Release);
        drop(self.shared());
        self.changed.notify_all();
        self.open_gates();
    }

    fn open_gates(&self) {
        for gate in self.held(|kind| matches!(kind, Kind::Event(event) if event.queue.is_none())) {
            if self.slot(gate).entered.fetch_add(1, Relaxed) == 0 {
                // SAFETY: an unset user event is not released, and the count makes this the only call to set it.
                unsafe { self.driver.library.status(Api::clSetUserEventStatus, &[self.value(gate), 0]) };
            }
        }
    }

    /// Cleans up after a stopped run, and gives whether that could be done within the rules.
    #[cold]
    fn wind_down(&self) -> bool {
        self.open_gates();
        let is_queue = |kind: &Kind| matches!(kind, Kind::Queue(_));
        let unfinishable = self.plan.objects.iter().any(|(id, object)| {
            let held = self.slot(id).references.load(Acquire) > 0;
            match &object.kind {
                Kind::Queue(_) => self.value(id) != 0 && !held,
                Kind::Memory(memory) => {
                    self.value(id) != 0 && (memory.mapping().is_some() || memory.is_svm())
                }
                Kind::Actor(_) => id != Id::MAIN,
                _ => false,
            }
        });
        if unfinishable || self.shared().tainted {
            return false;
        }
        for api in [Api::clFlush, Api::clFinish] {
            for queue in self.held(is_queue) {
                // SAFETY: the run still holds a reference to each of these queues.
                unsafe { self.driver.library.status(api, &[self.value(queue)]) };
            }
        }
        let mut held: Vec<Id> = self.held(|_| true).collect();
        held.sort_by_key(|&id| {
            (matches!(self.plan.objects[id].kind, Kind::CommandBuffer(_)), self.plan.objects[id].created)
        });
        held.into_iter().rev().all(|id| {
            (0..self.slot(id).references.load(Acquire))
                .all(|_| self.call(0, &lower::release(self.plan, id)).is_ok())
        })
    }
}

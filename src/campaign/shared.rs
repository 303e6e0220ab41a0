//! What a campaign's jobs share: which traces are left, the steering, and the totals.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Checkpoint, Settings, Shard, Stats};
use crate::generate::Generator;
use crate::trace::Trace;
use crate::trigger::Steering;
use crate::worker::Launch;

pub const BATCH_TRACES: u64 = 256;

/// A stall of this length is looked into before it has reached the timeout.
const FIRST_SUSPICION: Duration = Duration::from_secs(2);

/// The traces that a worker has run, as the numbers and steering that make them.
#[derive(Clone, Default)]
pub struct History(pub Vec<(Range<u64>, Arc<Steering>)>);

impl History {
    /// The last `count`, oldest first.
    pub fn traces(&self, shared: &Shared, count: usize) -> Vec<Trace> {
        let numbers = self
            .0
            .iter()
            .rev()
            .flat_map(|(numbers, steering)| numbers.clone().rev().map(move |number| (number, steering)));
        let mut traces: Vec<Trace> =
            numbers.take(count).filter_map(|(number, steering)| shared.trace(number, steering)).collect();
        traces.reverse();
        traces
    }
}

pub struct Shared<'a> {
    pub launch: &'a Launch,
    pub settings: &'a Settings,
    pub generator: &'a Generator,
    pub traces: AtomicU64,
    pub commands: AtomicU64,
    pub inconclusive: AtomicU64,
    pub abandoned: AtomicBool,
    state: Mutex<State>,
    resumed: Condvar,
}

pub struct State {
    /// Its unfinished ranges are those that no job has.
    checkpoint: Checkpoint,
    /// What is left of the range that each job has, by its end.
    claimed: BTreeMap<u64, u64>,
    pub paused: bool,
    pub winding_up: bool,
    steering: Arc<Steering>,
    pub suspicion: Duration,
    pub avoided: Vec<u64>,
    pub stats: Option<Stats>,
}

impl<'a> Shared<'a> {
    pub fn new(
        launch: &'a Launch,
        settings: &'a Settings,
        generator: &'a Generator,
        steering: Steering,
        checkpoint: Checkpoint,
    ) -> Shared<'a> {
        let [traces, commands] = [checkpoint.traces, checkpoint.commands].map(AtomicU64::new);
        let (steering, stats) = (Arc::new(steering), settings.with_stats.then(Stats::default));
        let state = Mutex::new(State {
            checkpoint,
            claimed: BTreeMap::new(),
            paused: false,
            winding_up: false,
            steering,
            suspicion: FIRST_SUSPICION,
            avoided: Vec::new(),
            stats,
        });
        let (inconclusive, abandoned, resumed) = Default::default();
        Shared { launch, settings, generator, traces, commands, inconclusive, abandoned, state, resumed }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn pause(&self, paused: bool) {
        self.state().paused = paused;
        self.resumed.notify_all();
    }

    /// Lets each worker finish its trace, and starts no more.
    pub fn wind_up(&self) {
        self.state().winding_up = true;
        self.resumed.notify_all();
    }

    pub fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
        self.wind_up();
    }

    pub fn steer(&self, steering: Steering) {
        self.state().steering = Arc::new(steering);
    }

    /// A stall has turned out to be slowness, so the next must last longer to be looked into.
    pub fn grow_patient(&self) {
        let mut state = self.state();
        state.suspicion = state.suspicion.saturating_mul(2);
    }

    pub fn totals(&self) -> (Vec<u64>, Option<Stats>) {
        let state = self.state();
        (state.avoided.clone(), state.stats.clone())
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let state = self.state();
        let mut checkpoint = state.checkpoint.clone();
        checkpoint.unfinished.extend(state.claimed.iter().map(|(&end, &start)| start..end));
        checkpoint
    }

    pub fn shard(&self) -> Shard {
        self.settings.shard.unwrap_or(Shard::WHOLE)
    }

    /// The trace at a position in the shard, as it ran.
    pub fn trace(&self, position: u64, steering: &Steering) -> Option<Trace> {
        Some(
            steering
                .plan(self.generator.numbered(self.settings.seed, self.shard().number(position)), |_| {})
                .ok()??
                .trace
                .into_owned(),
        )
    }

    /// Notes what a job has done, waits out a pause, and refills `positions` if they are used up.
    pub fn claim(&self, positions: &mut Range<u64>, (traces, commands): (u64, u64)) -> Option<Arc<Steering>> {
        let mut state = self.state();
        // An abandoned batch ends nobody knows where.
        if !self.abandoned.load(Relaxed) {
            state.checkpoint.traces += traces;
            state.checkpoint.commands += commands;
            state.claimed.remove(&positions.end);
            state.claimed.extend((!positions.is_empty()).then_some((positions.end, positions.start)));
        }
        let mut state = self
            .resumed
            .wait_while(state, |state| state.paused && !state.winding_up)
            .unwrap_or_else(PoisonError::into_inner);
        if state.winding_up {
            return None;
        }
        if positions.is_empty() {
            let (checkpoint, limit) = (
                &mut state.checkpoint,
                self.settings.traces.map_or(u64::MAX, |traces| self.shard().share_of(traces)),
            );
            *positions = checkpoint.unfinished.pop().unwrap_or_else(|| {
                let end = (checkpoint.next + BATCH_TRACES).min(limit).max(checkpoint.next);
                std::mem::replace(&mut checkpoint.next, end)..end
            });
            if positions.is_empty() {
                return None;
            }
            state.claimed.insert(positions.end, positions.start);
        }
        Some(state.steering.clone())
    }
}

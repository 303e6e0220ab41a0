//! Where a run has got to, in a form that another thread or process can watch.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// All zeros is a valid state, so it can lie in fresh shared memory.
#[derive(Default)]
#[repr(C)]
pub struct Progress {
    beats: AtomicU64,
    /// Steps, from 1; 0 for none.
    main_step: AtomicU32,
    other_step: AtomicU32,
    preparations: AtomicU32,
}

impl Progress {
    /// Changes whenever a step starts.
    pub fn beats(&self) -> u64 {
        self.beats.load(Relaxed)
    }

    /// The step under way. The main thread mostly waits for the others, so theirs comes first.
    pub fn step(&self) -> Option<usize> {
        [&self.other_step, &self.main_step]
            .iter()
            .find_map(|step| (step.load(Relaxed) as usize).checked_sub(1))
    }

    /// Whether a program is being built or a long trace modelled, which takes far longer than any other step.
    pub fn is_preparing(&self) -> bool {
        self.preparations.load(Relaxed) > 0
    }

    pub fn while_preparing<T>(&self, prepare: impl FnOnce() -> T) -> T {
        self.preparations.fetch_add(1, Relaxed);
        let prepared = prepare();
        // Compilers install signal handlers of their own.
        super::crash::reinstall();
        self.beat();
        self.preparations.fetch_sub(1, Relaxed);
        prepared
    }

    pub fn beat(&self) {
        // Two threads may lose a count between them; the value still changes.
        self.beats.store(self.beats() + 1, Relaxed);
    }

    pub(super) fn start_run(&self) {
        self.main_step.store(0, Relaxed);
        self.other_step.store(0, Relaxed);
        self.beat();
    }

    pub(super) fn start_step(&self, step: usize, on_main: bool) {
        (if on_main { &self.main_step } else { &self.other_step }).store(step as u32 + 1, Relaxed);
        self.beat();
    }

    pub(super) fn end_other_step(&self, step: usize) {
        _ = self.other_step.compare_exchange(step as u32 + 1, 0, Relaxed, Relaxed);
    }
}

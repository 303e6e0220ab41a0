//! From a failure to the smallest case that shows it again: reproduce it in a fresh process, shrink it,
//! measure how often it comes back, and learn its trigger.

mod gates;
mod history;
mod recorded;
mod shrink;
mod trials;

pub use shrink::{Answer, shrink};

use std::time::{Duration, Instant};

use crate::finding::Known;
use crate::trace::{Case, Data, Op, Trace};
use crate::trigger::{self, Steering, Trigger};
use crate::validate::validate;
use crate::verdict::{Divergence, Symptom};
use crate::worker::Runner;
use crate::{edit, interrupt};

/// How long a failure is given to come back before it is taken not to.
const REPRODUCE_TIME: Duration = Duration::from_millis(1500);

/// A failure as it was first seen.
pub struct Failure<'a> {
    pub case: Case,
    pub divergence: Divergence,
    /// For a stall: whether the worker was using the processor.
    pub busy: bool,
    /// The last `n` traces that its process ran before it, or all if there were fewer.
    pub earlier: &'a dyn Fn(usize) -> Vec<Trace>,
}

pub enum Outcome {
    Minimized(Box<Minimized>),
    /// It shrinks to a known finding, by a way that `variant` describes.
    Known {
        finding: usize,
        variant: Option<Trigger>,
    },
    /// It did not come back; or it was a stall, and ends if given the time.
    Gone,
}

pub struct Minimized {
    pub case: Case,
    pub divergence: Divergence,
    pub passes: u64,
    pub hits: u64,
    /// The first is that of `case`.
    pub triggers: Vec<Trigger>,
    /// What the driver printed.
    pub log: String,
}

/// Shrinks for at most about `time`, and keeps the best so far.
pub fn minimize(
    runner: &mut Runner,
    failure: Failure,
    known: &Known,
    time: Duration,
) -> anyhow::Result<Outcome> {
    let Failure { case, divergence, busy, earlier } = failure;
    let mut search = Search {
        runner,
        known,
        case,
        divergence,
        busy,
        candidates_spin: false,
        is_fatal: false,
        deadline: Duration::from_millis(600),
        end: Instant::now() + time,
        passes_per_hit: 1.0,
        isolated: false,
        frames_vary: false,
    };
    if !search.reproduce()? && !search.find_history(earlier)? {
        return Ok(Outcome::Gone);
    }
    // A slow driver can take the whole time to start and to build its kernels.
    search.end = search.end.max(Instant::now() + time / 2);
    search.run()
}

fn has_trigger(steering: &Steering, trace: &Trace) -> bool {
    validate(trace).is_ok_and(|plan| !steering.matches(&plan).is_empty())
}

struct Search<'a> {
    runner: &'a mut Runner,
    known: &'a Known,
    /// The best so far, and how it fails.
    case: Case,
    divergence: Divergence,
    /// Whether it fails by a stall that uses the processor.
    busy: bool,
    /// Whether any candidate has stalled in that way.
    candidates_spin: bool,
    /// Whether each hit costs a process.
    is_fatal: bool,
    /// For stalls, drawn from how long passing candidates take.
    deadline: Duration,
    end: Instant,
    passes_per_hit: f64,
    /// Every candidate gets a fresh process.
    isolated: bool,
    /// The crash is not always in one place, as when memory is corrupt.
    frames_vary: bool,
}

impl Search<'_> {
    /// Shrinks the trace. With `apart`, it stays clear of known triggers, so that it cannot slip into
    /// another bug; the result says whether that held it back.
    fn shrink_trace(&mut self, apart: bool) -> anyhow::Result<bool> {
        let (mut error, mut held_back) = (None, false);
        let steering = self.known.steering();
        let is_known = |trace: &Trace| has_trigger(&steering, trace);
        let apart = apart && !is_known(&self.case.trace);
        // Without its settling, an early start shows only while the scheduler happens to favour it.
        let settles = |trace: &Trace| trace.steps.iter().any(|step| step.op == Op::Settle);
        let must_settle = self.divergence.symptom == Symptom::StartedEarly && settles(&self.case.trace);
        self.case.trace = shrink(self.case.trace.clone(), self.divergence.step, &mut |trace| {
            if self.is_out_of_time() || !apart && self.recognize().is_some() {
                return Answer::Stop;
            } else if apart && is_known(trace) {
                held_back = true;
                return Answer::Passes;
            } else if must_settle && !settles(trace) {
                return Answer::Passes;
            }
            let candidate = Case { trace: trace.clone(), ..self.case.clone() };
            match self.test(&candidate) {
                Ok(Some(divergence)) => {
                    (self.case, self.divergence) = (candidate, divergence);
                    Answer::Fails(self.divergence.step)
                }
                Ok(None) => Answer::Passes,
                Err(failure) => {
                    error = Some(failure);
                    Answer::Stop
                }
            }
        });
        error.map_or(Ok(held_back), Err)
    }

    fn recognize(&self) -> Option<usize> {
        self.known.by_trigger(&validate(&self.case.trace).ok()?, &self.divergence)
    }

    fn learn_trigger(&mut self) -> anyhow::Result<Option<Trigger>> {
        let (case, divergence, mut error) = (self.case.clone(), self.divergence.clone(), None);
        let trigger = trigger::learn(&validate(&case.trace)?, &divergence, &mut |trace| {
            self.is_intermittent()
                || error.is_some()
                || self
                    .test(&Case { trace: trace.clone(), ..case.clone() })
                    .map_err(|failure| error = Some(failure))
                    .is_ok_and(|found| found.is_some())
        });
        error.map_or(Ok(trigger), Err)
    }

    fn run(mut self) -> anyhow::Result<Outcome> {
        if self.is_intermittent() || !self.is_fatal {
            self.estimate()?;
        }
        if !self.prepare_recording()? {
            let triggers =
                Vec::from_iter(trigger::learn(&validate(&self.case.trace)?, &self.divergence, &mut |_| true));
            return Ok(self
                .measure(triggers)?
                .map_or(Outcome::Gone, |minimized| Outcome::Minimized(Box::new(minimized))));
        }
        let original = (self.case.clone(), self.divergence.clone());
        let was_sure = !self.is_intermittent();
        self.shrink_history()?;
        let mut held_back = self.shrink_trace(true)?;
        // The candidates shared a process, and one may have leaned on what those before it left behind.
        if self.case != original.0 && !interrupt::requested() && !self.reproduce()? {
            (self.case, self.divergence) = original.clone();
            self.isolated = true;
            held_back = self.shrink_trace(true)?;
        }
        // A first hit can be luck, and the candidates then had too few passes.
        if was_sure && self.case.trace.commands() > 3 && !self.is_out_of_time() {
            self.estimate()?;
            held_back |= self.is_intermittent() && self.shrink_trace(true)?;
        }
        self.shrink_earlier_traces()?;
        if self.case.trace.has_foreign_kernels() || self.case.trace.has_foreign_data() {
            self.replace_foreign()?;
            self.shrink_trace(true)?;
        }
        let mut triggers = Vec::from_iter(self.learn_trigger()?);
        let mut known = self.known_after_all(held_back, triggers.first())?;
        if known.is_none() && !interrupt::requested() && self.try_gates()? {
            self.shrink_trace(false)?;
            triggers.splice(..0, self.learn_trigger()?);
            known = self.known_after_all(false, triggers.first())?;
        }
        if let Some(finding) = known {
            return Ok(Outcome::Known { finding, variant: triggers.pop() });
        }
        self.initialize_buffers()?;
        for (case, divergence) in [(self.case.clone(), self.divergence.clone()), original] {
            (self.case, self.divergence) = (case, divergence);
            self.note_right_outputs()?;
            if let Some(minimized) = self.measure(triggers.clone())? {
                return Ok(Outcome::Minimized(Box::new(minimized)));
            }
        }
        Ok(Outcome::Gone)
    }

    /// Keeps wrong bytes from depending on what the driver's allocator left in a buffer.
    fn initialize_buffers(&mut self) -> anyhow::Result<()> {
        let is_wanted = self.divergence.symptom == Symptom::WrongBytes && !interrupt::requested();
        let Some(trace) = edit::initialized(&self.case.trace, |id| Data::Noise(id.0.wrapping_mul(40_503)))
            .filter(|_| is_wanted)
        else {
            return Ok(());
        };
        let candidate = Case { trace, ..self.case.clone() };
        if let Some(divergence) = self.test(&candidate)? {
            (self.case, self.divergence) = (candidate, divergence);
        }
        Ok(())
    }

    /// The known finding that the shrunk trace is, or becomes if it may shrink into known triggers.
    fn known_after_all(
        &mut self,
        held_back: bool,
        trigger: Option<&Trigger>,
    ) -> anyhow::Result<Option<usize>> {
        let akin = trigger.and_then(|trigger| self.known.by_kinship(trigger, &self.divergence));
        let found = self.known.by_frames(&self.divergence).or_else(|| self.recognize()).or(akin);
        if found.is_some() || !held_back {
            return Ok(found);
        }
        let apart = (self.case.clone(), self.divergence.clone());
        self.shrink_trace(false)?;
        // Nearly any trace can be shrunk into some trigger, so here a crash is no likeness of wrong bytes.
        let is_crash = self.divergence.symptom.is_crash();
        let found = self
            .recognize()
            .filter(|&finding| self.known.0[finding].record.divergence.symptom.is_crash() == is_crash);
        (self.case, self.divergence) = apart;
        Ok(found)
    }
}

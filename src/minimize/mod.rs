//! From a failure to the smallest case that shows it again: reproduce it in a fresh process, shrink it,
//! measure how often it comes back, and learn its trigger.

mod history;
mod recorded;
mod shrink;

pub use shrink::{Answer, shrink};

use std::time::{Duration, Instant};

use crate::finding::Known;
use crate::trace::{Case, Data, Op, Trace};
use crate::trigger::{self, Steering, Trigger};
use crate::validate::validate;
use crate::verdict::{Divergence, Symptom, Verdict};
use crate::worker::{Patience, Runner, Trial};
use crate::{edit, interrupt};

/// How long a failure is given to come back before it is taken not to.
const REPRODUCE_TIME: Duration = Duration::from_millis(1500);
/// So many hits with no miss show that a single pass fails 99 times in 100.
const CERTAIN_HITS: u64 = 300;

const GATES_TRIED: usize = 12;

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
    fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.end || interrupt::requested()
    }

    /// Candidates may stall by another bug than the one being shrunk, so none gets the whole timeout. A
    /// busy one may be compiling.
    fn patience(&self) -> Patience {
        let launch = self.runner.launch();
        let busy = if self.busy { self.deadline } else { Duration::from_secs(4).max(self.deadline) };
        // A short deadline can be wrong, and would end a careful run.
        if launch.careful {
            Patience::Full
        } else {
            Patience::Short { idle: self.deadline.min(launch.timeout), busy }
        }
    }

    fn is_intermittent(&self) -> bool {
        self.passes_per_hit > 2.0
    }

    fn is_alike(&self, other: &Divergence) -> bool {
        match (self.divergence.symptom.is_crash(), other.symptom.is_crash()) {
            (true, true) => {
                self.frames_vary
                    || self.is_intermittent()
                    || self.divergence.top_frames().next() == other.top_frames().next()
            }
            _ => self.divergence.symptom == other.symptom,
        }
    }

    /// Runs the case in a fresh process until it fails in any way, which is then the way to keep.
    fn reproduce(&mut self) -> anyhow::Result<bool> {
        self.runner.refresh();
        let Trial { verdict, passes, busy, ended_worker, .. } =
            self.runner.trial(&self.case, u64::MAX, REPRODUCE_TIME, self.patience())?;
        let Some(divergence) = verdict.divergence() else { return Ok(false) };
        self.is_fatal = ended_worker;
        self.frames_vary |= !self.divergence.top_frames().eq(divergence.top_frames());
        (self.divergence, self.passes_per_hit, self.busy) = (divergence.clone(), passes as f64, busy);
        Ok(true)
    }

    /// Whether a candidate fails in the same way, and about as often: a trace that hardly ever fails
    /// makes a poor report, however short it is.
    fn test(&mut self, candidate: &Case) -> anyhow::Result<Option<Divergence>> {
        let (hits, mut passes, time) = match self.is_intermittent() {
            true => (2, (12.0 * self.passes_per_hit) as u64, Duration::from_millis(250)),

            false if self.is_fatal || self.isolated || !candidate.history.is_empty() => {
                (1, 3, Duration::from_millis(20))
            }
            false => (4, 7, Duration::from_millis(20)),
        };
        let mut found = None;
        for _ in 0..hits {
            if self.isolated {
                self.runner.refresh();
            }
            let trial = self.runner.trial(candidate, passes, time, self.patience())?;
            found = trial
                .verdict
                .divergence()
                .filter(|other| self.is_alike(other) && trial.busy == self.busy)
                .cloned();
            if trial.verdict == Verdict::Agrees && trial.passes > 0 {
                let typical = trial.elapsed / trial.passes.min(24) as u32;
                self.deadline = (self.deadline / 2)
                    .max(10 * typical)
                    .clamp(Duration::from_millis(60), Duration::from_secs(2));
            }
            if found.is_none() {
                break;
            }
            passes = passes.saturating_sub(trial.passes);
        }
        Ok(found)
    }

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

    /// Measures how many passes a hit takes, on which the effort for each candidate depends.
    fn estimate(&mut self) -> anyhow::Result<()> {
        let hits = if self.is_fatal || !self.case.history.is_empty() { 3 } else { 12 };
        let tally = self.runner.tally(&self.case, u64::MAX, hits, REPRODUCE_TIME / 2, self.patience())?;
        self.passes_per_hit = (self.passes_per_hit + tally.passes as f64) / (1 + tally.hits) as f64;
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

    /// Tries to make a race certain, by holding one of the commands behind a gate. Gives whether it now
    /// fails in another way: a lost edge that showed as wrong bytes then shows as a command that starts early.
    fn try_gates(&mut self) -> anyhow::Result<bool> {
        let may_be_order = matches!(
            self.divergence.symptom,
            Symptom::WrongBytes | Symptom::Overtook | Symptom::OrderMatters
        ) && self.case.trace.commands() > 2;
        if !may_be_order && !self.is_intermittent() {
            return Ok(false);
        }
        let (plan, steering) = (validate(&self.case.trace)?, self.known.steering());
        // In a long trace, the commands just before the failure are the likeliest to have a part in it.
        let commands: Vec<usize> = plan
            .steps()
            .take(plan.trace.steps.len())
            .filter(|(_, step)| matches!(step.op, Op::Enqueue(_)))
            .map(|(index, _)| index)
            .collect();
        let first =
            commands.partition_point(|&step| step <= self.divergence.step).saturating_sub(GATES_TRIED);
        let variations: Vec<Trace> = commands[first..]
            .iter()
            .copied()
            .take(4 * GATES_TRIED)
            .filter_map(|step| edit::gated(&plan, step))
            // The flush and the gate could set off a known bug in place of this one.
            .filter(|trace| !has_trigger(&steering, trace))
            .take(if may_be_order { GATES_TRIED } else { 1 })
            .collect();
        for trace in variations {
            let gated = Case { trace, ..self.case.clone() };
            let tally = self.runner.tally(
                &gated,
                (2.0 * self.passes_per_hit) as u64 + 5,
                5,
                REPRODUCE_TIME / 2,
                self.patience(),
            )?;
            let Some(divergence) = tally.verdict.divergence().filter(|_| tally.hits == 5) else { continue };
            let starts_early = may_be_order && divergence.symptom == Symptom::StartedEarly;
            if starts_early || self.is_alike(divergence) && tally.hit_rate() * self.passes_per_hit > 3.0 {
                (self.case, self.divergence, self.passes_per_hit) =
                    (gated, divergence.clone(), 1.0 / tally.hit_rate());
                return Ok(starts_early);
            }
        }
        Ok(false)
    }

    /// Confirms the case alone, in a fresh process and with the full deadline, and counts its hits.
    fn measure(&mut self, triggers: Vec<Trigger>) -> anyhow::Result<Option<Minimized>> {
        let mut case = Case { device: Some(self.runner.device().name.clone()), ..self.case.clone() };
        if interrupt::requested() {
            let unconfirmed = Minimized {
                case,
                divergence: self.divergence.clone(),
                passes: 1,
                hits: 1,
                triggers,
                log: String::new(),
            };
            return Ok(Some(unconfirmed).filter(|_| !self.divergence.symptom.is_stall()));
        }
        self.runner.refresh();
        let first = self.runner.trial(&case, u64::MAX, 3 * REPRODUCE_TIME, Patience::Full)?;
        let (Some(divergence), log) = (first.verdict.divergence().cloned(), self.runner.log()) else {
            return Ok(None);
        };
        let is_fatal = self.is_fatal;

        let (wanted, time) = match first.passes {
            1 => (if is_fatal { 3 } else { CERTAIN_HITS }, REPRODUCE_TIME / 6),
            _ => (if is_fatal { 8 } else { 30 }, 2 * REPRODUCE_TIME),
        };
        let more = self.runner.tally(&case, u64::MAX, wanted, time, self.patience())?;
        let (passes, hits) = (first.passes + more.passes, 1 + more.hits);
        // Twenty hits are expected, which leaves room for a machine on which the race is four times rarer.
        let enough = (20 * passes).div_ceil(hits).max(4 * first.passes);
        case.repeat = if hits == passes && hits >= CERTAIN_HITS {
            1
        } else {
            u32::try_from(enough).unwrap_or(u32::MAX)
        };
        Ok(Some(Minimized { case, divergence, passes, hits, triggers, log }))
    }
}

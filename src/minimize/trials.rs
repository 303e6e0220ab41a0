//! Runs the case and its candidates, each for as many passes as its hit rate calls for.

use std::time::{Duration, Instant};

use super::{Minimized, REPRODUCE_TIME, Search};
use crate::interrupt;
use crate::trace::Case;
use crate::trigger::Trigger;
use crate::verdict::{Divergence, Verdict};
use crate::worker::{Patience, Trial};

/// So many hits with no miss show that a single pass fails 99 times in 100.
const CERTAIN_HITS: u64 = 300;

impl Search<'_> {
    pub(super) fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.end || interrupt::requested()
    }

    /// Candidates may stall by another bug than the one being shrunk, so none gets the whole timeout. A
    /// busy one may be compiling, unless an earlier one has shown that they spin.
    pub(super) fn patience(&self) -> Patience {
        let launch = self.runner.launch();
        let busy = if self.busy || self.candidates_spin {
            self.deadline
        } else {
            Duration::from_secs(4).max(self.deadline)
        };
        // A short deadline can be wrong, and would end a careful run.
        if launch.careful {
            Patience::Full
        } else {
            Patience::Short { idle: self.deadline.min(launch.timeout), busy }
        }
    }

    pub(super) fn is_intermittent(&self) -> bool {
        self.passes_per_hit > 2.0
    }

    pub(super) fn is_alike(&self, other: &Divergence) -> bool {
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
    pub(super) fn reproduce(&mut self) -> anyhow::Result<bool> {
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
    pub(super) fn test(&mut self, candidate: &Case) -> anyhow::Result<Option<Divergence>> {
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
            self.candidates_spin |= trial.busy;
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

    /// Measures how many passes a hit takes, on which the effort for each candidate depends.
    pub(super) fn estimate(&mut self) -> anyhow::Result<()> {
        let hits = if self.is_fatal || !self.case.history.is_empty() { 3 } else { 12 };
        let tally = self.runner.tally(&self.case, u64::MAX, hits, REPRODUCE_TIME / 2, self.patience())?;
        self.passes_per_hit = (self.passes_per_hit + tally.passes as f64) / (1 + tally.hits) as f64;
        Ok(())
    }

    /// Confirms the case alone, in a fresh process and with the full deadline, and counts its hits.
    pub(super) fn measure(&mut self, triggers: Vec<Trigger>) -> anyhow::Result<Option<Minimized>> {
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

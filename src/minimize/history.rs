//! Failures that need earlier traces in the same process.

use super::{Answer, Search, shrink};
use crate::file::MAX_STEPS;
use crate::trace::Trace;

/// How many earlier traces to try.
const DEPTHS: [usize; 3] = [8, 512, 16_384];

impl Search<'_> {
    /// Looks for a run of earlier traces after which the failure comes back.
    pub(super) fn find_history(&mut self, earlier: &dyn Fn(usize) -> Vec<Trace>) -> anyhow::Result<bool> {
        for depth in DEPTHS {
            let mut history = earlier(depth);
            let mut steps = self.case.trace.steps.len();
            let fitting = history.iter().rev().take_while(|trace| {
                steps += trace.steps.len() + 1;
                steps < MAX_STEPS / 2
            });
            history.drain(..history.len() - fitting.count());
            if history.len() <= self.case.history.len() || self.is_out_of_time() {
                break;
            }
            self.case.history = history;
            if self.reproduce()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Removes runs of earlier traces, of halving length.
    pub(super) fn shrink_history(&mut self) -> anyhow::Result<()> {
        let mut length = self.case.history.len();
        while length > 0 {
            let mut start = 0;
            while start < self.case.history.len() && !self.is_out_of_time() {
                let mut candidate = self.case.clone();
                candidate.history.drain(start..(start + length).min(candidate.history.len()));
                self.runner.refresh();
                match self.test(&candidate)? {
                    Some(divergence) => (self.case, self.divergence) = (candidate, divergence),
                    None => start += length,
                }
            }
            length = if length == 1 { 0 } else { length.min(self.case.history.len()).div_ceil(2) };
        }
        Ok(())
    }

    /// Shrinks each earlier trace, once few are left.
    pub(super) fn shrink_earlier_traces(&mut self) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for index in 0..if self.case.history.len() <= 4 { self.case.history.len() } else { 0 } {
            let trace = self.case.history[index].clone();
            self.case.history[index] = shrink(trace, usize::MAX, &mut |trace| {
                if self.is_out_of_time() || outcome.is_err() {
                    return Answer::Stop;
                }
                let mut candidate = self.case.clone();
                candidate.history[index] = trace.clone();
                match self.test(&candidate) {
                    Ok(found) => found.map_or(Answer::Passes, |_| Answer::Fails(usize::MAX)),
                    Err(error) => {
                        outcome = Err(error);
                        Answer::Stop
                    }
                }
            });
        }
        outcome
    }
}

//! Shrinks a trace against a yes-or-no test. Big cuts come first, because a candidate that still crashes
//! the driver costs a new process.

use std::collections::HashSet;
use std::hash::BuildHasher;

use enumset::EnumSet;

use crate::edit::{self, each_number, smaller_values};
use crate::file::binary::to_bytes;
use crate::rule::Rule;
use crate::trace::{Command, Op, Trace};
use crate::validate::validate;

/// The test's answer for a candidate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    /// It fails in the same way, at this step.
    Fails(usize),
    Passes,
    /// There is no time for more.
    Stop,
}

/// Gives the smallest trace found. `trace` must be defined, and fail at `failing_step`. Every candidate
/// that `test` sees is defined, and in no new grey area.
pub fn shrink(trace: Trace, failing_step: usize, test: &mut dyn FnMut(&Trace) -> Answer) -> Trace {
    let grey = validate(&trace).map_or(EnumSet::new(), |plan| plan.grey);
    let mut shrinker = Shrinker { best: trace, failing_step, grey, test, tried: HashSet::new(), gains: 0 };
    _ = shrinker.run();
    shrinker.best
}

struct OutOfTime;

type Progress<T = ()> = Result<T, OutOfTime>;

struct Shrinker<'a> {
    best: Trace,
    failing_step: usize,
    grey: EnumSet<Rule>,
    test: &'a mut dyn FnMut(&Trace) -> Answer,
    tried: HashSet<u64>,
    gains: usize,
}

fn size(trace: &Trace) -> (usize, usize) {
    (trace.commands(), trace.steps.len())
}

impl Shrinker<'_> {
    fn run(&mut self) -> Progress {
        self.cut_broadly()?;
        loop {
            let gains = self.gains;
            self.cut_chunks(|op| op.inner().command().is_some(), true)?;
            self.cut_chunks(|_| true, false)?;
            self.simplify()?;
            // Nothing could tell when a recorded kernel has been made to go out of bounds.
            if !self.best.has_foreign_kernels() {
                self.shrink_numbers()?;
            }
            if self.gains == gains {
                return Ok(());
            }
        }
    }

    /// Tests a candidate that is defined, and keeps it if it fails.
    fn offer(&mut self, mut candidate: Trace) -> Progress<bool> {
        edit::renumber(&mut candidate);
        let fingerprint = self.tried.hasher().hash_one(to_bytes(&candidate));
        if candidate == self.best || !self.tried.insert(fingerprint) {
            return Ok(false);
        }
        match (self.test)(&candidate) {
            Answer::Fails(step) => {
                self.grey = validate(&candidate).map_or(self.grey, |plan| plan.grey);
                (self.best, self.failing_step) = (candidate, step);
                self.gains += 1;
                Ok(true)
            }
            Answer::Passes => Ok(false),
            Answer::Stop => Err(OutOfTime),
        }
    }

    fn cut(&mut self, sweep: bool, chosen: impl FnMut(usize, &Op) -> bool) -> Progress<bool> {
        let mut candidate = self.best.clone();
        edit::remove(&mut candidate, chosen);
        if sweep {
            edit::sweep(&mut candidate);
        }
        let smaller = self.mended(candidate).filter(|candidate| size(candidate) < size(&self.best));
        smaller.map_or(Ok(false), |candidate| self.offer(candidate))
    }

    fn mended(&self, mut candidate: Trace) -> Option<Trace> {
        edit::renumber(&mut candidate);
        edit::mended(candidate, self.grey).map(|plan| plan.trace.into_owned())
    }

    /// The tail, then whole kinds of step.
    fn cut_broadly(&mut self) -> Progress {
        let failing = self.failing_step;
        _ = self.cut(true, |index, op| index > failing && !matches!(op, Op::SetEvent { .. }))?
            || self.cut(false, |index, _| index > failing)?;
        let failing = self.failing_step;
        let kinds: [fn(&Op) -> bool; 5] = [
            |op| matches!(op, Op::Poll(_) | Op::Query(_) | Op::Timestamps(_) | Op::Invalid(..) | Op::Closing),
            |op| matches!(op, Op::Retain(_) | Op::Release(_) | Op::Destructor { .. }),
            |op| matches!(op, Op::Callback { .. } | Op::UserEvent { .. } | Op::Settle),
            |op| matches!(op, Op::Kernel { .. } | Op::ForeignProgram { .. }),
            |op| matches!(op, Op::Store { .. } | Op::Check { .. }),
        ];
        if self.cut(true, |index, op| index != failing && kinds.iter().any(|kind| kind(op)))? {
            return Ok(());
        }
        for kind in kinds {
            let failing = self.failing_step;
            self.cut(true, |index, op| index != failing && kind(op))?;
        }
        Ok(())
    }

    /// Removes runs of the wanted steps, of halving length, from the end backwards.
    fn cut_chunks(&mut self, wanted: fn(&Op) -> bool, sweep: bool) -> Progress {
        let positions = |trace: &Trace| -> Vec<usize> {
            (0..trace.steps.len()).filter(|&index| wanted(&trace.steps[index].op)).collect()
        };
        // Most failures need only the last few commands before them.
        for kept in [1, 2, 4, 8] {
            let before: Vec<usize> =
                positions(&self.best).into_iter().filter(|&index| index <= self.failing_step).collect();
            if sweep
                && before.len() > 2 * kept
                && self.cut(true, |index, op| wanted(op) && index < before[before.len() - kept])?
            {
                break;
            }
        }
        let mut length = positions(&self.best).len().div_ceil(2);
        while length > 0 {
            let mut end = positions(&self.best).len();
            while end > 0 {
                let (steps, start) = (positions(&self.best), end.saturating_sub(length));
                let chunk = steps.get(start..end.min(steps.len())).unwrap_or_default();
                self.cut(sweep, |index, _| chunk.binary_search(&index).is_ok())?;
                end = start;
            }
            length = if length == 1 { 0 } else { length.min(positions(&self.best).len()).div_ceil(2) };
        }
        Ok(())
    }

    fn simplify(&mut self) -> Progress {
        for candidate in edit::overall_simplifications(&self.best) {
            if self.is_defined(&candidate) {
                self.offer(candidate)?;
            }
        }
        let mut index = self.best.steps.len();
        'steps: while index > 0 {
            let Ok(plan) = validate(&self.best) else { break };
            for candidate in edit::simplifications(&plan, index - 1) {
                if let Some(candidate) = self.mended(candidate)
                    && self.is_no_larger(&candidate)
                    && self.offer(candidate)?
                {
                    index = index.min(self.best.steps.len());
                    continue 'steps;
                }
            }
            index -= 1;
        }
        Ok(())
    }

    /// A plainer command may bring host memory with it. Nothing else may add steps, or mending could undo
    /// an edit with a new step each time.
    fn is_no_larger(&self, candidate: &Trace) -> bool {
        let weight = |op: &Op| match op {
            Op::Host { .. } => 0,
            // It stands for a call and a wait.
            Op::Enqueue(enqueue) if enqueue.blocking => 2,
            // It stands for a copy and a second object.
            _ if matches!(op.command(), Some(Command::Transfer { from, to, .. }) if from.memory == to.memory) => {
                2
            }
            _ => 1,
        };
        let steps = |trace: &Trace| trace.steps.iter().map(|step| weight(&step.op)).sum::<usize>();
        (candidate.commands(), steps(candidate)) <= (self.best.commands(), steps(&self.best))
    }

    fn is_defined(&self, trace: &Trace) -> bool {
        validate(trace).is_ok_and(|plan| self.grey.is_superset(plan.grey))
    }

    /// The best trace with `change` applied to each number, given its position among all the numbers.
    fn with_numbers(&self, mut change: impl FnMut(usize, &mut u32)) -> Trace {
        let (mut trace, mut position) = (self.best.clone(), 0);
        for step in &mut trace.steps {
            each_number(&mut step.op, &mut |number| {
                change(position, number);
                position += 1;
            });
        }
        trace
    }

    fn numbers(&self) -> Vec<u32> {
        let mut numbers = Vec::new();
        self.with_numbers(|_, number| numbers.push(*number));
        numbers
    }

    fn shrink_numbers(&mut self) -> Progress {
        self.shrink_all_numbers_at_once()?;
        for position in (0..self.numbers().len()).rev() {
            let value = self.numbers()[position];
            // Equal numbers often have to stay equal: a buffer, its host memory and a read of it.
            'values: for smaller in smaller_values(value) {
                let alone =
                    self.with_numbers(|at, number| *number = if at == position { smaller } else { *number });
                let together =
                    self.with_numbers(|_, number| *number = if *number == value { smaller } else { *number });
                for candidate in [together, alone] {
                    if self.is_defined(&candidate) && self.offer(candidate)? {
                        break 'values;
                    }
                }
            }
        }
        Ok(())
    }

    /// Most failures do not depend on the numbers, so first try each as small as the validator allows.
    fn shrink_all_numbers_at_once(&mut self) -> Progress {
        let original = self.best.clone();
        for position in (0..self.numbers().len()).rev().cycle().take(2 * self.numbers().len()) {
            let mut candidates = smaller_values(self.numbers()[position]).map(|smaller| {
                self.with_numbers(|at, number| *number = if at == position { smaller } else { *number })
            });
            if let Some(smaller) = candidates.find(|candidate| self.is_defined(candidate)) {
                self.best = smaller;
            }
        }
        let smallest = std::mem::replace(&mut self.best, original);
        self.offer(smallest).map(drop)
    }
}

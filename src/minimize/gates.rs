//! Turns a race that is seldom lost into one that always is.

use super::{REPRODUCE_TIME, Search, has_trigger};
use crate::edit;
use crate::trace::{Case, Op, Trace};
use crate::validate::validate;
use crate::verdict::Symptom;

const GATES_TRIED: usize = 12;

impl Search<'_> {
    /// Tries to make a race certain, by holding one of the commands behind a gate. Gives whether it now
    /// fails in another way: a lost edge that showed as wrong bytes then shows as a command that starts early.
    pub(super) fn try_gates(&mut self) -> anyhow::Result<bool> {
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
}

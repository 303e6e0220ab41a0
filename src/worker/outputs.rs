//! Judges what recorded kernels write, of which the model knows nothing.
//!
//! The baseline is the same trace on the same device, one command at a time. It is run several times, with
//! other contents in new memory each time, and only bytes that never vary count.

use std::collections::BTreeMap;

use crate::device::Outputs;
use crate::edit;
use crate::model::Model;
use crate::rule::Rule;
use crate::trace::{Data, Op};
use crate::validate::{Plan, validate};
use crate::verdict::{Divergence, Symptom};

/// Runs a plan, and gives its outputs if the model finds nothing wrong with it.
pub type Execute<'a> = dyn FnMut(&Plan, &Model) -> Option<Outputs> + 'a;

/// A kernel that varies by itself is most unlikely to do so this often, and never in the serial runs between.
const CONFIRMING_HITS: usize = 3;
const CONFIRMING_PASSES: usize = 12;
const SERIAL_RUNS_A_PASS: usize = 6;

pub enum Judgement {
    Same,
    Diverges(Divergence),
    /// A difference that says nothing against the driver.
    Remark(String),
}

pub struct Baseline<'p> {
    plan: &'p Plan<'p>,
    serial: Vec<Plan<'static>>,
    runs: usize,
    /// By the step of a check: its bytes, each with whether it has never varied.
    checks: BTreeMap<usize, (Vec<u8>, Vec<bool>)>,
}

/// The checks of a trace's own steps.
fn checks<'a>(plan: &'a Plan) -> impl Iterator<Item = usize> + 'a {
    plan.steps()
        .filter(|(_, step)| matches!(step.op, Op::Check { .. } | Op::Saw { .. }))
        .map(|(index, _)| index)
}

impl<'p> Baseline<'p> {
    /// `None` if the trace has no serial form, or that form fails.
    pub fn measure(plan: &'p Plan<'p>, execute: &mut Execute) -> Option<Baseline<'p>> {
        let trace = edit::serialized(plan)?;
        let with = |contents: Data| {
            let trace = edit::initialized(&trace, |_| contents.clone()).unwrap_or_else(|| trace.clone());
            let serial = validate(&trace).ok()?.detached().attach(trace);
            (checks(&serial).count() == checks(plan).count()).then_some(serial)
        };
        let serial = [Data::Bytes([0].into()), Data::Bytes([0xff].into()), Data::Noise(1)]
            .into_iter()
            .map(with)
            .collect::<Option<_>>()?;
        let mut baseline = Baseline { plan, serial, runs: 0, checks: BTreeMap::new() };
        baseline.run(3, execute)?;
        Some(baseline)
    }

    fn run(&mut self, times: usize, execute: &mut Execute) -> Option<()> {
        for _ in 0..times {
            let serial = &self.serial[self.runs % self.serial.len()];
            let mut outputs = execute(serial, &Model::of(serial))?;
            for (step, bytes) in checks(self.plan)
                .zip(checks(serial))
                .filter_map(|(step, its)| Some((step, outputs.remove(&its)?)))
            {
                let (first, steady) =
                    self.checks.entry(step).or_insert_with(|| (bytes.clone(), vec![true; bytes.len()]));
                // Part of a number can stay the same by chance.
                for ((first, now), steady) in first.chunks(8).zip(bytes.chunks(8)).zip(steady.chunks_mut(8)) {
                    if first != now {
                        steady.fill(false);
                    }
                }
            }
            self.runs += 1;
        }
        Some(())
    }

    pub fn into_outputs(self) -> Outputs {
        self.checks.into_iter().map(|(step, (bytes, _))| (step, bytes)).collect()
    }

    /// The first check at which other bytes differ from the steady ones: its step, and where they do.
    fn first_difference(
        &self,
        model: &Model,
        other: impl Fn(usize) -> Option<Vec<u8>>,
    ) -> Option<Difference> {
        self.checks.iter().find_map(|(&step, (bytes, steady))| {
            let (other, expected) = (
                other(step).filter(|other| other != bytes && other.len() == bytes.len())?,
                model.expected(step),
            );
            let mut places =
                (0..bytes.len()).filter(|&at| steady[at] && !expected.is_known(at) && bytes[at] != other[at]);
            let first = places.next()?;
            let shown = |bytes: &[u8]| {
                bytes[first..].iter().take(8).map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
            };
            Some(Difference {
                step,
                first,
                count: 1 + places.count(),
                serial: shown(bytes),
                other: shown(&other),
            })
        })
    }

    /// Whether the outputs of a pass depend on the driver's order. Unless `thorough`, one pass decides.
    pub fn judge_order(
        &mut self,
        mut outputs: Outputs,
        model: &Model,
        thorough: bool,
        execute: &mut Execute,
    ) -> Judgement {
        let differs =
            |this: &Self, outputs: &Outputs| this.first_difference(model, |step| outputs.get(&step).cloned());
        let Some(seen) = differs(self, &outputs) else { return Judgement::Same };
        if !self.plan.grey.is_disjoint(Rule::G7 | Rule::G18) {
            return Judgement::Remark(format!(
                "the bytes at step {} depend on the order of commands, which the program may have left open; see `clshake validate`",
                seen.step
            ));
        }
        let mut hits = if thorough { 1 } else { CONFIRMING_HITS };
        let may_vary = self.plan.trace.foreign_programs().any(|program| program.is_known_to_vary());
        for _ in 0..if may_vary { 0 } else { CONFIRMING_PASSES } {
            if hits >= CONFIRMING_HITS
                && let Some(Difference { step, first, count, serial, other }) = differs(self, &outputs)
            {
                let expected = format!("byte {first} on to be {serial}, as when commands run one at a time");
                return Judgement::Diverges(self.divergence(
                    step,
                    Symptom::OrderMatters,
                    expected,
                    format!("{other} ({count} differ)"),
                ));
            }
            let Some(again) = self.run(SERIAL_RUNS_A_PASS, execute).and_then(|()| execute(self.plan, model))
            else {
                break;
            };
            if differs(self, &again).is_some() {
                (hits, outputs) = (hits + 1, again);
            }
        }
        Judgement::Remark(format!(
            "what recorded kernels wrote for step {} varies from run to run, as it may; that is no violation",
            seen.step
        ))
    }

    /// Compares with the bytes that the trace's `Saw` steps hold.
    pub fn judge_recorded(&self, model: &Model) -> Judgement {
        let recorded = |step: usize| Some(self.plan.step(step).op.data()?.to_vec(self.checks[&step].0.len()));
        let Some(Difference { step, first, count, serial, other }) = self.first_difference(model, recorded)
        else {
            return Judgement::Same;
        };
        // The host can change these behind the recorder's back.
        let shares_memory = self
            .plan
            .objects
            .iter()
            .filter_map(|(id, _)| self.plan.objects.memory(id))
            .any(|memory| memory.is_svm() || memory.uses_host_ptr());
        if !shares_memory
            && self.plan.grey.is_empty()
            && self.plan.trace.foreign_programs().all(|program| program.is_portable())
        {
            let expected = format!("byte {first} on to be {other}, as in the reference");
            return Judgement::Diverges(self.divergence(
                step,
                Symptom::OtherResult,
                expected,
                format!("{serial} ({count} differ)"),
            ));
        }
        Judgement::Remark(format!(
            "at step {step}, {count} byte(s) from recorded kernels differ from the reference: from byte {first}, {serial} for {other}. \
             These kernels' results may differ between devices and runs, so that is no violation"
        ))
    }

    fn divergence(&self, step: usize, symptom: Symptom, expected: String, actual: String) -> Divergence {
        let path = crate::model::provenance(self.plan, step, 0);
        Divergence::new(step, symptom, expected, actual).blaming(path.last().copied())
    }
}

struct Difference {
    step: usize,
    first: usize,
    count: usize,
    /// The first few bytes of each side.
    serial: String,
    other: String,
}

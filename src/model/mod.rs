//! The reference model: what each `Check` of a plan must see. A race-free trace has one right answer, so
//! the model applies the effects in any one legal order.

mod memory;
mod twins;

use std::ops::Range;

use crate::validate::{Effect, Plan, Region};
use memory::Memory;

/// Keeps its memory from one trace to the next.
#[derive(Default)]
pub struct Model {
    memory: Memory,
    /// By step.
    snapshots: Vec<Snapshot>,
    /// For each storage, the place in the schedule of its last write.
    last_writes: Vec<usize>,
    inputs: twins::Inputs,
}

#[derive(Clone, Default)]
struct Snapshot {
    bytes: Range<usize>,
    partly_unknown: bool,
}

/// The bytes that a check must find, tightly packed.
#[derive(Clone, Copy, Debug)]
pub struct Expected<'a> {
    pub bytes: &'a [u8],
    /// Non-zero where the spec promises nothing.
    pub unknown: Option<&'a [u8]>,
}

impl Expected<'_> {
    pub fn slice(&self, range: Range<usize>) -> Self {
        Expected { bytes: &self.bytes[range.clone()], unknown: self.unknown.map(|mask| &mask[range]) }
    }

    pub fn is_known(&self, index: usize) -> bool {
        self.unknown.is_none_or(|mask| mask[index] == 0)
    }

    pub fn matches(&self, actual: &[u8]) -> bool {
        let Some(mask) = self.unknown else { return self.bytes == actual };
        let differences = self.bytes.iter().zip(actual).zip(mask);
        differences.fold(0, |wrong, ((expected, actual), unknown)| wrong | (expected ^ actual) & !unknown)
            == 0
    }

    /// The maximal runs of known bytes.
    pub fn known_runs(&self) -> Vec<Range<usize>> {
        let Some(mask) = self.unknown else { return std::iter::once(0..self.bytes.len()).collect() };
        let mut end = 0;
        let runs = mask.chunk_by(|a, b| a == b).filter_map(|run| {
            end += run.len();
            (run[0] == 0).then(|| end - run.len()..end)
        });
        runs.collect()
    }
}

impl Model {
    pub fn of(plan: &Plan) -> Model {
        let mut model = Model::default();
        model.run(plan);
        model
    }

    pub fn run(&mut self, plan: &Plan) {
        self.run_in_order(plan, plan.schedule());
    }

    pub fn run_in_order(&mut self, plan: &Plan, schedule: impl Iterator<Item = usize> + Clone) {
        self.memory.reset(&plan.storages);
        self.snapshots.resize(plan.step_count(), Snapshot::default());
        self.last_writes.clear();
        self.last_writes.resize(plan.storages.len(), 0);
        for (place, step) in schedule.clone().enumerate() {
            for written in plan.effects(step).iter().filter_map(Effect::written) {
                self.last_writes[written.storage.index()] = place;
            }
        }
        for (place, step) in schedule.enumerate() {
            for effect in plan.effects(step) {
                match effect {
                    Effect::Store { to, data } => {
                        self.memory.produce(to, false, |bytes| data.write_to(bytes))
                    }
                    Effect::Copy { from, to } => self.memory.copy(from, to),
                    Effect::Fill { to, pattern, pattern_size } => {
                        self.memory.fill(to, pattern, *pattern_size as usize)
                    }
                    Effect::Forget(region) => self.memory.mark(region, true),
                    Effect::Blur(region, channel) => self.memory.blur(region, *channel),
                    Effect::Launch(launch) => twins::run(launch, &mut self.memory, &mut self.inputs),
                    Effect::Check(region) => {
                        let is_final = self.last_writes[region.storage.index()] < place;
                        self.snapshots[step] = self.memory.snapshot(region, is_final);
                    }
                }
            }
        }
    }

    /// What the `Check` at `step` must find.
    pub fn expected(&self, step: usize) -> Expected<'_> {
        self.memory.view(&self.snapshots[step])
    }
}

/// The steps that carried byte `position` of a check to where it is seen, the latest first. The last
/// one made the byte; the others copied it.
pub fn provenance(plan: &Plan, check: usize, position: u64) -> Vec<usize> {
    let [Effect::Check(checked)] = plan.effects(check) else { return Vec::new() };
    let byte_of = |region: &Region, position| (region.storage, region.shape.offset_of(position));
    let (mut storage, mut offset) = byte_of(checked, position);
    let before: Vec<usize> = plan.schedule().take_while(|&step| step != check).collect();
    let mut steps = Vec::new();
    for (step, effect) in before
        .iter()
        .rev()
        .flat_map(|&step| plan.effects(step).iter().rev().map(move |effect| (step, effect)))
    {
        let written = effect
            .written()
            .filter(|region| region.storage == storage && !matches!(effect, Effect::Blur(..)));
        let Some(position) = written.and_then(|region| region.shape.position_of(offset)) else { continue };
        steps.push(step);
        let Effect::Copy { from, .. } = effect else { break };
        (storage, offset) = byte_of(from, position);
    }
    steps
}

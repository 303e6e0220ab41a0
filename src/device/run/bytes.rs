//! The host's own reads and writes, and the judging of bytes.

use std::slice;
use std::sync::atomic::Ordering::Acquire;

use super::Run;
use crate::lower::View;
use crate::model::{self, Expected};
use crate::trace::{Data, Id, ImageKind, Strided};
use crate::verdict::{Divergence, Symptom};

/// How many bytes of each side a verdict shows.
const SHOWN: usize = 8;

impl Run<'_> {
    /// The view's box, with absolute addresses.
    fn locate(&self, view: &View) -> Strided {
        let shape = view.shape.shifted(self.value(view.memory) as u64);
        let slot = self.slot(view.memory);
        let [row_pitch, slice_pitch] =
            [&slot.row_pitch, &slot.slice_pitch].map(|pitch| pitch.load(Acquire) as u64);
        match view.image {
            None => shape,
            Some(ImageKind::D1Array) => Strided { row_pitch: slice_pitch, ..shape },
            Some(_) => Strided { row_pitch, slice_pitch, ..shape },
        }
    }

    pub(super) fn fill_new(&self, memory: Id, size: u32, data: &Data) {
        self.store(&View { memory, shape: Strided::linear(0, size.into()), image: None }, data);
    }

    pub(super) fn store(&self, view: &View, data: &Data) {
        let shape = self.locate(view);
        // SAFETY: the row is within live memory, and the plan proves that nothing else uses it now.
        let row = |start: usize| unsafe { slice::from_raw_parts_mut(start as *mut u8, shape.width as usize) };
        if view.image.is_none() {
            return data.write_to(row(shape.start as usize));
        }
        let packed = data.to_vec(shape.bytes() as usize);
        shape
            .row_starts()
            .zip(packed.chunks(shape.width as usize))
            .for_each(|(start, bytes)| row(start).copy_from_slice(bytes));
    }

    pub(super) fn judge_bytes(&self, step: usize, view: &View) {
        let (shape, expected) = (self.locate(view), self.model.expected(step));
        let width = shape.width as usize;
        // SAFETY: the row is within live memory, and only a faulty driver writes to it now.
        let rows =
            || shape.row_starts().map(|start| unsafe { slice::from_raw_parts(start as *const u8, width) });
        if expected.unknown.is_some() && self.plan.foreign_launch.is_some() {
            self.shared().outputs.insert(step, rows().collect::<Vec<_>>().concat());
        }
        for (index, row) in rows().enumerate() {
            if !expected.slice(index * width..(index + 1) * width).matches(row) {
                let actual: Vec<u8> = rows().flatten().copied().collect();
                return self.diverge(self.describe_bytes(step, view, &expected, &actual));
            }
        }
    }

    #[cold]
    fn describe_bytes(&self, step: usize, view: &View, expected: &Expected, actual: &[u8]) -> Divergence {
        let name = self.plan.objects.name(view.memory);
        let wrong =
            || (0..actual.len()).filter(|&at| expected.is_known(at) && expected.bytes[at] != actual[at]);
        let (Some(first), Some(last)) = (wrong().next(), wrong().next_back()) else {
            // The command that the host was told had finished was still writing.
            let late = "wrong bytes, which became right a moment later";
            return Divergence::new(step, Symptom::WrongBytes, format!("{name} to be final"), late);
        };
        let shown = first..(last + 1).min(first + SHOWN);
        let hex = |bytes: &[u8]| {
            let digits = shown
                .clone()
                .map(|at| if expected.is_known(at) { format!("{:02x}", bytes[at]) } else { "??".into() });
            digits.chain((shown.end <= last).then(|| "...".into())).collect::<Vec<_>>().join(" ")
        };
        let path = model::provenance(self.plan, step, first as u64);
        let call = |step: usize| crate::lower::api_of(self.plan, step).map_or("the host", |api| api.name());
        let source: Vec<_> = path.iter().rev().map(|&step| format!("step {step} ({})", call(step))).collect();
        let range = view.shape.start as usize + first..view.shape.start as usize + last + 1;
        let expected_text = format!(
            "bytes {range:?} of {name} to be {}, from {}",
            hex(expected.bytes),
            source.join(" by way of ")
        );
        let actual_text = format!("{} ({} wrong in that range)", hex(actual), wrong().count());
        // Reads only show what is there, so the likeliest culprit is the command before them.
        let commands = || path.iter().copied().filter(|&step| self.plan.command_api(step).is_some());
        let shows = |&step: &usize| {
            self.plan.command_api(step).is_some_and(|api| api.name().starts_with("clEnqueueRead"))
        };
        let culprit = commands().find(|step| !shows(step)).or_else(|| commands().next());
        Divergence::new(step, Symptom::WrongBytes, expected_text, actual_text).blaming(culprit)
    }
}

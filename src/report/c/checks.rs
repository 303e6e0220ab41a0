//! The C statements that judge statuses, mapped pitches and bytes.

use std::fmt::Write;

use super::statements::Writer;
use crate::lower::{self, Status, View};
use crate::model::Expected;
use crate::report::arguments::hex_bytes;
use crate::trace::{Id, ImageKind};
use crate::verdict::{Symptom, status_name};

/// Longer runs of expected bytes are compared by checksum.
const LITERAL_BYTES: usize = 32;

impl Writer<'_> {
    pub(super) fn status(&mut self, event: Id, wanted: Status, dependant: Option<(Id, i32)>) {
        let (printer, actor) = (self.printer, self.actor);
        let (name, variable) = (printer.name(event), |id: Id| format!("{}_status", printer.name(id)));
        let mut status = format!("status_of({name})");
        if self.remembered.contains(&event) || dependant.is_some() {
            if self.sampled.insert((actor, event)) {
                emit!(self, "cl_int {} = {status};", variable(event));
            } else {
                emit!(self, "err = {status};\n  EXPECT(err <= {0});\n  {0} = err;", variable(event));
            }
            status = variable(event);
        }
        match wanted {
            Status::Any => emit!(self, "EXPECT({status} >= CL_COMPLETE);"),
            Status::Complete => emit!(self, "EXPECT({status} == CL_COMPLETE);"),
            Status::Held => emit!(self, "EXPECT({status} > CL_RUNNING);"),
            Status::Unset => emit!(self, "EXPECT({status} == CL_SUBMITTED);"),
            Status::Failed => emit!(self, "EXPECT({status} < 0);"),
            Status::Doomed => emit!(self, "EXPECT({status} != CL_COMPLETE);"),
        }
        if let Some((later, most)) = dependant {
            emit!(self, "EXPECT({} > {} || {status} == CL_COMPLETE);", variable(later), status_name(most));
        }
    }

    pub(super) fn pitches(&mut self, view: &View) {
        let name = self.printer.name(view.memory);
        let conditions =
            view.pitch_bounds().into_iter().zip(["row", "slice"]).map(|(bound, pitch)| match bound {
                lower::PitchBound::Zero => format!("{name}_{pitch} == 0"),
                lower::PitchBound::AtLeast(0) => format!("{name}_{pitch} != POISON"),
                lower::PitchBound::AtLeast(least) => {
                    format!("{name}_{pitch} != POISON && {name}_{pitch} >= {least}")
                }
            });
        emit!(self, "EXPECT({});", conditions.collect::<Vec<_>>().join(" && "));
    }

    pub(super) fn copy_rows(&mut self, view: &View, to_image: bool, step: usize) {
        let (name, shape) = (self.printer.name(view.memory), view.shape);
        let row = if view.image == Some(ImageKind::D1Array) { "slice" } else { "row" };
        emit!(
            self,
            "copy_rows({}, {name}, {name}_{row}, {name}_slice, packed{step}, {}, {}, {});",
            u8::from(to_image),
            shape.width,
            shape.rows,
            shape.slices
        );
    }

    pub(super) fn check(&mut self, view: &View, step: usize) {
        let mut base = self.printer.name(view.memory);
        if view.image.is_some() {
            emit!(self, "static unsigned char packed{step}[{}];", view.shape.bytes());
            self.copy_rows(view, false, step);
            base = format!("packed{step}");
        }
        // What recorded kernels give is a fair thing to demand only where it is known to have gone wrong.
        let fails_here = self.failure.is_some_and(|failure| {
            failure.step == step && matches!(failure.symptom, Symptom::OrderMatters | Symptom::OtherResult)
        });
        let seen = self
            .plan
            .step(step)
            .op
            .data()
            .filter(|_| fails_here)
            .map(|data| data.to_vec(view.shape.bytes() as usize));
        let expected =
            seen.as_deref().map_or(self.model.expected(step), |bytes| Expected { bytes, unknown: None });
        for run in expected.known_runs() {
            let (offset, bytes) = (view.shape.start as usize + run.start, &expected.bytes[run]);
            let address = if offset == 0 { base.clone() } else { format!("{base} + {offset}") };
            if bytes.len() <= LITERAL_BYTES {
                emit!(self, "EXPECT_BYTES({address}, {});", hex_bytes(bytes));
            } else {
                let sum = bytes
                    .iter()
                    .fold(2_166_136_261u32, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(16_777_619));
                emit!(self, "EXPECT(checksum({address}, {}) == {sum:#010x});", bytes.len());
            }
        }
    }
}

//! What is particular to shrinking a recording: its kernels and data go wherever the failure survives.

use super::Search;
use crate::edit;
use crate::trace::{Case, Trace};
use crate::validate::validate;
use crate::verdict::Symptom;

impl Search<'_> {
    /// Takes a trace that fails in the same way, or that shows to the model what only kernels' outputs showed.
    fn adopt(&mut self, trace: Option<Trace>) -> anyhow::Result<bool> {
        let Some(trace) = trace.filter(|trace| *trace != self.case.trace && !self.is_out_of_time()) else {
            return Ok(false);
        };
        let (candidate, earlier) = (Case { trace, ..self.case.clone() }, self.divergence.clone());
        if !candidate.trace.has_foreign_kernels()
            && matches!(earlier.symptom, Symptom::OrderMatters | Symptom::OtherResult)
        {
            self.divergence.symptom = Symptom::WrongBytes;
        }
        let found = self.test(&candidate)?;
        let is_adopted = found.is_some();
        self.divergence = found.unwrap_or(earlier);
        if is_adopted {
            self.case = candidate;
        }
        Ok(is_adopted)
    }

    pub(super) fn replace_foreign(&mut self) -> anyhow::Result<()> {
        for writes_last in [true, false] {
            if self.case.trace.has_foreign_kernels() {
                self.adopt(edit::with_own_kernels(&validate(&self.case.trace)?, writes_last))?;
            }
        }
        // A recorded kernel may take its data for indexes, and noise would then be a fault of our making.
        if !self.case.trace.has_foreign_kernels() {
            self.adopt(Some(edit::with_noise(&self.case.trace)))?;
        }
        Ok(())
    }

    /// Readies a recording for shrinking, and gives whether it can be shrunk. Bytes that are wrong only beside
    /// the recording say nothing once a step that leads to them is edited, so such a trace is only sliced.
    pub(super) fn prepare_recording(&mut self) -> anyhow::Result<bool> {
        if !self.case.trace.has_foreign_kernels() && !self.case.trace.has_foreign_data() {
            return Ok(true);
        }
        self.replace_foreign()?;
        if self.divergence.symptom == Symptom::OtherResult {
            self.adopt(edit::slice(&validate(&self.case.trace)?, self.divergence.step))?;
            return Ok(false);
        }
        self.case.trace = edit::without_sightings(self.case.trace.clone(), |_| false);
        // A long trace has many chances to lose a race, and its parts have few.
        if self.try_gates()? {
            self.replace_foreign()?;
        }
        Ok(true)
    }

    /// Stores the right bytes in a trace that only its kernels' outputs can judge, for the C export.
    pub(super) fn note_right_outputs(&mut self) -> anyhow::Result<()> {
        if self.divergence.symptom == Symptom::OrderMatters {
            let mut outputs = self.runner.observe(&self.case.trace)?;
            outputs.retain(|&step, _| step == self.divergence.step);
            self.case.trace = edit::with_sightings(self.case.trace.clone(), outputs);
        }
        Ok(())
    }
}

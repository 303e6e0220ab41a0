//! What is wrong with a trace. A run needs only the first fault; the author of a program wants them all.

use super::{Checked, Violation};
use crate::rule::Rule;

#[derive(Debug, Default)]
pub struct Complaints {
    pub certain: Vec<Violation>,
    /// These rest on a guess at what a recorded kernel writes, or follow a step that is missing.
    pub possible: Vec<Violation>,
    pub(super) wants_all: bool,
    /// Whether what only may be a race counts as one.
    pub(super) wants_possible: bool,
    /// The first step whose effect on order and memory is not known.
    pub(super) gap: Option<usize>,
}

impl Complaints {
    /// Passes a fault on, unless all are wanted or it is not certain.
    pub(super) fn note(&mut self, result: Checked) -> Checked {
        let Err(violation) = result else { return Ok(()) };
        let is_of_order = !matches!(violation.rule, Rule::Rel1 | Rule::Ker2 | Rule::Limit | Rule::Form);
        if is_of_order && self.gap.is_some_and(|gap| violation.step > gap) {
            self.possible.push(*violation);
        } else if self.wants_all {
            self.certain.push(*violation);
        } else {
            return Err(violation);
        }
        Ok(())
    }
}

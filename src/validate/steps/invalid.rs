//! Calls that declare one flaw.

use super::Walk;
use crate::rule::Rule;
use crate::trace::{Flaw, Op};
use crate::validate::Checked;

impl Walk {
    /// Checks a call that must have its declared flaw and no other. It leaves no mark on the program.
    pub(super) fn invalid(&mut self, flaw: Flaw, op: &Op) -> Checked {
        use crate::trace::{Command::*, Enqueue};
        let applied_at_call = match (flaw, op) {
            (_, Op::Enqueue(Enqueue { blocking: true, .. })) => {
                return self.fail(Rule::Form, "an invalid enqueue does not block");
            }
            (_, Op::Enqueue(Enqueue { command: Unmap(_) | Run(_) | Free(_) | FreeWith { .. }, .. })) => {
                return self.fail(Rule::Form, "this command cannot be made invalid");
            }
            (Flaw::NullPointer, Op::Enqueue(Enqueue { command, .. })) => {
                matches!(command, Fill { .. }) || matches!(command, Transfer { .. }) && command.can_block()
            }
            (Flaw::WaitListCount, Op::Enqueue(_)) | (Flaw::ConflictingFlags, Op::Buffer { .. }) => true,
            (
                _,
                Op::Enqueue(_)
                | Op::Buffer { .. }
                | Op::SubBuffer { .. }
                | Op::SetArg { .. }
                | Op::SetEvent { status: 0, .. },
            ) => false,
            _ => return self.fail(Rule::Form, "this step cannot be made invalid"),
        };
        let (effects, uses) = (self.effects.len(), self.uses.len());
        self.flaw = Some((flaw, applied_at_call));
        self.op(op)?;
        require!(
            self,
            self.flaw.take() == Some((flaw, true)),
            Err1,
            "the call does not have the flaw {flaw:?}"
        );
        self.effects.truncate(effects);
        self.uses.truncate(uses);
        Ok(())
    }

    pub(super) fn excuses(&mut self, flaw: Flaw) -> bool {
        let declared = self.flaw.is_some_and(|(declared, _)| declared == flaw);
        if declared {
            self.flaw = Some((flaw, true));
        }
        declared
    }

    pub(super) fn is_invalid_call(&self) -> bool {
        self.flaw.is_some()
    }
}

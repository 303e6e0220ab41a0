//! A command again, with the very same arguments, which a driver that caches may take for done.

use crate::generate::builder::Builder;
use crate::generate::order::Made;
use crate::trace::{Command, Id};

impl Builder<'_> {
    pub fn remember_for_echo(&mut self, made: &Made) {
        // Other host memory is checked, scribbled over or unmapped after its one use, and SVM may be a host side.
        let lasts = |id: Id| {
            self.known.shared_source == Some(id)
                || made
                    .uses
                    .iter()
                    .any(|&(index, _)| self.memories[index].id == id && !self.memories[index].is_svm())
        };
        let repeatable = || match made.command {
            Command::Transfer { from, to, .. } => lasts(from.memory) && lasts(to.memory),
            Command::Fill { .. } => true,
            _ => false,
        };
        if self.echo.is_none() && repeatable() {
            self.echo = Some(Made { queue: None, ..made.clone() });
        }
    }

    pub fn echo(&mut self) -> Option<Made> {
        self.echo.take().filter(|made| made.uses.iter().all(|&(index, writes)| self.is_usable(index, writes)))
    }
}

//! The findings that a run already has, and how a new failure is told to be one of them.

use std::path::{Path, PathBuf};

use super::{RECORD_FILE, Record};
use crate::file::{self, visible_entries};
use crate::trace::{Case, Flaw};
use crate::trigger::{Calls, Fact, Pattern, Steering, Trigger};
use crate::validate::Plan;
use crate::verdict::{Divergence, Symptom};

/// So that steering stays quick, and one finding cannot come to cover everything.
const MAX_TRIGGERS: usize = 48;
/// Findings are looked for this far below a folder.
const MAX_DEPTH: usize = 3;

#[derive(Clone, Debug)]
pub struct Entry {
    pub record: Record,
    pub folder: PathBuf,
    /// Found by this run.
    pub is_new: bool,
    /// How often it was met again, and how many traces were steered round it.
    pub hits: u64,
    pub avoided: u64,
}

impl Entry {
    pub fn new(record: Record, folder: PathBuf, is_new: bool) -> Entry {
        Entry { record, folder, is_new, hits: 0, avoided: 0 }
    }

    /// Its minimized trace.
    pub fn case(&self) -> anyhow::Result<Case> {
        file::load(&file::minimized_in(&self.folder).unwrap_or_else(|| self.folder.join("min.cltrace")))
    }

    /// Itself, and the findings of other drivers that a merge has put inside it.
    pub fn with_others(&self) -> anyhow::Result<Vec<Entry>> {
        let inner: Vec<_> =
            visible_entries(&self.folder)?.into_iter().filter(|entry| entry.is_dir()).collect();
        Ok([self.clone()].into_iter().chain(Known::load(&inner)?.0).collect())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Known(pub Vec<Entry>);

impl Known {
    /// Reads single findings, and those in and below earlier `--out` folders.
    pub fn load(folders: &[PathBuf]) -> anyhow::Result<Known> {
        let mut known = Known::default();
        folders.iter().try_for_each(|folder| known.add_folder(folder, MAX_DEPTH))?;
        Ok(known)
    }

    fn add_folder(&mut self, folder: &Path, depth: usize) -> anyhow::Result<()> {
        if folder.join(RECORD_FILE).exists() {
            self.0.push(Entry::new(Record::load(folder)?, folder.to_owned(), false));
        } else if depth > 0 {
            visible_entries(folder)?
                .iter()
                .filter(|entry| entry.is_dir())
                .try_for_each(|entry| self.add_folder(entry, depth - 1))?;
        }
        Ok(())
    }

    /// The finding that a failure of this trace is. `own` is one whose very trace it is.
    pub fn explain(&self, plan: &Plan, divergence: &Divergence, own: Option<usize>) -> Option<usize> {
        let own = own.filter(|&own| are_alike(&self.0[own].record.divergence.symptom, &divergence.symptom));
        own.or_else(|| self.by_frames(divergence)).or_else(|| self.by_trigger(plan, divergence))
    }

    pub fn steering(&self) -> Steering {
        let triggers = self.0.iter().enumerate().flat_map(|(index, entry)| {
            entry.record.triggers.iter().map(move |trigger| (index, trigger.clone()))
        });
        Steering(triggers.collect())
    }

    /// Gives whether the trigger is a new one.
    pub fn add_trigger(&mut self, finding: usize, trigger: Trigger) -> bool {
        let triggers = &mut self.0[finding].record.triggers;
        let is_new = triggers.len() < MAX_TRIGGERS && !triggers.contains(&trigger);
        triggers.extend(is_new.then_some(trigger));
        is_new
    }

    fn find(&self, test: impl Fn(&Record) -> bool) -> Option<usize> {
        self.0.iter().position(|entry| test(&entry.record))
    }

    /// A crash in the same place in the driver.
    pub fn by_frames(&self, divergence: &Divergence) -> Option<usize> {
        divergence.top_frames().next().filter(|_| divergence.symptom.is_crash())?;
        self.find(|record| {
            record.reproduced
                && record.divergence.symptom.is_crash()
                && record.divergence.top_frames().eq(divergence.top_frames())
        })
    }

    /// A shrunk trace that has a finding's trigger and fails as that finding does.
    pub fn by_trigger(&self, plan: &Plan, divergence: &Divergence) -> Option<usize> {
        let calls = Calls::of(plan);
        self.find(|record| {
            are_alike(&record.divergence.symptom, &divergence.symptom)
                && record.triggers.iter().any(|trigger| !trigger.find(&calls).is_empty())
        })
    }

    /// A trigger whose key differs from a finding's only in how the failure was brought to light.
    pub fn by_kinship(&self, trigger: &Trigger, divergence: &Divergence) -> Option<usize> {
        self.find(|record| record.is_akin(trigger, &divergence.symptom))
    }

    /// For a failure that could not be shrunk: an earlier such one of the same kind.
    pub fn by_symptom(&self, divergence: &Divergence) -> Option<usize> {
        self.find(|record| {
            record.triggers.is_empty()
                && record.kind == divergence.symptom.kind()
                && record.rule == divergence.rule
                && record.divergence.top_frames().eq(divergence.top_frames())
        })
    }
}

impl Record {
    fn is_akin(&self, trigger: &Trigger, symptom: &Symptom) -> bool {
        let ours = &trigger.key;
        let traits = |key: &Pattern| key.facts - Fact::INCIDENTAL;
        let in_one_call = |theirs: &Pattern| {
            // With no telling trait in common, two data bugs in one call could be taken for one.
            (ours.call, ours.subject) == (theirs.call, theirs.subject)
                && (ours.flaw.is_some() || traits(ours) == traits(theirs) && !traits(ours).is_empty())
                && are_alike(&self.divergence.symptom, symptom)
        };
        // The image commands of a driver share their checks of regions and of devices.
        let in_image_calls = |theirs: &Pattern| {
            let on_images = |key: &Pattern| key.call.is_some_and(|call| call.name().contains("Image"));
            let is_shared_check = matches!(ours.flaw, Some(Flaw::OutOfBounds | Flaw::EmptyRegion))
                || (ours.facts & theirs.facts).contains(Fact::TwoDevices);
            on_images(ours)
                && on_images(theirs)
                && is_shared_check
                && match (&self.divergence.symptom, symptom) {
                    (Symptom::NotRefused { code: first, .. }, Symptom::NotRefused { code: second, .. }) => {
                        first == second
                    }
                    (first, second) => first.is_crash() && second.is_crash(),
                }
        };
        self.triggers
            .iter()
            .map(|other| &other.key)
            .any(|theirs| ours.flaw == theirs.flaw && (in_one_call(theirs) || in_image_calls(theirs)))
    }
}

/// A lost edge shows as a wrong status or as wrong bytes, and a stray pointer as wrong bytes or a crash,
/// depending on what else the trace does.
fn are_alike(first: &Symptom, second: &Symptom) -> bool {
    use Symptom::*;
    let of_order = |symptom: &Symptom| {
        matches!(symptom, WrongBytes | StartedEarly | NotComplete | Overtook | CallbackEarly)
    };
    let of_memory = |symptom: &Symptom| matches!(symptom, WrongBytes | Crash { .. });
    first == second || of_order(first) && of_order(second) || of_memory(first) && of_memory(second)
}

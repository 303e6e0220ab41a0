//! The findings that a run already has, and how a new failure is told to be one of them.

use std::path::{Path, PathBuf};

use super::kinship::{are_akin, are_alike, on_every_enqueue};
use super::{RECORD_FILE, Record};
use crate::file::{self, visible_entries};
use crate::trace::Case;
use crate::trigger::{Calls, Steering, Trigger};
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
        let wider = triggers.iter().find_map(|other| on_every_enqueue(&trigger.key, &other.key));
        let trigger = wider.unwrap_or(trigger);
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
        let ours = (&trigger.key, &divergence.symptom);
        self.find(|record| {
            record.triggers.iter().any(|other| are_akin(ours, (&other.key, &record.divergence.symptom)))
        })
    }

    /// A finding with the very same symptom, which may yet be another bug.
    pub fn by_likeness(&self, divergence: &Divergence) -> Option<usize> {
        self.find(|record| record.divergence.symptom == divergence.symptom)
    }

    /// For a failure that could be only partly shrunk: an earlier such one that nothing tells it from.
    pub fn by_roughness(&self, ours: &Record) -> Option<usize> {
        let symptom = &ours.divergence.symptom;
        // A crash in the same place has been matched already, and one elsewhere is another.
        self.find(|record| record.is_rough() && record.divergence.symptom == *symptom)
            .filter(|_| ours.is_rough() && !symptom.is_crash())
    }

    /// For a failure that could not be shrunk: an earlier such one of the same kind, or the same refusal.
    pub fn by_symptom(&self, divergence: &Divergence) -> Option<usize> {
        let refusal = Some(&divergence.symptom).filter(|symptom| matches!(symptom, Symptom::Refused { .. }));
        self.find(|record| {
            refusal == Some(&record.divergence.symptom)
                || (record.triggers.is_empty() || record.is_rough())
                    && record.kind == divergence.symptom.kind()
                    && record.rule == divergence.rule
                    && record.divergence.top_frames().eq(divergence.top_frames())
        })
    }
}

//! Decides what a failure is: a new finding, a known one, or only a slow run.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::job::{Answer, Suspect};
use super::shared::Shared;
use super::{News, Settings};
use crate::file::Encoding;
use crate::finding::{Discovery, Entry, Known, Record, Store};
use crate::minimize::{self, Failure, Minimized, Outcome};
use crate::trace::Case;
use crate::validate::validate;
use crate::verdict::{Divergence, Verdict};
use crate::worker::{Halt, Runner};

/// Beyond this many times the bound for one finding, and twice the time spent fuzzing, a failure is shrunk
/// only if it is of a new kind.
const SHRINK_ALLOWANCE: u32 = 12;

pub struct Triage<'a> {
    pub runner: Runner,
    pub known: Known,
    pub store: Store,
    pub spent: Duration,
    pub slow: u64,
    /// A careful run has met something after which it must stop.
    pub halted: bool,
    settings: &'a Settings,
    /// By finding: how many failures were only taken to be like it.
    kept_beside: HashMap<usize, u32>,
}

impl<'a> Triage<'a> {
    pub fn new(runner: Runner, known: Known, store: Store, settings: &'a Settings) -> Triage<'a> {
        Triage {
            runner,
            known,
            store,
            spent: Duration::ZERO,
            slow: 0,
            halted: false,
            settings,
            kept_beside: HashMap::new(),
        }
    }

    fn case_of(&self, suspect: &Suspect) -> Case {
        Case { device: Some(self.runner.device().name.clone()), ..suspect.trace.clone().into() }
    }

    pub fn keep_unshrunk(&self, suspect: &Suspect, tell: &mut dyn FnMut(News)) -> anyhow::Result<()> {
        let path = self.store.hold(&self.case_of(suspect))?;
        tell(News::Note(&format!("trace {} is kept, unshrunk, as {}", suspect.number, path.display())));
        Ok(())
    }

    pub fn handle(
        &mut self,
        suspect: &Suspect,
        shared: &Shared,
        elapsed: Duration,
        tell: &mut dyn FnMut(News),
    ) -> anyhow::Result<Answer> {
        let careful = self.runner.launch().careful;
        let discovery = Discovery {
            seed: self.settings.seed,
            trace_number: suspect.number,
            found_after_seconds: elapsed.as_secs_f64(),
            shrink_seconds: 0.0,
        };
        let divergence = match &suspect.verdict {
            Verdict::Diverges(divergence) if !careful || !divergence.may_be_device_fault() => divergence,
            verdict => {
                self.halt(
                    Halt { case: self.case_of(suspect), verdict: verdict.clone(), log: suspect.log.clone() },
                    discovery,
                    tell,
                )?;
                return Ok(Answer::Dealt);
            }
        };
        if !self.known.steering().matches(&validate(&suspect.trace)?).is_empty() {
            return Ok(Answer::RunAgain);
        }
        // A known crash is shrunk now and then all the same, to learn another way to steer round it.
        if let Some(finding) = self.known.by_frames(divergence) {
            let entry = &mut self.known.0[finding];
            if entry.hits > 2 * entry.record.triggers.len() as u64 && !entry.hits.is_power_of_two() {
                entry.hits += 1;
                return Ok(Answer::Dealt);
            }
        }

        let allowance = self.settings.shrink_time.saturating_mul(SHRINK_ALLOWANCE) + 2 * elapsed;
        if let Some(finding) = self.known.by_likeness(divergence).filter(|_| self.spent >= allowance) {
            return self.keep_beside(finding, &self.case_of(suspect), tell).map(|()| Answer::Dealt);
        }
        tell(News::Shrinking { trace_number: suspect.number, kind: divergence.symptom.kind() });
        let (start, original) = (Instant::now(), self.case_of(suspect));
        // If this fails, so will the finding, whose error then holds the shrunk trace.
        let held = self.store.hold(&original).ok();
        let earlier = |count| suspect.history.traces(shared, count);
        let failure = Failure {
            case: original.clone(),
            divergence: (**divergence).clone(),
            busy: suspect.busy,
            earlier: &earlier,
        };
        let outcome = minimize::minimize(&mut self.runner, failure, &self.known, self.settings.shrink_time);
        let discovery = Discovery { shrink_seconds: start.elapsed().as_secs_f64(), ..discovery };
        let answer = match outcome {
            Ok(outcome) => self.conclude(outcome, suspect, divergence, discovery, tell)?,
            Err(error) => {
                self.halt(error.downcast::<Halt>()?, discovery, tell)?;
                self.add_unconfirmed(original, divergence, &suspect.log, discovery, tell)?;
                Answer::Dealt
            }
        };
        held.iter().try_for_each(std::fs::remove_file)?;
        if answer == Answer::KeepWaiting {
            shared.grow_patient();
        }
        shared.steer(self.known.steering());
        self.runner.refresh();
        self.spent += start.elapsed();
        Ok(answer)
    }

    fn conclude(
        &mut self,
        outcome: Outcome,
        suspect: &Suspect,
        divergence: &Divergence,
        discovery: Discovery,
        tell: &mut dyn FnMut(News),
    ) -> anyhow::Result<Answer> {
        match outcome {
            Outcome::Minimized(minimized) => {
                let record = Record::new(&minimized, self.runner.device(), discovery)?;
                match self.known.by_roughness(&record) {
                    Some(finding) => self.keep_beside(finding, &minimized.case, tell)?,
                    None => self.add(record, &minimized, &self.case_of(suspect), tell)?,
                }
            }
            Outcome::Known { finding, variant } => {
                self.known.0[finding].hits += 1;
                if variant.is_some_and(|variant| self.known.add_trigger(finding, variant))
                    && self.known.0[finding].is_new
                {
                    self.store.update(&self.known.0[finding].folder, &self.known.0[finding].record)?;
                }
            }
            Outcome::Gone if suspect.provisional => {
                self.slow += 1;
                return Ok(Answer::KeepWaiting);
            }
            // Only a worker that sat idle shows a hang; one that was working may have been starved.
            Outcome::Gone if divergence.symptom.is_stall() && suspect.busy => self.slow += 1,
            Outcome::Gone => {
                self.add_unconfirmed(self.case_of(suspect), divergence, &suspect.log, discovery, tell)?
            }
        }
        Ok(Answer::Dealt)
    }

    /// Counts a failure towards a finding. The match is a loose one, so the first few such traces are kept too.
    fn keep_beside(&mut self, finding: usize, case: &Case, tell: &mut dyn FnMut(News)) -> anyhow::Result<()> {
        let (entry, kept) = (&mut self.known.0[finding], self.kept_beside.entry(finding).or_default());
        (entry.hits, *kept) = (entry.hits + 1, *kept + 1);
        if *kept <= 8 {
            let path = self.store.hold(case)?;
            tell(News::Note(&format!("{} fails like '{}'", path.display(), entry.record.title)));
        }
        Ok(())
    }

    /// Keeps a failure that was seen once, unless one like it is kept already.
    fn add_unconfirmed(
        &mut self,
        case: Case,
        divergence: &Divergence,
        log: &str,
        discovery: Discovery,
        tell: &mut dyn FnMut(News),
    ) -> anyhow::Result<()> {
        if let Some(finding) = self.known.by_frames(divergence).or_else(|| self.known.by_symptom(divergence))
        {
            return self.keep_beside(finding, &case, tell);
        }
        let unshrunk = Minimized {
            case,
            divergence: divergence.clone(),
            passes: 0,
            hits: 0,
            triggers: Vec::new(),
            log: log.into(),
        };
        let record = Record::new(&unshrunk, self.runner.device(), discovery)?;
        self.add(record, &unshrunk, &unshrunk.case, tell)
    }

    fn add(
        &mut self,
        record: Record,
        minimized: &Minimized,
        original: &Case,
        tell: &mut dyn FnMut(News),
    ) -> anyhow::Result<()> {
        let folder = self.store.add(&record, minimized, original).inspect_err(|_| {
            let text = String::from_utf8_lossy(&Encoding::Text.encode(&minimized.case)).into_owned();
            tell(News::Note(&format!(
                "'{}' cannot be saved. Keep this as a .ron file:\n{text}",
                record.title
            )));
        })?;
        let entry = Entry::new(record, folder, true);
        tell(News::Found(&entry));
        self.known.0.push(entry);
        Ok(())
    }

    /// Saves the trace that a careful run stopped at.
    fn halt(&mut self, halt: Halt, discovery: Discovery, tell: &mut dyn FnMut(News)) -> anyhow::Result<()> {
        self.halted = true;

        match halt.verdict {
            Verdict::Diverges(divergence) => {
                self.add_unconfirmed(halt.case, &divergence, &halt.log, discovery, tell)
            }
            Verdict::Inconclusive(reason) | Verdict::Unsupported(reason) => {
                let path = self.store.hold(&halt.case)?;
                tell(News::Note(&format!("{reason}; the trace is {}", path.display())));
                Ok(())
            }
            Verdict::Agrees => Ok(()),
        }
    }
}

//! The result of one trace on one device, and tables of them.

use std::time::{Duration, Instant};

use clshake::finding::Identity;
use clshake::report;
use clshake::trace::Case;
use clshake::validate::{validate, validate_case};
use clshake::verdict::{Divergence, Verdict};
use clshake::worker::{Halt, Patience, Runner, Tally};
use serde::Serialize;

use crate::cli::Exit;
use crate::cli::shared::{print_table, printable};

/// A [`Verdict`] without its details.
#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Agrees,
    Diverges,
    Unsupported,
    Inconclusive,
}

/// The result of one case on one device.
#[derive(Serialize)]
pub struct Row {
    pub file: String,
    pub device: Identity,
    pub verdict: Outcome,
    /// Whether a divergence is a violation of the spec.
    proven: bool,
    passes: u64,
    hits: u64,
    hit_rate: f64,
    pub seconds: f64,
    pub divergence: Option<Divergence>,
    pub reason: Option<String>,
    /// The title of the known finding that it fails as, or that it is the trace of.
    pub known: Option<String>,
    /// A difference that is no divergence.
    note: Option<String>,
    #[serde(skip)]
    pub halted: bool,
    #[serde(skip)]
    failing_step: String,
}

impl Row {
    /// Runs a case, and turns a careful run's stop into a result like any other.
    pub fn of(runner: &mut Runner, name: &str, case: &Case, passes: u64, hits: u64) -> anyhow::Result<Row> {
        let start = Instant::now();
        let (Tally { verdict, passes, hits, remark, .. }, halted) =
            match runner.tally(case, passes, hits, Duration::MAX, Patience::Full) {
                Ok(tally) => (tally, false),
                Err(error) => {
                    let Halt { verdict, log, .. } = error.downcast()?;
                    (
                        Tally {
                            hits: verdict.divergence().is_some().into(),
                            verdict,
                            passes: 1,
                            log,
                            remark: None,
                        },
                        true,
                    )
                }
            };
        let plan = validate(&case.trace)?;
        let (outcome, divergence, reason) = match verdict {
            Verdict::Agrees => (Outcome::Agrees, None, None),
            Verdict::Diverges(divergence) => (Outcome::Diverges, Some(*divergence), None),
            Verdict::Unsupported(lack) => (Outcome::Unsupported, None, Some(format!("it needs {lack}"))),
            Verdict::Inconclusive(reason) => (Outcome::Inconclusive, None, Some(reason)),
        };
        let at_step = divergence.as_ref().filter(|divergence| divergence.step < plan.step_count());
        Ok(Row {
            file: name.into(),
            seconds: start.elapsed().as_secs_f64(),
            known: None,
            device: runner.device().into(),
            verdict: outcome,
            proven: (case.history.is_empty() && plan.grey.is_empty() || validate_case(case)?.is_empty())
                && divergence.as_ref().is_none_or(|divergence| plan.proves(&divergence.symptom)),
            note: plan
                .trace
                .unrecorded()
                .next()
                .map(|call| format!("the recording lacks {call}, so no bytes are judged after that"))
                .or(remark),
            passes,
            hits,
            hit_rate: hits as f64 / passes.max(1) as f64,
            failing_step: at_step
                .map(|divergence| report::describe_step(&plan, divergence.step))
                .unwrap_or_default(),
            divergence,
            reason,
            halted,
        })
    }

    pub fn is_expected(&self) -> bool {
        self.divergence.is_some() && self.known.is_some()
    }

    pub fn exit(&self) -> Exit {
        match self.verdict {
            _ if self.is_expected() => Exit::Clean,
            Outcome::Agrees => Exit::Clean,
            Outcome::Diverges => Exit::Diverged,
            _ => Exit::CannotRun,
        }
    }

    pub fn cell(&self) -> String {
        self.divergence.as_ref().map_or(self.verdict.to_string(), |divergence| {
            format!(
                "{} ({})",
                if self.is_expected() { "fails as expected" } else { "DIVERGES" },
                divergence.symptom.kind()
            )
        })
    }

    pub fn describe(&self) -> String {
        let mut text = format!("{}: {}", self.file, self.cell());
        match (&self.reason, &self.divergence) {
            (Some(reason), _) => text += &format!(": {reason}"),
            (_, None) => text += &format!(" in {} pass(es)", self.passes),
            (_, Some(_)) if let Some(title) = &self.known => text += &format!(": {title}"),
            (_, Some(divergence)) => {
                text += &format!(
                    " in {} of {} pass(es), a hit rate of {}",
                    self.hits,
                    self.passes,
                    report::percent(self.hit_rate)
                );
                text += &format!("\n  {divergence}\n  step {}: {}", divergence.step, self.failing_step);
                divergence.top_frames().for_each(|frame| text += &format!("\n  in {frame}"));
                if !self.proven {
                    text += "\n  The trace is in a grey area or runs recorded kernels, so this is not a proven violation.";
                }
            }
        }
        text.extend(self.note.iter().map(|note| format!("\n  note: {note}")));
        printable(&text)
    }
}

/// The status for many results. Traces that a device cannot take count only if it could take none.
pub fn overall(rows: &[Row]) -> Exit {
    let ran = rows.iter().filter(|row| row.verdict != Outcome::Unsupported).map(Row::exit);
    ran.reduce(Exit::and).unwrap_or(Exit::CannotRun)
}

/// `rows` has, for each file in turn, one result for each of `devices`.
pub fn print_agreement(heading: &str, rows: &[Row], devices: usize) {
    let header = (0..devices).map(|index| format!("[{index}]"));
    let body = rows
        .chunks(devices)
        .map(|row| [row[0].file.clone()].into_iter().chain(row.iter().map(Row::cell)).collect());
    say!();
    print_table([[heading.to_owned()].into_iter().chain(header).collect()].into_iter().chain(body));
    for (index, Row { device, .. }) in rows.iter().take(devices).enumerate() {
        say!("[{index}] {device}");
    }
}

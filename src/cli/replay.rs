//! `clshake replay`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use clshake::finding::Identity;
use clshake::trace::Case;
use clshake::validate::{validate, validate_case};
use clshake::verdict::{Divergence, Verdict};
use clshake::worker::{Halt, Patience, Runner, Tally};
use clshake::{edit, report};
use serde::Serialize;

use super::fuzz::percent;
use super::shared::{Driver, load_defined, print_json, print_table, printable, trace_files};
use super::{Exit, complain};

#[derive(Args)]
pub struct Replay {
    /// Trace files, findings, or folders of them
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Make this many passes and count the hits [default: the file's own count, up to the first hit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    repeat: Option<u64>,
    /// Finish after each command, on one thread and with no gates: an ordering bug goes, a data bug stays
    #[arg(long)]
    serialize: bool,
    /// An index or part of a name; repeat it, or give `all`, for a table of who agrees
    #[arg(long, env = "CLSHAKE_DEVICE")]
    device: Vec<String>,
    #[command(flatten)]
    driver: Driver,
}

/// The result of one case on one device.
#[derive(Serialize)]
pub struct Row {
    pub file: String,
    pub device: Identity,
    pub verdict: &'static str,
    /// Whether a divergence is a violation of the spec.
    proven: bool,
    passes: u64,
    hits: u64,
    hit_rate: f64,
    divergence: Option<Divergence>,
    reason: Option<String>,
    #[serde(skip)]
    pub halted: bool,
    #[serde(skip)]
    failing_step: String,
}

impl Row {
    /// Runs a case, and turns a careful run's stop into a result like any other.
    pub fn of(runner: &mut Runner, name: &str, case: &Case, passes: u64, hits: u64) -> anyhow::Result<Row> {
        let (Tally { verdict, passes, hits, .. }, halted) =
            match runner.tally(case, passes, hits, Duration::MAX, Patience::Full) {
                Ok(tally) => (tally, false),
                Err(error) => {
                    let Halt { verdict, log, .. } = error.downcast()?;
                    (Tally { hits: verdict.divergence().is_some().into(), verdict, passes: 1, log }, true)
                }
            };
        let plan = validate(&case.trace)?;
        let (word, divergence, reason) = match verdict {
            Verdict::Agrees => ("agrees", None, None),
            Verdict::Diverges(divergence) => ("diverges", Some(*divergence), None),
            Verdict::Unsupported(lack) => ("unsupported", None, Some(format!("it needs {lack}"))),
            Verdict::Inconclusive(reason) => ("inconclusive", None, Some(reason)),
        };
        let at_step = divergence.as_ref().filter(|divergence| divergence.step < plan.step_count());
        Ok(Row {
            file: name.into(),
            device: runner.device().into(),
            verdict: word,
            proven: validate_case(case)?.is_empty(),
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

    pub fn exit(&self) -> Exit {
        match self.verdict {
            "agrees" => Exit::Clean,
            "diverges" => Exit::Diverged,
            _ => Exit::CannotRun,
        }
    }

    pub fn cell(&self) -> String {
        self.divergence
            .as_ref()
            .map_or(self.verdict.into(), |divergence| format!("DIVERGES ({})", divergence.symptom.kind()))
    }

    pub fn describe(&self) -> String {
        let mut text = format!("{}: {}", self.file, self.cell());
        match (&self.reason, &self.divergence) {
            (Some(reason), _) => text += &format!(": {reason}"),
            (_, None) => text += &format!(" in {} pass(es)", self.passes),
            (_, Some(divergence)) => {
                text += &format!(
                    " in {} of {} pass(es), a hit rate of {}",
                    self.hits,
                    self.passes,
                    percent(self.hit_rate)
                );
                text += &format!("\n  {divergence}\n  step {}: {}", divergence.step, self.failing_step);
                divergence.top_frames().for_each(|frame| text += &format!("\n  in {frame}"));
                if !self.proven {
                    text += "\n  The trace is in a grey area, so this is not a proven violation.";
                }
            }
        }
        printable(&text)
    }
}

/// The status for many results. Traces that a device cannot take count only if it could take none.
pub fn overall(rows: &[Row]) -> Exit {
    let ran = rows.iter().filter(|row| row.verdict != "unsupported").map(Row::exit);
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
        say!("[{index}] {} ({}, driver {})", device.name, device.platform, device.driver);
    }
}

impl Replay {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        let (files, chosen) = (trace_files(&self.paths)?, self.driver.launches(&self.device)?);
        let (mut exit, mut rows) = (Exit::Clean, Vec::new());
        let mut runners: Vec<Runner> = Vec::new();
        'files: for path in files {
            let Ok(case) = self.load(&path).inspect_err(|error| exit = exit.and(complain(error))) else {
                continue;
            };
            if runners.is_empty()
                || chosen.is_empty() && runners[0].launch().selection.preferred != case.device
            {
                let launches = if chosen.is_empty() {
                    &[self.driver.launch(None, case.device.clone())?][..]
                } else {
                    &chosen
                };
                runners = launches.iter().map(Runner::new).collect::<Result<_, _>>()?;
            }
            for runner in &mut runners {
                let device = runner.device();
                if !json
                    && rows.last().is_none_or(|row: &Row| {
                        (&row.device.name, &row.device.driver) != (&device.name, &device.driver)
                    })
                {
                    say!("device: {device}");
                }
                runner.refresh();
                let (passes, hits) =
                    self.repeat.map_or((case.repeat.max(1).into(), 1), |passes| (passes, passes));
                let row = Row::of(runner, &path.to_string_lossy(), &case, passes, hits)?;
                if !json {
                    say!("{}", row.describe());
                }
                let halted = row.halted;
                rows.push(row);
                if halted {
                    eprintln!("clshake: stopped here, as --careful asks");
                    break 'files;
                }
            }
        }
        if json {
            print_json(&rows)?;
        } else if chosen.len() > 1 && !rows.is_empty() {
            print_agreement("trace", &rows, chosen.len());
        }
        Ok(exit.and(overall(&rows)))
    }

    fn load(&self, path: &Path) -> anyhow::Result<Case> {
        let mut case = load_defined(path)?;
        if self.serialize {
            let serialized = edit::serialized(&validate(&case.trace)?);
            case.trace = serialized.with_context(|| {
                format!("{} has no meaning without its gates and threads", path.display())
            })?;
        }
        Ok(case)
    }
}

//! `clshake replay`

mod gtest;
mod junit;
mod row;

pub use row::{Outcome, Row, overall, print_agreement};

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use clshake::finding::Known;
use clshake::trace::Case;
use clshake::validate::validate;
use clshake::worker::{Launch, Runner};
use clshake::{edit, file};

use super::shared::{Driver, Kernels, load_defined, print_json, printable, trace_files};
use super::{Exit, complain};
use gtest::Gtest;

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
    /// Findings whose failures are expected, and do not fail the run; those that no longer reproduce are named
    #[arg(long, value_name = "DIR")]
    known: Vec<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// An index or part of a name; repeat it, or give `all`, for a table of who agrees
    #[arg(long, env = "CLSHAKE_DEVICE")]
    device: Vec<String>,
    #[command(flatten)]
    kernels: Kernels,
    #[command(flatten)]
    driver: Driver,
    #[command(flatten, next_help_heading = "As a googletest binary, for deqp-runner")]
    gtest: Gtest,
}

/// One run of the command.
struct Suite<'a> {
    replay: &'a Replay,
    is_quiet: bool,
    known: Known,
    /// For each known finding: the trace that shows it, until that has been run.
    unchecked: Vec<Option<Case>>,
    chosen: Vec<Launch>,
    runners: Vec<Runner>,
    rows: Vec<Row>,
    /// The files that could not be run, each with the reason.
    refused: Vec<(String, String)>,
}

impl Replay {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        let tests = self.gtest.select(trace_files(&self.paths)?);
        if self.gtest.list(&tests) {
            return Ok(Exit::Clean);
        }
        let known = Known::load(&self.known)?;
        let unchecked = known.0.iter().map(|entry| entry.case().map(Some)).collect::<Result<_, _>>()?;
        let (chosen, is_quiet) = (self.driver.launches(&self.device)?, json || self.gtest.is_on());
        let mut suite = Suite {
            replay: &self,
            is_quiet,
            known,
            unchecked,
            chosen,
            runners: Vec::new(),
            rows: Vec::new(),
            refused: Vec::new(),
        };
        let mut exit = Exit::Clean;
        for (name, path) in &tests {
            self.gtest.start(name);
            let first = suite.rows.len();
            match self.load(path) {
                Ok(case) => suite.run(path, &case)?,
                Err(error) => {
                    exit = exit.and(complain(&error));
                    suite.refused.push((path.to_string_lossy().into_owned(), format!("{error:#}")));
                }
            }
            self.gtest.end(name, &suite.rows[first..]);
            if suite.has_halted() {
                eprintln!("clshake: stopped here, as --careful asks");
                break;
            }
        }
        if !self.gtest.is_on() {
            suite.check_known()?;
        }
        if let Some(path) = &self.junit {
            file::write_atomically(path, junit::report(&suite.rows, &suite.refused).as_bytes())?;
        }
        if json {
            print_json(&suite.rows)?;
        } else if !is_quiet {
            suite.print_totals();
        }
        Ok(self.gtest.status(exit.and(overall(&suite.rows))))
    }

    fn load(&self, path: &Path) -> anyhow::Result<Case> {
        let mut case = load_defined(path)?;
        self.kernels
            .prepare(&mut case, &self.kernels.apply(self.driver.launch(None, None)?))
            .with_context(|| path.display().to_string())?;
        if self.serialize {
            let serialized = edit::serialized(&validate(&case.trace)?);
            case.trace = serialized.with_context(|| {
                format!("{} has no meaning without its gates and threads", path.display())
            })?;
        }
        Ok(case)
    }
}

impl Suite<'_> {
    fn has_halted(&self) -> bool {
        self.rows.last().is_some_and(|row| row.halted)
    }

    fn run(&mut self, path: &Path, case: &Case) -> anyhow::Result<()> {
        let Replay { driver, kernels, repeat, .. } = self.replay;
        if self.runners.is_empty()
            || self.chosen.is_empty() && self.runners[0].launch().selection.preferred != case.device
        {
            let launches = if self.chosen.is_empty() {
                vec![driver.launch(None, case.device.clone())?]
            } else {
                self.chosen.clone()
            };
            self.runners = launches
                .into_iter()
                .map(|launch| Runner::new(&kernels.apply(launch)))
                .collect::<Result<_, _>>()?;
        }
        let is_this = |other: &mut Case| (&other.trace, &other.history) == (&case.trace, &case.history);
        let own = self.unchecked.iter_mut().position(|other| other.take_if(is_this).is_some());
        for runner in &mut self.runners {
            let device = runner.device();
            if !self.is_quiet
                && self.rows.last().is_none_or(|row| {
                    (&row.device.name, &row.device.driver) != (&device.name, &device.driver)
                })
            {
                say!("device: {device}");
            }
            runner.refresh();
            let (passes, hits) = repeat.map_or((case.repeat.max(1).into(), 1), |passes| (passes, passes));
            let mut row = Row::of(runner, &path.to_string_lossy(), case, passes, hits)?;
            let finding = match &row.divergence {
                Some(divergence) => self.known.explain(&validate(&case.trace)?, divergence, own),
                None => own,
            };
            row.known = finding.map(|finding| self.known.0[finding].record.title.clone());
            if !self.is_quiet {
                say!("{}", row.describe());
            }
            self.rows.push(row);
            if self.rows.last().is_some_and(|row| row.halted) {
                break;
            }
        }
        Ok(())
    }

    /// Runs the known findings that were not among the files, to see which are gone.
    fn check_known(&mut self) -> anyhow::Result<()> {
        for finding in 0..self.unchecked.len() {
            let case = self.unchecked[finding].clone().filter(|case| {
                !self.has_halted()
                    && self.runners.first().is_some_and(|runner| runner.launch().admit(case).is_ok())
            });
            // A careful run does not go looking for a known crash or hang.
            let is_risky =
                self.replay.driver.careful && self.known.0[finding].record.divergence.may_be_device_fault();
            if let Some(case) = case.filter(|_| !is_risky) {
                let first = self.rows.len();
                self.run(&self.known.0[finding].folder.clone(), &case)?;
                self.rows[first..]
                    .iter_mut()
                    .for_each(|row| row.known = Some(self.known.0[finding].record.title.clone()));
            }
        }
        Ok(())
    }

    fn print_totals(&self) {
        if self.chosen.len() > 1 && !self.rows.is_empty() {
            print_agreement("trace", &self.rows, self.chosen.len());
        } else if self.rows.len() > 1 {
            let count = |test: fn(&Row) -> bool| self.rows.iter().filter(|row| test(row)).count();
            let (agree, diverge, expected) = (
                count(|row| row.verdict == Outcome::Agrees),
                count(|row| row.verdict == Outcome::Diverges),
                count(Row::is_expected),
            );
            say!(
                "\n{agree} agree, {} diverge, {expected} fail as expected, {} could not run",
                diverge - expected,
                self.rows.len() - agree - diverge + self.refused.len()
            );
        }
        for row in self.rows.iter().filter(|row| row.verdict == Outcome::Agrees) {
            row.known.iter().for_each(|title| {
                say!(
                    "{}",
                    printable(&format!(
                        "no longer reproduces on {}: {title} ({})",
                        row.device.name, row.file
                    ))
                )
            });
        }
    }
}

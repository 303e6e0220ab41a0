//! `clshake minimize`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use arbitrary::Unstructured;
use clap::Args;
use clshake::device::OpenError;
use clshake::file::{self, Encoding};
use clshake::finding::{Discovery, Known, Record, Store};
use clshake::generate::Generator;
use clshake::minimize::{self, Failure, Outcome};
use clshake::trace::Case;
use clshake::verdict::Verdict;
use clshake::worker::{Halt, Patience, Runner};
use clshake::{harness, interrupt, report};

use super::Exit;

use super::shared::{Generation, Kernels, OneDevice, load_defined, parse_time, print_json, printable};

#[derive(Args)]
pub struct Minimize {
    /// A trace file, or a libFuzzer artifact made with the same version, device and features
    file: PathBuf,
    /// A .cltrace or .ron file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The most time to spend shrinking; the best so far is kept
    #[arg(long, default_value = "60s", value_parser = parse_time)]
    time: Duration,
    /// Also write a finding, with its report and C program, in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    kernels: Kernels,
    #[command(flatten)]
    target: OneDevice,
    #[command(flatten, next_help_heading = "How an artifact was made")]
    generation: Generation,
}

impl Minimize {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        file::encoding_for(&self.output)?;
        interrupt::listen()?;
        let (case, mut runner) = self.open()?;
        eprintln!("device: {}", runner.device());
        self.shrink(case, &mut runner, json).or_else(|error| {
            let halt: Halt = error.downcast()?;
            file::save(&self.output, &halt.case)?;
            eprintln!("clshake: {halt}; that trace is {}", self.output.display());
            Ok(if halt.verdict.divergence().is_some() { Exit::Diverged } else { Exit::CannotRun })
        })
    }

    fn open(&self) -> anyhow::Result<(Case, Runner)> {
        // Any bytes are an artifact, so a file is taken for one only if nothing says that it is a trace.
        let bytes = file::read(&self.file)?;
        if Encoding::of(&self.file).is_some() || file::looks_like_a_trace(&bytes) {
            let mut case = load_defined(&self.file)?;
            let launch = self.kernels.apply(self.target.launch(case.device.clone())?);
            self.kernels.prepare(&mut case, &launch)?;
            let runner = Runner::new(&launch)?;
            return Ok((case, runner));
        }
        eprintln!("reading {} as a libFuzzer artifact", self.file.display());
        let runner = Runner::new(&self.target.launch(None)?)?;
        let generator =
            Generator::new(&self.generation.options(harness::DEFAULT_MAX_BYTES)?, &runner.device().profile);
        let steering = harness::known_from_environment()?.steering();
        let plan = steering.plan(generator.generate(&mut Unstructured::new(&bytes)), |_| {})?;
        Ok((plan.context("the artifact holds only known findings")?.to_trace().into(), runner))
    }

    fn shrink(&self, case: Case, runner: &mut Runner, json: bool) -> anyhow::Result<Exit> {
        let (start, before, original) = (Instant::now(), case.trace.commands(), case.clone());
        let store = self.out.as_deref().map(Store::open).transpose()?;
        // A file that asks for no repeats may still hold an intermittent failure.
        let mut trial = runner.trial(&case, case.repeat.max(1).into(), Duration::MAX, Patience::Full)?;
        if trial.verdict == Verdict::Agrees {
            trial = runner.trial(&case, u64::MAX, Duration::from_secs(2), Patience::Full)?;
        }
        let outcome = match trial.verdict {
            Verdict::Diverges(divergence) => {
                let failure =
                    Failure { case, divergence: *divergence, busy: trial.busy, earlier: &|_| Vec::new() };
                minimize::minimize(runner, failure, &Known::default(), self.time)?
            }
            Verdict::Agrees => {
                let line = format!(
                    "{} does not diverge on this device in {} passes; nothing was written",
                    self.file.display(),
                    trial.passes
                );
                if json {
                    print_json(&serde_json::json!({"verdict": "agrees", "passes": trial.passes}))?
                } else {
                    say!("{line}")
                }
                return Ok(Exit::Clean);
            }
            Verdict::Unsupported(lack) => {
                return Err(OpenError::Unavailable(format!("the trace needs {lack}")).into());
            }
            Verdict::Inconclusive(reason) => return Err(OpenError::Unavailable(reason).into()),
        };
        let Outcome::Minimized(minimized) = outcome else {
            return Err(OpenError::Unavailable(
                "the trace diverged once and then no more; nothing was written".into(),
            )
            .into());
        };
        file::save(&self.output, &minimized.case)?;
        let record = Record::new(
            &minimized,
            runner.device(),
            Discovery { shrink_seconds: start.elapsed().as_secs_f64(), ..Discovery::default() },
        )?;
        let folder = store.map(|store| store.add(&record, &minimized, &original)).transpose()?;
        match (report::foreign_contents(&minimized.case.trace), report::foreign_contents(&original.trace)) {
            (Some(contents), _) => {
                eprintln!("Before you share it: the minimized trace still holds {contents}.")
            }
            (None, Some(_)) => {
                eprintln!("The minimized trace holds none of the application's kernels or data.")
            }
            (None, None) => {}
        }
        if json {
            print_json(&record)?;
        } else {
            say!("{}", printable(&format!("{}\n  {}", record.title, record.divergence)));
            say!(
                "{}: {before} -> {} command(s), fails {} of passes",
                self.output.display(),
                record.commands,
                report::percent(record.hit_rate)
            );
            folder.iter().for_each(|folder| say!("{}", folder.join("report.md").display()));
        }
        Ok(Exit::Diverged)
    }
}

//! The commands that make, list and convert trace files.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use clshake::device::OpenError;
use clshake::file::{self, Encoding};
use clshake::finding::Record;
use clshake::generate::{Generator, Options};
use clshake::profile::Profile;
use clshake::report::{self, Annotation};

use clshake::trace::Case;
use clshake::validate::validate;
use clshake::worker::Runner;

use serde_json::json;

use super::Exit;
use super::shared::{Generation, OneDevice, load_defined, print_json, printable};

#[derive(Args)]
pub struct Generate {
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Which trace of the seed's campaign
    #[arg(long, default_value_t = 0, value_name = "N")]
    number: u64,
    /// A .cltrace or .ron file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    generation: Generation,
    #[command(flatten)]
    target: OneDevice,
}

impl Generate {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        file::encoding_for(&self.output)?;
        let options = self.generation.options(Options::MAX_BYTES)?;
        let (device, profile) = match Runner::new(&self.target.launch(None)?) {
            Ok(runner) => (runner.device().name.clone(), runner.device().profile.clone()),
            Err(error)
                if self.target.device.is_none()
                    && matches!(error.downcast_ref(), Some(OpenError::Unavailable(_))) =>
            {
                eprintln!("clshake: {error}");
                ("any OpenCL 1.2 device".into(), Profile::portable())
            }
            Err(error) => return Err(error),
        };
        let options = if self.target.driver.careful { options.careful() } else { options };
        let case = Case::from(Generator::new(&options, &profile).numbered(self.seed, self.number));
        file::save(&self.output, &case)?;
        let (commands, steps) = (case.trace.commands(), case.trace.steps.len());
        if json {
            print_json(
                &json!({"file": self.output.to_string_lossy(), "device": device, "commands": commands, "steps": steps}),
            )?;
        } else {
            say!("{}: {commands} commands in {steps} steps, for {device}", self.output.display());
        }
        Ok(Exit::Clean)
    }
}

#[derive(Args)]
pub struct Show {
    file: PathBuf,
}

impl Show {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        let (case, record) = (file::load(&self.file)?, Record::beside(&self.file));
        if json {
            return print_json(&case).map(|()| Exit::Clean);
        }
        let plans: Result<Vec<_>, _> = case.traces().map(validate).collect();
        let Ok(plans) = plans.inspect_err(|violation| say!("This is not a defined program: {violation}"))
        else {
            // Without a plan there are no calls to list, but the steps can still be numbered.
            case.trace
                .steps
                .iter()
                .enumerate()
                .for_each(|(index, step)| say!("{index:4}  {}", file::step_text(step)));
            return Ok(Exit::Clean);
        };
        record
            .iter()
            .for_each(|record| say!("{}", printable(&format!("{}\n{}", record.title, record.divergence))));
        case.device.iter().for_each(|device| say!("device: {}", printable(device)));
        if case.repeat > 1 {
            say!("repeat: {}", case.repeat);
        }
        for (index, plan) in plans.iter().enumerate() {
            let is_last = index == case.history.len();
            if !case.history.is_empty() {
                say!(
                    "{}:",
                    if is_last { "the trace".into() } else { format!("earlier trace {}", index + 1) }
                );
            }
            say!(
                "{}",
                report::listing(plan, record.as_ref().filter(|_| is_last).map(|record| &record.divergence))
                    .trim_end()
            );
        }
        Ok(Exit::Clean)
    }
}

#[derive(Args)]
pub struct Export {
    file: PathBuf,
    /// Its extension chooses the form: .cltrace, .ron, .c or .svg
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

impl Export {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        let record = Record::beside(&self.file);
        let annotation = record.as_ref().map(Annotation::from);
        let bytes = match self.output.extension().and_then(|extension| extension.to_str()) {
            Some("c") => report::c_program(&load_defined(&self.file)?, annotation.as_ref())?.into_bytes(),
            Some("svg") => {
                report::graph(&validate(&load_defined(&self.file)?.trace)?, annotation.as_ref()).into_bytes()
            }
            _ => {
                let encoding = Encoding::of(&self.output).with_context(|| {
                    format!("{}: an export ends in .cltrace, .ron, .c or .svg", self.output.display())
                })?;
                encoding.encode(&file::load(&self.file)?)
            }
        };
        file::write_atomically(&self.output, &bytes)?;
        if json {
            print_json(&json!({"file": self.output.to_string_lossy(), "bytes": bytes.len()}))?;
        }
        Ok(Exit::Clean)
    }
}

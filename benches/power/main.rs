//! Measures detection power on planted faults, and speed beside a bare loop. See `docs/benchmarks.md`.

mod detection;
mod offline;
mod rate;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use clshake::campaign::{self, Settings};
use clshake::generate::{Feature, Options};
use clshake::worker::{Launch, parse_time};

/// These two bound the shrinking and confirming, which are not what is timed.
const SHRINK_TIME: Duration = Duration::from_secs(4);
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Time to detection and minimized size, for the invented faults
    Invented,
    /// The same for the faults taken from drivers' histories
    Historical,
    /// Commands a second, beside a bare C loop
    Rate,
    /// The stages that need no device, and how they scale
    Offline,
}

#[derive(Parser)]
struct Arguments {
    /// [default: all]
    parts: Vec<Part>,
    /// The driver's real bugs [default: found first, in a campaign of two minutes]
    #[arg(long)]
    known: Vec<PathBuf>,
    #[arg(long, default_value_t = 5)]
    seeds: u64,
    #[arg(long, default_value_t = 1)]
    first_seed: u64,
    /// How long each fault is looked for
    #[arg(long, default_value = "10s", value_parser = parse_time)]
    time: Duration,
    /// Only the faults whose names hold one of these
    #[arg(long, value_delimiter = ',')]
    faults: Vec<String>,
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,
    #[arg(long, env = "CLSHAKE_DEVICE")]
    device: Option<String>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

struct Bench {
    arguments: Arguments,
    launch: Launch,
    scratch: tempfile::TempDir,
    campaigns: usize,
}

impl Bench {
    /// Default settings on two cores, with the real bugs known and a new `--out`.
    fn settings(&mut self, seed: u64, time: Duration) -> Settings {
        self.campaigns += 1;
        let options = Options::default().selecting(&[], &self.arguments.without);
        let out = self.scratch.path().join(self.campaigns.to_string());
        Settings {
            options,
            time: Some(time),
            known: self.arguments.known.clone(),
            shrink_time: SHRINK_TIME,
            ..Settings::new(seed, out)
        }
    }

    fn learn_real_bugs(&mut self) -> anyhow::Result<()> {
        if self.arguments.known.is_empty() {
            let settings = self.settings(0, Duration::from_secs(120));
            println!(
                "{} real finding(s) are known",
                campaign::run(&self.launch, &settings, &mut |_| {})?.findings.len()
            );
            self.arguments.known.push(settings.out);
        }
        Ok(())
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let parts =
        if arguments.parts.is_empty() { Part::value_variants().to_vec() } else { arguments.parts.clone() };
    let mut launch = Launch::new(env!("CARGO_BIN_EXE_clshake"));
    launch.selection.device = arguments.device.clone();
    launch.timeout = TIMEOUT;
    let mut bench = Bench { arguments, launch, scratch: tempfile::tempdir()?, campaigns: 0 };
    if parts != [Part::Offline] {
        bench.learn_real_bugs()?;
    }
    for part in parts {
        match part {
            Part::Invented => detection::run(&mut bench, clshake_faults::Batch::Invented)?,
            Part::Historical => detection::run(&mut bench, clshake_faults::Batch::Historical)?,
            Part::Rate => rate::run(&mut bench)?,
            Part::Offline => offline::run()?,
        }
    }
    Ok(())
}

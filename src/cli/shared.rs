//! The flags and the output that several commands have in common.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use clshake::device::Selection;
use clshake::file;
use clshake::generate::{Feature, Grey, Options, parse_max_bytes};
use clshake::trace::Case;
use clshake::validate::validate_case;
pub use clshake::worker::parse_time;
use clshake::worker::{Launch, Runner};
use enumset::EnumSet;

#[derive(Args)]
pub struct Driver {
    /// Load this driver directly, with no ICD loader
    #[arg(long, env = "CLSHAKE_LIBRARY", value_name = "PATH")]
    library: Option<PathBuf>,
    /// How long no step may finish before that is a hang
    #[arg(long, env = "CLSHAKE_TIMEOUT", default_value = "10s", value_parser = parse_time)]
    timeout: Duration,
    /// For a shared or display GPU: one job, no SVM, grey areas or invalid calls, and a stop at the first
    /// hang, crash or device fault
    #[arg(long)]
    pub careful: bool,
}

impl Driver {
    pub fn launch(&self, device: Option<String>, preferred: Option<String>) -> anyhow::Result<Launch> {
        let selection = Selection { device, preferred, library: self.library.clone() };
        // This name stays good if the binary is rebuilt in the middle of a campaign.
        Ok(Launch {
            selection,
            timeout: self.timeout,
            careful: self.careful,
            ..Launch::new("/proc/self/exe")
        })
    }

    /// One launch for each name, where `all` stands for every device.
    pub fn launches(&self, names: &[String]) -> anyhow::Result<Vec<Launch>> {
        let mut names = names.to_vec();
        if names.iter().any(|name| name == "all") {
            names =
                self.launch(None, None)?.devices()?.iter().map(|device| device.index.to_string()).collect();
        }
        names.into_iter().map(|name| self.launch(Some(name), None)).collect()
    }
}

#[derive(Args)]
pub struct OneDevice {
    /// An index or part of a name [default: the one that a finding names, else the first GPU, else the first]
    #[arg(long, env = "CLSHAKE_DEVICE")]
    pub device: Option<String>,
    #[command(flatten)]
    pub driver: Driver,
}

impl OneDevice {
    pub fn launch(&self, preferred: Option<String>) -> anyhow::Result<Launch> {
        self.driver.launch(self.device.clone(), preferred)
    }
}

/// The flags for traces that carry a recorded program's kernels.
#[derive(Args)]
pub struct Kernels {
    /// Run the kernels that a recording carries, which are someone else's code
    #[arg(long)]
    allow_kernels: bool,
    /// Judge those kernels' outputs against this device, and not against the recording
    #[arg(long, value_name = "DEVICE")]
    reference: Option<String>,
}

impl Kernels {
    pub fn apply(&self, launch: Launch) -> Launch {
        Launch { allow_kernels: self.allow_kernels, ..launch }
    }

    /// Refuses kernels that are not allowed, and puts the reference's outputs in place of the recorded ones.
    pub fn prepare(&self, case: &mut Case, launch: &Launch) -> anyhow::Result<()> {
        launch.admit(case)?;
        if self.reference.is_some() && case.trace.has_foreign_kernels() {
            let selection = Selection { device: self.reference.clone(), ..launch.selection.clone() };
            let mut runner = Runner::new(&Launch { selection, ..launch.clone() })?;
            eprintln!("reference: {}", runner.device());
            let outputs = runner.observe(&case.trace)?;
            case.trace = clshake::edit::with_sightings(std::mem::take(&mut case.trace), outputs);
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Generation {
    /// Use only these features; a list that names no kind of command keeps all of those
    #[arg(long, env = "CLSHAKE_ONLY", value_delimiter = ',', value_name = "FEATURE,...")]
    only: Vec<Feature>,
    /// Leave these features out
    #[arg(
        long,
        env = "CLSHAKE_WITHOUT",
        value_delimiter = ',',
        value_name = "FEATURE,...",
        hide_possible_values = true
    )]
    without: Vec<Feature>,
    /// Also enter these grey areas, or all if none is named; what they find is not a proven violation
    #[arg(long, value_delimiter = ',', num_args = 0..=1, default_missing_value = "all", value_name = "AREA,...", value_parser = grey_areas())]
    grey: Vec<EnumSet<Grey>>,
    /// The largest memory object, such as 4096 or 1MiB [default: 32MiB]
    #[arg(long, env = "CLSHAKE_MAX_BYTES", value_parser = parse_max_bytes, value_name = "N")]
    max_bytes: Option<u32>,
}

fn grey_areas() -> impl clap::builder::TypedValueParser<Value = EnumSet<Grey>> {
    use clap::ValueEnum;
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    let names = Grey::value_variants().iter().filter_map(Grey::to_possible_value).chain(["all".into()]);
    PossibleValuesParser::new(names)
        .map(|name| Grey::from_str(&name, true).map_or(EnumSet::all(), EnumSet::only))
}

impl Generation {
    pub fn options(&self, default_max_bytes: u32) -> anyhow::Result<Options> {
        let (grey, max_bytes) = (
            self.grey.iter().flat_map(|areas| areas.iter()).collect(),
            self.max_bytes.unwrap_or(default_max_bytes),
        );
        Options { grey, max_bytes, ..Options::default() }
            .selecting(&self.only, &self.without)
            .checked()
            .map_err(anyhow::Error::msg)
    }
}

/// Reads a trace file, and refuses one that is not a defined program.
pub fn load_defined(path: &Path) -> anyhow::Result<Case> {
    let case = file::load(path)?;
    validate_case(&case).with_context(|| format!("{} is not a defined program", path.display()))?;
    Ok(case)
}

/// Every trace file that some paths stand for.
pub fn trace_files(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let found = file::traces_under(path)?;
        anyhow::ensure!(!found.is_empty(), "{} holds no .cltrace or .ron files", path.display());
        files.extend(found);
    }
    Ok(files)
}

/// Text from a file or a driver, with nothing that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    say!("{}", serde_json::to_string_pretty(value)?);
    Ok(())
}

pub fn print_table(rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = tabwriter::TabWriter::new(std::io::stdout());
    rows.into_iter().for_each(|row| {
        _ = writeln!(table, "{}", row.iter().map(|cell| printable(cell)).collect::<Vec<_>>().join("\t"))
    });
    _ = table.flush();
}

//! The command line.

/// Prints a line. A reader that has gone away, as `head` does, is no error.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write;
        _ = writeln!(std::io::stdout(), $($format)*);
    }};
}

mod devices;
mod files;
mod fuzz;
mod manual;
mod merge;
mod minimize;
mod record;
mod replay;
mod shared;
mod survey;
mod validate;

use clap::{CommandFactory, Parser, Subcommand};
use clshake::device::OpenError;

const EXIT_HELP: &str = "Exit status: 0 nothing new diverged; 1 a divergence (for validate: an undefined trace); \
2 bad usage or an unreadable file; 125 cannot run here.";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List devices, their versions and the features that will be used
    Devices(devices::Devices),
    /// Run generated traces, and write a minimized report for each bug
    Fuzz(fuzz::Fuzz),
    /// Run the built-in scenarios on every device
    Survey(survey::Survey),
    /// Write one generated trace
    Generate(files::Generate),
    /// Check that traces are legal OpenCL programs; needs no device
    Validate(validate::Validate),
    /// Run traces, and print the verdict and the hit rate
    Replay(replay::Replay),
    /// Shrink a diverging trace or a libFuzzer artifact
    Minimize(minimize::Minimize),
    /// Print a trace as a readable listing
    Show(files::Show),
    /// Convert a trace to .cltrace, .ron, .c or .svg
    Export(files::Export),
    /// Run a program, and capture its OpenCL calls as a trace
    Record(record::Record),
    /// Join campaigns, and group their equal findings
    Merge(merge::Merge),
    /// Print a script that completes commands in a shell
    Completions(manual::Completions),
    /// Print the manual page
    Man,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    Diverged = 1,
    BadInput = 2,
    CannotRun = 125,
}

impl Exit {
    /// The status for two results together: the one that most needs attention.
    fn and(self, other: Exit) -> Exit {
        [Exit::BadInput, Exit::Diverged, Exit::CannotRun]
            .into_iter()
            .find(|&exit| exit == self || exit == other)
            .unwrap_or(Exit::Clean)
    }
}

pub fn main() -> Exit {
    let Cli { command, json } = Cli::parse();
    let result = match command {
        Command::Devices(command) => command.run(json),
        Command::Fuzz(command) => command.run(json),
        Command::Survey(command) => command.run(json),
        Command::Generate(command) => command.run(json),
        Command::Validate(command) => command.run(json),
        Command::Replay(command) => command.run(json),
        Command::Minimize(command) => command.run(json),
        Command::Show(command) => command.run(json),
        Command::Export(command) => command.run(json),
        Command::Record(command) => command.run(json),
        Command::Merge(command) => command.run(json),
        Command::Completions(command) => command.run(Cli::command()),
        Command::Man => manual::man(Cli::command()),
    };
    result.unwrap_or_else(|error| complain(&error))
}

fn complain(error: &anyhow::Error) -> Exit {
    eprintln!("clshake: {}", shared::printable(&format!("{error:#}")));
    match error.downcast_ref() {
        Some(OpenError::Unavailable(_)) => Exit::CannotRun,
        _ => Exit::BadInput,
    }
}

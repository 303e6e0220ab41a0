//! `clshake record`

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use clap::Args;
use clshake::record::{Recording, record};
use clshake::{file, report};
use serde_json::json;

use super::Exit;
use super::shared::printable;

const NOT_LOADED: &str = "nothing was recorded: either the program made no OpenCL call, or its loader has no layer support. \
    That takes ocl-icd 2.3.0 or the Khronos loader of December 2020; CUDA's libOpenCL.so.1 may come first in the library path, \
    and a driver that is linked directly has none";

#[derive(Args)]
pub struct Record {
    /// A .cltrace or .ron file. If several processes use OpenCL, the later ones get FILE-2, FILE-3...
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

impl Record {
    /// Standard output is the program's, so everything here goes to standard error.
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        file::encoding_for(&self.output)?;
        anyhow::ensure!(!self.output.is_dir(), "{} is a folder", self.output.display());
        let mut program = Command::new(&self.program[0]);
        program.args(&self.program[1..]);
        let Recording { status, was_loaded, traces } = record(program, file::folder_of(&self.output))?;
        if traces.is_empty() {
            eprintln!(
                "clshake: {}",
                if was_loaded {
                    "nothing was recorded: no call was seen that makes an object or a command"
                } else {
                    NOT_LOADED
                }
            );
            return if status.success() { Ok(Exit::CannotRun) } else { end_as(status) };
        }
        let mut rows = Vec::new();
        for (index, trace) in traces.into_iter().enumerate() {
            let (path, commands, unrecorded) = (
                self.path(index),
                trace.commands(),
                trace.unrecorded().map(String::from).collect::<Vec<_>>(),
            );
            let mut line =
                format!("{}: {commands} command(s) in {} steps", path.display(), trace.steps.len());
            line.extend(report::foreign_contents(&trace).map(|contents| format!("; it holds {contents}")));
            line.extend(
                (!unrecorded.is_empty())
                    .then(|| format!("\n  It is incomplete, and lacks {}", unrecorded.join("; "))),
            );
            if trace.foreign_programs().any(|program| program.includes_files()) {
                line += "\n  Its kernels include files that it does not hold; a replay needs those in the same places";
            }
            rows.push(json!({"file": path.to_string_lossy(), "commands": commands, "steps": trace.steps.len(), "unrecorded": unrecorded}));
            file::save(&path, &trace.into())?;
            if !json {
                eprintln!("clshake: {}", printable(&line));
            }
        }
        if json {
            eprintln!("{}", json!(rows));
        }
        end_as(status)
    }

    fn path(&self, index: usize) -> PathBuf {
        let name = |part: fn(&Path) -> Option<&std::ffi::OsStr>| {
            part(&self.output).unwrap_or_default().to_string_lossy()
        };
        match index {
            0 => self.output.clone(),
            _ => file::unused_path(file::folder_of(&self.output), |number| {
                format!("{}-{}.{}", name(Path::file_stem), number + 1, name(Path::extension))
            }),
        }
    }
}

/// Ends this process as the program ended.
fn end_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // SAFETY: this only lowers a limit of this process, so that no core file replaces the program's.
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

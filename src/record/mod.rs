//! Records a program's OpenCL calls as a trace.
//!
//! A loader layer inside the program appends raw calls to a log. When the program has ended, however it
//! has, the log is converted to an ordinary trace.

mod convert;
// `build.rs` compiles this on its own; here it is only linted.
#[cfg(clippy)]
mod layer;
mod log;
mod wire;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::Context;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::trace::Trace;

const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.so"));

pub struct Recording {
    /// How the program ended.
    pub status: ExitStatus,
    /// Whether any process loaded the layer.
    pub was_loaded: bool,
    /// One for each process that made an object or a command, in the order of their starts.
    pub traces: Vec<Trace>,
}

/// Runs a program to its end. The logs are kept in `scratch` meanwhile. Signals that would end this process
/// go to the program instead.
pub fn record(mut program: Command, scratch: &Path) -> anyhow::Result<Recording> {
    let temporary = |parent: &Path| {
        let made =
            tempfile::Builder::new().prefix(".clshake-record").tempdir_in(std::path::absolute(parent)?);
        made.with_context(|| format!("cannot write in {}", parent.display()))
    };
    // The loader splits its list at colons, which the user's folder may have in its name.
    let (logs, home) = (temporary(scratch)?, temporary(&std::env::temp_dir())?);
    let layer = home.path().join("libclshake_record.so");
    fs::write(&layer, LAYER).with_context(|| format!("cannot write {}", layer.display()))?;
    // The last layer is the one nearest to the program.
    let given = program
        .get_envs()
        .find(|(name, _)| *name == "OPENCL_LAYERS")
        .map(|(_, value)| value.map(OsString::from));
    let mut layers = given.unwrap_or_else(|| std::env::var_os("OPENCL_LAYERS")).unwrap_or_default();
    layers.push(if layers.is_empty() { "" } else { ":" });
    layers.push(&layer);
    program.env("OPENCL_LAYERS", layers).env(wire::FOLDER_VARIABLE, logs.path());
    let status =
        run(&mut program).with_context(|| format!("cannot run {}", program.get_program().display()))?;

    let (paths, mut traces) = (crate::file::visible_entries(logs.path())?, Vec::new());
    for path in &paths {
        // SAFETY: a child that the program has left running only appends, and fills in where calls return.
        let mapped = File::open(path)
            .and_then(|file| unsafe { memmap2::Mmap::map(&file) })
            .context("cannot read the log")?;
        traces
            .extend(Some(convert::convert(&log::Log::new(&mapped))).filter(|trace| !trace.steps.is_empty()));
    }
    Ok(Recording { status, was_loaded: !paths.is_empty(), traces })
}

fn run(program: &mut Command) -> io::Result<ExitStatus> {
    // A signal that is ignored here, as under nohup, must stay ignored in the program.
    let is_heeded = |&signal: &i32| {
        // SAFETY: all zeros is a valid `sigaction`, and a NULL action only reads the current one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction != libc::SIG_IGN
        }
    };
    let ending = [SIGINT, SIGQUIT, SIGTERM, SIGHUP].into_iter().filter(is_heeded);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(ending.chain([SIGCHLD]))?;
    let mut child = program.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What comes from the terminal has reached the program too.
        for signal in
            signals.wait().filter(|signal| signal.si_signo != SIGCHLD && signal.si_code != libc::SI_KERNEL)
        {
            // SAFETY: the child has not been waited for, so its id is still its own.
            unsafe { libc::kill(child.id() as i32, signal.si_signo) };
        }
    }
}

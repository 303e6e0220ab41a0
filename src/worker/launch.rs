//! How workers are to be started, and what they may run.

use std::path::PathBuf;
use std::time::Duration;

use super::{Request, Worker};
use crate::device::{DeviceInfo, Selection};
use crate::trace::{Case, Trace};

/// How to start workers.
#[derive(Clone, Debug)]
pub struct Launch {
    /// An executable that calls [`serve`](super::serve), such as `clshake`.
    pub program: PathBuf,
    pub selection: Selection,
    /// Variables to set besides those that the worker inherits.
    pub environment: Vec<(String, String)>,
    /// How long no step may finish before that is a hang.
    pub timeout: Duration,
    /// Never run anything again after a crash, hang or device fault.
    pub careful: bool,
    /// Run the kernels that a recording carries, which are someone else's code.
    pub allow_kernels: bool,
    /// Runs as a batch job, in which a thread that wakes does not push another off its processor. A CPU
    /// driver then takes commands in runs and not one by one. Reproducers do not, so triage must not.
    pub batch: bool,
    /// A worker that grows past this is ended, before the system has to choose a process to kill.
    pub max_resident_bytes: u64,
}

impl Launch {
    pub fn new(program: impl Into<PathBuf>) -> Launch {
        let timeout = Duration::from_secs(10);
        Launch {
            program: program.into(),
            selection: Selection::default(),
            environment: Vec::new(),
            timeout,
            careful: false,
            allow_kernels: false,
            batch: false,
            max_resident_bytes: 12 << 30,
        }
    }

    /// Refuses a case that carries kernels, unless those are allowed.
    pub fn admit(&self, case: &Case) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.allow_kernels || !case.traces().any(Trace::has_foreign_kernels),
            "the trace carries a recorded program's kernels. Replaying it runs that code, which on a CPU device can do whatever you can; pass --allow-kernels if you trust its source"
        );
        Ok(())
    }

    pub fn devices(&self) -> anyhow::Result<Vec<DeviceInfo>> {
        Worker::start(self, &Request::List(self.selection.clone()))?.devices()
    }
}

/// A duration such as `90s` or `2m`; a bare number is seconds.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }?;
    let year = Duration::from_secs(365 * 24 * 3600);
    if time.is_zero() || time > year {
        Err("a time is above zero and at most a year".into())
    } else {
        Ok(time)
    }
}

//! What the tests share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use clshake::file;
use clshake::generate::{Generator, Options};
use clshake::profile::Profile;
use clshake::trace::Trace;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;

/// Features that any driver fit to test with gets right.
pub const PLAIN: &str = "read,write,copy,fill,markers,queues";

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// For a device that has everything, with objects small enough to model by the thousand.
pub fn generator(options: Options) -> Generator {
    Generator::new(&Options { max_bytes: options.max_bytes.min(16 << 10), ..options }, &Profile::complete())
}

/// A trace from steps separated by `;`. One that starts with `N:` is taken by actor N.
pub fn trace(steps: &str) -> Trace {
    let line = |step: &str| match step.split_once(':').filter(|(by, _)| by.parse::<u32>().is_ok()) {
        Some((by, op)) => format!("(by: {by}, op: {op}),\n"),
        None => format!("(op: {step}),\n"),
    };
    let steps: String = steps.split(';').map(str::trim).filter(|step| !step.is_empty()).map(line).collect();
    file::decode(format!("(version: 1, steps: [\n{steps}])").as_bytes())
        .unwrap_or_else(|error| panic!("{error} in\n{steps}"))
        .trace
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A scratch folder in which commands run. Tests that hold one take turns, since they share the device.
pub struct Sandbox {
    folder: TempDir,
    fault: Option<&'static str>,
    _turn: MutexGuard<'static, ()>,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32) -> Ran {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}

pub fn run(command: &mut Command) -> Ran {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ran { status: status.code().unwrap_or(-1), stdout, stderr }
}

impl Sandbox {
    pub fn new() -> Sandbox {
        static DEVICE: Mutex<()> = Mutex::new(());
        Sandbox {
            _turn: DEVICE.lock().unwrap_or_else(PoisonError::into_inner),
            folder: TempDir::new().unwrap(),
            fault: None,
        }
    }

    /// One whose commands see a driver with this fault planted in it.
    pub fn with_fault(fault: &'static str) -> Sandbox {
        let mut sandbox = Sandbox::new();
        sandbox.plant(fault);
        sandbox
    }

    pub fn plant(&mut self, fault: &'static str) {
        assert!(clshake_faults::catalog().any(|known| known.name == fault), "no fault is called {fault}");
        self.fault = Some(fault);
    }

    pub fn mend_driver(&mut self) {
        self.fault = None;
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The variables that plant the fault.
    pub fn environment(&self) -> Vec<(String, String)> {
        let Some(fault) = self.fault else { return Vec::new() };
        let layer = std::env::current_exe().unwrap().with_file_name("libclshake_faults.so");
        assert!(layer.exists(), "{} has not been built", layer.display());
        let variables = [
            ("OPENCL_LAYERS", layer),
            ("CLSHAKE_FAULT", fault.into()),
            ("CLSHAKE_FAULT_FILE", self.path("fault-has-fired")),
        ];
        variables.map(|(name, value)| (name.into(), value.display().to_string())).into()
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).envs(self.environment());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_clshake"));
        command.args(arguments.split_whitespace());
        command
    }

    pub fn clshake(&self, arguments: &str) -> Ran {
        run(&mut self.command(arguments))
    }

    /// A short campaign with small objects, into `out`.
    pub fn fuzz(&self, features: &str, more: &str) -> Ran {
        self.clshake(&format!("fuzz --seed 1 --max-bytes 4096 --only {features} {more}"))
    }

    /// The folders of the findings in `out`, as paths from here.
    pub fn findings(&self, out: &str) -> Vec<String> {
        let summary = self.json(&format!("{out}/summary.json"));
        summary["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| format!("{out}/{}", line["folder"].as_str().unwrap()))
            .collect()
    }

    /// Builds a C file with every warning an error, and runs it.
    pub fn run_c(&self, source: &str) -> Ran {
        run(self
            .program("cc")
            .args([source, "-Wall", "-Wextra", "-Werror", "-lOpenCL", "-pthread", "-o", "repro"]))
        .expect(0);
        run(self.program(self.path("repro")).args(std::env::var("CLSHAKE_DEVICE")))
    }
}

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        match look() {
            Some(found) => return found,
            None => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

//! The body of the `cargo fuzz` target: the same generator and judge as a campaign, in this process.

mod feedback;
mod keeper;
mod mutate;

pub use feedback::{COUNTERS, each_counter};
pub use keeper::{hear_of_sanitizer_reports, leave};
pub use mutate::mutate_moves;

use std::env;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, anyhow};
use arbitrary::Unstructured;
use clap::ValueEnum;

use crate::device::{Progress, Selection, Session};
use crate::finding::Known;
use crate::generate::{Feature, Generator, Options, parse_max_bytes};
use crate::model::Model;
use crate::report::describe_step;
use crate::trace::Case;
use crate::trigger::Steering;

use crate::verdict::{Divergence, Verdict};
use crate::worker::{Stall, process};
use keeper::Keeper;

/// libFuzzer has no sense of cost, so large objects would take over its time.
pub const DEFAULT_MAX_BYTES: u32 = 64 << 10;
/// The saved trace has not been measured, so it asks for enough passes to show most races.
const SAVED_REPEAT: u32 = 1000;

pub struct Harness {
    session: Session,
    generator: Generator,
    steering: Steering,
    model: Model,
    keeper: Keeper,
    watch: &'static Watch,
}

#[derive(Default)]
struct Watch {
    progress: Progress,
    running: AtomicBool,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn features(name: &str) -> anyhow::Result<Vec<Feature>> {
    let parse = |word: &str| {
        Feature::from_str(word.trim(), true).map_err(|_| anyhow!("{name}: there is no feature '{word}'"))
    };
    variable(name).iter().flat_map(|list| list.split(',')).map(parse).collect()
}

/// The findings in the folders that `CLSHAKE_KNOWN` lists, as `PATH` does.
pub fn known_from_environment() -> anyhow::Result<Known> {
    Known::load(&variable("CLSHAKE_KNOWN").map_or(Vec::new(), |list| env::split_paths(&list).collect()))
}

impl Harness {
    /// Reads the `CLSHAKE_*` variables. A trace that fails is left in `artifacts`.
    pub fn from_environment(artifacts: PathBuf) -> anyhow::Result<Harness> {
        let max_bytes = variable("CLSHAKE_MAX_BYTES")
            .map(|text| parse_max_bytes(&text).map_err(|error| anyhow!("CLSHAKE_MAX_BYTES: {error}")));
        let options =
            Options { max_bytes: max_bytes.transpose()?.unwrap_or(DEFAULT_MAX_BYTES), ..Options::default() };
        let options = options
            .selecting(&features("CLSHAKE_ONLY")?, &features("CLSHAKE_WITHOUT")?)
            .checked()
            .map_err(anyhow::Error::msg)?;
        let timeout = variable("CLSHAKE_TIMEOUT").map(|text| {
            crate::worker::parse_time(&text).map_err(|error| anyhow!("CLSHAKE_TIMEOUT: {error}"))
        });
        let timeout = timeout.transpose()?.unwrap_or(Duration::from_secs(10));
        let steering = known_from_environment().context("CLSHAKE_KNOWN")?.steering();

        let keeper = Keeper::new(&artifacts)?;
        let selection = Selection {
            device: variable("CLSHAKE_DEVICE"),
            preferred: None,
            library: variable("CLSHAKE_LIBRARY").map(PathBuf::from),
        };
        let session = Session::open(&selection)?;
        eprintln!("clshake: device: {}", session.info());
        eprintln!("clshake: if this process is killed, its last trace is {}", keeper.path().display());
        let watch: &Watch = Box::leak(Box::default());
        std::thread::spawn(move || watchdog(watch, timeout));
        let generator = Generator::new(&options, &session.info().profile);
        Ok(Harness { session, generator, steering, model: Model::default(), keeper, watch })
    }

    /// Runs one input, and bumps a counter for each thing that it exercises. A divergence aborts the
    /// process, which is how libFuzzer hears of it.
    pub fn run(&mut self, input: &[u8], counters: &mut [u8; COUNTERS]) -> anyhow::Result<()> {
        // libFuzzer gives up if its first input sets no counter.
        counters[0] = 1;
        let trace = self.generator.generate(&mut Unstructured::new(input));
        let Some(plan) = &self.steering.plan(trace, |_| {})? else { return Ok(()) };
        each_counter(plan, |counter| counters[counter] = 1);
        self.keeper.keep(&Case {
            device: Some(self.session.info().name.clone()),
            repeat: SAVED_REPEAT,
            ..plan.to_trace().into()
        })?;
        self.model.run(plan);
        let alert = |divergence: &Divergence| {
            eprintln!(
                "clshake: {divergence}\nclshake: step {}: {}",
                divergence.step,
                describe_step(plan, divergence.step)
            );
            std::process::abort()
        };
        self.watch.running.store(true, Relaxed);
        let verdict = self.session.run_watched(plan, &self.model, &self.watch.progress, &alert);
        self.watch.running.store(false, Relaxed);
        match verdict {
            Verdict::Inconclusive(reason) => Err(anyhow!("this run proves nothing: {reason}")),
            _ => Ok(()),
        }
    }
}

fn watchdog(watch: &Watch, timeout: Duration) {
    const TICK: Duration = Duration::from_millis(100);
    let (mut beats, mut ticks, mut length) = (0, 0, Duration::ZERO);
    loop {
        std::thread::sleep(TICK);
        let moved = std::mem::replace(&mut beats, watch.progress.beats()) != beats;
        length = if moved || !watch.running.load(Relaxed) { Duration::ZERO } else { length + TICK };
        if length < timeout / 2 {
            ticks = process::usage(std::process::id()).ticks;
            continue;
        }
        // A tick is 10 ms, so this is a twentieth of a processor.
        let busy = process::usage(std::process::id()).ticks - ticks
            > (length - timeout / 2).as_millis() as u64 / 200 + 1;
        if (Stall { length, busy, preparing: watch.progress.is_preparing() }).is_hang(timeout) {
            eprintln!("clshake: the driver hangs at step {}", watch.progress.step().unwrap_or(0));
            std::process::abort();
        }
    }
}

//! A campaign: workers run generated traces, and each failure is triaged while they wait.

mod job;
mod leaks;
mod pairings;
mod stats;
mod triage;

pub use pairings::{ObjectKind, Pairing};
pub use stats::Stats;

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::device::{DeviceInfo, OpenError};
use crate::finding::{Entry, Identity, Known, Store};
use crate::generate::{Generator, Options};
use crate::interrupt;
use crate::worker::{Launch, Runner, Worker};
use job::{Job, Message, Shared};
use triage::Triage;

#[derive(Clone, Debug)]
pub struct Settings {
    pub options: Options,
    pub seed: u64,
    /// Bounds [`Summary::seconds`].
    pub time: Option<Duration>,
    pub traces: Option<u64>,
    pub jobs: usize,
    pub out: PathBuf,
    /// Earlier `--out` folders.
    pub known: Vec<PathBuf>,
    /// Stop at the first new finding.
    pub first: bool,
    /// For each finding.
    pub shrink_time: Duration,
    pub with_stats: bool,
}

impl Settings {
    pub const SHRINK_TIME: Duration = Duration::from_secs(30);

    /// One job with every feature and no end.
    pub fn new(seed: u64, out: impl Into<PathBuf>) -> Settings {
        let (options, out, shrink_time) = (Options::default(), out.into(), Settings::SHRINK_TIME);
        Settings {
            options,
            seed,
            time: None,
            traces: None,
            jobs: 1,
            out,
            known: Vec::new(),
            first: false,
            shrink_time,
            with_stats: false,
        }
    }
}

/// The contents of `summary.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub device: String,
    pub driver: Identity,
    pub seed: u64,
    pub options: Options,
    pub traces: u64,
    /// The generated enqueues of the traces that were run and judged.
    pub commands: u64,
    /// Wall time less shrinking.
    pub seconds: f64,
    pub shrink_seconds: f64,
    pub findings: Vec<Line>,
    pub known: Vec<Line>,
    /// Traces that proved nothing, and stalls that turned out to end.
    pub inconclusive: u64,
    pub slow: u64,
    pub suspected_leaks: Vec<String>,
    /// False until the campaign has ended.
    pub finished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
}

/// One finding in a summary.
#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub title: String,
    pub kind: String,
    pub folder: String,
    pub commands: usize,
    pub found_after_seconds: f64,
    /// How often it was met again, and how many traces were steered round it.
    pub hits: u64,
    pub avoided: u64,
    /// What is steered round.
    pub avoiding: Vec<String>,
}

impl From<&Entry> for Line {
    fn from(entry: &Entry) -> Line {
        let record = &entry.record;
        Line {
            title: record.title.clone(),
            kind: record.kind.clone(),
            folder: entry.folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            commands: record.commands,
            found_after_seconds: record.found_after_seconds,
            hits: entry.hits,
            avoided: entry.avoided,
            avoiding: record.triggers.iter().map(|trigger| trigger.key.to_string()).collect(),
        }
    }
}

/// What a campaign tells as it goes.
pub enum News<'a> {
    Started(&'a DeviceInfo),
    Progress { traces: u64, commands: u64, elapsed: Duration, findings: usize },
    Shrinking { trace_number: u64, kind: &'a str },
    Found(&'a Entry),
    Note(&'a str),
}

pub fn run(launch: &Launch, settings: &Settings, tell: &mut dyn FnMut(News)) -> anyhow::Result<Summary> {
    let start = Instant::now();
    let known = Known::load(&settings.known)?;
    let jobs = if launch.careful { 1 } else { settings.jobs.max(1) };
    let fuzzing = Launch { batch: true, ..launch.clone() };
    let mut workers = (0..jobs).map(|_| Worker::spawn(&fuzzing)).collect::<Result<Vec<_>, _>>()?;
    let device = workers[0].ready()?.clone();
    let generator = Generator::new(
        &if launch.careful { settings.options.careful() } else { settings.options },
        &device.profile,
    );
    let store = Store::open(&settings.out)?;
    tell(News::Started(&device));

    let shared = Shared::new(&fuzzing, settings, &generator, known.steering());
    let triage = Triage::new(Runner::for_device(launch, device), known, store, settings);
    let mut campaign = Campaign { settings, shared: &shared, triage, start, leaks: Vec::new(), halted: None };
    campaign.save(false)?;
    let (sender, messages) = mpsc::channel();
    let outcome = std::thread::scope(|scope| {
        for worker in workers {
            let job = Job::new(&shared, worker, sender.clone());
            scope.spawn(move || job.run());
        }
        drop(sender);
        // The scope waits for the jobs, so they must be told to end on a panic too.
        let _abandon = scopeguard::guard((), |()| shared.abandon());
        campaign.supervise(messages, tell)
    });
    let summary = campaign.save(outcome.is_ok())?;
    let halted = campaign.halted.map(|reason| OpenError::Unavailable(reason).into());
    match outcome.err().or(halted) {
        // What was found before stands, and decides the result.
        Some(error) if !summary.findings.is_empty() && error.is::<OpenError>() => {
            tell(News::Note(&format!("the campaign ended early: {error:#}")))
        }
        Some(error) => return Err(error),
        None => {}
    }
    Ok(summary)
}

struct Campaign<'a> {
    settings: &'a Settings,
    shared: &'a Shared<'a>,
    triage: Triage<'a>,
    start: Instant,
    leaks: Vec<String>,
    /// Why the campaign could not go on.
    halted: Option<String>,
}

impl Campaign<'_> {
    fn elapsed(&self) -> Duration {
        self.start.elapsed().saturating_sub(self.triage.spent)
    }

    fn new_findings(&self) -> usize {
        self.triage.known.0.iter().filter(|entry| entry.is_new).count()
    }

    fn supervise(
        &mut self,
        messages: mpsc::Receiver<Message>,
        tell: &mut dyn FnMut(News),
    ) -> anyhow::Result<()> {
        loop {
            match messages.recv_timeout(Duration::from_millis(20)) {
                Ok(Message::Failed(suspect, answer)) => {
                    self.shared.pause(true);
                    let outcome = self.triage.handle(&suspect, self.shared, self.elapsed(), tell)?;
                    if self.triage.halted || self.settings.first && self.new_findings() > 0 {
                        self.halted = self
                            .triage
                            .halted
                            .then(|| "a crash, hang or device fault ends a careful run".into());
                        return Ok(());
                    }
                    self.save(false)?;
                    self.shared.pause(false);
                    _ = answer.send(outcome);
                }
                Ok(Message::Note(note)) => tell(News::Note(&note)),
                Ok(Message::Leak(leak))
                    if self.leaks.len() < 2
                        && !self
                            .leaks
                            .iter()
                            .any(|seen| seen.split(':').next() == leak.split(':').next()) =>
                {
                    tell(News::Note(&format!("suspected leak of {leak}")));
                    self.leaks.push(leak);
                }
                Ok(Message::Leak(_)) | Err(RecvTimeoutError::Timeout) => {}
                Ok(Message::Broken(error)) => return Err(error),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            let (traces, commands, elapsed) =
                (self.shared.traces.load(Relaxed), self.shared.commands.load(Relaxed), self.elapsed());
            tell(News::Progress { traces, commands, elapsed, findings: self.new_findings() });
            if interrupt::requested() {
                // Failures that are waiting their turn are kept, unshrunk.
                return messages.try_iter().try_for_each(|message| match message {
                    Message::Failed(suspect, _) => self.triage.keep_unshrunk(&suspect, tell),
                    _ => Ok(()),
                });
            } else if self.settings.time.is_some_and(|time| elapsed >= time) {
                self.shared.wind_up();
            }
        }
    }

    fn save(&mut self, finished: bool) -> anyhow::Result<Summary> {
        let (avoided, stats) = self.shared.totals();
        self.triage.known.0.iter_mut().zip(avoided).for_each(|(entry, avoided)| entry.avoided = avoided);
        let lines = |is_new: bool| {
            self.triage.known.0.iter().filter(|entry| entry.is_new == is_new).map(Line::from).collect()
        };
        let device = self.triage.runner.device();
        let summary = Summary {
            device: device.name.clone(),
            driver: device.into(),
            seed: self.settings.seed,
            options: *self.shared.generator.options(),
            traces: self.shared.traces.load(Relaxed),
            commands: self.shared.commands.load(Relaxed),
            seconds: self.elapsed().as_secs_f64(),
            shrink_seconds: self.triage.spent.as_secs_f64(),
            findings: lines(true),
            known: lines(false),
            inconclusive: self.shared.inconclusive.load(Relaxed),
            slow: self.triage.slow,
            suspected_leaks: self.leaks.clone(),
            finished,
            stats: stats.map(|stats| stats.concluded(&device.profile, self.shared.generator.options())),
        };
        self.triage.store.write_summary(&summary)?;
        Ok(summary)
    }
}

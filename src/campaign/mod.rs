//! A campaign: workers run generated traces, and each failure is triaged while they wait.

mod grouping;
mod job;
mod leaks;
mod merge;
mod pairings;
mod shard;
mod shared;
mod stats;
mod summary;
mod triage;

pub use merge::{Merged, merge};
pub use pairings::{ObjectKind, Pairing};
pub use shard::{Checkpoint, Shard};
pub use stats::Stats;
pub use summary::{Line, Summary};

use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::device::{DeviceInfo, OpenError};
use crate::finding::{Entry, Known, SUMMARY_FILE, Store};
use crate::generate::{Generator, Options};
use crate::worker::{Launch, Runner, Worker};
use crate::{file, interrupt, report};
use job::{Job, Message};
use leaks::Leak;
use shared::Shared;
use triage::Triage;

/// Generated traces need a small part of this.
const MAX_FUZZING_BYTES: u64 = 2 << 30;
/// The most work that a killed shard has to do again.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Settings {
    pub options: Options,
    pub seed: u64,
    /// Bounds [`Summary::seconds`].
    pub time: Option<Duration>,
    pub traces: Option<u64>,
    /// A shard resumes from the summary in `out`.
    pub shard: Option<Shard>,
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
            shard: None,
            jobs: 1,
            out,
            known: Vec::new(),
            first: false,
            shrink_time,
            with_stats: false,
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
    let mut known = Known::load(&settings.known)?;
    let jobs = if launch.careful { 1 } else { settings.jobs.max(1) };
    let fuzzing = Launch {
        batch: true,
        max_resident_bytes: launch.max_resident_bytes.min(MAX_FUZZING_BYTES),
        ..launch.clone()
    };
    let mut workers = (0..jobs).map(|_| Worker::spawn(&fuzzing)).collect::<Result<Vec<_>, _>>()?;
    let device = workers[0].ready()?.clone();
    let generator = Generator::new(
        &if launch.careful { settings.options.careful() } else { settings.options },
        &device.profile,
    );
    let store = Store::open(&settings.out)?;
    tell(News::Started(&device));

    let earlier = file::read_json::<Summary>(&settings.out.join(SUMMARY_FILE)).ok().filter(|earlier| {
        settings.shard.is_some()
            && (earlier.shard, earlier.seed) == (settings.shard, settings.seed)
            && earlier.options == *generator.options()
            && earlier.driver.driver == device.driver
    });
    match &earlier {
        Some(earlier) => {
            tell(News::Note(&format!(
                "resuming after {}",
                report::totals(earlier.traces, earlier.commands, earlier.seconds)
            )));
            let own = store.findings()?.0.into_iter().filter(|entry| entry.record.seed == settings.seed);
            known.0.extend(own.map(|entry| Entry { is_new: true, ..entry }));
        }
        None => store.keep_earlier_summary()?,
    }
    let checkpoint = earlier.as_ref().and_then(|earlier| earlier.checkpoint.clone()).unwrap_or_default();
    let shared = Shared::new(&fuzzing, settings, &generator, known.steering(), checkpoint);
    let triage = Triage::new(Runner::for_device(launch, device), known, store, settings);
    let seconds = |pick: fn(&Summary) -> f64| {
        earlier
            .as_ref()
            .and_then(|earlier| Duration::try_from_secs_f64(pick(earlier)).ok())
            .unwrap_or_default()
    };
    let before = [seconds(|earlier| earlier.seconds), seconds(|earlier| earlier.shrink_seconds)];
    let mut campaign = Campaign {
        settings,
        shared: &shared,
        triage,
        start,
        before,
        saved: (start, None),
        leaks: Vec::new(),
        halted: None,
    };
    campaign.save(false)?;
    if campaign.is_at_bound() {
        shared.wind_up();
    }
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
    let is_stopped_shard = settings.shard.is_some() && (interrupt::requested() || campaign.halted.is_some());
    let summary = match (campaign.save(outcome.is_ok() && !is_stopped_shard), &outcome) {
        // The first error says what was being kept when the disk filled.
        (Err(_), Err(_)) => return outcome.and(Err(anyhow::anyhow!("the summary cannot be written"))),
        (summary, _) => summary?,
    };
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
    /// The time that a resumed shard had spent on fuzzing, and on shrinking.
    before: [Duration; 2],
    /// When the summary was last written, and how many findings the index then had.
    saved: (Instant, Option<usize>),
    leaks: Vec<Leak>,
    /// Why the campaign could not go on.
    halted: Option<String>,
}

impl Campaign<'_> {
    fn elapsed(&self) -> Duration {
        self.before[0] + self.start.elapsed().saturating_sub(self.triage.spent)
    }

    fn is_at_bound(&self) -> bool {
        self.settings.time.is_some_and(|time| self.elapsed() >= time)
            || self.settings.first && self.new_findings() > 0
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
                    if self.leaks.iter().all(|seen| discriminant(seen) != discriminant(&leak)) =>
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
            } else if self.is_at_bound() {
                self.shared.wind_up();
            }
            if self.saved.0.elapsed() >= SAVE_INTERVAL {
                self.save(false)?;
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
            shrink_seconds: (self.before[1] + self.triage.spent).as_secs_f64(),
            shard: self.settings.shard,
            checkpoint: self.settings.shard.map(|_| self.shared.checkpoint()),
            findings: lines(true),
            known: lines(false),
            inconclusive: self.shared.inconclusive.load(Relaxed),
            slow: self.triage.slow,
            suspected_leaks: self.leaks.iter().map(Leak::to_string).collect(),
            finished,
            stats: stats.map(|stats| stats.concluded(&device.profile, self.shared.generator.options())),
        };
        self.triage.store.write_summary(&summary)?;
        let findings = Some(summary.findings.len());
        if std::mem::replace(&mut self.saved, (Instant::now(), findings)).1 != findings || finished {
            let totals = report::totals(summary.traces, summary.commands, summary.seconds);
            self.triage
                .store
                .write_index(&[format!("Seed {} on {}: {totals}", summary.seed, summary.driver)])?;
        }
        Ok(summary)
    }
}

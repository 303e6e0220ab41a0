//! One of a campaign's jobs: a thread that keeps one worker busy and watches it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use super::leaks::{Holdings, Leak, LeakWatch};
use super::shared::{BATCH_TRACES, History, Shared};
use crate::device::OpenError;

use crate::trace::Trace;
use crate::trigger::Steering;
use crate::verdict::{Divergence, Verdict};
use crate::worker::{Batch, BatchEnd, Event, Reply, Request, Worker};

/// A worker is replaced at this age or size.
const MAX_WORKER_TRACES: u64 = 200_000;
const MAX_WORKER_BYTES: u64 = 700 << 20;

pub enum Message {
    Failed(Box<Suspect>, Sender<Answer>),
    Note(String),
    Leak(Leak),
    Broken(anyhow::Error),
}

/// A trace that failed, or has stalled.
pub struct Suspect {
    pub number: u64,
    pub trace: Trace,
    /// A divergence, or under `--careful` an inconclusive run.
    pub verdict: Verdict,
    pub log: String,
    pub busy: bool,
    /// The worker is still alive, and may yet finish.
    pub provisional: bool,
    pub history: History,
}

#[derive(PartialEq)]
pub enum Answer {
    Dealt,
    /// The steering has changed since, and now bears on this trace.
    RunAgain,
    KeepWaiting,
}

pub struct Job<'a> {
    shared: &'a Shared<'a>,
    sender: Sender<Message>,
    worker: Option<Worker>,
    /// The next worker, which starts up while a failure is triaged.
    spare: Option<Worker>,
    positions: Range<u64>,
    /// The traces and commands that the checkpoint does not have yet.
    done: (u64, u64),
    history: History,
    leaks: LeakWatch,
    /// The worker's totals that are already in the campaign's.
    counted: (u64, u64),
    /// Workers lost and traces that proved nothing, since the last full batch.
    mishaps: u32,
}

impl<'a> Job<'a> {
    pub fn new(shared: &'a Shared, worker: Worker, sender: Sender<Message>) -> Job<'a> {
        let (history, leaks) = Default::default();
        Job {
            shared,
            sender,
            worker: Some(worker),
            spare: None,
            positions: 0..0,
            done: (0, 0),
            history,
            leaks,
            counted: (0, 0),
            mishaps: 0,
        }
    }

    pub fn run(mut self) {
        while let Some(steering) = self.shared.claim(&mut self.positions, std::mem::take(&mut self.done)) {
            if let Err(error) = self.run_batch(steering) {
                return self.tell(Message::Broken(error));
            }
        }
    }

    fn tell(&self, message: Message) {
        _ = self.sender.send(message);
    }

    fn run_batch(&mut self, steering: Arc<Steering>) -> anyhow::Result<()> {
        let Shared { launch, settings, generator, .. } = self.shared;
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => {
                (self.history, self.leaks, self.counted) = Default::default();
                self.spare.take().map_or_else(|| Worker::spawn(launch), Ok)?
            }
        };
        worker.ready()?;
        worker.board().pause.store(false, Relaxed);
        worker.board().current.store(self.positions.start, Relaxed);
        let (options, positions) = (*generator.options(), self.positions.clone());
        worker.send(&Request::Fuzz(Batch {
            options,
            seed: settings.seed,
            shard: self.shared.shard(),
            positions,
            steering: (*steering).clone(),
            with_stats: settings.with_stats,
        }));
        if self.watch(&mut worker, &steering)? {
            self.worker = Some(worker);
        }
        Ok(())
    }

    /// Follows a batch to its end, and gives whether the worker may have another.
    fn watch(&mut self, worker: &mut Worker, steering: &Arc<Steering>) -> anyhow::Result<bool> {
        let (launch, mut probed) = (self.shared.launch, None);
        let (divergence, busy): (Divergence, bool) = loop {
            let event = worker.next_event();
            self.count(worker);
            match event {
                Event::Reply(Reply::Fuzzed(end)) => {
                    return Ok(self.end_batch(worker, *end, steering)? && probed.is_none());
                }
                // A careful run must see whether the device survives it.
                Event::Reply(Reply::Diverged(divergence)) if !launch.careful => break (divergence, false),
                Event::Reply(_) => {}
                Event::Crashed(crash) => break (crash, false),
                Event::Lost { reason, own_fault: true } => return Err(OpenError::Unavailable(reason).into()),
                Event::Lost { reason, .. } if launch.careful => {
                    self.report(
                        worker,
                        worker.current(),
                        Verdict::Inconclusive(reason),
                        steering,
                        false,
                        false,
                    );
                    return Ok(false);
                }
                Event::Lost { reason, .. } => {
                    // The trace gets one more try, since it may be what made the system kill the worker.
                    self.positions.start = worker.current() + u64::from(self.mishaps > 0);
                    return self.mishap(reason).map(|()| false);
                }
                Event::Quiet(_) if self.shared.abandoned.load(Relaxed) => return Ok(false),
                Event::Quiet(stall) if stall.is_hang(launch.timeout) => {
                    break (worker.end_hang(), stall.busy);
                }
                Event::Quiet(stall) => {
                    let (suspicion, paused) = {
                        let state = self.shared.state();
                        worker.board().pause.store(state.paused || state.winding_up, Relaxed);
                        (state.suspicion.min(launch.timeout), state.paused)
                    };
                    let number = worker.current();
                    if stall.length >= suspicion
                        && !stall.preparing
                        && !launch.careful
                        && !paused
                        && probed.replace(number) != Some(number)
                    {
                        // It may be spinning, and would slow the workers that look into it.
                        worker.yield_processor();
                        let verdict = Verdict::Diverges(Box::new(worker.as_hang()));
                        if self.report(worker, number, verdict, steering, stall.busy, true)
                            != Answer::KeepWaiting
                        {
                            return Ok(false);
                        }
                    }
                }
            }
        };
        self.report(worker, worker.current(), Verdict::Diverges(Box::new(divergence)), steering, busy, false);
        Ok(false)
    }

    fn count(&mut self, worker: &Worker) {
        let totals = (worker.board().traces.load(Relaxed), worker.board().commands.load(Relaxed));
        self.add(totals.0 - self.counted.0, totals.1 - self.counted.1);
        self.counted = totals;
    }

    fn add(&mut self, traces: u64, commands: u64) {
        self.shared.traces.fetch_add(traces, Relaxed);
        self.shared.commands.fetch_add(commands, Relaxed);
        self.done = (self.done.0 + traces, self.done.1 + commands);
    }

    fn end_batch(
        &mut self,
        worker: &Worker,
        end: BatchEnd,
        steering: &Arc<Steering>,
    ) -> anyhow::Result<bool> {
        {
            let state = &mut *self.shared.state();
            state.avoided.resize(state.avoided.len().max(end.avoided.len()), 0);
            state.avoided.iter_mut().zip(end.avoided).for_each(|(total, more)| *total += more);
            state.stats.iter_mut().zip(end.stats).for_each(|(total, more)| total.merge(more));
        }
        match end.verdict {
            Verdict::Agrees if self.done.1 == 0 && end.next - self.positions.start == BATCH_TRACES => {
                return Err(OpenError::Unavailable(
                    "steering round the findings so far leaves no command to run".into(),
                )
                .into());
            }
            Verdict::Agrees => self.mishaps = 0,
            Verdict::Inconclusive(reason) | Verdict::Unsupported(reason) if !self.shared.launch.careful => {
                if end.next - self.positions.start > 8 {
                    self.mishaps = 0;
                }
                self.shared.inconclusive.fetch_add(1, Relaxed);
                self.mishap(format!(
                    "trace {} proves nothing: {reason}",
                    self.shared.shard().number(end.next - 1)
                ))?;
            }
            verdict => {
                self.report(worker, end.next - 1, verdict, steering, false, false);
                return Ok(false);
            }
        }
        self.history.0.push((self.positions.start..end.next, steering.clone()));
        self.positions.start = end.next;
        let resident = worker.usage().resident_bytes;
        self.leaks
            .sample(
                self.counted.0,
                Holdings { heap_bytes: end.heap_bytes, resident_bytes: resident, files: worker.open_files() },
            )
            .into_iter()
            .for_each(|leak| self.tell(Message::Leak(leak)));
        Ok(!end.spent && self.counted.0 < MAX_WORKER_TRACES && resident < MAX_WORKER_BYTES)
    }

    fn mishap(&mut self, reason: String) -> anyhow::Result<()> {
        self.mishaps += 1;
        if self.mishaps > 8 {
            return Err(
                OpenError::Unavailable(format!("too many runs prove nothing; the last: {reason}")).into()
            );
        } else if self.shared.inconclusive.load(Relaxed) <= 5 {
            self.tell(Message::Note(reason));
        }
        Ok(())
    }

    /// Hands a trace over for triage, waits for the answer, and moves on as it says.
    fn report(
        &mut self,
        worker: &Worker,
        number: u64,
        mut verdict: Verdict,
        steering: &Arc<Steering>,
        busy: bool,
        provisional: bool,
    ) -> Answer {
        if self.spare.is_none() && !self.shared.launch.careful {
            self.spare = Worker::spawn(self.shared.launch).ok();
            self.spare
                .iter_mut()
                .for_each(|spare| spare.send(&Request::Warm(vec![self.shared.generator.warm_up()])));
        }
        let mut history = self.history.clone();
        history.0.push((self.positions.start..number, steering.clone()));
        // A driver thread can crash between traces; the next one then stands in, with its history.
        let trace = self.shared.trace(number, steering).unwrap_or_default();
        if let Verdict::Diverges(divergence) = &mut verdict {
            crate::worker::place(&trace, divergence);
        }
        let (commands, (sender, answers)) = (trace.generated_commands() as u64, mpsc::channel());
        self.tell(Message::Failed(
            Box::new(Suspect {
                number: self.shared.shard().number(number),
                trace,
                verdict,
                log: worker.log(),
                busy,
                provisional,
                history,
            }),
            sender,
        ));
        let answer = answers.recv().unwrap_or(Answer::Dealt);
        match answer {
            Answer::Dealt => {
                self.positions.start = number + 1;
                self.add(1, commands);
            }
            Answer::RunAgain => self.positions.start = number,
            Answer::KeepWaiting => {}
        }
        answer
    }
}

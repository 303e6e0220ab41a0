//! The worker's side: owns the driver, and does what it is asked.

use std::fs::File;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};

use super::outputs::{Baseline, Judgement};
use super::prepare::{Prepared, prepare_ahead};
use super::protocol::{self, Batch, BatchEnd, Board, Reply, Request, SharedBoard};
use crate::campaign::Stats;
use crate::device::{self, Outputs, Session, crash};
use crate::generate::Generator;
use crate::model::Model;
use crate::trace::Trace;
use crate::validate::{Plan, validate};
use crate::verdict::{Divergence, Verdict};

/// A program that is started with this as its first argument must call [`serve`].
pub const WORKER_ARGUMENT: &str = "__worker";
/// The descriptor of the shared board. The socket is standard input.
pub(super) const BOARD_FD: i32 = 3;
/// The exit status of a worker that failed by a fault of clshake's own.
pub(super) const OWN_FAULT: i32 = 125;

const NO_BASELINE: &str = "the trace cannot be run one command at a time";

static BOARD: OnceLock<SharedBoard> = OnceLock::new();

/// Serves a supervisor until it goes away.
pub fn serve() -> ! {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("clshake worker: {panic}");
        exit(OWN_FAULT)
    }));
    // A CPU driver's large buffers would otherwise be mapped, faulted in and unmapped for every trace.
    #[cfg(target_env = "gnu")]
    // SAFETY: these only set parameters of the C allocator, before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
    }
    if let Err(error) = Server::run() {
        eprintln!("clshake worker: {error:#}");
    }
    exit(OWN_FAULT)
}

/// Skips the driver's exit handlers, which may crash or hang.
pub(super) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` takes any status and does not return.
    unsafe { libc::_exit(status) }
}

struct Server {
    board: &'static Board,
    socket: Mutex<UnixStream>,
    session: Option<Session>,
    model: Model,
}

impl Server {
    fn run() -> anyhow::Result<()> {
        // SAFETY: the supervisor opened both descriptors for this process, and nothing else here owns them.
        let (socket, board) = unsafe { (UnixStream::from_raw_fd(0), File::from_raw_fd(BOARD_FD)) };
        let board = SharedBoard::map(&board).context("this command is started only by clshake itself")?;
        let board: &Board = BOARD.get_or_init(|| board);
        crash::install(|_| {
            BOARD.get().into_iter().for_each(|board| {
                crash::each_frame(|module, offset, symbol| board.add_frame(module, offset, symbol))
            })
        });

        // This thread sees the supervisor die even while the driver has hung the main one.
        let (mut input, (sender, requests)) = (socket.try_clone()?, mpsc::channel());
        std::thread::spawn(move || {
            while protocol::receive(&mut input).is_ok_and(|request: Request| sender.send(request).is_ok()) {}
            exit(0)
        });
        let mut server = Server { board, socket: Mutex::new(socket), session: None, model: Model::default() };
        for request in requests {
            let reply = server.handle(request)?;
            send(&server.socket, &reply);
        }
        Ok(())
    }

    fn handle(&mut self, request: Request) -> anyhow::Result<Reply> {
        Ok(match request {
            Request::List(selection) => Reply::Devices(device::list_devices(&selection)),
            Request::Open(selection) => Reply::Devices(
                Session::open(&selection).map(|session| vec![self.session.insert(session).info().clone()]),
            ),
            Request::Run { trace, passes, time, thorough } => {
                Reply::Ran { verdict: self.repeat(&trace, passes, time, thorough)?, spent: self.is_spent() }
            }
            Request::Observe(trace) => {
                let plan = validate(&trace)?;
                let outputs = Baseline::measure(&plan, &mut |plan, model| self.outputs(plan, model))
                    .map(Baseline::into_outputs);
                let verdict = if outputs.is_some() {
                    Verdict::Agrees
                } else {
                    Verdict::Inconclusive(NO_BASELINE.into())
                };
                send(&self.socket, &Reply::Observed(outputs.unwrap_or_default()));
                Reply::Ran { verdict, spent: self.is_spent() }
            }
            Request::Warm(traces) => Reply::Ran { verdict: self.warm(&traces)?, spent: self.is_spent() },
            Request::Fuzz(batch) => Reply::Fuzzed(Box::new(self.fuzz(&batch)?)),
        })
    }

    fn is_spent(&self) -> bool {
        self.session.as_ref().is_none_or(Session::is_spent)
    }

    fn execute(&mut self, plan: &Plan, reports: bool) -> Verdict {
        let Some(session) = &mut self.session else {
            return Verdict::Inconclusive("no device is open".into());
        };
        let socket = &self.socket;
        let alert = |divergence: &Divergence| {
            if reports {
                send(socket, &Reply::Diverged(divergence.clone()));
            }
        };
        session.run_watched(plan, &self.model, &self.board.progress, &alert)
    }

    fn outputs(&mut self, plan: &Plan, model: &Model) -> Option<Outputs> {
        let session = self.session.as_mut()?;
        (session.run_watched(plan, model, &self.board.progress, &|_| {}) == Verdict::Agrees)
            .then(|| session.take_outputs())
    }

    /// Judges what the recorded kernels of the pass that has just agreed with the model have written.
    fn judge_outputs<'p>(
        &mut self,
        plan: &'p Plan,
        baseline: &mut Option<Option<Baseline<'p>>>,
        thorough: bool,
    ) -> Verdict {
        let outputs = self.session.as_mut().map(Session::take_outputs).unwrap_or_default();
        if outputs.is_empty() {
            return Verdict::Agrees;
        }
        let (model, is_first) = (std::mem::take(&mut self.model), baseline.is_none());
        let mut execute = |plan: &Plan, model: &Model| self.outputs(plan, model);
        let judgement = match baseline.get_or_insert_with(|| Baseline::measure(plan, &mut execute)) {
            None => Judgement::Remark(format!("what recorded kernels wrote is not judged: {NO_BASELINE}")),
            Some(baseline) => match baseline.judge_order(outputs, &model, thorough, &mut execute) {
                Judgement::Same if is_first => baseline.judge_recorded(&model),
                judgement => judgement,
            },
        };
        self.model = model;
        match judgement {
            Judgement::Same => {}
            Judgement::Remark(remark) => send(&self.socket, &Reply::Remark(remark)),
            Judgement::Diverges(divergence) => return Verdict::Diverges(Box::new(divergence)),
        }
        Verdict::Agrees
    }

    fn warm(&mut self, traces: &[Trace]) -> anyhow::Result<Verdict> {
        for trace in traces {
            let plan = validate(trace)?;
            self.model.run(&plan);
            let verdict = self.execute(&plan, false);
            if self.is_spent() || verdict.divergence().is_some_and(Divergence::may_be_device_fault) {
                return Ok(Verdict::Inconclusive(
                    "an earlier trace has left the process unfit for more".into(),
                ));
            }
        }
        Ok(Verdict::Agrees)
    }

    fn repeat(
        &mut self,
        trace: &Trace,
        passes: u64,
        time: Duration,
        thorough: bool,
    ) -> anyhow::Result<Verdict> {
        let plan =
            self.board.progress.while_preparing(|| validate(trace).inspect(|plan| self.model.run(plan)))?;
        // The first pass may compile kernels, so the time runs from its end.
        let (mut start, mut baseline) = (None, None);
        for pass in 1..=passes {
            self.board.current.store(pass, Relaxed);
            let verdict = match self.execute(&plan, true) {
                Verdict::Agrees => self.judge_outputs(&plan, &mut baseline, thorough),
                verdict => verdict,
            };
            if verdict != Verdict::Agrees
                || self.is_spent()
                || start.get_or_insert_with(Instant::now).elapsed() >= time
            {
                return Ok(verdict);
            }
        }
        Ok(Verdict::Agrees)
    }

    fn fuzz(&mut self, batch: &Batch) -> anyhow::Result<BatchEnd> {
        let generator = Generator::new(
            &batch.options,
            &self.session.as_ref().context("no device is open")?.info().profile,
        );
        let findings = batch.steering.0.iter().map(|(finding, _)| finding + 1).max().unwrap_or(0);
        let (avoided, stats) = (vec![0; findings], batch.with_stats.then(Stats::default));
        let mut end = BatchEnd {
            next: batch.positions.start,
            verdict: Verdict::Agrees,
            spent: false,
            avoided,
            stats,
            heap_bytes: 0,
        };
        let mut last_end = Instant::now();
        prepare_ahead(&generator, batch, |Prepared { plan, avoided }| {
            self.board.current.store(end.next, Relaxed);
            avoided.iter().for_each(|&finding| end.avoided[finding] += 1);
            let illegal = |violation| {
                anyhow!(
                    "trace {} of seed {} is not legal: {violation}",
                    batch.shard.number(end.next),
                    batch.seed
                )
            };
            if let Some(plan) = plan.as_ref().map_err(illegal)? {
                self.model.run(plan);
                end.verdict = self.execute(plan, true);
                if end.verdict == Verdict::Agrees {
                    self.board.traces.fetch_add(1, Relaxed);
                    self.board.commands.fetch_add(plan.trace.generated_commands() as u64, Relaxed);
                }
                if let Some(stats) = &mut end.stats {
                    stats.add(plan, last_end.elapsed());
                    last_end = Instant::now();
                }
            }
            (end.next, end.spent) = (end.next + 1, self.is_spent());
            self.board.progress.beat();
            Ok(end.verdict == Verdict::Agrees && !end.spent && !self.board.pause.load(Relaxed))
        })?;
        Ok(BatchEnd { heap_bytes: super::process::own_heap_bytes(), ..end })
    }
}

fn send(socket: &Mutex<UnixStream>, reply: &Reply) {
    if protocol::send(&mut *socket.lock().unwrap_or_else(PoisonError::into_inner), reply).is_err() {
        exit(0);
    }
}

//! Runs stored traces in workers, and starts a new worker whenever one is used up.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Event, Launch, Reply, Request, Stall, Worker};
use crate::device::{DeviceInfo, OpenError, Outputs};
use crate::interrupt;
use crate::profile::Capability;
use crate::rule::Rule;
use crate::trace::{Case, Op, Trace};
use crate::validate::{Role, validate};
use crate::verdict::{Divergence, Symptom, Verdict};

/// When a stall counts as a hang.
#[derive(Clone, Copy, Debug)]
pub enum Patience {
    /// The whole timeout, or ten times that for a worker that is using the processor.
    Full,
    /// A deadline for an idle worker and one for a busy one. Passing it proves nothing.
    Short { idle: Duration, busy: Duration },
}

/// Passes of one trace, up to the first that did not agree.
#[derive(Clone, Debug)]
pub struct Trial {
    pub verdict: Verdict,
    pub passes: u64,
    /// Whether a hang was using the processor.
    pub busy: bool,
    pub ended_worker: bool,
    pub elapsed: Duration,
    /// A difference that is no divergence.
    pub remark: Option<String>,
    outputs: Outputs,
}

impl Trial {
    fn new() -> Trial {
        Trial {
            verdict: Verdict::Agrees,
            passes: 0,
            busy: false,
            ended_worker: false,
            elapsed: Duration::ZERO,
            remark: None,
            outputs: Outputs::new(),
        }
    }
}

/// The outcome of many passes.
#[derive(Clone, Debug)]
pub struct Tally {
    /// The first that was not agreement.
    pub verdict: Verdict,
    pub passes: u64,
    pub hits: u64,
    /// What the driver printed up to that verdict.
    pub log: String,
    pub remark: Option<String>,
}

impl Tally {
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / self.passes.max(1) as f64
    }
}

/// A careful run has met a crash, hang or device fault, and must leave the device alone from here on.
#[derive(Debug, thiserror::Error)]
#[error("stopped at the first crash, hang or device fault, as --careful asks")]
pub struct Halt {
    pub case: Case,
    pub verdict: Verdict,
    pub log: String,
}

pub struct Runner {
    launch: Launch,
    device: DeviceInfo,
    worker: Option<Worker>,
    is_used: bool,
    /// Already starting, so that a crash does not cost the wait for a new process.
    spare: Option<Worker>,
    /// The last worker to end, kept for its output.
    ended: Option<Worker>,
}

impl Runner {
    pub fn new(launch: &Launch) -> anyhow::Result<Runner> {
        let mut worker = Worker::spawn(launch)?;
        let device = worker.ready()?.clone();
        Ok(Runner { worker: Some(worker), ..Runner::for_device(launch, device) })
    }

    /// Starts no worker until one is needed.
    pub fn for_device(launch: &Launch, device: DeviceInfo) -> Runner {
        Runner { launch: launch.clone(), device, worker: None, is_used: false, spare: None, ended: None }
    }

    pub fn device(&self) -> &DeviceInfo {
        &self.device
    }

    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// Makes the next trial start in a process that has run nothing.
    pub fn refresh(&mut self) {
        if self.is_used {
            self.retire();
        }
    }

    fn retire(&mut self) {
        (self.ended, self.is_used) = (self.worker.take(), false);
    }

    /// What the driver printed in the last trial.
    pub fn log(&self) -> String {
        self.worker
            .as_ref()
            .filter(|_| self.is_used)
            .or(self.ended.as_ref())
            .map(Worker::log)
            .unwrap_or_default()
    }

    fn worker(&mut self) -> anyhow::Result<&mut Worker> {
        if self.worker.is_none() {
            self.worker = Some(self.spare.take().map_or_else(|| Worker::spawn(&self.launch), Ok)?);
            if self.ended.take().is_some() && !self.launch.careful {
                self.spare = Some(Worker::spawn(&self.launch)?);
            }
        }
        let worker = self.worker.as_mut().expect("was just started");
        worker.ready()?;
        Ok(worker)
    }

    /// Why this run may not use a case, if so.
    fn objection(&self, case: &Case) -> anyhow::Result<Option<String>> {
        self.launch.admit(case)?;
        for trace in case.traces() {
            let plan = validate(trace)?;
            let uses_svm = !plan.needs.capabilities.is_disjoint(Capability::CoarseSvm | Capability::FineSvm);
            let is_risky = uses_svm
                || !plan.grey.is_empty()
                || trace.steps.iter().any(|step| matches!(step.op, Op::Invalid(..)));
            if self.launch.careful && is_risky {
                return Ok(Some("SVM, a grey area or an invalid call, which --careful leaves out".into()));
            } else if let Some(lack) = self.device.lacks(&plan.needs) {
                return Ok(Some(lack));
            }
        }
        Ok(None)
    }

    /// What a trace's recorded kernels write on this device when commands run one at a time.
    pub fn observe(&mut self, trace: &Trace) -> anyhow::Result<Outputs> {
        let mut trial = Trial::new();
        let failure = match self.objection(&trace.clone().into())? {
            Some(lack) => format!("the trace needs {lack}"),
            None => match (
                self.exchange(&Request::Observe(trace.clone()), Patience::Full, &mut trial)?,
                trial.verdict,
            ) {
                (Err(reason), _) | (_, Verdict::Inconclusive(reason) | Verdict::Unsupported(reason)) => {
                    reason
                }
                (_, Verdict::Diverges(divergence)) => divergence.actual,
                (_, Verdict::Agrees) => return Ok(trial.outputs),
            },
        };
        Err(OpenError::Unavailable(format!("{} gives no reference: {failure}", self.device.name)).into())
    }

    /// Runs a case's history in a fresh process, if it has any, and then its trace for up to `passes`
    /// passes or `time`.
    pub fn trial(
        &mut self,
        case: &Case,
        passes: u64,
        time: Duration,
        patience: Patience,
    ) -> anyhow::Result<Trial> {
        let mut trial = Trial::new();
        if let Some(objection) = self.objection(case)? {
            return Ok(Trial { verdict: Verdict::Unsupported(objection), ..trial });
        }
        let (mut losses, mut start) = (0, None);
        while trial.verdict == Verdict::Agrees
            && trial.passes < passes
            && (trial.passes == 0 || trial.elapsed < time)
        {
            if !case.history.is_empty() {
                self.refresh();
            }
            self.worker()?.clear_log();
            let start = *start.get_or_insert_with(Instant::now);
            let warm = (!case.history.is_empty()).then(|| Request::Warm(case.history.clone()));
            let run = Request::Run {
                trace: case.trace.clone(),
                passes: passes - trial.passes,
                time: time.saturating_sub(trial.elapsed),
                thorough: matches!(patience, Patience::Full),
            };
            for request in warm.iter().chain([&run]) {
                match self.exchange(request, patience, &mut trial)? {
                    Ok(()) if trial.verdict == Verdict::Agrees && self.worker.is_some() => {}
                    Ok(()) => {
                        // Its step is one of an earlier trace, and says nothing of this one.
                        if let (Request::Warm(_), Verdict::Diverges(earlier)) = (request, &trial.verdict) {
                            trial.verdict =
                                Verdict::Inconclusive(format!("an earlier trace fails: {}", earlier.actual));
                        }
                        break;
                    }
                    Err(reason) if losses == 2 => return Err(OpenError::Unavailable(reason).into()),
                    Err(_) => {
                        losses += 1;
                        break;
                    }
                }
            }
            trial.elapsed = start.elapsed();
            trial.passes = trial.passes.max(u64::from(losses == 0));
        }
        if let Verdict::Diverges(divergence) = &mut trial.verdict {
            place(&case.trace, divergence);
        }
        let is_fault = trial.verdict.divergence().is_some_and(Divergence::may_be_device_fault);
        if self.launch.careful && (is_fault || matches!(trial.verdict, Verdict::Inconclusive(_))) {
            return Err(Halt { case: case.clone(), verdict: trial.verdict, log: self.log() }.into());
        }
        Ok(trial)
    }

    /// Sends one request and waits for its end. The inner error says why the worker was lost.
    fn exchange(
        &mut self,
        request: &Request,
        patience: Patience,
        trial: &mut Trial,
    ) -> anyhow::Result<Result<(), String>> {
        let (timeout, careful) = (self.launch.timeout, self.launch.careful);
        let worker = self.worker()?;
        worker.board().current.store(0, Relaxed);
        worker.send(request);
        let mut early: Option<Divergence> = None;
        let is_hang = |stall: Stall| match patience {
            Patience::Short { idle, busy } if !stall.preparing => {
                stall.length >= if stall.busy { busy } else { idle }
            }
            _ => stall.is_hang(timeout),
        };
        let (verdict, usable) = loop {
            let fatal = match worker.next_event() {
                Event::Reply(Reply::Diverged(divergence)) => {
                    early = Some(divergence);
                    continue;
                }
                Event::Reply(Reply::Remark(remark)) => {
                    trial.remark.get_or_insert(remark);
                    continue;
                }
                Event::Reply(Reply::Observed(outputs)) => {
                    trial.outputs = outputs;
                    continue;
                }
                Event::Reply(Reply::Ran { verdict, spent }) => break (Ok(verdict), !spent),
                Event::Quiet(_) if interrupt::requested() => {
                    break (Ok(Verdict::Inconclusive("interrupted".into())), false);
                }
                Event::Quiet(stall)
                    if is_hang(stall)
                        || early.is_some() && !careful && stall.length > Duration::from_millis(200) =>
                {
                    trial.busy = stall.busy && early.is_none();
                    worker.end_hang()
                }
                Event::Reply(_) | Event::Quiet(_) => continue,
                Event::Crashed(crash) => crash,
                Event::Lost { reason, own_fault: true } => return Err(OpenError::Unavailable(reason).into()),
                Event::Lost { reason, .. } if careful => break (Ok(Verdict::Inconclusive(reason)), false),
                Event::Lost { reason, .. } => break (Err(reason), false),
            };
            // What a divergence leads to says less than the divergence, but a careful run must hear of it.
            break (Ok(Verdict::Diverges(Box::new(early.filter(|_| !careful).unwrap_or(fatal)))), false);
        };
        trial.passes += worker.current();
        (self.is_used, trial.ended_worker) = (true, !usable);
        if !usable {
            self.retire();
        }
        Ok(verdict.map(|verdict| trial.verdict = verdict))
    }

    /// Goes on after each divergence, until there are `hits` of them or the passes or time run out.
    pub fn tally(
        &mut self,
        case: &Case,
        passes: u64,
        hits: u64,
        time: Duration,
        patience: Patience,
    ) -> anyhow::Result<Tally> {
        let (mut tally, start) = (
            Tally { verdict: Verdict::Agrees, passes: 0, hits: 0, log: String::new(), remark: None },
            Instant::now(),
        );
        while tally.passes < passes && tally.hits < hits && (tally.passes == 0 || start.elapsed() < time) {
            let trial =
                self.trial(case, passes - tally.passes, time.saturating_sub(start.elapsed()), patience)?;
            tally.passes += trial.passes;
            tally.remark = tally.remark.or(trial.remark);
            let (diverges, agrees) = (trial.verdict.divergence().is_some(), trial.verdict == Verdict::Agrees);
            tally.hits += u64::from(diverges);
            if tally.verdict == Verdict::Agrees && !agrees {
                (tally.verdict, tally.log) = (trial.verdict, self.log());
            }
            // Each further hang would cost the whole timeout again.
            let hung = matches!(patience, Patience::Full)
                && tally.verdict.divergence().is_some_and(|found| found.symptom.is_stall());
            if hung || !diverges && !agrees {
                break;
            }
        }
        Ok(tally)
    }
}

/// Says more of a crash or hang than the supervisor could without the trace.
pub fn place(trace: &Trace, divergence: &mut Divergence) {
    let Ok(plan) = validate(trace) else { return };
    divergence.step = divergence.step.min(plan.step_count().saturating_sub(1));
    if divergence.symptom == Symptom::Hang
        && let Some((_, step)) = plan.steps().nth(divergence.step)
        && let Op::Await(id) = step.op
        && plan.objects.actor(id).is_some_and(|actor| actor.role != Role::Thread)
    {
        let missing = Divergence::new(
            divergence.step,
            Symptom::CallbackMissing,
            format!("a call of {}", plan.objects.name(id)),
            &divergence.actual,
        );
        let is_destructor =
            plan.objects.actor(id).is_some_and(|actor| matches!(actor.role, Role::Destructor { .. }));
        *divergence = Divergence { rule: if is_destructor { Rule::Rel3 } else { missing.rule }, ..missing }
            .blaming(plan.creator(id));
    }
}

//! The supervisor's side of one worker process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use std::process::{Child, Command};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use super::Launch;
use super::process::{self, Usage};
use super::protocol::{self, Board, Reply, Request, SharedBoard};
use super::serve::{BOARD_FD, OWN_FAULT, WORKER_ARGUMENT};
use crate::device::crash::DUMP_SIGNAL;
use crate::device::{DeviceInfo, OpenError};

use crate::verdict::{Divergence, Symptom};

const TICK: Duration = Duration::from_millis(10);
/// How much of the end of a worker's output is kept.
const LOG_BYTES: usize = 16 << 10;

/// The signals by which a process ends through its own doing.
const FAULTS: [i32; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGTRAP, libc::SIGFPE, libc::SIGSYS];

pub enum Event {
    Reply(Reply),
    /// Nothing yet.
    Quiet(Stall),
    Crashed(Divergence),
    /// It was killed from outside, or failed by a fault of ours: nothing to hold against the driver.
    Lost {
        reason: String,
        own_fault: bool,
    },
}

/// For how long no step has started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stall {
    pub length: Duration,
    /// The worker has been using the processor, or waiting for it, in the latter part of that time.
    pub busy: bool,
    pub preparing: bool,
}

impl Stall {
    pub fn is_hang(&self, timeout: Duration) -> bool {
        self.length >= if self.busy || self.preparing { timeout.saturating_mul(10) } else { timeout }
    }
}

pub struct Worker {
    child: Child,
    socket: UnixStream,
    replies: Receiver<Reply>,
    board: SharedBoard,
    log: Arc<Mutex<VecDeque<u8>>>,
    timeout: Duration,
    max_resident_bytes: u64,
    info: Option<DeviceInfo>,
    beats: u64,
    stall: Stall,
    /// The processor ticks at the last look, and the length of the stall when it was last seen busy.
    ticks: u64,
    last_busy: Duration,
}

impl Worker {
    /// Starts a worker, which opens its device while the caller goes on.
    pub fn spawn(launch: &Launch) -> anyhow::Result<Worker> {
        Worker::start(launch, &Request::Open(launch.selection.clone()))
    }

    pub(super) fn start(launch: &Launch, first: &Request) -> anyhow::Result<Worker> {
        let mut worker = Worker::fork(launch)
            .map_err(|error| OpenError::Unavailable(format!("cannot start a worker process: {error}")))?;
        worker.send(first);
        Ok(worker)
    }

    fn fork(launch: &Launch) -> io::Result<Worker> {
        // SAFETY: the name is a string, and a descriptor that this call returns has no other owner.
        let memory = unsafe {
            let descriptor = libc::memfd_create(c"clshake".as_ptr(), libc::MFD_CLOEXEC);
            if descriptor < 0 { Err(io::Error::last_os_error()) } else { Ok(File::from_raw_fd(descriptor)) }
        }?;
        let (board, descriptor) = (SharedBoard::map(&memory)?, memory.as_raw_fd());
        let ((socket, theirs), (mut output, writer)) = (UnixStream::pair()?, io::pipe()?);
        let mut command = Command::new(&launch.program);
        command.arg(WORKER_ARGUMENT).envs(launch.environment.iter().cloned());
        // A group of its own keeps Ctrl-C from reaching it.
        command.stdin(OwnedFd::from(theirs)).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let batch = launch.batch;
        // SAFETY: the closure makes only system calls that are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                // Crashes are routine here, and a core file each would fill the disk.
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                if batch {
                    libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
                }
                let passed =
                    libc::dup2(descriptor, BOARD_FD) >= 0 && libc::fcntl(BOARD_FD, libc::F_SETFD, 0) >= 0;
                if passed { Ok(()) } else { Err(io::Error::last_os_error()) }
            });
        }
        let child = command.spawn()?;

        let ((sender, replies), mut input) = (mpsc::channel(), socket.try_clone()?);
        std::thread::spawn(move || {
            while protocol::receive(&mut input).is_ok_and(|reply| sender.send(reply).is_ok()) {}
        });
        let log: Arc<Mutex<VecDeque<u8>>> = Arc::default();
        let kept = log.clone();
        std::thread::spawn(move || {
            let mut chunk = vec![0; LOG_BYTES];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                let excess = (kept.len() + length).saturating_sub(LOG_BYTES);
                kept.drain(..excess);
                kept.extend(&chunk[..length]);
            }
        });
        let (timeout, stall, last_busy) = (launch.timeout, Stall::default(), Duration::ZERO);
        Ok(Worker {
            child,
            socket,
            replies,
            board,
            log,
            timeout,
            max_resident_bytes: launch.max_resident_bytes,
            info: None,
            beats: 0,
            stall,
            ticks: 0,
            last_busy,
        })
    }

    /// Waits until the device is open.
    pub fn ready(&mut self) -> anyhow::Result<&DeviceInfo> {
        if self.info.is_none() {
            self.info = self.devices()?.pop();
        }
        self.info.as_ref().ok_or_else(|| OpenError::Unavailable("the worker opened no device".into()).into())
    }

    pub(super) fn devices(&mut self) -> anyhow::Result<Vec<DeviceInfo>> {
        let failure = loop {
            match self.next_event() {
                Event::Reply(Reply::Devices(devices)) => return Ok(devices?),
                Event::Quiet(_) if crate::interrupt::requested() => break "interrupted".into(),
                // Start-up loads large libraries, so a short timeout is not held against it.
                Event::Quiet(stall) if stall.is_hang(self.timeout.max(Duration::from_secs(2))) => {
                    break "the driver hangs in start-up".into();
                }
                Event::Reply(_) | Event::Quiet(_) => {}
                Event::Crashed(crash) => break format!("the driver crashes in start-up: {}", crash.actual),
                Event::Lost { reason, .. } => break reason,
            }
        };
        Err(OpenError::Unavailable(format!("{failure}\n{}", self.log()).trim_end().into()).into())
    }

    pub fn board(&self) -> &Board {
        &self.board
    }

    /// A worker that cannot be written to has died, which the next event tells.
    pub fn send(&mut self, request: &Request) {
        self.stall = Stall::default();
        _ = protocol::send(&mut self.socket, request);
    }

    /// Waits a few milliseconds at most.
    pub fn next_event(&mut self) -> Event {
        let start = Instant::now();
        match self.replies.recv_timeout(TICK) {
            Ok(reply) => Event::Reply(reply),
            Err(RecvTimeoutError::Disconnected) => self.autopsy(),
            // Time in which this process did not run, as after Ctrl-Z, is not counted.
            Err(RecvTimeoutError::Timeout) => self.watch(start.elapsed().min(10 * TICK)),
        }
    }

    fn watch(&mut self, elapsed: Duration) -> Event {
        let beats = self.board.progress.beats();
        if std::mem::replace(&mut self.beats, beats) != beats || self.stall.length.is_zero() {
            (self.stall.length, self.last_busy) = (Duration::from_nanos(1), Duration::ZERO);
            return Event::Quiet(Stall::default());
        }
        self.stall.length += elapsed;
        let Usage { ticks, runnable, resident_bytes } = self.usage();
        if resident_bytes > self.max_resident_bytes {
            let reason = format!(
                "the driver took over {} of memory in one step, and its worker was ended",
                ByteSize(self.max_resident_bytes)
            );
            return Event::Lost { reason, own_fault: false };
        }
        let advanced = std::mem::replace(&mut self.ticks, ticks) < ticks;
        if runnable && (advanced || self.usage().runnable) {
            self.last_busy = self.stall.length;
        }
        let recent = (self.stall.length / 2).min(5 * TICK);
        Event::Quiet(Stall {
            length: self.stall.length,
            busy: self.stall.length - self.last_busy < recent,
            preparing: self.board.progress.is_preparing(),
        })
    }

    pub fn usage(&self) -> Usage {
        process::usage(self.child.id())
    }

    pub fn open_files(&self) -> u64 {
        process::open_files(self.child.id())
    }

    fn autopsy(&mut self) -> Event {
        let status = match self.child.wait() {
            Ok(status) => status,
            Err(error) => {
                return Event::Lost { reason: format!("cannot wait for a worker: {error}"), own_fault: true };
            }
        };
        let name = |signal| {
            signal_hook::low_level::signal_name(signal)
                .map_or_else(|| format!("signal {signal}"), str::to_owned)
        };
        let cause = match (status.signal(), status.code()) {
            (Some(signal), _) if !FAULTS.contains(&signal) => {
                return Event::Lost {
                    reason: format!("a worker was ended from outside, by {}", name(signal)),
                    own_fault: false,
                };
            }
            (_, Some(OWN_FAULT)) => {
                return Event::Lost {
                    reason: format!("a fault of clshake's own:\n{}", self.log()),
                    own_fault: true,
                };
            }
            (Some(signal), _) => name(signal),
            (None, code) => format!("exit status {}", code.unwrap_or(0)),
        };
        // A sanitizer's summary says more than the signal or status with which it ends the process.
        let log = self.log();
        // Compilers abort when they cannot write their caches.
        if log.contains("No space left on device") || log.contains("Disk quota exceeded") {
            return Event::Lost {
                reason: format!("the driver has run out of disk space:\n{}", log.trim_end()),
                own_fault: false,
            };
        }
        let summary = log.lines().find_map(|line| line.strip_prefix("SUMMARY: "));
        let (cause, actual) = match summary {
            Some(summary) => (summary.split(' ').take(2).collect::<Vec<_>>().join(" "), summary.to_owned()),
            None => (cause.clone(), format!("the end of the process by {cause}")),
        };
        Event::Crashed(self.here(Symptom::Crash { cause }, "the call to return", actual))
    }

    fn here(&self, symptom: Symptom, expected: &str, actual: String) -> Divergence {
        Divergence {
            frames: self.board.frames(),
            ..Divergence::new(self.board.progress.step().unwrap_or(0), symptom, expected, actual)
        }
    }

    /// What it would mean if the current stall never ended.
    pub fn as_hang(&self) -> Divergence {
        let length = humantime::format_duration(Duration::from_millis(
            self.stall.length.as_millis() as u64 / 100 * 100,
        ));
        self.here(Symptom::Hang, "the step to end", format!("no progress for {length}"))
    }

    /// Gives way to other processes, for good.
    pub fn yield_processor(&self) {
        // SAFETY: the child has not been waited for, so its group is still its own.
        unsafe { libc::setpriority(libc::PRIO_PGRP, self.child.id(), 19) };
    }

    /// Ends a hung worker, and takes the backtrace of its main thread.
    pub fn end_hang(&mut self) -> Divergence {
        let pid = self.child.id();
        // SAFETY: the child has not been waited for, so its id is still its own.
        unsafe { libc::syscall(libc::SYS_tgkill, pid, pid, DUMP_SIGNAL) };
        _ = self.replies.recv_timeout(20 * TICK);
        self.as_hang()
    }

    /// The end of what the driver has printed, and what its error callback has said.
    pub fn log(&self) -> String {
        // The output of a dead worker is complete once its reader has let go.
        let deadline = Instant::now() + 2 * TICK;
        while Arc::strong_count(&self.log) > 1 && Instant::now() < deadline {
            std::thread::sleep(TICK / 10);
        }
        String::from_utf8_lossy(self.log.lock().unwrap_or_else(PoisonError::into_inner).make_contiguous())
            .into_owned()
    }

    pub fn clear_log(&self) {
        self.log.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    pub fn current(&self) -> u64 {
        self.board.current.load(Relaxed)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            // SAFETY: the child is alive and leads its own group, which holds only it and its children.
            unsafe { libc::killpg(self.child.id() as i32, libc::SIGKILL) };
            _ = self.child.wait();
        }
    }
}

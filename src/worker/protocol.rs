//! What a supervisor and its worker tell each other: messages over a socket, and a page of shared memory
//! that is kept current with no round trip and survives the worker's death.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::time::Duration;

use memmap2::MmapMut;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::campaign::{Shard, Stats};
use crate::device::{DeviceInfo, OpenError, Outputs, Progress, Selection};
use crate::file::binary::{from_bytes, to_bytes};
use crate::generate::Options;
use crate::trace::Trace;
use crate::trigger::Steering;
use crate::verdict::{Divergence, Frame, Verdict};

#[derive(Serialize, Deserialize)]
pub enum Request {
    List(Selection),
    Open(Selection),
    /// Runs a trace again and again, up to the first pass that does not agree.
    Run {
        trace: Trace,
        passes: u64,
        time: Duration,
        /// Whether to make sure that recorded kernels do not vary by themselves.
        thorough: bool,
    },
    /// Asks what its recorded kernels write when commands run one at a time.
    Observe(Trace),
    /// Runs each trace once, for the state that it leaves behind.
    Warm(Vec<Trace>),
    Fuzz(Batch),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    pub options: Options,
    pub seed: u64,
    pub shard: Shard,
    /// Among the traces of the shard.
    pub positions: Range<u64>,
    pub steering: Steering,
    pub with_stats: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Devices(Result<Vec<DeviceInfo>, OpenError>),
    /// Sent at once, before the run goes on.
    Diverged(Divergence),
    /// A difference that is no divergence.
    Remark(String),
    Observed(Outputs),
    /// A spent worker takes no more requests.
    Ran {
        verdict: Verdict,
        spent: bool,
    },
    Fuzzed(Box<BatchEnd>),
}

#[derive(Serialize, Deserialize)]
pub struct BatchEnd {
    /// The first trace that was not run.
    pub next: u64,
    /// That of the last trace that was.
    pub verdict: Verdict,
    pub spent: bool,
    /// How many traces were steered round each known finding.
    pub avoided: Vec<u64>,
    pub stats: Option<Stats>,
    /// In use on the C heap.
    pub heap_bytes: u64,
}

pub fn send(socket: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = to_bytes(message);
    socket.write_all(&[&(body.len() as u32).to_le_bytes()[..], &body].concat())
}

pub fn receive<T: DeserializeOwned>(socket: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut body = Vec::new();
    socket.take(u32::from_le_bytes(length).into()).read_to_end(&mut body)?;
    from_bytes(&body).map_err(io::Error::other)
}

#[repr(C)]
pub struct Board {
    pub progress: Progress,
    /// The position of the generated trace under way, or the passes made so far.
    pub current: AtomicU64,
    /// Totals of the traces that were run and judged.
    pub traces: AtomicU64,
    pub commands: AtomicU64,
    /// Set by the supervisor to end a batch early.
    pub pause: AtomicBool,
    backtrace_length: AtomicUsize,
    backtrace: [AtomicU8; 8192],
}

impl Board {
    /// Adds a line of the form `module offset symbol`. It neither allocates nor locks.
    pub fn add_frame(&self, module: &[u8], offset: usize, symbol: &[u8]) {
        let digits: [u8; 16] =
            std::array::from_fn(|place| b"0123456789abcdef"[offset >> (60 - 4 * place) & 15]);
        for &byte in
            [module, b"\t", &digits, b"\t", &symbol[..symbol.len().min(160)], b"\n"].into_iter().flatten()
        {
            if let Some(slot) = self.backtrace.get(self.backtrace_length.fetch_add(1, Relaxed)) {
                slot.store(byte, Relaxed);
            }
        }
    }

    /// The frames below the signal handler's own.
    pub fn frames(&self) -> Vec<Frame> {
        let bytes: Vec<u8> = self
            .backtrace
            .iter()
            .take(self.backtrace_length.load(Relaxed))
            .map(|byte| byte.load(Relaxed))
            .collect();
        let parse = |line: &str| {
            let [module, offset, symbol] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
            let symbol = Some(symbol.to_owned()).filter(|symbol| !symbol.is_empty());
            Some(Frame { module: module.into(), offset: u64::from_str_radix(offset, 16).ok()?, symbol })
        };
        String::from_utf8_lossy(&bytes)
            .lines()
            .filter_map(parse)
            .skip_while(|frame| frame.module == "clshake")
            .skip(1)
            .collect()
    }
}

pub struct SharedBoard(MmapMut);

impl SharedBoard {
    pub fn map(file: &File) -> io::Result<SharedBoard> {
        file.set_len(size_of::<Board>() as u64)?;
        // SAFETY: the file has no name, and both processes that hold it use it only as a `Board`.
        Ok(SharedBoard(unsafe { MmapMut::map_mut(file) }?))
    }
}

impl Deref for SharedBoard {
    type Target = Board;

    fn deref(&self) -> &Board {
        // SAFETY: the mapping is page-aligned and large enough, and a `Board` is all atomics that start at zero.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

//! What a run of a trace on a device came to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::rule::Rule;
use crate::trace::Api;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Agrees,
    Diverges(Box<Divergence>),
    /// The device lacks something that the trace needs.
    Unsupported(String),
    /// The driver ran out of resources, or something else kept the run from proving anything.
    Inconclusive(String),
}

impl Verdict {
    pub fn divergence(&self) -> Option<&Divergence> {
        if let Verdict::Diverges(divergence) = self { Some(divergence) } else { None }
    }
}

/// The first point at which a driver departed from the spec.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Divergence {
    pub step: usize,
    pub symptom: Symptom,
    pub rule: Rule,
    pub expected: String,
    pub actual: String,
    /// The step most to do with it: the command that should have written the bytes, or whose event is wrong.
    pub culprit: Option<usize>,
    /// For a crash or hang, the innermost first.
    pub frames: Vec<Frame>,
}

impl Divergence {
    pub fn new(step: usize, symptom: Symptom, expected: impl ToString, actual: impl ToString) -> Divergence {
        let (rule, expected, actual) = (symptom.rule(), expected.to_string(), actual.to_string());
        Divergence { step, symptom, rule, expected, actual, culprit: None, frames: Vec::new() }
    }

    pub fn blaming(self, culprit: Option<usize>) -> Divergence {
        Divergence { culprit, ..self }
    }

    /// Whether it is a crash or a hang, or could be how a driver tells of a fault on the device.
    pub fn may_be_device_fault(&self) -> bool {
        use cl3::layer::{CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_INVALID_COMMAND_QUEUE};
        match self.symptom {
            Symptom::Refused { call: Api::clFinish | Api::clFlush | Api::clWaitForEvents, .. }
            | Symptom::Refused {
                code: CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST | CL_INVALID_COMMAND_QUEUE | ..=-1000,
                ..
            }
            | Symptom::BadStatus
            | Symptom::CallbackArgument => true,
            _ => self.symptom.is_crash() || self.symptom.is_stall(),
        }
    }

    /// The innermost frames that are the driver's own.
    pub fn top_frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter().filter(|frame| !frame.is_runtime()).take(2)
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "step {} breaks {}: expected {}; got {}",
            self.step, self.rule, self.expected, self.actual
        )
    }
}

/// A kind of failure. Two runs fail in the same way if these are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    WrongBytes,
    Refused {
        call: Api,
        code: i32,
    },
    /// An invalid call was not refused with its listed code.
    NotRefused {
        call: Api,
        code: i32,
    },
    /// A call reported success but gave no object, event or pointer.
    NoResult {
        call: Api,
    },
    StartedEarly,
    NotComplete,
    StatusRose,
    /// An event was complete while one of its prerequisites was not.
    Overtook,
    BadStatus,
    WrongInfo {
        parameter: String,
    },
    Timestamps,
    MappedPointer,
    MappedPitch,
    CallbackEarly,
    CallbackArgument,
    CallbackRepeated,
    CallbackMissing,
    DestructorOrder,
    Crash {
        cause: String,
    },
    Hang,
    /// Recorded kernels give other bytes than they do when each command is finished before the next.
    OrderMatters,
    /// Recorded kernels whose results are exact give other bytes than in the recording, or on the reference.
    OtherResult,
}

impl Symptom {
    /// The broad class, as `finding.json` gives it.
    pub fn kind(&self) -> &'static str {
        use Symptom::*;
        match self {
            WrongBytes | OrderMatters | OtherResult => "bytes",
            Refused { .. } | NotRefused { .. } | NoResult { .. } => "return-code",
            StartedEarly | NotComplete | StatusRose | Overtook | BadStatus => "status",
            WrongInfo { .. } => "query",
            Timestamps => "timestamps",
            MappedPointer | MappedPitch => "mapping",
            CallbackEarly | CallbackArgument | CallbackRepeated | CallbackMissing | DestructorOrder => {
                "callback"
            }
            Crash { .. } => "crash",
            Hang => "hang",
        }
    }

    fn rule(&self) -> Rule {
        use Symptom::*;
        match self {
            WrongBytes | OtherResult => Rule::Data,
            Refused { code: cl3::layer::CL_MEM_COPY_OVERLAP, call } if call.name().contains("Image") => {
                Rule::Img4
            }
            Refused { code: cl3::layer::CL_MEM_COPY_OVERLAP, .. } => Rule::Buf3,
            Refused { .. } | NoResult { .. } | Crash { .. } => Rule::Api1,
            NotRefused { .. } => Rule::Err1,
            StartedEarly | OrderMatters => Rule::Ord1,
            NotComplete => Rule::Ord3,
            StatusRose | Overtook | BadStatus => Rule::Evt1,
            WrongInfo { .. } => Rule::Evt8,
            Timestamps => Rule::Evt7,
            MappedPointer => Rule::Map5,
            MappedPitch => Rule::Img5,
            CallbackEarly | CallbackArgument | CallbackRepeated | CallbackMissing => Rule::Evt5,
            DestructorOrder => Rule::Rel3,
            Hang => Rule::Ord8,
        }
    }

    /// Whether it shows as a step that never ends.
    pub fn is_stall(&self) -> bool {
        matches!(self, Symptom::Hang | Symptom::CallbackMissing)
    }

    pub fn is_crash(&self) -> bool {
        matches!(self, Symptom::Crash { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// The file name of the library, without its folder.
    pub module: String,
    pub offset: u64,
    pub symbol: Option<String>,
}

impl Frame {
    /// Whether it lies in the C or C++ runtime, the ICD loader or clshake, which say little of a bug.
    fn is_runtime(&self) -> bool {
        let prefixes =
            ["libc.", "libc-", "libpthread", "libstdc++", "libgcc", "ld-", "linux-vdso", "libOpenCL."];
        self.module.is_empty()
            || self.module == "clshake"
            || prefixes.iter().any(|prefix| self.module.starts_with(prefix))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}+{:#x}", self.module, self.offset)?;
        self.symbol.iter().try_for_each(|symbol| write!(out, " {symbol}"))
    }
}

/// The name of an OpenCL return code.
pub fn code_name(code: i32) -> String {
    match opencl3::error_codes::error_text(code) {
        name if name.starts_with("CL_") => name.to_owned(),
        _ => format!("code {code}"),
    }
}

pub fn status_name(status: i32) -> String {
    let names = ["CL_COMPLETE", "CL_RUNNING", "CL_SUBMITTED", "CL_QUEUED"];
    usize::try_from(status)
        .ok()
        .and_then(|index| names.get(index))
        .map_or_else(|| format!("status {status}"), |name| (*name).to_owned())
}

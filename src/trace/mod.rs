//! The trace: a whole OpenCL host program as plain data. Nothing here knows a driver.
//!
//! These types are the file format. Adding an enum variant at the end keeps old files readable; any
//! other change needs a new format version and a migration.

mod api;
mod blob;
mod command;
mod data;
mod foreign;
mod image;
mod kernel;
mod memory;
mod op;
mod references;
mod strided;

pub use api::Api;
pub(crate) use api::with_core_functions;
pub use blob::Blob;
pub(crate) use blob::sharing;
pub use command::{Command, Enqueue, Form, MapMode, NdRange, Place, TransferCall};
pub use data::Data;
pub use foreign::{CodeForm, ForeignProgram, Qualifier, Signature};
pub use image::{ChannelOrder, ChannelType, Format, ImageKind, ImageSpec};
pub use kernel::{Argument, Function, KernelOrigin, Parameter, Scalar, Source};
pub use memory::{Access, HostAccess, HostUse, MemFlags, Pointer, Span};
pub use op::{Flaw, Op, Stage};
pub use strided::Strided;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::file::{limits, omit};

/// Names one object, event, thread or callback of a trace. All kinds share one number space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Id(pub u32);

impl Id {
    /// The thread that starts the program.
    pub const MAIN: Id = Id(0);
    /// The context that exists before the first step.
    pub const CONTEXT: Id = Id(1);
    /// The lowest id that a step may define.
    pub const FIRST: Id = Id(2);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub type Ids = SmallVec<[Id; 4]>;

/// One action of one thread or callback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    #[serde(default, skip_serializing_if = "omit::default")]
    pub by: Id,
    pub op: Op,
}

impl From<Op> for Step {
    fn from(op: Op) -> Step {
        Step { by: Id::MAIN, op }
    }
}

/// The devices of every context in a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Devices {
    /// The selected device alone.
    #[default]
    One,
    /// Two sub-devices of the selected device.
    Halves,
    /// The selected device and another of the same kind on its platform.
    Pair,
}

impl Devices {
    pub fn count(self) -> u8 {
        if self == Devices::One { 1 } else { 2 }
    }
}

/// A host program. Whatever its steps leave open is closed by the epilogue of its
/// [`Plan`](crate::validate::Plan).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trace {
    #[serde(default, skip_serializing_if = "omit::default")]
    pub devices: Devices,
    #[serde(deserialize_with = "limits::counted")]
    pub steps: Vec<Step>,
}

impl Trace {
    /// The number of `clEnqueue*` calls and recorded commands.
    pub fn commands(&self) -> usize {
        self.steps.iter().filter(|step| step.op.inner().command().is_some()).count()
    }

    /// The number of `clEnqueue*` calls before the closing read-backs.
    pub fn generated_commands(&self) -> usize {
        let body = self.steps.iter().take_while(|step| !matches!(step.op, Op::Closing));
        body.filter(|step| matches!(step.op.inner(), Op::Enqueue(_))).count()
    }

    /// Whether running it would run a recorded program's code.
    pub fn has_foreign_kernels(&self) -> bool {
        self.foreign_programs().next().is_some()
    }

    pub fn foreign_programs(&self) -> impl Iterator<Item = &ForeignProgram> {
        self.steps.iter().filter_map(|step| {
            if let Op::ForeignProgram { program, .. } = &step.op { Some(&**program) } else { None }
        })
    }

    /// Whether it holds bytes that a recorded program supplied or read.
    pub fn has_foreign_data(&self) -> bool {
        self.steps.iter().any(|step| {
            matches!(step.op, Op::SetBytes { .. }) || matches!(step.op.data(), Some(Data::Blob(_)))
        })
    }

    /// The calls that a recording lacks.
    pub fn unrecorded(&self) -> impl Iterator<Item = &str> {
        self.steps
            .iter()
            .filter_map(|step| if let Op::Unrecorded(call) = &step.op { Some(call.as_str()) } else { None })
    }

    /// An id above all that the steps define.
    pub fn unused_id(&self) -> Id {
        let highest = self.steps.iter().flat_map(|step| step.op.inner().defines()).max();
        highest.map_or(Id::FIRST, |id| Id(id.0.saturating_add(1)).max(Id::FIRST))
    }
}

/// What a trace file holds: a trace and how to run it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// The device that showed a divergence, and the default for replaying it.
    pub device: Option<String>,
    /// How many passes a plain replay makes.
    pub repeat: u32,
    /// Traces that must run first, in the same process.
    #[serde(deserialize_with = "limits::counted")]
    pub history: Vec<Trace>,
    pub trace: Trace,
}

impl Case {
    /// The history, then the trace.
    pub fn traces(&self) -> impl Iterator<Item = &Trace> {
        self.history.iter().chain([&self.trace])
    }
}

impl From<Trace> for Case {
    fn from(trace: Trace) -> Case {
        Case { device: None, repeat: 1, history: Vec::new(), trace }
    }
}

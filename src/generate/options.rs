//! What users can switch on and off.

use enumset::{EnumSet, EnumSetType, enum_set};
use serde::{Deserialize, Serialize};

use crate::profile::{Capability, Profile};

#[derive(Debug, Serialize, Deserialize, EnumSetType, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[enumset(serialize_repr = "list")]
pub enum Feature {
    /// Reads to the host. Closing read-backs are made regardless
    Read,
    /// Writes from the host
    Write,
    Copy,
    Fill,
    /// Rect reads, writes and copies
    Rect,
    Map,
    Migrate,
    Kernels,
    Markers,
    Barriers,
    /// More than one queue
    Queues,
    OutOfOrder,
    Profiling,
    SubBuffers,
    /// USE_HOST_PTR and ALLOC_HOST_PTR
    HostPtr,
    /// Kernel and host access flags
    AccessFlags,
    /// Commands held behind user events
    UserEvents,
    /// Retaining and releasing while work is in flight
    Release,
    /// Contexts, programs and kernels that the trace makes itself
    OwnObjects,
    /// clGet*Info calls
    Queries,
    Images,
    /// Event and destructor callbacks
    Callbacks,
    Threads,
    /// A mapping as the host side of a transfer
    MappedTransfers,
    Svm,
    CommandBuffers,
    /// Sub-devices, or two devices, in one context
    MultiDevice,
    /// Calls with one fault, which must be refused
    InvalidCalls,
}

impl Feature {
    /// The features that are kinds of command. The rest are kinds of object or of context for them.
    pub const COMMANDS: EnumSet<Feature> = enum_set!(
        Feature::Read
            | Feature::Write
            | Feature::Copy
            | Feature::Fill
            | Feature::Rect
            | Feature::Map
            | Feature::Migrate
            | Feature::Kernels
            | Feature::Markers
            | Feature::Barriers
    );

    pub fn offered_by(profile: &Profile) -> EnumSet<Feature> {
        let offered = |feature: &Feature| match feature {
            Feature::Kernels => profile.has(Capability::Kernels),
            Feature::OutOfOrder => profile.has(Capability::OutOfOrder),
            Feature::Images => profile.has_images(),
            Feature::Svm => profile.has(Capability::CoarseSvm),
            Feature::CommandBuffers => profile.has(Capability::CommandBuffers),
            Feature::MultiDevice => profile.has(Capability::Halves) || profile.has(Capability::Pair),
            _ => true,
        };
        EnumSet::all().iter().filter(offered).collect()
    }
}

/// Programs that the spec neither allows nor bans. What they find is not a proven violation.
#[derive(Debug, Serialize, Deserialize, EnumSetType, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[enumset(serialize_repr = "list")]
pub enum Grey {
    /// User events set to an error (G-4)
    FailedEvents,
    /// Unordered transfers to disjoint bytes of one buffer (G-7)
    DisjointWrites,
    /// Rects whose last byte fits, but not their padding (G-9)
    TightRects,
    /// Blocking on a command that must overtake a held one (G-3)
    Overtaking,
    /// Host writes between a gated enqueue and its gate (G-16)
    LateHostWrites,
    /// Flushing another queue only after its dependant is enqueued (G-2)
    LateFlush,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub features: EnumSet<Feature>,
    pub grey: EnumSet<Grey>,
    /// The largest memory object.
    pub max_bytes: u32,
}

impl Options {
    pub const MAX_BYTES: u32 = 32 << 20;

    /// Applies `--only` and `--without`. A list that names no kind of command keeps them all.
    pub fn selecting(self, only: &[Feature], without: &[Feature]) -> Options {
        let set = |features: &[Feature]| features.iter().copied().collect::<EnumSet<_>>();
        let only = match set(only) {
            only if only.is_empty() => EnumSet::all(),
            only if only.is_disjoint(Feature::COMMANDS) => only | Feature::COMMANDS,
            only => only,
        };
        Options { features: (self.features & only) - set(without), ..self }
    }

    /// Refuses a selection that leaves nothing to enqueue.
    pub fn checked(self) -> Result<Options, String> {
        let has_commands = !self.features.is_disjoint(Feature::COMMANDS);
        if has_commands {
            Ok(self)
        } else {
            Err("these features leave no kind of command to generate".into())
        }
    }

    /// Leaves out what is most likely to upset a GPU that others are using.
    pub fn careful(self) -> Options {
        let risky = Feature::Svm | Feature::InvalidCalls | Feature::MultiDevice;
        Options { features: self.features - risky, grey: EnumSet::new(), ..self }
    }
}

impl Default for Options {
    fn default() -> Options {
        Options { features: EnumSet::all(), grey: EnumSet::new(), max_bytes: Options::MAX_BYTES }
    }
}

/// Reads a size such as `4096` or `1MiB` for [`Options::max_bytes`].
pub fn parse_max_bytes(text: &str) -> Result<u32, String> {
    let bytes = text.trim().parse::<bytesize::ByteSize>()?.as_u64();
    // It is an upper bound, so one above what is ever generated does no harm.
    if bytes == 0 {
        Err("an object has at least 1 byte".into())
    } else {
        Ok(bytes.min(Options::MAX_BYTES.into()) as u32)
    }
}

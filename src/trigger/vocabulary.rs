//! What can be notable about a step. One vocabulary serves triggers, titles and fuzzer feedback.

use enumset::{EnumSet, EnumSetType, enum_set, enum_set_union};
use serde::{Deserialize, Serialize};

/// Each reads as a phrase after the name of a call; a title shows them in this order. Stored findings
/// hold these names, so none may be renamed.
#[derive(Debug, Hash, Serialize, Deserialize, EnumSetType, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[enumset(serialize_repr = "list")]
pub enum Fact {
    #[strum(to_string = "within one object")]
    SameObject,
    #[strum(to_string = "from a sub-buffer")]
    FromSubBuffer,
    #[strum(to_string = "into a sub-buffer")]
    IntoSubBuffer,
    #[strum(to_string = "of a sub-buffer")]
    SubBuffer,
    #[strum(to_string = "on a buffer that has views")]
    HasViews,
    #[strum(to_string = "on a 1D image")]
    Image1d,
    #[strum(to_string = "on a 1D buffer image")]
    Image1dBuffer,
    #[strum(to_string = "on a 1D image array")]
    Image1dArray,
    #[strum(to_string = "on a 2D image array")]
    Image2dArray,
    #[strum(to_string = "on a 3D image")]
    Image3d,
    #[strum(to_string = "on a 2D image made from a buffer")]
    ImageFromBuffer,
    #[strum(to_string = "on an image")]
    Image,
    #[strum(to_string = "with padded pitches")]
    PaddedImage,
    #[strum(to_string = "with pixels of other than 4 bytes")]
    PixelSize,
    #[strum(to_string = "with a format other than RGBA uint8")]
    OtherFormat,
    #[strum(to_string = "on SVM")]
    Svm,
    #[strum(to_string = "that is fine-grained")]
    FineGrain,
    #[strum(to_string = "with USE_HOST_PTR")]
    UseHostPtr,
    #[strum(to_string = "that is unaligned")]
    Unaligned,
    #[strum(to_string = "with ALLOC_HOST_PTR")]
    AllocHostPtr,
    #[strum(to_string = "with kernel access flags")]
    AccessFlags,
    #[strum(to_string = "with host access flags")]
    HostAccessFlags,
    #[strum(to_string = "through a mapping")]
    ThroughMapping,
    #[strum(to_string = "for writing")]
    MapWrite,
    #[strum(to_string = "with INVALIDATE_REGION")]
    MapInvalidate,
    #[strum(to_string = "to the host")]
    ToHost,
    #[strum(to_string = "with CONTENT_UNDEFINED")]
    Discard,
    #[strum(to_string = "of several objects")]
    SeveralObjects,
    #[strum(to_string = "with a pattern of 2 bytes or more")]
    Pattern2,
    #[strum(to_string = "with a pattern of 16 bytes or more")]
    Pattern16,
    #[strum(to_string = "at a source offset")]
    SourceOffset,
    #[strum(to_string = "at an offset")]
    Offset,
    #[strum(to_string = "of several rows")]
    Rows,
    #[strum(to_string = "of several slices")]
    Slices,
    #[strum(to_string = "with pitches")]
    Pitched,
    #[strum(to_string = "with zero pitches")]
    DefaultPitch,
    #[strum(to_string = "of 256 bytes or more")]
    Bytes256,
    #[strum(to_string = "of 4 KiB or more")]
    Bytes4K,
    #[strum(to_string = "of 64 KiB or more")]
    Bytes64K,
    #[strum(to_string = "of 1 MiB or more")]
    Bytes1M,
    #[strum(to_string = "with a callback")]
    WithCallback,
    #[strum(to_string = "with an offset of 2^31 or more")]
    WideOffset,
    #[strum(to_string = "with many and wide arguments")]
    ManyArguments,
    #[strum(to_string = "with no work-items")]
    NoItems,
    #[strum(to_string = "with no local size")]
    FreeLocalSize,
    #[strum(to_string = "with local memory")]
    LocalMemory,
    #[strum(to_string = "whose arguments then change")]
    ArgumentsChange,
    #[strum(to_string = "of a clone")]
    Cloned,
    #[strum(to_string = "of a NULL buffer")]
    NullArgument,
    #[strum(to_string = "for simultaneous use")]
    Simultaneous,
    #[strum(to_string = "a second time")]
    RunAgain,
    #[strum(to_string = "with a wait list")]
    WaitList,
    #[strum(to_string = "of several events")]
    SeveralEvents,
    #[strum(to_string = "of five events or more")]
    LongList,
    #[strum(to_string = "across queues")]
    CrossQueue,
    #[strum(to_string = "that waits for all before it")]
    Collects,
    #[strum(to_string = "straight after a flush")]
    AfterFlush,
    #[strum(to_string = "after another barrier")]
    AfterBarrier,
    #[strum(to_string = "behind a user event")]
    Gated,
    #[strum(to_string = "that blocks")]
    Blocking,
    #[strum(to_string = "with no event")]
    NoEvent,
    #[strum(to_string = "in an out-of-order queue")]
    OutOfOrder,
    #[strum(to_string = "in an in-order queue")]
    InOrder,
    #[strum(to_string = "in a profiling queue")]
    Profiling,
    #[strum(to_string = "on a user event")]
    UserEvent,
    #[strum(to_string = "with an error status")]
    Failed,
    #[strum(to_string = "for RUNNING or SUBMITTED")]
    EarlyStage,
    #[strum(to_string = "of a status")]
    Status,
    #[strum(to_string = "after a wait")]
    AfterWait,
    #[strum(to_string = "while commands use it")]
    InFlight,
    #[strum(to_string = "while a user event is held")]
    WhileHeld,
    #[strum(to_string = "inside a callback")]
    InCallback,
    #[strum(to_string = "from a second thread")]
    InThread,
    #[strum(to_string = "in a second context")]
    OwnContext,
    #[strum(to_string = "with two devices")]
    TwoDevices,
}

pub type Facts = EnumSet<Fact>;

impl Fact {
    /// What the plainest form of a step has. Shrinking ends with these whether or not they matter.
    pub const PLAIN: Facts =
        enum_set!(Fact::DefaultPitch | Fact::NoEvent | Fact::InOrder | Fact::NullArgument);
    pub const SIZES: Facts = enum_set!(Fact::Bytes256 | Fact::Bytes4K | Fact::Bytes64K | Fact::Bytes1M);

    /// What is often left after shrinking only because it helps a failure to show.
    pub const INCIDENTAL: Facts = enum_set_union!(
        Fact::PLAIN,
        Fact::SIZES,
        Fact::Gated,
        Fact::HasViews,
        Fact::Status,
        Fact::Offset,
        Fact::SourceOffset,
        Fact::Rows,
        Fact::Slices,
        Fact::PixelSize,
        Fact::CrossQueue,
        Fact::AfterWait
    );

    /// The facts that go without saying once this one is said.
    pub fn implies(self) -> Facts {
        use Fact::*;
        match self {
            FromSubBuffer | IntoSubBuffer => SubBuffer.into(),
            Image1d | Image1dBuffer | Image1dArray | Image2dArray | Image3d | ImageFromBuffer => Image.into(),
            PixelSize => OtherFormat.into(),
            MapInvalidate => MapWrite.into(),
            Pattern16 => Pattern2.into(),
            Bytes4K | Bytes64K | Bytes1M => {
                Fact::SIZES.iter().filter(|&smaller| (smaller as u8) < self as u8).collect()
            }
            LongList => SeveralEvents.into(),
            WideOffset => Offset.into(),
            _ => Facts::new(),
        }
    }
}

//! What a device offers and what a trace needs, as plain data.

use enumset::{EnumSet, EnumSetType};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::trace::{Format, ImageKind, ImageSpec};

#[derive(Debug, Serialize, Deserialize, strum::Display, EnumSetType)]
#[enumset(serialize_repr = "list")]
pub enum Capability {
    #[strum(to_string = "OpenCL 2.0")]
    OpenCl20,
    #[strum(to_string = "OpenCL 2.1")]
    OpenCl21,
    #[strum(to_string = "OpenCL 3.0")]
    OpenCl30,
    #[strum(to_string = "a compiler and work-groups of 64")]
    Kernels,
    #[strum(to_string = "out-of-order queues")]
    OutOfOrder,
    #[strum(to_string = "writes to 3D images")]
    Writes3d,
    #[strum(to_string = "2D images made from buffers")]
    ImageFromBuffer,
    #[strum(to_string = "coarse-grained SVM")]
    CoarseSvm,
    #[strum(to_string = "fine-grained SVM")]
    FineSvm,
    #[strum(to_string = "sub-devices")]
    Halves,
    #[strum(to_string = "a second device of the same kind")]
    Pair,
    #[strum(to_string = "a known version of cl_khr_command_buffer")]
    CommandBuffers,
    #[strum(to_string = "command buffers on out-of-order queues")]
    RecordOutOfOrder,
    #[strum(to_string = "command buffers on profiling queues")]
    RecordProfiling,
    #[strum(to_string = "command buffers on queues without profiling")]
    RecordUnprofiled,
    #[strum(to_string = "SVM commands in command buffers")]
    RecordSvm,
    #[strum(to_string = "in-order command buffers (0.9.7)")]
    RecordInOrder,
    #[strum(to_string = "simultaneous use of command buffers")]
    SimultaneousUse,
    #[strum(to_string = "a 64-bit size_t")]
    WideIds,
    #[strum(to_string = "programs in an intermediate language")]
    Il,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub capabilities: EnumSet<Capability>,
    /// Of sub-buffer origins, in bytes.
    pub alignment: u32,
    pub max_object_bytes: u64,
    /// Indexed by [`ImageKind`].
    pub images: [ImageSupport; 6],
    /// For 2D images made from buffers: the alignment of rows and of the base, in pixels.
    pub image_alignment: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImageSupport {
    pub formats: Vec<Format>,
    pub max_size: [u32; 3],
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub capabilities: EnumSet<Capability>,
    /// All sub-buffer origins, or-ed together.
    pub origins: u32,
    pub object_bytes: u32,
    pub images: SmallVec<[ImageSpec; 2]>,
    /// Row pitches and bases of 2D images made from buffers, in pixels, or-ed together.
    pub image_pitches: u32,
    /// The devices that its program binaries are for.
    pub device_names: Vec<String>,
}

impl Profile {
    /// What every full-profile OpenCL 1.2 device offers.
    pub fn portable() -> Profile {
        Profile {
            capabilities: Capability::Kernels.into(),
            alignment: 512,
            max_object_bytes: 128 << 20,
            images: Default::default(),
            image_alignment: 1,
        }
    }

    /// An imaginary device that offers everything, for work that needs no driver.
    pub fn complete() -> Profile {
        let support = ImageSupport { formats: Format::all().collect(), max_size: [2048; 3] };
        Profile {
            capabilities: EnumSet::all(),
            alignment: 128,
            images: std::array::from_fn(|_| support.clone()),
            image_alignment: 16,
            ..Profile::portable()
        }
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(capability)
    }

    pub fn image(&self, kind: ImageKind) -> &ImageSupport {
        &self.images[kind as usize]
    }

    pub fn has_images(&self) -> bool {
        self.images.iter().any(|support| !support.formats.is_empty())
    }

    /// The first thing that a trace needs and this device lacks.
    pub fn lacks(&self, needs: &Needs) -> Option<String> {
        let unsupported = |spec: &&ImageSpec| {
            let support = self.image(spec.kind);
            !support.formats.contains(&spec.format)
                || (0..3).any(|axis| spec.size[axis] > support.max_size[axis])
        };
        if let Some(capability) = (needs.capabilities - self.capabilities).iter().next() {
            Some(capability.to_string())
        } else if !needs.origins.is_multiple_of(self.alignment) {
            Some(format!("sub-buffer origins finer than this device's {} bytes", self.alignment))
        } else if u64::from(needs.object_bytes) > self.max_object_bytes {
            Some(format!("a memory object of {} bytes", needs.object_bytes))
        } else if let Some(spec) = needs.images.iter().find(unsupported) {
            Some(format!("a {:?} image of {:?} and size {:?}", spec.kind, spec.format, spec.size))
        } else if !needs.image_pitches.is_multiple_of(self.image_alignment) {
            Some(format!("image pitches finer than this device's {} pixels", self.image_alignment))
        } else {
            None
        }
    }
}

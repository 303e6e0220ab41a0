//! The built-in kernels, their parameters and their arguments.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use strum::VariantArray;

use super::{Access, Data, Id, ImageKind, Pointer};

/// One of the programs in `kernels/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    Buffers,
    Survey,
    Images,
}

macro_rules! program {
    ($file:literal) => {
        concat!(include_str!("../../kernels/common.cl"), "\n", include_str!(concat!("../../kernels/", $file)))
    };
}

impl Source {
    pub fn text(self) -> &'static str {
        match self {
            Source::Buffers => program!("buffers.cl"),
            Source::Survey => program!("survey.cl"),
            Source::Images => program!("images.cl"),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Source::Buffers => "buffers",
            Source::Survey => "survey",
            Source::Images => "images",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Function {
    Blend,
    Stamp,
    Mirror,
    AddFloat4,
    Accumulate,
    WriteId,
    Load(ImageKind),
    Store(ImageKind),
    Churn,
    Spread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// An array with one element of `bytes` for each work-item.
    Global {
        access: Access,
        bytes: u32,
        nullable: bool,
    },
    /// One word in constant memory.
    Constant,
    /// A word of local memory for each work-item of a group.
    Local,
    /// A scalar or vector of this many bytes.
    Value(u32),
    Image(Access),
}

impl Function {
    pub const MAX_PARAMETERS: usize = 10;

    pub fn all() -> impl Iterator<Item = Function> {
        use Function::*;
        let images = ImageKind::VARIANTS.iter().flat_map(|&kind| [Load(kind), Store(kind)]);
        [Blend, Stamp, Mirror, Churn, Spread, AddFloat4, Accumulate, WriteId].into_iter().chain(images)
    }

    pub fn name(self) -> &'static str {
        const LOADS: [&str; 6] =
            ["load_1d", "load_1d_buffer", "load_1d_array", "load_2d", "load_2d_array", "load_3d"];
        const STORES: [&str; 6] =
            ["store_1d", "store_1d_buffer", "store_1d_array", "store_2d", "store_2d_array", "store_3d"];
        match self {
            Function::Blend => "blend",
            Function::Stamp => "stamp",
            Function::Mirror => "mirror",
            Function::Churn => "churn",
            Function::Spread => "spread",
            Function::AddFloat4 => "add_float4",
            Function::Accumulate => "accumulate",
            Function::WriteId => "write_id",
            Function::Load(kind) => LOADS[kind as usize],
            Function::Store(kind) => STORES[kind as usize],
        }
    }

    pub fn source(self) -> Source {
        match self {
            Function::Blend | Function::Stamp | Function::Mirror | Function::Churn | Function::Spread => {
                Source::Buffers
            }
            Function::AddFloat4 | Function::Accumulate | Function::WriteId => Source::Survey,
            Function::Load(_) | Function::Store(_) => Source::Images,
        }
    }

    /// The first parameter is the only one that the kernel writes.
    pub fn parameters(self) -> &'static [Parameter] {
        use Access::*;
        use Parameter::*;
        const fn array(access: Access, bytes: u32) -> Parameter {
            Global { access, bytes, nullable: false }
        }
        const OPTIONAL_WORDS: Parameter = Global { access: ReadOnly, bytes: 4, nullable: true };
        match self {
            Function::Blend => const { &[array(ReadWrite, 4), OPTIONAL_WORDS, Value(4)] },
            Function::Stamp => const { &[array(WriteOnly, 1), Value(1), Value(2), Value(8), Value(16)] },
            Function::Mirror => const { &[array(ReadWrite, 4), Local, Local, Constant] },
            Function::Churn => {
                const WORD: Parameter = Value(4);
                const { &[array(WriteOnly, 4), WORD, WORD, WORD, WORD, WORD, WORD, Value(16), WORD, Value(64)] }
            }
            Function::Spread => const { &[array(WriteOnly, 4), Local, Local, Value(4), Value(12)] },
            Function::AddFloat4 => {
                const { &[array(WriteOnly, 16), array(ReadOnly, 16), array(ReadOnly, 16)] }
            }
            Function::Accumulate => const { &[array(ReadWrite, 4), Value(4)] },
            Function::WriteId => const { &[array(WriteOnly, 4)] },
            Function::Load(_) => const { &[array(WriteOnly, 4), Image(ReadOnly), Value(16)] },
            Function::Store(_) => &[Image(WriteOnly), Value(16), Value(4), Value(4)],
        }
    }

    /// Whether what it writes depends on what was there.
    pub fn reads_target(self) -> bool {
        matches!(self.parameters()[0], Parameter::Global { access, .. } if access.reads())
    }

    pub fn image_kind(self) -> Option<ImageKind> {
        match self {
            Function::Load(kind) | Function::Store(kind) => Some(kind),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum KernelOrigin {
    /// The kernel object that the worker keeps. A trace must set all its arguments, and cannot release it.
    #[default]
    Cached,
    /// A new kernel from the program that the worker keeps.
    New,
    /// A new kernel from a program of the trace.
    Program(Id),
    Clone(Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    Memory(Id),
    Svm(Pointer),
    /// A NULL `arg_value`.
    Null,
    /// An `arg_value` that points to a NULL handle.
    NullHandle,
    Local(u32),
    Value(Scalar),
    Sampler(Id),
}

impl Argument {
    pub fn memory(self) -> Option<Id> {
        if let Argument::Memory(memory) | Argument::Svm(Pointer { memory, .. }) = self {
            Some(memory)
        } else {
            None
        }
    }
}

/// A value passed by copy. Floating-point values are whole numbers, which are exact everywhere (KER-9).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scalar {
    Uchar(u8),
    Ushort(u16),
    Uint(u32),
    Ulong(u64),
    Uint4([u32; 4]),
    Float(i16),
    Double(i16),
    /// Sixteen words of noise, from this seed.
    Uint16(u32),
    /// A struct of three words.
    Triple([u32; 3]),
}

impl Scalar {
    pub fn bytes(self) -> SmallVec<[u8; 16]> {
        match self {
            Scalar::Uchar(value) => SmallVec::from_slice(&[value]),
            Scalar::Ushort(value) => SmallVec::from_slice(&value.to_le_bytes()),
            Scalar::Uint(value) => SmallVec::from_slice(&value.to_le_bytes()),
            Scalar::Ulong(value) => SmallVec::from_slice(&value.to_le_bytes()),
            Scalar::Uint4(values) => SmallVec::from_slice(bytemuck::bytes_of(&values)),
            Scalar::Triple(values) => SmallVec::from_slice(bytemuck::bytes_of(&values)),
            Scalar::Float(value) => SmallVec::from_slice(&f32::from(value).to_le_bytes()),
            Scalar::Double(value) => SmallVec::from_slice(&f64::from(value).to_le_bytes()),
            Scalar::Uint16(seed) => Data::Noise(seed).to_vec(64).into(),
        }
    }

    /// The bytes as four words, padded with zeros; for a wider value, its seed.
    pub fn words(self) -> [u32; 4] {
        if let Scalar::Uint16(seed) = self {
            return [seed, 0, 0, 0];
        }
        let (bytes, mut words) = (self.bytes(), [0; 4]);
        bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(&bytes);
        words
    }
}

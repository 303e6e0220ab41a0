//! Image types, formats and geometry.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::Strided;
use crate::file::omit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::VariantArray)]
pub enum ImageKind {
    D1,
    D1Buffer,
    D1Array,
    D2,
    D2Array,
    D3,
}

impl ImageKind {
    /// Whether the second axis means the same in both: layers in a 1D array, and rows otherwise.
    pub fn shares_rows_with(self, other: ImageKind) -> bool {
        (self == ImageKind::D1Array) == (other == ImageKind::D1Array)
    }

    /// How many entries of an origin count, array layers included.
    pub fn axes(self) -> usize {
        match self {
            ImageKind::D1 | ImageKind::D1Buffer => 1,
            ImageKind::D1Array | ImageKind::D2 => 2,
            ImageKind::D2Array | ImageKind::D3 => 3,
        }
    }

    pub fn has_slice_pitch(self) -> bool {
        self == ImageKind::D1Array || self.axes() == 3
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::VariantArray)]
pub enum ChannelOrder {
    R,
    Rg,
    Rgba,
    Bgra,
}

/// The channel types whose transfers and fills are bit-exact (IMG-8, G-13).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::VariantArray)]
pub enum ChannelType {
    Uint8,
    Uint16,
    Uint32,
    Int8,
    Int16,
    Int32,
    Unorm8,
    Unorm16,
    Half,
    Float,
}

impl ChannelType {
    pub fn bytes(self) -> u32 {
        match self {
            Self::Uint8 | Self::Int8 | Self::Unorm8 => 1,
            Self::Uint16 | Self::Int16 | Self::Unorm16 | Self::Half => 2,
            Self::Uint32 | Self::Int32 | Self::Float => 4,
        }
    }

    /// The value with every bit of a channel set.
    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - 8 * self.bytes())
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Uint8 | Self::Uint16 | Self::Uint32)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Format(pub ChannelOrder, pub ChannelType);

impl Format {
    /// Every device with images has this one (IMG-9).
    pub const RGBA8: Format = Format(ChannelOrder::Rgba, ChannelType::Uint8);

    pub fn all() -> impl Iterator<Item = Format> {
        let with_types = |&order| ChannelType::VARIANTS.iter().map(move |&channel| Format(order, channel));
        ChannelOrder::VARIANTS.iter().flat_map(with_types)
    }

    /// For each stored channel, its place in an RGBA colour.
    pub fn channels(self) -> &'static [usize] {
        match self.0 {
            ChannelOrder::R => &[0],
            ChannelOrder::Rg => &[0, 1],
            ChannelOrder::Rgba => &[0, 1, 2, 3],
            ChannelOrder::Bgra => &[2, 1, 0, 3],
        }
    }

    pub fn pixel_bytes(self) -> u32 {
        self.channels().len() as u32 * self.1.bytes()
    }

    /// The raw bits of a stored pixel's channels in RGBA order. Missing channels read as (0, 0, 0, 1).
    pub fn unpack(self, pixel: &[u8]) -> [u32; 4] {
        let mut color = [0, 0, 0, 1];
        for (stored, &channel) in pixel.chunks(self.1.bytes() as usize).zip(self.channels()) {
            color[channel] = stored.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        }
        color
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageSpec {
    pub kind: ImageKind,
    pub format: Format,
    /// In the order of an origin's entries (IMG-1); unused ones are 1.
    pub size: [u32; 3],
    #[serde(default, skip_serializing_if = "omit::default")]
    pub row_pitch: u32,
    #[serde(default, skip_serializing_if = "omit::default")]
    pub slice_pitch: u32,
}

impl ImageSpec {
    pub fn tight(kind: ImageKind, format: Format, size: [u32; 3]) -> ImageSpec {
        ImageSpec { kind, format, size, row_pitch: 0, slice_pitch: 0 }
    }

    /// The pixels packed with no padding.
    pub fn packed(&self) -> Strided {
        Strided::new(self.size, self.format.pixel_bytes(), 0, 0)
    }

    /// The pixels as they lie in the host memory or buffer given at creation.
    pub fn pitched(&self) -> Strided {
        let pixel = self.format.pixel_bytes();
        match self.kind {
            // Its layers are our rows, and they step by the slice pitch.
            ImageKind::D1Array => Strided::new(self.size, pixel, self.slice_pitch.max(self.row_pitch), 0),
            _ => Strided::new(self.size, pixel, self.row_pitch, self.slice_pitch),
        }
    }
}

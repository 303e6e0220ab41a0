//! The bytes of every storage, and which of them are unknown.

use std::ops::Range;

use super::{Expected, Snapshot};
use crate::trace::{ChannelType, Data, Strided};
use crate::validate::Region;

const UNKNOWN: u8 = 0xff;

#[derive(Clone, Copy)]
struct Slot {
    base: usize,
    size: usize,
    /// Only then does the slot's part of the mask mean anything.
    partly_unknown: bool,
}

/// One arena for all storages and snapshots, with a mask of the same layout.
#[derive(Default)]
pub struct Memory {
    bytes: Vec<u8>,
    mask: Vec<u8>,
    used: usize,
    slots: Vec<Slot>,
    packed: Vec<u8>,
}

impl Memory {
    pub fn reset(&mut self, sizes: &[u32]) {
        self.slots.clear();
        self.used = 0;
        for &size in sizes {
            self.slots.push(Slot { base: self.used, size: size as usize, partly_unknown: false });
            self.used += (size as usize).next_multiple_of(32);
        }
        if self.bytes.len() < self.used {
            // Fresh zeroed pages cost nothing until they are touched.
            (self.bytes, self.mask) = (vec![0; self.used * 2], vec![0; self.used * 2]);
        }
    }

    fn slot(&self, region: &Region) -> Slot {
        self.slots[region.storage.index()]
    }

    /// The region's box within the arena, as one row if it has no gaps.
    fn locate(&self, region: &Region) -> Strided {
        let shape = region.shape.shifted(self.slot(region).base as u64);
        if shape.is_contiguous() { Strided::linear(shape.start, shape.bytes()) } else { shape }
    }

    fn rows(&self, region: &Region) -> impl Iterator<Item = Range<usize>> + use<> {
        let shape = self.locate(region);
        shape.row_starts().map(move |start| start..start + shape.width as usize)
    }

    pub fn has_unknown(&self, region: &Region) -> bool {
        self.slot(region).partly_unknown && self.rows(region).any(|row| self.mask[row].contains(&UNKNOWN))
    }

    /// Brings a storage's mask into use.
    fn track(&mut self, region: &Region) {
        let slot = &mut self.slots[region.storage.index()];
        if !std::mem::replace(&mut slot.partly_unknown, true) {
            self.mask[slot.base..slot.base + slot.size].fill(0);
        }
    }

    pub fn mark(&mut self, region: &Region, unknown: bool) {
        let slot = &mut self.slots[region.storage.index()];
        if region.shape.bytes() == slot.size as u64 {
            slot.partly_unknown = unknown;
        } else if unknown {
            self.track(region);
        }
        if self.slot(region).partly_unknown {
            self.rows(region).for_each(|row| self.mask[row].fill(if unknown { UNKNOWN } else { 0 }));
        }
    }

    pub fn copy(&mut self, from: &Region, to: &Region) {
        let (mut source, mut target) = (self.locate(from), self.locate(to));
        if source.width != target.width {
            let unmerged = |region: &Region| region.shape.shifted(self.slot(region).base as u64);
            (source, target) = (unmerged(from), unmerged(to));
        }
        let copy_rows = |arena: &mut [u8]| {
            for (from, to) in source.row_starts().zip(target.row_starts()) {
                arena.copy_within(from..from + source.width as usize, to);
            }
        };
        copy_rows(&mut self.bytes);
        if self.has_unknown(from) {
            self.track(to);
            copy_rows(&mut self.mask);
        } else {
            self.mark(to, false);
        }
    }

    pub fn fill(&mut self, to: &Region, pattern: &Data, pattern_size: usize) {
        let mut rows = self.rows(to);
        let Some(first) = rows.next() else { return };
        let row = &mut self.bytes[first.clone()];
        pattern.write_to(&mut row[..pattern_size]);
        let mut filled = pattern_size;
        while filled < row.len() {
            // Doubling stops at a block that stays in the cache.
            let block = filled.min(row.len() - filled).min(1 << 14);
            row.copy_within(..block, filled);
            filled += block;
        }
        rows.for_each(|row| self.bytes.copy_within(first.clone(), row.start));
        self.mark(to, false);
    }

    /// Lets `write` set the region's bytes as if they were tightly packed. A region with no gaps shows
    /// its old bytes.
    pub fn produce(&mut self, to: &Region, unknown: bool, write: impl FnOnce(&mut [u8])) {
        let shape = self.locate(to);
        if shape.is_contiguous() {
            write(&mut self.bytes[shape.start as usize..shape.end() as usize]);
        } else {
            self.packed.resize(shape.bytes() as usize, 0);
            write(&mut self.packed);
            for (row, bytes) in self.rows(to).zip(self.packed.chunks(shape.width as usize)) {
                self.bytes[row].copy_from_slice(bytes);
            }
        }
        self.mark(to, unknown);
    }

    pub fn gather(&self, from: &Region, out: &mut Vec<u8>) {
        out.clear();
        self.rows(from).for_each(|row| out.extend_from_slice(&self.bytes[row]));
    }

    /// Forgets each floating-point channel that a device need not keep bit for bit.
    pub fn blur(&mut self, region: &Region, channel: ChannelType) {
        self.track(region);
        let width = channel.bytes() as usize;
        for at in self.rows(region).flat_map(|row| row.step_by(width)) {
            let class = match self.bytes[at..at + width] {
                [low, high] => half::f16::from_le_bytes([low, high]).classify(),
                [a, b, c, d] => f32::from_le_bytes([a, b, c, d]).classify(),
                _ => unreachable!("floating-point channels have 2 or 4 bytes"),
            };
            let mask = &mut self.mask[at..at + width];
            if class != std::num::FpCategory::Normal || mask.contains(&UNKNOWN) {
                mask.fill(UNKNOWN);
            }
        }
    }

    /// Keeps a region's bytes as they are now. Those that `is_final` need no copy.
    pub fn snapshot(&mut self, region: &Region, is_final: bool) -> Snapshot {
        let (shape, partly_unknown) = (self.locate(region), self.has_unknown(region));
        if is_final && shape.is_contiguous() {
            return Snapshot { bytes: shape.start as usize..shape.end() as usize, partly_unknown };
        }
        let bytes = self.used..self.used + shape.bytes() as usize;
        if self.bytes.len() < bytes.end {
            self.bytes.resize(bytes.end, 0);
            self.mask.resize(bytes.end, 0);
        }
        for row in self.rows(region) {
            self.bytes.copy_within(row.clone(), self.used);
            if partly_unknown {
                self.mask.copy_within(row.clone(), self.used);
            }
            self.used += row.len();
        }
        Snapshot { bytes, partly_unknown }
    }

    pub fn view(&self, snapshot: &Snapshot) -> Expected<'_> {
        let unknown = snapshot.partly_unknown.then(|| &self.mask[snapshot.bytes.clone()]);
        Expected { bytes: &self.bytes[snapshot.bytes.clone()], unknown }
    }
}

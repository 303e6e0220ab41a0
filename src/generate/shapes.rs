//! Random ranges, rects and image boxes that fit.

use super::Grey;
use super::builder::Builder;
use super::mix::Mix;
use crate::trace::{Id, ImageSpec, Place, Span, Strided};

impl Builder<'_> {
    /// From 1 to `most` bytes. A large object is there to be moved nearly whole.
    pub fn byte_count(&mut self, most: u32) -> u32 {
        let count = if most > 2 * Mix::SMALL && self.dice.percent(70) {
            most - self.dice.pick(&[0, 0, 1, 64, 1000])
        } else {
            self.dice.length(most)
        };
        self.work += u64::from(count);
        count
    }

    /// The offset and size of a run of bytes within `most`. Some are short ones that straddle a page.
    pub fn byte_run(&mut self, most: u32) -> Span {
        if most > Mix::SMALL + 1 && self.dice.one_in(6) {
            let page = self.dice.between(1, (most - 1) / Mix::SMALL) * Mix::SMALL;
            let (before, after) = (self.dice.length(128), self.dice.length((most - page).min(128)));
            return Span { offset: page - before, size: before + after };
        }
        let size = self.byte_count(most);
        Span { offset: self.dice.offset(most - size), size }
    }

    /// A region of 1 to 3 dimensions with at most `most` bytes.
    pub fn rect_region(&mut self, most: u32) -> [u32; 3] {
        // Leave room for padding and origins.
        let bytes = self.byte_count(most).div_ceil(self.dice.pick(&[1, 2, 3, 6]));
        let mut side =
            |chance: u32, most: u32| if self.dice.percent(chance) { self.dice.between(1, most) } else { 1 };
        let slices = side(60, 5.min(bytes));
        let rows = side(85, if bytes > Mix::SMALL { 300 } else { 12 }.min(bytes / slices));
        [bytes / slices / rows, rows, slices]
    }

    /// Pitches for a region, each zero, tight or padded.
    pub fn pitches(&mut self, region: [u32; 3], element: u32) -> (u32, u32) {
        let width = region[0] * element;
        let row = match self.dice.below(6) {
            0 => 0,
            1 => width,
            2 => width.next_multiple_of(self.dice.pick(&[16, 64])),
            3 => 2 * width,
            _ => width + self.dice.between(1, 8) * element,
        };
        let slice_rows = self.dice.pick(&[0, region[1], region[1] + 1, region[1] + 2]);
        (row, slice_rows * row.max(width))
    }

    /// An origin at which a rect with these pitches fits in `size` bytes, whole rows and slices included.
    pub fn rect_at(
        &mut self,
        memory: Id,
        region: [u32; 3],
        (row_pitch, slice_pitch): (u32, u32),
        size: u32,
    ) -> Option<Place> {
        let shape = Strided::new(region, 1, row_pitch, slice_pitch);
        let (row, slice) = (shape.row_pitch as u32, shape.slice_pitch as u32);
        let place = |origin| Place { memory, offset: 0, origin, row_pitch, slice_pitch };
        if self.mix.grey.contains(Grey::TightRects) && self.dice.one_in(2) {
            return Some(place([u64::from(size).checked_sub(shape.end())? as u32, 0, 0]));
        }
        let mut spare = u64::from(size).checked_sub(shape.padded_end())? as u32;
        let z = if self.dice.one_in(2) { self.dice.offset(spare / slice) } else { 0 };
        spare -= z * slice;
        let y = if self.dice.percent(70) { self.dice.offset((spare + slice) / row - region[1]) } else { 0 };
        // Mostly the box stays within its rows, but x is only a byte offset and may pass the pitch.
        let beyond = size - shape.at([0, y, z], 1).end() as u32;
        let x =
            if self.dice.one_in(3) { self.dice.offset(beyond) } else { self.dice.offset(row - region[0]) };
        Some(place([x, y, z]))
    }

    /// A place for a rect in a buffer. Tight pitches always fit.
    pub fn rect_in(&mut self, memory: Id, region: [u32; 3], size: u32) -> Place {
        let fitting = (0..3).find_map(|_| {
            let pitches = self.pitches(region, 1);
            self.rect_at(memory, region, pitches, size)
        });
        fitting.unwrap_or(Place::at(memory, 0))
    }

    /// A region that fits every one of `images`.
    pub fn image_region(&mut self, images: &[ImageSpec]) -> [u32; 3] {
        let whole = self.dice.one_in(4) || self.mix.scale > 2 * Mix::SMALL && self.dice.one_in(2);
        let region = std::array::from_fn(|axis| {
            let most = images.iter().map(|spec| spec.size[axis]).min().unwrap_or(1);
            if whole { most } else { self.dice.length(most) }
        });
        self.work += Strided::new(region, images[0].format.pixel_bytes(), 0, 0).bytes();
        region
    }

    pub fn image_place(&mut self, memory: Id, spec: &ImageSpec, region: [u32; 3]) -> Place {
        Place::origin(memory, std::array::from_fn(|axis| self.dice.offset(spec.size[axis] - region[axis])))
    }
}

/// Cuts a region down until it has at most `most` pixels.
pub fn limit_pixels(mut region: [u32; 3], most: u32) -> [u32; 3] {
    let mut room = most;
    for side in &mut region {
        *side = room.min(*side);
        room /= *side;
    }
    region
}

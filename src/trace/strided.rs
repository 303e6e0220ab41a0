//! The one description of linear, rect and image regions: a box of bytes with pitches.

/// Arithmetic saturates, so a box built from any numbers can be checked against a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    pub start: u64,
    /// Bytes in a row.
    pub width: u64,
    pub rows: u64,
    pub slices: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Strided {
    pub fn linear(start: u64, size: u64) -> Strided {
        Strided { start, width: size, rows: 1, slices: 1, row_pitch: size, slice_pitch: size }
    }

    /// A box at offset 0 whose elements have `element` bytes. A zero pitch means tightly packed.
    pub fn new(region: [u32; 3], element: u32, row_pitch: u32, slice_pitch: u32) -> Strided {
        let [width, rows, slices] = region.map(u64::from);
        let width = width * u64::from(element);
        let row_pitch = if row_pitch == 0 { width } else { row_pitch.into() };
        let slice_pitch = if slice_pitch == 0 { rows.saturating_mul(row_pitch) } else { slice_pitch.into() };
        Strided { start: 0, width, rows, slices, row_pitch, slice_pitch }
    }

    pub fn shifted(self, bytes: u64) -> Strided {
        Strided { start: self.start.saturating_add(bytes), ..self }
    }

    /// Moves the box to `origin`, whose first entry counts elements of `element` bytes.
    pub fn at(self, origin: [u32; 3], element: u32) -> Strided {
        let [x, y, z] = origin.map(u64::from);
        self.shifted(x * u64::from(element))
            .shifted(y.saturating_mul(self.row_pitch))
            .shifted(z.saturating_mul(self.slice_pitch))
    }

    /// The part of this box at `origin` that covers `region`.
    pub fn part(self, origin: [u32; 3], region: [u32; 3], element: u32) -> Strided {
        let Strided { width, rows, slices, .. } = Strided::new(region, element, 0, 0);
        Strided { width, rows, slices, ..self }.at(origin, element)
    }

    /// The bytes inside the box.
    pub fn bytes(&self) -> u64 {
        self.width.saturating_mul(self.rows).saturating_mul(self.slices)
    }

    fn slice_span(&self) -> u64 {
        self.rows.saturating_sub(1).saturating_mul(self.row_pitch).saturating_add(self.width)
    }

    /// One past the last byte.
    pub fn end(&self) -> u64 {
        let last_slice = self.slices.saturating_sub(1).saturating_mul(self.slice_pitch);
        self.start.saturating_add(last_slice).saturating_add(self.slice_span())
    }

    /// The end if the last row and slice had their padding too.
    pub fn padded_end(&self) -> u64 {
        self.start.saturating_add(self.slices.saturating_mul(self.slice_pitch))
    }

    pub fn is_contiguous(&self) -> bool {
        self.end() - self.start == self.bytes()
    }

    pub fn spans_overlap(&self, other: &Strided) -> bool {
        self.start < other.end() && other.start < self.end()
    }

    /// Whether a driver must take two boxes of equal shape and pitches to be disjoint (BUF-4).
    pub fn surely_disjoint(&self, other: &Strided) -> bool {
        let fit_side_by_side = |period: u64, length: u64| {
            period != 0 && {
                let distance = (self.start % period).abs_diff(other.start % period);
                distance >= length && distance.saturating_add(length) <= period
            }
        };
        !self.spans_overlap(other)
            || fit_side_by_side(self.row_pitch, self.width)
            || fit_side_by_side(self.slice_pitch, self.slice_span())
    }

    /// The offset of each row, in order.
    pub fn row_starts(self) -> impl Iterator<Item = usize> {
        (0..self.slices).flat_map(move |z| {
            (0..self.rows).map(move |y| (self.start + z * self.slice_pitch + y * self.row_pitch) as usize)
        })
    }

    /// Where `offset` falls among the box's own bytes, counted as if it were tightly packed.
    pub fn position_of(&self, offset: u64) -> Option<u64> {
        let relative = offset.checked_sub(self.start)?;
        let (z, in_slice) = (relative.checked_div(self.slice_pitch)?, relative % self.slice_pitch);
        let (y, x) = (in_slice / self.row_pitch, in_slice % self.row_pitch);
        (z < self.slices && y < self.rows && x < self.width).then(|| (z * self.rows + y) * self.width + x)
    }

    /// The inverse of [`Strided::position_of`].
    pub fn offset_of(&self, position: u64) -> u64 {
        let (row, x) = (position / self.width, position % self.width);
        self.start + row / self.rows * self.slice_pitch + row % self.rows * self.row_pitch + x
    }
}

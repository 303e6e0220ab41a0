//! Making images, and commands on them.

use strum::VariantArray;

use crate::generate::builder::Builder;
use crate::generate::memory::{Class, Memory};
use crate::generate::mix::Mix;
use crate::generate::order::Made;
use crate::generate::shapes::limit_pixels;
use crate::profile::Capability;
use crate::trace::{Command, Format, HostUse, ImageKind, ImageSpec, Op, Place, Span, Strided, TransferCall};

impl Builder<'_> {
    pub fn create_image(&mut self) -> Option<usize> {
        let kind = ImageKind::VARIANTS[self
            .dice
            .find(ImageKind::VARIANTS.len(), |kind| !self.profile.images[kind].formats.is_empty())?];
        let on_buffer = kind == ImageKind::D1Buffer
            || kind == ImageKind::D2 && self.profile.has(Capability::ImageFromBuffer) && self.dice.one_in(2);
        let format = self.image_format(kind, on_buffer)?;
        if on_buffer {
            self.create_image_on_buffer(kind, format)
        } else {
            self.create_own_image(kind, format)
        }
    }

    fn image_format(&mut self, kind: ImageKind, on_buffer: bool) -> Option<Format> {
        let formats = &self.profile.image(kind).formats;
        let usable = |format: &Format| !(on_buffer && format.1.is_float());
        if let Some(favourite) = self
            .favourite_format
            .filter(|format| formats.contains(format) && usable(format) && !self.dice.one_in(5))
        {
            return Some(favourite);
        }
        // The image kernels take only unsigned formats.
        let unsigned = self.dice.one_in(3);
        let start = self.dice.index(formats.len());
        let format = *formats
            .iter()
            .cycle()
            .skip(start)
            .take(formats.len())
            .find(|format| usable(format) && (!unsigned || format.1.is_unsigned()))?;
        self.favourite_format.get_or_insert(format);
        Some(format)
    }

    fn create_own_image(&mut self, kind: ImageKind, format: Format) -> Option<usize> {
        let (pixel, most) = (format.pixel_bytes(), self.profile.image(kind).max_size);
        let (mut size, bytes) = ([1; 3], self.object_size().max(self.mix.scale.min(256)));
        let mut pixels = Some(bytes / pixel).filter(|&pixels| pixels > 0)?;
        for axis in (1..kind.axes()).rev() {
            let widest = if bytes > Mix::SMALL && axis == 1 { pixels.isqrt() } else { 6 };
            size[axis] = self.dice.between(widest / 3, widest).clamp(1, pixels.min(most[axis]));
            pixels /= size[axis];
        }
        size[0] = pixels.min(most[0]);
        let (mut spec, flags) = (ImageSpec::tight(kind, format, size), self.object_flags());
        if flags.host_ptr.is_some_and(HostUse::takes_pointer) {
            let rows = if kind == ImageKind::D1Array { 1 } else { size[1] };
            (spec.row_pitch, spec.slice_pitch) = self.pitches([size[0], rows, 1], pixel);
            if !kind.has_slice_pitch() {
                spec.slice_pitch = 0;
            }
        }
        let (context, host) = (self.context, [spec.pitched().padded_end() as u32, pixel]);
        let create = |id, host| Op::Image { id, context, spec, flags, host, buffer: None };
        Some(self.create_root(Class::Image(spec), spec.packed().bytes() as u32, flags, host, create))
    }

    fn create_image_on_buffer(&mut self, kind: ImageKind, format: Format) -> Option<usize> {
        let (pixel, most) = (format.pixel_bytes(), self.profile.image(kind).max_size);
        let unit = if kind == ImageKind::D2 { pixel * self.profile.image_alignment } else { pixel };
        let fits = |memory: &Memory| {
            memory.size() >= unit && (memory.misalignment | memory.span.offset).is_multiple_of(unit)
        };
        let (parent_index, parent) = self.choose(true, |_, _, memory| memory.is_buffer() && fits(memory))?;
        let mut spec =
            ImageSpec::tight(kind, format, [self.dice.length((parent.size() / pixel).min(most[0])), 1, 1]);
        if kind == ImageKind::D2 {
            spec.row_pitch = unit * self.dice.between(1, (parent.size() / unit).isqrt());
            spec.size = [
                self.dice.length((spec.row_pitch / pixel).min(most[0])),
                self.dice.length((parent.size() / spec.row_pitch).min(most[1])),
                1,
            ];
        }
        let (context, flags) = (self.context, self.access_flags(parent.flags));
        let id =
            self.define(|id| Op::Image { id, context, spec, flags, host: None, buffer: Some(parent.id) });
        Some(self.add_view(id, Class::Image(spec), parent_index, Span::whole(parent.size()), flags))
    }

    pub fn choose_image(
        &mut self,
        writes: bool,
        test: impl Fn(&Memory, &ImageSpec) -> bool,
    ) -> Option<(usize, Memory, ImageSpec)> {
        let (index, memory) =
            self.choose(writes, |_, _, memory| memory.image().is_some_and(|spec| test(memory, &spec)))?;
        Some((index, memory, memory.image()?))
    }

    fn host_image(&mut self, call: TransferCall, writes: bool) -> Option<Made> {
        let (index, memory) = self.choose_for_host(writes, |memory| memory.image().is_some())?;
        let spec = memory.image()?;
        let (region, pixel) = (self.image_region(&[spec]), spec.format.pixel_bytes());
        let place = self.image_place(memory.id, &spec, region);
        let (row_pitch, slice_pitch) = self.pitches(region, pixel);
        let slice_pitch = if spec.kind.axes() == 3 { slice_pitch } else { 0 };
        let bytes = Strided::new(region, pixel, row_pitch, slice_pitch).padded_end() as u32;
        // Either pitch could be the distance between the layers of a 1D array, so they agree (G-12).
        let slice_pitch =
            if spec.kind == ImageKind::D1Array && self.dice.one_in(2) { row_pitch } else { slice_pitch };
        Some(self.host_transfer(
            call,
            (index, place),
            Place { row_pitch, slice_pitch, ..Place::default() },
            region,
            bytes,
            writes,
        ))
    }

    pub fn read_image(&mut self) -> Option<Made> {
        self.host_image(TransferCall::ReadImage, false)
    }

    pub fn write_image(&mut self) -> Option<Made> {
        self.host_image(TransferCall::WriteImage, true)
    }

    pub fn copy_image(&mut self) -> Option<Made> {
        let format = self.choose_image(false, |_, _| true)?.2.format;
        let [(from_index, source), (to_index, target)] =
            self.choose_pair(|memory| memory.image().is_some_and(|spec| spec.format == format))?;
        let (from_spec, to_spec) = (source.image()?, target.image()?);
        let mut region = self.image_region(&[from_spec, to_spec]);
        if !from_spec.kind.shares_rows_with(to_spec.kind) {
            region[1] = 1;
        }
        let split = (from_index == to_index).then(|| self.dice.find(3, |axis| from_spec.size[axis] > 1));
        if let Some(axis) = split {
            region[axis?] = region[axis?].min(from_spec.size[axis?] / 2);
        }
        let (mut from, mut to) =
            (self.image_place(source.id, &from_spec, region), self.image_place(target.id, &to_spec, region));
        if let Some(axis) = split.flatten() {
            let low = self.dice.offset(from_spec.size[axis] - 2 * region[axis]);
            [from.origin[axis], to.origin[axis]] =
                self.dice.pick(&[[low, low + region[axis]], [low + region[axis], low]]);
        }
        Some(Made::new(
            Command::Transfer { call: TransferCall::CopyImage, from, to, region },
            &[(from_index, false), (to_index, true)],
        ))
    }

    pub fn copy_image_and_buffer(&mut self) -> Option<Made> {
        let to_image = self.dice.one_in(2);
        let (image_index, image, spec) = self.choose_image(to_image, |_, _| true)?;
        let pixel = spec.format.pixel_bytes();
        let fits = |this: &Self, index, memory: &Memory| {
            memory.is_buffer() && memory.size() >= pixel && !this.aliases(index, image_index)
        };
        let (buffer_index, buffer) = self.choose(!to_image, fits)?;
        let region = limit_pixels(self.image_region(&[spec]), buffer.size() / pixel);
        let in_image = self.image_place(image.id, &spec, region);
        let in_buffer = Place::at(
            buffer.id,
            self.dice.offset(buffer.size() / pixel - region.iter().product::<u32>()) * pixel,
        );
        let command = match to_image {
            true => Command::Transfer {
                call: TransferCall::CopyBufferToImage,
                from: in_buffer,
                to: in_image,
                region,
            },
            false => Command::Transfer {
                call: TransferCall::CopyImageToBuffer,
                from: in_image,
                to: in_buffer,
                region,
            },
        };
        Some(Made::new(command, &[(image_index, to_image), (buffer_index, !to_image)]))
    }

    pub fn fill_image(&mut self) -> Option<Made> {
        let (index, memory, spec) = self.choose_image(true, |_, _| true)?;
        let region = self.image_region(&[spec]);
        let to = self.image_place(memory.id, &spec, region);
        Some(Made::new(
            Command::Fill { to, region, pattern: self.noise(), pattern_size: spec.format.pixel_bytes() },
            &[(index, true)],
        ))
    }
}

//! Reads, writes and copies of every form, and the places that they address.

use super::Walk;
use crate::profile::Capability;
use crate::rule::Rule;
use crate::trace::{Flaw, Form, Id, ImageKind, ImageSpec, Place, Strided, TransferCall};
use crate::validate::effect::Mode;
use crate::validate::{Checked, Class, Effect, Memory, Region};

/// What the sides of one transfer share.
#[derive(Clone, Copy)]
struct Shape {
    region: [u32; 3],
    /// The image that takes part, whose pixels the region counts.
    image: Option<ImageSpec>,
    context: Id,
}

impl Shape {
    fn element(&self) -> u32 {
        self.image.map_or(1, |spec| spec.format.pixel_bytes())
    }
}

impl Walk {
    pub(super) fn transfer(
        &mut self,
        call: TransferCall,
        from: Place,
        to: Place,
        region: [u32; 3],
        context: Id,
    ) -> Checked {
        self.set_api(call.api());
        let [from_form, to_form] = call.forms();
        let (source, target) = (self.memory(from.memory)?, self.memory(to.memory)?);
        let image = source.image().or(target.image()).copied();
        if call.is_rect() || image.is_some() {
            require_or_flaw!(self, !region.contains(&0), EmptyRegion, Buf1, "the region {region:?} is empty");
        } else {
            require!(self, region[0] > 0, Buf1, "a transfer of no bytes is not defined");
            require!(self, region[1..] == [1, 1], Form, "a linear transfer's region is (size, 1, 1)");
        }
        if let (Some(a), Some(b)) = (source.image(), target.image()) {
            require_or_flaw!(self, a.format == b.format, FormatMismatch, Img4, "the images differ in format");
            if region[1] > 1 && !a.kind.shares_rows_with(b.kind) {
                self.grey |= Rule::G17;
            }
        }
        let shape = Shape { region, image, context };
        let from_region = self.side(from, &source, from_form, shape, Mode::Read)?;
        let to_region = self.side(to, &target, to_form, shape, Mode::Write)?;

        if call == TransferCall::SvmMemcpy {
            self.need(Capability::CoarseSvm);
        } else if to_form.is_pointer() {
            require_or_flaw!(
                self,
                source.flags.host_reads(),
                HostAccess,
                Mem2,
                "the host may not read {}",
                self.name(from.memory)
            );
        } else if from_form.is_pointer() {
            require_or_flaw!(
                self,
                target.flags.host_writes(),
                HostAccess,
                Mem2,
                "the host may not write {}",
                self.name(to.memory)
            );
        }
        if from.memory == to.memory {
            self.within_one_object(call, [from, to], [from_region.shape, to_region.shape], region)?;
        }

        let first_use = self.uses.len();
        let by_pointer =
            |form: Form, memory: &Memory| form.is_pointer() && !(form == Form::Svm && memory.is_svm());
        self.touch(from.memory, &source, &from_region, Mode::Read, by_pointer(from_form, &source));
        self.touch(to.memory, &target, &to_region, Mode::Write, by_pointer(to_form, &target));
        self.no_aliased_uses(first_use, true)?;
        if !self.is_invalid_call() {
            self.set_unchecked(to.memory, true);
        }
        self.write(&target, Effect::Copy { from: from_region, to: to_region });
        Ok(())
    }

    fn within_one_object(
        &mut self,
        call: TransferCall,
        places: [Place; 2],
        boxes: [Strided; 2],
        region: [u32; 3],
    ) -> Checked {
        let ([from, to], [source, target]) = (places, boxes);
        match call {
            TransferCall::CopyImage => {
                let apart = (0..3).any(|axis| from.origin[axis].abs_diff(to.origin[axis]) >= region[axis]);
                require_or_flaw!(self, apart, Overlap, Img4, "the two boxes overlap");
            }
            TransferCall::SvmMemcpy => {
                require!(self, !source.spans_overlap(&target), Svm5, "the two ranges overlap")
            }
            _ => {
                let same_pitches = (from.row_pitch, from.slice_pitch) == (to.row_pitch, to.slice_pitch);
                require!(self, same_pitches, Buf3, "a copy within one buffer needs equal pitches");
                // Only a true overlap is bound to be refused.
                let overlaps =
                    source.start == target.start || source.is_contiguous() && source.spans_overlap(&target);
                let accepted = source.surely_disjoint(&target) || overlaps && self.excuses(Flaw::Overlap);
                require!(self, accepted, Buf3, "the two regions may overlap");
            }
        }
        Ok(())
    }

    /// The one place of a fill or a map.
    pub(super) fn target(
        &mut self,
        place: Place,
        region: [u32; 3],
        context: Id,
    ) -> Checked<(Memory, Region)> {
        let memory = self.memory(place.memory)?;
        let form = match memory.class {
            Class::Image(_) => Form::Image,
            Class::Svm { .. } => Form::Svm,
            _ => Form::Buffer,
        };
        require_or_flaw!(self, !region.contains(&0), EmptyRegion, Buf1, "the region {region:?} is empty");
        require!(self, form == Form::Image || region[1..] == [1, 1], Form, "the region is (size, 1, 1)");
        let shape = Shape { region, image: memory.image().copied(), context };
        Ok((memory, self.side(place, &memory, form, shape, Mode::Write)?))
    }

    fn side(
        &mut self,
        place: Place,
        memory: &Memory,
        form: Form,
        shape: Shape,
        mode: Mode,
    ) -> Checked<Region> {
        let Place { memory: id, offset, origin, row_pitch, slice_pitch } = place;
        let has_origin = matches!(form, Form::BufferRect | Form::HostRect | Form::Image);
        let has_pitches = matches!(form, Form::BufferRect | Form::HostRect | Form::HostRows);
        let has_offset = !matches!(form, Form::BufferRect | Form::Image);
        let spare = !has_origin && origin != [0; 3]
            || !has_pitches && row_pitch | slice_pitch != 0
            || !has_offset && offset != 0;
        require!(
            self,
            !spare,
            Form,
            "the place in {} has a field that this call does not take",
            self.name(id)
        );
        match (form, memory.class) {
            (Form::Image, Class::Image(spec)) => {
                self.same_context(id, shape.context)?;
                return self.pixels(place, memory, &spec, shape.region);
            }
            (Form::Buffer | Form::BufferRect, Class::Buffer) | (Form::Svm, Class::Svm { .. }) => {
                self.same_context(id, shape.context)?;
            }
            (Form::Image, _) => return self.wrong_kind(id, "an image"),
            (Form::Buffer | Form::BufferRect, _) => return self.wrong_kind(id, "a buffer"),
            _ => {
                require!(
                    self,
                    self.objects.mapped_pixels(id).is_none(),
                    Form,
                    "the mapping of an image cannot take part in a transfer"
                );
                let mapped = memory.mapping().and_then(|mapping| self.objects.memory(mapping.of));
                require!(
                    self,
                    !mapped.is_some_and(Memory::is_svm),
                    Svm2,
                    "only the host may use the mapping {}",
                    self.name(id)
                );
                if memory.is_svm() {
                    self.same_context(id, shape.context)?;
                }
                self.host_reaches(id, memory, mode)?;
            }
        }

        // The layers of a 1D array are our rows, so its slice pitch plays no part in the box.
        let is_layered = shape.image.is_some_and(|spec| spec.kind == ImageKind::D1Array);
        let layout =
            Strided::new(shape.region, shape.element(), row_pitch, if is_layered { 0 } else { slice_pitch });
        let placed = layout.at(origin, 1).shifted(offset.into());
        let size = u64::from(memory.span.size);
        // Only the bounds of a memory object are the driver's to check.
        let in_bounds = placed.end() <= size || !form.is_pointer() && self.excuses(Flaw::OutOfBounds);
        require!(
            self,
            in_bounds,
            Buf1,
            "the region ends at byte {} of the {size} in {}",
            placed.end(),
            self.name(id)
        );
        match (form, shape.image) {
            (Form::BufferRect | Form::HostRect, _) => self.rect(place, &placed, size)?,
            (Form::HostRows, Some(spec)) => self.image_rows(place, memory, &placed, &spec)?,
            (Form::Buffer, Some(_)) if !offset.is_multiple_of(shape.element()) => self.grey |= Rule::G12,
            _ => {}
        }
        Ok(memory.region(placed))
    }

    fn rect(&mut self, place: Place, placed: &Strided, size: u64) -> Checked {
        let Strided { width, rows, slices, row_pitch, slice_pitch, .. } = *placed;
        require!(self, row_pitch >= width, Buf2, "the row pitch {row_pitch} is less than the width {width}");
        let slices_fit =
            slice_pitch >= rows.saturating_mul(row_pitch) && slice_pitch.is_multiple_of(row_pitch);
        require!(
            self,
            slices_fit,
            Buf2,
            "the slice pitch {slice_pitch} does not suit {rows} rows of {row_pitch}"
        );
        if placed.end() <= size && placed.bytes() > 0 {
            // The rows and slices that the box touches, each whole.
            let [_, y, z] = place.origin.map(u64::from);
            let last_slice = u64::from(place.offset) + (z + slices - 1) * slice_pitch;
            if last_slice + slice_pitch.max((y + rows) * row_pitch) > size {
                self.grey |= Rule::G9;
            }
        }
        Ok(())
    }

    fn image_rows(&mut self, place: Place, memory: &Memory, placed: &Strided, spec: &ImageSpec) -> Checked {
        let pixel = spec.format.pixel_bytes();
        let aligned = memory.mapping().is_none()
            && (place.offset | place.row_pitch | place.slice_pitch).is_multiple_of(pixel);
        require!(
            self,
            aligned,
            Img2,
            "the host pointer and pitches are not sure to be aligned to {pixel} bytes"
        );
        require!(self, placed.row_pitch >= placed.width, Img2, "the row pitch does not hold a row");
        match spec.kind {
            _ if place.slice_pitch == 0 => {}
            ImageKind::D1Array => {
                require!(
                    self,
                    u64::from(place.slice_pitch) == placed.row_pitch,
                    G12,
                    "either pitch could be the distance between layers"
                );
            }
            ImageKind::D2Array | ImageKind::D3 => {
                require!(
                    self,
                    placed.slice_pitch >= placed.rows.saturating_mul(placed.row_pitch),
                    Img2,
                    "the slice pitch does not hold a slice"
                );
            }
            _ => return self.fail(Rule::Img2, "the slice pitch of a 1D or 2D image is 0"),
        }
        if placed.padded_end() > memory.span.size.into() {
            self.grey |= Rule::G9;
        }
        Ok(())
    }

    fn pixels(
        &mut self,
        place: Place,
        memory: &Memory,
        spec: &ImageSpec,
        region: [u32; 3],
    ) -> Checked<Region> {
        let plain = (spec.kind.axes()..3).all(|axis| place.origin[axis] == 0 && region[axis] == 1);
        require!(self, plain, Img1, "a {:?} image uses only {} axes", spec.kind, spec.kind.axes());
        let inside = (0..3)
            .all(|axis| u64::from(place.origin[axis]) + u64::from(region[axis]) <= spec.size[axis].into());
        require_or_flaw!(
            self,
            inside,
            OutOfBounds,
            Img1,
            "the box is not within {}",
            self.name(place.memory)
        );
        Ok(memory.pixels(spec, place.origin, region))
    }
}

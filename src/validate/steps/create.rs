//! Creating memory of every class.

use super::Walk;
use crate::profile::Capability;
use crate::rule::Rule;
use crate::trace::{
    Access, Data, Flaw, HostAccess, HostUse, Id, ImageKind, ImageSpec, MemFlags, Pointer, Span, Strided,
};
use crate::validate::effect::Mode;
use crate::validate::{Checked, Class, Effect, Kind, MAX_OBJECT_BYTES, Memory, Region};

/// No device aligns sub-buffers more finely.
const LEAST_ALIGNMENT: u32 = 64;

impl Walk {
    fn new_memory(&mut self, class: Class, size: u64, flags: MemFlags) -> Checked<Memory> {
        require!(
            self,
            size <= MAX_OBJECT_BYTES.into(),
            Limit,
            "{size} bytes is over the limit of {MAX_OBJECT_BYTES}"
        );
        let size = size as u32;
        if !matches!(class, Class::Host { .. }) {
            self.needs.object_bytes = self.needs.object_bytes.max(size);
        }
        let storage = self.allocate(size)?;
        Ok(Memory {
            class,
            storage,
            span: Span::whole(size),
            flags,
            parent: None,
            has_views: false,
            host: None,
        })
    }

    pub(super) fn create_host(&mut self, id: Id, size: u32, data: &Data) -> Checked {
        require!(self, size > 0, Form, "host memory cannot be empty");
        let class = Class::Host { lent: false, unchecked: false };
        let memory = self.new_memory(class, size.into(), MemFlags::default())?;
        self.effects
            .push(Effect::Store { to: memory.region(Strided::linear(0, size.into())), data: data.clone() });
        self.define(id, Id::CONTEXT, Kind::Memory(memory))
    }

    pub(super) fn create_svm(&mut self, id: Id, context: Id, size: u32, fine: bool) -> Checked {
        self.context(context)?;
        require!(self, size > 0, Mem3, "an SVM allocation cannot be empty");
        self.need(if fine { Capability::FineSvm } else { Capability::CoarseSvm });
        // `clSVMFree` takes the context, so that handle must still be good.
        self.obligations.outlives.push((context, id, Rule::Svm4));
        let memory = self.new_memory(Class::Svm { fine }, size.into(), MemFlags::default())?;
        self.effects.push(Effect::Forget(memory.region(Strided::linear(0, size.into()))));
        self.define(id, context, Kind::Memory(memory))
    }

    pub(super) fn create_buffer(
        &mut self,
        id: Id,
        context: Id,
        size: u32,
        flags: MemFlags,
        host: Option<Pointer>,
    ) -> Checked {
        self.context(context)?;
        require_or_flaw!(self, size > 0, EmptyBuffer, Mem3, "a buffer cannot be empty");
        let mut memory = self.new_memory(Class::Buffer, size.into(), flags)?;
        let whole = Strided::linear(0, size.into());
        self.initialize(&mut memory, whole, host, whole)?;
        self.define(id, context, Kind::Memory(memory))
    }

    /// Gives a new object its first contents, which lie in host memory as `layout`.
    fn initialize(
        &mut self,
        memory: &mut Memory,
        whole: Strided,
        host: Option<Pointer>,
        layout: Strided,
    ) -> Checked {
        let takes_pointer = memory.flags.host_ptr.is_some_and(HostUse::takes_pointer);
        require!(
            self,
            takes_pointer == host.is_some(),
            Mem3,
            "a host pointer goes with Use, Copy and AllocCopy, and only those"
        );
        let to = memory.region(whole);
        let Some(pointer) = host else {
            self.effects.push(Effect::Forget(to));
            return Ok(());
        };
        let block = self.memory(pointer.memory)?;
        let Class::Host { unchecked, .. } = block.class else {
            return self.wrong_kind(pointer.memory, "host memory");
        };
        let from = block.region(layout.shifted(pointer.offset.into()));
        let rule = if memory.is_buffer() { Rule::Mem3 } else { Rule::Img3 };
        if from.shape.padded_end() > block.span.end() {
            return self
                .fail(rule, format_args!("{} is too small for the object", self.name(pointer.memory)));
        }
        let padded = Region { shape: Strided::linear(from.shape.start, layout.padded_end()), ..from };
        let lends = memory.uses_host_ptr() && !self.is_invalid_call();
        self.touch(pointer.memory, &block, &padded, if lends { Mode::Lend } else { Mode::Read }, false);
        if lends {
            memory.host = host;
            self.objects[pointer.memory].kind =
                Kind::Memory(Memory { class: Class::Host { lent: true, unchecked }, ..block });
        }
        self.write(memory, Effect::Copy { from, to });
        Ok(())
    }

    /// The part of a buffer at `span`, seen through narrower flags.
    fn view(&mut self, parent_id: Id, span: Option<Span>, flags: MemFlags, rule: Rule) -> Checked<Memory> {
        let parent = self.memory(parent_id)?;
        if !parent.is_buffer() {
            return self.wrong_kind(parent_id, "a buffer");
        }
        let access = |wanted| parent.flags.access.is_none_or(|had| had == Access::ReadWrite || had == wanted);
        let host_access = |wanted| {
            wanted == HostAccess::NoAccess || parent.flags.host_access.is_none_or(|had| had == wanted)
        };
        if flags.host_ptr.is_some()
            || !flags.access.is_none_or(access)
            || !flags.host_access.is_none_or(host_access)
        {
            return self
                .fail(rule, format_args!("the flags are wider than those of {}", self.name(parent_id)));
        }
        self.objects[parent_id].kind = Kind::Memory(Memory { has_views: true, ..parent });
        let span = span.unwrap_or(Span::whole(parent.span.size));
        Ok(Memory {
            span: Span { offset: parent.span.offset + span.offset, ..span },
            flags: flags.inherit(parent.flags),
            parent: Some(parent_id),
            has_views: false,
            host: parent.host.map(|host| Pointer { offset: host.offset.saturating_add(span.offset), ..host }),
            ..parent
        })
    }

    pub(super) fn create_sub_buffer(
        &mut self,
        id: Id,
        parent_id: Id,
        origin: u32,
        size: u32,
        flags: MemFlags,
    ) -> Checked {
        let (parent, span) = (self.memory(parent_id)?, Span { offset: origin, size });
        require!(self, parent.parent.is_none(), Mem5, "sub-buffers do not nest");
        require_or_flaw!(self, size > 0, EmptyBuffer, Mem5, "a sub-buffer cannot be empty");
        require_or_flaw!(self, span.end() <= parent.span.end(), OutOfBounds, Mem5, "it ends past its parent");
        if origin.is_multiple_of(LEAST_ALIGNMENT) {
            self.needs.origins |= origin;
        } else {
            require!(
                self,
                self.excuses(Flaw::MisalignedOrigin),
                Mem5,
                "no device allows the origin {origin}"
            );
        }
        let memory = self.view(parent_id, Some(span), flags, Rule::Mem5)?;
        self.define(id, self.objects[parent_id].context, Kind::Memory(memory))
    }

    pub(super) fn create_image(
        &mut self,
        id: Id,
        context: Id,
        spec: ImageSpec,
        flags: MemFlags,
        host: Option<Pointer>,
        buffer: Option<Id>,
    ) -> Checked {
        self.context(context)?;
        let ImageSpec { kind, size, row_pitch, slice_pitch, .. } = spec;
        let sized = |axis: usize| size[axis] >= 1 && (axis < kind.axes() || size[axis] == 1);
        require!(self, (0..3).all(sized), Img1, "{size:?} is not the size of a {kind:?} image");
        let (pixel, layout) = (spec.format.pixel_bytes(), spec.pitched());
        let row = if row_pitch == 0 { layout.width } else { row_pitch.into() };
        let slice = if kind == ImageKind::D1Array { row } else { row.saturating_mul(layout.rows) };
        let rows_fit = row >= layout.width && row.is_multiple_of(pixel.into());
        let slices_fit = kind.has_slice_pitch()
            && u64::from(slice_pitch) >= slice
            && u64::from(slice_pitch).is_multiple_of(row);
        require!(
            self,
            rows_fit && (slice_pitch == 0 || slices_fit),
            Img3,
            "the pitches do not suit the image"
        );
        let may_pad = host.is_some() || buffer.is_some() && kind == ImageKind::D2;
        require!(self, may_pad || row_pitch == 0 && slice_pitch == 0, Img3, "pitches need host memory");
        self.needs.images.push(spec);

        let memory = match buffer {
            Some(buffer) => {
                require!(self, host.is_none(), Img6, "an image made from a buffer has no host pointer");
                self.image_view(id, context, spec, flags, buffer)?
            }
            None => {
                require!(self, kind != ImageKind::D1Buffer, Img6, "a 1D buffer image needs a buffer");
                let aligned = host.is_none_or(|pointer| pointer.offset.is_multiple_of(pixel));
                require!(self, aligned, Mem4, "the host pointer is not aligned to the pixel size");
                let mut memory = self.new_memory(Class::Image(spec), spec.packed().bytes(), flags)?;
                self.initialize(&mut memory, spec.packed(), host, layout)?;
                memory
            }
        };
        self.define(id, context, Kind::Memory(memory))
    }

    fn image_view(
        &mut self,
        id: Id,
        context: Id,
        spec: ImageSpec,
        flags: MemFlags,
        buffer: Id,
    ) -> Checked<Memory> {
        let view = self.view(buffer, None, flags, Rule::Img6)?;
        self.same_context(buffer, context)?;
        let (pixel, layout) = (spec.format.pixel_bytes(), spec.pitched());
        require!(
            self,
            matches!(spec.kind, ImageKind::D1Buffer | ImageKind::D2),
            Img6,
            "a {:?} image cannot use a buffer",
            spec.kind
        );
        require!(
            self,
            layout.padded_end() <= view.span.size.into(),
            Img6,
            "{} is too small",
            self.name(buffer)
        );
        require!(
            self,
            view.misalignment().is_multiple_of(pixel),
            Mem4,
            "the buffer's host memory is not aligned to the pixel size"
        );
        require!(
            self,
            !spec.format.1.is_float(),
            Limit,
            "images made from buffers have integer or normalized formats"
        );
        if spec.kind == ImageKind::D2 {
            self.need(Capability::ImageFromBuffer);
            self.needs.image_pitches |=
                (layout.row_pitch as u32 | view.misalignment() | view.span.offset) / pixel;
        }
        self.obligations.outlives.push((buffer, id, Rule::G15));
        Ok(Memory { class: Class::Image(spec), ..view })
    }
}

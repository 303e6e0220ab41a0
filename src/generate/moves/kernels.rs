//! Launches.
//!
//! Some drivers compile a kernel anew for each work-group size, so launches keep to a few shapes.

use crate::generate::builder::Builder;
use crate::generate::memory::Memory;

use crate::generate::order::Made;
use crate::generate::set::Set;
use crate::generate::shapes::limit_pixels;
use crate::profile::Capability;
use crate::trace::{Access, Argument, Command, Function, ImageKind, NdRange, Op, Pointer, Scalar};

/// An array argument: the memory, how to pass it, and how many elements it has.
#[derive(Clone, Copy)]
struct Array {
    index: usize,
    argument: Argument,
    elements: u32,
}

impl Builder<'_> {
    fn array(
        &mut self,
        access: Access,
        element: u32,
        test: impl Fn(&Self, usize, &Memory) -> bool,
    ) -> Option<Array> {
        let fits = |memory: &Memory| {
            memory.size() >= element
                && memory.misalignment.is_multiple_of(element)
                && memory.flags.allows(access)
        };
        let (index, memory) = self.choose(access.writes(), |this, index, memory| {
            memory.image().is_none() && fits(memory) && test(this, index, memory)
        })?;
        let elements = memory.size() / element;
        let skipped = if memory.is_svm() { self.dice.offset(elements / 2) } else { 0 };
        let argument = if memory.is_svm() {
            Argument::Svm(Pointer { memory: memory.id, offset: skipped * element })
        } else {
            Argument::Memory(memory.id)
        };
        Some(Array { index, argument, elements: elements - skipped })
    }

    /// An index space of at most `most` items, whose work-groups have one of `groups`' shapes.
    fn index_space(&mut self, most: u32, groups: &[Option<[u32; 3]>]) -> Option<NdRange> {
        /// With no local size the driver picks one from the global size, so that is fixed.
        const FREE: [[u32; 3]; 3] = [[48, 1, 1], [6, 4, 1], [202, 1, 1]];
        let is_long = self.mix.scale > 1 << 16 && self.dice.one_in(2);
        let most = most.min(if is_long { 3 << 16 } else { 256 });
        self.work += u64::from(most) * 4;
        let free = self.dice.pick(&FREE);
        let local = groups[self
            .dice
            .find(groups.len(), |index| groups[index].unwrap_or(free).iter().product::<u32>() <= most)?];
        let global = local.map_or(free, |local| {
            let counts = match is_long && self.dice.one_in(2) {
                true => [most, 1, 1],
                false => {
                    [self.dice.length(most), self.dice.pick(&[1, 2, 3, 5]), self.dice.pick(&[1, 1, 2, 3])]
                }
            };
            // A line of groups stays a line: `mirror` depends on it.
            let [z, y, x] = limit_pixels(
                if local[0] > 4 { [1, 1, counts[0]] } else { [counts[2], counts[1], counts[0]] },
                most / local.iter().product::<u32>(),
            );
            [x * local[0], y * local[1], z * local[2]]
        });
        let used = 1 + global.iter().rposition(|&size| size > 1).unwrap_or(0) as u32;
        let dimensions = if self.dice.one_in(6) { self.dice.between(used, 3) } else { used };
        let offset = self.dice.percent(45).then(|| {
            let mut shift = |axis| {
                if axis < dimensions { self.dice.pick(&[0, 1, 3, 16, 100, 70_000, 1 << 30]) } else { 0 }
            };
            [shift(0), shift(1), shift(2)]
        });
        Some(NdRange { dimensions: dimensions as u8, global, offset, local })
    }

    pub fn launch(&mut self) -> Option<Made> {
        match self.dice.below(24) {
            0..11 => self.blend(),
            11..19 => self.stamp(),
            19 => self.churn(0),
            20 => self.spread(),
            _ => self.mirror(),
        }
    }

    fn launch_with(
        &mut self,
        kernel: usize,
        arguments: &[Argument],
        range: NdRange,
        uses: &[(usize, bool)],
    ) -> Option<Made> {
        self.set_arguments(kernel, arguments);
        Some(Made::new(Command::Launch { kernel: self.kernels[kernel].id, range }, uses))
    }

    fn blend(&mut self) -> Option<Made> {
        let target = self.array(Access::ReadWrite, 4, |_, _, _| true)?;
        let source = match self.dice.below(6) {
            0 => Some(target),
            1 => None,
            _ => self.array(Access::ReadOnly, 4, |this, index, _| !this.aliases(index, target.index)),
        };
        let groups = [Some([16, 1, 1]), Some([1, 1, 1]), Some([4, 2, 1]), Some([2, 2, 2]), None];
        let range = self.index_space(source.unwrap_or(target).elements.min(target.elements), &groups)?;
        let (kernel, null) =
            (self.kernel(Function::Blend), self.dice.pick(&[Argument::Null, Argument::NullHandle]));
        let arguments =
            [target.argument, source.map_or(null, |source| source.argument), self.salt(kernel, 2)];
        let read = source.unwrap_or(target).index;
        self.launch_with(kernel, &arguments, range, &[(read, false), (target.index, true)])
    }

    fn stamp(&mut self) -> Option<Made> {
        let target = self.array(Access::WriteOnly, 1, |_, _, _| true)?;
        let range =
            self.index_space(target.elements, &[Some([1, 1, 1]), Some([64, 1, 1]), Some([3, 2, 2])])?;
        let (kernel, word) = (self.kernel(Function::Stamp), self.dice.word());
        let arguments = [
            target.argument,
            self.value(kernel, 1, |_| Scalar::Uchar(word as u8)),
            self.value(kernel, 2, |_| Scalar::Ushort((word >> 8) as u16)),
            self.value(kernel, 3, |this| Scalar::Ulong(u64::from(word) << 32 | u64::from(this.dice.word()))),
            self.value(kernel, 4, |this| Scalar::Uint4([(); 4].map(|()| this.dice.word()))),
        ];
        self.launch_with(kernel, &arguments, range, &[(target.index, true)])
    }

    fn mirror(&mut self) -> Option<Made> {
        let target = self.array(Access::ReadWrite, 4, |_, _, _| true)?;
        let bias = self.array(Access::ReadOnly, 4, |this, index, memory| {
            memory.is_buffer() && memory.size() <= 1024 && !this.aliases(index, target.index)
        })?;
        let range = self.index_space(target.elements, &[Some([8, 1, 1])])?;
        let [values, ids] = [(); 2].map(|()| Argument::Local(self.dice.pick(&[32, 32, 36, 512])));
        let kernel = self.kernel(Function::Mirror);
        self.launch_with(
            kernel,
            &[target.argument, values, ids, bias.argument],
            range,
            &[(bias.index, false), (target.index, true)],
        )
    }

    fn churn(&mut self, rounds: u32) -> Option<Made> {
        let target = self.array(Access::WriteOnly, 4, |_, _, _| true)?;
        let mut range = self.index_space(if rounds > 0 { 1 } else { target.elements }, &[Some([1; 3])])?;
        if let Some([x, ..]) = range.offset.as_mut().filter(|_| self.profile.has(Capability::WideIds)) {
            *x += self.dice.pick(&[0, (1 << 32) - 2, 5 << 32]);
        }
        let kernel = self.kernel(Function::Churn);
        let arguments: [Argument; 10] = std::array::from_fn(|index| match index {
            0 => target.argument,
            7 => self.value(kernel, index, |this| Scalar::Uint4([(); 4].map(|()| this.dice.word()))),
            8 => Argument::Value(Scalar::Uint(rounds + self.dice.below(3))),
            9 => self.value(kernel, index, |this| Scalar::Uint16(this.dice.word() >> 16)),
            _ => self.salt(kernel, index),
        });
        self.launch_with(kernel, &arguments, range, &[(target.index, true)])
    }

    fn spread(&mut self) -> Option<Made> {
        let target = self.array(Access::WriteOnly, 4, |_, _, _| true)?;
        let (range, words) =
            (self.index_space(target.elements.min(4), &[Some([1; 3])])?, self.dice.length(128));
        let (kernel, local) = (self.kernel(Function::Spread), Argument::Local(4 * words));
        let start = self.value(kernel, 4, |this| Scalar::Triple([(); 3].map(|()| this.dice.word())));
        let arguments = [target.argument, local, local, Argument::Value(Scalar::Uint(words)), start];
        self.launch_with(kernel, &arguments, range, &[(target.index, true)])
    }

    pub fn task(&mut self) -> Option<Made> {
        let made = if self.dice.one_in(2) { self.blend() } else { self.stamp() }?;
        Some(Made { command: Command::Task(made.command.launched()?.0), ..made })
    }

    /// A launch that is still running when the host next looks, and when a reader of its result is enqueued.
    pub fn slow_launch(&mut self) -> Option<()> {
        let made = (self.gates.is_idle() && self.dice.one_in(3)).then(|| self.churn(60_000))??;
        let (queue, written) = (self.next_queue(), made.uses[0].0);
        let waits = self.route(self.conflicts(&made.uses), queue);
        let node = self.enqueue(made.command, queue, &waits, true, false);
        self.note_uses(node, &made.uses);
        self.flush_all();
        self.push(Op::Settle);
        if self.queues[queue].profiling {
            self.push(Op::Timestamps(self.event_of(node)));
        }
        self.poll(Set::of(node), &[]);
        self.known.current_queue = self.any_queue();
        self.read_back(written);
        self.flush_all();
        Some(())
    }

    /// A launch with no work-items, which only orders. It needs a wait list (G-14).
    pub fn empty_launch(&mut self) -> Option<()> {
        let waited = self.some_event().filter(|_| self.profile.has(Capability::OpenCl21))?;
        let mut made = self.launch()?;
        if let Command::Launch { range, .. } = &mut made.command {
            range.global[self.dice.index(range.dimensions.into())] = 0;
        }
        let queue = self.next_queue();
        let mut waits = self.route(self.conflicts(&made.uses) - Set::of(waited), queue);
        waits.push(waited);
        self.issue(made, queue, waits, false);
        Some(())
    }

    pub fn launch_on_image(&mut self) -> Option<Made> {
        let stores = self.dice.one_in(2);
        let (access, writes_3d) = (
            if stores { Access::WriteOnly } else { Access::ReadOnly },
            self.profile.has(Capability::Writes3d),
        );
        let (index, image, spec) = self.choose_image(stores, |memory, spec| {
            spec.format.1.is_unsigned()
                && memory.flags.allows(access)
                && (!stores || spec.kind != ImageKind::D3 || writes_3d)
        })?;
        let target = if stores {
            None
        } else {
            Some(self.array(Access::WriteOnly, 4, |this, other, _| !this.aliases(other, index))?)
        };
        let global =
            limit_pixels(self.image_region(&[spec]), target.map_or(256, |target| target.elements.min(256)));
        let [x, y, z] = self.image_place(image.id, &spec, global).origin;
        let range = NdRange { dimensions: spec.kind.axes() as u8, global, offset: None, local: Some([1; 3]) };
        let (pixels, origin) = (Argument::Memory(image.id), Argument::Value(Scalar::Uint4([x, y, z, 0])));
        let kernel = self.kernel(if stores { Function::Store(spec.kind) } else { Function::Load(spec.kind) });
        match target {
            Some(target) => self.launch_with(
                kernel,
                &[target.argument, pixels, origin],
                range,
                &[(index, false), (target.index, true)],
            ),
            None => {
                let arguments = [
                    pixels,
                    origin,
                    self.salt(kernel, 2),
                    Argument::Value(Scalar::Uint(spec.format.1.mask())),
                ];
                self.launch_with(kernel, &arguments, range, &[(index, true)])
            }
        }
    }
}

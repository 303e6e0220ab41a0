//! Programs, kernels, their arguments and launches.

use smallvec::SmallVec;

use super::Walk;
use crate::profile::Capability;
use crate::rule::Rule;
use crate::trace::{
    Access, Api, Argument, Flaw, Function, Id, ImageKind, KernelOrigin, NdRange, Parameter, Source, Strided,
};
use crate::validate::effect::Mode;
use crate::validate::{Bound, Checked, Effect, Kernel, Kind, Launch, Memory};

/// The least that a device may offer, embedded profile included.
const CONSTANT_BYTES: u32 = 1024;
const LOCAL_BYTES: u32 = 512;
/// The most rounds that all the work-items of a launch may churn, which the model must do too.
const MAX_ROUNDS: u64 = 1 << 24;

impl Walk {
    pub(super) fn create_program(&mut self, id: Id, context: Id, source: Source) -> Checked {
        self.context(context)?;
        self.need(Capability::Kernels);
        if source == Source::Images {
            self.need_images();
        }
        self.define(id, context, Kind::Program(Some(source)))
    }

    /// The image kernels build only where there are images.
    pub(super) fn need_images(&mut self) {
        use crate::trace::{Format, ImageSpec};
        self.needs.images.push(ImageSpec::tight(ImageKind::D2, Format::RGBA8, [1; 3]));
    }

    fn kernel(&mut self, id: Id) -> Checked<&mut Kernel> {
        self.live(id)?;
        self.follow(self.objects[id].changed, Rule::Ker8);
        if self.objects.kernel(id).is_none() {
            return self.wrong_kind(id, "a kernel");
        }
        let Kind::Kernel(kernel) = &mut self.objects[id].kind else { unreachable!("just checked") };
        Ok(kernel)
    }

    /// A kernel that this step alone may be using.
    fn exclusive_kernel(&mut self, id: Id) -> Checked<&mut Kernel> {
        for reader in std::mem::take(&mut self.kernel(id)?.readers) {
            self.follow(Some(reader), Rule::Ker8);
        }
        self.objects[id].changed = Some(self.index());
        self.kernel(id)
    }

    pub(super) fn create_kernel(&mut self, id: Id, function: Function, origin: KernelOrigin) -> Checked {
        self.need(Capability::Kernels);
        if function.source() == Source::Images {
            self.need_images();
        }
        if function == Function::Store(ImageKind::D3) {
            self.need(Capability::Writes3d);
        }
        let mut kernel =
            Kernel { function, cached: false, arguments: Default::default(), readers: Vec::new() };
        let context = match origin {
            KernelOrigin::Cached => {
                require!(
                    self,
                    !self.cached_kernels.contains(&function),
                    Form,
                    "the cached {function:?} has an id already"
                );
                self.cached_kernels.push(function);
                kernel.cached = true;
                Id::CONTEXT
            }
            KernelOrigin::New => Id::CONTEXT,
            KernelOrigin::Program(program) => {
                self.live(program)?;
                if !matches!(self.objects[program].kind, Kind::Program(Some(source)) if source == function.source())
                {
                    return self.wrong_kind(program, "a program with this kernel");
                }
                self.objects[program].context
            }
            KernelOrigin::Clone(original_id) => {
                self.need(Capability::OpenCl21);
                let original = self.exclusive_kernel(original_id)?.clone();
                require!(
                    self,
                    original.function == function,
                    Form,
                    "a clone has the function of its original"
                );
                // A cached kernel may hold arguments that earlier traces have released.
                let all_set = original.arguments[..function.parameters().len()].iter().all(Option::is_some);
                require!(
                    self,
                    all_set || !original.cached,
                    Ker2,
                    "a cached kernel is cloned before all its arguments are set"
                );
                for argument in original.arguments.into_iter().flatten() {
                    self.argument_memory(argument)?;
                }
                kernel.arguments = original.arguments;
                self.objects[original_id].context
            }
        };
        self.define(id, context, Kind::Kernel(Box::new(kernel)))
    }

    pub(super) fn set_argument(&mut self, id: Id, index: u8, value: Argument) -> Checked {
        if self.objects.foreign_kernel(id).is_some() {
            return self.set_foreign_argument(id, index, value);
        }
        let function = self.exclusive_kernel(id)?.function;
        let Some(&parameter) = function.parameters().get(usize::from(index)) else {
            return self.fail(Rule::Ker1, format_args!("{} has no argument {index}", function.name()));
        };
        let memory = self.argument_memory(value)?;
        let suits = match (parameter, value, memory) {
            (Parameter::Global { .. } | Parameter::Constant, Argument::Null | Argument::NullHandle, _) => {
                true
            }
            (Parameter::Global { .. } | Parameter::Constant, Argument::Memory(_), Some((_, memory))) => {
                memory.is_buffer()
            }
            (Parameter::Global { bytes, .. }, Argument::Svm(pointer), Some((_, memory))) => {
                let inside = pointer.offset < memory.span.size && pointer.offset.is_multiple_of(bytes);
                require!(self, inside, Svm5, "the pointer is not an aligned one within its allocation");
                memory.is_svm()
            }
            (Parameter::Image(access), Argument::Memory(image), Some((_, memory))) => {
                let kind = memory.image().map(|spec| spec.kind);
                require!(
                    self,
                    kind == function.image_kind(),
                    Ker4,
                    "{} is not of the parameter's type",
                    self.name(image)
                );
                require!(
                    self,
                    memory.flags.allows(access),
                    Mem2,
                    "{} is not for {access:?} use",
                    self.name(image)
                );
                true
            }
            (Parameter::Local, Argument::Local(bytes), _) => (1..=LOCAL_BYTES).contains(&bytes),
            (Parameter::Value(bytes), Argument::Value(scalar), _) => {
                require_or_flaw!(
                    self,
                    scalar.bytes().len() == bytes as usize,
                    ArgumentSize,
                    Ker1,
                    "the parameter has {bytes} bytes"
                );
                true
            }
            _ => false,
        };
        require!(self, suits, Ker1, "{value:?} does not suit argument {index} of {}", function.name());
        if let Some((memory, _)) = memory {
            let same = self.objects[memory].context == self.objects[id].context;
            require!(self, same, Ker1, "{} belongs to another context", self.name(memory));
        }
        // What a refused call leaves behind is not specified.
        let kept = (!self.is_invalid_call()).then_some(value);
        let kernel = self.kernel(id)?;
        kernel.arguments[usize::from(index)] = kept;
        if kept.is_none() {
            self.obligations.spoiled_kernels.push(id);
        }
        Ok(())
    }

    pub(super) fn argument_memory(&mut self, argument: Argument) -> Checked<Option<(Id, Memory)>> {
        let Some(id) = argument.memory() else { return Ok(None) };
        if let Some(&memory) = self.objects.memory(id)
            && let Some(step) = self.objects[id].released
        {
            self.used_after(
                step,
                Rule::Ker2,
                format!("the argument {} was released at step {step}", self.name(id)),
            )?;
            return Ok(Some((id, memory)));
        }
        Ok(Some((id, self.memory(id)?)))
    }

    pub(super) fn launch(&mut self, id: Id, range: &NdRange, context: Id) -> Checked {
        self.set_api(Api::clEnqueueNDRangeKernel);
        if self.objects.foreign_kernel(id).is_some() {
            return self.launch_foreign(id, range, context);
        }
        let (index, threaded) = (self.index(), self.threaded);
        let kernel = self.kernel(id)?;
        if threaded {
            kernel.readers.push(index);
        }
        let Kernel { function, arguments, cached, .. } = *kernel;
        self.same_context(id, context)?;
        self.index_space(range)?;
        self.groups_suit(function, range)?;

        let (first_use, mut bound) = (self.uses.len(), SmallVec::new());
        for (position, &parameter) in function.parameters().iter().enumerate() {
            let Some(argument) = arguments[position] else {
                // Only a kernel that no call has touched is sure to lack the argument.
                let surely_unset = !cached && !self.obligations.spoiled_kernels.contains(&id);
                require!(
                    self,
                    surely_unset && self.excuses(Flaw::UnsetArgument),
                    Ker1,
                    "argument {position} is not set"
                );
                return Ok(());
            };
            bound.push(self.bind(
                parameter,
                argument,
                arguments.get(position + 1).copied().flatten(),
                range,
            )?);
        }
        self.values_suit(function, &arguments, &bound, range)?;
        self.no_aliased_uses(first_use, true)?;
        if let [Bound::Array(target), others @ ..] = &bound[..] {
            // Work-items may share an array only if each keeps to its own element of it.
            let collides = |other: &Bound| {
                other.region().is_some_and(|other| {
                    other.storage == target.storage
                        && other.shape.spans_overlap(&target.shape)
                        && (other != target || function == Function::Mirror)
                })
            };
            require!(
                self,
                !others.iter().any(collides),
                Race1,
                "work-items read what others of the launch write"
            );
        }
        if range.items() > 0 {
            self.effects.push(Effect::Launch(Box::new(Launch { function, range: *range, arguments: bound })));
        }
        Ok(())
    }

    /// What some kernels ask of their by-value arguments.
    fn values_suit(
        &self,
        function: Function,
        given: &[Option<Argument>],
        bound: &[Bound],
        range: &NdRange,
    ) -> Checked {
        match (function, bound) {
            (Function::Store(_), [Bound::Pixels(_, format), .., Bound::Value([mask, ..])]) => require!(
                self,
                *mask <= format.1.mask(),
                Img8,
                "the mask {mask:#x} allows values out of range"
            ),
            (Function::Churn, &[.., Bound::Value([rounds, ..]), _]) => {
                let all = range.items().saturating_mul(rounds.into());
                require!(self, all <= MAX_ROUNDS, Limit, "the launch has over {MAX_ROUNDS} rounds");
            }
            (Function::Spread, &[.., Bound::Value([words, ..]), _]) => {
                let holds = |local: &Option<Argument>| matches!(local, Some(Argument::Local(bytes)) if bytes / 4 >= words);
                require!(
                    self,
                    given[1..3].iter().all(holds),
                    Ker3,
                    "the local arrays do not hold {words} words"
                );
                require!(self, range.local == Some([1; 3]), Race1, "work-items would share local memory");
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn index_space(&mut self, range: &NdRange) -> Checked {
        let NdRange { dimensions, global, offset, local } = *range;
        let (offset, group) = (offset.unwrap_or([0; 3]), local.unwrap_or([1; 3]));
        let plain = |axis: usize| global[axis] == 1 && offset[axis] == 0 && group[axis] == 1;
        require!(
            self,
            (1..=3).contains(&dimensions) && (dimensions.into()..3).all(plain),
            Ker5,
            "the sizes do not suit {dimensions} dimensions"
        );
        require!(
            self,
            (0..3).all(|axis| offset[axis].checked_add(global[axis].into()).is_some()),
            Ker5,
            "a global id does not fit size_t"
        );
        if (0..3).any(|axis| offset[axis] + u64::from(global[axis]) > u32::MAX.into()) {
            self.need(Capability::WideIds);
        }
        if range.items() == 0 {
            self.need(Capability::OpenCl21);
        }
        Ok(())
    }

    fn groups_suit(&self, function: Function, range: &NdRange) -> Checked {
        let NdRange { global, local, .. } = *range;
        let group = local.unwrap_or([1; 3]);
        require!(
            self,
            (0..3).all(|axis| group[axis] > 0 && global[axis].is_multiple_of(group[axis])),
            Ker6,
            "{group:?} does not divide {global:?}"
        );
        let items = NdRange { global: group, ..*range }.items();
        require!(
            self,
            items <= NdRange::MAX_GROUP.into(),
            Limit,
            "a work-group has over {} items",
            NdRange::MAX_GROUP
        );
        require!(
            self,
            !matches!(function, Function::Mirror | Function::Stamp) || local.is_some(),
            Ker6,
            "the result of {} depends on the local size",
            function.name()
        );
        Ok(())
    }

    /// Resolves one argument. An image's origin is the argument after it.
    fn bind(
        &mut self,
        parameter: Parameter,
        argument: Argument,
        next: Option<Argument>,
        range: &NdRange,
    ) -> Checked<Bound> {
        let Some((id, memory)) = self.argument_memory(argument)? else {
            return match (parameter, argument) {
                (_, Argument::Value(scalar)) => Ok(Bound::Value(scalar.words())),
                (_, Argument::Local(bytes)) if bytes >= range.local.map_or(0, |local| 4 * local[0]) => {
                    require!(
                        self,
                        range.local.is_some_and(|local| local[1..] == [1, 1]),
                        Race1,
                        "rows of a group would share local memory"
                    );
                    Ok(Bound::Nothing)
                }
                (Parameter::Global { nullable: true, .. }, _) => Ok(Bound::Nothing),
                _ => self.fail(Rule::Ker3, format_args!("the kernel would go past the end of {argument:?}")),
            };
        };
        let (access, bound) = match (parameter, memory.image()) {
            (Parameter::Image(access), Some(spec)) => {
                require!(self, spec.format.1.is_unsigned(), Ker4, "the image kernels take unsigned formats");
                let words = if let Some(Argument::Value(origin)) = next { origin.words() } else { [0; 4] };
                let shift = range.offset.unwrap_or([0; 3]).map(|shift| shift.min(u32::MAX.into()) as u32);
                let origin: [u32; 3] = std::array::from_fn(|axis| words[axis].saturating_add(shift[axis]));
                let inside =
                    (0..3).all(|axis| origin[axis].saturating_add(range.global[axis]) <= spec.size[axis]);
                require!(self, inside, Ker3, "the kernel would go past the edge of {}", self.name(id));
                (access, Bound::Pixels(memory.pixels(spec, origin, range.global), spec.format))
            }
            _ => {
                let (access, element, items) = match parameter {
                    Parameter::Global { access, bytes, .. } => (access, bytes, range.items()),
                    _ => {
                        require!(
                            self,
                            memory.span.size <= CONSTANT_BYTES,
                            Limit,
                            "a constant buffer has at most {CONSTANT_BYTES} bytes"
                        );
                        (Access::ReadOnly, 4, 1)
                    }
                };
                let start = if let Argument::Svm(pointer) = argument { pointer.offset } else { 0 };
                let array = Strided::linear(start.into(), items.saturating_mul(element.into()));
                require!(
                    self,
                    array.end() <= memory.span.size.into(),
                    Ker3,
                    "the kernel would go past the end of {}",
                    self.name(id)
                );
                require!(
                    self,
                    memory.misalignment().is_multiple_of(element),
                    Mem4,
                    "the host memory of {} is not aligned to {element} bytes",
                    self.name(id)
                );
                require!(
                    self,
                    memory.flags.allows(access),
                    Mem2,
                    "{} is not for {access:?} use",
                    self.name(id)
                );
                (access, Bound::Array(memory.region(array)))
            }
        };
        self.claim(id, &memory, if access.writes() { Mode::Write } else { Mode::Read });
        Ok(bound)
    }
}

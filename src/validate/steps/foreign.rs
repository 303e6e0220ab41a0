//! The programs, kernels and samplers of a recording. What a launch reads and writes is taken from the
//! qualifiers of its parameters and from the flags of its memory.

use super::Walk;
use crate::profile::Capability;
use crate::rule::Rule;
use crate::trace::{Access, Argument, CodeForm, ForeignProgram, Id, NdRange, Qualifier, Signature, Strided};
use crate::validate::effect::Mode;
use crate::validate::{Checked, Effect, ForeignKernel, Kind};

/// `SetArg` has a byte for the index.
const MAX_PARAMETERS: usize = 256;

impl Walk {
    pub(super) fn create_foreign_program(
        &mut self,
        id: Id,
        context: Id,
        program: &ForeignProgram,
    ) -> Checked {
        self.context(context)?;
        require!(
            self,
            !program.code.is_empty() && !program.options.contains('\0'),
            Form,
            "a program has code, and no NUL in its options"
        );
        match &program.form {
            CodeForm::Source => self.need(Capability::Kernels),
            CodeForm::Il => self.need(Capability::Il),
            CodeForm::Binary(device) => self.needs.device_names.push(device.clone()),
        }
        self.define(id, context, Kind::Program(None))
    }

    pub(super) fn create_foreign_kernel(&mut self, id: Id, program: Id, signature: &Signature) -> Checked {
        self.live(program)?;
        if !matches!(self.objects[program].kind, Kind::Program(None)) {
            return self.wrong_kind(program, "a recorded program");
        }
        let Signature { name, parameters } = signature;
        require!(
            self,
            !name.is_empty() && !name.contains(char::is_control),
            Form,
            "{name:?} is not a kernel's name"
        );
        require!(
            self,
            parameters.len() <= MAX_PARAMETERS,
            Limit,
            "a kernel has at most {MAX_PARAMETERS} parameters"
        );
        let kernel = ForeignKernel { signature: signature.clone(), arguments: vec![None; parameters.len()] };
        self.define(id, self.objects[program].context, Kind::ForeignKernel(Box::new(kernel)))
    }

    pub(super) fn set_foreign_argument(&mut self, id: Id, index: u8, value: Argument) -> Checked {
        self.live(id)?;
        let earlier = self.objects[id].changed.replace(self.info.len() as u32);
        self.follow(earlier, Rule::Ker8);
        require!(self, !self.is_invalid_call(), Form, "this step cannot be made invalid");
        if let Some((memory, found)) = self.argument_memory(value)? {
            let suits = if matches!(value, Argument::Svm(_)) { found.is_svm() } else { found.is_object() };
            require!(self, suits, Ker1, "{} is not memory that a kernel can take", self.name(memory));
            require!(
                self,
                self.objects[memory].context == self.objects[id].context,
                Ker1,
                "{} belongs to another context",
                self.name(memory)
            );
        } else if let Argument::Sampler(sampler) = value {
            self.sampler(sampler)?;
        }
        let Kind::ForeignKernel(kernel) = &mut self.objects[id].kind else {
            return self.wrong_kind(id, "a recorded kernel");
        };
        match kernel.arguments.get_mut(usize::from(index)) {
            Some(argument) => *argument = Some(value),
            None => return self.fail(Rule::Ker1, format_args!("{} has no argument {index}", self.name(id))),
        }
        Ok(())
    }

    fn sampler(&mut self, id: Id) -> Checked {
        self.live(id)?;
        if matches!(self.objects[id].kind, Kind::Sampler) { Ok(()) } else { self.wrong_kind(id, "a sampler") }
    }

    pub(super) fn launch_foreign(&mut self, id: Id, range: &NdRange, context: Id) -> Checked {
        self.live(id)?;
        self.follow(self.objects[id].changed, Rule::Ker8);
        self.same_context(id, context)?;
        self.index_space(range)?;
        self.foreign_launch.get_or_insert(self.info.len());
        for position in 0.. {
            let kernel = self.objects.foreign_kernel(id).expect("the caller has seen it");
            let Some(&qualifier) = kernel.signature.parameters.get(position) else { break };
            let Some(argument) = kernel.arguments[position] else {
                return self.fail(Rule::Ker1, format_args!("argument {position} is not set"));
            };
            if let Argument::Sampler(sampler) = argument {
                self.sampler(sampler)?;
            }
            let Some((object, memory)) = self.argument_memory(argument)?.filter(|_| range.items() > 0) else {
                continue;
            };
            let mode = match (qualifier, memory.flags.access) {
                (Qualifier::Reads, _) | (_, Some(Access::ReadOnly)) => Mode::Read,
                (Qualifier::Writes, _) | (_, Some(Access::WriteOnly)) => Mode::Write,
                _ => Mode::MayWrite,
            };
            self.claim(object, &memory, mode);
            // Programs write to read-only objects too, and get away with it.
            if qualifier != Qualifier::Reads {
                self.effects.push(Effect::Forget(memory.region(Strided::linear(0, memory.span.size.into()))));
            }
        }
        Ok(())
    }
}

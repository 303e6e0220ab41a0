//! Programs, kernels and their arguments.

use std::collections::{BTreeMap, HashMap};

use super::super::log::Call;
use super::super::wire::{Code, Function, KERNEL_WORDS, Use, Word};
use super::arguments::narrow;
use super::handles::{Class, Handles, Object};
use super::{Converted, Converter, Outcome, Unfit};
use crate::trace::{Argument, CodeForm, ForeignProgram, Id, Op, Qualifier, Signature};

#[derive(Default)]
pub struct Kernels {
    /// By the program's handle, with the call that made its first kernel.
    programs: HashMap<Word, (Id, Word)>,
    kernels: HashMap<Id, Kernel>,
}

#[derive(Clone)]
struct Kernel {
    /// The record of what is known of its parameters.
    uses: Word,
    /// The step that last set each argument, or `None` if the trace does not hold that call.
    arguments: BTreeMap<Word, Option<Op>>,
}

impl Kernels {
    /// A program is put in the trace with its first kernel, and anew after each build.
    pub(super) fn note_build(&mut self, call: &Call) -> Converted {
        let end = call.end.ok_or(Unfit)?;
        self.programs.remove(&if call.function == Function::clLinkProgram {
            end.result
        } else {
            call.arguments[0]
        });
        Ok(())
    }

    /// Notes a call on a kernel that the trace does not hold.
    pub fn spoil(&mut self, call: &Call, handles: &Handles) {
        let index = match call.function {
            Function::clSetKernelArg | Function::clSetKernelArgSVMPointer => call.arguments[1],
            Function::clSetKernelExecInfo => Word::MAX,

            _ => return,
        };
        if let Some(kernel) =
            handles.find(call.arguments[0]).and_then(|object| self.kernels.get_mut(&object.id))
        {
            kernel.arguments.insert(index, None);
        }
    }
}

impl Converter<'_> {
    pub(super) fn create_kernels(&mut self, call: &Call, outcome: &mut Outcome) -> Converted {
        let described = self.log.words(call.success().ok_or(Unfit)?.attachment).as_chunks::<KERNEL_WORDS>().0;
        if described.is_empty() && call.function != Function::clCreateKernelsInProgram {
            return Err(Unfit);
        }
        for &[handle, original, context, form, code, options, device, name, uses] in described {
            let context = self.handles.id(context)?;
            // One that another thread is making just now cannot be used yet.
            if self.kernels.programs.get(&original).is_none_or(|(_, maker)| self.open.contains_key(maker)) {
                let form = match form {
                    _ if form == Code::Source as Word => CodeForm::Source,
                    _ if form == Code::Il as Word => CodeForm::Il,
                    _ => CodeForm::Binary(self.log.text(device)),
                };
                let program =
                    Box::new(ForeignProgram { form, code: self.blob(code), options: self.log.text(options) });
                let id = self.define(|id| Op::ForeignProgram { id, context, program });
                self.kernels.programs.insert(original, (id, call.at));
            }
            let qualifier = |&known: &u8| {
                *[Qualifier::Value, Qualifier::Reads, Qualifier::Writes]
                    .get(usize::from(known))
                    .unwrap_or(&Qualifier::Either)
            };
            let signature = Box::new(Signature {
                name: self.log.text(name),
                parameters: self.log.bytes(uses).iter().map(qualifier).collect(),
            });
            let program = self.kernels.programs[&original].0;
            let id = self.define(|id| Op::ForeignKernel { id, program, signature });
            let mut kernel = Kernel { uses, arguments: BTreeMap::new() };
            if call.function == Function::clCloneKernel {
                kernel = self.kernels.kernels.get(&self.handles.id(call.arguments[0])?).ok_or(Unfit)?.clone();
                let is_gone = |op: &Op| {
                    let mut is_gone = false;
                    op.uses(&mut |id| is_gone |= self.handles.released.contains(id));
                    is_gone
                };
                kernel.arguments.retain(|_, op| !op.as_ref().is_some_and(is_gone));
                for op in kernel.arguments.values_mut().flatten() {
                    if let Op::SetArg { kernel, .. } | Op::SetBytes { kernel, .. } = op {
                        *kernel = id;
                    }
                    self.push(op.clone());
                }
            }
            self.kernels.kernels.insert(id, kernel);
            outcome.made.push((handle, Object::new(id, Class::Kernel)));
        }
        Ok(())
    }

    pub(super) fn set_argument(&mut self, call: &Call) -> Converted {
        let (kernel, position) = (self.handles.id(call.arguments[0])?, call.arguments[1]);
        let index = u8::try_from(position).map_err(|_| Unfit)?;
        let uses = self.kernels.kernels.get(&kernel).ok_or(Unfit)?.uses;
        let known = *self.log.bytes(uses).get(position).ok_or(Unfit)?;
        let (is_value, is_memory) =
            (known == Use::Value as u8, known != Use::Value as u8 && known != Use::Unknown as u8);
        let value = match call.arguments[2..] {
            [0] => Some(Argument::Null),
            [address] => Some(Argument::Svm(self.handles.svm_pointer(address)?.ok_or(Unfit)?)),
            [_, 0] if is_memory => Some(Argument::Null),
            [size, 0] => Some(Argument::Local(narrow(size)?)),
            [size, bytes] if self.log.bytes(bytes).len() == size => match *self.log.words(bytes) {
                [0] if is_memory => Some(Argument::NullHandle),
                [handle] => match self.handles.find(handle) {
                    Some(Object { id, class: Class::Buffer | Class::Image(_), .. }) if !is_value => {
                        Some(Argument::Memory(id))
                    }
                    Some(Object { id, class: Class::Sampler, .. }) => Some(Argument::Sampler(id)),
                    Some(Object { class: Class::Lost, .. }) => return Err(Unfit),
                    _ => None,
                },
                _ => None,
            },
            _ => return Err(Unfit),
        };
        let op = match value {
            Some(value) => Op::SetArg { kernel, index, value },
            None if is_memory => return Err(Unfit),
            None => Op::SetBytes { kernel, index, bytes: self.blob(call.arguments[3]) },
        };
        self.kernels.kernels.get_mut(&kernel).ok_or(Unfit)?.arguments.insert(position, Some(op.clone()));
        self.push(op);
        Ok(())
    }

    /// The id of a kernel that has every argument that the program gave it.
    pub(super) fn launchable(&self, handle: Word) -> Converted<Id> {
        let id = self.handles.id(handle)?;
        let Kernel { uses, arguments } = self.kernels.kernels.get(&id).ok_or(Unfit)?;
        let is_whole =
            arguments.len() == self.log.bytes(*uses).len() && arguments.values().all(Option::is_some);
        if is_whole { Ok(id) } else { Err(Unfit) }
    }
}

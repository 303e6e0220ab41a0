//! Turns a lowered call into machine words, makes it, and judges its return code.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use cl3::layer as cl;

use super::{Run, Stop, callbacks};
use crate::device::ask::Asker;
use crate::device::library::{MAX_ARGUMENTS, Word};
use crate::device::session::on_context_error;
use crate::lower::{Arg, Call, ImageDescription, Returns};
use crate::trace::{Api, HostUse, Id, NdRange};
use crate::validate::Kind;
use crate::verdict::{Divergence, Symptom, code_name};

/// What out-parameters hold before a call, so that one left unwritten shows.
pub const POISON: Word = 0x5a5a_5a5a_5a5a_5a5a;

const SCRATCH_WORDS: usize = 64;

/// The memory behind the pointer arguments of one call. It is aligned for the widest fill pattern,
/// which is always the first thing put in it.
#[repr(C, align(128))]
pub struct Scratch {
    words: [MaybeUninit<Word>; SCRATCH_WORDS],
    used: usize,
    code: i32,
    spilled: Vec<Vec<Word>>,
    text: Option<CString>,
}

impl Scratch {
    #[inline]
    pub fn new() -> Scratch {
        Scratch {
            words: [MaybeUninit::uninit(); SCRATCH_WORDS],
            used: 0,
            code: POISON as i32,
            spilled: Vec::new(),
            text: None,
        }
    }

    #[inline]
    fn put(&mut self, words: impl ExactSizeIterator<Item = Word>) -> Word {
        let (start, count) = (self.used, words.len());
        let Some(room) = self.words.get_mut(start..start + count) else {
            self.spilled.push(words.collect());
            return self.spilled.last().map_or(0, |words| words.as_ptr() as Word);
        };
        room.iter_mut().zip(words).for_each(|(slot, word)| _ = slot.write(word));
        self.used += count;
        room.as_ptr() as Word
    }

    fn put_all<const N: usize>(&mut self, words: [Word; N]) -> Word {
        self.put(words.into_iter())
    }

    fn put_bytes(&mut self, size: usize, write: impl FnOnce(&mut [u8])) -> Word {
        let mut words = [0; 32];
        write(&mut bytemuck::cast_slice_mut::<Word, u8>(&mut words)[..size]);
        self.put(words[..size.div_ceil(8)].iter().copied())
    }

    fn put_text(&mut self, text: &str) -> Word {
        self.text.insert(CString::new(text).expect("was validated")).as_ptr() as Word
    }

    /// Arrays and patterns are the caller's again on return, so a driver that reads them late sees rubbish.
    fn scribble(&mut self) {
        self.words[..self.used].fill(MaybeUninit::new(POISON));
        std::hint::black_box(&mut self.words);
    }
}

impl Run<'_> {
    pub(super) fn call(&self, step: usize, call: &Call) -> Result<(), Stop> {
        let (mut scratch, mut words, mut count) = (Scratch::new(), [0; MAX_ARGUMENTS], 0);
        for arg in &call.args {
            if !matches!(arg, Arg::RecordProperties) || self.command_buffers_from([0, 9, 5]) {
                words[count] = self.word(arg, &mut scratch)?;
                count += 1;
            }
        }
        if !self.driver.library.has(call.api) {
            return Err(self.give_up(format!("the loader or driver has no {}", call.api)));
        }
        self.count_before(call)?;
        // SAFETY: see the module above; `scratch` holds what the pointers point to until after the call.
        let make = || unsafe { self.driver.library.call(call.api, &words[..count]) };
        let result =
            if call.api == Api::clBuildProgram { self.progress.while_preparing(make) } else { make() };
        scratch.scribble();

        let code = match call.returns {
            Returns::Code => result as i32,
            Returns::Object(_) | Returns::Discarded => scratch.code,
            Returns::Allocation(_) if result == 0 => cl::CL_OUT_OF_RESOURCES,
            Returns::Allocation(_) | Returns::Nothing => 0,
        };
        if code != 0 || !call.refusals.is_empty() {
            return self.judge_code(step, call, code);
        }
        let made = match call.returns {
            Returns::Object(id) | Returns::Allocation(id) => {
                self.bind(id, result);
                Some(id)
            }
            _ => None,
        };
        let event = call
            .args
            .iter()
            .rev()
            .take(2)
            .find_map(|arg| if let Arg::EventOut(id) = arg { Some(*id) } else { None });
        for id in made.into_iter().chain(event) {
            if matches!(self.value(id), 0 | POISON) {
                let name = self.plan.objects.name(id);
                self.diverge(Divergence::new(
                    step,
                    Symptom::NoResult { call: call.api },
                    format!("{} to give {name}", call.api),
                    "CL_SUCCESS and nothing",
                ));
                self.shared().tainted = true;
                return Err(Stop);
            }
            self.slot(id).references.store(1, std::sync::atomic::Ordering::Release);
        }
        Ok(())
    }

    /// Keeps the counts that a stopped run needs to clean up.
    fn count_before(&self, call: &Call) -> Result<(), Stop> {
        use Api::*;
        let Some(&Arg::Handle(id)) = call.args.first() else { return Ok(()) };
        let slot = self.slot(id);
        match call.api {
            clReleaseEvent
            | clReleaseMemObject
            | clReleaseCommandQueue
            | clReleaseKernel
            | clReleaseProgram
            | clReleaseContext
            | clReleaseSampler
            | clReleaseCommandBufferKHR => _ = slot.references.fetch_sub(1, AcqRel),
            clRetainEvent
            | clRetainMemObject
            | clRetainCommandQueue
            | clRetainKernel
            | clRetainProgram
            | clRetainContext
            | clRetainSampler
            | clRetainCommandBufferKHR => _ = slot.references.fetch_add(1, AcqRel),
            // Another actor has stopped the run and set it.
            clSetUserEventStatus if call.refusals.is_empty() && slot.entered.fetch_add(1, Relaxed) != 0 => {
                return Err(Stop);
            }
            _ => {}
        }
        Ok(())
    }

    fn command_buffers_from(&self, version: [u32; 3]) -> bool {
        self.driver.found.info.command_buffers >= Some(version)
    }

    #[inline]
    pub(super) fn word(&self, arg: &Arg, scratch: &mut Scratch) -> Result<Word, Stop> {
        let poisoned = |cell: &std::sync::atomic::AtomicUsize| {
            cell.store(POISON, Relaxed);
            cell.as_ptr() as Word
        };
        Ok(match *arg {
            Arg::Null | Arg::RecordProperties | Arg::Handles([]) | Arg::SyncPoints([]) => 0,
            Arg::Number(number) => number as Word,
            Arg::Signed(number) => number as Word,
            Arg::Blocking(blocking) => blocking.into(),
            Arg::Name(constant) => constant.value() as Word,
            Arg::Bits(flags) => flags.bits as Word,
            Arg::Text(text) => scratch.put_text(text),
            Arg::Bytes(bytes) if bytes.len() <= 256 => {
                scratch.put_bytes(bytes.len(), |room| room.copy_from_slice(bytes))
            }
            Arg::Bytes(bytes) | Arg::Code(_, bytes) => bytes.as_ptr() as Word,
            Arg::CodeList(_, bytes) => scratch.put_all([bytes.as_ptr() as Word; 2]),
            Arg::SizeList(size) => scratch.put_all([size; 2]),
            Arg::Handle(id) => self.value(id),
            Arg::HandleAt(id) => scratch.put_all([id.map_or(0, |id| self.value(id))]),
            Arg::OneHandle(id) => scratch.put_all([self.value(id)]),
            Arg::Handles(ids) => scratch.put(ids.iter().map(|&id| self.value(id))),
            Arg::SyncPoints(ids) => {
                let pack = |pair: &[_]| {
                    pair.iter().rev().fold(0, |word, &id| word << 32 | self.value(id) & 0xffff_ffff)
                };
                scratch.put(ids.chunks(2).map(pack))
            }
            Arg::Address(pointer) => self.address(pointer),
            Arg::Sizes(sizes, count) => scratch.put(sizes[..count.into()].iter().map(|&size| size as Word)),
            Arg::Pattern(data, size) => scratch.put_bytes(size as usize, |bytes| data.write_to(bytes)),
            Arg::Color(color) => {
                let kept = Arc::new(color.bits());
                self.shared().colors.push(kept.clone());
                kept.as_ptr() as Word
            }
            Arg::Value(scalar) => {
                // A vector is aligned because nothing goes in before it.
                let value = scalar.bytes();
                scratch.put_bytes(value.len(), |bytes| bytes.copy_from_slice(&value))
            }
            Arg::Region(span) => scratch.put_all([span.offset as Word, span.size as Word]),
            Arg::Format(format) => scratch.put_all([format.bits() as Word]),
            Arg::Description(spec, buffer) => {
                let [a, b, c, d, e, f] = ImageDescription::of(spec).0.map(|size| size as Word);
                let (no_mipmaps_or_samples, buffer) = (0, buffer.map_or(0, |buffer| self.value(buffer)));
                scratch.put_all([
                    spec.kind.constant().value() as Word,
                    a,
                    b,
                    c,
                    d,
                    e,
                    f,
                    no_mipmaps_or_samples,
                    buffer,
                ])
            }
            Arg::QueueProperties(flags) if flags.bits == 0 => 0,
            Arg::QueueProperties(flags) => {
                scratch.put_all([cl::CL_QUEUE_PROPERTIES as Word, flags.bits as Word, 0])
            }
            Arg::SimultaneousUse if self.command_buffers_from([0, 9, 8]) => 0,
            Arg::SimultaneousUse => scratch.put_all([cl::CL_COMMAND_BUFFER_FLAGS_KHR as Word, 1, 0]),
            Arg::Device(index) => self.setting.devices[usize::from(index)],
            Arg::DeviceCount => self.setting.devices.len(),
            Arg::Devices => self.setting.devices.as_ptr() as Word,
            Arg::ErrorCallback => on_context_error as *const () as Word,
            Arg::SourceText(source) => {
                let text = scratch.put_text(source.text());
                scratch.put_all([text])
            }
            Arg::CachedProgram(source) => {
                self.set_up(self.setting.program(&self.driver.library, self.progress, source))?
            }
            Arg::Routine(id) => callbacks::routine(self, id),
            Arg::Ticket(id) => callbacks::ticket(self, id),
            Arg::EventOut(id) | Arg::SyncPointOut(id) => poisoned(&self.slot(id).value),
            Arg::RowPitchOut(id) => poisoned(&self.slot(id).row_pitch),
            Arg::SlicePitchOut(id) => poisoned(&self.slot(id).slice_pitch),
            Arg::SpareOut | Arg::SpareEvent => scratch.put_all([0]),
            Arg::CodeOut => &raw mut scratch.code as Word,
        })
    }

    #[cold]
    fn judge_code(&self, step: usize, call: &Call, code: i32) -> Result<(), Stop> {
        let api = call.api;
        if call.refusals.contains(&code) {
            return Ok(());
        } else if self.is_excused(call, code) {
            let mut reason = format!("{api} returned {} at step {step}", code_name(code));
            if let (Api::clBuildProgram, Some(&Arg::Handle(program))) = (api, call.args.first()) {
                let about = [self.value(program), self.setting.devices[0]];
                reason = reason
                    + "\n"
                    + &Asker(&self.driver.library, Api::clGetProgramBuildInfo, &about)
                        .text(cl::CL_PROGRAM_BUILD_LOG);
            }
            return Err(self.give_up(reason));
        }
        let wanted: Vec<_> = call.refusals.iter().map(|&code| code_name(code)).collect();
        let (symptom, wanted) = match call.refusals {
            [] => (Symptom::Refused { call: api, code }, code_name(0)),
            _ => (Symptom::NotRefused { call: api, code }, wanted.join(" or ")),
        };
        let actual = if code == POISON as i32 { "no code at all".into() } else { code_name(code) };
        self.diverge(Divergence::new(step, symptom, format!("{api} to return {wanted}"), actual));
        if code == 0 {
            self.shared().tainted = true;
        }
        Err(Stop)
    }

    /// Whether the spec lets a valid call fail like this (ERR-3).
    fn is_excused(&self, call: &Call, code: i32) -> bool {
        let handles =
            || call.args.iter().filter_map(|arg| if let Arg::Handle(id) = arg { Some(*id) } else { None });
        // Nothing has checked a recorded kernel's code, arguments and work-groups against this device.
        let is_foreign = |id: Id| {
            matches!(self.plan.objects.kind(id), Kind::ForeignKernel(_) | Kind::Program(None) | Kind::Sampler)
        };
        if handles().any(is_foreign) || matches!(call.returns, Returns::Object(id) if is_foreign(id)) {
            return true;
        }
        match code {
            cl::CL_MAP_FAILURE => handles()
                .filter_map(|id| self.plan.objects.memory(id))
                .all(|memory| matches!(memory.flags.host_ptr, None | Some(HostUse::Copy))),
            // A device may allow a particular kernel only smaller groups than its general limit.
            cl::CL_INVALID_WORK_GROUP_SIZE => {
                handles().filter(|&id| self.plan.objects.kernel(id).is_some()).any(|kernel| {
                    let ask = Asker(
                        &self.driver.library,
                        Api::clGetKernelWorkGroupInfo,
                        &[self.value(kernel), self.setting.devices[0]],
                    );
                    ask.number(cl::CL_KERNEL_WORK_GROUP_SIZE) < NdRange::MAX_GROUP.into()
                })
            }
            cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => {
                let listed =
                    call.args.iter().flat_map(|arg| if let Arg::Handles(ids) = arg { *ids } else { &[] });
                listed
                    .filter(|&&id| self.plan.objects.event(id).is_some())
                    .any(|&event| is_shortage(self.sample(event).1))
            }
            _ => is_shortage(code),
        }
    }
}

pub fn is_shortage(code: i32) -> bool {
    matches!(code, cl::CL_OUT_OF_RESOURCES | cl::CL_OUT_OF_HOST_MEMORY | cl::CL_MEM_OBJECT_ALLOCATION_FAILURE)
}

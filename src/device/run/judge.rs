//! Judges statuses, queries, timestamps and what maps return.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use cl3::layer as cl;

use super::calls::{POISON, Scratch, is_shortage};
use super::{Run, Stop};
use crate::device::library::Word;
use crate::lower::{Answer, Arg, Availability, Info, PitchBound, Status, View};
use crate::profile::Capability;
use crate::report::describe_answer;
use crate::trace::{Api, Id, Pointer};
use crate::verdict::{Divergence, Symptom, code_name, status_name};

impl Run<'_> {
    /// Gives the code, the answer and the size that the driver reported for it.
    fn ask(&self, api: Api, object: Id, parameter: u32, size: usize) -> (i32, u64, usize) {
        let (mut answer, mut reported) = (POISON as u64, POISON);
        let arguments =
            [self.value(object), parameter as Word, size, &raw mut answer as Word, &raw mut reported as Word];
        // SAFETY: the object is live at this step, and `size` is at most that of `answer`.
        let code = unsafe { self.driver.library.status(api, &arguments) };
        (code, answer & u64::MAX >> (64 - 8 * size), reported)
    }

    /// The code of the query, and the status.
    pub(super) fn sample(&self, event: Id) -> (i32, i32) {
        let (code, status, _) =
            self.ask(Api::clGetEventInfo, event, cl::CL_EVENT_COMMAND_EXECUTION_STATUS, 4);
        (code, status as i32)
    }

    #[cold]
    fn wrong(&self, step: usize, object: Id, symptom: Symptom, expected: String, actual: impl ToString) {
        self.diverge(Divergence::new(step, symptom, expected, actual).blaming(self.plan.creator(object)));
    }

    #[cold]
    fn query_failed(&self, step: usize, object: Id, call: Api, what: &str, code: i32) -> Result<(), Stop> {
        if is_shortage(code) {
            return Err(self.give_up(format!("{call} returned {} at step {step}", code_name(code))));
        }
        let expected = format!("{call} to give {what} of {}", self.plan.objects.name(object));
        self.wrong(step, object, Symptom::Refused { call, code }, expected, code_name(code));
        Ok(())
    }

    pub(super) fn judge_status(
        &self,
        step: usize,
        event: Id,
        wanted: Status,
        dependant: Option<(Id, i32)>,
    ) -> Result<(), Stop> {
        // Both are read before the query, so that another thread's later sample cannot count against it.
        let seen = |id: Id| cl::CL_QUEUED - self.slot(id).fallen.load(Acquire);
        let (earlier, overtaker) = (seen(event), dependant.filter(|&(id, most)| seen(id) <= most));
        let (code, status) = self.sample(event);
        if code != 0 {
            return self.query_failed(step, event, Api::clGetEventInfo, "the status", code);
        }
        let name = |id| self.plan.objects.name(id);
        let wrong = |symptom, expected: &str| {
            self.wrong(step, event, symptom, format!("{} to be {expected}", name(event)), status_name(status))
        };
        if !wanted.allows(status) {
            match (wanted, status) {
                _ if is_shortage(status) => {
                    return Err(self.give_up(format!("{} ended with {}", name(event), code_name(status))));
                }
                (Status::Complete, 1..=3) => wrong(
                    Symptom::NotComplete,
                    "CL_COMPLETE, as the host has waited for it or for what follows it",
                ),
                (Status::Held, 0..=1) => wrong(
                    Symptom::StartedEarly,
                    "CL_QUEUED or CL_SUBMITTED, as it is behind an unset user event",
                ),
                _ => wrong(Symptom::BadStatus, wanted.describe()),
            }
        } else if status > earlier {
            wrong(Symptom::StatusRose, &format!("no higher than the {} seen before", status_name(earlier)));
        } else if let Some((later, _)) = overtaker.filter(|_| status != 0) {
            wrong(
                Symptom::Overtook,
                &format!("CL_COMPLETE, as {} follows it and was {}", name(later), status_name(seen(later))),
            );
        } else if status >= 0 {
            self.slot(event).fallen.fetch_max(cl::CL_QUEUED - status, AcqRel);
        }
        Ok(())
    }

    pub(super) fn judge_not_run(&self, step: usize, callback: Id) {
        if self.slot(callback).entered.load(Acquire) > 0 {
            let expected = format!("{} not to have run yet", self.plan.objects.name(callback));
            self.wrong(step, callback, Symptom::CallbackEarly, expected, "a call of it");
        }
    }

    pub(super) fn judge_info(&self, step: usize, info: &Info) -> Result<(), Stop> {
        let word = |arg: Arg| Ok(self.word(&arg, &mut Scratch::new())? as u64);
        let (size, right, ignored) = match info.answer {
            Answer::Word(arg) => (4, word(arg)?, 0),
            Answer::Wide(arg) => (8, word(arg)?, 0),
            Answer::Masked { flags, ignored } => (8, flags.bits, ignored.bits),
            Answer::Format(format) => (8, format.bits(), 0),
        };
        let parameter = info.parameter.name();
        let (code, answer, reported) = self.ask(info.api, info.object, info.parameter.value() as u32, size);
        if code != 0 {
            return self.query_failed(step, info.object, info.api, parameter, code);
        } else if answer & !ignored != right || reported != size {
            let (name, right_text) =
                (self.plan.objects.name(info.object), describe_answer(self.plan, &info.answer));
            let expected = format!("{parameter} of {name} to be {right_text} ({right:#x}, {size} bytes)");
            let symptom = Symptom::WrongInfo { parameter: parameter.into() };
            self.wrong(step, info.object, symptom, expected, format!("{answer:#x}, {reported} bytes"));
        }
        Ok(())
    }

    pub(super) fn judge_timestamps(
        &self,
        step: usize,
        event: Id,
        available: Availability,
    ) -> Result<(), Stop> {
        if available == Availability::IfComplete && self.sample(event) != (0, cl::CL_COMPLETE) {
            return Ok(());
        }
        const STAGES: [&str; 5] = ["QUEUED", "SUBMIT", "START", "END", "COMPLETE"];
        let stages = if self.driver.found.info.profile.has(Capability::OpenCl20) { 5 } else { 4 };
        let (api, name, mut earlier) = (Api::clGetEventProfilingInfo, self.plan.objects.name(event), 0);
        for (index, stage) in STAGES[..stages].iter().enumerate() {
            let (code, time, _) = self.ask(api, event, cl::CL_PROFILING_COMMAND_QUEUED + index as u32, 8);
            if available == Availability::No {
                if code != cl::CL_PROFILING_INFO_NOT_AVAILABLE {
                    let expected = format!("{api} on {name} to return CL_PROFILING_INFO_NOT_AVAILABLE");
                    self.wrong(
                        step,
                        event,
                        Symptom::NotRefused { call: api, code },
                        expected,
                        code_name(code),
                    );
                }
                break;
            } else if code != 0 {
                return self.query_failed(step, event, api, &format!("CL_PROFILING_COMMAND_{stage}"), code);
            } else if time == POISON as u64 {
                self.wrong(
                    step,
                    event,
                    Symptom::Timestamps,
                    format!("a {stage} time for {name}"),
                    "nothing written",
                );
            } else if time < earlier {
                let expected = format!(
                    "the {stage} time of {name} to be no less than its {} time, {earlier}",
                    STAGES[index - 1]
                );
                self.wrong(step, event, Symptom::Timestamps, expected, time);
            }
            earlier = time;
        }
        Ok(())
    }

    pub(super) fn judge_mapped_pointer(
        &self,
        step: usize,
        mapping: Id,
        pointer: Pointer,
    ) -> Result<(), Stop> {
        let distance = self.value(mapping).wrapping_sub(self.value(pointer.memory)) as isize;
        if distance == pointer.offset as isize {
            return Ok(());
        }
        let host = self.plan.objects.name(pointer.memory);
        let actual = if distance.unsigned_abs() < 1 << 16 {
            format!("{host} + {distance}")
        } else {
            "an unrelated address".into()
        };
        self.wrong(
            step,
            mapping,
            Symptom::MappedPointer,
            format!("the map to return {host} + {}", pointer.offset),
            actual,
        );
        Err(Stop)
    }

    pub(super) fn judge_pitches(&self, step: usize, view: &View) -> Result<(), Stop> {
        let slot = self.slot(view.memory);
        let [row, slice] = [&slot.row_pitch, &slot.slice_pitch].map(|pitch| pitch.load(Acquire));
        let meets = |pitch: usize, bound| match bound {
            PitchBound::Zero => pitch == 0,
            PitchBound::AtLeast(least) => pitch != POISON && pitch as u64 >= least,
        };
        let bounds = view.pitch_bounds();
        if meets(row, bounds[0]) && meets(slice, bounds[1]) {
            return Ok(());
        }
        let [row_text, slice_text] = bounds.map(|bound| match bound {
            PitchBound::Zero => " of 0".into(),
            PitchBound::AtLeast(0) => String::new(),
            PitchBound::AtLeast(least) => format!(" of at least {least}"),
        });
        let wanted = format!("a row pitch{row_text} and a slice pitch{slice_text}");
        let show = |pitch: usize| if pitch == POISON { "not written".into() } else { pitch.to_string() };
        let actual = format!("row pitch {}, slice pitch {}", show(row), show(slice));
        self.wrong(step, view.memory, Symptom::MappedPitch, format!("the map to return {wanted}"), actual);
        Err(Stop)
    }
}

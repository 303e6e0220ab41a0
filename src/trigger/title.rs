//! Says in one line what is wrong.

use super::{Fact, Facts, Pattern};
use crate::trace::Flaw;
use crate::verdict::{Symptom, code_name};

/// A title shows at most this many facts; the listing has the rest.
const MAX_FACTS: usize = 4;

pub fn title(key: Option<&Pattern>, symptom: &Symptom) -> String {
    let subject = key.map_or_else(|| "A program".into(), Pattern::to_string);
    let looks_at_status = key.is_some_and(|key| key.facts.contains(Fact::Status));
    let outcome = match symptom {
        Symptom::NotComplete if looks_at_status => {
            return "An event is not complete after the host has waited for it or a later command".into();
        }
        Symptom::Overtook if looks_at_status => {
            return "An event is complete before one that it follows".into();
        }
        Symptom::StatusRose if looks_at_status => return "An event's status goes back up".into(),
        Symptom::WrongBytes => "leaves wrong bytes".into(),
        Symptom::Refused { code, .. } => format!("fails with {}", code_name(*code)),
        Symptom::NotRefused { code: 0, .. } => "is accepted".into(),
        Symptom::NotRefused { code, .. } => format!("returns the wrong error, {}", code_name(*code)),
        Symptom::NoResult { .. } => "succeeds but returns nothing".into(),
        Symptom::StartedEarly => "lets a command run too early".into(),
        Symptom::NotComplete => "leaves an event incomplete after a wait".into(),
        Symptom::StatusRose => "has a status that goes back up".into(),
        Symptom::Overtook => "completes out of order".into(),
        Symptom::BadStatus => "gives a wrong event status".into(),
        // One step asks of an image as a memory object first.
        Symptom::WrongInfo { parameter } if parameter.starts_with("CL_IMAGE") => {
            return format!(
                "{} gives a wrong {parameter}",
                subject.replace("clGetMemObjectInfo", "clGetImageInfo")
            );
        }
        Symptom::WrongInfo { parameter } => format!("gives a wrong {parameter}"),
        Symptom::Timestamps => "gives timestamps out of order".into(),
        Symptom::MappedPointer => "returns the wrong pointer".into(),
        Symptom::MappedPitch => "returns wrong pitches".into(),
        Symptom::CallbackEarly => "calls back too early".into(),
        Symptom::CallbackArgument => "calls back with a wrong argument".into(),
        Symptom::CallbackRepeated => "calls back twice".into(),
        Symptom::CallbackMissing => "never calls back".into(),
        Symptom::DestructorOrder => "calls back in the wrong order".into(),
        Symptom::Crash { .. } => "crashes".into(),
        Symptom::OrderMatters => "leaves other bytes than when commands run one at a time".into(),
        Symptom::OtherResult => "leaves other bytes than in the recording".into(),
        Symptom::Hang => "hangs".into(),
    };
    format!("{subject} {outcome}")
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.call.map_or("A command", |call| call.name()))?;
        if let Some(subject) = self.subject {
            write!(out, " after {subject}")?;
        }
        if let Some(flaw) = self.flaw {
            write!(out, " with {}", describe(flaw))?;
        }
        let mut unsaid: Facts = self.facts.iter().flat_map(Fact::implies).collect();
        if self.call.is_some_and(|call| call.name().contains("Image"))
            || self.subject.is_some_and(|call| call.name().contains("Image"))
        {
            unsaid |= Fact::Image;
        }
        if self.call.is_some_and(|call| call.name().contains("SVM")) {
            unsaid |= Fact::Svm;
        }
        if self.subject == Some(crate::trace::Api::clCreateUserEvent) {
            unsaid |= Fact::UserEvent;
        }
        if (self.facts - unsaid).len() > MAX_FACTS {
            unsaid |= Fact::INCIDENTAL;
        }
        (self.facts - unsaid).iter().take(MAX_FACTS).try_for_each(|fact| write!(out, " {fact}"))
    }
}

fn describe(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::NullPointer => "a NULL pointer",
        Flaw::WaitListCount => "a wrong wait list count",
        Flaw::ConflictingFlags => "conflicting flags",
        Flaw::OutOfBounds => "a region out of bounds",
        Flaw::EmptyRegion => "an empty region",
        Flaw::BadPattern => "a bad pattern size",
        Flaw::Overlap => "overlapping regions",
        Flaw::HostAccess => "forbidden host access",
        Flaw::MixedContexts => "objects of two contexts",
        Flaw::EmptyBuffer => "size 0",
        Flaw::MisalignedOrigin => "a misaligned origin",
        Flaw::FormatMismatch => "different formats",
        Flaw::UnsetArgument => "an unset argument",
        Flaw::SetTwice => "an event that is already set",
        Flaw::ArgumentSize => "a wrong argument size",
    }
}

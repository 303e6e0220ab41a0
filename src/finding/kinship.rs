//! Whether two failures are likely to have one cause.

use crate::trace::Flaw;
use crate::trigger::{Fact, Facts, Pattern, Trigger};
use crate::verdict::Symptom::{self, *};

/// The key of a trigger, and how its trace fails.
pub type Failure<'a> = (&'a Pattern, &'a Symptom);

/// Whether two failures differ only in how they were brought to light.
pub fn are_akin(first: Failure, second: Failure) -> bool {
    first.0.flaw == second.0.flaw && (in_one_call(first, second) || in_a_shared_check(first, second))
}

/// A NULL argument is left in a key only if the failure needs it.
fn telling_traits(key: &Pattern) -> Facts {
    key.facts - (Fact::INCIDENTAL - Fact::NullArgument)
}

fn in_one_call((ours, symptom): Failure, (theirs, other): Failure) -> bool {
    let traits = [ours, theirs].map(telling_traits);
    // With no telling trait in common, two data bugs in one call could be taken for one. A code or a parameter
    // tells more.
    let are_telling = match symptom {
        Refused { .. } | WrongInfo { .. } => !traits[0].is_disjoint(traits[1]),
        _ => traits[0] == traits[1] && !traits[0].is_empty(),
    };
    (ours.call, ours.subject) == (theirs.call, theirs.subject)
        && (ours.flaw.is_some() || are_telling)
        && are_alike(symptom, other)
}

/// All enqueues share the check of a wait list, and the image commands those of regions and of devices.
fn in_a_shared_check((ours, symptom): Failure, (theirs, other): Failure) -> bool {
    let on_images =
        [ours, theirs].iter().all(|key| key.call.is_some_and(|call| call.name().contains("Image")));
    let is_shared = match ours.flaw {
        Some(Flaw::WaitListCount | Flaw::MixedContexts) => {
            let [first, second] =
                [ours, theirs].map(|key| telling_traits(key) - Fact::WaitList - Fact::OwnContext);
            first == second || !first.is_disjoint(second)
        }
        Some(Flaw::OutOfBounds | Flaw::EmptyRegion) => on_images,
        _ => on_images && (ours.facts & theirs.facts).contains(Fact::TwoDevices),
    };
    match (symptom, other) {
        (NotRefused { code: first, .. }, NotRefused { code: second, .. }) => is_shared && first == second,
        _ => is_shared && symptom.is_crash() && other.is_crash(),
    }
}

/// Once two calls fail on one flaw of a wait list, every enqueue can be expected to.
pub fn on_every_enqueue(ours: &Pattern, theirs: &Pattern) -> Option<Trigger> {
    let is_of_list = matches!(ours.flaw, Some(Flaw::WaitListCount | Flaw::MixedContexts));
    let key = Pattern { call: None, subject: None, flaw: ours.flaw, facts: ours.facts & theirs.facts };
    (is_of_list && ours.flaw == theirs.flaw && ours.call != theirs.call)
        .then_some(Trigger { key, company: Vec::new() })
}

/// A lost edge shows as a wrong status or as wrong bytes, and a stray pointer as wrong bytes or a crash,
/// depending on what else the trace does.
pub fn are_alike(first: &Symptom, second: &Symptom) -> bool {
    let of_order = |symptom: &Symptom| {
        matches!(symptom, WrongBytes | StartedEarly | NotComplete | Overtook | CallbackEarly)
    };
    let of_memory = |symptom: &Symptom| matches!(symptom, WrongBytes | Crash { .. });
    let wrong_code = |symptom: &Symptom| match *symptom {
        Refused { call, code } | NotRefused { call, code } => Some((call.recorder().unwrap_or(call), code)),
        _ => None,
    };
    first == second
        || of_order(first) && of_order(second)
        || of_memory(first) && of_memory(second)
        || wrong_code(first).is_some_and(|code| Some(code) == wrong_code(second))
}

//! Counters for libFuzzer. Coverage of clshake's own code says little about the driver, so these say what
//! a trace asks of it: each call with each of its facts, and each kind of edge between two commands.

use crate::lower::api_of;
use crate::trace::Op;
use crate::trigger::{Fact, facts};
use crate::validate::Plan;

pub const COUNTERS: usize = 1 << 16;

pub fn each_counter(plan: &Plan, mut visit: impl FnMut(usize)) {
    let mut count = |parts: [usize; 4]| {
        let key = parts.iter().fold(0u64, |key, &part| key << 16 | part as u64);
        visit((key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize);
    };
    for (index, step) in plan.trace.steps.iter().enumerate() {
        let is_of_interest = matches!(
            step.op,
            Op::Enqueue(_)
                | Op::Record { .. }
                | Op::Invalid(..)
                | Op::Callback { .. }
                | Op::Release(_)
                | Op::Wait(_)
        );
        let Some(api) = is_of_interest.then(|| api_of(plan, index)).flatten().map(|api| api as usize) else {
            continue;
        };
        let facts = facts(plan, index);
        if let Op::Invalid(flaw, _) = step.op {
            count([1, api, flaw as usize, 0]);
        }
        // Every fact is crossed with the kind of object.
        let object =
            facts.iter().find(|fact| (*fact as u8) <= Fact::Image as u8).map_or(0, |fact| 1 + fact as usize);
        facts.iter().for_each(|fact| count([2, api, object, fact as usize]));
        let Op::Enqueue(enqueue) = &step.op else { continue };
        for &event in enqueue.wait.iter().take(4).filter(|&&event| plan.bears_load(event, index)) {
            let source =
                plan.creator(event).and_then(|step| plan.command_api(step)).map_or(0, |api| 1 + api as usize);
            count([3, api, source, usize::from(facts.contains(Fact::Gated))]);
        }
    }
}

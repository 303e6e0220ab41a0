//! Whether every object lives for as long as it is needed.

use std::collections::HashMap;

use enumset::EnumSet;

use super::Obligations;
use crate::rule::Rule;
use crate::trace::Op;
use crate::validate::steps::{QueueLog, Recording};
use crate::validate::{Checked, Complaints, Kind, Plan, violation};

pub fn check(
    plan: &Plan,
    obligations: &Obligations,
    logs: &[QueueLog],
    recordings: &[Recording],
    complaints: &mut Complaints,
) -> Checked<EnumSet<Rule>> {
    for &(id, step) in &obligations.handle_uses {
        if let Some(release) = plan.objects[id].released.filter(|&release| release != step)
            && !plan.called_before(step, release)
        {
            let message =
                format_args!("another thread may still be using {} at step {step}", plan.objects.name(id));
            complaints.note(violation(Rule::Rel1, release as usize, Some(step as usize), message))?;
        }
    }

    let mut grey = EnumSet::new();
    for &(long, short, rule) in &obligations.outlives {
        let Some(release) = plan.objects[long].released else { continue };
        if !plan.objects[short].released.is_some_and(|gone| plan.called_before(gone, release)) {
            if rule != Rule::G15 {
                let message =
                    format_args!("{} goes before {}", plan.objects.name(long), plan.objects.name(short));
                complaints.note(violation(rule, release as usize, None, message))?;
            } else {
                grey |= rule;
            }
        }
        if let Kind::CommandBuffer(index) = plan.objects[short].kind
            && let Some(run) = recordings[index as usize].last_run
        {
            complaints.note(plan.require_order(
                plan.info[run as usize].done,
                plan.info[release as usize].call,
                rule,
            ))?;
        }
    }
    if plan.failed_event.is_none() {
        complaints.note(commands_end_in_time(plan, obligations, logs))?;
    }
    Ok(grey)
}

/// Each command is known to be complete before the program ends, and before a context of the trace's
/// own loses its last object.
fn commands_end_in_time(plan: &Plan, obligations: &Obligations, logs: &[QueueLog]) -> Checked {
    let owns_context = plan.objects.iter().skip(2).any(|(_, object)| matches!(object.kind, Kind::Context));
    let mut last_release = HashMap::new();
    for &step in obligations.releases.iter().filter(|_| owns_context) {
        if let Op::Release(id) = plan.step(step as usize).op {
            last_release.insert(plan.objects[id].context, step as usize);
        }
    }
    last_release.remove(&crate::trace::Id::CONTEXT);
    let Some(end) = plan.info.iter().rev().find(|info| info.by == crate::trace::Id::MAIN) else {
        return Ok(());
    };
    for (_, object) in plan.objects.iter() {
        let Kind::Queue(queue) = object.kind else { continue };
        let deadline = last_release.get(&object.context).map_or(end.end, |&step| plan.info[step].call);
        for &step in logs[queue.log as usize].feeds.iter().flat_map(|feed| &feed.commands) {
            if !plan.order.reaches(plan.info[step as usize].done, deadline) {
                let release = object.released.unwrap_or(step) as usize;
                let message = format_args!("the host never learns that step {step} is complete");
                return violation(Rule::Rel2, release, Some(step as usize), message);
            }
        }
    }
    Ok(())
}

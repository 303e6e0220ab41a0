//! Whether the program is bound to make progress: flushes (ORD-6, ORD-7) and held user events (EVT-3, G-3).

use std::cell::LazyCell;

use enumset::EnumSet;
use smallvec::SmallVec;

use super::{FlushDemand, Obligations};
use crate::rule::Rule;
use crate::trace::Id;
use crate::validate::steps::QueueLog;
use crate::validate::{Checked, Complaints, Plan, Role, violation};

pub fn check(
    plan: &Plan,
    obligations: &Obligations,
    logs: &[QueueLog],
    complaints: &mut Complaints,
) -> Checked<EnumSet<Rule>> {
    Ok(flushes(plan, &obligations.flushes, logs, complaints)? | gates(plan, obligations, logs, complaints)?)
}

fn flushes(
    plan: &Plan,
    demands: &[FlushDemand],
    logs: &[QueueLog],
    complaints: &mut Complaints,
) -> Checked<EnumSet<Rule>> {
    let on_thread =
        |node| plan.objects.actor(plan.order.owner_of(node)).is_some_and(|actor| actor.role == Role::Thread);
    let first_blocked = LazyCell::new(|| plan.order.first_following(on_thread));
    let mut grey = EnumSet::new();
    for &FlushDemand { event, waiter, command } in demands {
        let source = plan.objects[event].created.unwrap_or(0);
        let Some(queue) = plan.objects.event(event).and_then(|event| event.queue) else { continue };
        let all = &logs[plan.objects.queue(queue).expect("made the event").log as usize].flushes;
        let later = all[all.partition_point(|&flush| flush < source)..].iter().copied();
        // With a few threads, a flush that serves is among the first few.
        let covering = later.filter(|&flush| flush == source || plan.called_before(source, flush)).take(64);
        if command.is_some_and(|command| covering.clone().any(|flush| plan.called_before(flush, command))) {
            continue;
        }
        let in_time = first_blocked[waiter as usize].is_none_or(|blocked| {
            let call = |flush: u32| plan.info[flush as usize].call;
            covering.clone().any(|flush| call(flush) == blocked || plan.order.reaches(call(flush), blocked))
        });
        if !in_time {
            let rule = if command.is_some() { Rule::Ord7 } else { Rule::Ord6 };
            let (event, queue) = (plan.objects.name(event), plan.objects.name(queue));
            let message =
                format_args!("it waits for {event}, but {queue} is not flushed after step {source}");
            complaints.note(violation(rule, plan.order.step_of(waiter), Some(source as usize), message))?;
        } else if command.is_some() {
            grey |= Rule::G2;
        }
    }
    Ok(grey)
}

fn gates(
    plan: &Plan,
    obligations: &Obligations,
    logs: &[QueueLog],
    complaints: &mut Complaints,
) -> Checked<EnumSet<Rule>> {
    if obligations.gate_waiters.is_empty() {
        return Ok(EnumSet::new());
    }
    let thread_of = |step: u32| plan.info[step as usize].by;
    // A thread's first waiter on a gate stands for its later ones.
    let mut waiters = obligations.gate_waiters.clone();
    waiters.sort_by_key(|&(gate, step)| (gate, thread_of(step)));
    waiters.dedup_by_key(|&mut (gate, step)| (gate, thread_of(step)));
    let mut releases = obligations.releases.clone();
    releases.sort_by_key(|&step| thread_of(step));
    let releases: SmallVec<[&[u32]; 2]> = releases.chunk_by(|&a, &b| thread_of(a) == thread_of(b)).collect();

    let mut grey = EnumSet::new();
    for (gate, waiter) in waiters {
        let set = plan.objects.event(gate).and_then(|event| event.set_by);
        if set.is_some_and(|set| plan.called_before(set, waiter)) {
            continue;
        }
        for of_thread in &releases {
            let first_not_before = of_thread.partition_point(|&release| plan.called_before(release, waiter));
            if let Some(&release) = of_thread.get(first_not_before)
                && !set.is_some_and(|set| plan.called_before(set, release))
            {
                complaints.note(released_while_held(plan, release, gate, waiter))?;
            }
        }
        if set.is_some_and(|set| needs_overtaking(plan, obligations, logs, waiter, set)) {
            grey |= Rule::G3;
        }
    }
    Ok(grey)
}

fn released_while_held<T>(plan: &Plan, release: u32, gate: Id, waiter: u32) -> Checked<T> {
    let message = format_args!("step {waiter} may still be waiting for {}", plan.objects.name(gate));
    violation(Rule::Evt3, release as usize, Some(waiter as usize), message)
}

/// Whether a gate is set only after the end of a command that may have been enqueued behind its waiter.
/// A driver that runs all commands in the order of their calls would then never get there.
fn needs_overtaking(
    plan: &Plan,
    obligations: &Obligations,
    logs: &[QueueLog],
    waiter: u32,
    set: u32,
) -> bool {
    let (waiting, setting) = (&plan.info[waiter as usize], &plan.info[set as usize]);
    if waiting.by == setting.by && waiting.blocks_before == setting.blocks_before {
        return false;
    }
    let mut feeds = logs.iter().flat_map(|log| &log.feeds);
    let by_command = feeds.any(|feed| {
        let later = &feed.commands[feed.commands.partition_point(|&step| plan.called_before(step, waiter))..];
        let mut window = later
            .iter()
            .map(|&step| &plan.info[step as usize])
            .take_while(|info| plan.order.reaches(info.call, setting.call));
        window.any(|info| plan.order.reaches(info.done, setting.call))
    });
    // A finish also waits for whatever other threads happen to have put in its queue.
    let by_finish = obligations.finishes.iter().any(|&(finish, log)| {
        let shared = logs[log as usize]
            .feeds
            .iter()
            .flat_map(|feed| feed.commands.first())
            .any(|&step| plan.info[step as usize].by != plan.info[finish as usize].by);
        shared && !plan.called_before(finish, waiter) && plan.called_before(finish, set)
    });
    by_command || by_finish
}

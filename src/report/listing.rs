//! A trace as one line for each step, in terms of the API calls that it makes.

use std::fmt::Write;

use super::arguments::{Printer, describe_data, join};
use crate::lower::{self, Action, Arg, Availability, Call, Returns, Status, View};
use crate::trace::{Id, Op};
use crate::validate::Plan;
use crate::verdict::{Divergence, code_name};

/// With `divergence`, its step is marked. The epilogue is shown up to its releases, which are summed up.
pub fn listing(plan: &Plan, divergence: Option<&Divergence>) -> String {
    let (mut out, mut released) = (String::new(), Vec::new());
    let width = plan.step_count().to_string().len();
    for (index, step) in plan.steps() {
        let fails = divergence.is_some_and(|divergence| divergence.step == index);
        match step.op {
            Op::Release(id) if index >= plan.trace.steps.len() && !fails => {
                released.push(plan.objects.name(id));
                continue;
            }
            _ if !released.is_empty() => {
                _ = writeln!(out, "  {:width$}  release {}", "", join(released.drain(..)))
            }
            _ => {}
        }
        let actor =
            if step.by == Id::MAIN { String::new() } else { format!("[{}] ", plan.objects.name(step.by)) };
        _ = writeln!(
            out,
            "{} {index:width$}  {actor}{}",
            if fails { '>' } else { ' ' },
            describe_step(plan, index)
        );
    }
    if !released.is_empty() {
        _ = writeln!(out, "  {:width$}  release {}", "", join(released));
    }
    out
}

pub fn describe_step(plan: &Plan, step: usize) -> String {
    let printer = Printer { plan, c_suffix: None };
    let name = |id| printer.name(id);
    let (mut parts, mut looks) = (Vec::new(), Vec::new());
    lower::each_action(plan, step, |action| match action {
        Action::Call(call) => parts.push(describe_call(printer, call, step)),
        Action::Info(info) => {
            looks.push(format!("{} = {}", info.parameter.name(), printer.answer(&info.answer)))
        }
        Action::Status { event, wanted: Status::Any, .. } => looks.push(name(event)),
        Action::Status { event, wanted, .. } => {
            looks.push(format!("{} must be {}", name(event), wanted.describe()))
        }
        Action::NotRun(callback) => looks.push(format!("{} must not have run", name(callback))),
        Action::Timestamps { available, .. } => looks.push(
            match available {
                Availability::Yes => "must be in order",
                Availability::IfComplete => "must be in order if it is complete",
                Availability::No => "must not be available",
            }
            .into(),
        ),
        Action::Allocate { id, size, data, .. } => {
            parts.push(format!("{} = {size} bytes of {}", name(id), describe_data(data)))
        }
        Action::Store(view, data) => {
            parts.push(format!("store {} in {}", describe_data(data), describe_view(printer, &view)))
        }
        Action::Check(view) => parts.push(format!("check {}", describe_view(printer, &view))),
        Action::Cached { id, function } => {
            parts.push(format!("{} = the kernel \"{}\"", name(id), function.name()))
        }
        Action::MappedAt { pointer, .. } => parts.push(format!("must be {}", printer.address(pointer))),
        Action::Settle => parts.push("give the driver time to start what is ready".into()),
        Action::Spawn(thread) => parts.push(format!("start {}", name(thread))),
        Action::Signal(flag) => parts.push(format!("raise {}", name(flag))),
        Action::Await(id) => parts.push(format!("await {}", name(id))),
        Action::Lend { .. } | Action::Alias { .. } | Action::Pitches(_) => {}
    });
    let heading = match plan.step(step).op {
        Op::Poll(_) => "poll".into(),
        Op::Query(id) => format!("query {}", name(id)),
        Op::Timestamps(id) => format!("timestamps of {}", name(id)),
        Op::Unrecorded(ref call) => {
            format!("MISSING from the recording: {}", call.replace(char::is_control, " "))
        }
        Op::Check { memory, .. } | Op::Saw { memory, .. } if parts.is_empty() => {
            format!("the host reads {}", name(memory))
        }
        Op::Closing => "closing read-backs follow".into(),
        _ => parts.join("; "),
    };
    if looks.is_empty() { heading } else { format!("{heading}: {}", looks.join("; ")) }
}

fn describe_view(printer: Printer, view: &View) -> String {
    format!("{}[{}..{}]", printer.name(view.memory), view.shape.start, view.shape.end())
}

fn describe_call(printer: Printer, call: &Call, step: usize) -> String {
    let labelled =
        call.api.labels().zip(&call.args).filter(|(label, _)| *label != "_").filter_map(|(label, arg)| {
            let text = Some(printer.argument(arg, step)).filter(|text| !text.is_empty())?;
            Some(if label == "." { text } else { format!("{label}={text}") })
        });
    let mut text = format!("{}({})", call.api, join(labelled));
    for arg in &call.args[call.api.labels().count().min(call.args.len())..] {
        match arg {
            Arg::Handles([_, ..]) | Arg::SyncPoints([_, ..]) => {
                _ = write!(text, " after {}", printer.argument(arg, step))
            }
            Arg::SpareEvent => text.push_str(" -> an event"),
            Arg::EventOut(id) | Arg::SyncPointOut(id) => _ = write!(text, " -> {}", printer.name(*id)),
            _ => {}
        }
    }
    if let Op::Invalid(flaw, _) = printer.plan.step(step).op {
        _ = write!(text, " with the flaw {flaw:?}");
    }
    match (call.returns, call.refusals) {
        (_, [code, ..]) => format!("{text} must return {}", code_name(*code)),
        (Returns::Object(id) | Returns::Allocation(id), _) => format!("{} = {text}", printer.name(id)),
        _ => text,
    }
}

//! `report.md`: a bug report that is ready to paste.

use std::fmt::Write;

use super::{listing, privacy};
use crate::finding::Record;
use crate::trace::{Case, Op};
use crate::validate::Plan;
use crate::verdict::Divergence;

const LOG_LINES: usize = 30;

/// Text that stays text, wherever on a line it stands.
fn plain(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '#' | '&' | '~' | '!' | '@' | '$' => {
            format!("\\{letter}")
        }
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    // An underscore starts emphasis only at the start of a word.
    let letters = text.chars().zip([' '].into_iter().chain(text.chars()));
    letters
        .map(
            |(letter, before)| {
                if letter == '_' && !before.is_alphanumeric() { "\\_".into() } else { escape(letter) }
            },
        )
        .collect()
}

fn fenced(text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}\n", text.trim_end())
}

pub fn markdown(plan: &Plan, case: &Case, record: &Record, log: &str) -> String {
    let Divergence { step, rule, expected, actual, frames, .. } = &record.divergence;
    let mut out = format!("# {}\n\n", plain(&record.title));
    if let Some(contents) = privacy::foreign_contents(&case.trace) {
        _ = writeln!(
            out,
            "**Before you attach this: the trace and `repro.c` still hold {contents}.** The failure did not survive their replacement.\n"
        );
    }
    _ = writeln!(out, "At step {step} of the program below:\n");
    _ = writeln!(out, "- **Expected:** {}\n- **Got:** {}", plain(expected), plain(&privacy::scrub(actual)));
    _ = writeln!(
        out,
        "- **Hit rate:** {}\n\n{}",
        hit_rate(record),
        fenced(&listing(plan, Some(&record.divergence)))
    );
    if !case.history.is_empty() {
        _ = writeln!(
            out,
            "It fails only after {} earlier trace(s) in the same process. `min.ron` and `repro.c` hold them.\n",
            case.history.len()
        );
    }
    let heading = if record.proven { "What the spec says" } else { "What the spec suggests" };
    _ = writeln!(
        out,
        "## {heading}\n\n{} (OpenCL API specification: {}; rule {rule}.)\n\n{}\n",
        rule.statement(),
        rule.section(),
        legality(plan, record)
    );
    if !frames.is_empty() {
        let lines: Vec<_> = frames
            .iter()
            .take_while(|frame| frame.module != "clshake")
            .map(|frame| privacy::scrub(&frame.to_string()))
            .collect();
        _ = writeln!(out, "## Backtrace\n\n{}", fenced(&lines.join("\n")));
    }
    if !log.trim().is_empty() {
        let lines: Vec<_> = log.lines().collect();
        // A sanitizer's report starts with what matters most.
        let start = lines
            .iter()
            .position(|line| line.contains("Sanitizer"))
            .unwrap_or(lines.len().saturating_sub(LOG_LINES));
        _ = writeln!(
            out,
            "## Driver messages\n\n{}",
            fenced(&privacy::scrub(&lines[start..lines.len().min(start + LOG_LINES)].join("\n")))
        );
    }

    let device = &record.device;
    let variables = privacy::driver_variables().join(" ");
    let rows = [
        ("Device", device.name.clone()),
        ("Platform", device.platform.clone()),
        ("OpenCL", device.version.clone()),
        ("Driver", device.driver.clone()),
        ("Loader", device.loader.clone()),
        ("System", privacy::operating_system()),
        ("Variables", if variables.is_empty() { "none".into() } else { variables }),
        (
            "Found by",
            format!(
                "clshake {}, seed {}, trace {}",
                env!("CARGO_PKG_VERSION"),
                record.seed,
                record.trace_number
            ),
        ),
    ];
    out.push_str("## Environment\n\n| | |\n|---|---|\n");
    rows.iter().for_each(|(name, value)| _ = writeln!(out, "| {name} | {} |", plain(value)));
    let flag = if case.trace.has_foreign_kernels() { " --allow-kernels" } else { "" };
    let commands = &format!(
        "cc repro.c -lOpenCL -pthread -o repro && ./repro   # exits 0 only on right behaviour\nclshake replay min.cltrace{flag}"
    );
    _ = write!(out, "\n## To reproduce\n\n{}", fenced(commands));
    out
}

fn hit_rate(record: &Record) -> String {
    let hits = (record.hit_rate * record.passes as f64).round();
    match record.reproduced {
        false => "seen once; it has not come back, and this trace is not minimized".into(),
        true if record.hit_rate == 1.0 => format!("{hits} of {} passes", record.passes),
        true => format!("{hits} of {} passes; the reproducer makes up to {}", record.passes, record.repeat),
    }
}

/// Why the program is defined, from the rules that bear on it.
fn legality(plan: &Plan, record: &Record) -> String {
    let any = |test: &dyn Fn(&Op) -> bool| plan.steps().any(|(_, step)| test(&step.op));
    let queues = plan.steps().filter(|(_, step)| matches!(step.op, Op::Queue { .. })).count();
    let reasons = [
        (!any(&|op| matches!(op, Op::Invalid(..))), "every argument is valid and in bounds"),
        (
            any(&|op| matches!(op, Op::Invalid(..))),
            "the invalid call has one fault, whose error code the spec lists",
        ),
        (
            true,
            "commands that use the same memory are ordered, and the host touches memory only when no command can",
        ),
        (queues > 1, "each queue is flushed before another waits on its events"),
        (
            any(&|op| matches!(op, Op::UserEvent { .. })),
            "nothing but events is released while a user event is held",
        ),
        (
            any(&|op| matches!(op.command(), Some(crate::trace::Command::Map { .. }))),
            "mappings are used only between their map and unmap",
        ),
        (
            plan.trace.steps.iter().any(|step| matches!(step.op, Op::Release(_))),
            "objects may be released while commands use them, and no handle is used afterwards",
        ),
    ];
    let reasons: Vec<_> = reasons.iter().filter(|(applies, _)| *applies).map(|(_, reason)| *reason).collect();
    if record.grey.is_empty() && !plan.proves(&record.divergence.symptom) {
        return "**This is not a proven violation.** The calls are legal, as `clshake validate` checks, but nothing checks what the recorded kernels do.".into();
    } else if record.grey.is_empty() {
        return format!("The program is legal, as `clshake validate` checks: {}.", reasons.join("; "));
    }
    let areas: Vec<_> = record
        .grey
        .iter()
        .map(|rule| format!("{} ({}; {rule}.)", rule.statement(), rule.section()))
        .collect();
    format!(
        "**This is not a proven violation.** The spec neither allows nor bans part of the program: {}",
        areas.join(" ")
    )
}

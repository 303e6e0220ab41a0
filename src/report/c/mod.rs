//! A case as one self-checking C program, made of plain API calls.

/// Adds a line to the function of the writer's current actor.
macro_rules! emit {
    ($writer:expr, $($format:tt)+) => {{
        let line = format!($($format)+);
        _ = writeln!($writer.bodies.entry($writer.actor).or_default(), "  {line}");
    }};
}

mod calls;
mod checks;
mod needs;
mod statements;

use std::collections::BTreeSet;
use std::fmt::Write;

use super::Annotation;
use crate::trace::{Case, Devices, Function, Op};
use crate::validate::{Violation, validate};
use statements::Writer;

const HELPERS: &str = include_str!("helpers.c");
/// Each header, with a name that calls for it.
const HEADERS: [(&str, &str); 4] = [
    ("pthread.h", "pthread_t"),
    ("sched.h", "sched_yield"),
    ("stdatomic.h", "atomic_int"),
    ("stdlib.h", "aligned_alloc"),
];

/// The program exits 0 on right behaviour, 1 on wrong, and 125 if it cannot run.
pub fn c_program(case: &Case, annotation: Option<&Annotation>) -> Result<String, Box<Violation>> {
    let mut code = kernel_sources(case);
    let (mut calls, mut setups) = (String::new(), Vec::new());
    for (index, trace) in case.traces().enumerate() {
        let is_last = index == case.history.len();
        let suffix = if is_last { String::new() } else { format!("_{}", index + 1) };
        let failure = annotation.filter(|_| is_last).map(|annotation| annotation.divergence);
        // A failed event leaves the process unfit for a second pass.
        let plan = validate(trace)?;
        let passes = if is_last && plan.failed_event.is_none() { case.repeat } else { 1 };
        code += &Writer::new(&plan, &suffix, failure, passes > 1).functions();
        if setups.last() != Some(&trace.devices) {
            setups.push(trace.devices);
            let (prepare, devices) = match trace.devices {
                Devices::One => ("", "1, &device"),
                Devices::Halves => ("  split_device();\n", "2, devices"),
                Devices::Pair => ("  pair_device();\n", "2, devices"),
            };
            _ = writeln!(
                calls,
                "{prepare}  context = clCreateContext(NULL, {devices}, NULL, NULL, &err); OK(err);"
            );
        }
        // A hang is certain after the deadline that confirmed it; anything else may just be slow.
        let seconds = if failure.is_some_and(|failure| failure.symptom.is_stall()) { 10 } else { 100 };
        let run = format!("alarm({seconds}); run{suffix}();");
        _ = match passes {
            0 | 1 => writeln!(calls, "  {run}"),
            _ => writeln!(calls, "  for (long pass = 0; pass < {passes}; pass++) {{ {run} }}"),
        };
    }
    let found_on = c_string(case.device.as_deref().unwrap_or("\n"));
    _ = write!(
        code,
        "int main(int argc, char **argv) {{\n  setvbuf(stdout, NULL, _IOLBF, 0);\n  signal(SIGALRM, on_alarm);\n"
    );
    _ = write!(
        code,
        "  pick_device(argc > 1 ? argv[1] : NULL, {found_on});\n{calls}  puts(\"ok\");\n  _exit(0); /* skips the driver's exit handlers */\n}}\n"
    );

    let code = with_helpers(code);
    let title = comment(
        annotation.map_or("An OpenCL program that checks its own results", |annotation| annotation.title),
    );
    let mut out = format!("/* {title}\n * cc repro.c -lOpenCL -pthread -o repro && ./repro [DEVICE] */\n");
    out.push_str("#define CL_TARGET_OPENCL_VERSION 300\n#define CL_USE_DEPRECATED_OPENCL_1_2_APIS\n");
    let mut headers = BTreeSet::from(["CL/cl.h", "signal.h", "stdio.h", "string.h", "unistd.h"]);
    headers.extend(HEADERS.iter().filter(|(_, name)| mentions(&code, name)).map(|(header, _)| *header));
    headers.iter().for_each(|header| _ = writeln!(out, "#include <{header}>"));
    Ok(out + "\nstatic cl_device_id device;\nstatic cl_context context;\n" + &code)
}

/// Whether C code uses a name, outside its strings and comments.
fn mentions(code: &str, name: &str) -> bool {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut lines =
        code.lines().filter(|line| line.contains(name)).filter_map(|line| line.split("/*").next());
    lines.any(|line| {
        line.split('"')
            .step_by(2)
            .flat_map(|part| part.split(|letter| !is_word(letter)))
            .any(|word| word == name)
    })
}

/// Puts before `code` the helpers that it needs. A helper uses only those above it.
fn with_helpers(code: String) -> String {
    let mut helpers = String::new();
    for paragraph in HELPERS.rsplit("\n\n") {
        let Some((name, text)) = paragraph.strip_prefix("// ").and_then(|rest| rest.split_once('\n')) else {
            continue;
        };
        if mentions(&helpers, name) || mentions(&code, name) {
            let gap = if text.contains("\n}") { "\n" } else { "" };
            helpers.insert_str(0, &format!("{gap}{}\n", text.trim_end()));
        }
    }
    format!("{helpers}\n{code}")
}

/// The source of each program, less the kernels that nothing uses.
fn kernel_sources(case: &Case) -> String {
    let ops = || case.traces().flat_map(|trace| &trace.steps).map(|step| &step.op);
    let used: Vec<Function> = ops()
        .filter_map(|op| if let Op::Kernel { function, .. } = op { Some(*function) } else { None })
        .collect();
    let built = ops().filter_map(|op| if let Op::Program { source, .. } = op { Some(*source) } else { None });
    let unused: Vec<_> =
        Function::all().filter(|function| !used.contains(function)).map(Function::name).collect();
    let mut out = String::new();
    for source in used.iter().map(|function| function.source()).chain(built).collect::<BTreeSet<_>>() {
        let paragraphs = source
            .text()
            .split("\n\n")
            .filter(|paragraph| !unused.iter().any(|name| paragraph.contains(&format!("void {name}("))));
        let lines = paragraphs.flat_map(str::lines).filter(|line| {
            !line.starts_with("/*") && !unused.iter().any(|name| line.contains(&format!("({name},")))
        });
        let lines: Vec<_> = lines.map(|line| format!("  {}", c_string(format!("{line}\n")))).collect();
        _ = writeln!(out, "static const char *{}_source =\n{};\n", source.name(), lines.join("\n"));
    }
    out
}

/// A string literal. Quotes and `/` are escaped by number, so that [`mentions`] can find the strings.
pub(super) fn c_string(text: impl AsRef<[u8]>) -> String {
    let bytes = text.as_ref();
    let escape = |(index, &byte): (usize, &u8)| match (byte, bytes.get(index + 1)) {
        (b'\n', _) => "\\n".into(),
        (b'\\', _) => "\\\\".into(),
        (b'"', _) | (b'?', Some(b'?')) | (b'/', Some(b'*')) | (..b' ' | 0x7f.., _) => format!("\\{byte:03o}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", bytes.iter().enumerate().map(escape).collect::<String>())
}

/// A long string literal, a line at a time.
fn c_lines(text: &[u8]) -> String {
    let lines = text.split_inclusive(|&byte| byte == b'\n').flat_map(|line| line.chunks(200));
    lines.map(|line| format!("\n  {}", c_string(line))).collect()
}

/// Text that cannot end, nest or splice the comment that it is put in.
fn comment(text: &str) -> String {
    text.replace(|letter: char| !letter.is_ascii() || letter.is_control() || letter == '\\', " ")
        .replace("*/", "* /")
        .replace("/*", "/ *")
        .replace("??", "? ?")
}

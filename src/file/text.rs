//! The `.ron` form: one step a line, for editing and for version control.

use std::fmt::Write;

use ron::extensions::Extensions;
use ron::ser::PrettyConfig;
use serde::{Deserialize, Serialize};

use super::{DecodeError, FORMAT_VERSION, limits, omit};
use crate::trace::{Case, Devices, Step, Trace, sharing};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename = "Trace")]
struct Document {
    #[serde(rename = "version", deserialize_with = "known_version")]
    _version: (),
    #[serde(default)]
    device: Option<String>,
    #[serde(default)]
    repeat: Option<u32>,
    #[serde(default, deserialize_with = "limits::counted")]
    history: Vec<Trace>,
    #[serde(default)]
    devices: Devices,
    #[serde(deserialize_with = "limits::counted")]
    steps: Vec<Step>,
}

/// Checked as it is read, so that a newer file is named as such and not for its first unknown step.
fn known_version<'de, D: serde::Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    match u32::deserialize(input)? {
        FORMAT_VERSION => Ok(()),
        other => Err(serde::de::Error::custom(DecodeError::Version(other))),
    }
}

fn options() -> ron::Options {
    ron::Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES)
}

pub fn decode(bytes: &[u8]) -> Result<Case, DecodeError> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(DecodeError::NotATrace);
    }
    // RON ends a comment only at a line feed.
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n").into() };
    limits::start_counting();
    let document: Document = sharing(|| options().from_str(&text)).map_err(|error| DecodeError::Syntax {
        line: error.span.end.line,
        column: error.span.end.col,
        message: error.code.to_string(),
    })?;
    let Document { device, repeat, history, devices, steps, .. } = document;
    Ok(Case { device, repeat: repeat.unwrap_or(1), history, trace: Trace { devices, steps } })
}

pub fn encode(case: &Case) -> String {
    omit::while_writing_text(|| {
        let mut out = format!("(\n  version: {FORMAT_VERSION},\n");
        if let Some(device) = &case.device {
            _ = writeln!(out, "  device: {},", one_line(device));
        }
        if case.repeat != 1 {
            _ = writeln!(out, "  repeat: {},", case.repeat);
        }
        if !case.history.is_empty() {
            out.push_str("  history: [\n");
            for trace in &case.history {
                out.push_str("    (\n");
                write_trace(&mut out, trace, "      ");
                out.push_str("    ),\n");
            }
            out.push_str("  ],\n");
        }
        write_trace(&mut out, &case.trace, "  ");
        out + ")\n"
    })
}

fn write_trace(out: &mut String, trace: &Trace, indent: &str) {
    if trace.devices != Devices::One {
        _ = writeln!(out, "{indent}devices: {},", one_line(&trace.devices));
    }
    _ = writeln!(out, "{indent}steps: [");
    for step in &trace.steps {
        _ = writeln!(out, "{indent}  {},", one_line(step));
    }
    _ = writeln!(out, "{indent}],");
}

/// One step as its line in the text form.
pub fn step_text(step: &Step) -> String {
    omit::while_writing_text(|| one_line(step))
}

fn one_line(value: &impl Serialize) -> String {
    options().to_string_pretty(value, PrettyConfig::new().depth_limit(0)).expect("plain data always encodes")
}

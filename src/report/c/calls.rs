//! The C statements that make one API call and judge its return code.

use std::fmt::Write;

use super::c_lines;
use super::statements::Writer;
use crate::lower::{Arg, Call, Returns};
use crate::report::arguments::{Printer, hex_bytes, join};
use crate::trace::Api;
use crate::verdict::code_name;

impl Writer<'_> {
    pub(super) fn call(&mut self, call: &Call, step: usize) {
        let (printer, pattern) = (self.printer, Printer::pattern_name(step));
        for arg in &call.args {
            match *arg {
                Arg::Pattern(data, size) if size <= 16 => emit!(
                    self,
                    "_Alignas(16) unsigned char {pattern}[] = {{{}}};",
                    hex_bytes(&data.to_vec(size as usize))
                ),
                Arg::Pattern(data, size) => {
                    emit!(self, "_Alignas(128) unsigned char {pattern}[{size}];");
                    self.fill(&pattern, size.into(), data);
                }
                Arg::EventOut(id) | Arg::SyncPointOut(id) => {
                    let declaration = self.declare_object(id);
                    if !self.shared {
                        emit!(self, "{declaration} = 0;");
                    }
                }
                Arg::RowPitchOut(_) | Arg::SlicePitchOut(_) => {
                    let target = self.declare("size_t", &printer.argument(arg, step)[1..]);
                    emit!(self, "{target} = POISON;");
                }
                Arg::Code(id, code) | Arg::CodeList(id, code) => {
                    _ = writeln!(
                        self.globals,
                        "static const char {}_code[] ={};",
                        printer.name(id),
                        c_lines(code)
                    )
                }
                Arg::Routine(id) => {
                    self.flags(&["calls", "done"].map(|flag| format!("{}_{flag}", printer.name(id))))
                }
                _ => {}
            }
        }
        let expression = self.expression(call, step);
        let codes = |code: &str| {
            call.refusals
                .iter()
                .map(|&refusal| format!("{code} == {}", code_name(refusal)))
                .collect::<Vec<_>>()
                .join(" || ")
        };
        match call.returns {
            Returns::Code if call.refusals.is_empty() => emit!(self, "OK({expression});"),
            Returns::Code => emit!(self, "err = {expression};\n  EXPECT({});", codes("err")),
            Returns::Discarded => emit!(self, "{expression};\n  EXPECT({});", codes("err")),
            Returns::Object(id) | Returns::Allocation(id) => {
                let target = self.declare_object(id);
                let check = if call.returns == Returns::Object(id) {
                    format!("MADE({})", printer.name(id))
                } else {
                    format!("EXPECT({})", printer.name(id))
                };
                emit!(self, "{target} = {expression}; {check};");
            }
            Returns::Nothing => emit!(self, "{expression};"),
        }
        if call.args.iter().any(|arg| matches!(arg, Arg::Pattern(..))) {
            emit!(self, "memset({pattern}, 0x5a, sizeof {pattern}); /* it is the caller's again */");
        }
    }

    fn expression(&self, call: &Call, step: usize) -> String {
        let mut arguments: Vec<String> =
            call.args.iter().map(|arg| self.printer.argument(arg, step)).collect();
        if call.api == Api::clEnqueueSVMMigrateMem {
            arguments[2] = arguments[2].replace("(void *[])", "(const void *[])");
        }
        if !call.api.is_extension() {
            return format!("{}({})", call.api, join(arguments));
        }
        // With no prototype, each number must have the width of a pointer.
        for (position, (text, arg)) in arguments.iter_mut().zip(&call.args).enumerate() {
            if let Arg::Number(_) = arg {
                text.insert_str(0, if position == 0 { "(void *)" } else { "(size_t)" });
            }
        }
        if matches!(call.args.get(2), Some(Arg::RecordProperties)) {
            arguments.drain(1..3);
            return format!("RECORD({}, {})", call.api, join(arguments));
        }
        format!(
            "EXTENSION({}, {})({})",
            if call.returns == Returns::Code { "cl_int" } else { "void *" },
            call.api,
            join(arguments)
        )
    }
}

//! The C functions of one trace: `run`, and one for each thread and callback.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;

use super::{c_lines, c_string, comment};
use crate::lower::{self, Action, Answer, Arg, Availability, Status};
use crate::model::Model;
use crate::report::arguments::Printer;
use crate::trace::{Command, Data, Id, KernelOrigin, Op, Pointer};
use crate::validate::{Kind, Plan, Role};
use crate::verdict::{Divergence, status_name};

pub struct Writer<'a> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) model: Model,
    pub(super) printer: Printer<'a>,
    suffix: &'a str,
    pub(super) failure: Option<&'a Divergence>,
    /// The trace runs many times, so what the worker would cache is made once.
    looping: bool,
    /// Threads or callbacks share the objects, so those are globals.
    pub(super) shared: bool,
    pub(super) globals: String,
    pub(super) bodies: BTreeMap<Id, String>,
    pub(super) actor: Id,
    /// Events whose last status an actor has in a variable, and those that need one.
    pub(super) sampled: HashSet<(Id, Id)>,
    pub(super) remembered: HashSet<Id>,
    awaits: HashMap<Id, usize>,
    blobs: HashMap<*const u8, usize>,
}

impl<'a> Writer<'a> {
    pub fn new(
        plan: &'a Plan,
        suffix: &'a str,
        failure: Option<&'a Divergence>,
        looping: bool,
    ) -> Writer<'a> {
        let (mut awaits, mut remembered, mut seen) = (HashMap::new(), HashSet::new(), HashSet::new());
        for step in 0..plan.step_count() {
            lower::each_action(plan, step, |action| match action {
                Action::Await(id) => *awaits.entry(id).or_default() += 1,
                Action::Status { event, wanted, dependant } => {
                    let again = !seen.insert(event) && wanted != Status::Complete;
                    remembered
                        .extend(again.then_some(event).into_iter().chain(dependant.map(|(later, _)| later)));
                }
                _ => {}
            });
        }
        let shared = plan
            .objects
            .iter()
            .skip(1)
            .any(|(_, object)| matches!(object.kind, Kind::Actor(_) | Kind::Signal(_)));
        let (model, printer) = (Model::of(plan), Printer { plan, c_suffix: Some(suffix) });
        let (globals, bodies, sampled) = Default::default();
        Writer {
            plan,
            model,
            printer,
            suffix,
            failure,
            looping,
            shared,
            globals,
            bodies,
            actor: Id::MAIN,
            sampled,
            remembered,
            awaits,
            blobs: HashMap::new(),
        }
    }

    pub fn functions(mut self) -> String {
        for condition in super::needs::conditions(&self.plan.needs) {
            emit!(self, "NEED({condition});");
        }
        self.build_cached_programs();
        let mut releases = String::new();
        for (index, step) in self.plan.steps() {
            self.actor = step.by;
            let failure = self.failure.filter(|failure| failure.step == index);
            if let Some(failure) = failure {
                emit!(
                    self,
                    "/* Expected {}; got {}. */",
                    comment(&failure.expected),
                    comment(&crate::report::privacy::scrub(&failure.actual))
                );
            }
            let start = self.bodies.get(&self.actor).map_or(0, String::len);
            lower::each_action(self.plan, index, |action| self.action(action, index));
            // The closing releases share lines.
            let body = self.bodies.entry(self.actor).or_default();
            if index >= self.plan.trace.steps.len() && matches!(step.op, Op::Release(_)) && failure.is_none()
            {
                let statement = body.split_off(start);
                if !releases.is_empty() && releases.len() + statement.len() < 110 {
                    body.truncate(body.len() - releases.len());
                    releases = format!("{} {}", releases.trim_end(), statement.trim_start());
                } else {
                    releases = statement;
                }
                body.push_str(&releases);
            } else {
                releases.clear();
            }
        }
        let mut out = std::mem::take(&mut self.globals);
        out.push_str(if out.is_empty() { "" } else { "\n" });
        // Each function comes after those that it starts.
        let mut actors: Vec<_> = self
            .plan
            .objects
            .iter()
            .filter_map(|(id, object)| Some((object.created, id, self.plan.objects.actor(id)?.role)))
            .collect();
        actors.sort_by_key(|&(created, ..)| std::cmp::Reverse(created));
        actors.into_iter().for_each(|(_, id, role)| out += &self.function(id, role));
        out
    }

    fn function(&self, id: Id, role: Role) -> String {
        let (name, mut body) = (self.printer.name(id), self.bodies.get(&id).map_or("", String::as_str));
        let (head, checks) = match role {
            _ if id == Id::MAIN => return format!("static void run{}(void) {{\n{body}}}\n\n", self.suffix),
            Role::Thread => {
                let raise = if self.is_joined(id) { String::new() } else { format!("  {name}_done = 1;\n") };
                return format!(
                    "static void *{name}(void *unused) {{\n{body}{raise}  return unused;\n}}\n\n"
                );
            }
            Role::Callback { event, stage } => {
                let status = match self.plan.failed_event {
                    Some(failed) if failed == event && stage as i32 == 0 => "status < 0".into(),
                    Some(_) => "status <= CL_QUEUED".into(),
                    None if stage as i32 == 0 => "status == CL_COMPLETE".into(),
                    // The text of 1.2 can be read as passing the current status instead.
                    None => format!(
                        "status <= {0} && status >= (opencl_version() < 20 ? 0 : {0})",
                        status_name(stage as i32)
                    ),
                };
                (
                    "cl_event event, cl_int status",
                    format!("event == {} && {status}", self.printer.name(event)),
                )
            }
            Role::Freer { .. } => {
                let command = self.plan.creator(id).and_then(|step| self.plan.step(step).op.command());
                let Some(Command::FreeWith { allocations, .. }) = command else {
                    unreachable!("only a free has one")
                };
                let given = allocations
                    .iter()
                    .enumerate()
                    .map(|(index, &id)| format!(" && pointers[{index}] == {}", self.printer.name(id)));
                body = "  while (count) clSVMFree(context, pointers[--count]);\n";
                (
                    "cl_command_queue queue, cl_uint count, void *pointers[]",
                    format!("queue && count == {}{}", allocations.len(), given.collect::<String>()),
                )
            }
            Role::Destructor { memory } => {
                let order = self
                    .plan
                    .next_destructor(id)
                    .map(|later| format!(" && {}_calls", self.printer.name(later)))
                    .unwrap_or_default();
                ("cl_mem memory", format!("memory == {}{order}", self.printer.name(memory)))
            }
        };
        format!(
            "static void CL_CALLBACK {name}({head}, void *data) {{\n  EXPECT(++{name}_calls == 1 && !data);\n  EXPECT({checks});\n{body}  {name}_done = 1;\n}}\n\n"
        )
    }

    fn is_joined(&self, id: Id) -> bool {
        self.awaits.get(&id) == Some(&1)
            && self.plan.objects.actor(id).is_some_and(|actor| actor.role == Role::Thread)
    }

    /// Declares a variable, and gives what goes before ` = ` to set it.
    pub(super) fn declare(&mut self, c_type: &str, name: &str) -> String {
        let declaration = format!("{c_type}{}{name}", if c_type.ends_with('*') { "" } else { " " });
        if self.shared {
            _ = writeln!(self.globals, "static {declaration};");
            return name.into();
        }
        declaration
    }

    pub(super) fn declare_object(&mut self, id: Id) -> String {
        let c_type = match &self.plan.objects[id].kind {
            Kind::Context => "cl_context",
            Kind::Queue(_) => "cl_command_queue",
            Kind::Memory(memory) if memory.is_object() => "cl_mem",
            Kind::Memory(_) => "unsigned char *",
            Kind::Program(_) => "cl_program",
            Kind::Kernel(_) | Kind::ForeignKernel(_) => "cl_kernel",
            Kind::Sampler => "cl_sampler",
            Kind::Event(_) => "cl_event",
            Kind::SyncPoint { .. } => "cl_uint",
            Kind::CommandBuffer(_) | Kind::Undefined | Kind::Actor(_) | Kind::Signal(_) => "void *",
        };
        self.declare(c_type, &self.printer.name(id))
    }

    /// Sets a variable that stands for something the worker keeps from pass to pass.
    fn once(&mut self, c_type: &str, name: &str, value: &str) {
        let target = self.declare(c_type, name);
        match (self.looping, self.shared) {
            (false, _) => emit!(self, "{target} = {value};"),
            (true, false) => emit!(self, "static {target};\n  if (!{name}) {name} = {value};"),
            (true, true) => emit!(self, "if (!{name}) {name} = {value};"),
        }
    }

    fn build_cached_programs(&mut self) {
        let sources: std::collections::BTreeSet<_> = (self.plan.steps())
            .filter_map(|(_, step)| match step.op {
                Op::Kernel { function, origin: KernelOrigin::Cached | KernelOrigin::New, .. } => {
                    Some(function.source())
                }
                _ => None,
            })
            .collect();
        for source in sources {
            let name = self.printer.argument(&Arg::CachedProgram(source), 0);
            self.once("cl_program", &name, &format!("build({}_source)", source.name()));
        }
    }

    pub(super) fn flags(&mut self, names: &[String]) {
        _ = writeln!(self.globals, "static atomic_int {};", names.join(", "));
        if self.looping {
            emit!(self, "{} = 0;", names.join(" = "));
        }
    }

    fn action(&mut self, action: Action, step: usize) {
        let printer = self.printer;
        let name = |id| printer.name(id);
        match action {
            Action::Call(call) => self.call(call, step),
            Action::Info(info) => {
                let (c_type, ignored) = match info.answer {
                    Answer::Word(_) => ("cl_uint", "0".into()),
                    Answer::Masked { ignored, .. } => ("size_t", ignored.to_string()),
                    Answer::Wide(_) | Answer::Format(_) => ("size_t", "0".into()),
                };
                emit!(
                    self,
                    "EXPECT_INFO({}, {}, {}, {c_type}, {ignored}, {});",
                    info.api,
                    name(info.object),
                    info.parameter.name(),
                    printer.answer(&info.answer)
                );
            }
            Action::Status { event, wanted, dependant } => self.status(event, wanted, dependant),
            Action::NotRun(callback) => emit!(self, "EXPECT(!{}_calls);", name(callback)),
            Action::Timestamps { event, available: Availability::IfComplete } => {
                emit!(self, "if (status_of({0}) == CL_COMPLETE) expect_timestamps({0});", name(event))
            }
            Action::Timestamps { event, available: Availability::Yes } => {
                emit!(self, "expect_timestamps({});", name(event))
            }
            Action::Timestamps { event, available: Availability::No } => {
                emit!(
                    self,
                    "EXPECT(clGetEventProfilingInfo({}, CL_PROFILING_COMMAND_QUEUED, 8, &(cl_ulong){{0}}, NULL) == CL_PROFILING_INFO_NOT_AVAILABLE);",
                    name(event)
                );
            }
            Action::Allocate { id, size, data, lent } => {
                let alignment = if size >= 4096 { 4096 } else { 128 };
                if lent {
                    let target = self.declare_object(id);
                    emit!(
                        self,
                        "{target} = aligned_alloc(4096, {}); /* never freed, as the driver may keep it */",
                        size.next_multiple_of(4096)
                    );
                } else if self.shared {
                    _ = writeln!(
                        self.globals,
                        "static _Alignas({alignment}) unsigned char {}[{size}];",
                        name(id)
                    );
                } else {
                    emit!(self, "static _Alignas({alignment}) unsigned char {}[{size}];", name(id));
                }
                self.fill(&name(id), size.into(), data);
            }
            Action::Store(view, data) if view.image.is_some() => {
                emit!(self, "static unsigned char packed{step}[{}];", view.shape.bytes());
                self.fill(&format!("packed{step}"), view.shape.bytes(), data);
                self.copy_rows(&view, true, step);
            }
            Action::Store(view, data) => self.fill(
                &printer.address(Pointer { memory: view.memory, offset: view.shape.start as u32 }),
                view.shape.width,
                data,
            ),
            Action::Check(view) => self.check(&view, step),
            Action::Cached { id, function } => {
                let program = printer.argument(&Arg::CachedProgram(function.source()), step);
                self.once(
                    "cl_kernel",
                    &name(id),
                    &format!("clCreateKernel({program}, \"{}\", NULL)", function.name()),
                );
                emit!(self, "EXPECT({});", name(id));
            }
            Action::Alias { mapping, pointer } => {
                let target = self.declare_object(mapping);
                emit!(self, "{target} = {}; (void){};", printer.address(pointer), name(mapping));
            }
            Action::MappedAt { mapping, pointer } => {
                emit!(self, "EXPECT({} == {});", name(mapping), printer.address(pointer))
            }
            Action::Pitches(view) => self.pitches(&view),
            Action::Settle => emit!(self, "settle({});", printer.argument(&Arg::Device(0), step)),
            Action::Spawn(thread) => {
                let handle = format!("{}_handle", name(thread));
                self.declare("pthread_t", &handle);
                if !self.is_joined(thread) {
                    self.flags(&[format!("{}_done", name(thread))]);
                }
                emit!(self, "OK(pthread_create(&{handle}, NULL, {}, NULL));", name(thread));
            }
            Action::Signal(flag) => {
                _ = writeln!(self.globals, "static atomic_int {}_done;", name(flag));
                emit!(self, "{}_done = 1;", name(flag));
                if self.looping {
                    self.bodies
                        .entry(Id::MAIN)
                        .or_default()
                        .insert_str(0, &format!("  {}_done = 0;\n", name(flag)));
                }
            }
            Action::Await(id) if self.is_joined(id) => {
                emit!(self, "OK(pthread_join({}_handle, NULL));", name(id))
            }
            Action::Await(id) => emit!(self, "await(&{}_done);", name(id)),
            Action::Lend { host, size, object } => {
                emit!(self, "lend({}, {}, {size});", name(object), printer.address(host))
            }
        }
    }

    pub(super) fn fill(&mut self, address: &str, size: u64, data: &Data) {
        match data {
            Data::Noise(seed) => emit!(self, "noise({address}, {size}, {seed});"),
            Data::Floats(seed) => emit!(self, "floats({address}, {size}, {seed});"),
            Data::Bytes(bytes) if bytes.len() <= 1 => {
                emit!(self, "memset({address}, {}, {size});", bytes.first().unwrap_or(&0))
            }
            Data::Bytes(bytes) => {
                emit!(self, "repeat({address}, {size}, {}, {});", c_string(bytes), bytes.len())
            }
            Data::Blob(bytes) if bytes.is_empty() => emit!(self, "memset({address}, 0, {size});"),
            Data::Blob(bytes) => {
                let name = self.blob(bytes);
                emit!(self, "repeat({address}, {size}, {name}, {});", bytes.len())
            }
        }
    }

    /// The name of a global that holds recorded bytes.
    pub(super) fn blob(&mut self, bytes: &[u8]) -> String {
        let next = self.blobs.len();
        let number = *self.blobs.entry(bytes.as_ptr()).or_insert(next);
        let name = format!("recorded{number}{}", self.suffix);
        if number == next {
            _ = writeln!(self.globals, "static const char {name}[] ={};", c_lines(bytes));
        }
        name
    }
}

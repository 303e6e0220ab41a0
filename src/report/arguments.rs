//! The arguments of lowered calls as text: C expressions, or their shorter forms for listings.

use std::fmt::Display;

use crate::lower::{Answer, Arg, Color, ImageDescription};
use crate::trace::{Data, Id, Pointer, Scalar};
use crate::validate::Plan;

#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub plan: &'a Plan<'a>,
    /// `None` for a listing. For C, what follows each name, to keep the traces of one file apart.
    pub c_suffix: Option<&'a str>,
}

pub fn describe_answer(plan: &Plan, answer: &Answer) -> String {
    Printer { plan, c_suffix: None }.answer(answer)
}

pub fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn hex_bytes(bytes: &[u8]) -> String {
    join(bytes.iter().map(|byte| format!("{byte:#04x}")))
}

pub fn describe_data(data: &Data) -> String {
    match data {
        Data::Noise(seed) => format!("noise({seed})"),
        Data::Floats(seed) => format!("floats({seed})"),
        Data::Bytes(bytes) if bytes.len() <= 8 => format!("{{{}}} repeated", hex_bytes(bytes)),
        Data::Bytes(bytes) => format!("{} given bytes", bytes.len()),
        Data::Blob(bytes) => format!("{bytes:?}"),
    }
}

impl Printer<'_> {
    pub fn name(&self, id: Id) -> String {
        format!("{}{}", self.plan.objects.name(id), self.c_suffix.filter(|_| id >= Id::FIRST).unwrap_or(""))
    }

    pub fn address(&self, Pointer { memory, offset }: Pointer) -> String {
        if offset == 0 { self.name(memory) } else { format!("{} + {offset}", self.name(memory)) }
    }

    /// A compound literal in C; only its braces in a listing.
    fn literal(&self, c_type: &str, contents: impl Display) -> String {
        match (self.c_suffix, c_type.strip_prefix('&')) {
            (None, _) => format!("{{{contents}}}"),
            (_, Some(pointee)) => format!("&({pointee}){{{contents}}}"),
            (_, None) => format!("({c_type}){{{contents}}}"),
        }
    }

    fn either(&self, c: impl ToString, listing: impl ToString) -> String {
        if self.c_suffix.is_some() { c.to_string() } else { listing.to_string() }
    }

    fn handles(&self, ids: &[Id]) -> String {
        use crate::validate::Kind;
        let c_type = match self.plan.objects.kind(ids[0]) {
            Kind::Memory(memory) if memory.is_svm() => "void *[]",
            Kind::Memory(_) => "cl_mem[]",
            Kind::Queue(_) => "cl_command_queue[]",
            Kind::SyncPoint { .. } => "cl_uint[]",
            _ => "cl_event[]",
        };
        self.literal(c_type, join(ids.iter().map(|&id| self.name(id))))
    }

    /// In C, a pattern is an array that the caller declares under this name.
    pub fn pattern_name(step: usize) -> String {
        format!("pattern{step}")
    }

    pub fn argument(&self, arg: &Arg, step: usize) -> String {
        match *arg {
            Arg::Null | Arg::RecordProperties | Arg::Handles([]) | Arg::SyncPoints([]) => "NULL".into(),
            Arg::QueueProperties(flags) if flags.bits == 0 => "NULL".into(),
            Arg::Number(number) => number.to_string(),
            Arg::Signed(number) => number.to_string(),
            Arg::Blocking(true) => self.either("CL_TRUE", "blocking"),
            Arg::Blocking(false) => self.either("CL_FALSE", ""),
            Arg::Name(constant) => constant.name().into(),
            Arg::Bits(flags) => flags.to_string(),
            Arg::Text("") => self.either("\"\"", ""),
            Arg::Text(text) => {
                self.either(super::c::c_string(text), format!("{:?}", super::privacy::scrub(text)))
            }
            Arg::Bytes(bytes) if self.c_suffix.is_none() && bytes.len() > 16 => {
                format!("{} recorded bytes", bytes.len())
            }
            Arg::Bytes(bytes) => self.literal("unsigned char[]", hex_bytes(bytes)),
            Arg::Code(id, _) => format!("{}_code", self.name(id)),
            Arg::CodeList(id, _) => self.either(
                format!("(void *)(const char *[]){{{0}_code, {0}_code}}", self.name(id)),
                "the recorded code",
            ),
            Arg::SizeList(size) => self.either(format!("(size_t[]){{{size}, {size}}}"), size),
            Arg::Handle(id) | Arg::Routine(id) => self.name(id),
            Arg::HandleAt(Some(id)) | Arg::EventOut(id) | Arg::SyncPointOut(id) => {
                format!("&{}", self.name(id))
            }
            Arg::HandleAt(None) => self.either("&(cl_mem){NULL}", "&NULL"),
            Arg::Handles(ids) | Arg::SyncPoints(ids) => self.handles(ids),
            Arg::OneHandle(id) => self.handles(&[id]),
            Arg::Address(pointer) => self.address(pointer),
            Arg::Sizes(sizes, count) => self.literal("size_t[]", join(&sizes[..count.into()])),
            Arg::Pattern(data, size) if size <= 4 => self
                .either(Self::pattern_name(step), self.literal("", hex_bytes(&data.to_vec(size as usize)))),
            Arg::Pattern(data, _) => self.either(Self::pattern_name(step), describe_data(data)),
            Arg::Color(Color::Unsigned(channels)) => self.literal("cl_uint[]", join(channels)),
            Arg::Color(Color::Signed(channels)) => self.literal("cl_int[]", join(channels)),
            Arg::Color(Color::Float(channels)) => {
                self.literal("cl_float[]", join(channels.map(|channel| format!("{channel:?}f"))))
            }
            Arg::Value(scalar) => self.scalar(scalar),
            Arg::Region(span) => {
                self.literal("&cl_buffer_region", format!(".origin = {}, .size = {}", span.offset, span.size))
            }
            Arg::Format(format) => {
                self.literal("&cl_image_format", join(format.constants().map(|constant| constant.name())))
            }
            Arg::Description(spec, buffer) => {
                let sizes = ImageDescription::FIELDS
                    .iter()
                    .zip(ImageDescription::of(spec).0)
                    .filter(|&(_, size)| size != 0);
                let kind = format!(".image_type = {}", spec.kind.constant().name());
                let fields = sizes
                    .map(|(field, size)| format!(".image_{field} = {size}"))
                    .chain(buffer.map(|id| format!(".buffer = {}", self.name(id))));
                self.literal("&cl_image_desc", join([kind].into_iter().chain(fields)))
            }
            Arg::QueueProperties(flags) => {
                self.either(format!("(cl_queue_properties[]){{CL_QUEUE_PROPERTIES, {flags}, 0}}"), flags)
            }
            Arg::SimultaneousUse => self.either("simultaneous_use()", "simultaneous use"),
            Arg::Device(index) if self.plan.trace.devices.count() > 1 => format!("devices[{index}]"),
            Arg::Device(_) => "device".into(),
            Arg::DeviceCount => self.plan.trace.devices.count().to_string(),
            Arg::Devices => if self.plan.trace.devices.count() > 1 { "devices" } else { "&device" }.into(),
            Arg::ErrorCallback | Arg::Ticket(_) => "NULL".into(),
            Arg::SourceText(source) => format!("&{}_source", source.name()),
            Arg::CachedProgram(source) => format!("{}_program{}", source.name(), self.c_suffix.unwrap_or("")),
            Arg::RowPitchOut(id) => format!("&{}_row", self.name(id)),
            Arg::SlicePitchOut(id) => format!("&{}_slice", self.name(id)),
            Arg::SpareOut => "&(size_t){0}".into(),
            Arg::SpareEvent => "&(cl_event){NULL}".into(),
            Arg::CodeOut => "&err".into(),
        }
    }

    fn scalar(&self, scalar: Scalar) -> String {
        let (c_type, value) = match scalar {
            Scalar::Uchar(value) => ("&cl_uchar", value.to_string()),
            Scalar::Ushort(value) => ("&cl_ushort", value.to_string()),
            Scalar::Uint(value) => ("&cl_uint", value.to_string()),
            Scalar::Ulong(value) => ("&cl_ulong", format!("{value:#x}")),
            Scalar::Uint4(values) => ("&cl_uint4", format!("{{{}}}", join(values))),
            Scalar::Uint16(_) => (
                "&cl_uint16",
                format!(
                    "{{{}}}",
                    join(scalar.bytes().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)))
                ),
            ),
            Scalar::Triple(values) => ("cl_uint[]", join(values)),
            Scalar::Float(value) => ("&cl_float", value.to_string()),
            Scalar::Double(value) => ("&cl_double", value.to_string()),
        };
        self.either(self.literal(c_type, &value), &value)
    }

    pub fn answer(&self, answer: &Answer) -> String {
        match answer {
            Answer::Word(arg) | Answer::Wide(arg) => self.argument(arg, 0),
            Answer::Masked { flags, .. } => flags.to_string(),
            Answer::Format(format) => {
                let [order, channel] = format.constants().map(|constant| constant.name());
                self.either(format!("{order} | (cl_ulong){channel} << 32"), format!("{order}, {channel}"))
            }
        }
    }
}

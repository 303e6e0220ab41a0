//! Asks a device what it offers.

use cl3::layer as cl;
use enumset::EnumSet;
use strum::VariantArray;

use super::ask::{Asker, list};
use super::library::{Library, Word};
use crate::profile::{Capability, ImageSupport, Profile};
use crate::trace::{Api, ChannelOrder, Format, ImageKind, NdRange};

/// The version of the extension, if it is one whose calls are known.
pub fn command_buffer_version(ask: Asker) -> Option<[u32; 3]> {
    let extensions = ask.bytes(cl::CL_DEVICE_EXTENSIONS_WITH_VERSION);
    let entry = extensions
        .chunks_exact(size_of::<cl::cl_name_version>())
        .find(|entry| entry[4..].starts_with(b"cl_khr_command_buffer\0"))?;
    let packed = u32::from_le_bytes(*entry.first_chunk()?);
    let version = [packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff];
    (([0, 9, 0]..=[0, 9, 8]).contains(&version) || version == [1, 0, 0]).then_some(version)
}

pub fn profile(ask: Asker, command_buffers: Option<[u32; 3]>) -> Profile {
    use Capability::*;
    let version = ask.text(cl::CL_DEVICE_VERSION);
    let number = version.split_whitespace().nth(1).and_then(|number| number.split_once('.'));
    let version: (u32, u32) =
        number.and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?))).unwrap_or((1, 2));
    let extensions = ask.text(cl::CL_DEVICE_EXTENSIONS);
    let has = |wanted: &str| extensions.split_whitespace().any(|extension| extension == wanted);
    let svm = if version >= (2, 0) { ask.number(cl::CL_DEVICE_SVM_CAPABILITIES) } else { 0 };
    let group = u64::from(NdRange::MAX_GROUP);
    let groups_fit = ask.number(cl::CL_DEVICE_MAX_WORK_GROUP_SIZE) >= group
        && ask.words(cl::CL_DEVICE_MAX_WORK_ITEM_SIZES).iter().all(|&size| size >= group);
    let splits =
        ask.words(cl::CL_DEVICE_PARTITION_PROPERTIES).contains(&(cl::CL_DEVICE_PARTITION_EQUALLY as u64));
    let from_buffer = has("cl_khr_image2d_from_buffer") || version.0 == 2;
    let alignments = [cl::CL_DEVICE_IMAGE_PITCH_ALIGNMENT, cl::CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT];
    let image_alignment =
        alignments.map(|parameter| ask.number(parameter) as u32).into_iter().max().unwrap_or(0);
    let offered = [
        (OpenCl20, version >= (2, 0)),
        (OpenCl21, version >= (2, 1)),
        (OpenCl30, version >= (3, 0)),
        (Kernels, ask.number(cl::CL_DEVICE_COMPILER_AVAILABLE) != 0 && groups_fit),
        (
            OutOfOrder,
            ask.number(cl::CL_DEVICE_QUEUE_ON_HOST_PROPERTIES) & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
                != 0,
        ),
        (WideIds, ask.number(cl::CL_DEVICE_ADDRESS_BITS) == 64),
        (Il, version >= (2, 1) && !ask.text(cl::CL_DEVICE_IL_VERSION).is_empty()),
        (Writes3d, has("cl_khr_3d_image_writes")),
        // Host memory is aligned to a page, which holds 256 of the widest pixels.
        (ImageFromBuffer, from_buffer && (1..=256).contains(&image_alignment)),
        (CoarseSvm, svm & cl::CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0),
        (FineSvm, svm & cl::CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0),
        (Halves, splits && ask.number(cl::CL_DEVICE_PARTITION_MAX_SUB_DEVICES) >= 2),
    ];
    Profile {
        capabilities: present(offered)
            | command_buffers.map_or(EnumSet::new(), |version| recording(ask, version)),
        alignment: (ask.number(cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN) as u32 / 8).max(64),
        max_object_bytes: ask.number(cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        images: Default::default(),
        image_alignment: image_alignment.max(1),
    }
}

fn present(offered: impl IntoIterator<Item = (Capability, bool)>) -> EnumSet<Capability> {
    offered.into_iter().filter_map(|(capability, present)| present.then_some(capability)).collect()
}

/// What each version of `cl_khr_command_buffer` allows (CB-1).
fn recording(ask: Asker, version: [u32; 3]) -> EnumSet<Capability> {
    use Capability::*;
    const CAPABILITIES: u32 = 0x12A9;
    const REQUIRED_PROPERTIES: u32 = 0x12AA;
    const SUPPORTED_PROPERTIES: u32 = 0x129A;
    let (capabilities, required) = (ask.number(CAPABILITIES), ask.number(REQUIRED_PROPERTIES));
    let supported = match version >= [0, 9, 6] {
        true => ask.number(SUPPORTED_PROPERTIES),
        false => {
            cl::CL_QUEUE_PROFILING_ENABLE | capabilities >> 3 & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        }
    };
    present([
        (CommandBuffers, required & !cl::CL_QUEUE_PROFILING_ENABLE == 0),
        (RecordOutOfOrder, supported & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0),
        (RecordProfiling, supported & cl::CL_QUEUE_PROFILING_ENABLE != 0),
        (RecordUnprofiled, required == 0),
        (RecordSvm, version >= [0, 9, 4]),
        (RecordInOrder, version >= [0, 9, 7]),
        (SimultaneousUse, version >= [0, 9, 8] || capabilities & 1 << 2 != 0),
    ])
}

/// The formats that serve under every access flag, and the largest sizes.
pub fn image_support(library: &Library, device: Word, context: Word) -> [ImageSupport; 6] {
    let ask = Asker(library, Api::clGetDeviceInfo, &[device]);
    if ask.number(cl::CL_DEVICE_IMAGE_SUPPORT) == 0 {
        return Default::default();
    }
    let limit = |parameter| u32::try_from(ask.number(parameter)).unwrap_or(u32::MAX);
    let [width, height, layers] = [
        cl::CL_DEVICE_IMAGE2D_MAX_WIDTH,
        cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT,
        cl::CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
    ]
    .map(limit);
    std::array::from_fn(|index| {
        let kind = ImageKind::VARIANTS[index];
        let listed = [cl::CL_MEM_READ_WRITE, cl::CL_MEM_READ_ONLY, cl::CL_MEM_WRITE_ONLY].map(|flags| {
            list(
                library,
                Api::clGetSupportedImageFormats,
                &[context, flags as Word, kind.constant().value() as Word],
            )
        });
        // The spec allows BGRA only with 8-bit channels, whatever a driver lists.
        let valid = Format::all().filter(|format| format.0 != ChannelOrder::Bgra || format.1.bytes() == 1);
        let formats = valid
            .filter(|format| listed.iter().all(|list| list.contains(&(format.bits() as Word))))
            .collect();
        let max_size = match kind {
            ImageKind::D1 => [width, 1, 1],
            ImageKind::D1Buffer => [limit(cl::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), 1, 1],
            ImageKind::D1Array => [width, layers, 1],
            ImageKind::D2 => [width, height, 1],
            ImageKind::D2Array => [width, height, layers],
            ImageKind::D3 => [
                cl::CL_DEVICE_IMAGE3D_MAX_WIDTH,
                cl::CL_DEVICE_IMAGE3D_MAX_HEIGHT,
                cl::CL_DEVICE_IMAGE3D_MAX_DEPTH,
            ]
            .map(limit),
        };
        ImageSupport { formats, max_size }
    })
}

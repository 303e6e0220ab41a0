//! Finding devices, choosing one, and asking what it offers.

use std::path::PathBuf;

use cl3::layer as cl;
use enumset::EnumSet;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::OpenError;
use super::library::{Library, Word};
use crate::profile::{Capability, ImageSupport, Needs, Profile};
use crate::trace::{Api, ChannelOrder, ChannelType, Format, ImageKind, NdRange};

/// Which driver to load and which of its devices to use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// An index or part of a name. It must match.
    pub device: Option<String>,
    /// The name in a finding, used if it is there.
    pub preferred: Option<String>,
    /// A driver to load in place of the ICD loader.
    pub library: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub index: usize,
    pub name: String,
    pub platform: String,
    pub version: String,
    pub driver: String,
    pub loader: String,
    pub is_gpu: bool,
    /// The version of `cl_khr_command_buffer`.
    pub command_buffers: Option<[u32; 3]>,
    pub profile: Profile,
}

impl DeviceInfo {
    /// The first thing that a trace needs and this device lacks.
    pub fn lacks(&self, needs: &Needs) -> Option<String> {
        let other = needs.device_names.iter().find(|name| name.trim() != self.name);
        other
            .map(|name| format!("the device that its program binary is for, {name}"))
            .or_else(|| self.profile.lacks(needs))
    }
}

impl std::fmt::Display for DeviceInfo {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        crate::finding::Identity::from(self).fmt(out)
    }
}

pub struct Found {
    pub platform: Word,
    pub device: Word,
    /// Another device of the same name on the platform.
    pub sibling: Option<Word>,
    pub info: DeviceInfo,
}

/// Asks one object for its properties.
#[derive(Clone, Copy)]
pub struct Asker<'a>(pub &'a Library, pub Api, pub &'a [Word]);

impl Asker<'_> {
    /// Empty where the driver does not know the parameter.
    pub fn bytes(self, parameter: u32) -> Vec<u8> {
        let Asker(library, api, object) = self;
        let ask = |size: usize, value: Word, size_out: Word| {
            // SAFETY: the object came from this library, and each caller below has room for what it asks.
            unsafe {
                library.status(api, &[object, &[parameter as Word, size, value, size_out]].concat()) == 0
            }
        };
        let mut size = 0usize;
        let mut words =
            if ask(0, 0, &raw mut size as Word) { vec![0u64; size.div_ceil(8)] } else { Vec::new() };
        let answered = !words.is_empty() && ask(size, words.as_mut_ptr() as Word, 0);
        if answered { bytemuck::cast_slice(&words)[..size].to_vec() } else { Vec::new() }
    }

    pub fn number(self, parameter: u32) -> u64 {
        self.bytes(parameter).iter().take(8).rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    fn words(self, parameter: u32) -> Vec<u64> {
        self.bytes(parameter).as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
    }

    pub fn text(self, parameter: u32) -> String {
        String::from_utf8_lossy(&self.bytes(parameter)).trim_end_matches('\0').trim().to_owned()
    }

    /// Text that is safe to print as part of one line.
    fn line(self, parameter: u32) -> String {
        self.text(parameter).replace(char::is_control, " ")
    }
}

/// Calls a function that fills an array, after `leading` arguments.
pub fn list(library: &Library, api: Api, leading: &[Word]) -> Vec<Word> {
    let ask = |entries: usize, array: Word, count_out: Word| {
        // SAFETY: the callers' leading arguments are live handles and plain values, and there is room
        // for `entries` words.
        unsafe { library.status(api, &[leading, &[entries, array, count_out]].concat()) == 0 }
    };
    let mut count = 0u32;
    let mut items = if ask(0, 0, &raw mut count as Word) { vec![0; count as usize] } else { Vec::new() };
    if !items.is_empty() && !ask(items.len(), items.as_mut_ptr() as Word, 0) {
        items.clear();
    }
    items
}

/// Every device. Image formats need a context, so those are filled in by [`image_support`].
pub fn devices(library: &Library, selection: &Selection) -> Result<Vec<Found>, OpenError> {
    let mut found: Vec<Found> = Vec::new();
    for platform in list(library, Api::clGetPlatformIDs, &[]) {
        let handles = list(library, Api::clGetDeviceIDs, &[platform, cl::CL_DEVICE_TYPE_ALL as Word]);
        let name = |device: Word| Asker(library, Api::clGetDeviceInfo, &[device]).line(cl::CL_DEVICE_NAME);
        for &device in &handles {
            let ask = Asker(library, Api::clGetDeviceInfo, &[device]);
            let sibling =
                handles.iter().copied().find(|&other| other != device && name(other) == name(device));
            let command_buffers = command_buffer_version(ask);
            let mut profile = profile(ask, command_buffers);
            if sibling.is_some() {
                profile.capabilities |= Capability::Pair;
            }
            let info = DeviceInfo {
                index: found.len(),
                name: name(device),
                platform: Asker(library, Api::clGetPlatformInfo, &[platform]).line(cl::CL_PLATFORM_NAME),
                version: ask.line(cl::CL_DEVICE_VERSION),
                driver: ask.line(cl::CL_DRIVER_VERSION),
                loader: if selection.library.is_some() { "none".into() } else { loader_version(library) },
                is_gpu: ask.number(cl::CL_DEVICE_TYPE) & cl::CL_DEVICE_TYPE_GPU != 0,
                command_buffers,
                profile,
            };
            found.push(Found { platform, device, sibling, info });
        }
    }
    if found.is_empty() {
        let advice =
            "Install your vendor's driver, or a CPU one; on Debian or Ubuntu: apt install pocl-opencl-icd";
        return Err(OpenError::Unavailable(format!("no OpenCL device. {advice}")));
    }
    Ok(found)
}

pub fn choose(mut found: Vec<Found>, selection: &Selection) -> Result<Found, OpenError> {
    let position = |test: &dyn Fn(&DeviceInfo) -> bool| found.iter().position(|found| test(&found.info));
    let index = match selection.device.as_deref().map(str::trim).filter(|wanted| !wanted.is_empty()) {
        Some(wanted) => {
            let holds = |text: &str| text.to_lowercase().contains(&wanted.to_lowercase());
            // A lone digit is an index, even where a name happens to hold it.
            let by_name =
                || position(&|info| holds(&info.name)).or_else(|| position(&|info| holds(&info.platform)));
            let is_digit = wanted.len() == 1 && wanted.parse::<u8>().is_ok();
            position(&|info| wanted.parse() == Ok(info.index))
                .or_else(|| by_name().filter(|_| !is_digit))
                .ok_or_else(|| {
                    let names: Vec<_> = found
                        .iter()
                        .map(|found| format!("{}: {}", found.info.index, found.info.name))
                        .collect();
                    OpenError::Usage(format!("no device matches '{wanted}'. There are: {}", names.join("; ")))
                })?
        }
        None => position(&|info| Some(&info.name) == selection.preferred.as_ref())
            .or_else(|| position(&|info| info.is_gpu))
            .unwrap_or(0),
    };
    Ok(found.swap_remove(index))
}

fn loader_version(library: &Library) -> String {
    const NAME: u32 = 3;
    const VERSION: u32 = 2;
    let Some(loader) = library.loader_info() else { return "unknown".into() };
    let ask = Asker(&loader, Api::clGetPlatformInfo, &[]);
    format!("{} {}", ask.line(NAME), ask.line(VERSION))
}

/// The version of the extension, if it is one whose calls are known.
fn command_buffer_version(ask: Asker) -> Option<[u32; 3]> {
    let extensions = ask.bytes(cl::CL_DEVICE_EXTENSIONS_WITH_VERSION);
    let entry = extensions
        .chunks_exact(size_of::<cl::cl_name_version>())
        .find(|entry| entry[4..].starts_with(b"cl_khr_command_buffer\0"))?;
    let packed = u32::from_le_bytes(*entry.first_chunk()?);
    let version = [packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff];
    (([0, 9, 0]..=[0, 9, 8]).contains(&version) || version == [1, 0, 0]).then_some(version)
}

fn profile(ask: Asker, command_buffers: Option<[u32; 3]>) -> Profile {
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
        let known = ChannelOrder::VARIANTS
            .iter()
            .flat_map(|&order| ChannelType::VARIANTS.iter().map(move |&channel| Format(order, channel)));
        // The spec allows BGRA only with 8-bit channels, whatever a driver lists.
        let valid = known.filter(|format| format.0 != ChannelOrder::Bgra || format.1.bytes() == 1);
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

//! Functions that the program looks up by name.

use std::ffi::{CStr, c_char};

use super::super::wire::{Function, Word};
use super::driver::{self, Arguments, Info};
use super::intercept::{Target, hook};

/// Functions whose names start like this change nothing that a trace holds.
const HARMLESS: [&str; 7] = [
    "clGet",
    "clIcd",
    "clCreateProgram",
    "clCreateSubDevices",
    "clRetainDevice",
    "clReleaseDevice",
    "clUnload",
];

/// What to give the program in place of the address `real`.
pub fn wrap(lookup: Function, arguments: &Arguments, real: Word) -> Word {
    let platform = (lookup == Function::clGetExtensionFunctionAddressForPlatform).then_some(arguments[0]);
    if real == 0 {
        return 0;
    }
    // SAFETY: the driver has found a function by this string.
    let name = unsafe { CStr::from_ptr(arguments[usize::from(platform.is_some())] as *const c_char) }
        .to_string_lossy();
    if HARMLESS.iter().any(|prefix| name.starts_with(prefix)) {
        return real;
    }
    let is_named =
        |function: &Function| [&*name, name.trim_end_matches("KHR")].contains(&&*format!("{function:?}"));
    let mut function = Function::RECORDED.iter().copied().find(is_named).unwrap_or(Function::Unknown);
    let mut lacks_properties = false;
    if function.signature().contains(&b'S') && function != Function::clCommandNDRangeKernelKHR {
        match platform.and_then(command_buffer_version) {
            Some(version) => lacks_properties = version < (9 << 12 | 5),
            None => function = Function::Unknown,
        }
    }
    hook(Target {
        function,
        real,
        name: (function == Function::Unknown).then(|| name.into()),
        lacks_properties,
    })
}

fn command_buffer_version(platform: Word) -> Option<u32> {
    const ALL_TYPES: Word = 0xffff_ffff;
    const EXTENSIONS_WITH_VERSION: Word = 0x1060;
    let mut devices: [Word; 64] = [0; 64];
    // SAFETY: the driver has just accepted this platform, and there is room for that many devices.
    unsafe {
        driver::call(
            Function::clGetDeviceIDs,
            &[platform, ALL_TYPES, devices.len(), devices.as_mut_ptr() as Word, 0],
        )
    };
    devices.iter().take_while(|&&device| device != 0).find_map(|&device| {
        let list = Info(Function::clGetDeviceInfo, &[device]).bytes(EXTENSIONS_WITH_VERSION);
        let entry = list.chunks_exact(68).find(|entry| entry[4..].starts_with(b"cl_khr_command_buffer\0"))?;
        Some(u32::from_ne_bytes(*entry.first_chunk()?))
    })
}

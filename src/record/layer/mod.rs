//! The OpenCL loader layer that runs inside a recorded program, and logs each call as it is made.
//!
//! Its `unsafe` code reads what a call's arguments point to, and rests on the program's own duty to pass
//! valid pointers. Large data is read only once the driver has accepted the call.

mod deliveries;
mod driver;
mod extensions;
mod host;
mod intercept;
mod kernels;
mod log;

use super::wire::{Function, Word};

const INVALID_VALUE: i32 = -30;

/// # Safety
/// `value` is NULL or holds `size` bytes, and `size_out` is NULL or writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, size: usize, value: *mut u8, size_out: *mut usize) -> i32 {
    const API_VERSION: u32 = 0x4240;
    const NAME: u32 = 0x4241;
    let answer: &[u8] = match name {
        API_VERSION => &100u32.to_ne_bytes(),
        NAME => b"clshake record\0",
        _ => return INVALID_VALUE,
    };
    if !value.is_null() && size < answer.len() {
        return INVALID_VALUE;
    }
    // SAFETY: each pointer is written only if it is not NULL, and `value` has room.
    unsafe {
        value.as_mut().into_iter().for_each(|_| value.copy_from(answer.as_ptr(), answer.len()));
        size_out.as_mut().into_iter().for_each(|size| *size = answer.len());
    }
    0
}

/// # Safety
/// `below` has `entries` entries, and the other two pointers are writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: u32,
    below: *const Word,
    entries_out: *mut u32,
    table_out: *mut *const Word,
) -> i32 {
    // SAFETY: as the loader promises.
    let mut table = unsafe { std::slice::from_raw_parts(below, entries as usize) }.to_vec();
    if driver::BELOW.set(table.clone()).is_err() || !log::start() {
        return INVALID_VALUE;
    }
    for &function in Function::RECORDED {
        if let Some(entry) = function.slot().and_then(|slot| table.get_mut(slot)).filter(|entry| **entry != 0)
        {
            *entry = intercept::hook(intercept::Target {
                function,
                real: *entry,
                name: None,
                lacks_properties: false,
            });
        }
    }
    // SAFETY: as the loader promises.
    unsafe { (*entries_out, *table_out) = (entries, table.leak().as_ptr()) };
    0
}

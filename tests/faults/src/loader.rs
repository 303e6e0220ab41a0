//! The two functions that the ICD loader calls.

use std::ffi::{CStr, c_void};
use std::{env, mem, process, ptr};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::*;
use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS, cl_int, cl_uint};

use crate::layer::{Layer, SLOTS};
use crate::{Fault, catalog};

const NAME: &CStr = c"clshake-faults";

pub fn empty_table() -> cl_icd_dispatch {
    // SAFETY: every entry is an optional function pointer or an integer, so zero is valid.
    unsafe { mem::zeroed() }
}

fn chosen_fault() -> Option<&'static Fault> {
    let name = env::var_os("CLSHAKE_FAULT").filter(|name| !name.is_empty())?;
    catalog().find(|fault| name == fault.name).or_else(|| {
        // Returning an error would make the loader skip the layer, and the run would look clean.
        eprintln!("clshake-faults: CLSHAKE_FAULT={} names no fault", name.display());
        process::abort()
    })
}

/// # Safety
/// `value` is null or holds `size` bytes, and `size_ret` is null or writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_layer_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let version = CL_LAYER_API_VERSION_100.to_ne_bytes();
    let answer = match name {
        CL_LAYER_API_VERSION => &version,
        CL_LAYER_NAME => NAME.to_bytes_with_nul(),
        _ => return CL_INVALID_VALUE,
    };
    if !value.is_null() {
        if size < answer.len() {
            return CL_INVALID_VALUE;
        }
        // SAFETY: `value` holds `size` bytes, which is enough.
        unsafe { ptr::copy_nonoverlapping(answer.as_ptr(), value.cast(), answer.len()) };
    }
    // SAFETY: `size_ret` is null or writable.
    if let Some(size_ret) = unsafe { size_ret.as_mut() } {
        *size_ret = answer.len();
    }
    CL_SUCCESS
}

/// # Safety
/// Each pointer is null or valid, and `target` has `entries` entries.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    target: *const cl_icd_dispatch,
    entries_ret: *mut cl_uint,
    table_ret: *mut *const cl_icd_dispatch,
) -> cl_int {
    if target.is_null() || entries_ret.is_null() || table_ret.is_null() {
        return CL_INVALID_VALUE;
    }
    // The loader may have been built with older or newer headers.
    let shared = SLOTS.min(entries as usize);
    let mut real = empty_table();
    // SAFETY: both tables have at least `shared` pointer-sized entries.
    unsafe { ptr::copy_nonoverlapping(target.cast::<*const c_void>(), (&raw mut real).cast(), shared) };

    let mut layer = Layer::over(real);
    if let Some(fault) = chosen_fault() {
        (fault.plant)(&mut layer);
    }
    let Some(table) = layer.activate() else { return CL_INVALID_VALUE };
    // SAFETY: neither pointer is null.
    unsafe {
        *entries_ret = shared as cl_uint;
        *table_ret = table;
    }
    CL_SUCCESS
}

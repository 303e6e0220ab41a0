//! Maps through a copy, as a discrete device does. Where the host shares the device's memory, this is the
//! only way to lose or misplace mapped data.

use std::{ptr, slice};

use opencl_sys::*;

use super::is_write_map;
use crate::api::*;
use crate::driver;
use crate::layer::Layer;
use crate::state::Table;

/// The widest OpenCL type, so that the application can use any type in the copy.
const ALIGNMENT: usize = 128;

/// A mapping whose pointer leads to a copy.
pub struct Staged {
    pub flags: cl_map_flags,
    pub offset: usize,
    size: usize,
    /// The address of the driver's own mapping.
    real: usize,
    storage: Vec<u8>,
}

impl Staged {
    /// The bytes that the application sees.
    pub fn copy(&mut self) -> &mut [u8] {
        let start = self.storage.as_ptr().align_offset(ALIGNMENT) + self.offset % ALIGNMENT;
        &mut self.storage[start..][..self.size]
    }

    fn real_ptr(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.real)
    }

    /// Writes the first `size` bytes of the copy to the buffer.
    pub fn write_back(&mut self, size: usize) {
        let real = self.real_ptr();
        let written = &self.copy()[..size];
        // SAFETY: the driver's mapping is live until the unmap is forwarded, and as large as the copy.
        unsafe { ptr::copy_nonoverlapping(written.as_ptr(), real, size) };
    }

    pub fn write_back_all(&mut self) {
        self.write_back(self.size);
    }
}

static BY_POINTER: Table<Staged> = Table::new();

/// Stages the blocking maps that `picks` chooses. `mapped` sees each fresh copy and its buffer, and
/// `unmapping` does the write-back of write maps.
pub fn stage_maps(
    layer: &mut Layer,
    picks: fn(&MapBuffer) -> bool,
    mapped: fn(Handle, &mut Staged),
    unmapping: fn(&mut Unmap, &mut Staged),
) {
    layer.after(move |c: &mut MapBuffer| {
        if c.blocking == CL_FALSE || !picks(c) {
            return;
        }
        let (real, storage) = (c.made.handle.expose_provenance(), vec![0; c.size + 2 * ALIGNMENT]);
        let mut staged = Staged { flags: c.flags, offset: c.offset, size: c.size, real, storage };
        // SAFETY: a blocking map has just made these bytes readable.
        staged.copy().copy_from_slice(unsafe { slice::from_raw_parts(c.made.handle.cast(), c.size) });
        mapped(c.buffer, &mut staged);
        c.made.handle = staged.copy().as_mut_ptr().cast();
        BY_POINTER.set(c.made.handle, staged);
    });
    layer.instead(move |c: &mut Unmap| {
        let Some(mut staged) = BY_POINTER.take(c.ptr) else { return c.forward() };
        if is_write_map(staged.flags) && driver::is_buffer(c.mem) {
            unmapping(c, &mut staged);
        }
        let status = Unmap { ptr: staged.real_ptr().cast(), ..c.clone() }.forward();
        if status != CL_SUCCESS {
            BY_POINTER.set(c.ptr, staged);
        }
        status
    });
}

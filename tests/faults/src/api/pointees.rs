//! Reads and replaces the arguments that are passed by pointer.

use std::{ptr, slice};

use opencl_sys::*;

use super::*;

const LARGEST_PATTERN: usize = 128;

/// # Safety
/// `start` is null, which gives an empty vector, or has `count` entries.
pub(super) unsafe fn read_array<T: Copy>(start: *const T, count: usize) -> Vec<T> {
    if start.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(start, count) }.to_vec()
}

impl WaitForEvents {
    pub fn events(&self) -> Vec<Handle> {
        // SAFETY: the list has `count` entries.
        unsafe { read_array(self.list, self.count as usize) }
    }
}

impl Migrate {
    pub fn mems(&self) -> Vec<Handle> {
        // SAFETY: the list has `mem_count` entries.
        unsafe { read_array(self.mem_list, self.mem_count as usize) }
    }
}

impl FillBuffer {
    pub fn forward_with_pattern(&mut self, change: impl FnOnce(&mut [u8])) -> cl_int {
        if self.pattern.is_null() || !(1..=LARGEST_PATTERN).contains(&self.pattern_size) {
            return self.forward();
        }
        // SAFETY: the pattern has `pattern_size` bytes.
        let mut pattern = unsafe { read_array(self.pattern.cast::<u8>(), self.pattern_size) };
        change(&mut pattern);
        Self { pattern: pattern.as_ptr().cast(), ..self.clone() }.forward()
    }
}

impl FillImage {
    /// `change` gets the image's format and the bits of the four components.
    pub fn forward_with_color(&mut self, change: impl FnOnce(cl_image_format, &mut [u32; 4])) -> cl_int {
        /// Drivers may load the colour as an aligned vector.
        #[repr(align(16))]
        struct Color([u32; 4]);

        let format = crate::driver::image_format(self.image);
        if self.color.is_null() || format.image_channel_order == CL_DEPTH {
            return self.forward();
        }
        // SAFETY: every colour but a depth has four components.
        let mut color = Color(unsafe { self.color.cast::<[u32; 4]>().read_unaligned() });
        change(format, &mut color.0);
        Self { color: color.0.as_ptr().cast(), ..self.clone() }.forward()
    }
}

impl MapImage {
    pub fn report_row_pitch(&mut self, pitch: usize) {
        // SAFETY: the out-parameter is null or writable.
        if let Some(reported) = unsafe { self.row_pitch.as_mut() } {
            *reported = pitch;
        }
    }
}

impl CreateBuffer {
    /// Changes the contents of a buffer made with `CL_MEM_COPY_HOST_PTR`.
    pub fn forward_with_contents(&mut self, change: impl FnOnce(&mut [u8])) -> cl_int {
        // A call that is meant to fail may name more memory than it owns, so let the driver judge it first.
        let status = self.forward();
        if status != CL_SUCCESS || self.flags & CL_MEM_COPY_HOST_PTR == 0 {
            return status;
        }
        ReleaseMem { mem: self.made.handle }.forward();
        // SAFETY: the driver has just copied these bytes.
        let mut contents = unsafe { read_array(self.host.cast::<u8>(), self.size) };
        change(&mut contents);
        self.host = contents.as_mut_ptr().cast();
        self.forward()
    }
}

impl CreateSubBuffer {
    pub fn region(&self) -> Option<cl_buffer_region> {
        let is_region = self.kind == CL_BUFFER_CREATE_TYPE_REGION;
        // SAFETY: for this type, `info` is null or points to a region.
        is_region.then(|| unsafe { self.info.cast::<cl_buffer_region>().as_ref().copied() })?
    }

    pub fn forward_with_region(&mut self, change: impl FnOnce(&mut cl_buffer_region)) -> cl_int {
        let Some(mut region) = self.region() else { return self.forward() };
        change(&mut region);
        self.info = (&raw const region).cast();
        self.forward()
    }
}

impl CreateImage {
    pub fn forward_with_desc(&mut self, change: impl FnOnce(&mut cl_image_desc)) -> cl_int {
        // SAFETY: the descriptor is null or valid.
        let Some(mut desc) = (unsafe { self.desc.as_ref().copied() }) else { return self.forward() };
        change(&mut desc);
        self.desc = &desc;
        self.forward()
    }
}

impl SetKernelArg {
    /// The bytes of a by-value argument. Empty for a pointer-sized one, which may be a handle.
    pub fn plain_value(&self) -> Vec<u8> {
        if self.size == size_of::<Handle>() {
            return Vec::new();
        }
        // SAFETY: the value is null or has `size` bytes.
        unsafe { read_array(self.value.cast(), self.size) }
    }

    /// The value of a pointer-sized argument, which may as well be an integer.
    pub fn possible_handle(&self) -> Option<Handle> {
        let present = self.size == size_of::<Handle>() && !self.value.is_null();
        // SAFETY: the value has that many bytes.
        present.then(|| unsafe { self.value.cast::<Handle>().read_unaligned() })
    }

    pub fn forward_with_value(&mut self, change: impl FnOnce(&mut [u8])) -> cl_int {
        let mut value = self.plain_value();
        if value.is_empty() {
            return self.forward();
        }
        change(&mut value);
        Self { value: value.as_ptr().cast(), ..*self }.forward()
    }
}

/// The index space of a launch. Unused dimensions have offset 0 and size 1.
pub struct Grid {
    pub dims: cl_uint,
    pub offset: Vec3,
    pub global: Vec3,
    pub local: Option<Vec3>,
}

impl Launch {
    pub fn forward_with_grid(&mut self, change: impl FnOnce(&mut Grid)) -> cl_int {
        let dims = self.dims as usize;
        if self.global.is_null() || !(1..=3).contains(&dims) {
            return self.forward();
        }
        let padded = |start: *const usize, unused| -> Vec3 {
            // SAFETY: each array is null or has an entry for each dimension.
            let given = unsafe { read_array(start, dims) };
            std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(unused))
        };
        let mut grid = Grid {
            dims: self.dims,
            offset: padded(self.offset, 0),
            global: padded(self.global, 1),
            local: (!self.local.is_null()).then(|| padded(self.local, 1)),
        };
        change(&mut grid);
        let (offset, global) = (grid.offset.as_ptr(), grid.global.as_ptr());
        let local = grid.local.as_ref().map_or(ptr::null(), |local| local.as_ptr());
        Self { dims: grid.dims, offset, global, local, ..self.clone() }.forward()
    }
}

//! The enqueues. Each lists its parameters between the queue and the wait list.

use std::sync::Arc;

use opencl_sys::*;

use super::define::Arg;
use super::*;
use crate::layer::{self, Layer, Shared};

pub type SvmFreeCallback = Option<unsafe extern "C" fn(Handle, cl_uint, *mut *mut c_void, *mut c_void)>;

macro_rules! command {
    ($name:ident = $entry:ident $parameters:tt) => {
        entry_point!($name = $entry $parameters ordered(order: queue, count, list, event) -> cl_int);
    };
    ($name:ident = $entry:ident $parameters:tt -> $pointer:ty) => {
        entry_point! {
            $name = $entry $parameters
            ordered(order: queue, count, list, event) makes(made: errcode) -> $pointer
        }
    };
}

macro_rules! commands {
    ($($name:ident: $kind:ident = $entry:ident $parameters:tt $(-> $pointer:ty)?;)*) => {
        $(
            command!($name = $entry $parameters $(-> $pointer)?);

            impl Command for $name {
                fn kind(&self) -> cl_command_type {
                    $kind
                }

                fn order(&mut self) -> &mut Order {
                    &mut self.order
                }
            }
        )*

        pub fn hook_every_command(layer: &mut Layer, hook: impl Fn(&mut dyn Command) -> cl_int + Shared) {
            let hook = Arc::new(hook);
            $(
                let shared = Arc::clone(&hook);
                layer.instead(move |command: &mut $name| shared(command));
            )*
        }
    };
}

commands! {
    ReadBuffer: CL_COMMAND_READ_BUFFER = clEnqueueReadBuffer(
        buffer: Handle, blocking: cl_bool, offset: usize, size: usize, host: *mut c_void
    );
    WriteBuffer: CL_COMMAND_WRITE_BUFFER = clEnqueueWriteBuffer(
        buffer: Handle, blocking: cl_bool, offset: usize, size: usize, host: *const c_void
    );
    CopyBuffer: CL_COMMAND_COPY_BUFFER = clEnqueueCopyBuffer(
        src: Handle, dst: Handle, src_offset: usize, dst_offset: usize, size: usize
    );
    FillBuffer: CL_COMMAND_FILL_BUFFER = clEnqueueFillBuffer(
        buffer: Handle, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize
    );
    ReadRect: CL_COMMAND_READ_BUFFER_RECT = clEnqueueReadBufferRect(
        buffer: Handle, blocking: cl_bool, origin: Vec3, host_origin: Vec3, region: Vec3,
        row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize,
        host: *mut c_void
    );
    WriteRect: CL_COMMAND_WRITE_BUFFER_RECT = clEnqueueWriteBufferRect(
        buffer: Handle, blocking: cl_bool, origin: Vec3, host_origin: Vec3, region: Vec3,
        row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize,
        host: *const c_void
    );
    CopyRect: CL_COMMAND_COPY_BUFFER_RECT = clEnqueueCopyBufferRect(
        src: Handle, dst: Handle, src_origin: Vec3, dst_origin: Vec3, region: Vec3,
        src_row_pitch: usize, src_slice_pitch: usize, dst_row_pitch: usize, dst_slice_pitch: usize
    );
    MapBuffer: CL_COMMAND_MAP_BUFFER = clEnqueueMapBuffer(
        buffer: Handle, blocking: cl_bool, flags: cl_map_flags, offset: usize, size: usize
    ) -> *mut c_void;
    Unmap: CL_COMMAND_UNMAP_MEM_OBJECT = clEnqueueUnmapMemObject(mem: Handle, ptr: *mut c_void);
    Migrate: CL_COMMAND_MIGRATE_MEM_OBJECTS = clEnqueueMigrateMemObjects(
        mem_count: cl_uint, mem_list: *const Handle, flags: cl_mem_migration_flags
    );

    ReadImage: CL_COMMAND_READ_IMAGE = clEnqueueReadImage(
        image: Handle, blocking: cl_bool, origin: Vec3, region: Vec3, row_pitch: usize, slice_pitch: usize,
        host: *mut c_void
    );
    WriteImage: CL_COMMAND_WRITE_IMAGE = clEnqueueWriteImage(
        image: Handle, blocking: cl_bool, origin: Vec3, region: Vec3, row_pitch: usize, slice_pitch: usize,
        host: *const c_void
    );
    CopyImage: CL_COMMAND_COPY_IMAGE = clEnqueueCopyImage(
        src: Handle, dst: Handle, src_origin: Vec3, dst_origin: Vec3, region: Vec3
    );
    FillImage: CL_COMMAND_FILL_IMAGE = clEnqueueFillImage(
        image: Handle, color: *const c_void, origin: Vec3, region: Vec3
    );
    ImageToBuffer: CL_COMMAND_COPY_IMAGE_TO_BUFFER = clEnqueueCopyImageToBuffer(
        image: Handle, buffer: Handle, origin: Vec3, region: Vec3, offset: usize
    );
    BufferToImage: CL_COMMAND_COPY_BUFFER_TO_IMAGE = clEnqueueCopyBufferToImage(
        buffer: Handle, image: Handle, offset: usize, origin: Vec3, region: Vec3
    );
    MapImage: CL_COMMAND_MAP_IMAGE = clEnqueueMapImage(
        image: Handle, blocking: cl_bool, flags: cl_map_flags, origin: Vec3, region: Vec3,
        row_pitch: *mut usize, slice_pitch: *mut usize
    ) -> *mut c_void;

    Launch: CL_COMMAND_NDRANGE_KERNEL = clEnqueueNDRangeKernel(
        kernel: Handle, dims: cl_uint, offset: *const usize, global: *const usize, local: *const usize
    );
    Task: CL_COMMAND_TASK = clEnqueueTask(kernel: Handle);
    Marker: CL_COMMAND_MARKER = clEnqueueMarkerWithWaitList();
    Barrier: CL_COMMAND_BARRIER = clEnqueueBarrierWithWaitList();

    SvmCopy: CL_COMMAND_SVM_MEMCPY = clEnqueueSVMMemcpy(
        blocking: cl_bool, dst: *mut c_void, src: *const c_void, size: usize
    );
    SvmFill: CL_COMMAND_SVM_MEMFILL = clEnqueueSVMMemFill(
        ptr: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize
    );
    SvmMap: CL_COMMAND_SVM_MAP = clEnqueueSVMMap(
        blocking: cl_bool, flags: cl_map_flags, ptr: *mut c_void, size: usize
    );
    SvmUnmap: CL_COMMAND_SVM_UNMAP = clEnqueueSVMUnmap(ptr: *mut c_void);
    SvmFree: CL_COMMAND_SVM_FREE = clEnqueueSVMFree(
        ptr_count: cl_uint, ptr_list: *mut *mut c_void, free: SvmFreeCallback, data: *mut c_void
    );
}

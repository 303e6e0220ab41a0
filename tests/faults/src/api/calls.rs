//! The entry points that enqueue nothing.

use std::ffi::c_char;
use std::ptr;

use opencl_sys::*;

use super::define::Arg;
use super::*;
use crate::layer;

pub type ContextCallback = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;
pub type EventCallback = Option<unsafe extern "C" fn(Handle, cl_int, *mut c_void)>;
pub type MemCallback = Option<unsafe extern "C" fn(Handle, *mut c_void)>;

macro_rules! calls {
    ($($name:ident = $entry:ident $parameters:tt;)*) => {
        $(entry_point!($name = $entry $parameters -> cl_int);)*
    };
}

macro_rules! constructors {
    ($($name:ident = $entry:ident $parameters:tt;)*) => {
        $(entry_point!($name = $entry $parameters makes(made: errcode) -> Handle);)*
    };
}

macro_rules! queries {
    ($($name:ident = $entry:ident;)*) => {$(
        calls! {
            $name = $entry(
                object: Handle, name: cl_uint, size: usize, value: *mut c_void, size_ret: *mut usize
            );
        }

        impl Query for $name {
            fn asking<T>(object: Handle, name: cl_uint, value: *mut T) -> Self {
                Self { object, name, size: size_of::<T>(), value: value.cast(), size_ret: ptr::null_mut() }
            }

            fn rewrite<T>(&mut self, name: cl_uint, change: impl FnOnce(Handle, T) -> T) {
                if self.name == name && !self.value.is_null() && self.size >= size_of::<T>() {
                    let value = self.value.cast::<T>();
                    // SAFETY: there is room for a `T`, and answers are plain integers or pointers.
                    unsafe { value.write_unaligned(change(self.object, value.read_unaligned())) };
                }
            }
        }
    )*};
}

calls! {
    Flush = clFlush(queue: Handle);
    Finish = clFinish(queue: Handle);
    WaitForEvents = clWaitForEvents(count: cl_uint, list: *const Handle);
    SetUserEventStatus = clSetUserEventStatus(event: Handle, status: cl_int);
    SetEventCallback = clSetEventCallback(
        event: Handle, status: cl_int, notify: EventCallback, data: *mut c_void
    );
    SetDestructor = clSetMemObjectDestructorCallback(mem: Handle, notify: MemCallback, data: *mut c_void);
    SetKernelArg = clSetKernelArg(kernel: Handle, index: cl_uint, size: usize, value: *const c_void);
    SetKernelArgSvm = clSetKernelArgSVMPointer(kernel: Handle, index: cl_uint, ptr: *const c_void);
    BuildProgram = clBuildProgram(
        program: Handle, device_count: cl_uint, devices: *const Handle, options: *const c_char,
        notify: Option<unsafe extern "C" fn(Handle, *mut c_void)>, data: *mut c_void
    );
    RetainMem = clRetainMemObject(mem: Handle);
    ReleaseMem = clReleaseMemObject(mem: Handle);
    RetainEvent = clRetainEvent(event: Handle);
    ReleaseEvent = clReleaseEvent(event: Handle);
    RetainQueue = clRetainCommandQueue(queue: Handle);
    ReleaseQueue = clReleaseCommandQueue(queue: Handle);
    ReleaseKernel = clReleaseKernel(kernel: Handle);
}

constructors! {
    CreateContext = clCreateContext(
        properties: *const cl_context_properties, count: cl_uint, devices: *const Handle,
        notify: ContextCallback, data: *mut c_void
    );
    CreateQueue = clCreateCommandQueue(context: Handle, device: Handle, properties: cl_bitfield);
    CreateQueueWithProperties = clCreateCommandQueueWithProperties(
        context: Handle, device: Handle, properties: *const cl_queue_properties
    );
    CreateBuffer = clCreateBuffer(context: Handle, flags: cl_mem_flags, size: usize, host: *mut c_void);
    CreateBufferWithProperties = clCreateBufferWithProperties(
        context: Handle, properties: *const cl_mem_properties, flags: cl_mem_flags, size: usize,
        host: *mut c_void
    );
    CreateSubBuffer = clCreateSubBuffer(
        parent: Handle, flags: cl_mem_flags, kind: cl_buffer_create_type, info: *const c_void
    );
    CreateImage = clCreateImage(
        context: Handle, flags: cl_mem_flags, format: *const cl_image_format, desc: *const cl_image_desc,
        host: *mut c_void
    );
    CreateUserEvent = clCreateUserEvent(context: Handle);
    CloneKernel = clCloneKernel(kernel: Handle);
}

queries! {
    QueueInfo = clGetCommandQueueInfo;
    MemInfo = clGetMemObjectInfo;
    ImageInfo = clGetImageInfo;
    KernelInfo = clGetKernelInfo;
    EventInfo = clGetEventInfo;
    ProfilingInfo = clGetEventProfilingInfo;
}

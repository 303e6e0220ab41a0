//! Requests that the layer makes of the real driver for its own purposes.

use std::mem::MaybeUninit;
use std::ptr;

use opencl_sys::*;

use crate::api::*;

/// An object that the layer made, released on drop.
pub struct Owned {
    pub handle: Handle,
    release: fn(Handle) -> cl_int,
}

impl Owned {
    fn event(handle: Handle) -> Self {
        Self { handle, release: |event| ReleaseEvent { event }.forward() }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        (self.release)(self.handle);
    }
}

/// Zero if the query fails, so that a fault's condition is false for a call with a null object.
fn info<Q: Query, T: Copy>(object: Handle, name: cl_uint) -> T {
    let mut value = MaybeUninit::<T>::zeroed();
    Q::asking(object, name, value.as_mut_ptr()).forward();
    // SAFETY: this file asks only for integers, pointers and structs of them, for which any bits are valid.
    unsafe { value.assume_init() }
}

macro_rules! getters {
    ($($getter:ident: $type:ty = $query:ident($name:ident);)*) => {$(
        pub fn $getter(object: Handle) -> $type {
            info::<$query, _>(object, $name)
        }
    )*};
}

getters! {
    queue_context: Handle = QueueInfo(CL_QUEUE_CONTEXT);
    queue_device: Handle = QueueInfo(CL_QUEUE_DEVICE);
    queue_properties: cl_bitfield = QueueInfo(CL_QUEUE_PROPERTIES);
    mem_context: Handle = MemInfo(CL_MEM_CONTEXT);
    mem_type: cl_mem_object_type = MemInfo(CL_MEM_TYPE);
    mem_flags: cl_mem_flags = MemInfo(CL_MEM_FLAGS);
    mem_size: usize = MemInfo(CL_MEM_SIZE);
    mem_offset: usize = MemInfo(CL_MEM_OFFSET);
    mem_parent: Handle = MemInfo(CL_MEM_ASSOCIATED_MEMOBJECT);
    mem_references: cl_uint = MemInfo(CL_MEM_REFERENCE_COUNT);
    map_count: cl_uint = MemInfo(CL_MEM_MAP_COUNT);
    image_format: cl_image_format = ImageInfo(CL_IMAGE_FORMAT);
    pixel_size: usize = ImageInfo(CL_IMAGE_ELEMENT_SIZE);
    image_width: usize = ImageInfo(CL_IMAGE_WIDTH);
    image_height: usize = ImageInfo(CL_IMAGE_HEIGHT);
    kernel_references: cl_uint = KernelInfo(CL_KERNEL_REFERENCE_COUNT);
    event_queue: Handle = EventInfo(CL_EVENT_COMMAND_QUEUE);
    event_kind: cl_command_type = EventInfo(CL_EVENT_COMMAND_TYPE);
    event_status: cl_int = EventInfo(CL_EVENT_COMMAND_EXECUTION_STATUS);
}

pub fn is_out_of_order(queue: Handle) -> bool {
    queue_properties(queue) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0
}

pub fn is_profiling(queue: Handle) -> bool {
    queue_properties(queue) & CL_QUEUE_PROFILING_ENABLE != 0
}

pub fn is_user_event(event: Handle) -> bool {
    event_kind(event) == CL_COMMAND_USER
}

pub fn is_pending(event: Handle) -> bool {
    event_status(event) > CL_COMPLETE
}

pub fn has_flag(mem: Handle, flag: cl_mem_flags) -> bool {
    mem_flags(mem) & flag != 0
}

pub fn is_buffer(mem: Handle) -> bool {
    mem_type(mem) == CL_MEM_OBJECT_BUFFER
}

pub fn is_sub_buffer(mem: Handle) -> bool {
    is_buffer(mem) && !mem_parent(mem).is_null()
}

/// Whether these are two different sub-buffers of one buffer.
pub fn are_siblings(a: Handle, b: Handle) -> bool {
    a != b && is_sub_buffer(a) && mem_parent(a) == mem_parent(b)
}

/// The parent of a sub-buffer, or else the object itself.
pub fn root(mem: Handle) -> Handle {
    if is_sub_buffer(mem) { mem_parent(mem) } else { mem }
}

/// How many bytes the buffer has from `offset` on.
pub fn room(buffer: Handle, offset: usize) -> usize {
    mem_size(buffer).saturating_sub(offset)
}

pub fn completed_event(context: Handle) -> Option<Owned> {
    let mut call = CreateUserEvent { context, made: Made::NOTHING };
    (call.forward() == CL_SUCCESS).then(|| {
        SetUserEventStatus { event: call.made.handle, status: CL_COMPLETE }.forward();
        Owned::event(call.made.handle)
    })
}

fn new_buffer(context: Handle, flags: cl_mem_flags, size: usize, host: *const u8) -> Option<Owned> {
    let mut call = CreateBuffer { context, flags, size, host: host.cast_mut().cast(), made: Made::NOTHING };
    (call.forward() == CL_SUCCESS)
        .then(|| Owned { handle: call.made.handle, release: |mem| ReleaseMem { mem }.forward() })
}

pub fn buffer_like(buffer: Handle) -> Option<Owned> {
    new_buffer(mem_context(buffer), CL_MEM_READ_WRITE, mem_size(buffer), ptr::null())
}

pub fn buffer_of(context: Handle, contents: &[u8]) -> Option<Owned> {
    new_buffer(context, CL_MEM_COPY_HOST_PTR, contents.len(), contents.as_ptr())
}

pub fn new_queue(context: Handle, device: Handle, properties: cl_bitfield) -> Option<Owned> {
    let mut call = CreateQueue { context, device, properties, made: Made::NOTHING };
    (call.forward() == CL_SUCCESS)
        .then(|| Owned { handle: call.made.handle, release: |queue| ReleaseQueue { queue }.forward() })
}

/// Forwards a command and takes its event. The application's out-parameter is left alone.
pub fn enqueue(command: &mut dyn Command) -> Result<Owned, cl_int> {
    let mut event = ptr::null_mut();
    let applications = std::mem::replace(&mut command.order().event, &raw mut event);
    let status = command.forward();
    command.order().event = applications;
    if status == CL_SUCCESS { Ok(Owned::event(event)) } else { Err(status) }
}

/// Like [`enqueue`], but the application also gets the event if it asked for one.
pub fn enqueue_sharing_event(command: &mut dyn Command) -> Result<Owned, cl_int> {
    let owned = enqueue(command)?;
    // SAFETY: the out-parameter is null or writable.
    if let Some(event) = unsafe { command.order().event.as_mut() } {
        RetainEvent { event: owned.handle }.forward();
        *event = owned.handle;
    }
    Ok(owned)
}

pub fn wait_for(events: &[Handle]) -> cl_int {
    if events.is_empty() {
        return CL_SUCCESS;
    }
    WaitForEvents { count: events.len() as cl_uint, list: events.as_ptr() }.forward()
}

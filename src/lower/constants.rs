//! OpenCL's constants, each with its value for the executor and its name for people.

use std::fmt;

use cl3::layer as cl;

use crate::trace::{
    Access, Api, ChannelOrder, ChannelType, Flaw, Format, HostAccess, HostUse, ImageKind, ImageSpec, MapMode,
    MemFlags, Stage,
};

/// A value and its name.
#[derive(Clone, Copy, Debug)]
pub struct Constant(pub &'static (u64, &'static str));

impl Constant {
    pub fn value(self) -> u64 {
        self.0.0
    }

    pub fn name(self) -> &'static str {
        self.0.1
    }
}

macro_rules! constant {
    ($name:ident) => {
        $crate::lower::Constant(&(cl3::layer::$name as u64, stringify!($name)))
    };
}
pub(super) use constant;

/// A bitfield, and the names that its bits can have.
#[derive(Clone, Copy, Debug)]
pub struct Flags {
    pub bits: u64,
    names: &'static [Constant],
}

impl fmt::Display for Flags {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let set: Vec<_> =
            self.names.iter().filter(|bit| self.bits & bit.value() != 0).map(|bit| bit.name()).collect();
        if set.is_empty() { out.write_str("0") } else { out.write_str(&set.join(" | ")) }
    }
}

/// Builds flags from `NAME if condition` rows.
macro_rules! flags {
    ($($name:ident if $condition:expr),* $(,)?) => {
        Flags { bits: 0 $(| if $condition { cl::$name } else { 0 })*, names: &[$(constant!($name)),*] }
    };
}

/// With `conflicting`, two access flags are set that exclude each other.
pub fn memory_flags(given: MemFlags, conflicting: bool) -> Flags {
    let MemFlags { access, host_access, host_ptr } = given;
    flags! {
        CL_MEM_READ_WRITE if access == Some(Access::ReadWrite),
        CL_MEM_READ_ONLY if access == Some(Access::ReadOnly) || conflicting,
        CL_MEM_WRITE_ONLY if access == Some(Access::WriteOnly) || conflicting,
        CL_MEM_USE_HOST_PTR if host_ptr == Some(HostUse::Use),
        CL_MEM_ALLOC_HOST_PTR if matches!(host_ptr, Some(HostUse::Alloc | HostUse::AllocCopy)),
        CL_MEM_COPY_HOST_PTR if matches!(host_ptr, Some(HostUse::Copy | HostUse::AllocCopy)),
        CL_MEM_HOST_READ_ONLY if host_access == Some(HostAccess::ReadOnly),
        CL_MEM_HOST_WRITE_ONLY if host_access == Some(HostAccess::WriteOnly),
        CL_MEM_HOST_NO_ACCESS if host_access == Some(HostAccess::NoAccess),
    }
}

pub fn svm_flags(fine: bool) -> Flags {
    flags! { CL_MEM_READ_WRITE if true, CL_MEM_SVM_FINE_GRAIN_BUFFER if fine }
}

pub fn queue_flags(out_of_order: bool, profiling: bool) -> Flags {
    flags! { CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE if out_of_order, CL_QUEUE_PROFILING_ENABLE if profiling }
}

pub fn map_flags(mode: MapMode) -> Flags {
    flags! {
        CL_MAP_READ if mode.reads(),
        CL_MAP_WRITE if matches!(mode, MapMode::Write | MapMode::ReadWrite),
        CL_MAP_WRITE_INVALIDATE_REGION if mode == MapMode::Invalidate,
    }
}

pub fn migration_flags(to_host: bool, discard: bool) -> Flags {
    flags! { CL_MIGRATE_MEM_OBJECT_HOST if to_host, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED if discard }
}

pub fn stage(stage: Stage) -> Constant {
    match stage {
        Stage::Complete => constant!(CL_COMPLETE),
        Stage::Running => constant!(CL_RUNNING),
        Stage::Submitted => constant!(CL_SUBMITTED),
    }
}

impl Format {
    /// The channel order and the channel type.
    pub fn constants(self) -> [Constant; 2] {
        let order = match self.0 {
            ChannelOrder::R => constant!(CL_R),
            ChannelOrder::Rg => constant!(CL_RG),
            ChannelOrder::Rgba => constant!(CL_RGBA),
            ChannelOrder::Bgra => constant!(CL_BGRA),
        };
        let channel = match self.1 {
            ChannelType::Uint8 => constant!(CL_UNSIGNED_INT8),
            ChannelType::Uint16 => constant!(CL_UNSIGNED_INT16),
            ChannelType::Uint32 => constant!(CL_UNSIGNED_INT32),
            ChannelType::Int8 => constant!(CL_SIGNED_INT8),
            ChannelType::Int16 => constant!(CL_SIGNED_INT16),
            ChannelType::Int32 => constant!(CL_SIGNED_INT32),
            ChannelType::Unorm8 => constant!(CL_UNORM_INT8),
            ChannelType::Unorm16 => constant!(CL_UNORM_INT16),
            ChannelType::Half => constant!(CL_HALF_FLOAT),
            ChannelType::Float => constant!(CL_FLOAT),
        };
        [order, channel]
    }

    /// A `cl_image_format` as one word.
    pub fn bits(self) -> u64 {
        let [order, channel] = self.constants();
        order.value() | channel.value() << 32
    }
}

impl ImageKind {
    pub fn constant(self) -> Constant {
        match self {
            ImageKind::D1 => constant!(CL_MEM_OBJECT_IMAGE1D),
            ImageKind::D1Buffer => constant!(CL_MEM_OBJECT_IMAGE1D_BUFFER),
            ImageKind::D1Array => constant!(CL_MEM_OBJECT_IMAGE1D_ARRAY),
            ImageKind::D2 => constant!(CL_MEM_OBJECT_IMAGE2D),
            ImageKind::D2Array => constant!(CL_MEM_OBJECT_IMAGE2D_ARRAY),
            ImageKind::D3 => constant!(CL_MEM_OBJECT_IMAGE3D),
        }
    }
}

/// The sizes of a `cl_image_desc` in the order of its fields, each 0 where the type does not use it.
pub struct ImageDescription(pub [u32; 6]);

impl ImageDescription {
    pub const FIELDS: [&str; 6] = ["width", "height", "depth", "array_size", "row_pitch", "slice_pitch"];

    pub fn of(spec: &ImageSpec) -> ImageDescription {
        let [x, y, z] = spec.size;
        let (height, depth, layers) = match spec.kind {
            ImageKind::D1 | ImageKind::D1Buffer => (0, 0, 0),
            ImageKind::D1Array => (0, 0, y),
            ImageKind::D2 => (y, 0, 0),
            ImageKind::D2Array => (y, 0, z),
            ImageKind::D3 => (y, z, 0),
        };
        ImageDescription([x, height, depth, layers, spec.row_pitch, spec.slice_pitch])
    }
}

/// The type that the event of an enqueue reports, where every version agrees on it.
pub fn command_type(api: Api) -> Option<Constant> {
    Some(match api {
        Api::clEnqueueReadBuffer => constant!(CL_COMMAND_READ_BUFFER),
        Api::clEnqueueWriteBuffer => constant!(CL_COMMAND_WRITE_BUFFER),
        Api::clEnqueueCopyBuffer => constant!(CL_COMMAND_COPY_BUFFER),
        Api::clEnqueueReadBufferRect => constant!(CL_COMMAND_READ_BUFFER_RECT),
        Api::clEnqueueWriteBufferRect => constant!(CL_COMMAND_WRITE_BUFFER_RECT),
        Api::clEnqueueCopyBufferRect => constant!(CL_COMMAND_COPY_BUFFER_RECT),
        Api::clEnqueueFillBuffer => constant!(CL_COMMAND_FILL_BUFFER),
        Api::clEnqueueMapBuffer => constant!(CL_COMMAND_MAP_BUFFER),
        Api::clEnqueueReadImage => constant!(CL_COMMAND_READ_IMAGE),
        Api::clEnqueueWriteImage => constant!(CL_COMMAND_WRITE_IMAGE),
        Api::clEnqueueCopyImage => constant!(CL_COMMAND_COPY_IMAGE),
        Api::clEnqueueCopyImageToBuffer => constant!(CL_COMMAND_COPY_IMAGE_TO_BUFFER),
        Api::clEnqueueCopyBufferToImage => constant!(CL_COMMAND_COPY_BUFFER_TO_IMAGE),
        Api::clEnqueueFillImage => constant!(CL_COMMAND_FILL_IMAGE),
        Api::clEnqueueMapImage => constant!(CL_COMMAND_MAP_IMAGE),
        Api::clEnqueueUnmapMemObject => constant!(CL_COMMAND_UNMAP_MEM_OBJECT),
        Api::clEnqueueMigrateMemObjects => constant!(CL_COMMAND_MIGRATE_MEM_OBJECTS),
        Api::clEnqueueNDRangeKernel => constant!(CL_COMMAND_NDRANGE_KERNEL),
        Api::clEnqueueMarkerWithWaitList => constant!(CL_COMMAND_MARKER),
        Api::clEnqueueBarrierWithWaitList => constant!(CL_COMMAND_BARRIER),
        Api::clEnqueueSVMMemcpy => constant!(CL_COMMAND_SVM_MEMCPY),
        Api::clEnqueueSVMMemFill => constant!(CL_COMMAND_SVM_MEMFILL),
        Api::clEnqueueSVMMap => constant!(CL_COMMAND_SVM_MAP),
        Api::clEnqueueSVMUnmap => constant!(CL_COMMAND_SVM_UNMAP),
        Api::clEnqueueSVMFree => constant!(CL_COMMAND_SVM_FREE),
        // Headers from before the extension was final lack the name.
        Api::clEnqueueCommandBufferKHR => Constant(&(0x12A8, "0x12A8 /* CL_COMMAND_COMMAND_BUFFER_KHR */")),
        _ => return None,
    })
}

/// The codes that are right for a flaw. Where several apply, any will do (ERR-1).
pub fn refusals(flaw: Flaw, api: Api) -> &'static [i32] {
    match flaw {
        Flaw::NullPointer
        | Flaw::ConflictingFlags
        | Flaw::OutOfBounds
        | Flaw::EmptyRegion
        | Flaw::BadPattern => &[cl::CL_INVALID_VALUE],
        Flaw::WaitListCount => &[cl::CL_INVALID_EVENT_WAIT_LIST],
        Flaw::Overlap => &[cl::CL_MEM_COPY_OVERLAP],
        Flaw::HostAccess | Flaw::SetTwice => &[cl::CL_INVALID_OPERATION],
        Flaw::MixedContexts => &[cl::CL_INVALID_CONTEXT],
        Flaw::EmptyBuffer if api == Api::clCreateSubBuffer => {
            &[cl::CL_INVALID_BUFFER_SIZE, cl::CL_INVALID_VALUE]
        }
        Flaw::EmptyBuffer => &[cl::CL_INVALID_BUFFER_SIZE],
        Flaw::MisalignedOrigin => &[cl::CL_MISALIGNED_SUB_BUFFER_OFFSET, cl::CL_INVALID_VALUE],
        Flaw::FormatMismatch => &[cl::CL_IMAGE_FORMAT_MISMATCH],
        Flaw::UnsetArgument => &[cl::CL_INVALID_KERNEL_ARGS],
        Flaw::ArgumentSize => &[cl::CL_INVALID_ARG_SIZE],
    }
}

//! The OpenCL entry points that clshake calls, each listed once with the labels that listings give to
//! its arguments. `_` leaves an argument out of listings, and `.` shows it with no label.

use serde::{Deserialize, Serialize};

/// Hands the functions of the ICD dispatch table to `$callback`, after the tokens in `$before`.
macro_rules! with_core_functions {
    ($callback:ident $($before:tt)*) => { $callback! { $($before)*
        clGetPlatformIDs "",
        clGetPlatformInfo "",
        clGetDeviceIDs "",
        clGetDeviceInfo "",
        clCreateSubDevices "",
        clGetSupportedImageFormats "",
        clGetExtensionFunctionAddressForPlatform "",
        clGetProgramBuildInfo "",
        clGetKernelWorkGroupInfo "",
        clCreateContext "_ _ _ _ _",
        clRetainContext ".",
        clReleaseContext ".",
        clGetContextInfo "",
        clCreateCommandQueue ". . properties",
        clCreateCommandQueueWithProperties ". . properties",
        clRetainCommandQueue ".",
        clReleaseCommandQueue ".",
        clGetCommandQueueInfo "",
        clCreateBuffer ". flags size host_ptr",
        clCreateSubBuffer ". flags _ .",
        clCreateImage ". flags . . host_ptr",
        clRetainMemObject ".",
        clReleaseMemObject ".",
        clGetMemObjectInfo "",
        clGetImageInfo "",
        clSetMemObjectDestructorCallback ". . _",
        clSVMAlloc ". flags size _",
        clSVMFree "_ .",
        clCreateProgramWithSource ". _ . _",
        clCreateProgramWithBinary ". _ _ size _ _",
            clCreateProgramWithIL ". _ size",
            clBuildProgram ". _ _ . _ _",
            clCreateSampler ". normalized addressing filter",
            clRetainSampler ".",
            clReleaseSampler ".",
        clRetainProgram ".",
        clReleaseProgram ".",
        clGetProgramInfo "",
        clCreateKernel ". .",
        clCloneKernel ".",
        clRetainKernel ".",
        clReleaseKernel ".",
        clGetKernelInfo "",
        clSetKernelArg ". . size .",
        clSetKernelArgSVMPointer ". . .",
        clCreateUserEvent ".",
        clSetUserEventStatus ". .",
        clSetEventCallback ". . . _",
        clWaitForEvents "_ .",
        clGetEventInfo "",
        clGetEventProfilingInfo "",
        clRetainEvent ".",
        clReleaseEvent ".",
        clFlush ".",
        clFinish ".",
        clEnqueueReadBuffer ". . . offset size ptr",
        clEnqueueWriteBuffer ". . . offset size ptr",
        clEnqueueCopyBuffer ". src dst src_offset dst_offset size",
        clEnqueueReadBufferRect ". . . origin host_origin region row slice host_row host_slice ptr",
        clEnqueueWriteBufferRect ". . . origin host_origin region row slice host_row host_slice ptr",
        clEnqueueCopyBufferRect ". src dst src_origin dst_origin region src_row src_slice dst_row dst_slice",
        clEnqueueFillBuffer ". . pattern pattern_size offset size",
        clEnqueueMapBuffer ". . . . offset size",
        clEnqueueReadImage ". . . origin region row slice ptr",
        clEnqueueWriteImage ". . . origin region row slice ptr",
        clEnqueueCopyImage ". src dst src_origin dst_origin region",
        clEnqueueCopyImageToBuffer ". src dst src_origin region dst_offset",
        clEnqueueCopyBufferToImage ". src dst src_offset dst_origin region",
        clEnqueueFillImage ". . color origin region",
        clEnqueueMapImage ". . . . origin region _ _",
        clEnqueueUnmapMemObject ". . .",
        clEnqueueMigrateMemObjects ". _ . flags",
        clEnqueueNDRangeKernel ". . _ offset global local",
        clEnqueueTask ". .",
            clEnqueueMarkerWithWaitList ".",
        clEnqueueBarrierWithWaitList ".",
        clEnqueueSVMMemcpy ". . dst src size",
        clEnqueueSVMMemFill ". . pattern pattern_size size",
        clEnqueueSVMMap ". . . . size",
        clEnqueueSVMUnmap ". .",
        clEnqueueSVMMigrateMem ". _ . _ flags",
        clEnqueueSVMFree ". _ . callback _",
    } };
}
pub(crate) use with_core_functions;

macro_rules! define_api {
    ($($name:ident $labels:literal,)*) => {
        #[allow(non_camel_case_types)]
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
            strum::Display, strum::IntoStaticStr, strum::VariantArray, strum::EnumCount,
        )]
        pub enum Api { $($name),* }

        impl Api {
            /// The labels of the arguments before the wait list.
            pub fn labels(self) -> impl Iterator<Item = &'static str> {
                match self { $(Api::$name => $labels),* }.split_whitespace()
            }
        }
    };
}

with_core_functions! { define_api
    clCreateCommandBufferKHR "_ . .",
    clFinalizeCommandBufferKHR ".",
    clRetainCommandBufferKHR ".",
    clReleaseCommandBufferKHR ".",
    clEnqueueCommandBufferKHR "_ . .",
    clCommandBarrierWithWaitListKHR ". _ _",
    clCommandCopyBufferKHR ". _ _ src dst src_offset dst_offset size",
    clCommandCopyBufferRectKHR ". _ _ src dst src_origin dst_origin region src_row src_slice dst_row dst_slice",
    clCommandCopyBufferToImageKHR ". _ _ src dst src_offset dst_origin region",
    clCommandCopyImageKHR ". _ _ src dst src_origin dst_origin region",
    clCommandCopyImageToBufferKHR ". _ _ src dst src_origin region dst_offset",
    clCommandFillBufferKHR ". _ _ . pattern pattern_size offset size",
    clCommandFillImageKHR ". _ _ . color origin region",
    clCommandNDRangeKernelKHR ". _ _ . _ offset global local",
    clCommandSVMMemcpyKHR ". _ _ dst src size",
    clCommandSVMMemFillKHR ". _ _ . pattern pattern_size size",
}

impl Api {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the function comes from an extension, and so must be looked up by name.
    pub fn is_extension(self) -> bool {
        self < Api::clGetPlatformIDs
    }

    /// The function that records what this one enqueues.
    pub fn recorder(self) -> Option<Api> {
        Some(match self {
            Api::clEnqueueBarrierWithWaitList => Api::clCommandBarrierWithWaitListKHR,
            Api::clEnqueueCopyBuffer => Api::clCommandCopyBufferKHR,
            Api::clEnqueueCopyBufferRect => Api::clCommandCopyBufferRectKHR,
            Api::clEnqueueCopyBufferToImage => Api::clCommandCopyBufferToImageKHR,
            Api::clEnqueueCopyImage => Api::clCommandCopyImageKHR,
            Api::clEnqueueCopyImageToBuffer => Api::clCommandCopyImageToBufferKHR,
            Api::clEnqueueFillBuffer => Api::clCommandFillBufferKHR,
            Api::clEnqueueFillImage => Api::clCommandFillImageKHR,
            Api::clEnqueueNDRangeKernel => Api::clCommandNDRangeKernelKHR,
            Api::clEnqueueSVMMemcpy => Api::clCommandSVMMemcpyKHR,
            Api::clEnqueueSVMMemFill => Api::clCommandSVMMemFillKHR,
            _ => return None,
        })
    }
}

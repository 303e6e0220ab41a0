//! The log that the layer writes and `record` reads. It is a file of words, and lives only for one run.
//!
//! After the header come records: a word with the [`Kind`] and the length in bytes, then the contents. A
//! record is named by its position in words, and 0 names none.
#![allow(dead_code, reason = "the layer and the converter each use their own half")]

pub type Word = usize;

/// Names the folder in which each process makes its log.
pub const FOLDER_VARIABLE: &str = "CLSHAKE_RECORD_FOLDER";
/// The header: how many words are complete, and whether the log had to stop before the program did.
pub const LENGTH: usize = 0;
pub const CUT_SHORT: usize = 1;
pub const HEADER_WORDS: usize = 2;
/// The most bytes that are kept of one transfer.
pub const MAX_CAPTURE: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bytes,
    /// The function, the thread, its `Return`, an attachment, and then the arguments.
    Enter,
    /// Its `Enter`, the code, the result, the event or sync point, and an attachment.
    Return,
    /// The `Enter` of a read or a map that is complete, or of a write whose source has changed, and the bytes.
    Delivered,
    /// The `Enter` that registered a callback, the thread, and the status.
    Called,
    /// The same, when the callback returns.
    Left,
}

impl Kind {
    pub const ALL: [Kind; 6] =
        [Kind::Bytes, Kind::Enter, Kind::Return, Kind::Delivered, Kind::Called, Kind::Left];
}

/// Where an `Enter` names its `Return`.
pub const RETURN_SLOT: usize = 2;

/// A new kernel is described by these words: its handle, its program, its context, the [`Code`], and the records of the
/// code, the build options, the device's name, its own name and its parameters.
pub const KERNEL_WORDS: usize = 9;

pub enum Code {
    Source,
    Il,
    Binary,
}

/// What is known of a kernel's parameter.
pub enum Use {
    Value,
    Reads,
    Writes,
    ReadsOrWrites,
    Unknown,
}

macro_rules! functions {
    (hooked { $($name:ident $slot:literal $signature:literal,)* }
     extensions { $($extension:ident $extension_signature:literal,)* }
     asked { $($asked:ident $asked_slot:literal,)* }) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Function { $($name,)* $($extension,)* Unknown, $($asked,)* }

        impl Function {
            pub const RECORDED: &[Function] = &[$(Self::$name,)* $(Self::$extension,)* Self::Unknown];

            /// Its place in the ICD dispatch table.
            pub fn slot(self) -> Option<usize> {
                match self { $(Self::$name => Some($slot),)* $(Self::$asked => Some($asked_slot),)* _ => None }
            }

            /// A letter for each argument, which says what the log holds in its place.
            ///
            /// | | |
            /// |---|---|
            /// | `w`, `i`, `.` | the word; its low half; nothing of use |
            /// | `b`, `n`, `#` | a blocking flag; a number of dimensions; the length of the next list |
            /// | `1`, `2`, `3`, `D`, `d` | a record of so many words; of an image descriptor; of `n` words |
            /// | `L`, `l`, `z` | a record of a list of words; of 32-bit numbers; of properties |
            /// | `p`, `v` | a record of as many bytes as the next argument says; as the one before says |
            /// | `E`, `S`, `R` | where the event goes; the sync point; the code |
            pub fn signature(self) -> &'static [u8] {
                match self {
                    $(Self::$name => $signature,)* $(Self::$extension => $extension_signature,)* _ => "",
                }.as_bytes()
            }
        }

        #[test]
        fn slots_are_those_of_the_dispatch_table() {
            use std::mem::offset_of;
            $(assert_eq!(offset_of!(cl3::layer::cl_icd_dispatch, $name), 8 * $slot);)*
            $(assert_eq!(offset_of!(cl3::layer::cl_icd_dispatch, $asked), 8 * $asked_slot);)*
        }
    };
}

functions! {
    hooked {
        clCreateContext 4 "wwwwwR",
        clCreateContextFromType 5 "wwwwR",
        clRetainContext 6 "w",
        clReleaseContext 7 "w",
        clCreateCommandQueue 9 "wwwR",
        clCreateCommandQueueWithProperties 123 "wwzR",
        clRetainCommandQueue 10 "w",
        clReleaseCommandQueue 11 "w",
        clGetCommandQueueInfo 12 "wiwww",
        clCreateBuffer 14 "wwwwR",
        clCreateBufferWithProperties 146 "wzwwwR",
        clCreateSubBuffer 82 "wwi2R",
        clCreateImage 96 "ww1DwR",
        clCreateImageWithProperties 147 "wzw1DwR",
        clCreateImage2D 15 "ww1wwwwR",
        clCreateImage3D 16 "ww1wwwwwwR",
        clRetainMemObject 17 "w",
        clReleaseMemObject 18 "w",
        clGetMemObjectInfo 20 "wiwww",
        clGetImageInfo 21 "wiwww",
        clSetMemObjectDestructorCallback 83 "www",
        clCreateSampler 22 "wiiiR",
        clCreateSamplerWithProperties 133 "wzR",
        clRetainSampler 23 "w",
        clReleaseSampler 24 "w",
        clSVMAlloc 126 "wwwi",
        clSVMFree 127 "ww",
        clBuildProgram 30 "w",
        clLinkProgram 99 "........R",
        clSetContextDestructorCallback 148 "",
        clCreateKernel 34 "wwR",
        clCreateKernelsInProgram 35 "wiww",
        clCloneKernel 137 "wR",
        clRetainKernel 36 "w",
        clReleaseKernel 37 "w",
        clSetKernelArg 38 "wiwv",
        clSetKernelArgSVMPointer 134 "wiw",
        clCreateUserEvent 84 "wR",
        clSetUserEventStatus 85 "wi",
        clSetEventCallback 81 "wiww",
        clWaitForEvents 41 "#L",
        clGetEventInfo 42 "wiwww",
        clGetEventProfilingInfo 45 "wiwww",
        clRetainEvent 43 "w",
        clReleaseEvent 44 "w",
        clFlush 46 "w",
        clFinish 47 "w",
        clEnqueueReadBuffer 48 "wwbwww#LE",
        clEnqueueWriteBuffer 49 "wwbwww#LE",
        clEnqueueCopyBuffer 50 "wwwwww#LE",
        clEnqueueReadBufferRect 86 "wwb333wwwww#LE",
        clEnqueueWriteBufferRect 87 "wwb333wwwww#LE",
        clEnqueueCopyBufferRect 88 "www333wwww#LE",
        clEnqueueFillBuffer 102 "wwpwww#LE",
        clEnqueueMapBuffer 56 "wwbwww#LER",
        clEnqueueReadImage 51 "wwb33www#LE",
        clEnqueueWriteImage 52 "wwb33www#LE",
        clEnqueueCopyImage 53 "www333#LE",
        clEnqueueCopyImageToBuffer 54 "www33w#LE",
        clEnqueueCopyBufferToImage 55 "wwww33#LE",
        clEnqueueFillImage 103 "ww233#LE",
        clEnqueueMapImage 57 "wwbw33..#LER",
        clEnqueueUnmapMemObject 58 "www#LE",
        clEnqueueMigrateMemObjects 104 "w#Lw#LE",
        clEnqueueNDRangeKernel 59 "wwnddd#LE",
        clEnqueueTask 60 "ww#LE",
        clEnqueueMarker 62 "wE",
        clEnqueueBarrier 64 "w",
        clEnqueueWaitForEvents 63 "w#L",
        clEnqueueMarkerWithWaitList 105 "w#LE",
        clEnqueueBarrierWithWaitList 106 "w#LE",
        clEnqueueSVMMemcpy 129 "wbwww#LE",
        clEnqueueSVMMemFill 130 "wwpww#LE",
        clEnqueueSVMMap 131 "wbwww#LE",
        clEnqueueSVMUnmap 132 "ww#LE",
        clEnqueueSVMMigrateMem 139 "w#L.w#LE",
        clEnqueueSVMFree 128 "w#Lw.#LE",
        clGetExtensionFunctionAddress 65 "w",
        clGetExtensionFunctionAddressForPlatform 107 "ww",
        clEnqueueNativeKernel 61 "w......#LE",
        clEnqueueAcquireGLObjects 72 "w..#LE",
        clEnqueueReleaseGLObjects 73 "w..#LE",
        clEnqueueAcquireEGLObjectsKHR 120 "w..#LE",
        clEnqueueReleaseEGLObjectsKHR 121 "w..#LE",
        clCreateFromGLBuffer 66 "...R",
        clCreateFromGLTexture 108 ".....R",
        clCreateFromGLTexture2D 67 ".....R",
        clCreateFromGLTexture3D 68 ".....R",
        clCreateFromGLRenderbuffer 69 "...R",
        clCreateFromEGLImageKHR 119 ".....R",
        clCreateEventFromGLsyncKHR 92 "..R",
        clCreateEventFromEGLSyncKHR 122 "...R",
        clCreatePipe 124 ".....R",
        clSetKernelExecInfo 135 "w",
        clSetProgramSpecializationConstant 145 "",
        clSetCommandQueueProperty 13 "",
        clSetDefaultDeviceCommandQueue 143 "",
    }
    extensions {
        clCreateCommandBufferKHR "#LzR",
        clFinalizeCommandBufferKHR "w",
        clRetainCommandBufferKHR "w",
        clReleaseCommandBufferKHR "w",
        clEnqueueCommandBufferKHR "#Lw#LE",
        clCommandBarrierWithWaitListKHR "w..#lS.",
        clCommandCopyBufferKHR "w..wwwww#lS.",
        clCommandCopyBufferRectKHR "w..ww333wwww#lS.",
        clCommandCopyBufferToImageKHR "w..www33#lS.",
        clCommandCopyImageKHR "w..ww333#lS.",
        clCommandCopyImageToBufferKHR "w..ww33w#lS.",
        clCommandFillBufferKHR "w..wpwww#lS.",
        clCommandFillImageKHR "w..w233#lS.",
        clCommandNDRangeKernelKHR "w..wnddd#lS.",
        clCommandSVMMemcpyKHR "w..www#lS.",
        clCommandSVMMemFillKHR "w..wpww#lS.",
    }
    asked {
        clGetDeviceIDs 2,
        clGetDeviceInfo 3,
        clGetProgramInfo 32,
        clGetProgramBuildInfo 33,
        clGetKernelInfo 39,
        clGetKernelArgInfo 101,
        clCreateProgramWithSource 26,
        clReleaseProgram 29,
    }
}

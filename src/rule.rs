//! The rules that the validator enforces on traces and the judge enforces on drivers.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! rules {
    ($($name:ident $id:literal $section:literal $statement:literal,)*) => {
        #[derive(Debug, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray, enumset::EnumSetType)]
        pub enum Rule { $(#[doc = $statement] #[serde(rename = $id)] $name),* }

        impl Rule {
            pub fn id(self) -> &'static str {
                match self { $(Rule::$name => $id),* }
            }

            /// The section of the OpenCL API specification. Empty for rules of the trace format itself.
            pub fn section(self) -> &'static str {
                match self { $(Rule::$name => $section),* }
            }

            pub fn statement(self) -> &'static str {
                match self { $(Rule::$name => $statement),* }
            }
        }
    };
}

rules! {
    Form "FORM" "" "A step uses ids that earlier steps define, of the right kind, and only the fields that its call has.",
    Limit "LIMIT" "" "A trace stays within clshake's limits of size.",
    Api1 "API-1" "Valid Usage and Undefined Behavior" "A valid call succeeds, and a valid program does not crash.",
    Ord1 "ORD-1" "Execution Model" "A command does not start before its wait list, its predecessor in an in-order queue and earlier barriers have completed.",
    Ord3 "ORD-3" "Host-Side and Device-Side Commands" "When a blocking call, clWaitForEvents or clFinish returns, what it waited for is complete, and so is everything before that.",
    Ord6 "ORD-6" "Flush and Finish" "A command makes progress only once its queue is flushed.",
    Ord7 "ORD-7" "Flush and Finish" "Waiting on an event of another queue needs a flush of that queue.",
    Ord8 "ORD-8" "Execution Model" "A program that is free of deadlock runs to its end; a non-blocking call returns even while a user event is held.",
    Evt1 "EVT-1" "Event Objects" "A status only falls, from QUEUED to COMPLETE, and a command completes after its prerequisites.",
    Evt2 "EVT-2" "Event Objects" "A user event starts as SUBMITTED and is set once, to COMPLETE or an error.",
    Evt3 "EVT-3" "Event Objects" "Only events may be released while a command waits on an unset user event.",
    Evt4 "EVT-4" "Event Objects" "A failed event terminates the commands that wait on it; further use of the context is implementation-defined.",
    Evt5 "EVT-5" "Event Objects" "A callback runs once, when its status is reached, and receives that status or the error.",
    Evt6 "EVT-6" "Event Objects" "A callback makes no blocking or expensive calls.",
    Evt7 "EVT-7" "Profiling Operations on Memory Objects and Kernels" "A complete command of a profiling queue has timestamps that do not decrease; other events have none.",
    Evt8 "EVT-8" "Event Objects; Memory Object Queries" "A query reports what the object was created with.",
    Race1 "RACE-1" "Memory Objects" "Commands that use one memory object are ordered unless all of them only read it.",
    Race2 "RACE-2" "Creating Buffer Objects" "A buffer and its sub-buffers or images, or two that overlap, are not used at once unless only read.",
    Race5 "RACE-5" "Reading, Writing and Copying Buffer Objects" "Host memory is left alone until the transfer that uses it is known to be complete.",
    Mem2 "MEM-2" "Creating Buffer Objects" "Kernels respect the access flags, and read, write and map commands respect the host access flags.",
    Mem3 "MEM-3" "Creating Buffer Objects" "A buffer is not empty, and has a host pointer exactly with USE_HOST_PTR or COPY_HOST_PTR.",
    Mem4 "MEM-4" "Creating Buffer Objects" "USE_HOST_PTR memory is aligned for its use and touched only through a mapping.",
    Mem5 "MEM-5" "Creating Buffer Objects" "A sub-buffer is an aligned, non-empty part of a buffer, with flags no wider than its parent's.",
    Data "DATA" "Reading, Writing and Copying Buffer Objects; Memory Consistency Model" "Memory holds what the ordered commands wrote, and no other byte changes.",
    Buf1 "BUF-1" "Reading, Writing and Copying Buffer Objects" "A region is not empty and lies within its memory.",
    Buf2 "BUF-2" "Reading, Writing and Copying Buffer Objects" "A row pitch holds a row, and a slice pitch holds its rows and is a multiple of the row pitch.",
    Buf3 "BUF-3" "Checking for Memory Copy Overlap" "A copy within one buffer has equal pitches on both sides, and is refused exactly when the regions overlap.",
    Buf5 "BUF-5" "Filling Buffer Objects" "A pattern has 1, 2, 4 up to 128 bytes, and divides the offset and the size.",
    Map1 "MAP-1" "Unmapping Mapped Memory Objects" "A mapping is used only between the completion of its map and the call of its unmap.",
    Map2 "MAP-2" "Mapping Buffer Objects" "A mapping shows the current contents, and a read mapping is not written.",
    Map3 "MAP-3" "Accessing Mapped Regions of a Memory Object" "No command uses an object that is mapped for writing, or writes one that is mapped for reading.",
    Map4 "MAP-4" "Accessing Mapped Regions of a Memory Object" "A region that is mapped for writing overlaps no other mapping.",
    Map5 "MAP-5" "Mapping Buffer Objects" "A map returns a pointer, which for USE_HOST_PTR memory lies at its offset in that memory.",
    Img1 "IMG-1" "Reading, Writing and Copying Image Objects" "Origins and regions lie within the image; unused entries are 0 and 1.",
    Img2 "IMG-2" "Reading, Writing and Copying Image Objects" "Host pitches hold the region, and host pointers are aligned to the pixel.",
    Img3 "IMG-3" "Image Descriptor" "Pitches at creation come with host memory or a buffer, and that memory holds all padding.",
    Img4 "IMG-4" "Reading, Writing and Copying Image Objects" "A copy between images has equal formats and does not overlap itself.",
    Img5 "IMG-5" "Mapping Image Objects" "A map returns pitches that hold the region; the slice pitch is 0 for 1D and 2D images.",
    Img6 "IMG-6" "Image Descriptor" "An image made from a buffer is 1D or 2D, fits in it, and has flags no wider than the buffer's.",
    Img8 "IMG-8" "Conversion Rules (OpenCL C)" "Kernels write only values that the image's channels hold exactly.",
    Ker1 "KER-1" "Setting Kernel Arguments" "Every argument is set, with the parameter's kind and size, before a launch.",
    Ker2 "KER-2" "Setting Kernel Arguments" "Setting an argument does not retain it: it must be live at each launch.",
    Ker3 "KER-3" "Setting Kernel Arguments" "The memory behind each argument is large enough for the launch.",
    Ker4 "KER-4" "Setting Kernel Arguments" "An image's type and format suit its parameter.",
    Ker5 "KER-5" "Executing Kernels" "An index space has 1 to 3 dimensions and fits the device's size_t.",
    Ker6 "KER-6" "Executing Kernels" "The local size divides the global size.",
    Ker8 "KER-8" "Multiple Host Threads" "Threads do not set up one kernel or command buffer at the same time.",
    Rel1 "REL-1" "Retaining and Releasing Memory Objects" "A handle is not used after its last release.",
    Rel2 "REL-2" "Contexts" "Every command is known to be complete before its context goes or the program ends.",
    Rel3 "REL-3" "Retaining and Releasing Memory Objects" "Destructor callbacks run once, after the last release, the latest registered first.",
    Svm2 "SVM-2" "Shared Virtual Memory" "The host reaches coarse-grained SVM only through a mapping, which commands do not use.",
    Svm4 "SVM-4" "Shared Virtual Memory" "SVM is freed after all its uses, and before its context is released.",
    Svm5 "SVM-5" "Shared Virtual Memory" "SVM copies do not overlap, and SVM pointers are aligned to their type.",
    Cb2 "CB-2" "Command-Buffers" "A command buffer is recorded, finalized once, and then enqueued on its queue.",
    Cb3 "CB-3" "Command-Buffers" "Recorded commands that conflict are ordered by sync points, barriers or an in-order queue.",
    Cb4 "CB-4" "Command-Buffers" "What recorded commands use lives as long as the command buffer.",
    Cb5 "CB-5" "Command-Buffers" "The runs of one command buffer are ordered, and overlap on the host only with simultaneous use.",
    Err1 "ERR-1" "Error Codes" "A call with a listed fault returns that error and has no effect.",
    G2 "G-2" "Flush and Finish" "The other queue is flushed only after the command that waits on it is enqueued.",
    G3 "G-3" "Out-of-Order Execution of Kernels and Memory Object Commands" "The host waits for a command that must overtake one held by a user event.",
    G4 "G-4" "Event Objects" "A user event is set to an error.",
    G7 "G-7" "Memory Objects" "Unordered transfers use disjoint bytes of one memory object.",
    G9 "G-9" "Reading, Writing and Copying Buffer Objects" "A rect's last byte is in bounds, but its padding is not.",
    G10 "G-10" "Accessing Mapped Regions of a Memory Object" "Two live mappings share a start address, or a read and a write mapping of one object coexist.",
    G12 "G-12" "Copying Between Image and Buffer Objects" "A buffer offset is not a multiple of the pixel size, or a 1D array's two host pitches differ.",
    G14 "G-14" "Executing Kernels" "A launch has no work-items and no wait list, so it may run at any time.",
    G15 "G-15" "Retaining and Releasing Memory Objects" "A buffer is released before an image made from it.",
    G16 "G-16" "Host-Side and Device-Side Commands" "Host memory changes after the command that uses it is enqueued, but before that command can run.",
    G17 "G-17" "Reading, Writing and Copying Image Objects" "A copy takes several layers of a 1D array for the rows of another type of image.",
    G18 "G-18" "Memory Objects" "A recorded kernel may write to memory that an unordered command uses.",
    G19 "G-19" "Valid Usage and Undefined Behavior" "The recorded program made a call that the trace does not hold.",
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.id())
    }
}

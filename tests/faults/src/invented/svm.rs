//! Faults in shared virtual memory.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("svm-copy-drops-tail", "An SVM copy over 256 bytes rounds its size down to 8", |layer| {
        layer.when(|c: &SvmCopy| c.size > 256, |c| c.size = round_down(c.size, 8))
    }),
    invented("svm-copy-does-not-block", "A blocking SVM copy returns at once", |layer| {
        layer.before(|c: &mut SvmCopy| c.blocking = CL_FALSE)
    }),
    invented(
        "small-svm-copy-ignores-waits",
        "An SVM copy of 64 bytes or less ignores its wait list",
        |layer| layer.when(|c: &SvmCopy| c.size <= 64, |c| c.order.drop_waits(|_, _| true)),
    ),
    invented("svm-fill-pattern-holds-16-bytes", "An SVM fill uses only 16 bytes of its pattern", |layer| {
        layer.before(|c: &mut SvmFill| c.pattern_size = c.pattern_size.min(16))
    }),
    invented("svm-argument-is-aligned", "An SVM kernel argument is rounded down to 64 bytes", |layer| {
        layer.before(|c: &mut SetKernelArgSvm| c.ptr = c.ptr.map_addr(|address| round_down(address, 64)))
    }),
    invented("svm-free-ignores-waits", "clEnqueueSVMFree with a callback ignores its wait list", |layer| {
        layer.when(|c: &SvmFree| c.free.is_some(), |c| c.order.drop_waits(|_, _| true))
    }),
    invented("svm-free-passes-one-pointer", "An SVM free callback gets only the first pointer", |layer| {
        layer.when(|c: &SvmFree| c.free.is_some(), |c| c.ptr_count = c.ptr_count.min(1))
    }),
];

//! Valid calls that are refused, and invalid ones that are accepted or get the wrong code.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("adjacent-copy-refused", "A copy between touching ranges of one buffer is refused", |layer| {
        layer.answer(CL_MEM_COPY_OVERLAP, |c: &CopyBuffer| {
            c.src == c.dst && c.src_offset.abs_diff(c.dst_offset) == c.size
        })
    }),
    invented("last-byte-read-refused", "A read of only the last byte is refused", |layer| {
        layer.answer(CL_INVALID_VALUE, |c: &ReadBuffer| driver::room(c.buffer, c.offset) == 1)
    }),
    invented("hidden-buffer-copy-refused", "A copy from a HOST_NO_ACCESS buffer is refused", |layer| {
        layer.answer(CL_INVALID_OPERATION, |c: &CopyBuffer| driver::has_flag(c.src, CL_MEM_HOST_NO_ACCESS))
    }),
    invented("kernel-flag-blocks-host-map", "A write map of a READ_ONLY buffer is refused", |layer| {
        layer.answer(CL_INVALID_OPERATION, |c: &MapBuffer| {
            is_write_map(c.flags) && driver::has_flag(c.buffer, CL_MEM_READ_ONLY)
        })
    }),
    invented(
        "trailing-sub-buffer-refused",
        "A sub-buffer that ends where its parent ends is refused",
        |layer| {
            layer.answer(CL_INVALID_VALUE, |c: &CreateSubBuffer| {
                c.region().is_some_and(|region| region.size == driver::room(c.parent, region.origin))
            })
        },
    ),
    invented("long-wait-list-refused", "A wait list of more than 32 events is refused", |layer| {
        layer.instead_of_commands(|c| {
            if c.order().waits.len() > 32 { CL_INVALID_EVENT_WAIT_LIST } else { c.forward() }
        })
    }),
    invented("image-self-copy-refused", "A copy between disjoint parts of one image is refused", |layer| {
        layer.answer(CL_MEM_COPY_OVERLAP, |c: &CopyImage| c.src == c.dst)
    }),
    invented("image-migration-refused", "Migrating an image is refused", |layer| {
        layer.answer(CL_INVALID_MEM_OBJECT, |c: &Migrate| !c.mems().into_iter().all(driver::is_buffer))
    }),
    invented(
        "overlong-write-accepted",
        "A write past the end of a buffer is clipped, not refused",
        |layer| {
            layer.before(|c: &mut WriteBuffer| match driver::room(c.buffer, c.offset) {
                0 => {}
                room => c.size = c.size.min(room),
            })
        },
    ),
    invented("overlapping-copy-accepted", "An overlapping copy within one buffer is accepted", |layer| {
        layer.instead(|c: &mut CopyBuffer| match c.forward() {
            CL_MEM_COPY_OVERLAP => {
                c.dst = c.order.decoy_for(c.dst);
                c.forward()
            }
            status => status,
        })
    }),
    invented(
        "misaligned-fill-accepted",
        "A fill offset that is no multiple of the pattern is accepted",
        |layer| layer.before(|c: &mut FillBuffer| c.offset = round_down(c.offset, c.pattern_size)),
    ),
    invented("misaligned-sub-buffer-accepted", "A misaligned sub-buffer origin is accepted", |layer| {
        layer.instead(|c: &mut CreateSubBuffer| match c.forward() {
            CL_MISALIGNED_SUB_BUFFER_OFFSET => c.forward_with_region(|region| region.origin = 0),
            status => status,
        })
    }),
    invented("forbidden-host-read-accepted", "A read of a HOST_WRITE_ONLY buffer is accepted", |layer| {
        layer.when(
            |c: &ReadBuffer| driver::has_flag(c.buffer, CL_MEM_HOST_WRITE_ONLY),
            |c| c.buffer = c.order.decoy_for(c.buffer),
        )
    }),
    invented(
        "malformed-wait-list-accepted",
        "A wait list whose count and pointer disagree is accepted",
        |layer| layer.before_commands(|c| c.order().malformed_waits = None),
    ),
    invented("empty-buffer-accepted", "A buffer of size 0 is accepted", |layer| {
        layer.when(|c: &CreateBuffer| c.size == 0 && c.host.is_null(), |c| c.size = 1)
    }),
    invented("user-event-set-twice-accepted", "Setting a user event a second time is accepted", |layer| {
        layer.swap_status::<SetUserEventStatus>(CL_INVALID_OPERATION, CL_SUCCESS)
    }),
    invented(
        "unset-argument-has-wrong-code",
        "A launch with an unset argument returns INVALID_VALUE",
        |layer| layer.swap_status::<Launch>(CL_INVALID_KERNEL_ARGS, CL_INVALID_VALUE),
    ),
];

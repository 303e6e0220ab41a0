//! Confusion between a sub-buffer, its parent and its siblings.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("sub-buffer-fill-ignores-origin", "A fill of a sub-buffer ignores its origin", |layer| {
        layer.before(|c: &mut FillBuffer| c.buffer = driver::root(c.buffer))
    }),
    invented("sub-buffer-rect-write-ignores-origin", "A rect write ignores a sub-buffer's origin", |layer| {
        layer.before(|c: &mut WriteRect| c.buffer = driver::root(c.buffer))
    }),
    invented(
        "sub-buffer-image-upload-ignores-origin",
        "A copy to an image ignores its source's origin",
        |layer| layer.before(|c: &mut BufferToImage| c.buffer = driver::root(c.buffer)),
    ),
    invented(
        "sub-buffer-read-adds-origin-twice",
        "A read at an offset adds the origin twice, if it fits",
        |layer| {
            layer.when(
                |c: &ReadBuffer| c.offset > 0 && driver::is_sub_buffer(c.buffer),
                |c| {
                    let offset = c.offset.saturating_add(2 * driver::mem_offset(c.buffer));
                    if c.size <= driver::room(driver::root(c.buffer), offset) {
                        (c.buffer, c.offset) = (driver::root(c.buffer), offset);
                    }
                },
            )
        },
    ),
    invented("sibling-copy-is-skipped", "A copy between siblings at equal offsets is skipped", |layer| {
        layer.when(
            |c: &CopyBuffer| c.src_offset == c.dst_offset && driver::are_siblings(c.src, c.dst),
            |c| c.dst = c.order.decoy_for(c.dst),
        )
    }),
    invented("sub-buffer-origin-is-16-bit", "A sub-buffer's origin wraps at 64 KiB", |layer| {
        layer.instead(|c: &mut CreateSubBuffer| c.forward_with_region(|region| region.origin %= 64 * KIB))
    }),
    invented(
        "sub-buffer-discard-ruins-parent",
        "Discarding a sub-buffer discards its whole parent",
        |layer| {
            layer.when(
                |c: &Migrate| c.flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0,
                |c| {
                    for mem in c.mems().into_iter().filter(|&mem| driver::is_sub_buffer(mem)) {
                        c.order.run_first(garbage_fill(c.order.clone(), driver::root(mem)));
                    }
                },
            )
        },
    ),
    invented("sub-buffer-reports-parent-size", "CL_MEM_SIZE of a sub-buffer is its parent's", |layer| {
        layer.misreport::<MemInfo, usize>(CL_MEM_SIZE, |mem, _| driver::mem_size(driver::root(mem)))
    }),
    invented(
        "sub-buffer-reports-parent-pointer",
        "CL_MEM_HOST_PTR of a sub-buffer lacks its origin",
        |layer| {
            layer.misreport::<MemInfo, usize>(CL_MEM_HOST_PTR, |mem, host| {
                host.saturating_sub(driver::mem_offset(mem))
            })
        },
    ),
];

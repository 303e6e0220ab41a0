//! Wrong bytes from creating, reading, writing, copying and migrating buffers.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("large-read-aligns-offset", "A read of 4 KiB or more rounds its offset down to 4", |layer| {
        layer.when(|c: &ReadBuffer| c.size >= 4 * KIB, |c| c.offset = round_down(c.offset, 4))
    }),
    invented("read-overruns-host", "A read rounds its size up to 4 and overruns the host block", |layer| {
        layer.when(
            |c: &ReadBuffer| c.size < round_down(driver::room(c.buffer, c.offset), 4),
            |c| c.size = c.size.next_multiple_of(4),
        )
    }),
    invented("small-read-stops-at-page", "A read under 256 bytes stops at a 4 KiB boundary", |layer| {
        layer.when(|c: &ReadBuffer| c.size < 256, |c| c.size = c.size.min(4 * KIB - c.offset % (4 * KIB)))
    }),
    invented("host-ptr-read-ignores-offset", "A blocking USE_HOST_PTR read ignores its offset", |layer| {
        layer.when(
            |c: &ReadBuffer| c.blocking != CL_FALSE && driver::has_flag(c.buffer, CL_MEM_USE_HOST_PTR),
            |c| c.offset = 0,
        )
    }),
    invented("large-write-drops-tail", "A write over 64 KiB rounds its size down to 16", |layer| {
        layer.when(|c: &WriteBuffer| c.size > 64 * KIB, |c| c.size = round_down(c.size, 16))
    }),
    invented("huge-write-is-clipped", "A write stops after 16 MiB", |layer| {
        layer.before(|c: &mut WriteBuffer| c.size = c.size.min(16 * MIB))
    }),
    invented(
        "unaligned-write-skips-head",
        "A write of 64+ bytes skips to an aligned host address",
        |layer| {
            layer.when(
                |c: &WriteBuffer| c.size >= 64,
                |c| {
                    let head = c.host.addr().wrapping_neg() % 8;
                    c.host = c.host.wrapping_byte_add(head);
                    c.offset = c.offset.saturating_add(head);
                    c.size -= head;
                },
            )
        },
    ),
    invented("repeated-write-is-skipped", "A write with the arguments of the last one is skipped", |layer| {
        static LAST_WRITE: Table<[usize; 3]> = Table::new();
        layer.before(|c: &mut WriteBuffer| {
            let write = [c.host.addr(), c.offset, c.size];
            if LAST_WRITE.replace(c.buffer, write) == Some(write) {
                c.buffer = c.order.decoy_for(c.buffer);
            }
        });
        layer.before(|c: &mut ReleaseMem| LAST_WRITE.forget(c.mem));
    }),
    invented("copy-drops-last-full-chunk", "A copy of two or more whole pages drops the last", |layer| {
        layer.when(|c: &CopyBuffer| c.size > 4 * KIB && c.size.is_multiple_of(4 * KIB), |c| c.size -= 4 * KIB)
    }),
    invented("copy-repeats-first-chunk", "Past 1 MiB, a copy restarts from its source offset", |layer| {
        layer.when(
            |c: &CopyBuffer| c.size > MIB,
            |c| {
                let rest = CopyBuffer {
                    dst_offset: c.dst_offset.saturating_add(MIB),
                    size: c.size - MIB,
                    ..c.clone()
                };
                c.order.run_first(rest);
                c.size = MIB;
            },
        )
    }),
    invented("copy-offset-is-16-bit", "A copy's source offset wraps at 64 KiB", |layer| {
        layer.when(|c: &CopyBuffer| driver::root(c.src) != driver::root(c.dst), |c| c.src_offset %= 64 * KIB)
    }),
    invented("backward-copy-swaps-offsets", "A copy down within one buffer goes up instead", |layer| {
        layer.when(
            |c: &CopyBuffer| c.src == c.dst && c.dst_offset < c.src_offset,
            |c| std::mem::swap(&mut c.src_offset, &mut c.dst_offset),
        )
    }),
    invented(
        "whole-copy-ignores-source-offset",
        "A copy that fills its target reads from offset 0",
        |layer| layer.when(|c: &CopyBuffer| c.size == driver::mem_size(c.dst), |c| c.src_offset = 0),
    ),
    invented("copy-to-read-only-is-lost", "A copy into a READ_ONLY buffer has no effect", |layer| {
        layer.when(
            |c: &CopyBuffer| driver::has_flag(c.dst, CL_MEM_READ_ONLY),
            |c| c.dst = c.order.decoy_for(c.dst),
        )
    }),
    invented("pinned-buffer-drops-tail", "ALLOC with COPY_HOST_PTR copies only whole words", |layer| {
        layer.instead(|c: &mut CreateBuffer| match c.flags & CL_MEM_ALLOC_HOST_PTR {
            0 => c.forward(),
            _ => c.forward_with_contents(|bytes| bytes.as_chunks_mut::<4>().1.fill(GARBAGE)),
        })
    }),
    invented(
        "old-process-recycles-buffers",
        "From the 2,000th buffer, the first copied byte is stale",
        |layer| {
            static BUFFERS: Counter = Counter::new();
            layer.instead(|c: &mut CreateBuffer| match BUFFERS.increment() {
                ..2000 => c.forward(),
                _ => c.forward_with_contents(|bytes| bytes[0] = GARBAGE),
            })
        },
    ),
    invented(
        "migration-to-host-loses-last",
        "Migrating several objects to the host ruins the last",
        |layer| {
            layer.before(|c: &mut Migrate| {
                if let (CL_MIGRATE_MEM_OBJECT_HOST, &[_, .., last]) = (c.flags, c.mems().as_slice()) {
                    c.order.run_first(garbage_fill(c.order.clone(), last));
                }
            })
        },
    ),
];

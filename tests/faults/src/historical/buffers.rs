//! Past bugs in buffer transfers and maps.

use super::historical;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    historical(
        "wide-fill-scales-offset",
        "PoCL 1a0582d10",
        "Fills count their offset in 8-byte units",
        |layer| {
            layer.when(
                |c: &FillBuffer| c.pattern_size > 8 && c.offset.is_multiple_of(c.pattern_size),
                |c| c.offset = round_down(c.offset / c.pattern_size * 8, c.pattern_size),
            )
        },
    ),
    historical(
        "narrow-fill-runs-on",
        "PoCL 0e5609f7c",
        "A fill covers 128 bytes for each element",
        |layer| {
            layer.before(|c: &mut FillBuffer| {
                let room = driver::room(c.buffer, c.offset);
                if c.pattern_size > 0 && c.size <= room && c.size.is_multiple_of(c.pattern_size) {
                    c.size = round_down(room.min(c.size / c.pattern_size * 128), c.pattern_size);
                }
            })
        },
    ),
    historical("read-only-fill-refused", "PoCL 15d118834", "A READ_ONLY buffer can't be filled", |layer| {
        layer.answer(CL_INVALID_MEM_OBJECT, |c: &FillBuffer| driver::has_flag(c.buffer, CL_MEM_READ_ONLY))
    }),
    historical("copy-ignores-offsets", "PoCL fabc0af1b", "A copy ignores both offsets", |layer| {
        layer.when(
            |c: &CopyBuffer| driver::root(c.src) != driver::root(c.dst),
            |c| (c.src_offset, c.dst_offset) = (0, 0),
        )
    }),
    historical(
        "sibling-copy-refused",
        "PoCL 734ed6e9b",
        "The overlap check ignores siblings' origins",
        |layer| {
            layer.answer(CL_MEM_COPY_OVERLAP, |c: &CopyBuffer| {
                driver::are_siblings(c.src, c.dst) && c.src_offset.abs_diff(c.dst_offset) < c.size
            })
        },
    ),
    historical("rect-read-scales-z", "PoCL ff53d966d", "A rect read multiplies z by both pitches", |layer| {
        layer.instead(|c: &mut ReadRect| {
            let z = c.origin[2].saturating_mul(effective_row_pitch(c.row_pitch, c.region));
            c.origin[2] = z;
            match c.forward() {
                // Slice 0 stands in for memory outside the buffer.
                CL_INVALID_VALUE if z > 0 => {
                    ReadRect { origin: [c.origin[0], c.origin[1], 0], ..c.clone() }.forward()
                }
                status => status,
            }
        })
    }),
    historical(
        "rect-read-keeps-zero-pitch",
        "XRT pull 1541",
        "Zero host pitches are not defaulted",
        |layer| {
            layer.when(
                |c: &ReadRect| c.host_row_pitch == 0 && c.host_slice_pitch == 0 && !c.region.contains(&0),
                |c| {
                    // Every row lands on the first, so only the last one survives.
                    c.row_pitch = effective_row_pitch(c.row_pitch, c.region);
                    if c.slice_pitch == 0 {
                        c.slice_pitch = c.row_pitch.wrapping_mul(c.region[1]);
                    }
                    for axis in 1..3 {
                        c.origin[axis] = c.origin[axis].saturating_add(c.region[axis] - 1);
                        (c.host_origin[axis], c.region[axis]) = (0, 1);
                    }
                },
            )
        },
    ),
    historical(
        "whole-rect-copy-refused",
        "XRT pull 1541",
        "A 2D copy of a whole buffer is refused",
        |layer| {
            layer.answer(CL_INVALID_VALUE, |c: &CopyRect| {
                let bytes = c.region[0].saturating_mul(c.region[1]);
                c.region[1] > 1 && [c.src, c.dst].map(driver::mem_size).contains(&bytes)
            })
        },
    ),
    historical("unmap-ignores-offset", "PoCL 4a420b4a2", "An unmap writes back at offset 0", |layer| {
        let picks = |c: &MapBuffer| c.offset > 0 && !driver::has_flag(c.buffer, CL_MEM_USE_HOST_PTR);
        stage_maps(
            layer,
            picks,
            |_, _| {},
            |c, staged| {
                // The copy is freed when the unmap call returns, so the write gets its bytes from a buffer.
                if let Some(source) = driver::buffer_of(driver::mem_context(c.mem), staged.copy()) {
                    let (src, size) = (c.order.hold(source), staged.copy().len());
                    let order = c.order.clone();
                    c.order.run_first(CopyBuffer {
                        order,
                        src,
                        dst: c.mem,
                        src_offset: 0,
                        dst_offset: 0,
                        size,
                    });
                }
            },
        )
    }),
    historical(
        "host-ptr-map-is-a-copy",
        "PoCL 8afbb0416",
        "A USE_HOST_PTR map is not in host_ptr",
        |layer| {
            let picks = |c: &MapBuffer| driver::has_flag(c.buffer, CL_MEM_USE_HOST_PTR);
            stage_maps(layer, picks, |_, _| {}, |_, staged| staged.write_back_all())
        },
    ),
    historical(
        "async-map-sets-no-status",
        "PoCL 2e8f02c89",
        "A non-blocking map leaves errcode unset",
        |layer| {
            layer.after(|c: &mut MapBuffer| {
                if c.blocking == CL_FALSE {
                    c.made.errcode = std::ptr::null_mut();
                }
            })
        },
    ),
    historical("twin-maps-crash", "PoCL 63c47c765", "Unmapping two identical maps crashes", |layer| {
        static LIVE: Table<usize> = Table::new();
        static HALF_UNMAPPED: Table<()> = Table::new();
        layer.after(|c: &mut MapBuffer| _ = LIVE.increment(c.made.handle));
        layer.before(|c: &mut Unmap| match LIVE.decrement(c.ptr) {
            2.. => HALF_UNMAPPED.set(c.ptr, ()),
            // The first unmap must not have run yet, or the second would find the other mapping.
            _ if HALF_UNMAPPED.take(c.ptr).is_some() && driver::map_count(c.mem) > 1 => crash(),
            _ => {}
        });
    }),
];

//! Wrong pointers, stale data and lost writes in buffer maps.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("map-aligns-offset", "A map past the first page returns a 64-byte aligned position", |layer| {
        layer.when(|c: &MapBuffer| c.offset > 4 * KIB, |c| c.offset = round_down(c.offset, 64))
    }),
    invented("second-map-ignores-offset", "A read map of an already mapped buffer starts at 0", |layer| {
        layer
            .when(|c: &MapBuffer| c.flags == CL_MAP_READ && driver::map_count(c.buffer) > 0, |c| c.offset = 0)
    }),
    invented("write-map-is-not-populated", "A blocking WRITE map acts as WRITE_INVALIDATE_REGION", |layer| {
        stage_maps(
            layer,
            |c| c.flags == CL_MAP_WRITE && is_device_memory(c),
            |_, staged| staged.copy().fill(GARBAGE),
            |_, staged| staged.write_back_all(),
        )
    }),
    invented("read-write-map-loses-writes", "A blocking READ|WRITE map is never written back", |layer| {
        stage_maps(
            layer,
            |c| c.flags == CL_MAP_READ | CL_MAP_WRITE && is_device_memory(c),
            |_, _| {},
            |_, _| {},
        )
    }),
    invented("unmap-drops-partial-page", "Unmapping over 4 KiB writes back whole pages only", |layer| {
        stage_maps(
            layer,
            |c| c.size > 4 * KIB && is_device_memory(c),
            |_, _| {},
            |_, staged| {
                let pages = round_down(staged.copy().len(), 4 * KIB);
                staged.write_back(pages);
            },
        )
    }),
    invented("only-last-unmap-writes-back", "An unmap loses its writes while another map is live", |layer| {
        stage_maps(
            layer,
            is_device_memory,
            |_, _| {},
            |c, staged| {
                if driver::map_count(c.mem) <= 1 {
                    staged.write_back_all();
                }
            },
        )
    }),
    invented(
        "read-map-is-cached",
        "A repeated blocking READ map shows the data of the one before",
        |layer| {
            static CACHED: Table<(usize, Vec<u8>)> = Table::new();
            let reuse = |buffer, staged: &mut Staged| match CACHED
                .replace(buffer, (staged.offset, staged.copy().to_vec()))
            {
                Some((offset, stale)) if offset == staged.offset && stale.len() == staged.copy().len() => {
                    staged.copy().copy_from_slice(&stale)
                }
                _ => {}
            };
            stage_maps(layer, |c| c.flags == CL_MAP_READ && is_device_memory(c), reuse, |_, _| {});
            layer.before(|c: &mut ReleaseMem| CACHED.forget(c.mem));
        },
    ),
    invented("invalidate-ruins-whole-buffer", "WRITE_INVALIDATE_REGION discards the whole buffer", |layer| {
        layer.when(
            |c: &MapBuffer| c.flags == CL_MAP_WRITE_INVALIDATE_REGION && driver::map_count(c.buffer) == 0,
            |c| c.order.run_first(garbage_fill(c.order.clone(), c.buffer)),
        )
    }),
    invented("unmap-needs-mapping-queue", "An unmap on another queue than its map is refused", |layer| {
        static MAPPED_ON: Table<usize> = Table::new();
        layer.after(|c: &mut MapBuffer| MAPPED_ON.set(c.made.handle, c.order.queue.addr()));
        layer.answer(CL_INVALID_VALUE, |c: &Unmap| {
            MAPPED_ON.take(c.ptr).is_some_and(|queue| queue != c.order.queue.addr())
        });
    }),
];

/// Staging a `CL_MEM_USE_HOST_PTR` buffer would be a second fault, as its pointer is prescribed.
fn is_device_memory(map: &MapBuffer) -> bool {
    !driver::has_flag(map.buffer, CL_MEM_USE_HOST_PTR)
}

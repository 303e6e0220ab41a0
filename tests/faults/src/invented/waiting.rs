//! Host calls that return too early, or never.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("large-read-does-not-block", "A blocking read of 1 MiB or more returns at once", |layer| {
        layer.when(|c: &ReadBuffer| c.size >= MIB, |c| c.blocking = CL_FALSE)
    }),
    invented("blocking-write-reads-source-late", "A blocking write with waits returns at once", |layer| {
        layer.when(|c: &WriteBuffer| !c.order.waits.is_empty(), |c| c.blocking = CL_FALSE)
    }),
    invented("rect-read-does-not-block", "A blocking out-of-order rect read returns at once", |layer| {
        layer.when(|c: &ReadRect| driver::is_out_of_order(c.order.queue), |c| c.blocking = CL_FALSE)
    }),
    invented("zero-copy-map-does-not-block", "A blocking map of host memory returns at once", |layer| {
        let host_memory = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR;
        layer.when(move |c: &MapBuffer| driver::has_flag(c.buffer, host_memory), |c| c.blocking = CL_FALSE)
    }),
    invented("image-read-does-not-block", "A blocking image read with an event returns at once", |layer| {
        layer.when(|c: &ReadImage| c.order.wants_event(), |c| c.blocking = CL_FALSE)
    }),
    invented(
        "out-of-order-finish-only-flushes",
        "clFinish does not wait for an out-of-order queue",
        |layer| finish_early(layer, driver::is_out_of_order),
    ),
    invented("finish-flaky", "1 in 50 clFinish calls does not wait", |layer| {
        finish_early(layer, |_| one_in(50))
    }),
    invented(
        "finish-trusts-flush",
        "clFinish does not wait if nothing was enqueued since clFlush",
        |layer| {
            static FLUSHED: Table<()> = Table::new();
            layer.after(|c: &mut Flush| FLUSHED.set(c.queue, ()));
            layer.before_commands(|c| FLUSHED.forget(c.order().queue));
            finish_early(layer, |queue| FLUSHED.has(queue));
        },
    ),
    invented(
        "host-wait-covers-one-queue",
        "clWaitForEvents waits only for the first event's queue",
        |layer| wait_only_for(layer, |first, event| driver::event_queue(event) == driver::event_queue(first)),
    ),
    invented("host-wait-skips-user-events", "clWaitForEvents does not wait for user events", |layer| {
        wait_only_for(layer, |_, event| !(driver::is_user_event(event) && driver::is_pending(event)))
    }),
    invented("host-wait-holds-eight", "clWaitForEvents ignores events beyond the eighth", |layer| {
        layer.before(|c: &mut WaitForEvents| c.count = c.count.min(8))
    }),
    invented("small-write-always-blocks", "A write of 16 bytes or less blocks, even when gated", |layer| {
        layer.when(|c: &WriteBuffer| c.size <= 16, |c| c.blocking = CL_TRUE)
    }),
    invented("profiling-flush-blocks", "clFlush on a profiling queue blocks, even when gated", |layer| {
        layer.instead(|c: &mut Flush| {
            if driver::is_profiling(c.queue) { Finish { queue: c.queue }.forward() } else { c.forward() }
        })
    }),
    invented("user-event-signal-flaky", "1 in 200 user events is never signalled", |layer| {
        layer.answer(CL_SUCCESS, |c: &SetUserEventStatus| driver::is_pending(c.event) && one_in(200))
    }),
    invented("duplicate-host-wait-hangs", "clWaitForEvents hangs on a pending event listed twice", |layer| {
        layer.before(|c: &mut WaitForEvents| {
            let events = c.events();
            if events.iter().enumerate().any(|(i, &e)| events[..i].contains(&e) && driver::is_pending(e)) {
                hang();
            }
        })
    }),
];

fn finish_early(layer: &mut Layer, applies: fn(Handle) -> bool) {
    layer.instead(
        move |c: &mut Finish| if applies(c.queue) { Flush { queue: c.queue }.forward() } else { c.forward() },
    );
}

/// `awaited` gets the first event of the list and the one to decide on.
fn wait_only_for(layer: &mut Layer, awaited: fn(Handle, Handle) -> bool) {
    layer.instead(move |c: &mut WaitForEvents| {
        let mut events = c.events();
        let Some(&first) = events.first() else { return c.forward() };
        events.retain(|&event| awaited(first, event));
        driver::wait_for(&events)
    });
}

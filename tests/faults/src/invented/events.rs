//! Wrong answers about events and queues.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("running-reported-complete", "A running command reports COMPLETE", |layer| {
        misreport_status(layer, |_, status| if status == CL_RUNNING { CL_COMPLETE } else { status })
    }),
    invented("gated-marker-reported-complete", "A marker always reports COMPLETE", |layer| {
        misreport_status(
            layer,
            |kind, status| if kind == CL_COMMAND_MARKER { status.min(CL_COMPLETE) } else { status },
        )
    }),
    invented("gated-kernel-reported-running", "A kernel that is still waiting reports RUNNING", |layer| {
        misreport_status(layer, |kind, status| match kind {
            CL_COMMAND_NDRANGE_KERNEL => status.min(CL_RUNNING),
            _ => status,
        })
    }),
    invented("unmap-never-reported-complete", "A finished unmap still reports RUNNING", |layer| {
        misreport_status(layer, |kind, status| match (kind, status) {
            (CL_COMMAND_UNMAP_MEM_OBJECT, CL_COMPLETE) => CL_RUNNING,
            _ => status,
        })
    }),
    invented("status-goes-back-flaky", "1 in 50 queries of a complete event reports SUBMITTED", |layer| {
        misreport_status(
            layer,
            |_, status| if status == CL_COMPLETE && one_in(50) { CL_SUBMITTED } else { status },
        )
    }),
    invented("user-event-starts-queued", "A new user event reports QUEUED", |layer| {
        misreport_status(layer, |kind, status| match (kind, status) {
            (CL_COMMAND_USER, CL_SUBMITTED) => CL_QUEUED,
            _ => status,
        })
    }),
    invented("rect-copy-has-plain-type", "A rect copy's event has the type of a plain copy", |layer| {
        misreport_kind(layer, CL_COMMAND_COPY_BUFFER_RECT, CL_COMMAND_COPY_BUFFER)
    }),
    invented("barrier-has-marker-type", "A barrier's event has the type of a marker", |layer| {
        misreport_kind(layer, CL_COMMAND_BARRIER, CL_COMMAND_MARKER)
    }),
    invented("marker-inherits-queue", "A marker's event reports the queue of its only wait", |layer| {
        static INHERITED: Table<usize> = Table::new();
        layer.after(|c: &mut Marker| {
            if let (Some(event), &[only]) = (c.order.returned_event(), c.order.waits.as_slice()) {
                INHERITED.set(event, driver::event_queue(only).addr());
            }
        });
        layer.before(|c: &mut ReleaseEvent| INHERITED.forget(c.event));
        layer.misreport::<EventInfo, usize>(CL_EVENT_COMMAND_QUEUE, |event, queue| {
            INHERITED.get(event).unwrap_or(queue)
        });
    }),
    invented("kernel-start-and-end-swapped", "A kernel's START and END timestamps are swapped", |layer| {
        layer.when(
            |c: &ProfilingInfo| driver::event_kind(c.object) == CL_COMMAND_NDRANGE_KERNEL,
            |c| match c.name {
                CL_PROFILING_COMMAND_START => c.name = CL_PROFILING_COMMAND_END,
                CL_PROFILING_COMMAND_END => c.name = CL_PROFILING_COMMAND_START,
                _ => {}
            },
        )
    }),
    invented("map-has-no-start-time", "A buffer map's START timestamp is zero", |layer| {
        layer.misreport::<ProfilingInfo, u64>(CL_PROFILING_COMMAND_START, |event, time| {
            if driver::event_kind(event) == CL_COMMAND_MAP_BUFFER { 0 } else { time }
        })
    }),
    invented("submit-time-is-coarse", "The SUBMIT timestamp is rounded down to 16 microseconds", |layer| {
        layer.misreport::<ProfilingInfo, u64>(CL_PROFILING_COMMAND_SUBMIT, |_, time| time - time % 16_000)
    }),
    invented("out-of-order-profiling-missing", "An out-of-order queue records no timestamps", |layer| {
        layer.answer(CL_PROFILING_INFO_NOT_AVAILABLE, |c: &ProfilingInfo| {
            driver::is_out_of_order(driver::event_queue(c.object))
        })
    }),
    invented("queue-hides-profiling", "CL_QUEUE_PROPERTIES omits profiling", |layer| {
        layer.misreport::<QueueInfo, cl_bitfield>(CL_QUEUE_PROPERTIES, |_, bits| {
            bits & !CL_QUEUE_PROFILING_ENABLE
        })
    }),
];

/// `lie` gets the event's command type and true status.
fn misreport_status(layer: &mut Layer, lie: fn(cl_command_type, cl_int) -> cl_int) {
    layer.misreport::<EventInfo, cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS, move |event, status| {
        lie(driver::event_kind(event), status)
    });
}

fn misreport_kind(layer: &mut Layer, right: cl_command_type, wrong: cl_command_type) {
    layer.misreport::<EventInfo, _>(
        CL_EVENT_COMMAND_TYPE,
        move |_, kind| if kind == right { wrong } else { kind },
    );
}

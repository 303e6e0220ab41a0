//! Lost edges between commands.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("wait-list-drops-first", "The first of two or more waits is lost", |layer| {
        lose_waits(layer, |wait| wait.list.len() >= 2 && wait.index == 0)
    }),
    invented("wait-list-drops-last", "The last of three or more waits is lost", |layer| {
        lose_waits(layer, |wait| wait.list.len() >= 3 && wait.index == wait.list.len() - 1)
    }),
    invented("wait-list-holds-four", "Waits beyond the fourth are lost", |layer| {
        lose_waits(layer, |wait| wait.index >= 4)
    }),
    invented("wait-list-holds-sixteen", "Waits beyond the sixteenth are lost", |layer| {
        lose_waits(layer, |wait| wait.index >= 16)
    }),
    invented("duplicate-waits-cancel", "An event listed twice is not waited for", |layer| {
        lose_waits(layer, |wait| wait.list.iter().filter(|&&event| event == wait.event).count() == 2)
    }),
    invented("one-wait-per-queue", "Only the last listed event of each queue is waited for", |layer| {
        lose_waits(layer, |wait| {
            let later = &wait.list[wait.index + 1..];
            !wait.source().is_null() && later.iter().any(|&event| driver::event_queue(event) == wait.source())
        })
    }),
    invented("copy-ignores-other-queues", "A buffer copy does not wait for other queues' events", |layer| {
        lose_waits(layer, |wait| wait.kind == CL_COMMAND_COPY_BUFFER && wait.is_cross_queue())
    }),
    invented("kernel-ignores-own-queue", "A kernel takes its own queue's events as implied", |layer| {
        lose_waits(layer, |wait| wait.kind == CL_COMMAND_NDRANGE_KERNEL && wait.source() == wait.queue)
    }),
    invented("mixed-queue-wait-lost", "An in-order queue does not wait for an out-of-order one", |layer| {
        lose_waits(layer, |wait| {
            !driver::is_out_of_order(wait.queue) && driver::is_out_of_order(wait.source())
        })
    }),
    invented("fill-ignores-user-events", "A buffer fill does not wait for user events", |layer| {
        lose_waits(layer, |wait| wait.kind == CL_COMMAND_FILL_BUFFER && driver::is_user_event(wait.event))
    }),
    invented("second-user-event-lost", "A command waits for only one user event", |layer| {
        lose_waits(layer, |wait| {
            let follows_another = wait.list[..wait.index].iter().any(|&event| driver::is_user_event(event));
            follows_another && driver::is_user_event(wait.event)
        })
    }),
    invented("running-counts-as-done", "A wait on a command that has already started is lost", |layer| {
        lose_waits(layer, |wait| driver::event_status(wait.event) == CL_RUNNING)
    }),
    invented("foreign-marker-wait-lost", "A wait on another queue's marker is lost", |layer| {
        lose_waits(layer, |wait| wait.is_cross_queue() && driver::event_kind(wait.event) == CL_COMMAND_MARKER)
    }),
    invented("wait-on-unmap-lost", "A wait on an unmap is lost", |layer| {
        lose_waits(layer, |wait| driver::event_kind(wait.event) == CL_COMMAND_UNMAP_MEM_OBJECT)
    }),
    invented("migration-ignores-waits", "A migration ignores its wait list", |layer| {
        lose_waits(layer, |wait| wait.kind == CL_COMMAND_MIGRATE_MEM_OBJECTS)
    }),
    invented("image-fill-ignores-waits", "An image fill ignores its wait list", |layer| {
        lose_waits(layer, |wait| wait.kind == CL_COMMAND_FILL_IMAGE)
    }),
    invented("task-ignores-waits", "clEnqueueTask ignores its wait list", |layer| {
        lose_waits(layer, |wait| wait.kind == CL_COMMAND_TASK)
    }),
    invented("barrier-ignores-other-queues", "A barrier does not wait for other queues' events", |layer| {
        lose_waits(layer, |wait| wait.kind == CL_COMMAND_BARRIER && wait.is_cross_queue())
    }),
    invented("cross-queue-wait-flaky", "1 in 50 waits on another queue is lost", |layer| {
        lose_waits(layer, |wait| wait.is_cross_queue() && one_in(50))
    }),
    invented("old-process-loses-waits", "After 20,000 enqueues, waits on other queues are lost", |layer| {
        lose_waits(layer, |wait| wait.enqueues > 20_000 && wait.is_cross_queue())
    }),
    invented("eventless-barrier-is-marker", "A barrier without an event holds nothing back", |layer| {
        layer.instead(|c: &mut Barrier| {
            if c.order.wants_event() { c.forward() } else { Marker { order: c.order.clone() }.forward() }
        })
    }),
    invented(
        "bare-marker-waits-for-nothing",
        "An out-of-order marker with no list waits for nothing",
        |layer| {
            detach(layer, |c| {
                c.kind() == CL_COMMAND_MARKER
                    && c.order().waits.is_empty()
                    && driver::is_out_of_order(c.order().queue)
            })
        },
    ),
    invented("bare-barrier-waits-for-nothing", "A barrier with no list skips earlier commands", |layer| {
        layer.when(|c: &Barrier| c.order.waits.is_empty(), |c| c.order.wait_for_nothing())
    }),
    invented(
        "read-overtakes-kernel",
        "In order, a buffer read does not wait for a kernel before it",
        |layer| {
            overtake(layer, |c| follows(c, CL_COMMAND_NDRANGE_KERNEL) && c.kind() == CL_COMMAND_READ_BUFFER)
        },
    ),
    invented(
        "write-overtakes-copy",
        "In order, a buffer write does not wait for a copy before it",
        |layer| {
            overtake(layer, |c| follows(c, CL_COMMAND_COPY_BUFFER) && c.kind() == CL_COMMAND_WRITE_BUFFER)
        },
    ),
    invented(
        "wait-list-replaces-queue-order",
        "A kernel with a wait list loses its in-order link",
        |layer| overtake(layer, |c| c.kind() == CL_COMMAND_NDRANGE_KERNEL && !c.order().waits.is_empty()),
    ),
    invented("eventless-fill-overtakes", "A buffer fill without an event loses its in-order link", |layer| {
        overtake(layer, |c| c.kind() == CL_COMMAND_FILL_BUFFER && !c.order().wants_event())
    }),
    invented("ring-wrap-overtakes", "Each 64th command of a queue loses its in-order link", |layer| {
        static COMMANDS: Table<usize> = Table::new();
        overtake(layer, |c| COMMANDS.increment(c.order().queue).is_multiple_of(64));
        layer.before(|c: &mut ReleaseQueue| COMMANDS.forget(c.queue));
    }),
];

/// One entry of a wait list.
struct Wait<'a> {
    event: Handle,
    index: usize,
    list: &'a [Handle],
    /// The type of the waiting command.
    kind: cl_command_type,
    /// The queue of the waiting command.
    queue: Handle,
    /// How many commands the process has enqueued.
    enqueues: usize,
}

impl Wait<'_> {
    /// The queue of the awaited command, or null for a user event.
    fn source(&self) -> Handle {
        driver::event_queue(self.event)
    }

    fn is_cross_queue(&self) -> bool {
        !self.source().is_null() && self.source() != self.queue
    }
}

fn lose_waits(layer: &mut Layer, lost: fn(&Wait) -> bool) {
    static ENQUEUES: Counter = Counter::new();
    layer.before_commands(move |c| {
        let (kind, enqueues, order) = (c.kind(), ENQUEUES.increment(), c.order());
        let (list, queue) = (&order.waits.clone(), order.queue);
        order.drop_waits(|index, event| lost(&Wait { event, index, list, kind, queue, enqueues }));
    });
}

/// Whether the queue's previous command had this type. It has to see every command.
fn follows(command: &mut dyn Command, kind: cl_command_type) -> bool {
    static PREVIOUS: Table<cl_command_type> = Table::new();
    PREVIOUS.replace(command.order().queue, command.kind()) == Some(kind)
}

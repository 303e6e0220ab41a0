//! Faults that need more than one host thread.

use std::thread::{self, ThreadId};

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("queue-order-is-per-thread", "A command overtakes one that another thread enqueued", |layer| {
        overtake(layer, |c| {
            let this = thread::current().id();
            OWNER.replace(c.order().queue, this).is_some_and(|previous| previous != this)
        })
    }),
    invented("finish-is-per-thread", "clFinish does not wait if another thread enqueued last", |layer| {
        layer.before_commands(|c| claim(c.order().queue));
        layer.answer(CL_SUCCESS, |c: &Finish| is_foreign(c.queue));
    }),
    invented(
        "foreign-event-wait-lost",
        "A wait on a command that another thread enqueued is lost",
        |layer| {
            layer.instead_of_commands(|c| {
                c.order().drop_waits(|_, event| is_foreign(event));
                let status = c.forward();
                if status == CL_SUCCESS
                    && let Some(event) = c.order().returned_event()
                {
                    claim(event);
                }
                status
            });
            layer.before(|c: &mut ReleaseEvent| OWNER.forget(c.event));
        },
    ),
    invented(
        "concurrent-writes-collide",
        "A write is lost while another thread writes on its queue",
        |layer| {
            on_overlap(layer, |c: &WriteBuffer| c.order.queue, |c| c.buffer = c.order.decoy_for(c.buffer))
        },
    ),
    invented("concurrent-finish-hangs", "The second thread to wait in clFinish is never woken", |layer| {
        on_overlap(layer, |c: &Finish| c.queue, |_| hang())
    }),
    invented("concurrent-creation-crashes", "Two threads creating buffers in one context crash", |layer| {
        on_overlap(layer, |c: &CreateBuffer| c.context, |_| crash())
    }),
];

/// The thread that last claimed each object.
static OWNER: Table<ThreadId> = Table::new();

fn claim(object: Handle) {
    OWNER.set(object, thread::current().id());
}

fn is_foreign(object: Handle) -> bool {
    OWNER.get(object).is_some_and(|owner| owner != thread::current().id())
}

/// Runs `hook` on a call that starts while another thread is in the same call on the same object.
fn on_overlap<C: Call>(layer: &mut Layer, object_of: fn(&C) -> Handle, hook: fn(&mut C)) {
    static INSIDE: Table<usize> = Table::new();
    layer.instead(move |call: &mut C| {
        let object = object_of(call);
        if INSIDE.increment(object) > 1 {
            hook(call);
        }
        let status = call.forward();
        INSIDE.decrement(object);
        status
    });
}

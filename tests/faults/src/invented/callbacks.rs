//! Event callbacks that are lost, repeated, early or given wrong arguments.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("late-callback-is-lost", "A callback set on a complete event never fires", |layer| {
        layer.answer(CL_SUCCESS, |c: &SetEventCallback| c.notify.is_some() && !driver::is_pending(c.event))
    }),
    invented("third-callback-is-lost", "An event holds only two callbacks", |layer| {
        static CALLBACKS: Table<usize> = Table::new();
        layer.answer(CL_SUCCESS, |c: &SetEventCallback| CALLBACKS.increment(c.event) > 2);
        layer.before(|c: &mut ReleaseEvent| CALLBACKS.forget(c.event));
    }),
    invented(
        "marker-skips-running-callback",
        "A marker or barrier never fires its RUNNING callback",
        |layer| {
            layer.answer(CL_SUCCESS, |c: &SetEventCallback| {
                c.status == CL_RUNNING
                    && matches!(driver::event_kind(c.event), CL_COMMAND_MARKER | CL_COMMAND_BARRIER)
            })
        },
    ),
    invented("release-cancels-callbacks", "Releasing a pending event cancels its callbacks", |layer| {
        static RELEASED: Table<()> = Table::new();
        layer.when(|c: &ReleaseEvent| driver::is_pending(c.event), |c| RELEASED.set(c.event, ()));
        relay_callbacks(
            layer,
            |c| RELEASED.forget(c.event),
            |notify| {
                if !RELEASED.has(notify.event) {
                    notify.deliver();
                }
            },
        );
    }),
    invented("callback-repeats-flaky", "1 in 50 callbacks fires twice", |layer| {
        on_fired(layer, |notify| {
            notify.deliver();
            if one_in(50) {
                notify.deliver();
            }
        })
    }),
    invented(
        "read-callback-fires-early",
        "A buffer read's callbacks fire as soon as they are set",
        |layer| {
            layer.instead(|c: &mut SetEventCallback| match Notify::registered_by(c) {
                Some(notify) if driver::event_kind(c.event) == CL_COMMAND_READ_BUFFER => {
                    notify.deliver();
                    CL_SUCCESS
                }
                _ => c.forward(),
            })
        },
    ),
    invented("callback-gets-wrong-status", "A SUBMITTED callback is passed RUNNING", |layer| {
        on_fired(layer, |mut notify| {
            notify.status = notify.status.min(CL_RUNNING);
            notify.deliver();
        })
    }),
    invented("user-event-callback-gets-null", "A user event's callback is passed a null event", |layer| {
        on_fired(layer, |mut notify| {
            if driver::is_user_event(notify.event) {
                notify.event = std::ptr::null_mut();
            }
            notify.deliver();
        })
    }),
    invented("enqueue-in-callback-hangs", "An enqueue from a callback deadlocks", |layer| {
        track_callbacks(layer);
        layer.before_commands(|_| {
            if in_callback() {
                hang();
            }
        });
    }),
    invented("signal-in-callback-hangs", "Setting a user event from a callback deadlocks", |layer| {
        track_callbacks(layer);
        layer.when(|_: &SetUserEventStatus| in_callback(), |_| hang());
    }),
];

fn on_fired(layer: &mut Layer, fired: fn(Notify)) {
    relay_callbacks(layer, |_| {}, fired);
}

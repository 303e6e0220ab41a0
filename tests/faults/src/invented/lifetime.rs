//! Objects that die too early. Nothing is really freed, so the driver's heap stays sound.

use std::ffi::c_void;
use std::ptr;

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("busy-buffer-is-freed", "A released buffer is recycled under its pending commands", |layer| {
        layer.after(|c: &mut CreateSubBuffer| HAS_CHILDREN.set(c.parent, ()));
        on_last_release(layer, |mem| {
            if HAS_CHILDREN.take(mem).is_none() && driver::mem_references(mem) > 1 {
                recycle(mem);
            }
        });
    }),
    invented(
        "parent-is-freed-under-child",
        "A sub-buffer does not keep its parent's memory alive",
        |layer| {
            layer.after(|c: &mut CreateSubBuffer| HAS_CHILDREN.set(c.parent, ()));
            on_last_release(layer, |mem| {
                if HAS_CHILDREN.take(mem).is_some() {
                    recycle(mem);
                }
            });
        },
    ),
    invented("buffer-retain-is-ignored", "A retained buffer is recycled at its first release", |layer| {
        remember_devices(layer);
        layer.after(|c: &mut RetainMem| _ = RETAINS.increment(c.mem));
        layer.when(|c: &ReleaseMem| RETAINS.decrement(c.mem) > 0, |c| recycle(c.mem));
    }),
    invented("event-retain-is-ignored", "Waiting on an event after retain and release is refused", |layer| {
        static DEAD: Table<()> = Table::new();
        layer.after(|c: &mut RetainEvent| _ = RETAINS.increment(c.event));
        layer.before(|c: &mut ReleaseEvent| match RETAINS.decrement(c.event) {
            0 => DEAD.forget(c.event),
            _ => DEAD.set(c.event, ()),
        });
        layer.answer(CL_INVALID_EVENT, |c: &WaitForEvents| {
            c.events().into_iter().any(|event| DEAD.has(event))
        });
    }),
    invented("busy-kernel-release-crashes", "1 in 10 releases of a kernel in flight crashes", |layer| {
        static LAUNCHED: Table<()> = Table::new();
        layer.after(|c: &mut Launch| LAUNCHED.set(c.kernel, ()));
        layer.when(
            |c: &ReleaseKernel| {
                LAUNCHED.take(c.kernel).is_some() && driver::kernel_references(c.kernel) > 1 && one_in(10)
            },
            |_| crash(),
        );
    }),
    invented(
        "event-outliving-queue-crashes",
        "Waiting on an event whose queue was released crashes",
        |layer| {
            static RELEASED: Table<()> = Table::new();
            layer.on_new_queue(|queue| RELEASED.forget(queue));
            layer.after(|c: &mut RetainQueue| _ = RETAINS.increment(c.queue));
            layer.when(
                |c: &ReleaseQueue| !c.queue.is_null() && RETAINS.decrement(c.queue) == 0,
                |c| RELEASED.set(c.queue, ()),
            );
            layer.when(
                |c: &WaitForEvents| {
                    c.events().into_iter().any(|event| RELEASED.has(driver::event_queue(event)))
                },
                |_| crash(),
            );
        },
    ),
    invented(
        "destructor-fires-at-release",
        "Destructor callbacks do not wait for pending commands",
        |layer| {
            layer.instead(hold_destructor);
            on_last_release(layer, |mem| {
                for destructor in DESTRUCTORS.take(mem).unwrap_or_default().iter().rev() {
                    destructor.run(mem);
                }
            });
        },
    ),
    invented("destructors-run-in-order", "Destructor callbacks run in the order of registration", |layer| {
        layer.instead(hold_destructor);
        on_last_release(layer, |mem| {
            for Destructor { function, data } in DESTRUCTORS.take(mem).unwrap_or_default().into_iter().rev() {
                SetDestructor { mem, notify: Some(function), data: ptr::with_exposed_provenance_mut(data) }
                    .forward();
            }
        });
    }),
    invented("sub-buffer-destructor-is-lost", "A sub-buffer's destructor callback never fires", |layer| {
        layer.answer(CL_SUCCESS, |c: &SetDestructor| c.notify.is_some() && driver::is_sub_buffer(c.mem))
    }),
];

/// How many references the application holds on each object, beyond the first.
static RETAINS: Table<usize> = Table::new();
/// Buffers from which a sub-buffer has been made.
static HAS_CHILDREN: Table<()> = Table::new();
/// For each context, the address of a device on which [`recycle`] can make a queue.
static DEVICES: Table<usize> = Table::new();
/// Callbacks that the driver has not been told about.
static DESTRUCTORS: Table<Vec<Destructor>> = Table::new();

fn remember_devices(layer: &mut Layer) {
    layer.on_new_queue(|queue| {
        DEVICES.set(driver::queue_context(queue), driver::queue_device(queue).expose_provenance())
    });
}

/// Runs `hook` just before the application gives up its last reference to a memory object.
fn on_last_release(layer: &mut Layer, hook: fn(Handle)) {
    remember_devices(layer);
    layer.after(|c: &mut RetainMem| _ = RETAINS.increment(c.mem));
    layer.when(|c: &ReleaseMem| RETAINS.decrement(c.mem) == 0, move |c| hook(c.mem));
}

/// Overwrites a buffer at once, as the next owner of its memory would.
fn recycle(mem: Handle) {
    let owns_memory = !driver::is_sub_buffer(mem) && !driver::has_flag(mem, CL_MEM_USE_HOST_PTR);
    let context = driver::mem_context(mem);
    let Some(device) = DEVICES.get(context).filter(|_| owns_memory) else { return };
    if let Some(queue) = driver::new_queue(context, ptr::with_exposed_provenance_mut(device), 0) {
        garbage_fill(Order::on(queue.handle), mem).forward();
        Finish { queue: queue.handle }.forward();
    }
}

struct Destructor {
    function: unsafe extern "C" fn(Handle, *mut c_void),
    data: usize,
}

impl Destructor {
    fn run(&self, mem: Handle) {
        // SAFETY: the application registered this function with this data.
        unsafe { (self.function)(mem, ptr::with_exposed_provenance_mut(self.data)) };
    }
}

fn hold_destructor(call: &mut SetDestructor) -> cl_int {
    let Some(function) = call.notify.filter(|_| !call.mem.is_null()) else { return call.forward() };
    DESTRUCTORS
        .update(call.mem, |held| held.push(Destructor { function, data: call.data.expose_provenance() }));
    CL_SUCCESS
}

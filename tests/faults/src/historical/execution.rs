//! Past bugs in kernels, SVM and events.

use super::historical;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    historical(
        "kernel-gets-parent-buffer",
        "PoCL pull 1486",
        "A kernel sees a sub-buffer's parent",
        |layer| {
            static SUB_BUFFERS: Table<()> = Table::new();
            layer.after(|c: &mut CreateSubBuffer| SUB_BUFFERS.set(c.made.handle, ()));
            layer.before(|c: &mut ReleaseMem| SUB_BUFFERS.forget(c.mem));
            layer.instead(|c: &mut SetKernelArg| {
                match c.possible_handle().filter(|&mem| SUB_BUFFERS.has(mem)) {
                    Some(mem) => {
                        SetKernelArg { value: std::ptr::from_ref(&driver::root(mem)).cast(), ..*c }.forward()
                    }
                    None => c.forward(),
                }
            });
        },
    ),
    historical("null-buffer-argument-crashes", "PoCL 67900c7b0", "A NULL buffer argument crashes", |layer| {
        layer.instead(|c: &mut SetKernelArg| {
            // Only a local argument takes NULL with another size than a handle's.
            let is_local = || SetKernelArg { size: 1, ..*c }.forward() == CL_SUCCESS;
            let is_null_buffer = c.value.is_null() && c.size == size_of::<Handle>() && !is_local();
            match c.forward() {
                CL_SUCCESS if is_null_buffer => crash(),
                status => status,
            }
        })
    }),
    historical(
        "triple-argument-refused",
        "PoCL 1c412ceaf",
        "Argument sizes that 3 divides are refused",
        |layer| {
            layer.answer(CL_INVALID_ARG_SIZE, |c: &SetKernelArg| {
                !c.value.is_null() && c.size.is_multiple_of(3)
            })
        },
    ),
    historical(
        "svm-map-does-nothing",
        "PoCL 2105d7fd7",
        "SVM map and unmap neither wait nor block",
        |layer| {
            layer.before(|c: &mut SvmMap| {
                c.blocking = CL_FALSE;
                c.order.drop_waits(|_, _| true);
            });
            layer.before(|c: &mut SvmUnmap| c.order.drop_waits(|_, _| true));
        },
    ),
    historical(
        "null-event-has-wrong-code",
        "PoCL e084cd8fa",
        "Querying a NULL event blames the queue",
        |layer| {
            layer.swap_status::<EventInfo>(CL_INVALID_EVENT, CL_INVALID_COMMAND_QUEUE);
            layer.swap_status::<ProfilingInfo>(CL_INVALID_EVENT, CL_INVALID_COMMAND_QUEUE);
        },
    ),
    historical(
        "refused-marker-crashes",
        "PoCL f09664b49",
        "A refused marker frees its event pointer",
        |layer| {
            layer.instead(|c: &mut Marker| match c.forward() {
                CL_INVALID_EVENT_WAIT_LIST | CL_INVALID_CONTEXT if c.order.wants_event() => crash(),
                status => status,
            })
        },
    ),
    historical(
        "callback-profiling-hangs",
        "Mesa 24.1.1 notes",
        "Profiling in a callback deadlocks",
        |layer| {
            track_callbacks(layer);
            layer.when(|_: &ProfilingInfo| in_callback(), |_| hang());
        },
    ),
];

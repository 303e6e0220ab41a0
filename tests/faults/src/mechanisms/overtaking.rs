//! Breaks the links from a command to earlier ones in its queue.

use std::ptr;

use opencl_sys::*;

use crate::api::*;
use crate::driver;
use crate::layer::{Layer, Shared};
use crate::state::Table;

/// For each hidden queue, the address of the application's queue that it stands in for.
static STANDS_IN_FOR: Table<usize> = Table::new();

/// Lets the in-order commands that `picks` chooses start early. Later commands still wait for them.
pub fn overtake(layer: &mut Layer, picks: impl Fn(&mut dyn Command) -> bool + Shared) {
    detach(layer, move |command| !driver::is_out_of_order(command.order().queue) && picks(command));
}

/// Makes the commands that `picks` chooses wait for nothing but their wait lists.
pub fn detach(layer: &mut Layer, picks: impl Fn(&mut dyn Command) -> bool + Shared) {
    layer.instead_of_commands(move |c| if picks(c) { run_on_hidden_queue(c) } else { c.forward() });
    // Otherwise an event query would give the fault away without any misordering.
    layer.misreport::<EventInfo, Handle>(CL_EVENT_COMMAND_QUEUE, |_, queue| {
        STANDS_IN_FOR.get(queue).map_or(queue, ptr::with_exposed_provenance_mut)
    });
    layer.on_new_queue(|queue| STANDS_IN_FOR.forget(queue));
}

fn run_on_hidden_queue(command: &mut dyn Command) -> cl_int {
    let queue = command.order().queue;
    let (context, device) = (driver::queue_context(queue), driver::queue_device(queue));
    let Some(hidden) = driver::new_queue(context, device, driver::queue_properties(queue)) else {
        return command.forward();
    };
    STANDS_IN_FOR.set(hidden.handle, queue.expose_provenance());
    command.order().queue = hidden.handle;
    match driver::enqueue_sharing_event(command) {
        Ok(event) => {
            Flush { queue: hidden.handle }.forward();
            let mut rejoin = Marker { order: Order::on(queue) };
            rejoin.order.waits.push(event.handle);
            rejoin.forward()
        }
        Err(status) => status,
    }
}

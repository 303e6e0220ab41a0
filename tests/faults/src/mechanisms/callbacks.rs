//! Puts the layer between the driver and the application's event callbacks.

use std::cell::Cell;
use std::ffi::c_void;

use opencl_sys::*;

use crate::api::{Forward, Handle, SetEventCallback};
use crate::layer::Layer;

/// A callback that the application has yet to get.
pub struct Notify {
    function: unsafe extern "C" fn(Handle, cl_int, *mut c_void),
    data: *mut c_void,
    pub event: Handle,
    pub status: cl_int,
}

impl Notify {
    pub fn registered_by(call: &SetEventCallback) -> Option<Self> {
        Some(Self { function: call.notify?, data: call.data, event: call.event, status: call.status })
    }

    pub fn deliver(&self) {
        let outer = IN_CALLBACK.replace(true);
        // SAFETY: the application registered this function with this data.
        unsafe { (self.function)(self.event, self.status, self.data) };
        IN_CALLBACK.set(outer);
    }
}

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside a relayed callback.
pub fn in_callback() -> bool {
    IN_CALLBACK.get()
}

/// Makes [`in_callback`] work, and changes nothing else.
pub fn track_callbacks(layer: &mut Layer) {
    relay_callbacks(layer, |_| {}, |notify| notify.deliver());
}

struct Relay {
    notify: Notify,
    fired: fn(Notify),
}

unsafe extern "C" fn on_fired(event: Handle, status: cl_int, relay: *mut c_void) {
    // SAFETY: `relay_callbacks` leaked this box, and the driver fires a registration once.
    let Relay { notify, fired } = *unsafe { Box::from_raw(relay.cast()) };
    fired(Notify { event, status, ..notify });
}

/// `registering` sees each registration, and `fired` decides what the application then gets.
pub fn relay_callbacks(layer: &mut Layer, registering: fn(&SetEventCallback), fired: fn(Notify)) {
    layer.instead(move |c: &mut SetEventCallback| {
        let Some(notify) = Notify::registered_by(c) else { return c.forward() };
        registering(c);
        let relay = Box::into_raw(Box::new(Relay { notify, fired }));
        let status = SetEventCallback { notify: Some(on_fired), data: relay.cast(), ..*c }.forward();
        if status != CL_SUCCESS {
            // SAFETY: the driver refused the registration, so the box is still ours.
            drop(unsafe { Box::from_raw(relay) });
        }
        status
    });
}

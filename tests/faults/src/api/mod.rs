//! OpenCL calls as structs that a fault can inspect, change and forward.
//!
//! Forwarding is a safe function although a changed argument can make the driver misuse memory: that is what
//! faults are for, and none of these types leaves the crate. Pointer fields are trusted as far as the OpenCL
//! specification obliges the application to make them valid.

#[macro_use]
mod define;
mod calls;
mod commands;
mod order;
mod pointees;

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{cl_command_type, cl_int, cl_uint};

pub use calls::*;
pub use commands::*;
pub use define::Made;
pub use order::Order;
pub use pointees::Grid;

/// Any OpenCL object.
pub type Handle = *mut c_void;
/// An origin, a region or a work size.
pub type Vec3 = [usize; 3];

pub trait Forward {
    /// Makes the call on the real driver, with the arguments as they now are.
    fn forward(&mut self) -> cl_int;
}

/// An entry point that can be hooked.
pub trait Call: Forward + 'static {
    /// Its index in the dispatch table.
    const SLOT: usize;
    /// Points that entry at the hook.
    fn route(table: &mut cl_icd_dispatch);
}

/// An enqueue that takes a wait list and can return an event.
pub trait Command: Forward {
    fn kind(&self) -> cl_command_type;
    fn order(&mut self) -> &mut Order;
}

/// A `clGet*Info` call.
pub trait Query: Call {
    /// A call that writes its answer to `value`.
    fn asking<T>(object: Handle, name: cl_uint, value: *mut T) -> Self;
    /// Changes the answer that the driver has written, if the question was `name`.
    fn rewrite<T>(&mut self, name: cl_uint, change: impl FnOnce(Handle, T) -> T);
}

//! Ways of misbehaving that several faults share.

mod callbacks;
mod overtaking;
mod staging;

use std::{ptr, thread};

use opencl_sys::*;

pub use callbacks::{Notify, in_callback, relay_callbacks, track_callbacks};
pub use overtaking::{detach, overtake};
pub use staging::{Staged, stage_maps};

use crate::api::{FillBuffer, Handle, Order};
use crate::driver;

/// What stands in for memory that a driver has freed or never filled.
pub static GARBAGE: u8 = 0xDD;

/// Raises SIGSEGV the way a driver would, by writing a field of a null object.
pub fn crash() -> ! {
    // SAFETY: the first page is never mapped, so the write traps and changes nothing.
    unsafe { ptr::without_provenance_mut::<u64>(16).write_volatile(0) };
    std::process::abort()
}

/// Blocks for good, using no CPU.
pub fn hang() -> ! {
    loop {
        thread::park();
    }
}

pub fn round_down(value: usize, unit: usize) -> usize {
    value - value.checked_rem(unit).unwrap_or(0)
}

/// A command that ruins a whole buffer.
pub fn garbage_fill(order: Order, buffer: Handle) -> FillBuffer {
    let pattern = ptr::from_ref(&GARBAGE).cast();
    FillBuffer { order, buffer, pattern, pattern_size: 1, offset: 0, size: driver::mem_size(buffer) }
}

/// The row pitch that a rect call means, with zero resolved.
pub fn effective_row_pitch(pitch: usize, region: [usize; 3]) -> usize {
    if pitch == 0 { region[0] } else { pitch }
}

pub fn is_write_map(flags: cl_map_flags) -> bool {
    flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) != 0
}

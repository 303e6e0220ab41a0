//! The allocator of a program that serves as a worker.

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

use super::serve::{OWN_FAULT, exit};

/// Leaves the C heap to the driver, so that the two neither contend for it nor corrupt each other in it.
/// When memory runs out it exits instead of aborting, which would look like a driver's crash.
pub struct Allocator;

fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        let message = b"clshake: out of memory\n";
        // SAFETY: the message is that many bytes, and writing it allocates nothing.
        unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
        exit(OWN_FAULT);
    }
    memory
}

// SAFETY: every call goes to mimalloc unchanged, with its caller's promises.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { MiMalloc.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}

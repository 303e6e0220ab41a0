//! The host memory of traces. Drivers write to it from their own threads, so it is only ever reached
//! through raw addresses.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};

use super::library::Word;

const PAGE: usize = 4096;

pub struct Block {
    address: Word,
    layout: Layout,
}

impl Block {
    /// Page-aligned and uninitialized.
    pub fn new(size: usize) -> Block {
        let layout = Layout::from_size_align(size.max(1), PAGE).expect("sizes are limited by the validator");
        // SAFETY: the size is not zero.
        let address = unsafe { alloc(layout) } as Word;
        if address == 0 {
            handle_alloc_error(layout);
        }
        Block { address, layout }
    }

    pub fn address(&self) -> Word {
        self.address
    }

    pub fn size(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and its owners keep it for as long as a driver may use it.
        unsafe { dealloc(self.address as *mut u8, self.layout) }
    }
}

/// Where in the arena a block goes, if those before it end at `used`, and where it then ends. The slack
/// after each keeps a small overrun from being blamed on a neighbour.
pub fn place(used: usize, size: u32) -> (usize, usize) {
    let start = used.next_multiple_of(if size as usize >= PAGE { PAGE } else { 128 });
    (start, start + size as usize + 64)
}

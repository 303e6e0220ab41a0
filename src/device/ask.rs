//! The calls that are made twice: once for a size, and once for the answer.

use super::library::{Library, Word};
use crate::trace::Api;

/// Asks one object for its properties.
#[derive(Clone, Copy)]
pub struct Asker<'a>(pub &'a Library, pub Api, pub &'a [Word]);

impl Asker<'_> {
    /// Empty where the driver does not know the parameter.
    pub fn bytes(self, parameter: u32) -> Vec<u8> {
        let Asker(library, api, object) = self;
        let ask = |size: usize, value: Word, size_out: Word| {
            // SAFETY: the object came from this library, and each caller below has room for what it asks.
            unsafe {
                library.status(api, &[object, &[parameter as Word, size, value, size_out]].concat()) == 0
            }
        };
        let mut size = 0usize;
        let mut words =
            if ask(0, 0, &raw mut size as Word) { vec![0u64; size.div_ceil(8)] } else { Vec::new() };
        let answered = !words.is_empty() && ask(size, words.as_mut_ptr() as Word, 0);
        if answered { bytemuck::cast_slice(&words)[..size].to_vec() } else { Vec::new() }
    }

    pub fn number(self, parameter: u32) -> u64 {
        self.bytes(parameter).iter().take(8).rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    pub fn words(self, parameter: u32) -> Vec<u64> {
        self.bytes(parameter).as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
    }

    pub fn text(self, parameter: u32) -> String {
        String::from_utf8_lossy(&self.bytes(parameter)).trim_end_matches('\0').trim().to_owned()
    }

    /// Text that is safe to print as part of one line.
    pub fn line(self, parameter: u32) -> String {
        self.text(parameter).replace(char::is_control, " ")
    }
}

/// Calls a function that fills an array, after `leading` arguments.
pub fn list(library: &Library, api: Api, leading: &[Word]) -> Vec<Word> {
    let ask = |entries: usize, array: Word, count_out: Word| {
        // SAFETY: the callers' leading arguments are live handles and plain values, and there is room
        // for `entries` words.
        unsafe { library.status(api, &[leading, &[entries, array, count_out]].concat()) == 0 }
    };
    let mut count = 0u32;
    let mut items = if ask(0, 0, &raw mut count as Word) { vec![0; count as usize] } else { Vec::new() };
    if !items.is_empty() && !ask(items.len(), items.as_mut_ptr() as Word, 0) {
        items.clear();
    }
    items
}

//! The layer's own calls, which go to the layers and the driver below it.

use std::sync::OnceLock;

use super::super::wire::{Function, Word};

pub type Arguments = [Word; 16];

pub static BELOW: OnceLock<Vec<Word>> = OnceLock::new();

/// # Safety
/// `real` is a C function of integers and pointers, for which the arguments are valid.
pub unsafe fn forward(real: Word, arguments: &Arguments) -> Word {
    type W = Word;
    type Any = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
    let &[a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = arguments;
    // SAFETY: each argument takes one word, and a callee ignores the words that it does not declare.
    unsafe { std::mem::transmute::<Word, Any>(real)(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p) }
}

/// # Safety
/// The arguments are valid for the function.
pub unsafe fn call(function: Function, given: &[Word]) -> Word {
    let mut arguments = [0; 16];
    arguments[..given.len()].copy_from_slice(given);
    let real =
        BELOW.get().zip(function.slot()).and_then(|(table, slot)| table.get(slot)).filter(|real| **real != 0);
    // SAFETY: passed on from the caller.
    real.map_or(Word::MAX, |&real| unsafe { forward(real, &arguments) })
}

/// An info function, and the live objects and numbers that come before its parameter.
#[derive(Clone, Copy)]
pub struct Info<'a>(pub Function, pub &'a [Word]);

impl Info<'_> {
    fn ask(self, parameter: Word, size: usize, value: Word, size_out: Word) -> bool {
        // SAFETY: the objects are ones that the program holds, and each caller has room for what it asks.
        unsafe { call(self.0, &[self.1, &[parameter, size, value, size_out]].concat()) as i32 == 0 }
    }

    pub fn number(self, parameter: Word, size: usize) -> Option<Word> {
        let mut value: Word = 0;
        self.ask(parameter, size, &raw mut value as Word, 0).then_some(value)
    }

    pub fn bytes(self, parameter: Word) -> Vec<u8> {
        let mut size = 0;
        self.ask(parameter, 0, 0, &raw mut size as Word);
        let mut bytes = vec![0; size];
        if size == 0 || !self.ask(parameter, size, bytes.as_mut_ptr() as Word, 0) {
            bytes.clear();
        }
        bytes
    }

    /// Without its final NUL.
    pub fn text(self, parameter: Word) -> Vec<u8> {
        let mut bytes = self.bytes(parameter);
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        bytes
    }

    pub fn words(self, parameter: Word) -> Vec<Word> {
        self.bytes(parameter).as_chunks().0.iter().map(|&word| Word::from_ne_bytes(word)).collect()
    }
}

//! The bytes that a host supplies, as a seed or in full.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Blob;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Data {
    /// Bytes that differ with the seed and with their position.
    Noise(u32),
    /// Floats that hold whole numbers from 0 to 255, so that sums are exact everywhere.
    Floats(u32),
    /// These bytes, repeated to the length needed. An empty list gives zeros.
    Bytes(Arc<[u8]>),
    /// The same, for bytes that came from a recorded program.
    Blob(Blob),
}

impl Data {
    /// Writes the first `out.len()` bytes.
    pub fn write_to(&self, out: &mut [u8]) {
        match self {
            Data::Noise(seed) => {
                // One add, shift and xor a word, so that it runs at the speed of memory.
                let mut state = (u64::from(*seed) + 1).wrapping_mul(0xd134_2543_de82_ef95);
                write_words(out, || {
                    state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
                    (state ^ (state >> 29)).to_le_bytes()
                });
            }
            Data::Floats(seed) => {
                let mut state = seed.wrapping_mul(0x2545_f491);
                write_words(out, || {
                    state = state.wrapping_add(0x9e37_79b9);
                    f32::from((state >> 24) as u8).to_le_bytes()
                });
            }
            Data::Bytes(bytes) => repeat(out, bytes),
            Data::Blob(bytes) => repeat(out, bytes),
        }
    }

    pub fn to_vec(&self, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        self.write_to(&mut bytes);
        bytes
    }
}

fn repeat(out: &mut [u8], bytes: &[u8]) {
    match bytes {
        [] => out.fill(0),
        &[byte] => out.fill(byte),
        _ => out.chunks_mut(bytes.len()).for_each(|part| part.copy_from_slice(&bytes[..part.len()])),
    }
}

fn write_words<const N: usize>(out: &mut [u8], mut next: impl FnMut() -> [u8; N]) {
    let (words, rest) = out.as_chunks_mut::<N>();
    words.iter_mut().for_each(|word| *word = next());
    rest.copy_from_slice(&next()[..rest.len()]);
}

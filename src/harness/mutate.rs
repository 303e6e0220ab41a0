//! Mutations at the level of moves, which keep the rest of an input in step.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::generate::MOVE_BYTES;

/// Inserts, repeats, redraws or removes a run of moves among the first `size` bytes of `data`, and gives
/// the new size. `data` must have room for two moves.
pub fn mutate_moves(data: &mut [u8], size: usize, seed: u32) -> usize {
    let mut rng = ChaCha8Rng::seed_from_u64(seed.into());
    let mut moves = data[..size].as_chunks::<MOVE_BYTES>().0.to_vec();
    let mut below = |limit: usize| rng.next_u32() as usize % limit;
    let (start, length, kind) = (below(moves.len() + 1), 1 << below(5), below(5));
    let run = start..moves.len().min(start + length);
    let fresh: Vec<_> = (0..length).map(|_| rng.next_u64().to_le_bytes()).collect();
    match kind {
        0 if !run.is_empty() && run.len() < moves.len() => drop(moves.drain(run)),
        1 if !run.is_empty() => drop(moves.splice(start..start, moves[run].to_vec())),
        2 => drop(moves.splice(run, fresh)),
        // A new mix, with the same moves.
        3 if !moves.is_empty() => moves[0] = fresh[0],
        _ => drop(moves.splice(start..start, fresh)),
    }
    moves.truncate(data.len() / MOVE_BYTES);
    data[..moves.len() * MOVE_BYTES].copy_from_slice(moves.as_flattened());
    moves.len() * MOVE_BYTES
}

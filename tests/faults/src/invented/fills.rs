//! Wrong patterns and ranges in buffer fills.

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("fill-pattern-holds-64-bytes", "A 128-byte pattern repeats its first half", |layer| {
        layer.when(|c: &FillBuffer| c.pattern_size == 128, |c| c.pattern_size = 64)
    }),
    invented("fill-swaps-pattern-words", "An 8-byte pattern at an odd element swaps its halves", |layer| {
        layer.instead(|c: &mut FillBuffer| match (c.pattern_size, c.offset % 16) {
            (8, 8) => c.forward_with_pattern(|pattern| pattern.rotate_left(4)),
            _ => c.forward(),
        })
    }),
    invented("fill-takes-memset-wrongly", "A pattern whose ends are equal is treated as one byte", |layer| {
        layer.instead(|c: &mut FillBuffer| {
            c.forward_with_pattern(|pattern| {
                if pattern.first() == pattern.last() {
                    pattern.fill(pattern[0]);
                }
            })
        })
    }),
    invented("large-fill-drops-remainder", "A fill over 4 KiB rounds its size down to 256", |layer| {
        layer.when(|c: &FillBuffer| c.size > 4 * KIB, |c| c.size = round_down(c.size, 256))
    }),
    invented("byte-fill-aligns-start", "A one-byte fill starts at the word below its offset", |layer| {
        layer.when(
            |c: &FillBuffer| c.pattern_size == 1,
            |c| (c.offset, c.size) = (round_down(c.offset, 4), c.size.saturating_add(c.offset % 4)),
        )
    }),
    invented("fill-keeps-stale-pattern", "A wide pattern stays cached for the buffer's next fill", |layer| {
        static CACHED: Table<Vec<u8>> = Table::new();
        layer.instead(|c: &mut FillBuffer| {
            let buffer = c.buffer;
            c.forward_with_pattern(|pattern| match CACHED.replace(buffer, pattern.to_vec()) {
                Some(stale) if stale.len() == pattern.len() && stale.len() > 4 => {
                    pattern.copy_from_slice(&stale)
                }
                _ => {}
            })
        });
        layer.before(|c: &mut ReleaseMem| CACHED.forget(c.mem));
    }),
    invented("single-element-fill-crashes", "A fill of exactly one wide pattern crashes", |layer| {
        layer.when(|c: &FillBuffer| c.pattern_size >= 32 && c.size == c.pattern_size, |_| crash())
    }),
];

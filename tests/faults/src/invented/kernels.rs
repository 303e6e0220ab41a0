//! Wrong index spaces and arguments in kernel launches.

use std::collections::BTreeMap;

use super::invented;
use crate::prelude::*;

pub const FAULTS: &[Fault] = &[
    invented("launch-ignores-z-offset", "The third global offset is ignored", |layer| {
        reshape(layer, |grid| grid.offset[2] = 0)
    }),
    invented("launch-offset-is-32-bit", "Global offsets are truncated to 32 bits", |layer| {
        reshape(layer, |grid| grid.offset = grid.offset.map(|offset| offset as u32 as usize))
    }),
    invented("launch-aligns-offset-to-group", "The x offset is rounded down to the local size", |layer| {
        reshape(layer, |grid| {
            grid.offset[0] = round_down(grid.offset[0], grid.local.map_or(1, |local| local[0]))
        })
    }),
    invented(
        "automatic-groups-drop-remainder",
        "With no local size, x over 64 is rounded down to 8",
        |layer| {
            reshape(layer, |grid| {
                if grid.local.is_none() && grid.global[0] > 64 {
                    grid.global[0] = round_down(grid.global[0], 8);
                }
            })
        },
    ),
    invented("launch-flattens-groups", "A 2D or 3D launch uses a local height of 1", |layer| {
        reshape(layer, |grid| grid.local = grid.local.map(|[x, _, z]| [x, 1, z]))
    }),
    invented(
        "launch-drops-unit-dimension",
        "A last dimension of size 1 is dropped, with its offset",
        |layer| {
            reshape(layer, |grid| {
                if grid.dims > 1 && grid.global[grid.dims as usize - 1] == 1 {
                    grid.dims -= 1;
                }
            })
        },
    ),
    invented("launch-holds-65535-groups", "At most 65,535 groups run along x", |layer| {
        reshape(layer, |grid| {
            if let Some([x, ..]) = grid.local {
                grid.global[0] = grid.global[0].min(x.saturating_mul(65_535));
            }
        })
    }),
    invented("launch-repeats-flaky", "1 in 100 launches runs twice", |layer| {
        layer.when(|_: &Launch| one_in(100), |c| c.order.run_first(c.clone()))
    }),
    invented("short-argument-loses-high-byte", "A 2-byte argument keeps only its first byte", |layer| {
        truncate_arguments(layer, |c| (c.size == 2).then_some(1))
    }),
    invented("wide-argument-holds-16-bytes", "A by-value argument keeps only 16 bytes", |layer| {
        truncate_arguments(layer, |_| Some(16))
    }),
    invented("ninth-argument-is-zero", "By-value arguments beyond the eighth are zero", |layer| {
        truncate_arguments(layer, |c| (c.index >= 8).then_some(0))
    }),
    invented("local-argument-is-halved", "A local argument over 256 bytes gets half its size", |layer| {
        layer.when(|c: &SetKernelArg| c.value.is_null() && c.size > 256, |c| c.size /= 2)
    }),
    invented(
        "argument-compared-by-first-byte",
        "A new value with the old one's first byte is ignored",
        |layer| keep_stale_arguments(layer, |old, new| old[0] == new[0]),
    ),
    invented("argument-update-flaky", "1 in 50 changes of a by-value argument is ignored", |layer| {
        keep_stale_arguments(layer, |_, _| one_in(50))
    }),
    invented("clone-gets-first-arguments", "A clone gets the first value that each argument had", |layer| {
        layer.after(|c: &mut SetKernelArg| {
            let value = c.plain_value();
            if !value.is_empty() {
                ARGUMENTS.update(c.kernel, |arguments| _ = arguments.entry(c.index).or_insert(value));
            }
        });
        layer.before(|c: &mut ReleaseKernel| ARGUMENTS.forget(c.kernel));
        layer.after(|c: &mut CloneKernel| {
            for (index, bytes) in ARGUMENTS.get(c.kernel).unwrap_or_default() {
                SetKernelArg {
                    kernel: c.made.handle,
                    index,
                    size: bytes.len(),
                    value: bytes.as_ptr().cast(),
                }
                .forward();
            }
        });
    }),
];

fn reshape(layer: &mut Layer, change: fn(&mut Grid)) {
    layer.instead(move |c: &mut Launch| c.forward_with_grid(change));
}

/// Zeroes a by-value argument past the number of bytes that `kept` gives.
fn truncate_arguments(layer: &mut Layer, kept: fn(&SetKernelArg) -> Option<usize>) {
    layer.instead(move |c: &mut SetKernelArg| match kept(c) {
        Some(kept) => c.forward_with_value(|bytes| bytes.iter_mut().skip(kept).for_each(|byte| *byte = 0)),
        None => c.forward(),
    });
}

/// Each kernel's by-value arguments, by index. Handles are left out, as a stale one may have been freed.
static ARGUMENTS: Table<BTreeMap<cl_uint, Vec<u8>>> = Table::new();

/// Leaves the old value in place if `ignored` says so, given the old and the new bytes.
fn keep_stale_arguments(layer: &mut Layer, ignored: fn(&[u8], &[u8]) -> bool) {
    layer.instead(move |c: &mut SetKernelArg| {
        let (kernel, index) = (c.kernel, c.index);
        c.forward_with_value(|new| {
            ARGUMENTS.update(kernel, |arguments| match arguments.get(&index) {
                Some(old) if old.len() == new.len() && ignored(old, new) => new.copy_from_slice(old),
                _ => drop(arguments.insert(index, new.to_vec())),
            })
        })
    });
    layer.before(|c: &mut ReleaseKernel| ARGUMENTS.forget(c.kernel));
}

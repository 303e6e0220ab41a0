//! The exact twin of each kernel in `kernels/`.

use super::memory::Memory;
use crate::trace::{Data, Format, Function, NdRange};
use crate::validate::{Bound, Launch};

/// Copies of the arrays that a launch reads, by argument.
pub type Inputs = [Vec<u8>; 5];

pub fn run(launch: &Launch, memory: &mut Memory, inputs: &mut Inputs) {
    let Launch { function, range, arguments } = launch;
    let Some(target) = arguments[0].region() else { return };
    // One unknown input byte makes the whole output unknown, which is simple and never wrong.
    let mut unknown = function.reads_target() && memory.has_unknown(target);
    for (argument, input) in arguments.iter().zip(inputs.iter_mut()).skip(1) {
        input.clear();
        if let Some(region) = argument.region() {
            unknown |= memory.has_unknown(region);
            memory.gather(region, input);
        }
    }
    let value = |index: usize| if let Bound::Value(words) = arguments[index] { words } else { [0; 4] };
    let format =
        |index: usize| if let Bound::Pixels(_, format) = arguments[index] { format } else { Format::RGBA8 };
    let mut exact = true;
    memory.produce(target, unknown, |out| match function {
        Function::Blend => blend(range, out, &inputs[1], value(2)[0]),
        Function::Stamp => stamp(range, out, [value(1), value(2), value(3), value(4)]),
        Function::Mirror => mirror(range, out, word(&inputs[3].as_chunks().0[0])),
        Function::Churn => churn(range, out, std::array::from_fn(|index| value(index + 1))),
        Function::Spread => spread(range, out, value(3)[0], weighted(value(4))),
        Function::AddFloat4 => {
            exact = add(out, |index, _| [float(&inputs[1], index), float(&inputs[2], index)])
        }
        Function::Accumulate => exact = add(out, |_, total| [total, f32::from_bits(value(1)[0])]),
        Function::WriteId => each_item(range, out.as_chunks_mut().0, |x, _, out| *out = x.to_le_bytes()),
        Function::Load(_) => load(out, &inputs[1], format(1)),
        Function::Store(_) => store(range, out, format(0), value(2)[0], value(3)[0]),
    });
    if !exact {
        memory.mark(target, true);
    }
}

fn word(bytes: &[u8; 4]) -> u32 {
    u32::from_le_bytes(*bytes)
}

fn float(bytes: &[u8], index: usize) -> f32 {
    f32::from_le_bytes(bytes.as_chunks().0[index])
}

/// Calls `visit` with each work-item's first global id, `signature()` and element.
fn each_item<T>(range: &NdRange, elements: &mut [T], mut visit: impl FnMut(u32, u32, &mut T)) {
    let ([width, height, _], [left, top, front]) =
        (range.global, range.offset.unwrap_or([0; 3]).map(|offset| offset as u32));
    for (row, elements) in elements.chunks_mut(width as usize).enumerate() {
        let (y, z) = (top.wrapping_add(row as u32 % height), front.wrapping_add(row as u32 / height));
        let base = y
            .wrapping_mul(0x101)
            .wrapping_add(z.wrapping_mul(0x10001))
            .wrapping_add(u32::from(range.dimensions) << 28);
        for (column, element) in elements.iter_mut().enumerate() {
            let x = left.wrapping_add(column as u32);
            visit(x, base.wrapping_add(x), element);
        }
    }
}

fn blend(range: &NdRange, target: &mut [u8], source: &[u8], salt: u32) {
    let (target, source) = (target.as_chunks_mut().0, source.as_chunks().0);
    let salt = if source.is_empty() { salt.wrapping_add(0x9e37) } else { salt };
    each_item(range, target, |_, signature, out| {
        *out = word(out).wrapping_mul(5).wrapping_add(salt).wrapping_add(signature).to_le_bytes();
    });
    for (out, added) in target.iter_mut().zip(source) {
        *out = word(out).wrapping_add(word(added)).to_le_bytes();
    }
}

fn weighted(values: impl IntoIterator<Item = u32>) -> u32 {
    let weights = [1u32, 3, 5, 7, 11, 13, 17, 19, 23];
    values
        .into_iter()
        .zip(weights)
        .fold(0, |sum, (value, weight)| sum.wrapping_add(value.wrapping_mul(weight)))
}

fn stamp(range: &NdRange, target: &mut [u8], [a, b, c, d]: [[u32; 4]; 4]) {
    let group = weighted(range.local.unwrap_or([1; 3]));
    let key = weighted([a[0], b[0], c[0], c[1]].into_iter().chain(d)).wrapping_add(group);
    each_item(range, target, |_, signature, out| {
        let word = key.wrapping_add(signature);
        *out = (word ^ word >> 8 ^ word >> 16 ^ word >> 24) as u8;
    });
}

fn mirror(range: &NdRange, target: &mut [u8], bias: u32) {
    let target = target.as_chunks_mut().0;
    each_item(range, target, |_, signature, out| {
        *out = word(out).wrapping_mul(3).wrapping_add(signature).wrapping_add(bias).to_le_bytes();
    });
    target.chunks_mut(range.local.map_or(1, |local| local[0] as usize)).for_each(<[_]>::reverse);
}

fn churn(range: &NdRange, target: &mut [u8], values: [[u32; 4]; 9]) {
    let [words @ .., [x, y, z, _], [rounds, ..], [seed, ..]] = values;
    let mut wide = [0u32; 16];
    Data::Noise(seed).write_to(bytemuck::bytes_of_mut(&mut wide));
    let weight = |at: usize| [1, 3][at / 8] * [1, 5][at / 4 % 2] * [1, 7, 11, 13][at % 4];
    let narrow = weighted(words.iter().map(|word| word[0]).chain([x, y, z]));
    let key = (0..16).fold(narrow, |key, at| key.wrapping_add(wide[at].wrapping_mul(weight(at))));
    let left = range.offset.map_or(0, |offset| offset[0]);
    each_item(range, target.as_chunks_mut().0, |low, signature, out| {
        let high = (left >> 32) as u32 + u32::from(low < left as u32);
        let start = key.wrapping_add(signature).wrapping_add(high.wrapping_mul(29));
        let round = |word: u32, _| (word ^ word >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(1);
        *out = (0..rounds).fold(start, round).to_le_bytes();
    });
}

fn spread(range: &NdRange, target: &mut [u8], words: u32, start: u32) {
    each_item(range, target.as_chunks_mut().0, |_, signature, out| {
        let term = |at: u32| signature.wrapping_add(at).wrapping_add((!(words - 1 - at)).wrapping_mul(5));
        *out = (0..words).fold(start, |sum, at| sum.wrapping_mul(3).wrapping_add(term(at))).to_le_bytes();
    });
}

/// Sums pairs of floats. Gives whether all were small whole numbers, for which the sum is exact (KER-9).
fn add(target: &mut [u8], operands: impl Fn(usize, f32) -> [f32; 2]) -> bool {
    let mut exact = true;
    for (index, out) in target.as_chunks_mut().0.iter_mut().enumerate() {
        let [a, b] = operands(index, f32::from_le_bytes(*out));
        exact &= [a, b]
            .iter()
            .all(|value| value.abs() < 1e6 && value.to_bits() == (*value as i32 as f32).to_bits());
        *out = (a + b).to_le_bytes();
    }
    exact
}

fn load(target: &mut [u8], pixels: &[u8], format: Format) {
    for (out, pixel) in target.as_chunks_mut().0.iter_mut().zip(pixels.chunks(format.pixel_bytes() as usize))
    {
        *out = weighted(format.unpack(pixel)).to_le_bytes();
    }
}

fn store(range: &NdRange, target: &mut [u8], format: Format, salt: u32, mask: u32) {
    let mut pixels: Vec<&mut [u8]> = target.chunks_mut(format.pixel_bytes() as usize).collect();
    each_item(range, &mut pixels, |_, signature, pixel| {
        for (stored, &channel) in pixel.chunks_mut(format.1.bytes() as usize).zip(format.channels()) {
            let value = salt.wrapping_add(signature.wrapping_mul(7)).wrapping_add(51 * channel as u32) & mask;
            stored.copy_from_slice(&value.to_le_bytes()[..stored.len()]);
        }
    });
}

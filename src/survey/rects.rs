//! Random boxes in a cube of floats, read, written and copied, with 3D kernels in between.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::Scenario;
use super::script::Script;
use crate::trace::{Argument, Command, Data, Function, Id, NdRange, Place, Scalar, Trace, TransferCall};

const SIDE: u32 = 16;
const BYTES: u32 = 4 * SIDE.pow(3);
const BOXES: u32 = 220;

pub fn scenarios() -> [Scenario; 3] {
    [
        ("reads", TransferCall::ReadBufferRect),
        ("writes", TransferCall::WriteBufferRect),
        ("copies", TransferCall::CopyBufferRect),
    ]
    .map(|(name, call)| Scenario::new(format!("{BOXES} rect {name} in a cube"), [trace(call)]))
}

fn trace(call: TransferCall) -> Trace {
    let (mut script, mut rng) = (Script::default(), ChaCha8Rng::seed_from_u64(call as u64));
    let queue = script.queue(false);
    let [cube, other] = [1, 2].map(|seed| script.buffer_of(BYTES, Data::Floats(seed)));
    let kernel =
        script.kernel(Function::Accumulate, &[Argument::Memory(cube), Argument::Value(Scalar::Float(1))]);
    let range = NdRange { dimensions: 3, global: [SIDE; 3], offset: None, local: Some([4; 3]) };
    for round in 0..BOXES {
        let sides = [(); 3].map(|()| 1 + rng.next_u32() % SIDE);
        let mut place = |memory: Id| {
            let [x, y, z] = sides.map(|side| rng.next_u32() % (SIDE - side + 1));
            Place {
                memory,
                offset: 0,
                origin: [4 * x, y, z],
                row_pitch: 4 * SIDE,
                slice_pitch: 4 * SIDE * SIDE,
            }
        };
        let (from, to) = match call {
            TransferCall::ReadBufferRect => (place(cube), place(script.noise(BYTES))),
            TransferCall::WriteBufferRect => (place(script.host(BYTES, Data::Floats(round))), place(cube)),
            _ => (place(cube), place(other)),
        };
        script.enqueue(queue, Command::Launch { kernel, range }, &[]);
        script.enqueue(
            queue,
            Command::Transfer { call, from, to, region: [4 * sides[0], sides[1], sides[2]] },
            &[],
        );
        // The whole destination is checked, inside the box and outside.
        if call != TransferCall::ReadBufferRect {
            let read = script.read_all(to.memory, BYTES);
            script.enqueue(queue, read, &[]);
        }
    }
    script.trace
}

use clshake::generate::Options;
use clshake::model::{Model, provenance};
use clshake::trace::{Op, Strided};
use clshake::validate::{Plan, validate};
use enumset::EnumSet;
use proptest::prelude::*;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::support::{generator, seeded, trace};

/// For each check, its bytes, with `None` for unknown ones.
fn checked(plan: &Plan, model: &Model) -> Vec<Vec<Option<u8>>> {
    let expectations = plan
        .steps()
        .filter(|(_, step)| matches!(step.op, Op::Check { .. }))
        .map(|(index, _)| model.expected(index));
    expectations
        .map(|expected| {
            (0..expected.bytes.len()).map(|at| expected.is_known(at).then_some(expected.bytes[at])).collect()
        })
        .collect()
}

#[test]
fn every_legal_order_gives_the_same_checked_bytes() {
    let generator = generator(Options { grey: EnumSet::all(), ..Options::default() });
    let (mut rng, mut model, mut reordered) = (ChaCha8Rng::seed_from_u64(1), Model::default(), 0);
    for number in 0..400 {
        let trace = generator.numbered(5, number);
        let plan = validate(&trace).unwrap();
        let reference = checked(&plan, &Model::of(&plan));
        for round in 0..12 {
            // Uniform choices stay near file order, so most rounds favour one end of the ready list.
            let schedule = plan.random_schedule(|ready| {
                if rng.next_u32() % 4 < round % 4 {
                    (ready - 1) * (round as usize / 4 % 2)
                } else {
                    rng.next_u32() as usize % ready
                }
            });
            reordered += usize::from(!schedule.iter().copied().eq(plan.schedule()));
            model.run_in_order(&plan, schedule.into_iter());
            assert!(checked(&plan, &model) == reference, "trace {number}, round {round}");
        }
    }
    assert!(reordered > 4000);
}

#[test]
fn unknown_bytes_travel_with_copies_and_each_byte_has_its_source() {
    let trace = trace(
        "Queue(id: 2); Buffer(id: 3, size: 8); Host(id: 4, size: 8, data: Bytes([9]));
         Enqueue(queue: 2, command: Fill(to: (memory: 3, offset: 2), region: (4, 1, 1), pattern: Bytes([1, 2]), pattern_size: 2));
         Enqueue(queue: 2, command: Transfer(call: ReadBufferRect, from: (memory: 3, origin: (1, 0, 0), row_pitch: 3),
             to: (memory: 4, row_pitch: 4), region: (2, 2, 1)));
         Finish(2); Check(memory: 4)",
    );
    let plan = validate(&trace).unwrap();
    assert_eq!(
        checked(&plan, &Model::of(&plan)),
        [[None, Some(1), Some(9), Some(9), Some(1), Some(2), Some(9), Some(9)]]
    );
    assert_eq!((provenance(&plan, 6, 5), provenance(&plan, 6, 2)), (vec![4, 3], vec![2]));
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn boxes_that_are_called_disjoint_share_no_byte(region in [1..5u32, 1..4, 1..3], padding in [0..6u32, 0..4], origins in [[0..12u32, 0..4, 0..2], [0..12u32, 0..4, 0..2]]) {
        let row = region[0] + padding[0];
        let [a, b] = origins.map(|origin| Strided::new(region, 1, row, row * (region[1] + padding[1])).at(origin, 1));
        let shares = (0..a.bytes()).any(|position| b.position_of(a.offset_of(position)).is_some());
        prop_assert!(!(shares && a.surely_disjoint(&b)));
        prop_assert!(a.spans_overlap(&b) || a.surely_disjoint(&b));
    }
}

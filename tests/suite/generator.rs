use std::collections::BTreeSet;

use arbitrary::Unstructured;
use clshake::campaign::Pairing;
use clshake::generate::{Feature, Generator, Grey, MOVE_BYTES, Options, seeded_input};
use clshake::lower::api_of;
use clshake::profile::{Capability, Profile};
use clshake::rule::Rule;
use clshake::trace::{Flaw, Op, Trace};
use clshake::trigger::{Fact, Facts, facts};
use clshake::validate::validate;
use enumset::EnumSet;
use proptest::prelude::*;
use strum::{VariantArray, VariantNames};

use crate::support::{generator, seeded};

#[track_caller]
fn assert_strictly_legal(trace: &Trace, profile: &Profile, name: &dyn std::fmt::Display) {
    let plan = validate(trace).unwrap_or_else(|violation| panic!("{name}: {violation}"));
    assert_eq!((plan.grey, profile.lacks(&plan.needs)), (EnumSet::new(), None), "{name}");
}

/// Set `CLSHAKE_TEST_TRACES` for a longer run.
#[test]
fn generated_traces_are_legal_and_fit_their_device() {
    let count = std::env::var("CLSHAKE_TEST_TRACES").map_or(20_000, |count| count.parse().unwrap());
    let old = Profile { capabilities: Capability::Kernels | Capability::OutOfOrder, ..Profile::portable() };
    for (profile, count) in [(Profile::complete(), count), (old, count / 4)] {
        let generator = Generator::new(&Options::default(), &profile);
        (0..count)
            .for_each(|number| assert_strictly_legal(&generator.numbered(7, number), &profile, &number));
    }
}

#[test]
fn empty_and_constant_inputs_are_legal() {
    let generator = Generator::new(&Options::default(), &Profile::complete());
    for (byte, length) in (0..=255).flat_map(|byte| [0, 1, 9, 64, 4096].map(|length| (byte, length))) {
        let trace = generator.generate(&mut Unstructured::new(&vec![byte; length]));
        assert_strictly_legal(&trace, &Profile::complete(), &format!("{length} bytes of {byte}"));
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    /// libFuzzer repeats a few moves many times, which a seed never does.
    #[test]
    fn any_options_and_repetitive_input_give_a_legal_trace(
        features: u32,
        max_bytes in prop_oneof![1..20u32, 1..5000u32, Just(Options::MAX_BYTES)],
        moves in prop::collection::vec(any::<u64>(), 1..8),
        repeats in 1..200usize,
    ) {
        let options = Options { features: EnumSet::from_u32_truncated(features), max_bytes, ..Options::default() };
        let input: Vec<u8> = moves.repeat(repeats).into_iter().flat_map(u64::to_le_bytes).collect();
        let trace = Generator::new(&options, &Profile::complete()).generate(&mut Unstructured::new(&input));
        assert_strictly_legal(&trace, &Profile::complete(), &"the trace");
        prop_assert!(validate(&trace).unwrap().needs.object_bytes <= max_bytes);
    }
}

#[test]
fn each_grey_option_enters_its_own_area_and_no_other() {
    let areas = [
        (Grey::FailedEvents, Rule::G4),
        (Grey::DisjointWrites, Rule::G7),
        (Grey::TightRects, Rule::G9),
        (Grey::Overtaking, Rule::G3),
        (Grey::LateHostWrites, Rule::G16),
        (Grey::LateFlush, Rule::G2),
    ];
    let entered = |grey: EnumSet<Grey>| {
        let generator = generator(Options { grey, ..Options::default() });
        (0..3000)
            .flat_map(|number| {
                validate(&generator.numbered(1, number))
                    .unwrap_or_else(|violation| panic!("{grey:?} {number}: {violation}"))
                    .grey
            })
            .collect::<EnumSet<_>>()
    };
    areas.iter().for_each(|&(grey, rule)| assert_eq!(entered(grey.into()), EnumSet::only(rule)));
    assert_eq!(entered(EnumSet::all()), areas.iter().map(|&(_, rule)| rule).collect::<EnumSet<_>>());
}

#[test]
fn every_step_flaw_fact_and_allowed_pairing_is_generated() {
    let generator = Generator::new(&Options::default(), &Profile::complete());
    let (mut steps, mut flaws, mut seen, mut pairings) =
        (BTreeSet::new(), Vec::new(), Facts::new(), BTreeSet::new());
    for trace in (0..12_000).map(|number| generator.numbered(3, number)) {
        let plan = validate(&trace).unwrap();
        for (index, step) in trace.steps.iter().enumerate() {
            steps.insert(<&str>::from(&step.op));
            flaws.extend(if let Op::Invalid(flaw, _) = step.op { Some(flaw) } else { None });
            seen |= facts(&plan, index);
            pairings.extend(Pairing::of(&plan, index).take_while(|_| !matches!(step.op, Op::Invalid(..))));
        }
    }
    let only_recorded = ["ForeignProgram", "ForeignKernel", "SetBytes", "Sampler", "Saw", "Unrecorded"];
    steps.extend(only_recorded);
    assert_eq!(steps, Op::VARIANTS.iter().copied().collect());
    assert_eq!(Flaw::VARIANTS.iter().find(|flaw| !flaws.contains(flaw)), None);
    assert_eq!(seen.complement(), Facts::only(Fact::Failed));
    let allowed = Pairing::allowed(&Profile::complete(), &Options::default()).into_iter().collect();
    assert_eq!(pairings.symmetric_difference(&allowed).collect::<Vec<_>>(), Vec::<&Pairing>::new());
}

#[test]
fn a_feature_that_is_off_makes_none_of_its_calls() {
    let telltales = [
        (Feature::Write, "Write"),
        (Feature::Fill, "Fill"),
        (Feature::Rect, "Rect"),
        (Feature::Map, "Map"),
        (Feature::Migrate, "Migrate"),
        (Feature::Kernels, "Kernel"),
        (Feature::Barriers, "Barrier"),
        (Feature::Markers, "Marker"),
        (Feature::SubBuffers, "SubBuffer"),
        (Feature::UserEvents, "UserEvent"),
        (Feature::Images, "Image"),
        (Feature::Callbacks, "Callback"),
        (Feature::Svm, "SVM"),
        (Feature::CommandBuffers, "KHR"),
    ];
    for (feature, telltale) in telltales {
        let generator = generator(Options::default().selecting(&[], &[feature]));
        for trace in (0..600).map(|number| generator.numbered(1, number)) {
            let plan = validate(&trace).unwrap();
            let call = (0..plan.step_count())
                .filter_map(|step| api_of(&plan, step))
                .find(|api| api.name().contains(telltale));
            assert_eq!(call, None, "without {feature}");
        }
    }
}

#[test]
fn changing_a_move_leaves_the_steps_before_it_alone() {
    let generator = generator(Options::default());
    for number in 0..200 {
        let input = seeded_input(1, number);
        let kept = input.len() / MOVE_BYTES / 2 * MOVE_BYTES;
        let mut changed = input.clone();
        changed[kept] ^= 1;
        let [before, after, head] = [&input[..], &changed, &input[..kept]]
            .map(|bytes| generator.generate(&mut Unstructured::new(bytes)).steps);
        let shared =
            |other: &[_]| before.iter().zip(other).take_while(|(ours, theirs)| ours == theirs).count();
        // The shorter trace parts from the others where it closes, which may be a few steps late.
        assert!(
            shared(&after) + 12 >= shared(&head).min(before.len()) && shared(&after) > 2,
            "trace {number}"
        );
    }
}

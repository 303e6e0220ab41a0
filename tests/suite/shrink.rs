//! The shrinker and steering, against made-up failures and no device.

use clshake::edit;
use clshake::finding::Known;
use clshake::generate::Options;
use clshake::minimize::{Answer, shrink};
use clshake::model::Model;
use clshake::trace::{Api, Flaw, Op, Trace};
use clshake::trigger::{Calls, Fact, Facts, Pattern, Steering, Trigger, learn, title};
use clshake::validate::{Plan, validate};
use clshake::verdict::{Divergence, Symptom};
use enumset::EnumSet;

use crate::support::{generator, repository, trace};

fn trigger(call: Api, facts: Facts) -> Trigger {
    Trigger { key: Pattern { call: Some(call), subject: None, flaw: None, facts }, company: Vec::new() }
}

fn fires(trigger: &Trigger, plan: &Plan) -> Option<usize> {
    trigger.find(&Calls::of(plan)).first().copied()
}

fn traces() -> impl Iterator<Item = Trace> {
    let generator = generator(Options::default());
    (0..).map(move |number| generator.numbered(11, number))
}

#[test]
fn failures_shrink_to_their_cause_through_legal_candidates() {
    let cases = [
        (
            trigger(Api::clEnqueueCopyBufferRect, Fact::IntoSubBuffer.into()),
            1,
            "clEnqueueCopyBufferRect into a sub-buffer crashes",
        ),
        (
            trigger(Api::clEnqueueFillImage, Fact::Image1dBuffer.into()),
            1,
            "clEnqueueFillImage on a 1D buffer image crashes",
        ),
        (
            trigger(Api::clEnqueueFillBuffer, Fact::Pattern16 | Fact::Offset),
            1,
            "clEnqueueFillBuffer with a pattern of 16 bytes or more at an offset crashes",
        ),
        (
            trigger(Api::clReleaseMemObject, Fact::SubBuffer | Fact::InFlight),
            1,
            "clReleaseMemObject of a sub-buffer while commands use it crashes",
        ),
    ];
    for (bug, commands, expected_title) in cases {
        let failing = traces().filter_map(|trace| Some((fires(&bug, &validate(&trace).unwrap())?, trace)));
        for (step, trace) in failing.take(6) {
            let mut test = |candidate: &Trace| {
                let plan = validate(candidate).expect("every candidate is defined");
                assert_eq!(plan.grey, EnumSet::new());
                fires(&bug, &plan)
                    .filter(|&step| !matches!(plan.step(step).op, Op::Record { .. }))
                    .map_or(Answer::Passes, Answer::Fails)
            };
            if test(&trace) == Answer::Passes {
                continue;
            }
            let shrunk = shrink(trace, step, &mut test);
            let plan = validate(&shrunk).unwrap();
            let listing = clshake::report::listing(&plan, None);
            assert_eq!(shrunk.commands(), commands, "{listing}");
            let crash = Divergence::new(
                fires(&bug, &plan).unwrap(),
                Symptom::Crash { cause: "SIGSEGV".into() },
                "",
                "",
            );
            let learned = learn(&plan, &crash, &mut |varied| test(varied) != Answer::Passes).unwrap();
            assert_eq!(title(Some(&learned.key), &crash.symptom), expected_title, "{listing}");
        }
    }
}

#[test]
fn a_shrink_that_is_stopped_keeps_its_best() {
    let (trace, mut offered) = (traces().next().unwrap(), Vec::new());
    let shrunk = shrink(trace.clone(), trace.steps.len() / 2, &mut |candidate| {
        offered.push(candidate.clone());
        if offered.len() == 1 { Answer::Fails(0) } else { Answer::Stop }
    });
    assert_eq!((offered.len(), &shrunk), (2, &offered[0]));
}

#[test]
fn steering_removes_the_trigger_and_little_else() {
    let bugs = [
        trigger(Api::clEnqueueCopyBufferRect, Fact::IntoSubBuffer.into()),
        trigger(Api::clEnqueueBarrierWithWaitList, Fact::OutOfOrder.into()),
        trigger(Api::clEnqueueMapBuffer, Fact::MapWrite.into()),
    ];
    for bug in bugs {
        let steering = Steering(vec![(0, bug.clone())]);
        let (mut steered, mut before, mut after) = (0, 0, 0);
        for trace in traces().take(500) {
            before += trace.commands();
            let check = |plan: &Plan| {
                assert_eq!((fires(&bug, plan), plan.grey), (None, EnumSet::new()));
                plan.trace.commands()
            };
            after += steering.plan(trace, |_| steered += 1).unwrap().as_ref().map_or(0, check);
        }
        assert!(
            steered > 10 && after * 100 > before * 90,
            "{}: {steered} steered, {after} of {before} commands kept",
            bug.key
        );
    }
}

#[test]
fn a_serialized_trace_has_no_order_left_to_lose_and_the_same_answers() {
    let answers = |plan: &Plan| {
        let model = Model::of(plan);
        let checks = plan
            .steps()
            .filter(|(_, step)| matches!(step.op, Op::Check { .. }))
            .map(|(index, _)| model.expected(index));
        let mut known: Vec<Vec<u8>> = checks
            .map(|expected| {
                expected.known_runs().into_iter().flat_map(|run| expected.bytes[run].to_vec()).collect()
            })
            .collect();
        known.sort();
        known
    };
    for trace in traces().take(200) {
        let plan = validate(&trace).unwrap();
        let serialized = edit::serialized(&plan).unwrap();
        let serial_plan = validate(&serialized).unwrap();
        let commands: Vec<usize> = (0..serialized.steps.len())
            .filter(|&step| matches!(serialized.steps[step].op, Op::Enqueue(_)))
            .collect();
        assert!(commands.windows(2).all(|pair| serial_plan.done_before_call(pair[0], pair[1])));
        assert!(answers(&plan) == answers(&serial_plan));
    }
}

#[test]
fn a_barrier_may_follow_one_that_another_thread_has_later_in_the_file() {
    let barrier = "Enqueue(queue: 2, command: Barrier)";
    let follows = |steps: String| {
        let trace = trace(&format!("Queue(id: 2, out_of_order: true); Thread(3); {steps}"));
        Pattern::of(&validate(&trace).unwrap(), 2).facts.contains(Fact::AfterBarrier)
    };
    assert!(follows(format!("{barrier}; 3: {barrier}")));
    assert!(!follows(format!("{barrier}; Signal(4); 3: Await(4); 3: {barrier}")));
    assert!(!follows(format!("{barrier}; {barrier}")));
}

#[test]
fn a_bad_wait_list_that_two_calls_fail_on_is_steered_round_in_all() {
    let mut known = Known::load(&[repository("corpus/bugs/oclgrind/wait-list-unchecked")]).unwrap();
    known.0[0].record.triggers.clear();
    let invalid = trace("Queue(id: 2); Invalid(WaitListCount, Enqueue(queue: 2, command: Marker))");
    let steered = [Api::clEnqueueReadBuffer, Api::clEnqueueFillImage].map(|call| {
        let key =
            Pattern { call: Some(call), subject: None, flaw: Some(Flaw::WaitListCount), facts: Facts::new() };
        known.add_trigger(0, Trigger { key, company: Vec::new() });
        known.steering().matches(&validate(&invalid).unwrap()).len()
    });
    assert_eq!(steered, [0, 1]);
}

/// Whatever step a driver fails at, shrinking ends, and everything after it copes with the result.
#[test]
fn any_step_can_be_shrunk_to_learned_reported_and_steered_round() {
    let generator = generator(Options { grey: EnumSet::all(), max_bytes: 2048, ..Options::default() });
    let mut seen = std::collections::HashSet::new();
    for trace in (0..1500).map(|number| generator.numbered(4, number)).filter(|trace| trace.steps.len() < 220)
    {
        let plan = validate(&trace).unwrap();
        let is_new =
            |pattern: &Pattern| pattern.call.is_some() && !seen.contains(&(pattern.call, pattern.flaw));
        let Some((step, key)) = (0..trace.steps.len())
            .map(|step| (step, Pattern::of(&plan, step)))
            .find(|(_, pattern)| is_new(pattern))
        else {
            continue;
        };
        seen.insert((key.call, key.flaw));
        let bug = Trigger { key, company: Vec::new() };
        let mut test = |candidate: &Trace| {
            fires(&bug, &validate(candidate).unwrap()).map_or(Answer::Passes, Answer::Fails)
        };
        let shrunk = shrink(trace.clone(), step, &mut test);
        let plan = validate(&shrunk).unwrap();
        let crash =
            Divergence::new(fires(&bug, &plan).unwrap(), Symptom::Crash { cause: String::new() }, "", "");
        let learned = learn(&plan, &crash, &mut |varied| test(varied) != Answer::Passes).unwrap();
        assert!(
            shrunk.commands() <= 8 && fires(&learned, &plan).is_some(),
            "{}\n{}",
            bug.key,
            clshake::report::listing(&plan, None)
        );
        assert!(
            clshake::report::graph(&plan, None).ends_with("</svg>\n")
                && clshake::report::c_program(&shrunk.clone().into(), None).is_ok()
        );
        let steered = Steering(vec![(0, learned.clone())]).plan(trace, |_| {}).unwrap();
        assert_eq!(steered.and_then(|plan| fires(&learned, &plan)), None);
    }
    assert!(seen.len() > 90, "{} kinds of call", seen.len());
}

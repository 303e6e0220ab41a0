//! The C export of generated traces builds without warnings, and agrees with `replay` on a real driver.

use std::collections::BTreeSet;

use clshake::generate::{Generator, Options};
use clshake::lower::api_of;
use clshake::profile::Profile;
use clshake::report::c_program;
use clshake::trace::{Case, Trace};
use clshake::validate::validate;
use clshake::verdict::Verdict;
use clshake::worker::{Launch, Patience, Runner};
use enumset::EnumSet;

use crate::support::{Sandbox, run};

/// Each kind of step, and each function that it calls.
fn kinds(trace: &Trace) -> BTreeSet<&'static str> {
    let plan = validate(trace).unwrap();
    plan.steps()
        .flat_map(|(index, step)| [Some((&step.op).into()), api_of(&plan, index).map(|api| api.name())])
        .flatten()
        .collect()
}

fn traces(profile: &Profile, options: Options) -> Vec<(Trace, BTreeSet<&'static str>)> {
    let generator = Generator::new(&Options { max_bytes: 4096, ..options }, profile);
    let mut traces: Vec<_> = (0..6000)
        .map(|number| generator.numbered(2, number))
        .map(|trace| (kinds(&trace), trace))
        .map(|(kinds, trace)| (trace, kinds))
        .collect();
    traces.sort_by_key(|(trace, _)| trace.steps.len());
    traces
}

#[test]
fn every_kind_of_step_builds_without_warnings() {
    let (sandbox, mut covered) = (Sandbox::new(), BTreeSet::new());
    let mut chosen: Vec<Trace> = Vec::new();
    for (trace, kinds) in traces(&Profile::complete(), Options { grey: EnumSet::all(), ..Options::default() })
    {
        if !kinds.is_subset(&covered) {
            covered.extend(kinds);
            chosen.push(trace);
        }
    }
    let trace = chosen.pop().unwrap();
    let case = Case { device: Some("a \"device\" */ ??/\n".into()), repeat: 2, history: chosen, trace };
    std::fs::write(sandbox.path("all.c"), c_program(&case, None).unwrap()).unwrap();
    run(sandbox.program("cc").args(["-c", "-Wall", "-Wextra", "-Werror", "all.c"])).expect(0);
}

#[test]
fn every_kind_of_step_that_the_device_has_agrees_with_replay() {
    let sandbox = Sandbox::new();
    let mut launch = Launch::new(env!("CARGO_BIN_EXE_clshake"));
    launch.selection.device = std::env::var("CLSHAKE_DEVICE").ok();
    let mut runner = Runner::new(&launch).unwrap();
    let brief = Patience::Short {
        idle: std::time::Duration::from_millis(300),
        busy: std::time::Duration::from_secs(5),
    };
    let traces = traces(&runner.device().profile.clone(), Options::default());
    let (mut covered, mut attempts, mut failing) = (BTreeSet::new(), std::collections::BTreeMap::new(), 0);
    for (trace, kinds) in &traces {
        // A call that this driver always gets wrong is given up after a few tries.
        let tries = kinds
            .difference(&covered)
            .map(|kind| *attempts.entry(*kind).and_modify(|count| *count += 1).or_insert(1))
            .min();
        if tries.is_none_or(|tries| tries > 3) {
            continue;
        }
        let case = Case { device: Some(runner.device().name.clone()), ..trace.clone().into() };
        runner.refresh();
        let tally = runner.tally(&case, 200, 3, std::time::Duration::from_millis(500), brief).unwrap();
        // Only what is sure on this driver can be compared: not its races, and not its hangs, which take long.
        let surely_fails = tally.hits == tally.passes
            && tally
                .verdict
                .divergence()
                .is_some_and(|found| ["return-code", "query", "mapping"].contains(&found.symptom.kind()));
        if tally.verdict == Verdict::Agrees || surely_fails && failing < 3 {
            std::fs::write(sandbox.path("trace.c"), c_program(&case, None).unwrap()).unwrap();
            let agrees = (0..3).any(|_| (sandbox.run_c("trace.c").status == 0) != surely_fails);
            assert!(
                agrees,
                "replay gave {:?}\n{}\n{}",
                tally.verdict,
                sandbox.run_c("trace.c").stdout,
                sandbox.read("trace.c")
            );
            failing += usize::from(surely_fails);
            covered.extend(kinds.iter().filter(|_| !surely_fails));
        }
    }
    let steps = traces.iter().flat_map(|(_, kinds)| kinds).filter(|kind| !kind.starts_with("cl"));
    assert_eq!(steps.filter(|kind| !covered.contains(*kind)).collect::<BTreeSet<_>>(), BTreeSet::new());
}

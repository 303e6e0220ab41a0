//! Planted faults on a real driver, through finding, shrinking, replay and the C export.

use std::collections::HashSet;
use std::fs;

use serde_json::Value;

use crate::support::{PLAIN, Sandbox, repository, run};

/// Runs a campaign that must give one finding, and gives its folder and record.
fn only_finding(sandbox: &Sandbox, features: &str, more: &str) -> (String, Value) {
    sandbox.fuzz(features, &format!("--out out {more}")).expect(1);
    let [folder] = &sandbox.findings("out")[..] else { panic!("{}", sandbox.read("out/summary.json")) };
    (folder.clone(), sandbox.json(&format!("{folder}/finding.json")))
}

#[test]
fn wrong_bytes_give_one_whole_finding_that_fails_only_on_the_faulty_driver() {
    let mut sandbox = Sandbox::with_fault("fixture-bytes");
    let (folder, record) = only_finding(&sandbox, PLAIN, "--traces 300");
    assert_eq!(
        (&record["kind"], &record["rule"], &record["hit_rate"]),
        (&"bytes".into(), &"DATA".into(), &1.0.into())
    );
    assert!(
        record["title"].as_str().unwrap().starts_with("clEnqueueCopyBuffer")
            && record["commands"].as_u64() <= Some(3),
        "{record}"
    );
    assert_eq!(sandbox.json("out/summary.json")["traces"], 300);

    let archive =
        zip::ZipArchive::new(fs::File::open(sandbox.path(&format!("{folder}/finding.zip"))).unwrap())
            .unwrap();
    assert_eq!(archive.len(), 7);
    for name in ["original.cltrace", "min.cltrace", "min.ron"] {
        sandbox.clshake(&format!("replay {folder}/{name}")).expect(1).says("clEnqueueCopyBuffer");
    }
    sandbox.clshake(&format!("replay --serialize {folder}")).expect(1);
    sandbox.run_c(&format!("{folder}/repro.c")).expect(1).says("FAIL");
    sandbox
        .clshake(&format!("minimize {folder}/original.cltrace -o again.ron"))
        .expect(1)
        .says("clEnqueueCopyBuffer");

    sandbox.fuzz(PLAIN, "--traces 300 --out second --known out").expect(0).says("1 known finding");
    assert!(sandbox.json("second/summary.json")["known"][0]["avoided"].as_u64() > Some(0));

    sandbox.mend_driver();
    sandbox.clshake("replay out").expect(0);
    sandbox.run_c(&format!("{folder}/repro.c")).expect(0);
}

#[test]
fn a_crash_is_a_finding_with_a_backtrace_and_the_campaign_goes_on() {
    let sandbox = Sandbox::with_fault("fixture-crash");
    let (folder, record) = only_finding(&sandbox, PLAIN, "--traces 300 --jobs 2");
    assert_eq!(
        (&record["title"], &record["commands"]),
        (&"clEnqueueFillBuffer with a pattern of 16 bytes or more crashes".into(), &1.into())
    );
    assert_eq!(sandbox.json("out/summary.json")["traces"], 300);
    assert!(sandbox.read(&format!("{folder}/report.md")).contains("libclshake_faults.so+0x"));
    sandbox.clshake(&format!("replay {folder} --repeat 3")).expect(1).says("3 of 3").says("SIGSEGV");
}

#[test]
fn a_hang_is_a_finding() {
    let sandbox = Sandbox::with_fault("fixture-hang");
    let (folder, record) = only_finding(&sandbox, "fill,migrate", "--traces 100 --timeout 1s");
    assert_eq!(
        (&record["title"], &record["commands"]),
        (&"clEnqueueMigrateMemObjects hangs".into(), &1.into())
    );
    sandbox.clshake(&format!("replay {folder} --timeout 300ms")).expect(1).says("hang");
}

#[test]
fn a_slow_step_is_not_a_hang() {
    Sandbox::with_fault("fixture-slow").fuzz("fill,migrate", "--traces 50 --timeout 500ms").expect(0);
}

#[test]
fn an_intermittent_finding_carries_enough_repeats() {
    let sandbox = Sandbox::with_fault("fixture-flaky");
    let (folder, record) = only_finding(&sandbox, PLAIN, "--traces 300");
    let rate = record["hit_rate"].as_f64().unwrap();
    assert!((0.01..0.3).contains(&rate) && record["commands"].as_u64() <= Some(4), "{record}");
    for _ in 0..5 {
        sandbox.clshake(&format!("replay {folder}")).expect(1);
    }
    sandbox.run_c(&format!("{folder}/repro.c")).expect(1);
}

#[test]
fn rare_failures_with_no_time_to_shrink_are_one_finding_and_all_are_kept() {
    let sandbox = Sandbox::with_fault("status-goes-back-flaky");
    sandbox.fuzz(PLAIN, "--out out --traces 300 --shrink-time 1ms").expect(1).says("fails like");
    let records =
        sandbox.findings("out").into_iter().map(|folder| sandbox.json(&format!("{folder}/finding.json")));
    let rough: Vec<Value> =
        records.filter(|record| record["title"].as_str().unwrap().contains("only partly shrunk")).collect();
    let symptoms: HashSet<_> =
        rough.iter().map(|record| record["divergence"]["symptom"].to_string()).collect();
    assert!(!rough.is_empty() && symptoms.len() == rough.len(), "{rough:?}");
    sandbox.clshake("validate out/unshrunk-2.cltrace").expect(0);
}

#[test]
fn a_failure_that_needs_earlier_traces_replays_from_its_file() {
    let sandbox = Sandbox::with_fault("fixture-history");
    // This seed's first trace to fail has no rect copy of its own, so repeating it does not help.
    let seed = (1..40).find(|seed| {
        sandbox.clshake(&format!(
            "fuzz --seed {seed} --max-bytes 4096 --only read,fill,rect --traces 100 --first --out try-{seed}"
        ));
        sandbox
            .findings(&format!("try-{seed}"))
            .iter()
            .any(|folder| sandbox.read(&format!("{folder}/min.ron")).contains("history"))
    });
    let folder = sandbox.findings(&format!("try-{}", seed.expect("some seed needs a history"))).remove(0);
    let case = clshake::file::load(&sandbox.path(&format!("{folder}/min.cltrace"))).unwrap();
    assert_eq!(case.history.iter().map(|trace| trace.commands()).collect::<Vec<_>>(), [1]);
    sandbox.clshake(&format!("replay {folder}")).expect(1);
    sandbox.run_c(&format!("{folder}/repro.c")).expect(1);
}

#[test]
fn a_failure_that_never_comes_back_is_kept_and_labelled() {
    let sandbox = Sandbox::with_fault("fixture-once");
    // The one wrong byte must also be one that the trace goes on to read.
    let seed = (1..40).find(|seed| {
        _ = fs::remove_file(sandbox.path("fault-has-fired"));
        sandbox
            .clshake(&format!(
                "fuzz --seed {seed} --max-bytes 4096 --only read,copy --traces 20 --out try-{seed}"
            ))
            .status
            == 1
    });
    let record =
        sandbox.json(&format!("{}/finding.json", sandbox.findings(&format!("try-{}", seed.unwrap()))[0]));
    assert!(
        record["reproduced"] == false && record["title"].as_str().unwrap().contains("not reproduced"),
        "{record}"
    );
}

#[test]
fn a_careful_run_stops_at_a_crash_and_runs_nothing_again() {
    let sandbox = Sandbox::with_fault("fixture-crash");
    let (folder, record) = only_finding(&sandbox, PLAIN, "--traces 300 --careful");
    assert_eq!((&record["kind"], &record["passes"]), (&"crash".into(), &0.into()));
    assert!(sandbox.json("out/summary.json")["traces"].as_u64() < Some(300));
    sandbox.clshake(&format!("replay --careful --repeat 5 {folder}")).expect(1).says("1 of 1");
    run(sandbox.command("replay --careful").arg(repository("corpus/survey/double-argument.ron")))
        .expect(125)
        .says("--careful");
}

#[test]
fn a_sanitizer_report_from_a_library_loaded_directly_is_a_finding() {
    let sandbox = Sandbox::new();
    let build = [
        "-shared",
        "-fPIC",
        "-g",
        "-fsanitize=address",
        "-Wl,--no-as-needed",
        "-lOpenCL",
        "-o",
        "instrumented.so",
    ];
    run(sandbox.program("cc").arg(repository("tests/instrumented/driver.c")).args(build)).expect(0);
    let runtime = run(sandbox.program("cc").arg("-print-file-name=libasan.so")).stdout;
    let mut fuzz = sandbox.command("fuzz --seed 1 --traces 3000 --first --max-bytes 4096 --only fill --library instrumented.so --out out");
    run(fuzz
        .env("LD_PRELOAD", format!("{} libstdc++.so.6", runtime.trim()))
        .env("ASAN_OPTIONS", "detect_leaks=0:symbolize=0"))
    .expect(1)
    .says("heap-buffer-overflow");
    let file = |name: &str| sandbox.read(&format!("{}/{name}", sandbox.findings("out")[0]));
    assert!(file("report.md").contains("ERROR: AddressSanitizer"));
    for name in ["report.md", "repro.c", "graph.svg", "finding.json"] {
        assert!(!file(name).contains("/usr/") && !file(name).contains("/lib/"), "{}", file(name));
    }
}

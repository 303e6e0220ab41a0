//! Recording a program, and what the other commands make of the recording.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use clshake::file;
use clshake::trace::{Id, Op};

use crate::support::{Ran, Sandbox, repository, run};

fn with_application() -> Sandbox {
    let sandbox = Sandbox::new();
    run(sandbox
        .program("cc")
        .arg(repository("tests/programs/application.c"))
        .args(["-lOpenCL", "-pthread", "-o", "app"]))
    .expect(0);
    sandbox
}

fn record(sandbox: &Sandbox, arguments: &str) -> Ran {
    sandbox.clshake(&format!("record -o app.cltrace -- ./app {arguments}"))
}

#[test]
fn a_recording_is_an_ordinary_trace_whose_kernels_run_only_when_allowed() {
    let sandbox = with_application();
    let alone = run(sandbox.program("./app").args(["exits", "50"])).expect(7);
    assert_eq!(
        record(&sandbox, "exits 50").expect(7).says("150 command(s)").says("kernels and data").stdout,
        alone.stdout
    );
    sandbox.clshake("validate app.cltrace").expect(0).says("legal");
    sandbox.clshake("replay app.cltrace").expect(2).says("--allow-kernels");
    sandbox.clshake("minimize app.cltrace -o min.ron").expect(2).says("runs that code");
    for flags in ["", "--serialize", "--reference 0"] {
        let rows =
            sandbox.clshake(&format!("replay app.cltrace --allow-kernels --json {flags}")).expect(0).json();
        assert!(rows[0]["note"].is_null(), "{rows}");
    }
    for (from, to) in [
        ("app.cltrace", "app.ron"),
        ("app.ron", "again.cltrace"),
        ("app.ron", "app.c"),
        ("app.ron", "app.svg"),
    ] {
        sandbox.clshake(&format!("export {from} -o {to}")).expect(0);
    }
    assert_eq!(
        fs::read(sandbox.path("app.cltrace")).unwrap(),
        fs::read(sandbox.path("again.cltrace")).unwrap()
    );
    sandbox.run_c("app.c").expect(0);
    // The first contents of both buffers, and the first upload, are the same bytes.
    assert_eq!(sandbox.read("app.ron").matches("Blob(number: 1,").count(), 1);
    assert!(sandbox.read("app.ron").matches("Blob(number: 1)").count() <= 2);
}

#[test]
fn a_race_is_reported_once_with_both_calls_and_the_cure() {
    let sandbox = with_application();
    let right = record(&sandbox, "plain").expect(0).stdout;
    assert_eq!(record(&sandbox, "race").expect(0).stdout, right);
    let said =
        sandbox.clshake("validate app.cltrace").expect(1).says("breaks RACE-1").says("and 2 more like it");
    said.says("clEnqueueNDRangeKernel(")
        .says("clEnqueueReadBuffer(")
        .says("to the wait list of step")
        .says("and flush queue");
    record(&sandbox, "maybe-race").expect(0);
    sandbox.clshake("validate app.cltrace").expect(0).says("possibly breaks RACE-1");
    record(&sandbox, "no-flush").expect(0);
    sandbox.clshake("validate app.cltrace").expect(1).says("ORD-7").says("call clFlush(");
}

#[test]
fn every_kind_of_misuse_is_reported_in_one_run() {
    let sandbox = with_application();
    record(&sandbox, "misuse").expect(0);
    let rows = sandbox.clshake("validate app.cltrace --json").expect(1).json();
    let problems = rows[0]["problems"].as_array().unwrap();
    for rule in ["REL-1", "RACE-5", "MAP-3"] {
        assert!(
            problems.iter().any(|problem| problem["rule"] == rule
                && problem["fix"].is_string()
                && problem["other_call"].is_string()),
            "{rule} in {rows:#}"
        );
    }
}

#[test]
fn threads_callbacks_polling_and_untidy_endings_are_no_fault() {
    let sandbox = with_application();
    for _ in 0..3 {
        record(&sandbox, "idioms 20").expect(0);
        assert_eq!(sandbox.clshake("validate app.cltrace").expect(0).stdout, "app.cltrace: legal\n");
        sandbox.clshake("replay app.cltrace --repeat 3").expect(0);
    }
    let steps = file::load(&sandbox.path("app.cltrace")).unwrap().trace.steps;
    assert!(steps.iter().any(|step| step.by != Id::MAIN && matches!(step.op, Op::Enqueue(_))));
    assert!(steps.windows(2).any(|pair| pair[0].op == Op::Settle && matches!(pair[1].op, Op::Poll(_))));
}

#[test]
fn a_crash_or_a_hang_leaves_the_trace_and_the_status() {
    let sandbox = with_application();
    let status = sandbox.command("record -o app.cltrace -- ./app aborts").output().unwrap().status;
    assert_eq!(status.signal(), Some(libc::SIGABRT));
    let mut hung = sandbox
        .command("record -o hung.cltrace -- ./app hangs")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    assert!(BufReader::new(hung.stdout.take().unwrap()).lines().any(|line| line.unwrap() == "hanging"));
    // SAFETY: the process is one that this test started.
    unsafe { libc::kill(hung.id() as i32, libc::SIGTERM) };
    assert_eq!(hung.wait().unwrap().signal(), Some(libc::SIGTERM));
    for name in ["app.cltrace", "hung.cltrace"] {
        assert_eq!(file::load(&sandbox.path(name)).unwrap().trace.commands(), 9);
    }
}

#[test]
fn what_is_not_recorded_is_said() {
    let sandbox = with_application();
    sandbox.clshake("record -o app.cltrace -- true").expect(125).says("no layer support");
    record(&sandbox, "looks").expect(125).says("no call was seen");
    sandbox.clshake("record -o app.cltrace -- ./absent").expect(2).says("cannot run ./absent");
    assert!(!sandbox.path("app.cltrace").exists());
    record(&sandbox, "native").expect(0).says("lacks clEnqueueNativeKernel");
    sandbox.clshake("validate app.cltrace").expect(0).says("incomplete");
    record(&sandbox, "relays").expect(0).says("lacks clEnqueueWriteBuffer");
    record(&sandbox, "stores-late").expect(0).says("lacks a store to the source");
    fs::write(sandbox.path("twice.sh"), "./app plain 1 && ./app plain 2").unwrap();
    sandbox
        .clshake("record -o two.ron -- sh twice.sh")
        .expect(0)
        .says("two.ron: 3 command")
        .says("two-2.ron: 6 command");
}

#[test]
fn only_exact_kernels_are_held_to_the_recording() {
    let mut sandbox = with_application();
    for (mode, status) in [("floats", 0), ("atomics", 0), ("plain", 1)] {
        sandbox.mend_driver();
        record(&sandbox, mode).expect(0);
        sandbox.plant("fixture-wrong-argument");
        sandbox.clshake("replay app.cltrace --allow-kernels").expect(status).says(if status == 0 {
            "no violation"
        } else {
            "not a proven violation"
        });
    }
    // Our own kernels show this fault too, so nothing of the application's is left.
    sandbox
        .clshake("minimize app.cltrace -o min.ron --allow-kernels")
        .expect(1)
        .says("holds none of the application's");
}

#[test]
fn a_report_says_when_it_still_holds_the_application() {
    let mut sandbox = with_application();
    record(&sandbox, "plain 20").expect(0);
    sandbox.plant("fixture-wrong-option");
    sandbox
        .clshake("minimize app.cltrace -o min.ron --allow-kernels --out out")
        .expect(1)
        .says("still holds the application's kernels and data");
    let folder = file::visible_entries(&sandbox.path("out")).unwrap().remove(0);
    assert!(fs::read_to_string(folder.join("report.md")).unwrap().contains("Before you attach this"));
    assert!(!folder.join("original.cltrace").exists());
    assert_eq!(file::load(&folder.join("min.cltrace")).unwrap().trace.commands(), 3);
    sandbox.run_c(folder.join("repro.c").to_str().unwrap()).expect(1);
    sandbox.mend_driver();
    sandbox.run_c(folder.join("repro.c").to_str().unwrap()).expect(0);
}

#[test]
fn a_lost_edge_under_ten_thousand_calls_shrinks_to_a_few_of_our_own() {
    let mut sandbox = with_application();
    record(&sandbox, "plain 1000").expect(0);
    sandbox.plant("fixture-lost-edge");
    sandbox.clshake("replay app.cltrace --allow-kernels").expect(1);
    sandbox.clshake("replay app.cltrace --allow-kernels --serialize").expect(0);
    let record = sandbox
        .clshake("minimize app.cltrace -o min.ron --allow-kernels --json")
        .expect(1)
        .says("holds none")
        .json();
    assert!(record["commands"].as_u64() <= Some(10) && record["proven"] == true, "{record}");
    // The recorder composes with the layer that plants the fault.
    sandbox.clshake("record -o again.cltrace -- ./app plain").expect(0);
    sandbox.clshake("validate again.cltrace").expect(0).says("legal");
}

//! How a campaign behaves as a process.

use std::fs;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use clshake::campaign::{self, News, Settings};
use clshake::generate::{Feature, Options};
use clshake::worker::Launch;

use crate::support::{PLAIN, Sandbox, eventually};

/// The parent of a process that is alive.
fn parent_of(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit(')').next()?.split_whitespace().collect();
    fields[1].parse().ok().filter(|_| fields[0] != "Z")
}

/// Starts an endless campaign, and gives it and its worker once it is under way.
fn start(sandbox: &Sandbox, features: &str) -> (Child, u32) {
    let mut command = sandbox.command(&format!("fuzz --jobs 1 --max-bytes 4096 --only {features} --out out"));
    let campaign = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the summary", || sandbox.path("out/summary.json").exists().then_some(()));
    let pids = || {
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    };
    let worker = eventually("a worker", || pids().find(|&pid| parent_of(pid) == Some(campaign.id())));
    std::thread::sleep(Duration::from_millis(300));
    (campaign, worker)
}

fn signal(pid: u32, signal: i32) {
    // SAFETY: the process is one that this test started, or its child.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

#[test]
fn the_same_traces_run_whatever_the_number_of_jobs() {
    let sandbox = Sandbox::new();
    let [one, three] = [1, 3].map(|jobs| {
        sandbox.fuzz(PLAIN, &format!("--traces 500 --json --jobs {jobs} --out out-{jobs}")).expect(0).json()
    });
    assert_eq!((&one["traces"], &one["commands"]), (&500.into(), &three["commands"]));
    assert!(
        one["commands"].as_u64() > Some(5000)
            && one["seconds"].as_f64() > Some(0.0)
            && one["findings"] == serde_json::json!([])
    );
}

#[test]
fn ctrl_c_ends_it_cleanly() {
    let sandbox = Sandbox::new();
    let (mut campaign, worker) = start(&sandbox, PLAIN);
    sandbox.fuzz(PLAIN, "--traces 1 --out out").expect(2).says("another campaign");
    signal(campaign.id(), libc::SIGINT);
    assert_eq!((campaign.wait().unwrap().code(), parent_of(worker)), (Some(0), None));
    assert_eq!(sandbox.json("out/summary.json")["finished"], true);
}

#[test]
fn killing_it_leaves_no_worker_even_a_hung_one() {
    let sandbox = Sandbox::with_fault("fixture-hang");
    let (mut campaign, worker) = start(&sandbox, "migrate");
    campaign.kill().unwrap();
    campaign.wait().unwrap();
    eventually("the worker's end", || parent_of(worker).is_none().then_some(()));
    assert_eq!(sandbox.json("out/summary.json")["finished"], false);
}

#[test]
fn a_worker_killed_from_outside_is_no_finding() {
    let sandbox = Sandbox::new();
    for sent in [libc::SIGKILL, libc::SIGSEGV, libc::SIGUSR2] {
        _ = fs::remove_dir_all(sandbox.path("out"));
        let (mut campaign, worker) = start(&sandbox, PLAIN);
        signal(worker, sent);
        std::thread::sleep(Duration::from_millis(500));
        signal(campaign.id(), libc::SIGINT);
        assert_eq!(campaign.wait().unwrap().code(), Some(0));
        assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 2, "signal {sent}");
    }
}

#[test]
fn an_existing_out_loses_nothing() {
    let sandbox = Sandbox::with_fault("fixture-bytes");
    sandbox.fuzz(PLAIN, "--traces 300 --first --out out").expect(1);
    let (first, summary) = (sandbox.findings("out"), sandbox.read("out/summary.json"));
    let record = sandbox.read(&format!("{}/finding.json", first[0]));
    sandbox.fuzz(PLAIN, "--traces 300 --first --out out").expect(1);
    assert_ne!(sandbox.findings("out"), first);
    assert_eq!(
        (sandbox.read("out/summary-1.json"), sandbox.read(&format!("{}/finding.json", first[0]))),
        (summary, record)
    );
}

#[test]
fn a_driver_that_hangs_in_start_up_cannot_run() {
    Sandbox::with_fault("fixture-startup-hang")
        .fuzz(PLAIN, "--traces 1 --timeout 100ms")
        .expect(125)
        .says("hangs in start-up");
}

#[test]
fn a_driver_that_prints_megabytes_does_not_spoil_the_output() {
    assert_eq!(
        Sandbox::with_fault("fixture-noisy").fuzz(PLAIN, "--traces 300 --json").expect(0).json()["traces"],
        300
    );
}

#[test]
fn a_steady_leak_is_suspected_and_fails_nothing() {
    Sandbox::with_fault("fixture-leak-files")
        .fuzz("markers", "--traces 11000")
        .expect(0)
        .says("suspected leak of file descriptors");
    Sandbox::with_fault("fixture-leak-memory")
        .fuzz("markers", "--traces 11000")
        .expect(0)
        .says("suspected leak of memory");
}

#[test]
fn a_driver_that_eats_memory_is_stopped_and_is_no_finding() {
    let sandbox = Sandbox::with_fault("fixture-eats-memory");
    sandbox.fuzz("fill,migrate", "--traces 1 --out out").expect(0).says("of memory in one step");
}

#[test]
fn a_finding_that_cannot_be_saved_is_printed() {
    let sandbox = Sandbox::with_fault("fixture-bytes");
    let launch = Launch { environment: sandbox.environment(), ..Launch::new(env!("CARGO_BIN_EXE_clshake")) };
    let options =
        Options { max_bytes: 4096, ..Options::default() }.selecting(&[Feature::Read, Feature::Copy], &[]);
    let (settings, mut notes) =
        (Settings { options, traces: Some(300), ..Settings::new(1, sandbox.path("out")) }, String::new());
    let outcome = campaign::run(&launch, &settings, &mut |news| match news {
        // From here on every write fails, as on a full disk.
        News::Shrinking { .. } => {
            fs::remove_dir_all(&settings.out).and_then(|()| fs::write(&settings.out, "")).unwrap()
        }
        News::Note(note) => notes += note,
        _ => {}
    });
    assert!(outcome.is_err());
    fs::write(sandbox.path("kept.ron"), &notes[notes.find("(\n").expect("a trace is printed")..]).unwrap();
    sandbox.clshake("replay kept.ron").expect(1);
}

#[test]
fn an_out_that_cannot_be_written_is_refused_at_once() {
    Sandbox::new().fuzz(PLAIN, "--traces 1 --out /proc/self/out").expect(2).says("cannot use /proc/self/out");
}

#[test]
fn a_machine_under_heavy_load_invents_no_finding() {
    let (sandbox, is_over) = (Sandbox::new(), AtomicBool::new(false));
    let ran = std::thread::scope(|scope| {
        for _ in 0..8 * std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let ran = sandbox.fuzz(&format!("{PLAIN},user-events"), "--time 3s --timeout 200ms");
        is_over.store(true, Relaxed);
        ran
    });
    ran.expect(0);
}

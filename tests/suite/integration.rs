//! What a driver team's CI and cluster use: regression suites, shards and merges.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::support::{PLAIN, Sandbox, eventually, repository, run};

/// A suite with one finding of a planted fault, a trace that agrees and one that is not defined.
fn with_suite() -> Sandbox {
    let sandbox = Sandbox::with_fault("fixture-bytes");
    sandbox.fuzz(PLAIN, "--traces 300 --first --out suite").expect(1);
    sandbox.clshake("generate --only fill -o suite/fills<&>.ron").expect(0);
    sandbox
}

#[test]
fn a_folder_is_a_regression_suite_with_expected_failures() {
    let mut sandbox = with_suite();
    sandbox.clshake("replay suite --junit all.xml").expect(1).says("1 agree, 1 diverge");
    let xml = sandbox.read("all.xml");
    assert!(
        xml.contains(r#"tests="2" failures="1" errors="0" skipped="0""#)
            && xml.contains("fills&lt;&amp;&gt;.ron"),
        "{xml}"
    );
    sandbox.clshake("replay suite --known suite --junit known.xml").expect(0).says("1 fail as expected");
    assert!(sandbox.read("known.xml").contains("<skipped message=\"expected failure: clEnqueueCopyBuffer"));
    sandbox.plant("fixture-crash");
    fs::write(sandbox.path("suite/new.ron"), "(version: 1, steps: [(op: Queue(id: 2)), (op: Buffer(id: 3, size: 16)),
        (op: Enqueue(queue: 2, command: Fill(to: (memory: 3), region: (16, 1, 1), pattern: Noise(1), pattern_size: 16)))])").unwrap();
    sandbox.clshake("replay suite/new.ron --known suite").expect(1).says("no longer reproduces");
    sandbox.mend_driver();
    sandbox.clshake("replay suite --known suite").expect(0).says("no longer reproduces");
}

#[test]
fn the_suite_answers_as_a_googletest_binary() {
    let sandbox = with_suite();
    let list = sandbox.clshake("replay suite --gtest_list_tests").expect(0).stdout;
    let names: Vec<_> = list.lines().skip(1).map(|name| format!("clshake.{}", name.trim())).collect();
    assert!(list.starts_with("clshake.\n") && names.len() == 2 && list.matches('.').count() == 1, "{list}");
    let both = sandbox.clshake(&format!("replay suite --gtest_filter={}", names.join(":"))).expect(1).stdout;
    assert_eq!(
        both,
        format!(
            "[ RUN      ] {0}\n[  FAILED  ] {0}\n[ RUN      ] {1}\n[       OK ] {1}\n",
            names[0], names[1]
        )
    );
    assert_eq!(sandbox.clshake("replay suite --gtest_filter=-*Copy*").expect(0).stdout.lines().count(), 2);
    sandbox.clshake("replay suite --known suite --gtest_filter=*").expect(0);
}

#[test]
fn shards_add_up_to_the_whole_and_a_merge_names_what_is_missing() {
    let sandbox = Sandbox::new();
    let whole = sandbox.fuzz(PLAIN, "--traces 700 --json --out whole").expect(0).json();
    for shard in [0, 2] {
        sandbox.fuzz(PLAIN, &format!("--traces 700 --shard {shard}/3 --out shards/{shard}")).expect(0);
    }
    sandbox.clshake("merge shards --out merged").expect(125).says("missing: shard 1/3 of seed 1");
    sandbox.fuzz(PLAIN, "--traces 700 --shard 1/3 --out shards/1").expect(0);
    let merged = sandbox.clshake("merge shards/1 merged shards --out again --json").expect(0).json();
    assert_eq!((&merged["traces"], &merged["commands"]), (&whole["traces"], &whole["commands"]));
    sandbox.clshake("merge whole --out whole").expect(2).says("another folder");
    sandbox.fuzz(PLAIN, "--shard 4/3").expect(2).says("K at most N");
}

#[test]
fn a_killed_shard_resumes_where_it_was() {
    let sandbox = Sandbox::new();
    let arguments = format!("fuzz --seed 1 --max-bytes 4096 --only {PLAIN} --shard 1/2 --jobs 2");
    let mut shard = sandbox
        .command(&format!("{arguments} --out out"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let done = || {
        sandbox
            .path("out/summary.json")
            .exists()
            .then(|| sandbox.json("out/summary.json")["checkpoint"]["traces"].as_u64())?
    };
    eventually("a checkpoint", || done().filter(|&traces| traces > 0));
    std::thread::sleep(Duration::from_millis(100));
    shard.kill().unwrap();
    shard.wait().unwrap();
    sandbox.clshake("merge out --out merged").expect(125).says("unfinished: shard 1/2");
    let bound = 2 * sandbox.json("out/summary.json")["checkpoint"]["next"].as_u64().unwrap() + 1000;
    let [resumed, straight] = ["out", "straight"]
        .map(|out| sandbox.clshake(&format!("{arguments} --traces {bound} --json --out {out}")).expect(0));
    let (resumed, straight) = (resumed.says("resuming after").json(), straight.json());
    assert_eq!(
        (&resumed["traces"], &resumed["commands"], &resumed["finished"]),
        (&(bound / 2).into(), &straight["commands"], &true.into())
    );
}

#[test]
fn a_merge_groups_equal_findings_and_keeps_different_ones_apart() {
    let mut sandbox = Sandbox::with_fault("fixture-bytes");
    for shard in 1..=2 {
        sandbox.fuzz(PLAIN, &format!("--traces 600 --shard {shard}/3 --out shards/{shard}")).expect(1);
    }
    sandbox.fuzz(PLAIN, "--traces 900 --shard 2/3 --out shards/2").expect(1).says("1 new finding");
    sandbox.plant("fixture-crash");
    sandbox.fuzz(PLAIN, "--traces 600 --shard 3/3 --out shards/3").expect(1);
    for _ in 0..2 {
        let merged = sandbox.clshake("merge shards --out merged --json").expect(1).json();
        let mut counts: Vec<_> = merged["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|group| group["sources"].as_array().unwrap().len())
            .collect();
        counts.sort_unstable();
        assert_eq!(counts, [1, 2]);
    }
    for (page, findings) in [("merged/index.html", 2), ("shards/1/index.html", 1)] {
        let page = sandbox.read(page);
        assert_eq!(
            (page.matches("<details>").count(), page.matches("src=\"data:image/svg").count()),
            (findings, findings)
        );
        assert!(
            !page.contains("http") && page.contains("clEnqueueCopyBuffer(") && page.contains(">repro.c<")
        );
    }
    sandbox.fuzz(PLAIN, "--traces 300 --known merged").expect(0);
}

#[test]
fn git_bisect_finds_the_commit_that_breaks_a_driver() {
    let mut sandbox = with_suite();
    let finding = sandbox.findings("suite").remove(0);
    sandbox.plant("fixture-slow");
    // Here a driver's source is the name of its fault, and building it is reading that name.
    let script = format!(
        "git init -q && git config user.name test && git config user.email test@example.org
        for fault in '' '' fixture-bytes fixture-bytes; do echo $fault >source; git add source; git commit -q --allow-empty -m \"driver $((n+=1))\"; done
        git bisect start HEAD HEAD~3
        git bisect run sh -c 'CLSHAKE_FAULT=$(cat source) || exit 125; {} replay {finding}'",
        env!("CARGO_BIN_EXE_clshake")
    );
    run(sandbox.program("bash").args(["-ec", &script]))
        .expect(0)
        .says("is the first bad commit")
        .says("    driver 3");
}

#[test]
fn the_manual_and_the_completions_cover_every_command() {
    let sandbox = Sandbox::new();
    let page = sandbox.clshake("man").expect(0).stdout;
    for shell in ["bash", "zsh", "fish"] {
        sandbox.clshake(&format!("completions {shell}")).expect(0).says("allow-kernels");
    }
    let manual = fs::read_to_string(repository("docs/commands.md")).unwrap();
    let commands: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix(".SH \"clshake ")?.strip_suffix('"')).collect();
    assert!(
        commands.len() >= 13 && commands.iter().all(|command| manual.contains(&format!("| `{command}"))),
        "{commands:?}"
    );
}

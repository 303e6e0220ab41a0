//! Exit statuses and messages.

use std::fs;

use crate::support::{PLAIN, Sandbox, repository, run};

#[test]
fn a_generated_trace_goes_through_every_command() {
    let sandbox = Sandbox::new();
    let name = sandbox.clshake("devices --json").expect(0).json()[0]["name"].clone();
    sandbox.clshake(&format!("generate --seed 5 --only {PLAIN} -o a.cltrace")).expect(0);
    sandbox.clshake("export a.cltrace -o b.ron").expect(0);
    sandbox.clshake("export b.ron -o c.cltrace").expect(0);
    assert_eq!(fs::read(sandbox.path("a.cltrace")).unwrap(), fs::read(sandbox.path("c.cltrace")).unwrap());
    sandbox.clshake("validate a.cltrace b.ron").expect(0).says("b.ron: legal");
    sandbox.clshake("show b.ron").expect(0).says("clCreateBuffer(");
    sandbox.clshake("export b.ron -o d.svg").expect(0);
    let rows = sandbox.clshake("replay b.ron --repeat 7 --device 0 --json").expect(0).json();
    assert_eq!(
        (&rows[0]["passes"], &rows[0]["verdict"], &rows[0]["device"]["name"]),
        (&7.into(), &"agrees".into(), &name)
    );
    sandbox.clshake("replay b.ron --device 0 --device 0").expect(0).says("b.ron  agrees  agrees");
    sandbox.clshake("minimize b.ron -o e.ron").expect(0).says("does not diverge");
}

#[test]
fn the_survey_gives_a_verdict_for_every_scenario() {
    let rows = Sandbox::new().clshake("survey --device 0 --json").json();
    let rows = rows.as_array().unwrap();
    assert_eq!(rows.len(), clshake::survey::scenarios().len());
    for name in [
        "pipeline, in-order, by transfer",
        "pipeline, in-order, by map",
        "220 rect copies in a cube",
        "five launches, buffer released in flight",
    ] {
        assert_eq!(rows.iter().find(|row| row["file"] == name).unwrap()["verdict"], "agrees", "{name}");
    }
}

#[test]
fn bad_files_never_reach_the_driver() {
    // Were a worker started, it would hang.
    let sandbox = Sandbox::with_fault("fixture-startup-hang");
    fs::copy(repository("corpus/undefined/missing-flush.ron"), sandbox.path("undefined.ron")).unwrap();
    fs::write(sandbox.path("typo.ron"), "(version: 1,\n steps: [(op: Flsh(2))])").unwrap();
    fs::File::create(sandbox.path("huge.cltrace")).unwrap().set_len(1 << 40).unwrap();
    sandbox.clshake("validate undefined.ron").expect(1).says("step 6 breaks ORD-7");
    sandbox.clshake("show undefined.ron").expect(0).says("not a defined program");
    for command in ["replay", "minimize -o min.ron", "export -o out.c"] {
        sandbox.clshake(&format!("{command} undefined.ron")).expect(2).says("ORD-7");
        sandbox.clshake(&format!("{command} typo.ron")).expect(2).says("line 2, column");
        sandbox.clshake(&format!("{command} huge.cltrace")).expect(2).says("larger than the limit");
        sandbox.clshake(&format!("{command} absent.ron")).expect(2).says("absent.ron");
    }
}

#[test]
fn bad_usage_names_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.clshake("fuzz --traces 1 --device no-such-device").expect(2).says("no device matches");
    sandbox.clshake("fuzz --traces 1 --only teleport").expect(2).says("teleport");
    sandbox.clshake("fuzz --traces 1 --known absent").expect(2).says("absent");
    sandbox.clshake("fuzz --traces 1 --library absent.so").expect(2).says("absent.so");
    sandbox.clshake("fuzz --traces 1 --max-bytes 0").expect(2).says("at least 1 byte");
    sandbox.clshake("generate -o trace.txt").expect(2).says(".cltrace or .ron");
    fs::write(sandbox.path("file"), "").unwrap();
    sandbox.clshake("fuzz --traces 1 --out file").expect(2).says("cannot use file");
}

#[test]
fn with_no_device_it_says_what_to_install() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("none")).unwrap();
    for arguments in ["devices", "fuzz --traces 1", "survey"] {
        run(sandbox
            .command(arguments)
            .env("OCL_ICD_VENDORS", sandbox.path("none"))
            .env_remove("OCL_ICD_FILENAMES"))
        .expect(125)
        .says("apt install");
    }
}

#[test]
fn minimize_takes_a_fuzzer_artifact() {
    let sandbox = Sandbox::with_fault("fixture-crash");
    let inputs = (0..20).map(|number| clshake::generate::seeded_input(1, number));
    let found = inputs.into_iter().any(|input| {
        fs::write(sandbox.path("crash-1234"), input).unwrap();
        sandbox.clshake("minimize crash-1234 --only fill -o min.cltrace").status == 1
    });
    assert!(found);
    assert_eq!(clshake::file::load(&sandbox.path("min.cltrace")).unwrap().trace.commands(), 1);
}

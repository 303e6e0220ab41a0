//! What reports may and may not hold.

use clshake::report::{Annotation, c_program, graph};
use clshake::validate::validate;
use clshake::verdict::{Divergence, Symptom};

use crate::support::{PLAIN, Sandbox, run, trace};

#[test]
fn text_from_a_driver_stays_text() {
    let sandbox = Sandbox::new();
    let hostile = "*/ #error x\\\n</text><script>&\u{1}\"??/";
    let divergence = Divergence::new(1, Symptom::Hang, hostile, hostile);
    let (trace, annotation) =
        (trace("Queue(id: 2); Finish(2)"), Annotation { title: hostile, divergence: &divergence });
    let svg = graph(&validate(&trace).unwrap(), Some(&annotation));
    assert!(
        svg.contains("&lt;script&gt;&amp;")
            && !svg.contains("<script")
            && !svg.contains('\u{1}')
            && svg.contains("step host failing")
    );
    std::fs::write(sandbox.path("hostile.c"), c_program(&trace.into(), Some(&annotation)).unwrap()).unwrap();
    sandbox.run_c("hostile.c").expect(0).says("device: ");
}

#[test]
fn a_report_has_what_a_maintainer_needs_and_nothing_private() {
    let sandbox = Sandbox::with_fault("fixture-crash");
    let home = sandbox.path("home/a-private-name");
    std::fs::create_dir_all(&home).unwrap();
    let mut fuzz = sandbox.command(&format!("fuzz --seed 1 --traces 300 --first --only {PLAIN} --out out"));
    fuzz.env("HOME", &home)
        .env("USER", "a-private-name")
        .env("UNRELATED", "a-private-value")
        .env("POCL_API_TOKEN", "a-private-token");
    run(fuzz.env("POCL_CACHE_DIR", home.join("cache")).env("OPENCL_OWNER", "a-private-name")).expect(1);

    let folder = &sandbox.findings("out")[0];
    for name in ["report.md", "repro.c", "graph.svg", "min.ron", "finding.json"] {
        let text = sandbox.read(&format!("{folder}/{name}"));
        assert!(
            !text.contains("a-private") && !text.contains(sandbox.path("").to_str().unwrap()),
            "{name}:\n{text}"
        );
    }
    let report = sandbox.read(&format!("{folder}/report.md"));
    for part in [
        "**Expected:**",
        "**Hit rate:**",
        "> 2  clEnqueueFillBuffer(",
        "The program is legal",
        "## Backtrace",
        "| Loader |",
        "POCL_CACHE_DIR=.../cache",
        "cc repro.c",
    ] {
        assert!(report.contains(part), "no {part} in\n{report}");
    }
}

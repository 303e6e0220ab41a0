use clshake::file;
use clshake::rule::Rule::{self, *};
use clshake::validate::validate;
use enumset::EnumSet;

use crate::support::{repository, trace};

/// Queues 2 and 3 are in order and 4 is not; 5 and 6 are buffers, 7 is host memory and 8 an unset gate.
const START: &str = "Queue(id: 2); Queue(id: 3); Queue(id: 4, out_of_order: true); Buffer(id: 5, size: 1024);
    Buffer(id: 6, size: 1024); Host(id: 7, size: 1024, data: Noise(1)); UserEvent(id: 8);";

/// Short names for whole commands and steps.
const WORDS: [(&str, &str); 17] = [
    ("@fill", "Fill(to: (memory: 5), region: (4, 1, 1), pattern: Noise(1), pattern_size: 4)"),
    (
        "@fill-later-bytes",
        "Fill(to: (memory: 5, offset: 8), region: (4, 1, 1), pattern: Noise(1), pattern_size: 4)",
    ),
    ("@fill-9", "Fill(to: (memory: 9), region: (4, 1, 1), pattern: Noise(1), pattern_size: 4)"),
    ("@read", "Transfer(call: ReadBuffer, from: (memory: 5), to: (memory: 7), region: (4, 1, 1))"),
    ("@write", "Transfer(call: WriteBuffer, from: (memory: 7), to: (memory: 5), region: (4, 1, 1))"),
    (
        "@map-read",
        "Enqueue(queue: 2, command: Map(id: 20, of: (memory: 5), region: (8, 1, 1), mode: Read), blocking: true)",
    ),
    (
        "@map-write",
        "Enqueue(queue: 2, command: Map(id: 20, of: (memory: 5), region: (8, 1, 1), mode: Write), blocking: true)",
    ),
    (
        "@kernel",
        "Kernel(id: 21, function: Accumulate, origin: New); SetArg(kernel: 21, index: 1, value: Value(Float(1)))",
    ),
    ("@argument-5", "SetArg(kernel: 21, index: 0, value: Memory(5))"),
    ("@argument-9", "SetArg(kernel: 21, index: 0, value: Memory(9))"),
    ("@launch", "Enqueue(queue: 2, command: Launch(kernel: 21, range: (dimensions: 1, global: (4, 1, 1))))"),
    ("@image", "Image(id: 9, spec: (kind: D2, format: (Rgba, Uint8), size: (4, 4, 1)))"),
    (
        "@store-kernel",
        "Kernel(id: 21, function: Store(D2)); SetArg(kernel: 21, index: 1, value: Value(Uint4(0, 0, 0, 0))); SetArg(kernel: 21, index: 2, value: Value(Uint(0)))",
    ),
    ("@gated", "Enqueue(queue: 2, command: Marker, wait: [8], event: 22)"),
    ("@open", "SetEvent(event: 8)"),
    ("@recorder", "CommandBuffer(id: 23, queue: 4)"),
    ("@run", "Enqueue(queue: 4, command: Run(23))"),
];

fn verdict(steps: &str) -> Result<EnumSet<Rule>, Rule> {
    let mut words = WORDS;
    words.sort_by_key(|(word, _)| std::cmp::Reverse(word.len()));
    let steps = words.iter().fold(format!("{START}{steps}"), |steps, (word, text)| steps.replace(word, text));
    validate(&trace(&steps)).map(|plan| plan.grey).map_err(|violation| violation.rule)
}

const UNDEFINED: &[(Rule, &str)] = &[
    (Form, "Flush(5)"),
    (Form, "Flush(99)"),
    (Form, "Buffer(id: 5, size: 4)"),
    (Limit, "Buffer(id: 9, size: 4000000000)"),
    (Limit, "Context(4000000000)"),
    (
        Ord6,
        "Enqueue(queue: 2, command: Marker, event: 9); Callback(id: 10, event: 9, stage: Complete); Await(10)",
    ),
    (
        Ord7,
        "Enqueue(queue: 2, command: Marker, event: 9); Enqueue(queue: 3, command: Marker, wait: [9]); Finish(3)",
    ),
    (Ord8, "@gated; Finish(2); @open"),
    (Ord8, "@gated; Release(8)"),
    (Ord8, "@gated; Thread(9); 9: Wait([22]); 9: @open"),
    (Evt2, "@open; @open"),
    (Evt3, "@gated; Release(6); @open"),
    (Evt3, "@gated; Thread(9); 9: @open; Release(6)"),
    (Evt4, "SetEvent(event: 8, status: -1); Enqueue(queue: 2, command: Marker)"),
    (Evt5, "Callback(id: 9, event: 8, stage: Running); 9: Check(memory: 7)"),
    (Evt6, "Callback(id: 9, event: 8, stage: Complete); 9: Finish(2)"),
    (Race1, "Enqueue(queue: 2, command: @fill); Enqueue(queue: 3, command: @fill)"),
    (
        Race1,
        "Enqueue(queue: 4, command: @fill); Enqueue(queue: 4, command: Marker); Enqueue(queue: 4, command: @read)",
    ),
    // A barrier with a list waits for that list alone.
    (
        Race1,
        "@open; Enqueue(queue: 4, command: @fill); Enqueue(queue: 4, command: Barrier, wait: [8]); Enqueue(queue: 4, command: @read)",
    ),
    // A poll synchronizes nothing.
    (
        Race1,
        "Enqueue(queue: 2, command: @fill, event: 9); Flush(2); Poll([9]); Enqueue(queue: 3, command: @read)",
    ),
    (Race1, "Thread(9); 9: Enqueue(queue: 2, command: @fill); Enqueue(queue: 2, command: @fill)"),
    (
        Race2,
        "SubBuffer(id: 9, parent: 5, origin: 0, size: 8); Enqueue(queue: 2, command: @fill); Enqueue(queue: 3, command: @fill-9)",
    ),
    (
        Race2,
        "SubBuffer(id: 9, parent: 5, origin: 512, size: 8); Enqueue(queue: 2, command: Transfer(call: CopyBuffer, from: (memory: 5), to: (memory: 9), region: (4, 1, 1)))",
    ),
    (Race5, "Enqueue(queue: 2, command: @read); Check(memory: 7)"),
    (Race5, "Enqueue(queue: 2, command: @write); Store(memory: 7, data: Noise(2))"),
    (Mem2, "Buffer(id: 9, size: 64, flags: (access: ReadOnly)); @kernel; @argument-9; @launch"),
    (
        Mem2,
        "Buffer(id: 9, size: 64, flags: (host_access: NoAccess)); Enqueue(queue: 2, command: Map(id: 10, of: (memory: 9), region: (4, 1, 1), mode: Read))",
    ),
    (Mem3, "Buffer(id: 9, size: 4, flags: (host_ptr: Copy))"),
    (
        Mem4,
        "Buffer(id: 9, size: 64, flags: (host_ptr: Use), host: (memory: 7, offset: 1)); @kernel; @argument-9; @launch",
    ),
    (
        Mem4,
        "Buffer(id: 9, size: 64, flags: (host_ptr: Use), host: (memory: 7)); Buffer(id: 10, size: 4, flags: (host_ptr: Use), host: (memory: 7))",
    ),
    (Mem5, "SubBuffer(id: 9, parent: 5, origin: 4, size: 4)"),
    (
        Mem5,
        "SubBuffer(id: 9, parent: 5, origin: 0, size: 8); SubBuffer(id: 10, parent: 9, origin: 0, size: 4)",
    ),
    (
        Buf1,
        "Enqueue(queue: 2, command: Transfer(call: CopyBuffer, from: (memory: 5, offset: 1), to: (memory: 6), region: (1024, 1, 1)))",
    ),
    (
        Buf2,
        "Enqueue(queue: 2, command: Transfer(call: CopyBufferRect, from: (memory: 5, row_pitch: 8, slice_pitch: 20), to: (memory: 6), region: (4, 2, 2)))",
    ),
    (
        Buf3,
        "Enqueue(queue: 2, command: Transfer(call: CopyBuffer, from: (memory: 5), to: (memory: 5, offset: 3), region: (4, 1, 1)))",
    ),
    (
        Buf5,
        "Enqueue(queue: 2, command: Fill(to: (memory: 5), region: (6, 1, 1), pattern: Noise(1), pattern_size: 3))",
    ),
    (
        Map1,
        "Enqueue(queue: 2, command: Map(id: 9, of: (memory: 5), region: (4, 1, 1), mode: Read)); Check(memory: 9)",
    ),
    (Map1, "@map-read; Enqueue(queue: 2, command: Unmap(20)); Check(memory: 20)"),
    (Map1, "@map-read; Release(5)"),
    (Map2, "@map-read; Store(memory: 20, data: Noise(1))"),
    (Map3, "@map-read; Enqueue(queue: 2, command: @fill-later-bytes)"),
    (Map3, "@map-write; Enqueue(queue: 2, command: @read)"),
    (
        Map4,
        "@map-write; Enqueue(queue: 2, command: Map(id: 9, of: (memory: 5, offset: 4), region: (8, 1, 1), mode: Write))",
    ),
    (
        Img1,
        "@image; Enqueue(queue: 2, command: Fill(to: (memory: 9, origin: (0, 0, 1)), region: (1, 1, 1), pattern: Noise(1), pattern_size: 4))",
    ),
    (
        Img2,
        "@image; Enqueue(queue: 2, command: Transfer(call: ReadImage, from: (memory: 9), to: (memory: 7, slice_pitch: 64), region: (4, 4, 1)))",
    ),
    (Img3, "Image(id: 9, spec: (kind: D2, format: (Rgba, Uint8), size: (4, 4, 1), row_pitch: 32))"),
    (
        Img4,
        "@image; Enqueue(queue: 2, command: Transfer(call: CopyImage, from: (memory: 9), to: (memory: 9, origin: (1, 1, 0)), region: (2, 2, 1)))",
    ),
    (Img6, "Image(id: 9, spec: (kind: D1Buffer, format: (Rgba, Uint8), size: (257, 1, 1)), buffer: 5)"),
    (
        Img8,
        "@image; @store-kernel; @argument-9; SetArg(kernel: 21, index: 3, value: Value(Uint(256))); @launch",
    ),
    (Ker1, "@kernel; @launch"),
    (Ker2, "@kernel; @argument-5; Release(5); @launch"),
    (Ker3, "Buffer(id: 9, size: 15); @kernel; @argument-9; @launch"),
    (
        Ker4,
        "Image(id: 9, spec: (kind: D1, format: (Rgba, Uint8), size: (4, 1, 1))); @store-kernel; @argument-9",
    ),
    (
        Ker5,
        "@kernel; @argument-5; Enqueue(queue: 2, command: Launch(kernel: 21, range: (dimensions: 4, global: (4, 1, 1))))",
    ),
    (
        Ker6,
        "@kernel; @argument-5; Enqueue(queue: 2, command: Launch(kernel: 21, range: (dimensions: 1, global: (4, 1, 1), local: (3, 1, 1))))",
    ),
    (Ker8, "@kernel; Thread(9); 9: @argument-5; @argument-5"),
    (Rel1, "Release(5); Enqueue(queue: 2, command: @fill)"),
    (Rel1, "Thread(9); 9: Query(5); Release(5)"),
    (Rel2, "Enqueue(queue: 2, command: @fill); Release(2)"),
    (Rel3, "Destructor(id: 9, memory: 5); Release(5); Await(9)"),
        (Svm2, "Svm(id: 9, size: 64); Check(memory: 9)"),
    (Svm2, "Svm(id: 9, size: 64); Enqueue(queue: 2, command: Map(id: 10, of: (memory: 9), region: (4, 1, 1), mode: Write), blocking: true);
        Enqueue(queue: 2, command: Transfer(call: ReadBuffer, from: (memory: 5), to: (memory: 10), region: (4, 1, 1)))"),
    (Svm4, "Context(9); Svm(id: 10, context: 9, size: 64); Release(9)"),
    (Svm4, "Svm(id: 9, size: 64); Enqueue(queue: 2, command: @fill-9); Release(9)"),
    (
        Svm5,
        "Svm(id: 9, size: 64); Enqueue(queue: 2, command: Transfer(call: SvmMemcpy, from: (memory: 9), to: (memory: 9, offset: 2), region: (4, 1, 1)))",
    ),
    (Cb2, "@recorder; @run"),
    (Cb3, "@recorder; Record(into: 23, command: @fill); Record(into: 23, command: @fill)"),
    (Cb4, "@recorder; Record(into: 23, command: @fill); Release(5)"),
    (Cb5, "@recorder; Finalize(23); @run; Enqueue(queue: 4, command: Barrier); @run"),
    (Err1, "Invalid(OutOfBounds, Enqueue(queue: 2, command: @fill))"),
    // A second flaw would make other codes right too.
    (
        Buf5,
        "Invalid(OutOfBounds, Enqueue(queue: 2, command: Fill(to: (memory: 5, offset: 1023), region: (4, 1, 1), pattern: Noise(1), pattern_size: 4)))",
    ),
];

const GREY: &[(Rule, &str)] = &[
    (
        G18,
        r#"ForeignProgram(id: 9, context: 1, program: (form: Source, code: (number: 0, first: (1, "IA=="))));
        ForeignKernel(id: 21, program: 9, signature: (name: "k", parameters: [Either])); @argument-5; @launch;
        Enqueue(queue: 3, command: @read)"#,
    ),
    (
        G19,
        r#"Unrecorded("clCreatePipe"); Enqueue(queue: 2, command: @fill); Enqueue(queue: 3, command: @read)"#,
    ),
    (
        G2,
        "Enqueue(queue: 2, command: Marker, event: 9); Enqueue(queue: 3, command: Marker, wait: [9]); Flush(2); Finish(3)",
    ),
    (G3, "@gated; Enqueue(queue: 3, command: Marker); Finish(3); @open"),
    (G4, "@gated; SetEvent(event: 8, status: -1)"),
    (G7, "Enqueue(queue: 2, command: @fill); Enqueue(queue: 3, command: @fill-later-bytes)"),
    (
        G9,
        "Enqueue(queue: 2, command: Transfer(call: CopyBufferRect, from: (memory: 5, row_pitch: 1020), to: (memory: 6), region: (4, 2, 1)))",
    ),
    (
        G10,
        "@map-read; Enqueue(queue: 2, command: Unmap(20)); Enqueue(queue: 3, command: Map(id: 9, of: (memory: 5), region: (4, 1, 1), mode: Read))",
    ),
    (
        G10,
        "@map-read; Enqueue(queue: 2, command: Map(id: 9, of: (memory: 5), region: (4, 1, 1), mode: Read))",
    ),
    (
        G12,
        "@image; Enqueue(queue: 2, command: Transfer(call: CopyImageToBuffer, from: (memory: 9), to: (memory: 5, offset: 1), region: (1, 1, 1)))",
    ),
    (
        G14,
        "@kernel; @argument-5; Enqueue(queue: 2, command: Launch(kernel: 21, range: (dimensions: 1, global: (0, 1, 1))))",
    ),
    (
        G15,
        "Image(id: 9, spec: (kind: D1Buffer, format: (Rgba, Uint8), size: (4, 1, 1)), buffer: 5); Release(5)",
    ),
    (G16, "Enqueue(queue: 2, command: @write, wait: [8]); Store(memory: 7, data: Noise(2)); @open"),
    (
        G16,
        "@map-write; Enqueue(queue: 2, command: Unmap(20), wait: [8]); Store(memory: 20, data: Noise(2)); @open",
    ),
    (
        G17,
        "@image; Image(id: 10, spec: (kind: D1Array, format: (Rgba, Uint8), size: (4, 4, 1))); Enqueue(queue: 2, command: Transfer(call: CopyImage, from: (memory: 9), to: (memory: 10), region: (2, 2, 1)))",
    ),
];

const LEGAL: &[&str] = &[
    "",
    "Enqueue(queue: 2, command: @fill, event: 9); Flush(2); Enqueue(queue: 3, command: @read, wait: [9])",
    "Enqueue(queue: 4, command: @fill); Enqueue(queue: 4, command: Barrier); Enqueue(queue: 4, command: @read)",
    "Enqueue(queue: 2, command: @fill); Finish(2); Enqueue(queue: 3, command: @read); Release(5)",
    "SubBuffer(id: 9, parent: 5, origin: 0, size: 8); Release(5); Enqueue(queue: 2, command: @fill-9)",
    "Enqueue(queue: 3, command: Marker, event: 9); @gated; Wait([9]); Release(22); @open; Release(6)",
    "@gated; Thread(9); 9: @open; Finish(2)",
    "Thread(9); 9: Enqueue(queue: 2, command: @fill); 9: Signal(10); Await(10); Enqueue(queue: 2, command: @read)",
    "Enqueue(queue: 2, command: @fill, event: 9); Callback(id: 10, event: 9, stage: Complete); 10: @open; Flush(2); Enqueue(queue: 3, command: @read, wait: [8])",
    "@map-read; Enqueue(queue: 3, command: @read); Check(memory: 20)",
    "@recorder; Record(into: 23, command: @fill, point: 9); Record(into: 23, command: @fill, wait: [9]); Finalize(23); @run; Finish(4); @run",
];

#[test]
fn undefined_traces_break_their_rule() {
    UNDEFINED.iter().for_each(|&(rule, steps)| assert_eq!(verdict(steps), Err(rule), "{steps}"));
}

#[test]
fn grey_traces_name_their_area() {
    GREY.iter().for_each(|&(rule, steps)| assert_eq!(verdict(steps), Ok(rule.into()), "{steps}"));
}

#[test]
fn their_legal_neighbours_pass() {
    LEGAL.iter().for_each(|steps| assert_eq!(verdict(steps), Ok(EnumSet::new()), "{steps}"));
}

#[test]
fn every_rule_that_a_trace_can_break_has_a_case() {
    let only_drivers_break = Api1 | Ord1 | Ord3 | Evt1 | Evt7 | Evt8 | Data | Map5 | Img5;
    let covered: EnumSet<Rule> = UNDEFINED.iter().chain(GREY).map(|&(rule, _)| rule).collect();
    assert_eq!(covered.complement(), only_drivers_break);
}

#[test]
fn the_undefined_corpus_is_refused() {
    for (name, rule) in [("missing-flush", Ord7), ("released-argument", Ker2), ("unmapped-host-memory", Mem4)]
    {
        let case = file::load(&repository(&format!("corpus/undefined/{name}.ron"))).unwrap();
        assert_eq!(validate(&case.trace).err().map(|violation| violation.rule), Some(rule), "{name}");
    }
}

#[test]
fn survey_scenarios_are_legal_unless_they_say_so() {
    for scenario in clshake::survey::scenarios() {
        let grey = if scenario.name.contains("grey") { G16.into() } else { EnumSet::new() };
        for case in &scenario.cases {
            assert_eq!(validate(&case.trace).map(|plan| plan.grey), Ok(grey), "{}", scenario.name);
        }
    }
}

#[test]
fn the_manual_states_every_rule_and_its_example_is_legal() {
    let page = |name: &str| std::fs::read_to_string(repository(&format!("docs/{name}.md"))).unwrap();
    let rules = page("rules");
    for rule in EnumSet::<Rule>::all() {
        assert!(rules.contains(&format!("| {rule} | {} | {}", rule.statement(), rule.section())), "{rule}");
    }
    let example = file::decode(page("traces").split("```").nth(1).unwrap().as_bytes()).unwrap();
    assert_eq!(validate(&example.trace).map(|plan| plan.grey), Ok(EnumSet::new()));
}

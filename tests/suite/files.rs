use clshake::file::{self, DecodeError, Encoding, binary};
use clshake::finding::Known;
use clshake::generate::Options;
use clshake::trace::Case;
use clshake::validate::validate;
use enumset::EnumSet;
use proptest::prelude::*;

use crate::support::{generator, repository, seeded};

fn case(number: u64) -> Case {
    let generator = generator(Options { grey: EnumSet::all(), ..Options::default() });
    let history = (0..number % 3).map(|earlier| generator.numbered(2, earlier)).collect();
    let device = (number % 2 == 1).then(|| "a \"quoted\"\n\\ dévice".into());
    Case { device, repeat: 1 + number as u32 % 4, history, trace: generator.numbered(1, number) }
}

#[test]
fn both_forms_keep_everything() {
    for (number, encoding) in
        (0..150).flat_map(|number| [(number, Encoding::Binary), (number, Encoding::Text)])
    {
        assert_eq!(
            file::decode(&encoding.encode(&case(number))).unwrap(),
            case(number),
            "{number} as {encoding:?}"
        );
    }
}

#[test]
fn text_has_a_step_on_each_line() {
    let text = String::from_utf8(Encoding::Text.encode(&case(0))).unwrap();
    assert_eq!(text.lines().filter(|line| line.contains("op: ")).count(), case(0).trace.steps.len());
}

#[test]
fn every_truncation_and_every_flipped_byte_is_refused() {
    let bytes = Encoding::Binary.encode(&case(0));
    for length in 1..bytes.len() {
        assert!(
            matches!(file::decode(&bytes[..length]), Err(DecodeError::Truncated { .. })),
            "{length} bytes"
        );
        let mut flipped = bytes.clone();
        flipped[length] ^= 0x10;
        assert!(file::decode(&flipped).is_err(), "byte {length}");
    }
}

#[test]
fn errors_name_their_cause() {
    let message = |bytes: &[u8]| file::decode(bytes).unwrap_err().to_string();
    let mut newer = Encoding::Binary.encode(&case(0));
    newer[8] = 2;
    assert!(message(&newer).contains("format version 2"));
    assert!(message(b"(version: 2, steps: [(op: FromTheFuture)])").contains("format version 2"));
    assert!(
        message(b"(version: 1, steps: [\n  (op: Flush(2)),\n  (op: Flsh(2)),\n])")
            .starts_with("line 3, column ")
    );
    assert!(message(b"(version: 1, steps: [(op: Queue(id: 2, profilng: true))])").contains("profilng"));
    assert!(
        message(b"(version: 1, steps: [(op: Invalid(Overlap, Invalid(Overlap, Settle)))])")
            .contains("cannot hold another")
    );
    assert_eq!(message(b""), "the file is empty");
    // No device, one pass, no history, one device, and then a claim of 2^32 steps.
    let huge = [&[0, 1, 0, 0, 253, 0, 0, 0, 0, 1, 0, 0, 0][..], &[0, 20]].concat();
    assert!(binary::from_bytes::<Case>(&huge).unwrap_err().to_string().contains("more steps than the limit"));
}

#[test]
fn text_reads_alike_however_it_was_saved() {
    let text = String::from_utf8(Encoding::Text.encode(&case(1))).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        text.replace('\n', "\r\n").into_bytes(),
        format!("// a note\n{text}").replace('\n', "\r").into_bytes(),
        format!("\u{feff}// a note\n\n{text}\n\n").into_bytes(),
        utf16,
    ] {
        assert_eq!(file::decode(&bytes).unwrap(), case(1));
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    /// Damage that the checksum would hide from the decoder and the validator.
    #[test]
    fn a_damaged_body_never_panics(number in 0..40u64, edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4)) {
        let mut body = binary::to_bytes(&case(3 * number));
        for (place, byte) in edits {
            *place.get_mut(&mut body) = byte;
        }
        if let Ok(damaged) = binary::from_bytes::<Case>(&body) {
            prop_assert_eq!(&file::decode(&Encoding::Text.encode(&damaged)).unwrap(), &damaged);
            if let Ok(plan) = validate(&damaged.trace) {
                clshake::model::Model::of(&plan);
                prop_assert!(!clshake::report::listing(&plan, None).is_empty());
            }
        }
    }
}

/// These files stand for what users have stored. They are never written again.
#[test]
fn files_of_format_version_1_open_whole() {
    let [binary, text] = ["cltrace", "ron"].map(|extension| {
        file::load(&repository(&format!("tests/formats/v1/every-step.{extension}"))).unwrap()
    });
    assert_eq!(binary, text);
    let kinds: std::collections::BTreeSet<&str> =
        text.traces().flat_map(|trace| &trace.steps).map(|step| (&step.op).into()).collect();
    assert_eq!(kinds.len(), 34);
    text.traces().for_each(|trace| assert!(validate(trace).is_ok()));

    let known = Known::load(&[repository("tests/formats/v1/finding")]).unwrap();
    let minimized = file::load(&repository("tests/formats/v1/finding/min.cltrace")).unwrap();
    assert_eq!(
        known.by_trigger(&validate(&minimized.trace).unwrap(), &known.0[0].record.divergence),
        Some(0)
    );
}

#[test]
fn each_bug_in_the_corpus_is_legal_has_its_trigger_and_is_in_the_table() {
    let (known, table) = (
        Known::load(&[repository("corpus/bugs")]).unwrap(),
        std::fs::read_to_string(repository("docs/bugs.md")).unwrap(),
    );
    assert_eq!(known.0.len(), table.matches("](../corpus/bugs/").count());
    for entry in &known.0 {
        let (case, record) = (entry.case().unwrap(), &entry.record);
        let plan = validate(&case.trace).unwrap();
        assert!(
            plan.grey.is_empty() && !Known(vec![entry.clone()]).steering().matches(&plan).is_empty(),
            "{}",
            record.title
        );
        let path = entry.folder.strip_prefix(repository("")).unwrap().display();
        assert!(
            table.contains(&format!(
                "[{}](../{path}/min.ron) | {} | {} |",
                record.title,
                record.rule,
                case.trace.commands()
            )),
            "{}",
            record.title
        );
    }
}

//! Feeds arbitrary bytes to the trace readers, and what they accept to the validator.

#![no_main]

use clshake::file::{self, Encoding, binary};
use clshake::trace::Case;
use clshake::validate::validate;
use clshake::{model::Model, report};
use libfuzzer_sys::fuzz_target;

/// Modelling costs what the trace asks for, which may be gigabytes.
const MODELLED_BYTES: u64 = 1 << 20;

fuzz_target!(|input: &[u8]| {
    // The checksum stops nearly every mutation of a binary file, so its body is also read bare.
    let Ok(case) = file::decode(input).or_else(|_| binary::from_bytes::<Case>(input)) else { return };
    for encoding in [Encoding::Binary, Encoding::Text] {
        assert_eq!(file::decode(&encoding.encode(&case)).expect("what was written can be read"), case);
    }
    for plan in case.traces().filter_map(|trace| validate(trace).ok()) {
        report::listing(&plan, None);
        if plan.storages.iter().map(|&size| u64::from(size)).sum::<u64>() <= MODELLED_BYTES {
            Model::of(&plan);
        }
    }
});

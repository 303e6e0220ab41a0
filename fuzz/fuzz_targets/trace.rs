//! Turns each input into a legal trace, and judges it on a real device in this process.

#![no_main]

use std::cell::RefCell;
use std::ffi::{c_char, c_int};
use std::path::PathBuf;

use clshake::generate::MOVE_BYTES;
use clshake::harness::{self, COUNTERS, Harness};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

/// libFuzzer clears these before each input, and keeps an input that sets a new one.
#[unsafe(link_section = "__libfuzzer_extra_counters")]
#[used]
static mut EXERCISED: [u8; COUNTERS] = [0; COUNTERS];

thread_local! {
    /// Made at the first input, so that its signal handlers come after libFuzzer's and can pass on to them.
    static HARNESS: RefCell<Harness> = RefCell::new(start().unwrap_or_else(|error| stop(error)));
}

fn start() -> Result<Harness, impl std::fmt::Display> {
    let prefix = std::env::args()
        .filter_map(|argument| argument.strip_prefix("-artifact_prefix=").map(PathBuf::from))
        .next_back();
    // cargo-fuzz would offer any new file beside its artifacts as an input.
    Harness::from_environment(prefix.unwrap_or_default().join("traces"))
        .inspect(|_| harness::hear_of_sanitizer_reports())
}

/// Ends the run without a crash, since neither the input nor the driver is at fault.
fn stop(error: impl std::fmt::Display) -> ! {
    eprintln!("clshake: {error:#}");
    harness::leave(125)
}

fuzz_target!(|input: &[u8]| {
    let pointer = &raw mut EXERCISED;
    // SAFETY: libFuzzer runs one input at a time on one thread, and reads the counters only in between.
    let counters = unsafe { &mut *pointer };
    HARNESS.with_borrow_mut(|harness| harness.run(input, counters)).unwrap_or_else(|error| stop(error));
});

// Half the mutations keep to whole moves; the rest are libFuzzer's own.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    if seed.is_multiple_of(2) && max_size >= 2 * MOVE_BYTES {
        harness::mutate_moves(&mut data[..max_size], size.min(max_size), seed)
    } else {
        libfuzzer_sys::fuzzer_mutate(data, size, max_size)
    }
});

/// Drivers leak at exit, and some map memory where the sanitizer keeps a gap.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"detect_leaks=0:protect_shadow_gap=0:alloc_dealloc_mismatch=0:quarantine_size_mb=16:malloc_context_size=4".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn __lsan_is_turned_off() -> c_int {
    1
}

/// `build.rs` sends this program's calls of the coverage hooks here.
#[unsafe(no_mangle)]
extern "C" fn ignore_own_coverage() {}

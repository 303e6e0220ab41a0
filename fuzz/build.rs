//! Sets up coverage and sanitizers at link time.

/// What instrumented code calls to register its counters and to report its comparisons.
const COVERAGE_HOOKS: [&str; 12] = [
    "8bit_counters_init",
    "pcs_init",
    "trace_cmp1",
    "trace_cmp2",
    "trace_cmp4",
    "trace_cmp8",
    "trace_const_cmp1",
    "trace_const_cmp2",
    "trace_const_cmp4",
    "trace_const_cmp8",
    "trace_switch",
    "trace_pc_indir",
];

fn main() {
    // An instrumented driver is loaded at run time, and must find these.
    for prefix in ["__sanitizer_", "__sancov_", "__asan_", "__lsan_", "__ubsan_"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={prefix}*");
    }
    // Coverage of clshake makes nearly every input look new, and following it takes most of the time.
    // Wrapping leaves a driver's calls alone.
    for hook in COVERAGE_HOOKS.map(|hook| format!("__sanitizer_cov_{hook}")) {
        println!(
            "cargo::rustc-link-arg-bin=trace=-Wl,--wrap={hook},--defsym=__wrap_{hook}=ignore_own_coverage"
        );
    }
}

//! Lets a driver that is built with sanitizers or their coverage, and loaded at run time, find their runtime.

fn main() {
    for prefix in ["__sanitizer_", "__sancov_", "__asan_", "__lsan_", "__ubsan_"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={prefix}*");
    }
}

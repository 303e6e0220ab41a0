//! Compiles the recording layer, which the library embeds: `cargo install` ships only executables.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    for source in ["record/cdylib.rs", "record/layer", "record/wire.rs", "trace/strided.rs"] {
        println!("cargo::rerun-if-changed=src/{source}");
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/record/cdylib.rs", "--edition=2024", "--crate-type=cdylib", "--cap-lints=allow"]);
    rustc.args(["-O", "-Cpanic=abort", "-Cstrip=symbols", "--target"]).arg(variable("TARGET"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("layer.so"));
    assert!(rustc.status().expect("rustc starts").success(), "the recording layer does not build");
}

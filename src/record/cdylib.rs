//! The root of the recording layer, as `build.rs` compiles it. It may use only the standard library.

mod layer;
#[path = "../trace/strided.rs"]
mod trace;
mod wire;

//! The edge to a real driver: loading it, finding its devices, and running and judging plans on it.
//! Every call into OpenCL is made here.

mod ask;
pub mod crash;
mod discover;
mod host_memory;
mod library;
mod offers;
mod progress;
mod run;
mod session;

pub use discover::{DeviceInfo, Identity, Selection};
pub use progress::Progress;
pub use run::Outputs;
pub use session::{Session, list_devices};

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("clshake needs 64-bit little-endian Linux, where every OpenCL argument is one machine word");

/// Why no device could be opened.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum OpenError {
    /// The user named something that is not there.
    #[error("{0}")]
    Usage(String),
    /// This machine cannot run traces.
    #[error("{0}")]
    Unavailable(String),
}

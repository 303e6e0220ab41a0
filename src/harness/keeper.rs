//! Keeps the current trace in a mapped file, so that however this process dies, the trace is on disk.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Context;
use memmap2::MmapMut;

use crate::device::crash;
use crate::file::Encoding;
use crate::trace::Case;

/// Far more than the longest generated trace.
const CAPACITY: u64 = 1 << 20;

/// What the signal handler needs, made beforehand.
struct Farewell {
    file: File,
    running: CString,
    failed: CString,
    message: String,
}

static FAREWELL: OnceLock<Farewell> = OnceLock::new();
static LENGTH: AtomicUsize = AtomicUsize::new(0);

pub struct Keeper {
    mapping: MmapMut,
    path: PathBuf,
}

impl Keeper {
    pub fn new(folder: &Path) -> anyhow::Result<Keeper> {
        let name = |stem: &str| {
            crate::file::unused_path(folder, |number| {
                format!("{stem}-{}-{number}.cltrace", std::process::id())
            })
        };
        let (path, failed) = (name("running"), name("failed"));
        let create = || -> anyhow::Result<MmapMut> {
            fs::create_dir_all(folder)?;
            let file = File::create_new(&path)?;
            file.set_len(CAPACITY)?;
            // SAFETY: the file is new and named for this process, so nothing else changes it.
            let mapping = unsafe { MmapMut::map_mut(&file) }?;
            let message = format!(
                "clshake: the trace is saved. Run it again with:\n  clshake replay {}\n",
                failed.display()
            );
            let [running, failed] = [&path, &failed].map(|path| CString::new(path.as_os_str().as_bytes()));
            anyhow::ensure!(
                FAREWELL.set(Farewell { file, running: running?, failed: failed?, message }).is_ok(),
                "a process has one harness"
            );
            Ok(mapping)
        };
        let mapping = create().with_context(|| format!("cannot write {}", path.display()))?;
        crash::install(|_| on_failure());
        // SAFETY: the function takes nothing and does not unwind.
        unsafe { libc::atexit(on_exit) };
        Ok(Keeper { mapping, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn keep(&mut self, case: &Case) -> anyhow::Result<()> {
        let bytes = Encoding::Binary.encode(case);
        self.mapping.get_mut(..bytes.len()).context("a trace is too long to keep")?.copy_from_slice(&bytes);
        let earlier = LENGTH.swap(bytes.len(), Relaxed);
        self.mapping[bytes.len()..earlier.max(bytes.len())].fill(0);
        Ok(())
    }
}

/// A sanitizer ends the process with no signal. Its one death callback is libFuzzer's, but it also calls
/// a hook of its own for each report.
pub fn hear_of_sanitizer_reports() {
    extern "C" fn on_report(_text: *const libc::c_char) {
        on_failure();
    }
    // SAFETY: where the symbol exists, it is AddressSanitizer's function that takes such a callback.
    unsafe {
        let register = libc::dlsym(libc::RTLD_DEFAULT, c"__asan_set_error_report_callback".as_ptr());
        if !register.is_null() {
            std::mem::transmute::<*mut libc::c_void, extern "C" fn(extern "C" fn(*const libc::c_char))>(
                register,
            )(on_report);
        }
    }
}

/// Ends the process with no trace left, and without libFuzzer's exit handler, which reports a crash.
pub fn leave(status: i32) -> ! {
    on_exit();
    // SAFETY: `_exit` takes any status and does not return.
    unsafe { libc::_exit(status) }
}

/// Gives the file its final name and length. It is safe in a signal handler.
fn on_failure() {
    let Some(Farewell { file, running, failed, message }) =
        FAREWELL.get().filter(|_| LENGTH.load(Relaxed) > 0)
    else {
        return;
    };
    // SAFETY: these are plain system calls on a descriptor and strings that live for ever.
    unsafe {
        if libc::rename(running.as_ptr(), failed.as_ptr()) == 0 {
            libc::ftruncate(file.as_raw_fd(), LENGTH.load(Relaxed) as libc::off_t);
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        }
    }
}

extern "C" fn on_exit() {
    if let Some(farewell) = FAREWELL.get() {
        // SAFETY: the string lives for ever.
        unsafe { libc::unlink(farewell.running.as_ptr()) };
    }
}

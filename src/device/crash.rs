//! Catches the signal of a crash, so that a backtrace can be taken before the process dies.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// Asks a hung process for its backtrace, and then ends it.
pub const DUMP_SIGNAL: c_int = libc::SIGQUIT;
/// SIGFPE is left alone, since CPU drivers handle it themselves when a kernel divides by zero.
const SIGNALS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGTRAP, DUMP_SIGNAL];

/// Runs inside a signal handler, where the heap may be corrupt: it must not allocate or lock.
pub type Reporter = fn(signal: c_int);

struct Installed {
    report: Reporter,
    earlier: [libc::sigaction; SIGNALS.len()],
}

static INSTALLED: OnceLock<Installed> = OnceLock::new();

/// Calls `report` at the first crash, and then lets the earlier handler have the signal. That may be a
/// sanitizer's or libFuzzer's; by default the process dies.
pub fn install(report: Reporter) {
    // The first unwind loads what later ones need.
    each_frame(|_, _, _| {});
    INSTALLED.get_or_init(|| {
        let earlier = SIGNALS.map(|signal| {
            // SAFETY: all zeros is a valid `sigaction`, and a NULL action only reads the current one.
            unsafe {
                let mut action = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut action);
                action
            }
        });
        Installed { report, earlier }
    });
    reinstall();
}

/// Takes the signals back from a driver that has set its own handlers.
pub fn reinstall() {
    for signal in SIGNALS.into_iter().filter(|_| INSTALLED.get().is_some()) {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the type that SA_SIGINFO asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    static CRASHED: AtomicBool = AtomicBool::new(false);
    let Some(installed) = INSTALLED.get() else { return };
    // SAFETY: these calls are safe in a handler, `earlier` came from the kernel, and so did `info`.
    unsafe {
        // What another process sends is no crash of the driver's.
        if signal != DUMP_SIGNAL && (*info).si_code == libc::SI_USER && (*info).si_pid() != libc::getpid() {
            libc::raise(libc::SIGKILL);
        }
        if CRASHED.swap(true, Ordering::SeqCst) {
            // Let the first thread finish its report.
            libc::sleep(1);
        } else {
            (installed.report)(signal);
        }
        for (signal, earlier) in SIGNALS.iter().zip(&installed.earlier) {
            libc::sigaction(*signal, earlier, std::ptr::null_mut());
        }
        // A fault comes back by itself on return, with its address; anything else is sent again.
        if (*info).si_code <= 0 || signal == libc::SIGTRAP {
            libc::raise(signal);
        }
    }
}

/// Visits the module, offset and symbol of each frame of this thread, without allocating.
pub fn each_frame(mut visit: impl FnMut(&[u8], usize, &[u8])) {
    const MAX_FRAMES: usize = 40;
    let text = |pointer: *const c_char| {
        // SAFETY: `dladdr` gives NULL or a NUL-terminated string that lives as long as its library.

        if pointer.is_null() { &[] } else { unsafe { CStr::from_ptr(pointer) }.to_bytes() }
    };
    let (mut own_base, mut count) = (None, 0);
    // SAFETY: the platform unwinder may be used from several threads at once, and `dladdr` only fills `place`.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            let mut place: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(frame.ip(), &mut place) != 0 {
                // The first frame is in this executable, whatever its file is called.
                let is_own = *own_base.get_or_insert(place.dli_fbase) == place.dli_fbase;
                let file = text(place.dli_fname).rsplit(|&byte| byte == b'/').next().unwrap_or_default();
                visit(
                    if is_own { b"clshake" } else { file },
                    frame.ip() as usize - place.dli_fbase as usize,
                    text(place.dli_sname),
                );
            }
            count += 1;
            count < MAX_FRAMES
        });
    }
}

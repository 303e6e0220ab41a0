//! What the kernel can tell of a worker process.

use std::fs;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Processor time, in clock ticks, its children's included.
    pub ticks: u64,
    /// A thread is running, or waiting for a processor or the disk.
    pub runnable: bool,
    pub resident_bytes: u64,
}

/// The fields of a `stat` file after the command's name, which may hold spaces.
fn stat_fields(path: &str) -> Vec<String> {
    let stat = fs::read_to_string(path).unwrap_or_default();
    stat.rsplit(')').next().unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

pub fn usage(pid: u32) -> Usage {
    let fields = stat_fields(&format!("/proc/{pid}/stat"));
    let number = |index: usize| fields.get(index).and_then(|field| field.parse::<u64>().ok()).unwrap_or(0);
    let mut threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let runnable = threads.any(|thread| {
        // A compiler may be waiting for its linker; a stopped worker is not a hung one.
        let has_child = fs::read(thread.path().join("children")).is_ok_and(|children| !children.is_empty());
        has_child
            || stat_fields(&format!("{}/stat", thread.path().display()))
                .first()
                .is_some_and(|state| ["R", "D", "T", "t"].contains(&state.as_str()))
    });
    // SAFETY: `sysconf` only reads a constant of the system.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    Usage { ticks: (11..15).map(number).sum(), runnable, resident_bytes: number(21) * page }
}

pub fn open_files(pid: u32) -> u64 {
    fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, |files| files.count() as u64)
}

/// What this process has in use on the C heap, or 0 where the C library does not tell.
pub fn own_heap_bytes() -> u64 {
    #[cfg(target_env = "gnu")]
    {
        // SAFETY: it only reads the allocator's counts. They wrap at 4 GiB, which no worker reaches.
        let counts = unsafe { libc::mallinfo() };
        u64::from(counts.uordblks.cast_unsigned()) + u64::from(counts.hblkhd.cast_unsigned())
    }
    #[cfg(not(target_env = "gnu"))]
    0
}

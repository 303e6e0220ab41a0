//! Notices a worker that steadily gains memory or file descriptors.

use bytesize::ByteSize;

const WINDOW_TRACES: u64 = 1000;
/// A gain of this much ends a window early, so that a fast leak shows before it costs the worker its place.
const WINDOW_BYTES: u64 = 32 << 20;
const LEAST_BYTES_A_WINDOW: u64 = 128 << 10;

/// What a worker holds after a batch.
#[derive(Clone, Copy, Default)]
pub struct Holdings {
    /// In use on the C heap, which only the driver allocates from.
    pub heap_bytes: u64,
    pub resident_bytes: u64,
    pub files: u64,
}

/// What is gained in each window of traces.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leak {
    Memory(ByteSize),
    Files(u64),
}

impl std::fmt::Display for Leak {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Leak::Memory(gain) => write!(out, "memory: {gain} every {WINDOW_TRACES} traces"),
            Leak::Files(gain) => write!(out, "file descriptors: {gain} every {WINDOW_TRACES} traces"),
        }
    }
}

#[derive(Default)]
pub struct LeakWatch {
    /// The least of each holding seen in each window, with the traces run when it began.
    windows: Vec<(u64, Holdings)>,
}

impl LeakWatch {
    pub fn sample(&mut self, traces: u64, now: Holdings) -> Vec<Leak> {
        if let Some((start, least)) = self.windows.last_mut()
            && traces < *start + WINDOW_TRACES
            && now.heap_bytes < least.heap_bytes + WINDOW_BYTES
        {
            *least = Holdings {
                heap_bytes: least.heap_bytes.min(now.heap_bytes),
                resident_bytes: least.resident_bytes.min(now.resident_bytes),
                files: least.files.min(now.files),
            };
            return Vec::new();
        }
        // Our own arenas grow with each largest trace so far, so resident memory must grow for much longer.
        let heap = self.steady_gain(8, LEAST_BYTES_A_WINDOW, |held| held.heap_bytes);
        let memory = heap
            .or_else(|| self.steady_gain(32, LEAST_BYTES_A_WINDOW, |held| held.resident_bytes))
            .map(|gain| Leak::Memory(ByteSize(gain)));
        let descriptors = self.steady_gain(8, 1, |held| held.files).map(Leak::Files);
        self.windows.push((traces, now));
        memory.into_iter().chain(descriptors).collect()
    }

    /// Caches grow in a few steps; a leak grows in every window. This gives the median, since one large trace
    /// can add far more than the leak does.
    fn steady_gain(&self, windows: usize, least: u64, which: fn(&Holdings) -> u64) -> Option<u64> {
        let recent = &self.windows[self.windows.len().checked_sub(windows + 1)?..];
        let gain = |pair: &[(u64, Holdings)]| {
            which(&pair[1].1).saturating_sub(which(&pair[0].1)) * WINDOW_TRACES
                / (pair[1].0 - pair[0].0).max(1)
        };
        let mut gains: Vec<u64> = recent.windows(2).map(gain).collect();
        gains.sort_unstable();
        (gains[0] >= least).then(|| gains[gains.len() / 2])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaks(traces: u64, held: impl Fn(u64) -> Holdings) -> Vec<String> {
        let mut watch = LeakWatch::default();
        (0..traces)
            .step_by(100)
            .flat_map(|traces| watch.sample(traces, held(traces)))
            .take(1)
            .map(|leak| leak.to_string())
            .collect()
    }

    #[test]
    fn steady_growth_is_a_leak_and_a_few_jumps_or_a_warm_up_are_not() {
        let none = Holdings::default();
        assert_eq!(
            leaks(12_000, |traces| Holdings { heap_bytes: traces * 1024, ..none }),
            ["memory: 1000.0 KiB every 1000 traces"]
        );
        assert_eq!(
            leaks(12_000, |traces| Holdings { files: traces / 500, ..none }),
            ["file descriptors: 2 every 1000 traces"]
        );
        assert_eq!(leaks(2000, |traces| Holdings { heap_bytes: traces << 18, ..none }).len(), 1);
        assert!(leaks(40_000, |traces| Holdings { heap_bytes: (traces / 100 % 3) << 27, ..none }).is_empty());
        assert_eq!(leaks(40_000, |traces| Holdings { resident_bytes: traces << 10, ..none }).len(), 1);
        assert!(leaks(40_000, |traces| Holdings { heap_bytes: (traces / 3000) << 26, ..none }).is_empty());
        assert!(
            leaks(40_000, |traces| Holdings { resident_bytes: traces.min(15_000) << 15, ..none }).is_empty()
        );
    }
}

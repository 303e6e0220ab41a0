//! Notices a worker that steadily gains memory or file descriptors.

use bytesize::ByteSize;

const WINDOW_TRACES: u64 = 1000;
/// Caches and arenas grow in a few steps; a leak grows in every window.
const STEADY_WINDOWS: usize = 8;
const LEAST_BYTES_A_WINDOW: u64 = 128 << 10;

#[derive(Default)]
pub struct LeakWatch {
    /// The least memory and the fewest files seen in each window, with the traces run when it began.
    windows: Vec<(u64, [u64; 2])>,
}

impl LeakWatch {
    /// Gives what seems to leak, as `what: how fast`.
    pub fn sample(&mut self, traces: u64, bytes: u64, files: u64) -> Vec<String> {
        if let Some((_, least)) = self.windows.last_mut().filter(|(start, _)| traces < start + WINDOW_TRACES)
        {
            *least = [least[0].min(bytes), least[1].min(files)];
            return Vec::new();
        }
        let recent = self.windows.last_chunk::<{ STEADY_WINDOWS + 1 }>().map_or(&[][..], |recent| recent);
        // The median, since one large trace can add far more than the leak does.
        let steady_gain = |which: usize, least: u64| {
            let gain = |pair: &[(u64, [u64; 2])]| {
                pair[1].1[which].saturating_sub(pair[0].1[which]) * WINDOW_TRACES / (pair[1].0 - pair[0].0)
            };
            let mut gains: Vec<u64> = recent.windows(2).map(gain).collect();
            gains.sort_unstable();
            (*gains.first()? >= least).then(|| gains[gains.len() / 2])
        };
        let memory = steady_gain(0, LEAST_BYTES_A_WINDOW)
            .map(|gain| format!("memory: {} every {WINDOW_TRACES} traces", ByteSize(gain)));
        let descriptors =
            steady_gain(1, 1).map(|gain| format!("file descriptors: {gain} every {WINDOW_TRACES} traces"));
        self.windows.push((traces, [bytes, files]));
        memory.into_iter().chain(descriptors).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaks(bytes: impl Fn(u64) -> u64, files: impl Fn(u64) -> u64) -> Vec<String> {
        let mut watch = LeakWatch::default();
        (0..120)
            .flat_map(|batch| watch.sample(batch * 100, bytes(batch * 100), files(batch * 100)))
            .take(1)
            .collect()
    }

    #[test]
    fn steady_growth_is_a_leak_and_a_few_jumps_are_not() {
        assert_eq!(leaks(|traces| traces * 1024, |_| 9), ["memory: 1000.0 KiB every 1000 traces"]);
        assert_eq!(leaks(|_| 1 << 20, |traces| traces / 500), ["file descriptors: 2 every 1000 traces"]);
        assert!(leaks(|traces| (traces / 3000) << 26, |_| 9).is_empty());
    }
}

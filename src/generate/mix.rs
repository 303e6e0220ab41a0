//! Each trace draws its own mix (swarm testing): most features are off, and a few moves are heavy.

use enumset::EnumSet;

use super::dice::Dice;
use super::moves::MOVES;
use super::{Feature, Grey, Options};

pub struct Mix {
    pub features: EnumSet<Feature>,
    pub grey: EnumSet<Grey>,
    /// The largest object of this trace.
    pub scale: u32,
    /// Chances in percent, for each command.
    pub event: u32,
    pub blocking: u32,
    pub gate: u32,
    pub switch_queue: u32,
    /// That an edge runs through a wait of the host.
    pub host_route: u32,
    /// Running totals of the weights of [`MOVES`].
    totals: [u32; MOVES.len()],
}

/// In how many traces of 1000 a feature is on. The rare ones cost the driver far more than a command does.
fn per_mille(feature: Feature) -> u32 {
    use Feature::*;
    match feature {
        Read | Write | Copy | Fill | Queues => 750,
        Rect | Kernels | Markers | Barriers | UserEvents => 600,
        Map | OutOfOrder | SubBuffers | MappedTransfers => 500,
        Profiling | HostPtr | AccessFlags | Release | Queries | Migrate => 350,
        Images => 250,
        Callbacks | Svm | OwnObjects => 150,
        CommandBuffers | InvalidCalls => 100,
        Threads | MultiDevice => 40,
    }
}

impl Mix {
    pub const SMALL: u32 = 4096;
    pub const LARGE: u32 = 1 << 20;

    pub fn draw(options: &Options, dice: &mut Dice) -> Mix {
        // The fewer features a user asks for, the more often each is on.
        let floor = 900 / (options.features - Feature::COMMANDS).len().max(1).pow(2).div_ceil(4) as u32;
        let mut features: EnumSet<Feature> = options
            .features
            .iter()
            .filter(|&feature| dice.below(1000) < per_mille(feature).max(floor))
            .collect();
        if features.is_disjoint(Feature::COMMANDS - Feature::Markers - Feature::Barriers) {
            features |= options.features & Feature::COMMANDS;
        }
        // A failed event costs a new process.
        let mut grey: EnumSet<Grey> = options
            .grey
            .iter()
            .filter(|&grey| dice.one_in(if grey == Grey::FailedEvents { 300 } else { 6 }))
            .collect();
        if grey.contains(Grey::FailedEvents) {
            (features, grey) = (features - Feature::Threads - Feature::Callbacks, Grey::FailedEvents.into());
        }

        let scale = match dice.below(1000) {
            0..4 => dice.pick(&[1, 1, 1, 2, 2, 4, 4, 8, 16, 32]) * Mix::LARGE + Mix::SMALL,
            4..12 => (Mix::SMALL << dice.between(5, 7)) + Mix::SMALL,
            12..70 => (Mix::SMALL << dice.between(1, 4)) + Mix::SMALL,
            70..200 => 256,
            _ => Mix::SMALL,
        };
        // A wait leaves the device idle and costs as much as ten commands, so most traces have few.
        let (mut total, patience) = (0, dice.pick(&[0, 0, 1, 3]));
        let totals = MOVES.each_ref().map(|row| {
            if features.is_superset(row.features) && grey.is_superset(row.grey) {
                total += row.weight * dice.pick(&[1, 1, 2, 2, 2, 6]) * if row.waits { patience } else { 2 };
            }
            total
        });
        Mix {
            features,
            grey,
            scale: scale.min(options.max_bytes),
            event: dice.pick(&[30, 70, 90, 100]),
            // Beside the time that large objects take, blocking costs nothing.
            blocking: dice.pick(if scale.min(options.max_bytes) > Mix::LARGE / 8 {
                &[0, 20, 50, 50]
            } else {
                &[0, 0, 2, 10]
            }),
            gate: if features.contains(Feature::UserEvents) { dice.pick(&[3, 6, 15]) } else { 0 },
            switch_queue: dice.pick(&[10, 25, 60]),
            host_route: 2 * patience,
            totals,
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    /// An index into [`MOVES`].
    pub fn pick_move(&self, dice: &mut Dice) -> usize {
        let roll = dice.below(self.totals[MOVES.len() - 1]);
        self.totals.partition_point(|&total| total <= roll).min(MOVES.len() - 1)
    }
}

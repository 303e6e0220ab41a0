//! Turns any bytes into a legal trace.
//!
//! The first eight bytes draw the trace's mix, and each eight after them make one move, so nearby inputs
//! give nearby traces. The generator keeps its own books on ordering and shares no decision with the
//! validator, which checks its work.

mod builder;
mod closing;
mod dice;
mod gates;
mod memory;
mod mix;
mod moves;
mod options;
mod order;
mod set;
mod shapes;

pub use options::{Feature, Grey, Options, parse_max_bytes};

use arbitrary::Unstructured;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::profile::Profile;
use crate::trace::{Function, Id, ImageKind, KernelOrigin, Op, Trace};
use builder::Builder;
use dice::Dice;

/// The bytes that one move takes.
pub const MOVE_BYTES: usize = 8;

#[derive(Clone, Debug)]
pub struct Generator {
    options: Options,
    profile: Profile,
}

impl Generator {
    /// Features that the device lacks are left out.
    pub fn new(options: &Options, profile: &Profile) -> Generator {
        let features = options.features & Feature::offered_by(profile);
        let max_bytes = u64::from(options.max_bytes).min(profile.max_object_bytes).max(1) as u32;
        Generator { options: Options { features, max_bytes, ..*options }, profile: profile.clone() }
    }

    /// The options in force on this device.
    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn generate(&self, input: &mut Unstructured) -> Trace {
        let mut next = || (!input.is_empty()).then(|| Dice::new(input.arbitrary().unwrap_or(0)));
        let mut builder = Builder::new(&self.options, &self.profile, next().unwrap_or(Dice::new(0)));
        while builder.has_room()
            && let Some(dice) = next()
        {
            builder.make_move(dice);
        }
        builder.close()
    }

    /// A trace that does nothing but have the programs built that later traces will use.
    pub fn warm_up(&self) -> Trace {
        let has = |feature| self.options.features.contains(feature);
        let functions = [(Function::Blend, true), (Function::Load(ImageKind::D2), has(Feature::Images))];
        let wanted = functions.into_iter().filter(|&(_, wanted)| wanted && has(Feature::Kernels));
        let steps = (Id::FIRST.0..).zip(wanted).map(|(id, (function, _))| {
            Op::Kernel { id: Id(id), function, origin: KernelOrigin::Cached }.into()
        });
        Trace { steps: steps.collect(), ..Trace::default() }
    }

    /// Trace `number` of the campaign with this `seed`.
    pub fn numbered(&self, seed: u64, number: u64) -> Trace {
        self.generate(&mut Unstructured::new(&seeded_input(seed, number)))
    }
}

/// The bytes behind [`Generator::numbered`]: typically tens of moves, sometimes hundreds.
pub fn seeded_input(seed: u64, number: u64) -> Vec<u8> {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    let mut rng = ChaCha8Rng::from_seed(key);
    rng.set_stream(number);
    let mut dice = Dice::new(rng.next_u64());
    let moves = if dice.one_in(24) { dice.between(120, 400) } else { dice.between(24, 128) };
    let mut bytes = vec![0; (1 + moves as usize) * MOVE_BYTES];
    rng.fill_bytes(&mut bytes);
    bytes
}

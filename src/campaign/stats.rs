//! How hard a campaign's traces press on a driver.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Pairing;
use crate::generate::Options;
use crate::profile::Profile;
use crate::trace::{Api, Op};
use crate::validate::{Effect, Plan};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Share {
    pub part: u64,
    pub whole: u64,
}

impl Share {
    fn add(&mut self, amount: u64, counts: bool) {
        self.part += if counts { amount } else { 0 };
        self.whole += amount;
    }

    pub fn percent(self) -> f64 {
        100.0 * self.part as f64 / self.whole.max(1) as f64
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    /// Generated enqueues, by function.
    pub mix: BTreeMap<Api, u64>,
    /// Wait-list entries whose order nothing else gives.
    pub load_bearing_edges: Share,
    /// Commands whose middle byte goes on to a check, in a sample of the traces.
    pub observed_writes: Share,
    /// Microseconds spent on traces that have an object over 1 MiB.
    pub large_object_time: Share,
    pub reached: BTreeSet<Pairing>,
    pub unreached: Vec<Pairing>,
    traces: u64,
}

impl Stats {
    pub fn add(&mut self, plan: &Plan, took: Duration) {
        self.large_object_time.add(took.as_micros() as u64, plan.needs.object_bytes > 1 << 20);
        for (index, step) in plan.steps().take_while(|(_, step)| step.op != Op::Closing) {
            self.reached.extend(Pairing::of(plan, index));
            if let (Op::Enqueue(enqueue), Some(api)) = (&step.op, plan.command_api(index)) {
                *self.mix.entry(api).or_default() += 1;
                enqueue
                    .wait
                    .iter()
                    .for_each(|&event| self.load_bearing_edges.add(1, plan.bears_load(event, index)));
            }
        }
        if self.traces.is_multiple_of(16) {
            let effects: Vec<_> = plan
                .schedule()
                .flat_map(|step| plan.effects(step).iter().map(move |effect| (step, effect)))
                .collect();
            for (place, (step, effect)) in effects.iter().enumerate() {
                if plan.command_api(*step).is_some()
                    && matches!(effect, Effect::Copy { .. } | Effect::Fill { .. } | Effect::Launch(_))
                {
                    self.observed_writes
                        .add(1, is_observed(effect, effects[place + 1..].iter().map(|&(_, later)| later)));
                }
            }
        }
        self.traces += 1;
    }

    pub fn merge(&mut self, other: Stats) {
        other.mix.into_iter().for_each(|(api, count)| *self.mix.entry(api).or_default() += count);
        let shares = [
            (&mut self.load_bearing_edges, other.load_bearing_edges),
            (&mut self.observed_writes, other.observed_writes),
            (&mut self.large_object_time, other.large_object_time),
        ];
        shares.into_iter().for_each(|(ours, theirs)| {
            *ours = Share { part: ours.part + theirs.part, whole: ours.whole + theirs.whole }
        });
        self.reached.extend(other.reached);
        self.traces += other.traces;
    }

    /// With the pairings that were allowed and never met.
    pub fn concluded(mut self, profile: &Profile, options: &Options) -> Stats {
        self.unreached = Pairing::allowed(profile, options)
            .into_iter()
            .filter(|pairing| !self.reached.contains(pairing))
            .collect();
        self
    }
}

/// Follows the middle byte of a write through the effects after it.
fn is_observed<'a>(write: &Effect, later: impl Iterator<Item = &'a Effect>) -> bool {
    let mut bytes: Vec<_> = write
        .written()
        .map(|to| (to.storage, to.shape.offset_of(to.shape.bytes() / 2)))
        .into_iter()
        .collect();
    for effect in later {
        let within = |region: &crate::validate::Region| {
            bytes.iter().find_map(|&(storage, offset)| {
                region.shape.position_of(offset).filter(|_| storage == region.storage)
            })
        };
        let carried = match effect {
            Effect::Check(region) if within(region).is_some() => return true,
            Effect::Blur(..) => continue,
            Effect::Copy { from, .. } => within(from),
            Effect::Launch(launch) => launch
                .arguments
                .iter()
                .skip(usize::from(!launch.function.reads_target()))
                .find_map(|argument| within(argument.region()?)),
            _ => None,
        };
        if let Some(to) = effect.written() {
            bytes
                .retain(|&(storage, offset)| storage != to.storage || to.shape.position_of(offset).is_none());
            bytes.extend(
                carried.map(|position| (to.storage, to.shape.offset_of(position % to.shape.bytes()))),
            );
        }
    }
    false
}

impl fmt::Display for Stats {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "load-bearing wait-list edges: {:.0}%", self.load_bearing_edges.percent())?;
        writeln!(out, "observed writes: {:.0}%", self.observed_writes.percent())?;
        writeln!(out, "time on objects over 1 MiB: {:.0}%", self.large_object_time.percent())?;
        let (mut mix, whole): (Vec<_>, u64) = (self.mix.iter().collect(), self.mix.values().sum());
        mix.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let share = |&(api, &part): &(&Api, &u64)| {
            format!("{} {:.1}%", api.name().trim_start_matches("clEnqueue"), Share { part, whole }.percent())
        };
        writeln!(out, "mix: {}", mix.iter().map(share).collect::<Vec<_>>().join(", "))?;
        let unreached: Vec<_> =
            self.unreached.iter().map(|Pairing(api, kind)| format!("{api} on {kind}")).collect();
        write!(
            out,
            "pairings not yet reached: {}",
            if unreached.is_empty() { "none".into() } else { unreached.join(", ") }
        )
    }
}

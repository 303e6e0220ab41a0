//! Finds unordered uses of memory, by sweeping the steps in one legal order and keeping, for each run of
//! bytes, its last writer and its readers since.

use std::collections::HashSet;

use enumset::EnumSet;
use smallvec::SmallVec;

use crate::rule::Rule;
use crate::trace::{Devices, Id, Span};
use crate::validate::effect::{Mode, Use};
use crate::validate::{Checked, Class, Complaints, Memory, Plan, violation};

pub fn check(plan: &Plan, complaints: &mut Complaints) -> Checked<EnumSet<Rule>> {
    if plan.foreign_launch.is_none() {
        return sweep(plan, &plan.uses, complaints);
    }
    // A race is certain only if it stands where recorded kernels write no more than they must.
    let least =
        |&used: &Use| Use { mode: if used.mode == Mode::MayWrite { Mode::Read } else { used.mode }, ..used };
    let grey = sweep(plan, &plan.uses.iter().map(least).collect::<Vec<_>>(), complaints)?;
    let mut at_most = Complaints { wants_all: true, wants_possible: true, ..Complaints::default() };
    sweep(plan, &plan.uses, &mut at_most)?;
    let noted: HashSet<_> =
        complaints.certain.iter().chain(&complaints.possible).map(|race| (race.step, race.other)).collect();
    at_most.certain.retain(|race| !noted.contains(&(race.step, race.other)));
    let may_race = !at_most.certain.is_empty();
    complaints.possible.extend(at_most.certain);
    Ok(if may_race { grey | Rule::G18 } else { grey })
}

/// What races only if transfers claim their whole objects is grey, not undefined.
fn sweep(plan: &Plan, uses: &[Use], complaints: &mut Complaints) -> Checked<EnumSet<Rule>> {
    let mut first = Complaints { wants_possible: complaints.wants_possible, ..Complaints::default() };
    Sweep::new(plan, uses, false, &mut first).run().or_else(|_| {
        let before = complaints.certain.len() + complaints.possible.len();
        let grey = Sweep::new(plan, uses, true, complaints).run()?;
        Ok(if complaints.certain.len() + complaints.possible.len() == before {
            grey | Rule::G7
        } else {
            grey
        })
    })
}

const NONE: u32 = u32::MAX;
/// A read is noted once for each segment that it covers.
const MAX_SPLIT_READS: usize = 1 << 20;

/// Lasts until the next segment starts.
#[derive(Clone, Copy)]
struct Segment {
    start: u32,
    /// Both are indexes of visits.
    writer: u32,
    latest_reader: u32,
}

#[derive(Clone, Copy)]
struct Visit {
    step: u32,
    used: u32,
    earlier_reader: u32,
}

struct OpenMap {
    step: usize,
    mapping: Id,
    used: Use,
}

struct Sweep<'a> {
    plan: &'a Plan<'a>,
    uses: &'a [Use],
    by_bytes: bool,
    complaints: &'a mut Complaints,
    histories: Vec<SmallVec<[Segment; 4]>>,
    visits: Vec<Visit>,
    open_maps: Vec<OpenMap>,
    grey: EnumSet<Rule>,
}

impl<'a> Sweep<'a> {
    fn new(plan: &'a Plan, uses: &'a [Use], by_bytes: bool, complaints: &'a mut Complaints) -> Sweep<'a> {
        let untouched = || SmallVec::from_slice(&[Segment { start: 0, writer: NONE, latest_reader: NONE }]);
        let histories = plan.storages.iter().map(|_| untouched()).collect();

        let visits = Vec::with_capacity(uses.len() * 2);
        Sweep {
            plan,
            uses,
            by_bytes,
            complaints,
            histories,
            visits,
            open_maps: Vec::new(),
            grey: EnumSet::new(),
        }
    }

    fn run(mut self) -> Checked<EnumSet<Rule>> {
        for step in self.plan.schedule() {
            for used in self.plan.info[step].uses.clone() {
                let respects = self.respect_maps(step, &self.uses[used as usize]);
                self.complaints.note(respects)?;
                self.visit(step, used)?;
            }
        }
        Ok(self.grey)
    }

    /// A map holds its object from its own execution to that of its unmap (MAP-3).
    fn respect_maps(&mut self, step: usize, used: &Use) -> Checked {
        let name = |id| self.plan.objects.name(id);
        match used.mode {
            Mode::Unmap { mapping, .. } => self.open_maps.retain(|open| open.mapping != mapping),
            Mode::Map { mapping, .. } => {
                let span = |id| self.plan.objects.memory(id).map_or(used.claim, |memory| memory.span);
                for open in self.open_maps.iter().filter(|open| open.used.conflicts_with(used)) {
                    if span(open.mapping).overlaps(span(mapping)) {
                        let unmap = self.plan.objects[open.mapping].released.map(|unmap| unmap as usize);
                        return violation(
                            Rule::Map4,
                            step,
                            unmap,
                            format_args!("{} may still be mapped", name(open.mapping)),
                        );
                    } else if open.used.mode.writes() != used.mode.writes() {
                        self.grey |= Rule::G10;
                    }
                }
                self.open_maps.push(OpenMap { step, mapping, used: *used });
            }
            Mode::Read | Mode::Write | Mode::MayWrite | Mode::Lend => {
                if let Some(open) = self.open_maps.iter().find(|open| open.used.conflicts_with(used)) {
                    let other =
                        self.plan.objects[open.mapping].released.map_or(open.step, |unmap| unmap as usize);
                    let message = format_args!(
                        "it uses {} while {} may be mapped",
                        name(used.object),
                        name(open.mapping)
                    );
                    return violation(Rule::Map3, step, Some(other), message);
                }
            }
        }
        Ok(())
    }

    fn visit(&mut self, step: usize, index: u32) -> Checked {
        let used = &self.uses[index as usize];
        let history = used.history.index();
        let span = match self.plan.trace.devices {
            _ if self.by_bytes => used.bytes,
            // Across devices, even disjoint sub-buffers are a grey area.
            Devices::Halves | Devices::Pair
                if self.plan.objects.memory(used.object).is_some_and(Memory::is_object) =>
            {
                Span::whole(self.plan.storages[history])
            }
            _ => used.claim,
        };
        if self.visits.len() > MAX_SPLIT_READS + 4 * self.uses.len() {
            return violation(
                Rule::Limit,
                step,
                None,
                "too many reads each span memory that was written in many pieces",
            );
        }
        let covered = split(&mut self.histories[history], span);
        for at in covered.clone() {
            let segment = self.histories[history][at];
            self.order_after(segment.writer, step, used)?;
            if used.mode.writes() {
                let mut reader = segment.latest_reader;
                while reader != NONE {
                    self.order_after(reader, step, used)?;
                    reader = self.visits[reader as usize].earlier_reader;
                }
            } else {
                self.histories[history][at].latest_reader = self.visits.len() as u32;
                self.visits.push(Visit {
                    step: step as u32,
                    used: index,
                    earlier_reader: segment.latest_reader,
                });
            }
        }
        if used.mode.writes() && !covered.is_empty() {
            let segments = &mut self.histories[history];
            segments[covered.start] =
                Segment { start: span.offset, writer: self.visits.len() as u32, latest_reader: NONE };
            if covered.len() > 1 {
                segments.drain(covered.start + 1..covered.end);
            }
            self.visits.push(Visit { step: step as u32, used: index, earlier_reader: NONE });
        }
        Ok(())
    }

    fn order_after(&mut self, visit: u32, step: usize, used: &Use) -> Checked {
        let Some(visit) = self.visits.get(visit as usize).filter(|visit| visit.step as usize != step) else {
            return Ok(());
        };
        let (plan, other, earlier) = (self.plan, visit.step as usize, &self.uses[visit.used as usize]);
        if earlier.mode == Mode::Lend {
            let message = format_args!(
                "this part of {} belongs to the object made at step {other}",
                plan.objects.name(used.object)
            );
            return self.complaints.note(violation(Rule::Mem4, step, None, message));
        } else if used.from_call && plan.done_before_call(other, step) {
            return Ok(());
        } else if plan.ordered(other, step) {
            // A read cannot store its bytes before it runs, whereas a write may take its own at the call.
            let is_host = plan
                .objects
                .memory(used.object)
                .is_some_and(|memory| matches!(memory.class, Class::Host { .. }));
            if used.from_call && !(is_host && used.mode == Mode::Write && earlier.from_call) {
                self.grey |= Rule::G16;
            }
            return Ok(());
        }
        // Two recorded kernels may each write a part of their own.
        let is_recorded = |step: usize| {
            plan.step(step)
                .op
                .command()
                .and_then(|command| command.launched())
                .is_some_and(|(kernel, _)| plan.objects.foreign_kernel(kernel).is_some())
        };
        if !self.complaints.wants_possible
            && used.mode.writes()
            && earlier.mode.writes()
            && is_recorded(step)
            && is_recorded(other)
        {
            return Ok(());
        }
        let freed = |step: usize| plan.objects[used.object].released == Some(step as u32);
        let rule = match plan.objects.memory(used.object).map(|memory| memory.class) {
            Some(Class::Host { .. } | Class::Mapping(_)) => Rule::Race5,
            Some(Class::Svm { .. }) if freed(step) || freed(other) => Rule::Svm4,
            _ if earlier.object != used.object => Rule::Race2,
            _ => Rule::Race1,
        };
        let (first, second) = (other.min(step), other.max(step));
        let message = format_args!(
            "nothing orders it after step {first}, and both use {}",
            plan.objects.name(used.object)
        );
        self.complaints.note(violation(rule, second, Some(first), message))
    }
}

/// Cuts the segments at both ends of `span`, and gives those inside it.
fn split(segments: &mut SmallVec<[Segment; 4]>, span: Span) -> std::ops::Range<usize> {
    let mut cut = |at: u32| {
        let index = segments.partition_point(|segment| segment.start < at);
        if segments.get(index).is_none_or(|segment| segment.start != at) {
            segments.insert(index, Segment { start: at, ..segments[index - 1] });
        }
        index
    };
    cut(span.offset)..cut(span.offset + span.size)
}

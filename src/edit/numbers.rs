//! The sizes, offsets and pitches of a step.

use crate::trace::{Argument, Command, Op, Place, Scalar};

pub fn each_number(op: &mut Op, visit: &mut impl FnMut(&mut u32)) {
    match op.inner_mut() {
        Op::Host { size, .. } | Op::Svm { size, .. } => visit(size),
        Op::Buffer { size, host, .. } => {
            host.iter_mut().for_each(|pointer| visit(&mut pointer.offset));
            visit(size);
        }
        Op::SubBuffer { origin, size, .. } => [origin, size].into_iter().for_each(visit),
        Op::Image { spec, host, .. } => {
            host.iter_mut().for_each(|pointer| visit(&mut pointer.offset));
            [&mut spec.slice_pitch, &mut spec.row_pitch].into_iter().chain(&mut spec.size).for_each(visit);
        }
        Op::SetArg { value: Argument::Svm(pointer), .. } => visit(&mut pointer.offset),
        Op::SetArg { value: Argument::Value(Scalar::Uint4(origin)), .. } => origin.iter_mut().for_each(visit),
        Op::SetArg { value: Argument::Value(Scalar::Uint(value)), index: 3.., .. } => visit(value),
        Op::Store { part: Some(part), .. } | Op::Check { part: Some(part), .. } => {
            [&mut part.offset, &mut part.size].into_iter().for_each(visit)
        }
        op => op.command_mut().into_iter().for_each(|command| of_command(command, visit)),
    }
}

fn of_command(command: &mut Command, visit: &mut impl FnMut(&mut u32)) {
    fn of_place(place: &mut Place) -> impl Iterator<Item = &mut u32> {
        [&mut place.offset, &mut place.slice_pitch, &mut place.row_pitch].into_iter().chain(&mut place.origin)
    }
    match command {
        Command::Transfer { from, to, region, .. } => {
            of_place(from).chain(of_place(to)).chain(region.iter_mut().rev()).for_each(visit)
        }
        Command::Fill { to, region, pattern_size, .. } => {
            [pattern_size].into_iter().chain(of_place(to)).chain(region).for_each(visit)
        }
        Command::Map { of, region, .. } => of_place(of).chain(region).for_each(visit),
        Command::Launch { range, .. } => {
            for offset in range.offset.iter_mut().flatten() {
                let mut halves = [*offset as u32, (*offset >> 32) as u32];
                halves.iter_mut().for_each(&mut *visit);
                *offset = u64::from(halves[1]) << 32 | u64::from(halves[0]);
            }
            range.global.iter_mut().for_each(visit)
        }
        Command::Unmap(_)
        | Command::Migrate { .. }
        | Command::Marker
        | Command::Barrier
        | Command::Run(_)
        | Command::Free(_)
        | Command::FreeWith { .. }
        | Command::Task(_) => {}
    }
}

/// Round values below `value`, and the values just past them, the smallest first.
pub fn smaller_values(value: u32) -> impl Iterator<Item = u32> {
    let powers = (1..31).flat_map(|power| [1 << power, (1 << power) + 1]);
    [0, 1].into_iter().chain(powers).take_while(move |&smaller| smaller < value)
}

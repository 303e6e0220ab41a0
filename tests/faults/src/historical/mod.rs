//! Imitations of bugs that real drivers have fixed. Each shows the symptom, kept in bounds where the original
//! strayed through memory.

mod buffers;
mod execution;
mod images;

use crate::{Batch, Fault, Plant};

pub const AREAS: &[&[Fault]] = &[buffers::FAULTS, images::FAULTS, execution::FAULTS];

const fn historical(name: &'static str, origin: &'static str, summary: &'static str, plant: Plant) -> Fault {
    Fault { name, summary, batch: Batch::Historical, origin: Some(origin), plant }
}

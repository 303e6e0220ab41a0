//! Slips that a driver author could make, by area.

mod buffers;
mod callbacks;
mod events;
mod fills;
mod images;
mod kernels;
mod lifetime;
mod maps;
mod ordering;
mod rects;
mod sub_buffers;
mod svm;
mod threads;
mod validation;
mod waiting;

use crate::{Batch, Fault, Plant};

pub const AREAS: &[&[Fault]] = &[
    ordering::FAULTS,
    waiting::FAULTS,
    buffers::FAULTS,
    sub_buffers::FAULTS,
    fills::FAULTS,
    rects::FAULTS,
    maps::FAULTS,
    images::FAULTS,
    svm::FAULTS,
    kernels::FAULTS,
    events::FAULTS,
    callbacks::FAULTS,
    lifetime::FAULTS,
    threads::FAULTS,
    validation::FAULTS,
];

const fn invented(name: &'static str, summary: &'static str, plant: Plant) -> Fault {
    Fault { name, summary, batch: Batch::Invented, origin: None, plant }
}

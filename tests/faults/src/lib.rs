//! An OpenCL ICD-loader layer that plants the fault named by `CLSHAKE_FAULT` in a real driver.

mod api;
mod driver;
mod fixtures;
mod historical;
mod invented;
mod layer;
mod loader;
mod mechanisms;
mod state;

/// Where a fault comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batch {
    /// A slip that a driver author could make.
    Invented,
    /// Modelled on a bug that a real driver has fixed.
    Historical,
    /// A simple fault for the fuzzer's own tests.
    Fixture,
}

/// One way to break a driver.
#[derive(Debug)]
pub struct Fault {
    /// The value of `CLSHAKE_FAULT` that selects it.
    pub name: &'static str,
    /// What goes wrong, in one line.
    pub summary: &'static str,
    pub batch: Batch,
    /// The real fix that a historical fault is modelled on.
    pub origin: Option<&'static str>,
    plant: Plant,
}

type Plant = fn(&mut layer::Layer);

/// Every fault, batch by batch.
pub fn catalog() -> impl Iterator<Item = &'static Fault> {
    invented::AREAS.iter().chain(historical::AREAS).copied().flatten().chain(fixtures::FAULTS)
}

/// What the files that define faults have in common.
mod prelude {
    pub(crate) use opencl_sys::*;

    pub(crate) use crate::api::*;
    pub(crate) use crate::layer::Layer;
    pub(crate) use crate::mechanisms::*;
    pub(crate) use crate::state::*;
    pub(crate) use crate::{Fault, driver};

    pub(crate) const KIB: usize = 1 << 10;
    pub(crate) const MIB: usize = 1 << 20;
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_unique_and_kebab_case() {
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'));
        let mut seen = HashSet::new();
        for Fault { name, .. } in catalog() {
            assert!(seen.insert(name), "{name} appears twice");
            assert!(name.split('-').all(is_word), "{name} is not kebab-case");
        }
    }

    #[test]
    fn batches_are_full() {
        let size = |batch| catalog().filter(|fault| fault.batch == batch).count();
        assert!(size(Batch::Invented) >= 70);
        assert!(size(Batch::Historical) >= 20);
    }

    #[test]
    fn every_fault_hooks_something_and_no_call_twice() {
        for fault in catalog() {
            let mut layer = layer::Layer::over(loader::empty_table());
            (fault.plant)(&mut layer);
            assert!(layer.has_hooks(), "{} hooks nothing", fault.name);
        }
    }
}

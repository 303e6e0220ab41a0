//! The table of moves. A move adds a few steps if it can, and gives `None` if it cannot.

mod callbacks;
mod echo;
mod grey;
mod host;
mod images;
mod invalid;
mod kernel_objects;
mod kernels;
mod lifetime;
mod maps;
mod recording;
mod svm;
mod threads;
mod transfers;

pub use kernel_objects::KernelObject;
pub use maps::Mapping;
pub use recording::Recorded;

use enumset::{EnumSet, enum_set};

use super::builder::Builder;
use super::order::Made;
use super::{Feature, Grey};

pub struct Move {
    pub make: fn(&mut Builder) -> Option<()>,
    pub weight: u32,
    /// What the trace's mix must have.
    pub features: EnumSet<Feature>,
    pub grey: EnumSet<Grey>,
    /// Whether threads may make it side by side.
    pub in_threads: bool,
    /// Whether its point is to block the host.
    pub waits: bool,
}

/// Rows of `weight, threads?, [features], [grey areas] => method`. A `command` method gives one to submit.
macro_rules! moves {
    (@make command $method:ident) => { |builder| builder.$method().map(|made: Made| _ = builder.submit(made)) };
    (@waits waits) => { true };
    (@waits $other:ident) => { false };
    (@make $other:ident $method:ident) => { |builder| builder.$method() };
    ($($weight:literal $in_threads:literal [$($feature:ident)*] [$($grey:ident)*] $kind:ident $method:ident,)*) => {
        pub const MOVES: [Move; [$($weight),*].len()] = [$(Move {
            make: moves!(@make $kind $method),
            weight: $weight,
            features: enum_set!($(Feature::$feature)|*),
            grey: enum_set!($(Grey::$grey)|*),
            in_threads: $in_threads,
            waits: moves!(@waits $kind),
        }),*];
    };
}

moves! {
    20 true [Read] [] command read,
    20 true [Write] [] command write,
    20 true [Copy] [] command copy,
    20 true [Fill] [] command fill,
    10 true [Rect] [] command read_rect,
    10 true [Rect] [] command write_rect,
    14 true [Rect] [] command copy_rect,
    18 true [Kernels] [] command launch,
    1 true [Kernels] [] steps empty_launch,
    1 true [Kernels] [] command task,
    1 false [Kernels] [] waits slow_launch,
    8 true [Migrate] [] command migrate,
    4 false [] [] command echo,
    5 true [Markers] [] command marker,
    4 true [Markers] [] steps listed_marker,
    5 true [Barriers] [] command barrier,
    4 true [Barriers] [] steps listed_barrier,
    10 false [Map] [] steps map,
    14 false [Map] [] steps unmap,
    3 false [Map] [] steps use_some_mapping,
    8 false [Map MappedTransfers] [] steps mapped_transfer,
    14 true [Images Read] [] command read_image,
    14 true [Images Write] [] command write_image,
    14 true [Images Copy] [] command copy_image,
    16 true [Images Copy] [] command copy_image_and_buffer,
    14 true [Images Fill] [] command fill_image,
    12 true [Images Kernels] [] command launch_on_image,
    24 true [Svm Copy] [] command svm_copy,
    12 true [Svm Fill] [] command svm_fill,
    4 false [Svm] [] steps touch_fine_svm,
    2 false [Svm] [] steps free_svm,
    6 false [CommandBuffers] [] steps record,
    10 false [CommandBuffers] [] steps run_recorded,
    14 false [InvalidCalls] [] steps invalid_call,
    4 true [] [] steps flush_some,
    1 true [] [] waits finish_some,
    2 true [] [] waits wait_some,
    2 true [] [] steps poll_some,
    1 false [] [] waits burst,
    4 false [UserEvents] [] steps open_one_gate,
    8 true [Queries] [] steps query,
    4 true [Profiling] [] steps timestamps,
    14 false [Callbacks] [] steps callback,
    1 false [Callbacks Markers] [] steps enqueuing_callback,
    2 false [Callbacks] [] steps destructor,
    3 false [Threads] [] steps fork,
    5 false [Kernels OwnObjects] [] steps clone_kernel,
    3 false [Release] [] steps release_memory,
    3 false [Release SubBuffers] [] steps short_lived_sub_buffers,
    5 false [Release] [] steps release_event,
    2 false [Release] [] steps release_other,
    3 false [Release] [] steps retain,
    10 false [] [DisjointWrites] steps disjoint_writes,
    8 false [] [LateHostWrites] steps late_source,
    8 false [] [LateHostWrites] steps late_mapped_store,
    3 true [] [] steps create_memory,
}

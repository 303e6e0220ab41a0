//! Traces as people read them: a listing, a C program, a graph and a bug report.

mod arguments;
mod c;
mod graph;
mod index;
mod listing;
mod markdown;
mod privacy;
mod problems;
mod text;

pub use arguments::describe_answer;
pub use c::c_program;
pub use graph::graph;
pub use index::{INDEX_HEAD, index};
pub use listing::{describe_step, listing};
pub use markdown::markdown;
pub use privacy::{foreign_contents, scrub};
pub use problems::{Problem, problems};
pub use text::{escape_markup, percent, totals};

use crate::finding::Record;
use crate::verdict::Divergence;

/// How a trace is known to fail.
pub struct Annotation<'a> {
    pub title: &'a str,
    pub divergence: &'a Divergence,
}

impl<'a> From<&'a Record> for Annotation<'a> {
    fn from(record: &'a Record) -> Annotation<'a> {
        Annotation { title: &record.title, divergence: &record.divergence }
    }
}
